import type { RunEvent } from './events.js';
import type { Intervention } from './schema.js';

const QUOTED_CHARS = 200;

/** How the message of `steering.ignored` begins, for steering that the run had accepted. */
export function notActedOn(steering: string): string {
  return `"${steering.slice(0, QUOTED_CHARS)}" was not acted on. `;
}

export function foldInterventions(earlier: Intervention[], event: RunEvent): void {
  const intervention = interventionOf(event, earlier);
  if (intervention) earlier.push(intervention);
  if (event.type !== 'steering.ignored') return;
  const index = earlier.findLastIndex(
    ({ message, ignored }) => message && !ignored && event.message.startsWith(notActedOn(message)),
  );
  const steer = earlier[index];
  if (steer)
    earlier[index] = { ...steer, ignored: event.message.slice(notActedOn(steer.message ?? '').length) };
}

/** What a person did to the run with this event, if anything. */
function interventionOf(event: RunEvent, earlier: Intervention[]): Intervention | undefined {
  const { at } = event;
  if (event.type === 'run.retried') return { type: 'retry', by: event.by ?? null, at, plan: event.plan };
  if (event.type === 'run.steered')
    return { type: 'steer', by: event.by ?? null, at, message: event.message };
  if (event.type === 'run.restored')
    return { type: event.undo ? 'undo_restore' : 'restore', by: event.by ?? null, at };
  if (event.type === 'files.applied' && event.later) return { type: 'apply', by: event.by ?? null, at };
  // A cancel that had to terminate the run shows only in its end.
  if (
    event.type === 'run.cancelled' &&
    event.by &&
    earlier.findLast(({ type }) => type !== 'steer')?.type !== 'cancel'
  )
    return { type: 'cancel', by: event.by, at };
  if (event.type !== 'run.stopping' || event.stopReason !== 'cancelled') return undefined;
  return { type: 'cancel', by: event.by ?? null, at };
}
