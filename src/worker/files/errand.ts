// What is asked of an ended run's files: a restore or an apply, and the removal of its snapshots, copies and scratch folder.
// Only a worker has the folder, so each is a small workflow on the run's queue. Request and answer are in the store.
import { execFile } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import {
  appliedSchema,
  applyRequestSchema,
  restoredSchema,
  restoreRequestSchema,
} from '../../core/api/files.js';
import { RequestError } from '../../core/api/request-error.js';
import { CallFailure } from '../../core/run/call.js';
import type { Errand } from '../../core/run/files/contract.js';
import { type EventBody, type RunEvent, runEventSchema } from '../../core/view/events.js';
import { LISTED_PATHS } from '../../core/view/fold-files.js';
import type { Bucket } from '../../platform/store/store.js';
import { removeCopy } from '../../workspace/copies/copy.js';
import { removeTree } from '../../workspace/copies/tree.js';
import { FilesFailure } from '../../workspace/snapshots/change.js';
import { Repository } from '../../workspace/snapshots/repository.js';
import { workspaceIsLost } from '../calls/permission-gate.js';
import { applyPending, dropAppliedCopy, isEmpty, readPending, sumUp } from './apply.js';
import { forgetCalls } from './call-list.js';
import { checkProtected, dropCopy } from './copies.js';
import { recordAt } from './records.js';
import { restoreFiles } from './restore.js';
import { scratchDirParts } from './scratch-dir.js';
import { type FilesDeps, pathsOf, type Site, siteOf } from './site.js';

/** The API gives up much sooner, unless it dies. The rest is for clocks that differ. */
const STALE_MS = 300_000;

const requestSchema = z.object({
  run: z.object({
    id: z.string(),
    workspace: z.string(),
    tools: z.null(),
    grant: z.string(),
    files: z.object({
      snapshots: z.literal('wanted'),
      copy: z.object({ protect: z.array(z.string()).optional() }).optional(),
    }),
  }),
  task: z.discriminatedUnion('do', [
    restoreRequestSchema.extend({
      do: z.literal('restore'),
      keep: z.array(z.string()).optional(),
      keepRecords: z.array(z.string()).optional(),
    }),
    applyRequestSchema.extend({ do: z.literal('apply'), unapplied: z.boolean() }),
  ]),
  by: z.string(),
  /** The run's last execution, and the number of its last event. */
  execution: z.string(),
  seq: z.int(),
  askedAtMs: z.number(),
});
export type ErrandRequest = z.infer<typeof requestSchema>;

const answerSchema = z.union([
  z.object({ restored: restoredSchema }),
  z.object({ applied: appliedSchema }),
  z.object({ refused: z.string() }),
]);
export type ErrandAnswer = z.infer<typeof answerSchema>;

export const ERRAND = recordAt('errands', requestSchema);
export const ERRAND_ANSWER = recordAt('answers', answerSchema);
/** Written by the worker as it begins, or by the API as it gives up waiting. The first decides whether it is done. */
export const ERRAND_CLAIM = recordAt('claims', z.object({ by: z.enum(['worker', 'api']) }));
const APPLYING = recordAt('applying', z.object({ hash: z.string().optional() }));
const LATE_EVENT = recordAt('events', z.object({ errand: z.string(), event: runEventSchema }));

/** The events that errands have added after an execution's end. A retry makes them the run's own. */
export async function lateEvents(bucket: Bucket, execution: string, after: number): Promise<RunEvent[]> {
  const found = await LATE_EVENT.read(bucket, `${execution} ${after + 1}`);
  return found ? [found.event, ...(await lateEvents(bucket, execution, after + 1))] : [];
}

/** Gives the bytes that it has freed. */
export async function runErrand(deps: FilesDeps, errand: Errand): Promise<number> {
  if (errand.do === 'drop') return dropFiles(deps, errand);
  if (errand.do === 'drop_scratch') return dropScratchDir(deps, errand.name);
  const { id } = errand;
  const bucket = deps.store.run(errand.run);
  const request = await ERRAND.read(bucket, id);
  if (!request || (await ERRAND_ANSWER.read(bucket, id))) return 0;
  const by = Date.now() < request.askedAtMs + STALE_MS ? 'worker' : 'api';
  if ((await ERRAND_CLAIM.create(bucket, { by }, id)).by !== 'worker') return 0;
  const answer = await answerTo(deps, id, request).catch((error: unknown): ErrandAnswer => {
    if (error instanceof RequestError || error instanceof FilesFailure) return { refused: error.message };
    if (!(error instanceof CallFailure)) throw error;
    return { refused: `${error.message}\nTo apply the copy all the same, use "force" (--force).` };
  });
  await ERRAND_ANSWER.create(bucket, answer, id);
  return 0;
}

