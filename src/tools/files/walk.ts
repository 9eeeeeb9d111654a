// The walk of list_files and search. It runs on a thread of its own, where waiting for the disk is the quickest way.
import { closeSync, constants, type Dirent, openSync, readdirSync, readSync, statSync } from 'node:fs';
import { basename, join, relative, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { globMatcher } from '../../platform/glob.js';
import type { MountedCopy } from '../../workspace/copies/mounted.js';
import { asSeen, entryAt, onDisk, within } from '../../workspace/sandbox/paths.js';
import type { Site } from '../tool.js';
import { followLinks } from './place.js';

const GITIGNORE_BYTES = 256 * 1024;

interface Choice {
  glob?: string;
  depth?: number;
  includeIgnored?: boolean;
}

/** `name` is relative to the workspace. `path` is where it is on the disk, without links. */
export interface Found {
  name: string;
  path: string;
  isFolder: boolean;
  /** Nothing of it may be shown unless the guard lets each of these be read: its own path, and a link's target. */
  guarded: string[];
}

interface Ignores {
  folder: string;
  rules: Ignore;
}

/**
 * The files at or under a path on the disk, in name order. A folder is given only where `depth` stops the descent.
 * A link counts only if it leads to a file in the workspace.
 */
export function* walk(
  from: string,
  { glob, depth = Infinity, includeIgnored = false }: Choice,
  { copy, ...site }: Site,
): Generator<Found> {
  const root = asSeen(from, copy);
  const workspace = followLinks(site.workspace, copy);
  const nameOf = (path: string): string => (within(workspace, path) ? below(workspace, path) : path);
  const matches = matcher(glob, root, workspace);

  function* descend(folder: string, outer: Ignores[], level: number): Generator<Found> {
    const entries = entriesOf(onDisk(folder, copy), { mustExist: folder === root });
    const hasRules = !includeIgnored && entries.some(({ name }) => name === '.gitignore');
    const ignores = hasRules ? [...outer, ...ignoresIn(folder, copy)] : outer;
    for (const entry of entries) {
      const path = (folder === sep ? '' : folder) + sep + entry.name;
      const isFolder = entry.isDirectory();
      if (entry.name === '.git' || path === copy?.dir || isIgnored(ignores, path, isFolder)) continue;
      if (isFolder && level < depth) {
        yield* descend(path, ignores, level + 1);
        continue;
      }
      if (!matches(path)) continue;
      const real = isFolder || entry.isFile() ? path : linkedFile(path, workspace, copy);
      if (real === undefined) continue;
      yield {
        name: nameOf(path),
        path: onDisk(real, copy),
        isFolder,
        guarded: real === path ? [path] : [path, real],
      };
    }
  }

  if (statSync(from).isFile()) yield { name: nameOf(root), path: from, isFolder: false, guarded: [root] };
  else yield* descend(root, includeIgnored ? [] : ignoresAbove(root, workspace, copy), 1);
}

/** Follows no link, and never waits for a pipe that has taken the file's place. */
export function openFound(path: string): number | undefined {
  try {
    return openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  } catch {
    return undefined;
  }
}

function entriesOf(folder: string, { mustExist }: { mustExist: boolean }): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  } catch (error) {
    if (mustExist) throw error;
    return [];
  }
}

/** `relative` for a path that lies within the folder, at a small part of its cost. */
function below(folder: string, path: string): string {
  return path.slice(folder === sep ? 1 : folder.length + 1);
}

function matcher(glob: string | undefined, root: string, workspace: string): (path: string) => boolean {
  if (glob === undefined) return () => true;
  const isMatch = globMatcher(glob);
  if (!glob.includes('/')) return (path) => isMatch(basename(path));
  return (path) => isMatch(below(root, path)) || (root !== workspace && isMatch(relative(workspace, path)));
}

function linkedFile(path: string, workspace: string, copy?: MountedCopy): string | undefined {
  try {
    const real = followLinks(path, copy);
    return within(workspace, real) && statSync(onDisk(real, copy)).isFile() ? real : undefined;
  } catch {
    return undefined;
  }
}

function ignoresIn(folder: string, copy?: MountedCopy): Ignores[] {
  const path = join(onDisk(folder, copy), '.gitignore');
  const file = entryAt(path)?.isFile() ? openFound(path) : undefined;
  if (file === undefined) return [];
  try {
    const bytes = Buffer.allocUnsafe(GITIGNORE_BYTES);
    const text = bytes.toString('utf8', 0, readSync(file, bytes));
    return [{ folder, rules: ignore({ ignorecase: false, allowRelativePaths: true }).add(text) }];
  } finally {
    closeSync(file);
  }
}

/** Whoever names an ignored folder wants to see into it, so the rules above it are dropped. */
function ignoresAbove(root: string, workspace: string, copy?: MountedCopy): Ignores[] {
  if (root === workspace || !within(workspace, root)) return [];
  const ignores: Ignores[] = [];
  let folder = workspace;
  for (const part of below(workspace, root).split(sep)) {
    ignores.push(...ignoresIn(folder, copy));
    folder = join(folder, part);
  }
  return isIgnored(ignores, root, true) ? [] : ignores;
}

/** The nearest .gitignore that speaks of a path decides. */
function isIgnored(ignores: Ignores[], path: string, isFolder: boolean): boolean {
  return ignores.reduce((sofar, { folder, rules }) => {
    const { ignored, unignored } = rules.test(below(folder, path) + (isFolder ? '/' : ''));
    return ignored || (sofar && !unignored);
  }, false);
}
