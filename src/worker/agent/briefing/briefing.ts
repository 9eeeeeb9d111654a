// Where a conversation is: what is found out about the workspace when the planner or an agent begins.
import { existsSync } from 'node:fs';
import { z } from 'zod';
import type { Opening } from '../../../core/run/agent/conversation.js';
import type { RunContext } from '../../../core/run/call.js';
import { readRecord, recordText } from '../../../platform/store/records.js';
import { digest } from '../../../platform/store/store.js';
import { loadGrant } from '../../../tools/permissions/grant.js';
import { Policy } from '../../../tools/permissions/policy.js';
import { findRoot } from '../../../workspace/snapshots/root.js';
import type { CallDeps } from '../../calls/context.js';
import { siteOf } from '../../files/site.js';
import { type Folder, gitStateOf, listFiles } from './folder.js';
import { readInstructions, readScripts } from './instructions.js';

const PATIENCE_MS = 15_000;

const briefingSchema = z.object({
  folder: z.string(),
  platform: z.string(),
  date: z.string(),
  sandbox: z.object({
    available: z.boolean(),
    mode: z.enum(['read_only', 'workspace_write', 'full_access']),
    hosts: z.array(z.string()).optional(),
  }),
  /** The run works in a copy. */
  isolated: z.boolean(),
  protect: z.array(z.string()).optional(),
  /** Each of the rest is absent if it could not be found out. */
  instructions: z.array(z.object({ path: z.string(), text: z.string() })).optional(),
  files: z.string().optional(),
  scripts: z.string().optional(),
  git: z
    .object({
      root: z.string(),
      /** Null if HEAD is detached. */
      branch: z.string().nullish(),
      /** The uncommitted files: the user's, and those that this run has changed. A file may be both. */
      users: z.string().optional(),
      runs: z.string().optional(),
    })
    .optional(),
});

export type Briefing = z.infer<typeof briefingSchema>;
type BriefingDeps = CallDeps & { instructions?: string[] };

/**
 * It is gathered once for each conversation. After a reset in Temporal the files have moved on, and a conversation
 * finds its old replies only if it is told the same as before.
 */
export async function briefingFor(
  deps: BriefingDeps,
  run: RunContext,
  { position }: Opening,
): Promise<Briefing> {
  const bucket = deps.store.run(run.id);
  const key = `briefings/${digest(position)}`;
  const known = await readRecord(bucket, key, briefingSchema);
  if (known) return known;
  const text = recordText(await gather(deps, run));
  await bucket.create(key, text);
  return (await readRecord(bucket, key, briefingSchema)) ?? briefingSchema.parse(JSON.parse(text));
}

async function gather(deps: BriefingDeps, run: RunContext): Promise<Briefing> {
  const { permissions } = await loadGrant(deps.store.run(run.id), run.grant);
  const policyIn = (copy?: Policy['copy']): Policy =>
    new Policy(deps.permissions, permissions, deps.sandbox, run.workspace, copy);
  const { onlyReads, liftsSandbox } = policyIn();
  const basics: Briefing = {
    folder: run.workspace,
    platform: `${process.platform} ${process.arch}`,
    date: new Date().toISOString().slice(0, 10),
    sandbox: {
      available: deps.sandbox.available,
      mode: onlyReads ? 'read_only' : liftsSandbox ? 'full_access' : 'workspace_write',
      hosts: permissions.hosts?.filter((host) => policyIn().unlisted([host]).length === 0),
    },
    isolated: run.files?.copy !== undefined,
    protect: run.files?.copy?.protect,
  };
  if (!deps.hasWorkspace(run.workspace)) return basics;

  const site = run.files && (await ifPossible(siteOf(deps, run)));
  const root = site?.folder.dir ?? (await ifPossible(findRoot(run.workspace)));
  if (root === undefined) return basics;
  // A copy that is not made yet stands for its source, and a step's own begins as the run's files.
  const copy =
    site && run.files?.copy && existsSync(site.copy.dir) ? { dir: site.copy.dir, root } : undefined;
  const folder: Folder = { root, policy: policyIn(copy), site };
  const [scripts, instructions, files, git] = await Promise.all([
    ifPossible(readScripts(folder)),
    ifPossible(readInstructions(folder, deps.instructions)),
    ifPossible(listFiles(folder)),
    ifPossible(gitStateOf(folder)),
  ]);
  return { ...basics, scripts, instructions, files, git };
}

/** No step fails or hangs for want of a briefing: its model can look for itself. */
function ifPossible<T>(work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(undefined), PATIENCE_MS);
    void work.then(resolve, () => resolve(undefined)).finally(() => clearTimeout(timer));
  });
}
