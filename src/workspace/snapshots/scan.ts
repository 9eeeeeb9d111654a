// Asks git what differs between a folder and its index. One `git status` answers for the whole folder, and one
// more for each repository inside it that has files which are not held, since its own rules decide about those.
import { symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type RawPath, toRawPath } from './change.js';
import { type Answers, remember } from './folder-state.js';
import { excluding, git, GitFailure, type GitOptions, makeGitDir, PATHSPEC_MAGIC, readRows } from './git.js';
import { ignoreArguments } from './ignore-rules.js';
import { IndexFile } from './index-file.js';
import { sha1 } from './objects.js';
import type { Repository } from './repository.js';
import {
  findUserGit,
  hasRepository,
  indexStamp,
  isPlainPath,
  isRealFolder,
  makeView,
  rawBytes,
  type UserGit,
} from './user-git.js';

export interface ScanTarget {
  repo: Repository;
  folder: string;
  /** The folder's git directory, whose HEAD is the tree of the index. */
  dir: string;
  index: string;
  exclude: RawPath[];
  answers: Answers;
}

/** A folder's path ends in `/`. `tracked` is a path that is ignored, but which the user's index has. */
export interface Finding {
  path: RawPath;
  is: 'changed' | 'new' | 'tracked' | 'ignored' | 'unreadable';
}

const STATUS = ['status', '--porcelain', '-z', '--untracked-files=all', '--ignored=matching', '--no-renames'];
const UNREADABLE = /^warning: could not open directory '([^]*?)': Permission denied$/gm;

/** The folders above a path, from the top down, each with its final `/`. */
export function foldersAbove(path: RawPath): RawPath[] {
  const folders: RawPath[] = [];
  for (let end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1))
    folders.push(path.slice(0, end + 1));
  return folders;
}

/** Tells whether a path is one of `paths`, or is or lies in one of those that end in `/`. */
export function coveredBy(paths: RawPath[]): (path: RawPath) => boolean {
  const all = new Set(paths);
  return (path) =>
    all.size > 0 && (all.has(path) || foldersAbove(`${path}/`).some((folder) => all.has(folder)));
}

export function asFolders(paths: RawPath[]): RawPath[] {
  return paths.map((path) => `${path}/`);
}

/** Git may write the index anew, with the present times of the files that were only touched. */
export async function scan(target: ScanTarget): Promise<Finding[]> {
  const { repo, folder, dir, index } = target;
  const user = findUserGit(toRawPath(folder));
  const env = {
    GIT_WORK_TREE: folder,
    GIT_INDEX_FILE: index,
    GIT_OBJECT_DIRECTORY: join(repo.dir, 'objects'),
  };
  const findings = await status(target, '', user, dir, { cwd: folder, env });
  let held: IndexFile | undefined;
  const unheld = await refine(target, () => (held ??= new IndexFile(index)), '', user, findings);
  return [...findings.filter(({ is }) => is === 'changed'), ...unheld];
}

/** Of what git found in the repository at `prefix`, gives what is not held, as each one's own repository sees it. */
async function refine(
  target: ScanTarget,
  held: () => IndexFile,
  prefix: RawPath,
  user: UserGit | undefined,
  findings: Finding[],
): Promise<Finding[]> {
  const root = toRawPath(target.folder);
  const known = new Map<RawPath, boolean>();
  const isTop = (folder: RawPath): boolean => {
    if (!known.has(folder))
      known.set(folder, folder.length > prefix.length && hasRepository(`${root}/${folder}`));
    return known.get(folder) === true;
  };
  const nested = new Set<RawPath>();
  const own = findings.filter(({ path, is }) => {
    if (is === 'changed') return false;
    const top = foldersAbove(is === 'new' ? path : path.slice(0, -1)).find(isTop);
    if (top) nested.add(top);
    return !top;
  });
  const ignored = own.filter(({ is }) => is === 'ignored').map(({ path }) => path);
  for (const path of user ? await trackedAmong(target, prefix, user, ignored) : []) {
    const top = foldersAbove(`${path}/`).find(isTop);
    if (top) nested.add(top);
    own.push({ path, is: 'tracked' });
  }
  const all = [own];
  for (const top of nested) {
    const path = `${root}/${top.slice(0, -1)}`;
    if (!isRealFolder(path)) continue;
    const inner = findUserGit(path, root);
    const found = await target.repo.withScratch(async (dir) => {
      makeGitDir(dir);
      // A process cannot be given a path that is not text, but it can be given a link to it.
      const cwd = join(dir, 'tree');
      await symlink(rawBytes(path), cwd);
      await writeFile(join(dir, 'index'), held().below(top));
      return status(target, top, inner, dir, { cwd, env: { GIT_WORK_TREE: cwd, GIT_OPTIONAL_LOCKS: '0' } });
    });
    all.push(await refine(target, held, top, inner, found));
  }
  return all.flat();
}

async function status(
  { exclude }: ScanTarget,
  prefix: RawPath,
  user: UserGit | undefined,
  gitDir: string,
  { cwd, env }: GitOptions,
): Promise<Finding[]> {
  const inside = exclude.filter((path) => path.startsWith(prefix)).map((path) => path.slice(prefix.length));
  const args = [...(await ignoreArguments(gitDir, user)), ...STATUS, ...excluding(inside)];
  const { output, warnings } = await git(gitDir, args, { cwd, env: { ...env, ...PATHSPEC_MAGIC } });
  const findings: Finding[] = [];
  for (const row of readRows(output)) {
    const path = prefix + row.slice(3);
    if (row[1] !== ' ')
      findings.push({ path, is: row[1] === '?' ? 'new' : row[1] === '!' ? 'ignored' : 'changed' });
  }
  for (const [, path = ''] of warnings.toString('latin1').matchAll(UNREADABLE)) {
    findings.push({ path: prefix + path, is: 'unreadable' });
  }
  const isExcluded = coveredBy(asFolders(exclude));
  return findings.filter(({ path }) => !isExcluded(path));
}

async function trackedAmong(
  { repo, exclude, answers }: ScanTarget,
  prefix: RawPath,
  user: UserGit,
  ignored: RawPath[],
): Promise<RawPath[]> {
  const stamp = indexStamp(user);
  if (stamp === undefined || ignored.length === 0) return [];
  const tracked = await remember(
    answers,
    `tracked in ${prefix}`,
    sha1([stamp, ...ignored].join('\0')),
    async () => {
      const paths = await repo
        .withScratch(async (dir) => {
          const view = await makeView(dir, user);
          return [...new Set(readRows(await view.git(view.listFiles)))];
        })
        .catch(ifDamaged([]));
      const isIgnored = coveredBy(ignored);
      return paths.map((path) => prefix + path).filter((path) => isPlainPath(path) && isIgnored(path));
    },
  );
  const isExcluded = coveredBy(asFolders(exclude));
  return tracked.filter((path) => !isExcluded(path));
}

/** What a damaged repository answers. */
export function ifDamaged<T>(answer: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof GitFailure) return answer;
    throw error;
  };
}
