import { own } from '../../json.js';
import type { AgentStep } from '../../plan/schema.js';
import { nextPhase } from '../../routing.js';
import type { RunError } from '../../view/schema.js';
import { attemptsOf } from '../files/step-copy.js';
import { emit, nodeOf, type RunState } from '../state.js';
import type { StepState } from '../step-state.js';
import { fail, finishWork } from '../steps/end.js';
import { isOpener, nameOf, parentOf } from '../../plan/step-id.js';
import { dependenciesOf } from '../steps/nesting.js';
import { kindOf } from '../steps/kinds.js';
import { resultOf, stepScope } from '../steps/results.js';
import { wake } from '../steps/slots.js';
import { nextTurn, openConversation } from './turn.js';

const MAX_REPAIRS = 3;
const MAX_CONFLICTS = 8;
const OUTLINE_STEPS = 100;

/** Starts an agent step's conversation, or goes on with it. */
export function advanceAgent(state: RunState, step: StepState, def: AgentStep): void {
  const conversation = own(state.conversations, step.id);
  if (conversation?.answer) return finishWork(state, step, conversation.answer);
  if (conversation) return nextTurn(state, conversation);
  if (kindOf(def).isolated && state.files?.status === 'failed') {
    const message = `It is to work in a copy of its own, which takes snapshots. ${state.files.warnings[0] ?? ''}`;
    return fail(state, step, { type: 'files_failed', message });
  }
  const { goal, context, replan } = state.spec;
  const beside = (state.plan?.order ?? []).filter(
    (id) => !isOpener(id) && parentOf(id) === parentOf(step.node),
  );
  const outline = beside.slice(0, OUTLINE_STEPS).map((each) => {
    const { id, type, description } = nodeOf(state, each).def;
    return { id, type, description };
  });
  const deps = dependenciesOf(state, step).map((id) => ({ ...resultOf(state, id), id: nameOf(id) }));
  const mayFlag = replan === 'on_change' && state.plan?.author === 'model';
  const scope = stepScope(state, step);
  nextTurn(
    state,
    openConversation(state, step.id, {
      for: 'agent',
      goal,
      context,
      step: { ...def, ...(step.settings?.timeout && { timeout: step.settings.timeout }) },
      scope,
      deps,
      outline,
      mayFlag,
      protect: state.spec.files?.isolate?.protect,
      earlier: step.failedTry?.error,
    }),
  );
}

/** Hands a failed check or a conflict back to the step's agent. False if there is none, or it has had its chances. */
export function repair(state: RunState, step: StepState, error: RunError): boolean {
  const conversation = own(state.conversations, step.id);
  if (!conversation || state.halt || conversation.turnsLeft === 0) return false;
  const { failedChecks, conflicts = 0 } = conversation;
  // With `attempts`, what follows a failed check is a fresh try.
  const mayRepair = failedChecks < MAX_REPAIRS && !attemptsOf(state, step);
  if (error.type === 'check_failed' && mayRepair) conversation.failedChecks++;
  else if (error.type === 'conflict' && conflicts < MAX_CONFLICTS) conversation.conflicts = conflicts + 1;
  else return false;
  conversation.pending.push({ of: 'failed_check', error });
  delete conversation.answer;
  step.try++;
  step.stage = 'work';
  emit(state, { type: 'step.repairing', step: step.id, error });
  if (conversation.phase && conversation.phase !== 'escalated') {
    if (
      nextPhase(conversation.phase, { edit: false, failedChecks: conversation.failedChecks }) === 'escalated'
    ) {
      conversation.phase = 'escalated';
      emit(state, { type: 'model.escalated', agent: conversation.id });
    }
  }
  wake(state, step);
  return true;
}
