// Runs keep the absolute paths of their workspaces and of the work directory. So a fixture has both in its site,
// a folder that any machine can make again.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withLock } from '../../../src/workspace/snapshots/lock.js';

/** Stands for the home in the files of the site and the spool, some of which name a command's folder. */
export const HOME_MARK = '<the home>';

export const siteOf = (fixture: string) => `/tmp/belay-fixture-${fixture}`;

/** The workspace of a run that has one to itself, or else the one that the others share. */
export const folderIn = (site: string, id = 'shared') => join(site, 'folders', id);

/** The config's `workspaces`, and the variables of a service. The runs of 0.1.0 have one workspace and no site. */
export function placesOf({ site, workspace }: { site?: string; workspace: string }) {
  if (!site) return { workspaces: [workspace], env: {} };
  return { workspaces: [join(site, 'folders')], env: { BELAY_WORK_DIR: join(site, 'work') } };
}

/** Waits until no other checkout on this machine uses the site, and empties it. Gives the function that frees it. */
export async function takeSite(site: string) {
  const lock = `${site}.lock`;
  let held;
  const free = await new Promise<() => void>((taken, failed) => {
    held = withLock(lock, () => new Promise<void>((freed) => taken(freed))).catch(failed);
  });
  const empty = () => rmSync(site, { recursive: true, force: true, maxRetries: 5 });
  empty();
  mkdirSync(folderIn(site), { recursive: true });
  return async () => {
    empty();
    free();
    await held;
    try {
      rmdirSync(lock);
    } catch {
      // Another has taken it.
    }
  };
}

export const GIT = 'git -c user.name=Ana -c user.email=ana@example.com';

/** Makes a run's own workspace: a repository with these files in one commit. */
export function makeRepository(site: string, id: string, files: Record<string, string>) {
  const cwd = folderIn(site, id);
  mkdirSync(cwd);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const script = `git init -q -b main --template= && git add . && ${GIT} commit -qm Begin`;
  execFileSync('sh', ['-c', script], { cwd, env: { PATH: process.env.PATH } });
  return cwd;
}

/** What those files of a folder hold. Null for one that is not there. */
export function filesIn(folder: string, names: string[]) {
  const read = (path) => (existsSync(path) ? readFileSync(path, 'utf8') : null);
  return Object.fromEntries(names.map((name) => [name, read(join(folder, name))]));
}
