import type { RunEvent } from './events.js';
import type { Intervention } from './schema.js';

/** What a person did to the run with this event, if anything. */
export function interventionOf(event: RunEvent, earlier: Intervention[]): Intervention | undefined {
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
