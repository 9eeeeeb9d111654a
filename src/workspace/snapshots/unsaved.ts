// What a repository holds that one git command can destroy. A model may have written a nested repository's config,
// so git never runs on the repository's own directory here.
import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { textOf } from '../sandbox/git.js';
import { type RawPath, toRawPath } from './change.js';
import { readRows } from './git.js';
import type { Repository } from './repository.js';
import { findUserGit, makeView } from './user-git.js';

function gitDirOf(root: string): string {
  return resolve(root, /^gitdir: (.*)/s.exec(textOf(join(root, '.git')))?.[1] ?? '.git');
}

/** True also where refs are kept in a form that only git reads. */
export function mayHaveRef(root: string, ref: string): boolean {
  const common = resolve(gitDirOf(root), textOf(join(gitDirOf(root), 'commondir')));
  if (existsSync(join(common, 'reftable')) || existsSync(join(common, ref))) return true;
  return `${textOf(join(common, 'packed-refs'))}\n`.includes(` ${ref}\n`);
}

/** All that is not in the index, ignored or not. A folder with nothing tracked stands for its files, and ends in `/`. */
export async function unindexedPaths(repo: Repository, root: string): Promise<RawPath[]> {
  const user = findUserGit(toRawPath(await realpath(root)));
  if (!user) return [];
  return repo.withScratch(async (dir) => {
    const view = await makeView(dir, user);
    return readRows(await view.git([...view.listFiles, '--others', '--directory', '--no-empty-directory']));
  });
}
