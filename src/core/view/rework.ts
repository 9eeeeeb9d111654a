// What retries and undo have done to steps, in the words that the CLI and the console share.
import type { RunEvent } from './events.js';
import type { Intervention, RunView, StepView } from './schema.js';

/** The sentences that end a run's error when effects remain. */
const UNDO_REPORT =
  / (?=The undo of [^\n.]+ (?:failed, so check what is left of it|did not run, so its effect stands)\.)/;

export type StepMark = 'stale' | 'undone' | 'partly undone' | 'undo failed' | 'output unknown';

/** What a step's status leaves out, the most urgent first. */
export function marksOf({ stale, undone, undoneInside, undoFailed, unknown }: StepView): StepMark[] {
  const marks = [
    undoFailed && 'undo failed',
    (undone ?? undoneInside === 'all') && 'undone',
    !undone && undoneInside === 'some' && 'partly undone',
    stale && 'stale',
    unknown && 'output unknown',
  ] as const;
  return marks.filter((mark) => typeof mark === 'string');
}

/** Parts a run's error into why it stopped, and what it says of undos that failed or did not run. */
export function splitError({ error }: RunView): { message: string; undoReport: string[] } {
  const [message = '', ...undoReport] = error?.message.split(UNDO_REPORT) ?? [];
  return { message, undoReport };
}

/** A later reload does not change this: the inline plan's undos and interrupted calls stay with the run. */
export function hadInlinePlan({ source, interventions }: RunView): boolean {
  return source === 'plan' || interventions.some(({ plan }) => plan === 'inline');
}

/** What a person did, to be followed by when and who. */
export function interventionText({ type, plan }: Intervention): { verb: string; how: string } {
  const verb = {
    cancel: 'Cancelled',
    retry: 'Retried',
    restore: 'Restored',
    undo_restore: 'Restore undone',
    apply: 'Applied',
    steer: 'Steered',
  }[type];
  return { verb, how: plan ? `, with ${plan === 'inline' ? 'an inline plan' : 'the flow reloaded'}` : '' };
}

/** The line of an event that takes back or reconsiders finished work. Other events have none. */
export function reworkText(event: RunEvent, nameOf = (step: string): string => step): string | undefined {
  switch (event.type) {
    case 'step.reopened':
      return `${nameOf(event.step)}: will run again: ${event.why}`;
    case 'step.stale':
      return `${nameOf(event.step)}: stale: ${event.why}`;
    case 'step.kept':
      return `${nameOf(event.step)}: kept from another place in the list`;
    case 'step.output_given':
      return `${nameOf(event.step)}: a person gave its output`;
    case 'undo.completed':
      return `${nameOf(event.step)}: undone`;
    case 'undo.failed':
      return `${nameOf(event.step)}: undo failed: ${event.error.message}`;
    case 'undo.waived':
      return `${nameOf(event.step)}: its effect stands, though its undo failed`;
    default:
      return undefined;
  }
}
