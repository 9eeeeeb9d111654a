import { optionalTsToMs } from '@temporalio/common';
import type { Pruned } from '../../core/api/listings.js';
import { DEFAULT_QUEUE, type PruneRequest } from '../../core/api/requests.js';
import { durationMs } from '../../core/duration.js';
import type { Errand } from '../../core/run/files/contract.js';
import type { Bucket } from '../../platform/store/store.js';
import { ORIGIN, START } from '../../worker/files/records.js';
import { SCRATCH_DIR } from '../../worker/files/scratch-dir.js';
import { endCommands } from '../../workspace/command/end.js';
import { BACKGROUND_MS } from '../../workspace/command/session.js';
import type { RunsDeps } from './deps.js';
import { hasErrand } from './files/errands.js';
import { leaseEnded, readArchived, readCutShort, readRequest } from './records.js';
import { WORKFLOW_TYPE } from './temporal.js';
import type { Reading } from './timeline.js';

interface End {
  execution: string;
  atMs: number;
}

interface Removal {
  id: string;
  bucket: Bucket;
  end: End;
  /** Has a worker remove the run's snapshots, copies and scratch folder. */
  dropFiles: () => Promise<void>;
}

const FREEING_MS = 30_000;

/** Removes the runs that ended long enough ago. Runs share no blobs, so nothing else can miss theirs. */
export async function pruneRuns(
  deps: RunsDeps,
  { olderThan = '30d', dryRun = false, force = false }: PruneRequest,
): Promise<Pruned> {
  const cutoffMs = Date.now() - durationMs(olderThan);
  const runs: Pruned['runs'] = [];
  const spared: string[] = [];
  const freeing: Promise<void>[] = [];
  const { ended, live } = await survey(deps);
  const sources = await sourcesOf(deps, live);
  for (const { id, bucket, end } of ended) {
    if (end.atMs > cutoffMs || sources.has(id)) continue;
    const errands = await errandsFor(bucket);
    const reading = errands.size > 0 ? await deps.timelines.of(id).find() : undefined;
    const view = reading?.log.view();
    if (reading && !force && (await mayHoldWork(bucket, reading))) {
      spared.push(id);
      continue;
    }
    const run = { id, endedAt: new Date(end.atMs).toISOString(), bytes: await bucket.bytes() };
    const dropFiles = async (): Promise<void> => {
      for (const [name, errand] of errands) {
        const queue = view?.queue ?? DEFAULT_QUEUE;
        const started = await deps.temporal.startErrand(`belay-files-${name}`, queue, errand, `prune ${id}`);
        // With no worker now, the next one frees the space.
        if (started)
          freeing.push(
            started.result(FREEING_MS).then(
              (bytes = 0) => void (run.bytes += bytes),
              () => undefined,
            ),
          );
      }
    };
    if (dryRun || (await remove(deps, { id, bucket, end, dropFiles }))) runs.push(run);
  }
  await Promise.all(freeing);
  // A command of an unfinished run may be using a cache.
  if (!dryRun)
    await deps.spool.dropCaches(Math.min(cutoffMs, live.length > 0 ? Date.now() - BACKGROUND_MS : Infinity));
  runs.sort((a, b) => Date.parse(a.endedAt) - Date.parse(b.endedAt));
  return {
    dryRun,
    runs,
    bytes: runs.reduce((sum, run) => sum + run.bytes, 0),
    ...(spared.length > 0 && { spared }),
  };
}

async function survey(deps: RunsDeps): Promise<{ ended: Omit<Removal, 'dropFiles'>[]; live: string[] }> {
  const found: Awaited<ReturnType<typeof survey>> = { ended: [], live: [] };
  for (const bucket of await deps.store.runs()) {
    const id = (await readRequest(bucket))?.id;
    if (id === undefined) continue;
    const end = await endOf(deps, id, bucket);
    if (end) found.ended.push({ id, bucket, end });
    else found.live.push(id);
  }
  return found;
}

/** The runs whose files a fork or a follow-up has yet to copy, since it waits for its key or for a worker. */
async function sourcesOf({ store, timelines }: RunsDeps, live: string[]): Promise<Set<string | undefined>> {
  const sources = new Set<string | undefined>();
  for (const id of live) {
    const bucket = store.run(id);
    if (!(await ORIGIN.read(bucket)) || (await START.read(bucket))) continue;
    const view = (await timelines.of(id).find())?.log.view();
    sources.add(view?.forkedFrom?.run ?? view?.follows);
  }
  return sources;
}

/** Whether its copy has changes that the user's folder lacks. No snapshot follows a call that a termination cut short. */
async function mayHoldWork(bucket: Bucket, { log, execution }: Reading): Promise<boolean> {
  const { files, steps } = log.view();
  if (!files?.isolated || files.unapplied) return files?.unapplied ?? false;
  if (log.after(log.endSeq).some(({ type }) => type === 'files.applied')) return false;
  const wasCutShort = steps.some(
    ({ type, status, startedAt }) =>
      status === 'cancelled' &&
      startedAt !== null &&
      (type === 'bash' || type === 'tool' || type === 'agent'),
  );
  return wasCutShort && (await readCutShort(bucket))?.execution === execution;
}

/** What a worker must remove from its disk, by a name that no other run has. */
async function errandsFor(bucket: Bucket): Promise<Map<string, Errand>> {
  const [origin, scratchDir] = await Promise.all([ORIGIN.read(bucket), SCRATCH_DIR.read(bucket)]);
  const errands = new Map<string, Errand>();
  if (origin) errands.set(origin.owner, { do: 'drop', repository: origin.repository, owner: origin.owner });
  if (scratchDir) errands.set(scratchDir.name, { do: 'drop_scratch', name: scratchDir.name });
  return errands;
}

/** Undefined unless the run is known to have ended. */
async function endOf({ temporal }: RunsDeps, id: string, bucket: Bucket): Promise<End | undefined> {
  const info = (await temporal.describe(id))?.workflowExecutionInfo;
  if (info?.type?.name === WORKFLOW_TYPE) {
    const atMs = optionalTsToMs(info.closeTime);
    return atMs ? { execution: info.execution?.runId ?? '', atMs } : undefined;
  }
  const archived = await readArchived(bucket);
  const last = archived?.events.at(-1);
  return archived && last && { execution: archived.execution, atMs: Date.parse(last.at) };
}

/** The bucket goes last, so that the next prune finds and finishes an interrupted one. */
async function remove(
  deps: RunsDeps,
  { id, bucket, end: { execution }, dropFiles }: Removal,
): Promise<boolean> {
  const lease = await leaseEnded(bucket, execution);
  if (!lease) return false;
  let removed = false;
  try {
    if ((await endOf(deps, id, bucket))?.execution !== execution || (await hasErrand(deps, id))) return false;
    await dropFiles();
    await deps.temporal.remove(id, execution);
    await endCommands(deps.spool, id);
    await deps.spool.drop(id);
    await lease.fallSilent();
    await bucket.drop();
    deps.timelines.forget(id);
    return (removed = true);
  } finally {
    if (!removed) await lease.release();
  }
}