async function answerTo(deps: FilesDeps, id: string, request: ErrandRequest): Promise<ErrandAnswer> {
  const { run, task, by, execution } = request;
  if (!deps.hasWorkspace(run.workspace)) throw new FilesFailure(workspaceIsLost(run));
  const site = await siteOf(deps, run);
  const name = `${task.do} ${id}`;
  const tell = (
    paths: string[],
    event: (touched: { paths: string[]; count: number }) => EventBody,
  ): Promise<void> =>
    addEvent(site, id, request, event({ paths: paths.slice(0, LISTED_PATHS), count: paths.length }));
  if (task.do === 'restore') {
    const { steps, ...restored } = await restoreFiles(site, { ...task, name, execution });
    const undo = task.undo === true || undefined;
    if (!task.dryRun && restored.restored.length > 0)
      await tell(restored.restored, (touched) => ({ type: 'run.restored', ...touched, steps, undo, by }));
    return { restored };
  }

  if (!task.force) await checkProtected(site, undefined);
  const { hash } = await APPLYING.once(site.bucket, id, async () => ({ hash: (await sumUp(site))?.hash }));
  if (hash === undefined) return { applied: { applied: [], conflicts: [], branches: [], ignored: [] } };
  const pending = await readPending(site, hash);
  const applied = await applyPending(site, pending, { name, dryRun: task.dryRun });
  if (task.dryRun || applied.conflicts.length > 0 || (isEmpty(pending) && !task.unapplied))
    return { applied };
  const branches = applied.branches.map((branch) => branch.name);
  await tell(applied.applied, (touched) => ({
    type: 'files.applied',
    ...touched,
    branches,
    by,
    later: true,
  }));
  await ERRAND_ANSWER.create(site.bucket, { applied }, id);
  await dropAppliedCopy(site, pending);
  return { applied };
}

async function addEvent(
  { bucket }: Site,
  errand: string,
  { execution, seq: last }: ErrandRequest,
  body: EventBody,
): Promise<void> {
  for (let seq = last + 1; ; seq++) {
    const event = { seq, at: new Date().toISOString(), ...body };
    if ((await LATE_EVENT.create(bucket, { errand, event }, `${execution} ${seq}`)).errand === errand) return;
  }
}

async function dropFiles({ workDir }: FilesDeps, errand: Errand & { do: 'drop' }): Promise<number> {
  const { repository, calls, dir } = pathsOf(workDir, errand);
  const bytes = existsSync(dir) ? await bytesIn(dir) : 0;
  const copies = existsSync(join(dir, 'copies')) ? readdirSync(join(dir, 'copies')) : [];
  if (!existsSync(repository)) return removeCopy(dir).then(() => bytes);
  const repo = await Repository.open(repository);
  const { owner, repository: root } = errand;
  await repo.locked(() => forgetCalls({ repo, deps: { workDir }, owner }, { dir: root, calls }));
  for (const name of copies) await dropCopy({ repo }, join(dir, 'copies', name, 'files'));
  await removeCopy(dir);
  return bytes + (await repo.locked(() => repo.release(owner)));
}

async function dropScratchDir({ workDir }: FilesDeps, name: string): Promise<number> {
  let bytes = 0;
  for (const part of await scratchDirParts(workDir, name)) {
    bytes += await bytesIn(part);
    await removeTree(part);
  }
  return bytes;
}

/** By `du`, which walks a copy's hundred thousand files off the event loop, and goes on past what it cannot read. */
function bytesIn(dir: string): Promise<number> {
  return new Promise((resolve) =>
    execFile('du', ['-sk', dir], (_error, printed) => resolve(1024 * (parseInt(printed) || 0))),
  );
}
