import { setTimeout as sleep } from 'node:timers/promises';
import { RequestError } from '../../core/api/request-error.js';
import type { RetryRequest } from '../../core/api/requests.js';
import { STATE_VERSION } from '../../core/run/call.js';
import { ARCHIVE_SIGNAL } from '../../core/run/history.js';
import { previewRetry } from '../../core/run/retry-preview.js';
import { abandon, retry } from '../../core/run/retry.js';
import type { RunState } from '../../core/run/state.js';
import { endedStateSchema } from '../../core/run/stored.js';
import { migrate } from '../../core/run/v1/migrate.js';
import type { RetryPreview } from '../../core/view/retry-preview.js';
import type { RunView } from '../../core/view/schema.js';
import { archive, readEnding } from '../../platform/store/archive.js';
import { putOutput } from '../../platform/store/outputs.js';
import { checked } from '../../platform/store/records.js';
import { admitRetry, checkRetriable } from './admit-retry.js';
import type { RunsDeps } from './deps.js';
import type { EventLog } from './event-log.js';
import { hasErrand } from './files/errands.js';
import { noticesOf } from './notices.js';
import { getRun } from './read.js';
import { leaseEnded, readCutShort } from './records.js';
import type { Reading } from './timeline.js';

const ARCHIVE_WAIT_MS = 6000;
const LOOK_EVERY_MS = 250;

/** Starts the next execution of an ended run from its last state. */
export async function retryRun(
  deps: RunsDeps,
  id: string,
  request: RetryRequest,
  by: string,
): Promise<RunView> {
  const { temporal, timelines, store, rollAfterCalls } = deps;
  const reading = await timelines.of(id).read();
  const run = reading.log.view();
  checkRetriable(run, request);
  await awaitArchive(deps, id, reading);
  const bucket = store.run(id);

  const raced = new RequestError('conflict', `Another request is retrying or pruning run ${id}.`);
  const lease = await leaseEnded(bucket, reading.execution);
  if (!lease) throw raced;
  try {
    if (run.files && (await hasErrand(deps, id)))
      throw new RequestError(
        'conflict',
        `The files of run ${id} are being restored or applied. Retry once that is done.`,
      );
    if ((await timelines.of(id).read()).execution !== reading.execution) throw raced;
    const { state, archived } = await whereItEnded(deps, id, reading);
    const { inputs, ...admitted } = await admitRetry(deps, reading.log, state, request);
    const { execution, log } = reading;
    const segment =
      archived ??
      (await archive(bucket, { run: id, execution, previous: null, events: log.events, state: null }));
    const asked = {
      ...admitted,
      restored: restoredIn(log),
      inputs: inputs && (await putOutput(bucket, inputs)),
    };
    retry(state, asked, Math.max(Date.now(), state.nowMs), by);
    if (!(await temporal.start({ state, inbox: [], segment, rollAfterCalls }, 'later'))) throw raced;
  } catch (error) {
    // A start that got no answer may still land, and a prune must not get in before it.
    await (error instanceof RequestError && error.kind === 'unavailable'
      ? lease.fallSilent()
      : lease.release());
    throw error;
  }
  await lease.release();
  return getRun(deps, id);
}

/** What `retryRun` would do now. It takes no lease, and leaves the run as it is. */
export async function previewRetryOf(
  deps: RunsDeps,
  id: string,
  request: RetryRequest,
): Promise<RetryPreview> {
  const reading = await deps.timelines.of(id).read();
  const run = reading.log.view();
  checkRetriable(run, request);
  await awaitArchive(deps, id, reading);
  const { state } = await whereItEnded(deps, id, reading);
  const { inputs, ...admitted } = await admitRetry(deps, reading.log, state, request);
  const asked = { ...admitted, restored: restoredIn(reading.log), inputs: inputs && { output: inputs } };
  const preview = previewRetry(state, asked, Math.max(Date.now(), state.nowMs));
  const { budget, budgetNotes: notes = [] } = admitted;
  return notes.length > 0
    ? { ...preview, budget: { limits: { ...state.spec.budget, ...budget }, notes } }
    : preview;
}

/** The steps whose changes to files have been taken back since the run ended. */
function restoredIn({ events, endSeq }: EventLog): string[] | undefined {
  return events.slice(endSeq).findLast((event) => event.type === 'run.restored')?.steps;
}

function checkVersion(id: string, { version }: { version: number }): void {
  if (version <= STATE_VERSION) return;
  const versions = `state version ${version}, and this Belay reads up to version ${STATE_VERSION}`;
  throw new RequestError('conflict', `Run ${id} has ${versions}. Upgrade Belay to retry it.`);
}

/** The last state, numbered to go on from the last event, and the segment with all events, if the run left one. */
export async function whereItEnded(
  { temporal, store }: RunsDeps,
  id: string,
  { log, execution, description }: Reading,
): Promise<{ state: RunState; archived?: string }> {
  const bucket = store.run(id);
  const [ending, cut] = await Promise.all([readEnding(bucket), readCutShort(bucket)]);
  const terminated = cut?.execution === execution;
  if (ending?.execution === execution && !terminated) {
    checkVersion(id, ending.state);
    const state = checked(ending.state, endedStateSchema, `The last state of run ${id}`);
    const last = migrate(state);
    // What restores and applies have added since is not in the archive.
    last.outbox.push(...log.after(log.endSeq));
    last.seq += log.seq - log.endSeq;
    return { state: last, archived: ending.segment };
  }
  if (!description) {
    throw new RequestError(
      'conflict',
      `Run ${id} was terminated and Temporal no longer has it. Start a new run.`,
    );
  }

  const last = await temporal.lastState(id, execution);
  checkVersion(id, last);
  const state = migrate(last);
  // What the run did after its last publication is in the state, so readers must hear of it too.
  const unheard = state.outbox.filter(
    ({ seq, type }) => terminated && seq >= log.endSeq && !type.startsWith('run.'),
  );
  if (terminated) abandon(state);
  state.outbox = unheard.map((event, index) => ({ ...event, seq: log.seq + index + 1 }));
  state.seq = log.seq + unheard.length;
  return { state };
}

/** A retry starts from the archive. If an ended run has none yet, this has it try now, and throws if that fails. */
async function awaitArchive(deps: RunsDeps, id: string, ended: Reading): Promise<void> {
  const { temporal, timelines } = deps;
  const noticeIn = async (reading: Reading): Promise<string | undefined> =>
    (await noticesOf(deps, reading)).find(({ type }) => type === 'not_archived')?.message;
  if (!(await noticeIn(ended))) return;
  await temporal.signal(id, ARCHIVE_SIGNAL, {});
  for (const deadlineMs = Date.now() + ARCHIVE_WAIT_MS; ; await sleep(LOOK_EVERY_MS)) {
    const notice = await noticeIn(await timelines.of(id).read());
    if (!notice) return;
    if (Date.now() > deadlineMs)
      throw new RequestError('conflict', `Run ${id} cannot be retried now. ${notice}`);
  }
}
