import { statSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { basename, join, relative, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import picomatch from 'picomatch';
import type { MountedCopy } from '../../workspace/copies/mounted.js';
import { asSeen, onDisk } from '../../workspace/sandbox/paths.js';
import type { BuiltInContext } from '../tool.js';
import { followLinks, openRegular, readBytes } from './place.js';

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
}

interface Ignores {
  folder: string;
  rules: Ignore;
}

/**
 * The readable files at or under a path on the disk, in name order. A folder is given only where `depth` stops the descent.
 * A link counts only if it leads to a file in the workspace.
 */
export async function* walk(
  from: string,
  { glob, depth = Infinity, includeIgnored = false }: Choice,
  { guard, signal, copy, ...context }: BuiltInContext,
): AsyncGenerator<Found> {
  const root = asSeen(from, copy);
  const workspace = followLinks(context.workspace, copy);
  const nameOf = (path: string): string => (isWithin(workspace, path) ? relative(workspace, path) : path);
  const matches = matcher(glob, root, workspace);

  async function* descend(folder: string, outer: Ignores[], level: number): AsyncGenerator<Found> {
    signal.throwIfAborted();
    const ignores = includeIgnored ? [] : [...outer, ...(await ignoresIn(folder, copy))];
    const entries = await readdir(onDisk(folder, copy), { withFileTypes: true }).catch((error: unknown) => {
      if (folder === root) throw error;
      return [];
    });
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(folder, entry.name);
      const isFolder = entry.isDirectory();
      if (entry.name === '.git' || path === copy?.dir || isIgnored(ignores, path, isFolder)) continue;
      if (isFolder && level < depth) {
        yield* descend(path, ignores, level + 1);
        continue;
      }
      if (!matches(path) || !guard.mayRead(path)) continue;
      const real = isFolder || entry.isFile() ? path : linkedFile(path, workspace, copy);
      if (real === undefined || (real !== path && !guard.mayRead(real))) continue;
      yield { name: nameOf(path), path: onDisk(real, copy), isFolder };
    }
  }

  const start = await stat(from);
  if (!start.isFile()) yield* descend(root, await ignoresAbove(root, workspace, copy), 1);
  else if (guard.mayRead(root)) yield { name: nameOf(root), path: from, isFolder: false };
}

function matcher(glob: string | undefined, root: string, workspace: string): (path: string) => boolean {
  if (glob === undefined) return () => true;
  const isMatch = picomatch(glob, { dot: true, noextglob: true });
  if (!glob.includes('/')) return (path) => isMatch(basename(path));
  return (path) => isMatch(relative(root, path)) || isMatch(relative(workspace, path));
}

function isWithin(folder: string, path: string): boolean {
  return relative(folder, path).split(sep)[0] !== '..';
}

function linkedFile(path: string, workspace: string, copy?: MountedCopy): string | undefined {
  try {
    const real = followLinks(path, copy);
    return isWithin(workspace, real) && statSync(onDisk(real, copy)).isFile() ? real : undefined;
  } catch {
    return undefined;
  }
}

async function ignoresIn(folder: string, copy?: MountedCopy): Promise<Ignores[]> {
  const file = await openRegular(join(onDisk(folder, copy), '.gitignore'), '.gitignore').catch(
    () => undefined,
  );
  if (!file) return [];
  const text = (await readBytes(file, 0, GITIGNORE_BYTES).finally(() => file.close())).toString();
  return [{ folder, rules: ignore({ ignorecase: false, allowRelativePaths: true }).add(text) }];
}

/** Whoever names an ignored folder wants to see into it, so the rules above it are dropped. */
async function ignoresAbove(root: string, workspace: string, copy?: MountedCopy): Promise<Ignores[]> {
  if (root === workspace || !isWithin(workspace, root)) return [];
  const ignores: Ignores[] = [];
  let folder = workspace;
  for (const part of relative(workspace, root).split(sep)) {
    ignores.push(...(await ignoresIn(folder, copy)));
    folder = join(folder, part);
  }
  return isIgnored(ignores, root, true) ? [] : ignores;
}

/** The nearest .gitignore that speaks of a path decides. */
function isIgnored(ignores: Ignores[], path: string, isFolder: boolean): boolean {
  return ignores.reduce((sofar, { folder, rules }) => {
    const { ignored, unignored } = rules.test(relative(folder, path) + (isFolder ? '/' : ''));
    return ignored || (sofar && !unignored);
  }, false);
}
