// Reads a repository of the user's. A model may have written any file in it, so git is never run on it: its small
// files are read here, and its index and objects through a git directory that is made for the purpose.
// The paths of its folders are absolute, and raw.
import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  realpathSync,
  type Stats,
} from 'node:fs';
import { symlink, utimes, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import type { RawPath } from './change.js';
import { git, type GitOptions, makeGitDir, PATHSPEC_MAGIC } from './git.js';

const MAX_FILE_BYTES = 256 * 2 ** 20;
const OID = /^[0-9a-f]{40}([0-9a-f]{24})?$/;
const SPARSE_INDEX = 'sdir\0\0\0\0';
/** Git would write trees if it expanded a sparse index. */
const STAY_SPARSE = `[core]
sparseCheckout = true
sparseCheckoutCone = true
[index]
sparse = true
[sparse]
expectFilesOutsideOfPatterns = true
`;

export interface UserGit {
  top: RawPath;
  /** The git directory with its HEAD and its index. */
  own: RawPath;
  /** The one with its objects, branches and settings. They differ for a linked worktree. */
  shared: RawPath;
}

export interface Head {
  branch: RawPath | null;
  commit: string | null;
}

export const rawBytes = (path: RawPath): Buffer => Buffer.from(path, 'latin1');

/** Whatever keeps a file from being read, a snapshot goes on without it. */
function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const statsAt = (path: RawPath): Stats | undefined =>
  orNothing(() => lstatSync(rawBytes(path), { throwIfNoEntry: false }));
const realPath = (path: RawPath): RawPath | undefined =>
  orNothing(() => realpathSync.native(rawBytes(path), 'latin1'));

export function isRealFolder(path: RawPath): boolean {
  return realPath(path) === path && statsAt(path)?.isDirectory() === true;
}

/** A relative path that leads neither out of its folder nor into a git directory, however that is spelled. */
export function isPlainPath(path: RawPath): boolean {
  return !/(^|\/)(\.{0,2}|\.git)(\/|$)/i.test(path);
}

/** Only a regular file is read, so a named pipe holds nothing up. */
export function readRegular(path: RawPath): Buffer | undefined {
  return orNothing(() => {
    const descriptor = openSync(rawBytes(path), constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const stats = fstatSync(descriptor);
      return stats.isFile() && stats.size <= MAX_FILE_BYTES ? readFileSync(descriptor) : undefined;
    } finally {
      closeSync(descriptor);
    }
  });
}

function readOwn(dir: RawPath, name: RawPath): Buffer | undefined {
  const path = `${dir}/${name}`;
  return realPath(path) === path ? readRegular(path) : undefined;
}

export function ownText(dir: RawPath, name: RawPath): string {
  return readOwn(dir, name)?.toString('latin1') ?? '';
}

/** The last value of a setting in the repository's own config file, whose includes are not followed. */
export function settingOf(gitDir: RawPath, name: string): RawPath | undefined {
  const pattern = new RegExp(`^[ \\t]*${name}[ \\t]*=[ \\t]*"?([^"\\r\\n]*)`, 'gim');
  return [...ownText(gitDir, 'config').matchAll(pattern)].at(-1)?.[1]?.replace(/[ \t]+$/, '');
}

export function hasRepository(folder: RawPath): boolean {
  const stats = statsAt(`${folder}/.git`);
  return stats !== undefined && (!stats.isDirectory() || statsAt(`${folder}/.git/HEAD`) !== undefined);
}

/** A git directory outside `root` counts only if it names `top` in turn, as a worktree's or a submodule's does. */
export function findUserGit(top: RawPath, root: RawPath = top): UserGit | undefined {
  const named = /^gitdir: ([^\r\n]+)/.exec(ownText(top, '.git'))?.[1];
  const own = realPath(resolve(top, named ?? '.git'));
  if (own === undefined) return undefined;
  const leadsTo = (path: RawPath | undefined, target: RawPath): boolean =>
    path !== undefined && realPath(resolve(own, path)) === target;
  const isLinked = basename(dirname(own)) === 'worktrees';
  const shared = isLinked ? dirname(dirname(own)) : own;
  const belongs =
    shared.startsWith(`${root}/`) ||
    leadsTo(ownText(own, 'gitdir').replace(/\n$/, ''), `${top}/.git`) ||
    leadsTo(settingOf(own, 'worktree'), top);
  return belongs ? { top, own, shared } : undefined;
}

/** Undefined if HEAD is damaged, or if the refs are kept in a reftable. */
export function readHead({ own, shared }: UserGit): Head | undefined {
  const text = ownText(own, 'HEAD').replace(/\r?\n$/, '');
  if (OID.test(text)) return { branch: null, commit: text };
  const branch = /^ref: refs\/heads\/([^.\n][^\n]*)$/.exec(text)?.[1];
  if (branch === undefined) return undefined;
  const ref = `refs/heads/${branch}`;
  const commit = ownText(shared, ref).trim() || packedRef(shared, ref);
  return { branch, commit: OID.test(commit) ? commit : null };
}

function packedRef(gitDir: RawPath, ref: RawPath): string {
  const refs = ownText(gitDir, 'packed-refs');
  const end = refs.indexOf(` ${ref}\n`);
  return end < 0 ? '' : refs.slice(refs.lastIndexOf('\n', end) + 1, end);
}

/** Changes whenever the index does. Undefined if there is none. */
export function indexStamp({ own }: UserGit): string | undefined {
  const stats = statsAt(`${own}/index`);
  return stats && `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
}

/** Git would follow a link or an `alternates` file to the objects of any other repository. */
function hasOnlyOwnObjects(objects: RawPath): boolean {
  const hasLink = (dir: RawPath): boolean | undefined =>
    orNothing(() =>
      readdirSync(rawBytes(dir), { withFileTypes: true }).some(
        (entry) => !entry.isFile() && !entry.isDirectory(),
      ),
    );
  return (
    realPath(objects) === objects &&
    !hasLink(objects) &&
    !hasLink(`${objects}/pack`) &&
    !statsAt(`${objects}/info/alternates`)
  );
}

interface View {
  git: (args: string[], options?: GitOptions) => Promise<Buffer>;
  /** The command that lists its index. */
  listFiles: string[];
}

/**
 * Makes a git directory in the empty folder `dir` that has the repository's HEAD, index and objects, and none of
 * its settings. Only for commands that write no object: git would touch the user's own if they had it already.
 */
export async function makeView(dir: string, user: UserGit): Promise<View> {
  const { top, own, shared } = user;
  const indexTime = statsAt(`${own}/index`)?.mtime;
  const index = readOwn(own, 'index');
  const isSparse = index?.includes(SPARSE_INDEX) ?? false;
  const isSha256 = settingOf(shared, 'objectformat') === 'sha256';
  const format = '[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n';
  makeGitDir(dir, {
    config: (isSha256 ? format : '') + (isSparse ? STAY_SPARSE : ''),
    attributes: '* -filter !diff\n',
  });
  await symlink(rawBytes(top), join(dir, 'tree'));
  if (index && indexTime) {
    await writeFile(join(dir, 'index'), index);
    // By this time git tells which files it cannot judge by their own times.
    await utimes(join(dir, 'index'), indexTime, indexTime);
  }
  const splitParts = (orNothing(() => readdirSync(rawBytes(own))) ?? []).filter((name) =>
    /^sharedindex\.\w+$/.test(name),
  );
  for (const name of [...splitParts, 'info/sparse-checkout'])
    await writeFile(join(dir, name), readOwn(own, name) ?? '');
  if (hasOnlyOwnObjects(`${shared}/objects`)) {
    await symlink(rawBytes(`${shared}/objects`), join(dir, 'borrowed'));
    await writeFile(join(dir, 'objects', 'info', 'alternates'), '../borrowed\n');
  }
  const commit = readHead(user)?.commit;
  if (commit) await writeFile(join(dir, 'HEAD'), `${commit}\n`);
  const env = { ...PATHSPEC_MAGIC, GIT_OPTIONAL_LOCKS: '0', GIT_WORK_TREE: join(dir, 'tree') };
  return {
    git: async (args, options) => (await git(dir, args, { ...options, cwd: env.GIT_WORK_TREE, env })).output,
    listFiles: ['ls-files', '-z', ...(isSparse ? ['--sparse'] : [])],
  };
}
