import { readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { MountedCopy } from '../copies/mounted.js';
import { entryAt, onDisk, realPath, targetAt } from './paths.js';

/** What makes git run a program, or read its settings from another folder. */
const CONTROL_FILES = ['config', 'config.worktree', 'hooks', 'commondir'];

export interface Repository {
  readOnly: string[];
  /** Where its commits go, if that is outside the workspace: the repository around it, a linked worktree's main one, or a copy's own. */
  shared?: string;
}

/** `root` is the top of the repository around the workspace. A copy knows its own. */
export function repositoryOf(workspace: string, copy?: MountedCopy, root = workspace): Repository {
  if (!copy && root === workspace) return repositoryAt(workspace);
  if (!copy) {
    const { readOnly, shared } = repositoryAt(root);
    const own = join(root, '.git');
    return {
      readOnly: [...readOnly, ...repositoryAt(workspace).readOnly],
      shared: shared ?? (entryAt(own)?.isDirectory() ? own : undefined),
    };
  }
  const dotGit = join(copy.root, '.git');
  return {
    readOnly: [...new Set([copy.root, workspace])].flatMap((dir) => repositoryAt(dir, copy).readOnly),
    shared: entryAt(onDisk(dotGit, copy))?.isDirectory() ? dotGit : undefined,
  };
}

function repositoryAt(workspace: string, copy?: MountedCopy): Repository {
  const dotGit = join(workspace, '.git');
  if (!entryAt(onDisk(dotGit, copy))) return { readOnly: [] };
  if (!targetAt(dotGit, copy)?.isFile()) return { readOnly: controlFiles(dotGit, copy) };
  const own = realPath(resolve(workspace, textOf(dotGit, copy).replace(/^gitdir: /, '')), copy);
  // A command may have written this file, so it counts only if the repository names the worktree in turn.
  const linked =
    !copy &&
    basename(dirname(own)) === 'worktrees' &&
    !own.startsWith(`${workspace}/`) &&
    realPath(resolve(own, textOf(join(own, 'gitdir')))) === dotGit;
  if (!linked) return { readOnly: [dotGit, ...controlFiles(own, copy)] };
  const shared = dirname(dirname(own));
  return { readOnly: [dotGit, join(own, 'gitdir'), ...controlFiles(shared)], shared };
}

function controlFiles(gitDir: string, copy?: MountedCopy): string[] {
  return [
    ...CONTROL_FILES.map((name) => join(gitDir, name)),
    ...foldersIn(join(gitDir, 'worktrees'), copy).flatMap((dir) =>
      ['commondir', 'config.worktree'].map((name) => join(dir, name)),
    ),
    ...submodules(join(gitDir, 'modules'), copy).flatMap((dir) => controlFiles(dir, copy)),
  ];
}

/** A submodule's name may hold slashes, so its git folder lies at any depth. */
function submodules(dir: string, copy?: MountedCopy): string[] {
  return foldersIn(dir, copy).flatMap((folder) =>
    entryAt(onDisk(join(folder, 'HEAD'), copy)) ? [folder] : submodules(folder, copy),
  );
}

function foldersIn(dir: string, copy?: MountedCopy): string[] {
  if (!entryAt(onDisk(dir, copy))?.isDirectory()) return [];
  return readdirSync(onDisk(dir, copy), { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(dir, name));
}

function textOf(file: string, copy?: MountedCopy): string {
  const real = onDisk(realPath(file, copy), copy);
  return entryAt(real)?.isFile() ? readFileSync(real, 'utf8').trim() : '';
}
