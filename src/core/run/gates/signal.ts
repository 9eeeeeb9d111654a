import { isObject, type Json } from '../../json.js';
import type { Problem } from '../../plan/schema.js';
import { type Objection, whyNotCounted } from '../../view/quorum.js';
import type { OpenedGate } from '../../view/schema.js';
import type { Decision } from '../gate-state.js';

const KEYS = ['gate', 'decision', 'comment', 'edit', 'remember', 'by', 'at', 'requestId'];
const EXAMPLE = '{"gate": "ship", "decision": "approve"}';
/** Without a zone, workers in different places would read different times, and replay would diverge. */
const ZONED_TIME = /^\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:?\d\d)$/i;
/** Times typed by hand, and other machines' clocks, are not exact. */
const CLOCK_SLACK_MS = 2000;

/** Reads the payload of a `decide` signal, which anyone may have typed. A string says what is wrong with it. */
export function readDecision(payload: unknown, nowMs: number): Decision | string {
  if (!isObject(payload)) return `A decision is a JSON object such as ${EXAMPLE}.`;
  const stray = Object.keys(payload).find((key) => !KEYS.includes(key));
  if (stray !== undefined)
    return `A decision has no field "${stray.slice(0, 50)}". Its fields are ${KEYS.join(', ')}.`;
  const { gate, decision, comment = null, by = null, at = null, edit, remember = null, requestId } = payload;
  if (typeof gate !== 'string') return `A decision names its gate, as in ${EXAMPLE}.`;
  if (decision !== 'approve' && decision !== 'reject') return '"decision" is "approve" or "reject".';
  if (comment !== null && typeof comment !== 'string') return '"comment" is text.';
  if (by !== null && typeof by !== 'string') return '"by" is text.';
  if (remember !== null && typeof remember !== 'boolean') return '"remember" is true or false.';
  const atMs = at === null ? nowMs : typeof at === 'string' && ZONED_TIME.test(at) ? Date.parse(at) : NaN;
  if (Number.isNaN(atMs)) return '"at" is a time such as 2030-01-31T12:00:00Z.';
  return {
    gate,
    decision,
    comment,
    by,
    atMs,
    // A signal's payload was parsed from JSON.
    edit: edit === null && decision === 'reject' ? undefined : (edit as Json | undefined),
    remember: remember === true || undefined,
    requestId: typeof requestId === 'string' ? requestId : undefined,
  };
}

/** What is wrong with a decision on an open gate, short of judging its edit. The API asks this too. */
export function objectionTo(given: Decision, gate: OpenedGate): Objection | undefined {
  const { decision, by, comment, edit, atMs } = given;
  const { id, kind, approvers, openedAt, expiresAt } = gate;
  if (atMs < Date.parse(openedAt) - CLOCK_SLACK_MS)
    return { why: 'not_open', message: `Gate ${id} was not open when this was decided.` };
  if (expiresAt !== null && atMs > Date.parse(expiresAt))
    return { why: 'expired', message: `Gate ${id} expired at ${expiresAt}.` };
  if (approvers && (by === null || !approvers.includes(by))) {
    const message = `Gate ${id} is for ${approvers.join(', ')} to decide${by === null ? '' : `, not ${by}`}.`;
    return { why: 'not_an_approver', message };
  }
  const unfit = given.remember && whyNotRemembered(given, gate);
  if (unfit) {
    const message = `${unfit} Nothing was decided: send it again without "remember".`;
    return { why: 'malformed', message, errors: [{ code: 'invalid_value', path: 'remember', message }] };
  }
  if (decision === 'reject') return undefined;
  const uncounted = whyNotCounted(gate, by);
  if (uncounted) return uncounted;
  if (kind === 'question' && !comment?.trim()) {
    const message = 'Approving a question gate takes the answer as its comment.';
    return { why: 'malformed', message, errors: [{ code: 'missing_field', path: 'comment', message }] };
  }
  if (edit !== null || takesNoEdit(gate)) return undefined;
  // An emptied editor gives null, and whoever emptied it did not mean to release the original.
  const advice = gate.fields
    ? 'Send the answers as the edit.'
    : 'To approve what the gate shows, send no edit.';
  const message = `The edit is empty, so nothing was approved. ${advice}`;
  return { why: 'invalid_edit', message, errors: [{ code: 'invalid_value', path: 'edit', message }] };
}

export function objectionToEdit(errors: Problem[]): Objection {
  const sentences = errors.map(({ message }, index) =>
    index === errors.length - 1 || /[.?]$/.test(message) ? message : `${message};`,
  );
  return { why: 'invalid_edit', message: sentences.join(' '), errors };
}

function whyNotRemembered(
  { decision, edit }: Decision,
  { id, kind, remembers }: OpenedGate,
): string | undefined {
  if (kind !== 'tool') return `Only a tool gate can be remembered, and ${id} is of the kind ${kind}.`;
  if (decision === 'reject') return 'Only an approval can be remembered.';
  if (edit !== undefined) return 'An approval with an edit cannot be remembered.';
  return remembers === undefined ? `What gate ${id} asks must be answered each time.` : undefined;
}

/** At such a gate there is nothing that a null could have emptied, so it stands for no edit. */
export function takesNoEdit({ kind, fields }: OpenedGate): boolean {
  return (kind === 'approval' && !fields) || kind === 'question' || kind === 'changes';
}
