// How an isolated run ends: its changes are summed up, shown at a gate, and applied to the user's folder.
import { own } from '../../json.js';
import type { Output } from '../../view/schema.js';
import { MAX_TURNS } from '../agent/turn.js';
import type { Outcome, Owners } from '../call.js';
import { completeRun } from '../ending.js';
import { openGate } from '../gates/gate.js';
import { halt } from '../halt.js';
import { isOnHold, planFailed } from '../planning/triggers.js';
import { reopenFor } from '../redo/reopen.js';
import type { GateTarget } from '../gate-state.js';
import { emit, type RunState, setPhase, stepOf } from '../state.js';
import type { Review } from './contract.js';
import { sendFilesCall } from './snapshots.js';
import { goalAgent } from './step-copy.js';

type Delivery = Owners['files'] & { of: 'delivery' };

export function startDelivery(state: RunState, output: Output | null): void {
  sendFilesCall(state, { of: 'delivery', output }, { do: 'review' });
}

export function deliveryEnded(state: RunState, delivery: Delivery, outcome: Outcome<'files'>): void {
  if (outcome.kind === 'applied')
    emit(state, {
      type: 'files.applied',
      ...outcome.touched,
      branches: outcome.branches,
      by: delivery.by ?? null,
    });
  // The run comes here again once its plan has been reconsidered.
  if (state.halt || isOnHold(state)) return;
  if (outcome.kind === 'failed') {
    const { error } = outcome;
    return error.type === 'check_failed'
      ? planFailed(state, error.type, error)
      : halt(state, 'step_failed', error);
  }
  const review = outcome.kind === 'reviewed' ? outcome.review : null;
  const mode = state.spec.files?.isolate?.apply;
  if (!review || mode === 'never') return completeRun(state, delivery.output);
  const target = { kind: 'changes' as const, hash: review.hash, output: delivery.output };
  if (mode === 'auto' && review.conflicts.length === 0) return applyChanges(state, target, null);
  const revisable = state.plan?.author === 'model' || goalAgent(state) !== undefined;
  openGate(state, { target, step: null, message: questionOf(review), subject: { ...review, revisable } });
}

function questionOf({ total, branches, conflicts }: Review): string {
  if (conflicts.length > 0) {
    const advice = 'Move your edits there out of the way and approve again, or reject: the copy is kept.';
    return `Nothing is applied, since your edits collide with the run's in ${conflicts.join(', ')}. ${advice}`;
  }
  const commits = branches.reduce((sum, { count }) => sum + count, 0);
  const files = `${total.files} changed ${total.files === 1 ? 'file' : 'files'}`;
  return `Apply ${files}${commits > 0 ? ` and ${commits} new ${commits === 1 ? 'commit' : 'commits'}` : ''} to your folder?`;
}

export function applyChanges(
  state: RunState,
  { hash, output }: GateTarget & { kind: 'changes' },
  by: string | null,
): void {
  sendFilesCall(state, { of: 'delivery', output, by }, { do: 'apply', hash });
}

/** Sends a goal's planner or agent back to work, on the files as they are. False if the run has neither. */
export function requestChanges(state: RunState, comment: string): boolean {
  const text = `The user has read the run's diff, and asks for changes: ${comment}`;
  if (state.plan?.author === 'model') {
    state.replanning.guidance.push(text);
    state.replanning.triggers.push({ why: 'steered', message: text });
    return true;
  }
  const id = goalAgent(state);
  if (id === undefined) return false;
  const conversation = own(state.conversations, id);
  if (conversation) {
    delete conversation.answer;
    Object.assign(conversation, { turnsLeft: MAX_TURNS.agent, failedChecks: 0 });
    conversation.pending.push({ of: 'steering', text });
  } else state.spec.context = [state.spec.context ?? [], text].flat().join('\n\n');
  state.epoch++;
  state.checksPassed = 0;
  state.unreviewed = true;
  setPhase(state, 'executing');
  reopenFor(state, stepOf(state, id), 'changes were requested');
  return true;
}
