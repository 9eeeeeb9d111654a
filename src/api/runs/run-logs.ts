// What commands print: those of one step, or all of a run's among its events.
import { StringDecoder } from 'node:string_decoder';
import type { RunEvent } from '../../core/view/events.js';
import { isOver } from '../../core/view/nesting.js';
import type { LogPiece } from '../../core/view/records.js';
import { follow, pause } from '../../platform/waiting.js';
import { type LogReader, logReader, type Printed } from '../../workspace/command/logs.js';
import { logsOf } from './commands.js';
import type { RunsDeps } from './deps.js';
import type { EventLog } from './event-log.js';
import { followEvents, stepIn } from './read.js';

const POLL_MS = 250;
const STEP_POLL_MS = 100;
const SHARED_POLL_MS = 300;
const ENDINGS = new Set(['run.completed', 'run.failed', 'run.cancelled']);
const STARTS = new Set(['step.started', 'undo.started', 'check.started', 'tool.started']);
const STEP_ENDS = new Set([
  ...['step.completed', 'step.failed', 'step.cancelled', 'step.skipped', 'step.expanded'],
  ...['undo.completed', 'undo.failed'],
]);

/** Null for the commands of no step: the planner's and the run's checks. */
type Owner = string | null;

/** What a step's commands have printed, oldest command first. Those who follow it may see a command's two streams in a slightly different order. */
export async function stepLogs(
  deps: RunsDeps,
  id: string,
  step: string,
  { follow: stays, signal }: { follow: boolean; signal: AbortSignal },
): Promise<AsyncIterable<Printed>> {
  const timeline = deps.timelines.of(id);
  const { log } = await timeline.read();
  stepIn(log.view(), step);
  const hasEnded = (latest: EventLog): boolean => isOver(latest.view().steps, step);
  let goesOn = stays && !hasEnded(log);
  let failure: Error | undefined;
  if (goesOn) {
    timeline.until(log, hasEnded, signal).then(
      () => (goesOn = false),
      (error: Error) => (failure = error),
    );
  }
  const more = (): boolean => {
    if (failure) throw failure;
    return goesOn;
  };
  const everyMs = deps.store.shared ? SHARED_POLL_MS : STEP_POLL_MS;
  return follow(logReader(logsOf(deps, id, step)), { everyMs, more, signal });
}

/** Makes text of the bytes of each stream, which must come in their order. */
export function textPieces(): (step: Owner, printed: Printed) => LogPiece {
  const streams = new Map<string, { decoder: StringDecoder; offset: number }>();
  return (step, { stream, bytes }) => {
    const { decoder, offset } = streams.get(stream) ?? { decoder: new StringDecoder(), offset: 0 };
    const text = decoder.write(bytes);
    streams.set(stream, { decoder, offset: offset + text.length });
    return { step, stream, offset, text };
  };
}

/**
 * The events after number `after`, and the output of the steps that are at work after number `logsAfter`.
 * A command's output comes before the news of its end.
 * Each stream is given from its beginning, so that a reader who comes back can drop what it has.
 */
export async function* followWithLogs(
  deps: RunsDeps,
  id: string,
  { after, logsAfter, signal }: { after: number; logsAfter: number; signal: AbortSignal },
): AsyncGenerator<RunEvent[] | LogPiece> {
  const { events } = (await deps.timelines.of(id).read()).log;
  const read = textReader(deps, id, retriedAtMs(events, logsAfter));
  const working = new Set<Owner>();
  for (const event of events.slice(0, after)) track(working, event);
  let seq = after;
  for await (const batch of withPauses(followEvents(deps, id, after, signal))) {
    for (const event of batch) {
      if (event.seq > logsAfter && !STARTS.has(event.type))
        for (const owner of ENDINGS.has(event.type) ? working : [ownerOf(event)]) yield* read(owner);
      track(working, event);
      seq = event.seq;
      yield [event];
    }
    if (seq >= logsAfter) for (const owner of working) yield* read(owner);
  }
}

function ownerOf(event: RunEvent): Owner {
  if ('agent' in event) return event.agent.startsWith('@') ? null : event.agent;
  return 'step' in event ? event.step : null;
}

function track(working: Set<Owner>, event: RunEvent): void {
  const owner = ownerOf(event);
  if (STARTS.has(event.type)) working.add(owner);
  else if (ENDINGS.has(event.type)) working.clear();
  else if (owner === null ? /^(check\.ended|model\.called)$/.test(event.type) : STEP_ENDS.has(event.type))
    working.delete(owner);
}

/** A moment between the run's last ending by that event and its retry: halfway, since workers' clocks may differ. */
function retriedAtMs(events: RunEvent[], seq: number): number {
  const ending = events.slice(0, seq).findLast(({ type }) => ENDINGS.has(type));
  if (!ending) return 0;
  const retry = events.slice(ending.seq).find(({ type }) => type === 'run.retried') ?? ending;
  return (Date.parse(ending.at) + Date.parse(retry.at)) / 2;
}

/** Gives what an owner's commands have printed since it was last asked. */
function textReader(deps: RunsDeps, id: string, sinceMs: number): (owner: Owner) => AsyncGenerator<LogPiece> {
  const readers = new Map<Owner, LogReader>();
  const pieceOf = textPieces();
  return async function* (step) {
    const read = readers.get(step) ?? logReader(logsOf(deps, id, step), sinceMs);
    readers.set(step, read);
    for await (const printed of read()) yield pieceOf(step, printed);
  };
}

/** The batches as they come, and an empty one after each pause in which none has come. */
async function* withPauses<T>(batches: AsyncGenerator<T[]>): AsyncGenerator<T[]> {
  for (;;) {
    const arrived = new AbortController();
    const next = batches.next();
    const wake = (): void => arrived.abort();
    next.then(wake, wake);
    for (;;) {
      await pause(POLL_MS, { signal: arrived.signal });
      if (arrived.signal.aborted) break;
      yield [];
    }
    const batch = await next;
    if (batch.done) return;
    yield batch.value;
  }
}
