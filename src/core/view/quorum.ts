// Whose approval counts at a gate, and how far it has come. The run, the API, the CLI and the console all ask here.
import type { JsonObject } from '../json.js';
import { clip } from '../text.js';
import type { EventOf } from './events.js';
import type { GateView, OpenedGate } from './schema.js';

/** A gate holds one comment for each person, in the run's state. The events have them whole. */
export const APPROVAL_COMMENT_CHARS = 1000;

/** Why a decision changes nothing. */
export type Objection = Pick<EventOf<'decision.ignored'>, 'why' | 'message' | 'errors'>;

/** Why this person's approval would not count, if it wouldn't. They may still reject. */
export function whyNotCounted(gate: OpenedGate, by: string | null): Objection | undefined {
  const { id, quorum = 1, selfApproval, startedBy, approvals = [] } = gate;
  if (!by?.trim() && (quorum > 1 || selfApproval === false))
    return { why: 'not_an_approver', message: `Gate ${id} must know who approves. Give your name as "by".` };
  if (selfApproval === false && by === startedBy) {
    const message = `${by} started this run, so their approval does not count at gate ${id}. Someone else must approve, with a token of their own.`;
    return { why: 'not_an_approver', message };
  }
  if (!approvals.some((approval) => approval.by === by)) return undefined;
  const message = `Gate ${id} already has the approval of ${by}, which counts once. It waits for someone else.`;
  return { why: 'already_counted', message };
}

/** Whether one more approval would leave the gate open. */
export function needsSeveralMore({ quorum = 1, approvals = [] }: OpenedGate): boolean {
  return approvals.length + 1 < quorum;
}

/** Whether a decision is pending that will end the gate, so that nobody else need decide. */
export function awaitsOnlyWorker(gate: GateView): boolean {
  return gate.pending !== undefined && (gate.pending.decision === 'reject' || !needsSeveralMore(gate));
}

/** The gate once it has counted an approval. The first one fixes the answers. */
export function withApproval<Gate extends OpenedGate>(
  gate: Gate,
  {
    by,
    comment,
    at,
    answers,
  }: { by: string | null; comment: string | null; at: string; answers?: JsonObject },
): Gate {
  const approval = { by, comment: comment && clip(comment, APPROVAL_COMMENT_CHARS), at };
  return {
    ...gate,
    ...(gate.quorum !== undefined && { approvals: [...(gate.approvals ?? []), approval] }),
    ...(answers && { answers: gate.answers ?? answers }),
  };
}

/** Such as `1 of 2: ana`. Undefined where one approval is enough. */
export function describeQuorum({ quorum = 1, approvals = [] }: OpenedGate): string | undefined {
  const names = approvals.map(({ by }) => by).join(', ');
  return quorum > 1 ? `${approvals.length} of ${quorum}${names && ': '}${names}` : undefined;
}
