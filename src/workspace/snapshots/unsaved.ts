// What one git command can destroy in a user's repository, beyond its uncommitted files.
import { existsSync } from 'node:fs';
import { type RawPath, toRawPath } from './change.js';
import { readRows } from './git.js';
import type { Repository } from './repository.js';
import { findUserGit, makeView, ownText, rawBytes } from './user-git.js';

/** True also where that cannot be told, as when refs are kept in a form that only git reads. */
export function mayHaveRef(root: string, name: string): boolean {
  const [shared, ref] = [findUserGit(toRawPath(root))?.shared, toRawPath(name)];
  if (shared === undefined || ['reftable', ref].some((each) => existsSync(rawBytes(`${shared}/${each}`))))
    return true;
  return ownText(shared, 'packed-refs').includes(` ${ref}\n`);
}

/** All that is not in the index, ignored or not. A folder with nothing tracked stands for its files, and ends in `/`. */
export async function unindexedPaths(repo: Repository, root: string): Promise<RawPath[]> {
  const user = findUserGit(toRawPath(root));
  if (!user) return [];
  return repo.withScratch(async (dir) => {
    const view = await makeView(dir, user);
    return readRows(await view.git([...view.listFiles, '--others', '--directory', '--no-empty-directory']));
  });
}
