import { randomUUID } from 'node:crypto';
import type { ForkRequest } from '../../../core/api/files.js';
import { RequestError } from '../../../core/api/request-error.js';
import { canonical } from '../../../core/json.js';
import { fork, momentOf } from '../../../core/run/fork.js';
import type { RunSpec, RunState } from '../../../core/run/state.js';
import { migrate } from '../../../core/run/v1/migrate.js';
import { hadInlinePlan } from '../../../core/view/rework.js';
import type { RunView } from '../../../core/view/schema.js';
import { blobKey } from '../../../platform/store/outputs.js';
import { type Bucket, digest, StorageFailure } from '../../../platform/store/store.js';
import { noteStart } from '../../../platform/telemetry/runs.js';
import {
  type ChangeRecord,
  copyChangeRecord,
  ORIGIN,
  readChangeRecords,
  START,
} from '../../../worker/files/records.js';
import { subscriptionOf } from '../../../worker/webhooks/schema.js';
import type { RunsDeps } from '../deps.js';
import type { EventLog } from '../event-log.js';
import { newRunId } from '../id.js';
import { getRun, stepIn } from '../read.js';
import { readRequest, recordRequest, recordStart } from '../records.js';
import { whereItEnded } from '../retry.js';
import { repeated, taken } from '../start.js';

/** Starts an isolated run at a moment of another, which may still be running. A repeat finishes what a crash left undone. */
export async function forkRun(
  deps: RunsDeps,
  parentId: string,
  request: ForkRequest,
  by: string,
): Promise<{ run: RunView; created: boolean }> {
  const { temporal, timelines, store, config, rollAfterCalls } = deps;
  const { after, message, id = newRunId() } = request;
  const hash = digest(canonical({ ...request, id, fork: parentId }));
  const earlier = request.id === undefined ? undefined : await repeated(deps, id, hash);
  if (earlier) return { run: earlier, created: false };

  const reading = await timelines.of(parentId).read();
  const { log, execution } = reading;
  const view = log.view();
  const { status } = stepIn(view, after);
  const moment = momentOf(log.events, after);
  if (status !== 'completed' || moment === undefined)
    throw new RequestError(
      'conflict',
      `Step ${after} of run ${parentId} is ${status}. A fork begins after a step that has completed.`,
    );
  const [from, to] = [store.run(parentId), store.run(id)];
  const [origin, files] = [await ORIGIN.read(from), await filesAt(from, log, moment)];
  if (!origin || !files) {
    const advice = 'A flow takes them with "snapshots: true".';
    throw new RequestError(
      'conflict',
      `Run ${parentId} took no snapshots, so its files of that moment are not known. ${advice}`,
    );
  }
  const parent = log.ended
    ? (await whereItEnded(deps, parentId, reading)).state
    : migrate(await temporal.lastState(parentId, execution));

  const { budgets } = (await readRequest(from)) ?? {};
  const record = {
    id,
    hash,
    budgets: budgets && { ...budgets, request: { ...budgets.request, ...request.budget } },
  };
  if (!(await recordRequest(to, record)) && (await readRequest(to))?.hash !== hash) throw taken(id);
  const { apply, protect } = parent.spec.files?.isolate ?? {};
  const spec: RunSpec = {
    ...parent.spec,
    id,
    source: hadInlinePlan(view) ? 'plan' : view.source,
    startedBy: by,
    forkedFrom: { run: parentId, after },
    context:
      message === undefined ? parent.spec.context : [parent.spec.context ?? [], message].flat().join('\n\n'),
    budget: { ...parent.spec.budget, ...request.budget },
    usdIsSet: parent.spec.usdIsSet || request.budget?.usd !== undefined,
    files: {
      isolate: { apply: apply === 'never' ? apply : 'ask', protect },
      from: { run: parentId, snapshot: files.snapshot },
    },
    webhooks: config.webhooks.length > 0 ? config.webhooks.map(subscriptionOf) : undefined,
  };
  const shown = { inputs: view.inputs ?? {}, truncatedInputs: view.truncatedInputs };
  const state = fork(parent, { spec, events: log.events, moment, message, shown }, Date.now());
  await ORIGIN.create(to, { ...origin, owner: randomUUID() });
  for (const key of keysOf(state)) await copyKey(from, to, key);
  for (const each of files.records) await copyChangeRecord(from, to, each, `${parentId} ${each.name}`);
  const created = await temporal.start({ state, inbox: [], segment: null, rollAfterCalls }, 'first');
  if (created) noteStart(id);
  await recordStart(to);
  return { run: await getRun(deps, id), created };
}

/** The snapshot of that moment, and those of the changes before it that the user's folder does not hold. */
async function filesAt(
  bucket: Bucket,
  log: EventLog,
  moment: number,
): Promise<{ snapshot: string; records: ChangeRecord[] } | undefined> {
  const { isolated = false, unapplied, restored } = log.view().files ?? {};
  const place = isolated ? 'copy' : 'folder';
  const all = (await readChangeRecords(bucket)).filter((record) => record.place === place);
  const told = new Set(
    log.events.slice(0, moment).flatMap((event) => (event.type === 'files.changed' ? [event.snapshot] : [])),
  );
  // What a fork took over is from before its start.
  const startMs = log.view().forkedFrom ? Date.parse(log.view().startedAt) : 0;
  const lastTold = all.findLastIndex(({ name, atMs }) => told.has(name) || atMs < startMs);
  const own = all.slice(0, lastTold + 1).findLast(({ atMs }) => atMs >= startMs);
  const snapshot = own?.snapshot ?? (await START.read(bucket))?.snapshot;
  if (snapshot === undefined || openedAfterRetry(log, moment)) return undefined;
  const takenBack = log.events.findLast((event) => event.type === 'run.restored')?.steps ?? [];
  const isAbsent = ({ step }: ChangeRecord): boolean =>
    Boolean(isolated && unapplied) || Boolean(restored && step !== null && takenBack.includes(step));
  const records = all.slice(0, lastTold + 1).filter(isAbsent);
  return { snapshot, records: records.map((record) => ({ ...record, place: 'copy', git: undefined })) };
}

/** Snapshots began only with a retry since, so the first one has later files. */
function openedAfterRetry({ events }: EventLog, moment: number): boolean {
  const opened = events.findLastIndex(({ type }) => type === 'files.opened');
  return events.slice(moment, Math.max(moment, opened)).some(({ type }) => type === 'run.retried');
}

/** What the first state refers to in the store. */
function keysOf({ spec, steps }: RunState): Set<string> {
  const outputs = [spec.inputs, ...Object.values(steps).flatMap(({ work, item }) => [work?.output, item])];
  return new Set([
    spec.grant,
    ...outputs.flatMap((output) => (output?.blob ? [blobKey(output.blob.id)] : [])),
  ]);
}

async function copyKey(from: Bucket, to: Bucket, key: string): Promise<void> {
  const data = await from.stream(key);
  if (!data) throw new StorageFailure(`${key} is missing from Belay's store.`);
  await to.write(key, data);
}
