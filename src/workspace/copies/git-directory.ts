// Finds and reads git directories that a model may have written to, without letting git act on what they say.
import { constants } from 'node:fs';
import { copyFile, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { entryAt, realPath, within } from '../sandbox/paths.js';
import { git } from '../snapshots/git.js';

/** Real paths. They differ for a linked worktree, whose HEAD and index are its own and whose other parts are shared. */
export interface GitDirectory {
  own: string;
  common: string;
}

/** A tree in which a model may have written. */
export interface Origin {
  root: string;
  /** Real paths inside it that are not part of it. */
  hidden: string[];
  /** A copy begins with no way out, so any that it has now is a model's. */
  isCopy: boolean;
}

export const OBJECT_ID = /^([0-9a-f]{40}|[0-9a-f]{64})$/;

export function isInside({ root, hidden }: Origin, path: string): boolean {
  return within(root, path) && !hidden.some((folder) => within(folder, path));
}

/** Empty unless it is a regular file. */
export async function textOf(file: string): Promise<string> {
  return entryAt(file)?.isFile() ? (await readFile(file, 'utf8').catch(() => '')).trim() : '';
}

export function linesOf(output: Buffer | string): string[] {
  return output.toString().split('\n').filter(Boolean);
}

/** The settings in one file, with keys in lower case. Files that it includes are not read. */
export async function settingsIn(file: string): Promise<Map<string, string>> {
  if (!entryAt(file)?.isFile()) return new Map();
  const args = ['config', '--file', file, '--no-includes', '--null', '--list'];
  const { output } = await git('/dev/null', args, { accepts: () => true });
  const entries = output.toString().matchAll(/([^\0\n]+)\n?([^\0]*)\0/g);
  return new Map([...entries].map(([, key = '', value = '']) => [key, value]));
}

/** The git directory of a folder. One outside the tree counts only if it names the folder in turn. */
export async function locateGit(origin: Origin, folder: string): Promise<GitDirectory | undefined> {
  if (realPath(folder) !== folder) return undefined;
  const dotGit = join(folder, '.git');
  const pointer = /^gitdir: (.+)$/s.exec(await textOf(realPath(dotGit)))?.[1];
  const own = realPath(pointer === undefined ? dotGit : resolve(folder, pointer));
  const isLinked = basename(dirname(own)) === 'worktrees' && entryAt(join(own, 'commondir')) !== undefined;
  const common = isLinked ? dirname(dirname(own)) : own;
  if (![join(own, 'HEAD'), join(common, 'HEAD'), join(common, 'objects')].every(entryAt)) return undefined;
  if (isInside(origin, own)) return isInside(origin, common) ? { own, common } : undefined;
  if (origin.isCopy || within(origin.root, own)) return undefined;
  const named = isLinked ? dirname(await textOf(join(own, 'gitdir'))) : await worktreeOf(own);
  return named !== undefined && realPath(resolve(own, named)) === folder ? { own, common } : undefined;
}

async function worktreeOf(gitDir: string): Promise<string | undefined> {
  return (
    (await settingsIn(join(gitDir, 'config.worktree'))).get('core.worktree') ??
    (await settingsIn(join(gitDir, 'config'))).get('core.worktree')
  );
}

/** Writes a config that says how a repository's objects and refs are stored, and runs nothing. */
export async function writePlainConfig(file: string, settings: Map<string, string>): Promise<void> {
  const lines = [
    '[core]',
    'repositoryformatversion = 1',
    'bare = true',
    'hooksPath = /dev/null',
    'commitGraph = false',
    'multiPackIndex = false',
    '[extensions]',
    ...(settings.get('extensions.objectformat') === 'sha256' ? ['objectformat = sha256'] : []),
    ...(hasReftable(settings) ? ['refstorage = reftable'] : []),
  ];
  await writeFile(file, `${lines.join('\n')}\n`, { flag: 'wx' });
}

export function hasReftable(settings: Map<string, string>): boolean {
  return settings.get('extensions.refstorage') === 'reftable';
}

/** Copies a file, or a folder's files. Links and special files are left out, and so is what goes away meanwhile. */
export async function copyRegular(from: string, to: string): Promise<void> {
  const entry = entryAt(from);
  try {
    if (entry?.isFile()) await copyFile(from, to, constants.COPYFILE_FICLONE);
    if (!entry?.isDirectory()) return;
    await mkdir(to, { recursive: true });
    for (const name of await readdir(from)) await copyRegular(join(from, name), join(to, name));
  } catch (error) {
    if (entryAt(from)) throw error;
  }
}

export interface Ref {
  name: string;
  tip: string;
}

export interface Refs {
  refs: Ref[];
  /** The ref that HEAD names, which need not exist yet. */
  current: string | undefined;
  head: string | undefined;
}

/** For a git directory with a plain config. It reads no object, so a missing one does no harm. */
export async function readRefs(gitDir: string): Promise<Refs> {
  // Refs whose objects are elsewhere are listed too.
  const env = { GIT_REF_PARANOIA: '1' };
  const ask = async (args: string[], accepts?: () => boolean): Promise<string[]> =>
    linesOf((await git(gitDir, args, { env, accepts })).output);
  const rows = await ask(['for-each-ref', '--format=%(objectname) %(refname)']);
  const [current] = await ask(['symbolic-ref', '--quiet', 'HEAD'], () => true);
  const head =
    current === undefined
      ? (await ask(['rev-parse', '--quiet', '--verify', 'HEAD'], () => true))[0]
      : rows.find((row) => row.endsWith(` ${current}`))?.split(' ')[0];
  const refs = rows.map((row) => row.split(' ')).map(([tip = '', name = '']) => ({ name, tip }));
  return { refs, current, head };
}

export function tipsOf({ refs, head }: Refs): string[] {
  return [...new Set([...refs.map(({ tip }) => tip), ...(head === undefined ? [] : [head])])];
}
