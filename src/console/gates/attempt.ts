// What has come of the press of a button. An answer of 202 only says that it was recorded, so the gate has the last word.
import type { GateView } from '../../core/view/schema.js';
import { type Choice, chosenBy } from './choices.js';

export interface Attempt {
  choice: Choice['id'];
  label: string;
  /** The gate had moved on. */
  isRefused?: true;
  /** As the answer had it. */
  gate?: GateView;
}

export type Verdict = { approves: boolean; by: string | null } & Pick<GateView, 'comment' | 'edit'>;

/** The decision that ended the gate, or else the one that waits for a worker. */
export function verdictOf({ status, decidedBy, comment, edit, pending }: GateView): Verdict | undefined {
  if (status === 'open') return pending && { ...pending, approves: pending.decision === 'approve' };
  if (status === 'expired' || status === 'closed') return undefined;
  return { approves: status === 'approved', by: decidedBy, comment, edit };
}

/** Several people may share a name, so it takes the same choice too. */
export function isOwnVerdict(gate: GateView, attempt: Attempt | undefined, name: string): boolean {
  const verdict = verdictOf(gate);
  if (!attempt || attempt.isRefused || verdict?.by !== name) return false;
  return chosenBy(gate, verdict)?.id === attempt.choice;
}

/** Whether it is certain that the attempt changed nothing. */
export function isLost(gate: GateView, attempt: Attempt, name: string): boolean {
  if (attempt.choice === 'approve' && gate.approvals?.some(({ by }) => by === name)) return false;
  if (attempt.isRefused) return true;
  return gate.status !== 'open' && gate.status !== 'closed' && !isOwnVerdict(gate, attempt, name);
}
