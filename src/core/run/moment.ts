// What a run had done by one of its events, at which a fork begins or to which a restore goes back.
import { isInside } from '../plan/step-id.js';
import type { EventOf, RunEvent } from '../view/events.js';

const ENDS_WORK = new Set<RunEvent['type']>([
  'step.completed',
  'step.failed',
  'step.cancelled',
  'undo.completed',
  'undo.failed',
]);

/** The number of the event with which a step last completed. All that a fork began with is of one moment. */
export function momentOf(events: RunEvent[], step: string): number | undefined {
  const last = events.findLast(
    (event) =>
      (isCompletion(event) && event.step === step) ||
      (event.type === 'step.round_started' && isInside(step, event.step)),
  );
  const seq = last?.type === 'step.round_started' ? undefined : last?.seq;
  const isFork = events[0]?.type === 'run.started' && events[0].forkedFrom !== undefined;
  const start = isFork ? events.find(({ type }) => type === 'phase.changed')?.seq : undefined;
  return seq && Math.max(seq, start ?? 0);
}

/** The steps and items that had ended by that event, and have not begun again. */
export function endedBy(events: RunEvent[], moment: number): Set<string> {
  const ended = new Set<string>();
  for (const event of events) {
    // Another item may have taken its place since.
    if (event.type === 'step.started' || (isCompletion(event) && event.seq > moment))
      ended.delete(event.step);
    else if (event.type === 'step.round_started')
      ended.forEach((id) => isInside(id, event.step) && ended.delete(id));
    else if ((isCompletion(event) || event.type === 'step.failed') && event.seq <= moment)
      ended.add(event.step);
  }
  return ended;
}

function isCompletion(event: RunEvent): event is EventOf<'step.completed' | 'step.kept'> {
  return event.type === 'step.completed' || event.type === 'step.kept';
}

/** The records of the changes by work that had ended by that event, also in a round or an execution that is not the last. */
export function recordsBy(events: RunEvent[], moment: number): string[] {
  const open = new Map<string, string[]>();
  const ended: string[][] = [];
  const end = (step: string): void => {
    ended.push(open.get(step) ?? []);
    open.delete(step);
  };
  for (const event of events.slice(0, moment)) {
    if (!('step' in event) || event.step === null) continue;
    const { step } = event;
    if (event.type === 'files.changed') open.set(step, [...(open.get(step) ?? []), event.snapshot]);
    else if (event.type === 'step.round_ended' || ENDS_WORK.has(event.type)) end(step);
  }
  return ended.flat();
}

/**
 * The steps whose work the files of that event hold, wholly or in part. A loop stands for its steps' earlier rounds.
 * `isOneCall` says of a step that it may have been writing while another's snapshot was taken.
 */
export function writersBy(
  events: RunEvent[],
  moment: number,
  isOneCall: (step: string) => boolean,
): Set<string> {
  const takenAt = events.findLast(({ type, seq }) => type === 'files.changed' && seq <= moment)?.seq ?? 0;
  const [begun, writing, written] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const forget = (step: string): void => [writing, written].forEach((steps) => steps.delete(step));
  for (const event of events) {
    const isBefore = event.seq <= moment;
    if (event.type === 'run.restored' && event.seq < takenAt) event.steps.forEach(forget);
    if (!('step' in event) || event.step === null) continue;
    const { step } = event;
    if (event.type === 'step.started' && event.seq < takenAt) begun.add(step);
    else if (event.type === 'step.started') begun.delete(step);
    else if (event.type === 'files.changed') {
      if (!event.escaped && (isBefore || (begun.has(step) && isOneCall(step)))) writing.add(step);
    } else if (event.type === 'step.round_started') {
      const inside = [...writing, ...written].filter((id) => id === step || isInside(id, step));
      inside.forEach(forget);
      if (inside.length > 0) written.add(step);
    } else if (event.type === 'step.completed') {
      begun.delete(step);
      if (writing.delete(step)) written.add(step);
    } else if (isBefore && event.type === 'undo.completed') forget(step);
    else if (isBefore && (event.type === 'step.failed' || event.type === 'step.retried')) {
      // As in a retry, a known failure runs again unasked, but not a call of which only the check failed.
      if (event.error.type !== 'check_failed' || !isOneCall(step)) writing.delete(step);
    }
  }
  return new Set([...writing, ...written]);
}
