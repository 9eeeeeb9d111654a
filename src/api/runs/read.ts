import { RequestError } from '../../core/api/request-error.js';
import { suggest } from '../../core/plan/nearest.js';
import { afterBackoffs } from '../../core/view/activity.js';
import type { RunEvent } from '../../core/view/events.js';
import type { RunView, StepView } from '../../core/view/schema.js';
import { streamOutput } from '../../platform/store/outputs.js';
import { withTimeout } from '../../platform/waiting.js';
import type { WholeOutput } from './contract.js';
import type { RunsDeps } from './deps.js';
import { EventLog } from './event-log.js';
import { recoverInputs } from './inputs.js';
import { noticesOf, withQueuedCommands } from './notices.js';
import { gatesOf } from './pending.js';
import type { Reading } from './timeline.js';

/** With a gate open, other branches get this long to reach theirs. */
const GRACE_MS = 1000;
const EVENTS_PER_BATCH = 500;
const ANSWER_SLICE_MS = 2000;
const ANSWER_SLICES = 6;

export async function viewOf(deps: RunsDeps, reading: Reading): Promise<RunView> {
  const notices = await noticesOf(deps, reading);
  const inputs = await recoverInputs(deps, reading);
  const view = afterBackoffs(reading.log.view(), Date.now());
  const gates = await gatesOf(deps, reading);
  const backoffs = view.notices.filter(({ until = '' }) => Date.parse(until) > Date.now());
  // The run may have ended since its notices were worked out.
  const noticed =
    view.endedAt === null ? [...notices, ...backoffs] : notices.filter(({ type }) => type === 'not_archived');
  return withQueuedCommands(deps, { ...view, ...inputs, gates, notices: noticed });
}

export async function getRun(
  deps: RunsDeps,
  id: string,
  { waitMs, signal }: { waitMs?: number; signal?: AbortSignal } = {},
): Promise<RunView> {
  const timeline = deps.timelines.of(id);
  const reading = await timeline.read();
  if (waitMs === undefined || reading.log.ended || reading.log.parked) return viewOf(deps, reading);
  await withTimeout(waitMs, [signal], async (limit) => {
    let { log } = reading;
    do {
      const waiting = await timeline.until(log, ({ openGates }) => openGates > 0, limit, { leisurely: true });
      log = await withTimeout(GRACE_MS, [limit], (grace) =>
        timeline.until(waiting, ({ parked }) => parked, grace),
      );
    } while (!log.ended && log.openGates === 0 && !limit.aborted);
  });
  return viewOf(deps, await timeline.read());
}

/** Waits some seconds for a worker to act on a signal or a cancel, and less if there is none. */
export async function awaitAnswer(
  deps: RunsDeps,
  id: string,
  from: EventLog,
  answered: (log: EventLog) => boolean,
): Promise<EventLog> {
  const timeline = deps.timelines.of(id);
  let log = from;
  for (let slice = 0; slice < ANSWER_SLICES; slice++) {
    log = await withTimeout(ANSWER_SLICE_MS, [], (signal) => timeline.until(log, answered, signal));
    if (log.ended || answered(log)) break;
    const notices = await noticesOf(deps, await timeline.read());
    if (notices.some(({ type }) => type === 'no_worker')) break;
  }
  return log;
}

export async function* followEvents(
  { timelines }: RunsDeps,
  id: string,
  after: number,
  signal: AbortSignal,
): AsyncGenerator<RunEvent[]> {
  let log = new EventLog();
  for (let sent = after; !signal.aborted;) {
    const batch = log.after(sent, EVENTS_PER_BATCH);
    sent += batch.length;
    if (batch.length > 0) yield batch;
    else if (log.ended) return;
    else log = await timelines.of(id).until(log, ({ seq }) => seq > sent, signal);
  }
}

export async function wholeOutput(deps: RunsDeps, id: string, step?: string): Promise<WholeOutput> {
  const run = (await deps.timelines.of(id).read()).log.view();
  const owner = step === undefined ? run : stepIn(run, step);
  if (owner.status === 'completed' || owner.status === 'skipped') {
    return streamOutput(deps.store.run(id), owner);
  }
  const what = step === undefined ? `Run ${id}` : `Step ${step} of run ${id}`;
  throw new RequestError('conflict', `${what} has no output: its status is ${owner.status}.`);
}

export function stepIn(run: RunView, id: string): StepView {
  const step = run.steps.find((each) => each.id === id);
  if (step) return step;
  const known = run.steps.map((each) => each.id);
  throw new RequestError('not_found', `Run ${run.id} has no step "${id}"${suggest(id, known)}`);
}
