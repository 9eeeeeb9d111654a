// What the folder in which `belay run` is typed has to do with the run.
import { realpathSync } from 'node:fs';
import { resolve, sep } from 'node:path';
import type { RunView } from '../core/view/schema.js';
import type { Context } from './context.js';
import { usageError } from './failure.js';
import { note } from './output.js';
import { shellQuote } from './text.js';

const RUNS_SEARCHED = 200;

/** The default workspace, and the innermost one that holds the current folder. */
export async function workspacesOf(context: Context): Promise<{ usual?: string; here?: string }> {
  const { workspaces = [] } = await (await context.client()).service();
  const roots = workspaces.map(realPath);
  const cwd = realPath(context.place.cwd);
  const around = roots.filter((root) => `${cwd}${sep}`.startsWith(root.endsWith(sep) ? root : root + sep));
  return { usual: roots[0], here: around.sort((a, b) => b.length - a.length)[0] };
}

/** For a run that names no workspace. */
export async function warnOfOtherWorkspace(context: Context): Promise<void> {
  const { usual, here } = await workspacesOf(context);
  if (here === undefined || here === usual) return;
  note(
    `warning: this run works in ${usual}, the config's first workspace, and NOT in ${here}, where you are.`,
    'yellow',
  );
  note(`  To work here, add: --workspace ${shellQuote(here)}`, 'yellow');
}

/** The latest run of a goal in the named workspace, or else in the current folder or its workspace. */
export async function latestGoalRun(context: Context, named: string | undefined): Promise<RunView> {
  const [client, { usual, here = usual }] = await Promise.all([context.client(), workspacesOf(context)]);
  const folders = named === undefined ? [here, realPath(context.place.cwd)] : [realPath(resolve(named))];
  for (const { id, goal } of (await client.list({ limit: RUNS_SEARCHED })).items) {
    const run = goal === null ? undefined : await client.get(id);
    if (run && folders.includes(run.workspace)) return run;
  }
  throw usageError(
    `No recent run of a goal worked in ${folders[0]}. Name one that \`belay list\` shows: --continue RUN "…"`,
  );
}

/** A folder of a service on another machine stays as it is named. */
function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}
