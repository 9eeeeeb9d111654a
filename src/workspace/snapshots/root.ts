import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { within } from '../sandbox/paths.js';
import { toRawPath } from './change.js';
import { distrustFolder, findGitProgram, git, makeGitDir, NO_GIT, PATHSPEC_MAGIC, writeRows } from './git.js';
import { ignoreArguments, userHome } from './ignore-rules.js';
import { findUserGit, hasRepository } from './user-git.js';

/**
 * The top of the repository around a workspace, or the workspace itself in a plain folder, with links resolved.
 * A repository does not count if it ignores the workspace, or if it holds the user's home.
 */
export async function findRoot(workspace: string): Promise<string> {
  const start = await realpath(workspace);
  const home = await realHome();
  if (!within(start, home)) distrustFolder(start);
  for (let top = start; !within(top, home); top = dirname(top)) {
    if (!hasRepository(toRawPath(top))) continue;
    distrustFolder(top);
    return top === start || !findGitProgram() || (await ignores(top, start)) ? start : top;
  }
  return start;
}

/** A sentence for the user, if it is plain at once that a workspace can have no snapshots. */
export async function whyNoSnapshots(workspace: string): Promise<string | undefined> {
  const folder = await realpath(workspace).catch(() => undefined);
  if (folder === undefined) return `The workspace ${workspace} does not exist.`;
  if (within(folder, await realHome())) {
    return `The workspace ${workspace} is a home folder or holds one. Use a project's folder instead.`;
  }
  distrustFolder(folder);
  return findGitProgram() ? undefined : NO_GIT;
}

function realHome(): Promise<string> {
  return realpath(userHome()).catch(userHome);
}

async function ignores(top: string, folder: string): Promise<boolean> {
  const dir = await mkdtemp(join(tmpdir(), 'belay-git-'));
  try {
    makeGitDir(dir);
    const rules = await ignoreArguments(dir, findUserGit(toRawPath(top)));
    const { code } = await git(dir, [...rules, 'check-ignore', '--no-index', '-z', '--stdin'], {
      cwd: top,
      env: { ...PATHSPEC_MAGIC, GIT_WORK_TREE: top },
      input: writeRows([toRawPath(`./${relative(top, folder)}`)]),
      accepts: (exit) => exit === 0 || exit === 1,
    });
    return code === 0;
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}
