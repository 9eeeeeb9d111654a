import type { RunError } from '../../view/schema.js';
import { PLANNER } from '../agent/conversation.js';
import { questionEnded } from '../agent/ending.js';
import { releaseWaiting } from '../budget/ledger.js';
import { changeBudget } from '../budget/limits.js';
import { ABSENT, type Edit } from '../call.js';
import { applyChanges, requestChanges } from '../files/delivery.js';
import { halt } from '../halt.js';
import { tellPlanner } from '../planning/proposal.js';
import { adopt } from '../planning/revision.js';
import { resume } from '../queue.js';
import { reconsider } from '../redo/admit.js';
import { giveUp } from '../redo/reopen.js';
import { repeatAllowed } from '../redo/replaced.js';
import { staleAnswered } from '../redo/review.js';
import { undoAnswered, undoOf } from '../redo/undo.js';
import { outputGiven } from '../redo/unknown.js';
import type { Decision, DoubtTarget, Gate } from '../gate-state.js';
import { heldCall, type RunState, stepOf } from '../state.js';
import { beginTry, fail, failForGood, finishWork } from '../steps/end.js';
import { toolCallEnded } from '../tool-outcome.js';
import { outputOf } from './approval.js';
import { remember } from './remember.js';

/** Releases what waited behind an approved gate. */
export function approved(state: RunState, { target, shown }: Gate, decision: Decision, edit?: Edit): void {
  const { by, comment } = decision;
  switch (target.kind) {
    case 'approval':
      return finishWork(state, stepOf(state, target.step), { output: outputOf(shown, decision) });
    case 'plan':
      return adopt(state, edit?.of === 'plan' ? { ...target.proposal, plan: edit.plan } : target.proposal);
    case 'tool': {
      const call = heldCall(state, target.call);
      if (edit?.of === 'tool') {
        call.request.action = edit.action;
        call.edited = decision.edit;
      }
      (call.request.approved ??= []).push(edit?.of === 'tool' ? edit.token : target.token);
      if (target.checks && call.owner.of === 'step')
        stepOf(state, call.owner.step).checksApproved = target.checks;
      resume(state, call);
      return decision.remember && target.memory && remember(state, target.memory, decision);
    }
    case 'budget':
      changeBudget(state, edit?.of === 'budget' ? edit.budget : {});
      return releaseWaiting(state);
    case 'question':
      if (target.agent) return questionEnded(state, target.agent, { answer: comment ?? '' });
      return void tellPlanner(state, {
        of: 'answer',
        text: `Asked: ${shown.message}\nAnswer: ${comment ?? ''}`,
      });
    case 'stale':
      if (edit?.of === 'stale' && !state.halt) staleAnswered(state, target.steps, edit.outcome);
      return reconsider(state);
    case 'changes':
      return applyChanges(state, target, by);
    case 'doubt':
      if (target.about === 'attempt')
        return state.halt ? undefined : beginTry(state, stepOf(state, target.step));
      return edit?.of === 'doubt' ? doubtAnswered(state, target, edit) : undefined;
  }
}

function doubtAnswered(
  state: RunState,
  target: Exclude<DoubtTarget, { about: 'attempt' }>,
  { outcome, output }: Edit & { of: 'doubt' },
): void {
  if (target.about === 'output') return outputGiven(state, stepOf(state, target.step), output);
  if (target.about === 'repeat') return repeatAllowed(state, target.parts);
  if (target.about === 'undo') return undoAnswered(state, undoOf(state, target.undo), outcome);
  const call = heldCall(state, target.call);
  if (outcome === 'happened') {
    const journal = { entry: target.entry, effect: 'once' as const };
    return toolCallEnded(state, call, { kind: 'done', output, journal });
  }
  if (target.entry === '') return toolCallEnded(state, call, ABSENT);
  call.request.cleared = target.entry;
  resume(state, call);
}

function doubtRefused(state: RunState, target: DoubtTarget, message: string): void {
  const error = (what: string): RunError => ({
    type: 'in_doubt',
    message: `Nobody knows ${what}. ${message}`,
  });
  if (target.about === 'output') {
    const [part, lost] = [stepOf(state, target.step), error(`the output of ${target.step}`)];
    return part.status === 'running'
      ? fail(state, part, lost)
      : halt(state, 'step_failed', { ...lost, step: part.id });
  }
  if (target.about === 'attempt')
    return failForGood(state, stepOf(state, target.step), { type: 'rejected', message });
  if (target.about === 'repeat')
    return halt(state, 'step_failed', error('whether the plan repeats an effect'));
  if (target.about === 'undo') {
    const step = stepOf(state, undoOf(state, target.undo).node);
    delete step.settling;
    return giveUp(state, step, error('what its undo has left'));
  }
  toolCallEnded(state, heldCall(state, target.call), {
    kind: 'failed',
    error: error('whether its effect happened'),
    unsettled: true,
  });
}

/** Fails what waited behind a gate that was rejected or has expired. `how` ends a sentence about the gate. */
export function refused(
  state: RunState,
  { target, shown }: Gate,
  how: string,
  comment: string | null = null,
): void {
  const message = `Gate ${shown.id} ${how}`;
  switch (target.kind) {
    case 'approval':
      return fail(state, stepOf(state, target.step), { type: 'rejected', message });
    case 'plan':
      if (comment?.trim() && tellPlanner(state, { of: 'plan_comment', text: comment })) return;
      return halt(state, 'rejected', { type: 'rejected', message });
    case 'question':
      if (target.agent) return questionEnded(state, target.agent, { why: `The question ${how}` });
      delete state.conversations[PLANNER];
      return halt(state, 'rejected', { type: 'rejected', message });
    case 'tool':
      return toolCallEnded(state, heldCall(state, target.call), {
        kind: 'failed',
        error: { type: 'rejected', message },
      });
    case 'budget':
      return halt(state, 'budget_exhausted', {
        type: 'budget_exhausted',
        message: `${shown.message} ${message}`,
      });
    case 'changes':
      if (comment?.trim() && requestChanges(state, comment)) return;
      return halt(state, 'rejected', {
        type: 'rejected',
        message: `The changes were not approved, so the run left them in its copy. ${message}`,
      });
    case 'stale':
      return halt(state, 'rejected', { type: 'rejected', message });
    case 'doubt':
      return doubtRefused(state, target, message);
  }
}
