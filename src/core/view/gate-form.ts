import { isObject } from '../json.js';
import type { ChangesSubject } from './files.js';
import type { GateKind, OpenedGate } from './schema.js';

/** What a gate asks. A plain `doubt` is about an interrupted call; its other forms have names of their own. */
export type GateForm = GateKind | 'failed_undo' | 'unknown_output' | 'possible_repeat' | 'next_attempt';

const DOUBTS = new Map<unknown, GateForm>([
  ['undo', 'failed_undo'],
  ['output', 'unknown_output'],
  ['repeat', 'possible_repeat'],
  ['attempt', 'next_attempt'],
]);

export function formOf({ kind, subject }: Pick<OpenedGate, 'kind' | 'subject'>): GateForm {
  return (kind === 'doubt' && DOUBTS.get(subject.about)) || kind;
}

/** Whether the first line of a tool gate's message is its whole command, which then need not be shown again. */
export function leadsWithCommand({
  kind,
  subject,
  message,
}: Pick<OpenedGate, 'kind' | 'subject' | 'message'>): boolean {
  return kind === 'tool' && message.split('\n')[0] === subject.command;
}

/** What a `changes` gate would apply. Other gates have none. It is trusted like any answer, since the console has no zod. */
export function changesOf({
  kind,
  subject,
}: Pick<OpenedGate, 'kind' | 'subject'>): ChangesSubject | undefined {
  return kind === 'changes' ? (subject as ChangesSubject) : undefined;
}

/** The steps of a `stale` gate that its message, which names only the first few, leaves out. */
export function moreStaleSteps({
  message,
  subject: { steps },
}: Pick<OpenedGate, 'message' | 'subject'>): { id: string; why: string }[] {
  return (Array.isArray(steps) ? steps : []).flatMap((step) =>
    isObject(step) &&
    typeof step.id === 'string' &&
    typeof step.why === 'string' &&
    !message.includes(`\n${step.id}: ${step.why}`)
      ? [{ id: step.id, why: step.why }]
      : [],
  );
}
