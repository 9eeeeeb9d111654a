// Telling a live run something, and waiting a little for its answer.
import { randomUUID } from 'node:crypto';
import { invalid, RequestError } from '../../core/api/request-error.js';
import type { SteerRequest } from '../../core/api/requests.js';
import type { SendRequest, Sent } from '../../core/api/send.js';
import { writeJson } from '../../core/json-text.js';
import { LIMITS } from '../../core/limits.js';
import type { RunEvent } from '../../core/view/events.js';
import type { RunView } from '../../core/view/schema.js';
import type { RunsDeps } from './deps.js';
import type { EventLog } from './event-log.js';
import { awaitAnswer, getRun, viewOf } from './read.js';
import { taskFailureOf } from './task-failure.js';

/** Signals a run, and waits a little for the event in which it answers. With no worker there is none. */
export async function signalRun(
  deps: RunsDeps,
  id: string,
  { log, name, payload }: { log: EventLog; name: 'decide' | 'steer' | 'event'; payload: object },
): Promise<{ answer: RunEvent | undefined; latest: EventLog }> {
  const { seq } = log;
  const requestId = randomUUID();
  await deps.temporal.signal(id, name, { ...payload, requestId });
  const answerIn = (each: EventLog): RunEvent | undefined =>
    each.after(seq).find((event) => 'requestId' in event && event.requestId === requestId);
  const latest = await awaitAnswer(deps, id, log, (each) => answerIn(each) !== undefined).catch(
    (error: unknown) => {
      // The signal is recorded, whatever has happened to Temporal since.
      if (error instanceof RequestError && error.kind === 'unavailable') return log;
      throw error;
    },
  );
  return { answer: answerIn(latest), latest };
}

/** Asks a run to stop, and waits a little for its end. One that cannot take the cancel in is terminated. */
export async function cancelRun(deps: RunsDeps, id: string, by: string): Promise<RunView> {
  const { temporal, timelines } = deps;
  const before = await timelines.of(id).read();
  if (before.log.ended) return viewOf(deps, before);
  await temporal.cancel(id, by);
  await awaitAnswer(deps, id, before.log, ({ ended }) => ended);

  const after = await timelines.of(id).read();
  const failure = after.log.ended ? undefined : await taskFailureOf(temporal, after);
  if (!failure?.repeated || failure.isOutage) return viewOf(deps, after);
  const reason =
    `The run was terminated in Temporal, since its workflow task kept failing (${failure.cause}). ` +
    'Its undos did not run, so check what is left of its steps.';
  await temporal.terminate(id, after.execution, reason, by);
  return getRun(deps, id);
}

export async function steerRun(
  deps: RunsDeps,
  id: string,
  { message, origin }: SteerRequest,
  by: string,
): Promise<{ applied: boolean }> {
  const { log } = await deps.timelines.of(id).read();
  const ended = new RequestError('conflict', `Run ${id} has ended, so there is nothing to steer.`);
  if (log.ended) throw ended;
  const { answer, latest } = await signalRun(deps, id, {
    log,
    name: 'steer',
    payload: { message, origin, by },
  });
  if (answer?.type === 'steering.ignored') throw new RequestError('conflict', answer.message);
  if (!answer && latest.ended) throw ended;
  return { applied: answer !== undefined };
}

const REPEATED: Sent = { applied: true, repeated: true, takenBy: null };

export async function sendEvent(deps: RunsDeps, id: string, event: SendRequest, by: string): Promise<Sent> {
  // The run checks this too, but with no worker its refusal would reach nobody.
  if (writeJson(event.data).length > LIMITS.eventChars) {
    const message = `an event's data is at most ${LIMITS.eventChars} characters of JSON`;
    throw invalid('The event is not valid', [{ code: 'limit_exceeded', path: '', message }]);
  }
  const { log } = await deps.timelines.of(id).read();
  if (log.ended) return afterEnd(id, log, event);
  const { answer, latest } = await signalRun(deps, id, { log, name: 'event', payload: { ...event, by } });
  if (answer?.type === 'event.received') return { applied: true, repeated: false, takenBy: answer.takenBy };
  if (answer?.type === 'event.ignored') {
    if (answer.why === 'repeated') return REPEATED;
    throw new RequestError('conflict', answer.message);
  }
  return latest.ended ? afterEnd(id, latest, event) : { applied: false, repeated: false, takenBy: null };
}

/** An event may be what ended its run, and a sender that missed the answer then sends it again. */
function afterEnd(run: string, { events }: EventLog, { name, id }: SendRequest): Sent {
  const isSame = (event: RunEvent): boolean =>
    event.type === 'event.received' && event.name === name && event.id === id;
  if (id !== undefined && events.some(isSame)) return REPEATED;
  throw new RequestError('conflict', `Run ${run} has ended, so it takes no event.`);
}
