// The gate of an approval step: what it asks, which answers it takes, and the output that it gives.
import { toNative } from '../../exact-number.js';
import { writeJson } from '../../json-text.js';
import { canonical, type JsonObject } from '../../json.js';
import type { Step } from '../../plan/schema.js';
import { clip } from '../../text.js';
import type { Objection } from '../../view/quorum.js';
import type { OpenedGate } from '../../view/schema.js';
import type { Decision } from '../gate-state.js';
import type { RunState } from '../state.js';

const SHOWN_CHARS = 2000;

export type ApprovalRules = Pick<
  Extract<Step, { type: 'approval' }>,
  'approvers' | 'quorum' | 'selfApproval' | 'fields'
>;
export type ApprovalTerms = Pick<OpenedGate, keyof ApprovalRules | 'startedBy' | 'approvals'>;

/** Each gate begins with no approvals, so none carries over to a step that asks again. */
export function termsOf({ spec }: RunState, rules: ApprovalRules): ApprovalTerms {
  const { approvers, quorum, selfApproval, fields } = rules;
  return {
    approvers,
    ...(quorum !== undefined && { quorum, approvals: [] }),
    ...(selfApproval === false && { selfApproval, startedBy: spec.startedBy ?? null }),
    ...(fields && { fields }),
  };
}

/** A list of approvers may be long enough only with the one who started the run. */
export function whyUnreachable({ approvers, quorum = 1, startedBy }: ApprovalTerms): string | undefined {
  const others = new Set(approvers?.filter((name) => name !== startedBy));
  if (!approvers || others.size >= quorum) return undefined;
  const left = others.size === 0 ? 'nobody' : `only ${[...others].join(', ')}`;
  return `This approval needs ${quorum} of ${approvers.join(', ')}, and ${startedBy} started the run, which leaves ${left}. Have someone else start it, or add to "approvers".`;
}

/** Whoever approves after the first repeats its answers, and so shows that they have seen them. */
export function objectionToAnswers(gate: OpenedGate, given: JsonObject | undefined): Objection | undefined {
  const { id, answers, approvals = [] } = gate;
  if (!answers || (given && canonical(toNative(given)) === canonical(toNative(answers)))) return undefined;
  return {
    why: 'other_answers',
    message:
      `The approval of ${approvals[0]?.by} fixed the answers at gate ${id}: ${clip(writeJson(answers), SHOWN_CHARS)}. ` +
      'Nothing was approved. To approve them, send exactly those as the edit; to have others, reject.',
  };
}

export function outputOf({ approvals, answers }: OpenedGate, { by, comment }: Decision): JsonObject {
  return {
    decision: 'approve',
    by,
    comment,
    ...(approvals && { approvals: approvals.map((one) => ({ by: one.by, comment: one.comment })) }),
    ...(answers && { fields: answers }),
  };
}
