// What the user's repositories have committed, and what they have not.
import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { type FileVersion, type RawPath, toRawPath } from './change.js';
import { readRows } from './git.js';
import { fileVersion, LIMITS } from './held-files.js';
import { ignoreArguments } from './ignore-rules.js';
import { lines } from './objects.js';
import type { Repository } from './repository.js';
import { foldersAbove, ifDamaged } from './scan.js';
import {
  findUserGit,
  hasRepository,
  isPlainPath,
  isRealFolder,
  makeView,
  rawBytes,
  readHead,
  type UserGit,
} from './user-git.js';

export interface UncommittedPath {
  path: RawPath;
  how: 'staged' | 'modified' | 'untracked';
}

const STATUS = [
  'status',
  '--porcelain',
  '-z',
  '--untracked-files=all',
  '--no-renames',
  '--ignore-submodules=all',
];

/**
 * As `git status` has them, in the root's repository and in those inside it. A file that is staged and has been
 * modified since is listed as both. No filter runs, so a file that has one and was touched counts as modified.
 * A plain folder has none. It throws if a repository's index or objects cannot be read.
 */
export async function uncommittedPaths(
  repo: Pick<Repository, 'withScratch'>,
  root: string,
): Promise<UncommittedPath[]> {
  const top = toRawPath(await realpath(root));
  async function listAt(prefix: RawPath): Promise<UncommittedPath[]> {
    const user = userGitAt(top, prefix);
    if (!user) return [];
    const [rows, index] = await repo.withScratch(async (dir) => {
      const view = await makeView(dir, user);
      const status = await view.git([...(await ignoreArguments(dir, user)), ...STATUS]);
      const hasModules = existsSync(rawBytes(`${user.top}/.gitmodules`));
      return [readRows(status), hasModules ? readRows(await view.git([...view.listFiles, '--stage'])) : []];
    });
    const found: UncommittedPath[][] = [];
    const nested = new Set(
      index.filter((row) => row.startsWith('160000 ')).map((row) => `${row.slice(row.indexOf('\t') + 1)}/`),
    );
    for (const row of rows) {
      const path = prefix + row.slice(3);
      if (row.endsWith('/')) nested.add(row.slice(3));
      else if (row[0] === '?') found.push([{ path, how: 'untracked' }]);
      else {
        if (row[0] !== ' ') found.push([{ path, how: 'staged' }]);
        if (row[1] !== ' ') found.push([{ path, how: 'modified' }]);
      }
    }
    for (const folder of nested) found.push(await listAt(prefix + folder));
    return found.flat();
  }
  return listAt('');
}

/**
 * Stores the files as HEAD of their own repository has them, before any filter or change of line endings.
 * It has no entry for a path that is not committed, or whose content cannot be had.
 */
export async function committedVersions(
  repo: Repository,
  root: string,
  paths: RawPath[],
): Promise<Map<RawPath, FileVersion>> {
  const top = toRawPath(await realpath(root));
  const owners = new Map<RawPath, Set<RawPath>>();
  for (const path of paths) {
    const prefix = foldersAbove(path).findLast((folder) => hasRepository(`${top}/${folder}`)) ?? '';
    owners.set(prefix, (owners.get(prefix) ?? new Set<RawPath>()).add(path.slice(prefix.length)));
  }
  const versions = new Map<RawPath, FileVersion>();
  for (const [prefix, wanted] of owners) {
    const user = userGitAt(top, prefix);
    if (!user || !readHead(user)?.commit) continue;
    for (const [path, version] of await storeCommitted(repo, user, wanted).catch(ifDamaged([]))) {
      versions.set(prefix + path, version);
    }
  }
  return versions;
}

function userGitAt(root: RawPath, prefix: RawPath): UserGit | undefined {
  const top = `${root}/${prefix}`.slice(0, -1);
  return (prefix === '' || isPlainPath(prefix.slice(0, -1))) && isRealFolder(top)
    ? findUserGit(top, root)
    : undefined;
}

function storeCommitted(
  repo: Repository,
  user: UserGit,
  wanted: Set<RawPath>,
): Promise<[RawPath, FileVersion][]> {
  return repo.withScratch(async (dir) => {
    const view = await makeView(dir, user);
    const tree = (await view.git(['ls-tree', '-r', '-z', 'HEAD'])).toString('latin1');
    const files = [...tree.matchAll(/(\d+) (\w+) (\w+)\t([^\0]*)\0/g)]
      .map(([, mode, type, oid = '', path = '']) => ({ mode, type, oid, path }))
      .filter(({ type, path }) => type === 'blob' && wanted.has(path));
    if (files.length === 0) return [];
    const input = lines(files.map(({ oid }) => oid));
    const blobs = await view.git(['cat-file', '--batch'], { input, maxBytes: LIMITS.heldFileBytes });
    const stored: [RawPath, FileVersion][] = [];
    let offset = 0;
    for (const { mode, path } of files) {
      const start = blobs.indexOf('\n', offset) + 1;
      const [, type, size] = blobs.toString('latin1', offset, start).trim().split(' ');
      offset = size === undefined ? start : start + Number(size) + 1;
      const version =
        type === 'blob' && fileVersion(mode, await repo.writeBlob(blobs.subarray(start, offset - 1)));
      if (version) stored.push([path, version]);
    }
    return stored;
  });
}
