import { canonical, own } from '../../json.js';
import type { RunError } from '../../view/schema.js';
import { type Trigger, WATCHER } from '../agent/conversation.js';
import { halt } from '../halt.js';
import { nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { parentOf } from '../../plan/step-id.js';
import { topSteps } from '../steps/nesting.js';
import { kindOf } from '../steps/kinds.js';

/** No new step starts while the plan is in question, or before the snapshot that the run needs. */
export function isOnHold({ replanning, conversations, files, cleanUp }: RunState): boolean {
  if (cleanUp) return false;
  const { triggers, round, unwatched } = replanning;
  if (files?.status === 'awaited') return true;
  return (
    triggers.length > 0 || round !== null || unwatched.length > 0 || own(conversations, WATCHER) !== undefined
  );
}

export function hasReplansLeft({ replanning, spec }: RunState): boolean {
  return replanning.count < (spec.budget.maxReplans ?? Infinity);
}

function mayReplan({ plan, spec, halt: halted, cleanUp }: RunState): boolean {
  return plan?.author === 'model' && spec.replan !== 'never' && !halted && !cleanUp;
}

/** A reason to look at a plan that has not failed. With no replans left, the plan stands. */
export function trigger(state: RunState, reason: Trigger): void {
  if (mayReplan(state) && hasReplansLeft(state)) state.replanning.triggers.push(reason);
}

/** A required step or one of the run's checks has failed: the run is replanned, or it stops. */
export function planFailed(state: RunState, why: 'step_failed' | 'check_failed', error: RunError): void {
  if (error.type === 'rejected' || error.type === 'model_unavailable') return halt(state, error.type, error);
  if (mayReplan(state) && !isRefusal(error) && error.type !== 'files_failed')
    state.replanning.triggers.push({ why, error });
  else halt(state, error.type === 'no_progress' ? error.type : why, error);
}

/** A person said no, which no planner may work around. A step fails in doubt only by a rejection. */
function isRefusal(error: RunError | undefined): boolean {
  return error?.type === 'rejected' || error?.type === 'in_doubt';
}

/** Notes the end of a step as the plan defines it. */
export function observe(state: RunState, step: StepState): void {
  if (!mayReplan(state) || parentOf(step.id) !== undefined) return;
  if (step.status === 'completed') state.replanning.failedPlans = [];
  const { def } = nodeOf(state, step.id);
  const { by } = kindOf(def).work;
  const isNews = step.status === 'completed' || (step.status === 'failed' && def.required === false);
  if (!isNews || isRefusal(step.error) || by === 'report' || state.counts.ended === state.counts.steps)
    return;
  if (state.spec.replan === 'every_step') trigger(state, { why: 'step_ended', step: step.id });
  // An agent flags what surprises it by itself.
  const watched = state.spec.replan === 'on_change' && (by === 'call' || by === 'steps');
  if (watched && hasReplansLeft(state)) state.replanning.unwatched.push(step.id);
}

/** What is left to do, whatever it is called or how it is described. */
export function remainingPlan(state: RunState): string {
  const left = topSteps(state).filter((id) => stepOf(state, id).status !== 'completed');
  const defs = left.map((id) => ({ ...nodeOf(state, id).def, id: null, description: null, deps: null }));
  return canonical([defs, state.plan?.accept ?? []]);
}
