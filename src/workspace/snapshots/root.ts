import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

/** The top of the repository around a workspace, or the workspace itself in a plain folder. */
export function findRoot(workspace: string): Promise<string> {
  const start = realpathSync(workspace);
  for (let dir = start; dir !== '/' && dir !== homedir(); dir = dirname(dir)) {
    if (existsSync(join(dir, '.git'))) return Promise.resolve(dir);
  }
  return Promise.resolve(start);
}

/** A sentence for the user, if it is plain at once that a workspace can have no snapshots. */
export function whyNoSnapshots(workspace: string): Promise<string | undefined> {
  const isTooWide = ['/', homedir()].includes(realpathSync(workspace));
  return Promise.resolve(isTooWide ? `${workspace} is a home folder or holds one.` : undefined);
}
