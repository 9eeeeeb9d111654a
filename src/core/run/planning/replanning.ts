import { own } from '../../json.js';
import { isOpener } from '../../plan/step-id.js';
import type { RunError } from '../../view/schema.js';
import {
  type Observation,
  type ObservedResult,
  PLANNER,
  type Trigger,
  WATCHER,
} from '../agent/conversation.js';
import { nextTurn, openConversation } from '../agent/turn.js';
import { leftOf } from '../budget/ledger.js';
import { endGate } from '../gates/gate.js';
import { halt } from '../halt.js';
import { emit, nodeOf, type RunState, setPhase, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { loopHolderOf, spanOf, topSteps } from '../steps/nesting.js';
import { resultOf } from '../steps/results.js';
import { wake } from '../steps/slots.js';
import { dropSteering } from './steering.js';
import { hasReplansLeft, isOnHold, remainingPlan } from './triggers.js';

const MOST_INSIDE = 30;

/** Asks the planner or the watcher if there is a reason to, and otherwise lets held steps go. */
export function replanIfDue(state: RunState, idle: boolean): void {
  const { replanning, counts } = state;
  if (!state.plan || state.halt || state.cleanUp || replanning.round || own(state.conversations, WATCHER))
    return;
  if (state.files?.status === 'awaited') return;
  if (!hasReplansLeft(state)) {
    replanning.triggers = replanning.triggers.filter(({ why }) => why !== 'changed' && why !== 'step_ended');
    replanning.unwatched = [];
  }
  if (replanning.triggers.length > 0) {
    const failure = replanning.triggers.findLast((reason) => 'error' in reason);
    const finishing = counts.ended === counts.steps;
    // After a failure, running steps finish first. So do the run's own checks, at their gates too.
    if ((failure && !idle) || (finishing && Object.keys(state.calls).length > 0)) return;
    if (!failure || mayGoOnAfter(state, failure.error)) startRound(state, replanning.triggers.splice(0));
  } else if (replanning.unwatched.length > 0) {
    const { goal, context } = state.spec;
    const fresh = replanning.unwatched.splice(0);
    nextTurn(
      state,
      openConversation(state, WATCHER, { for: 'watcher', goal, context, steps: observations(state), fresh }),
    );
  }
  if (!isOnHold(state)) for (const id of replanning.onHold.splice(0)) wake(state, stepOf(state, id));
}

function mayGoOnAfter(state: RunState, error: RunError): boolean {
  const { replanning } = state;
  const left = remainingPlan(state);
  if (replanning.failedPlans.includes(left)) {
    stop(state, 'no_progress', 'The same plan has failed twice.', error);
  } else if (!hasReplansLeft(state)) stop(state, 'max_replans', outOfReplans(state), error);
  else replanning.failedPlans.push(left);
  return !state.halt;
}

function startRound(state: RunState, triggers: Trigger[]): void {
  const isFrozen = (id: string): boolean => ['completed', 'running'].includes(standingOf(state, id));
  // What it shows would soon be out of date.
  for (const gate of Object.values(state.gates))
    if (gate.target.kind === 'changes') endGate(state, gate, 'closed');
  state.replanning.round = { triggers, frozen: topSteps(state).filter(isFrozen) };
  emit(state, { type: 'plan.reconsidered', why: [...new Set(triggers.map(({ why }) => why))] });
  askPlanner(state, triggers);
}

export function askPlanner(state: RunState, triggers: Trigger[]): void {
  setPhase(state, 'planning');
  const { goal, context, budget, accept } = state.spec;
  const { microUsd, tokens, modelCalls } = leftOf(state);
  const left = Object.entries({ usd: microUsd / 1e6, tokens, modelCalls }).filter(
    ([, amount]) => amount < Infinity,
  );
  const conversation = openConversation(state, PLANNER, {
    for: 'planner',
    goal,
    context,
    budget: Object.fromEntries(left),
    maxSteps: budget.maxSteps,
    accept,
    steps: observations(state),
    triggers,
    guidance: [...state.replanning.guidance],
    rationale: state.plan?.rationale,
  });
  nextTurn(state, conversation);
}

/** The plan is revised or kept, and the run goes on. */
export function endRound(state: RunState, { revised }: { revised: boolean }): void {
  const { replanning } = state;
  if (revised && replanning.round?.triggers.some(({ why }) => why !== 'steered')) replanning.count++;
  replanning.round = null;
  delete state.conversations[PLANNER];
  state.checksPassed = 0;
  setPhase(state, 'executing');
}

/** The planner gave nothing usable. That counts as a replan, and it is asked again while there are any left. */
export function failRound(state: RunState, error: RunError): void {
  const triggers = state.replanning.round?.triggers ?? [];
  if (hasReplansLeft(state)) state.replanning.count++;
  emit(state, { type: 'plan.failed', error });
  if (hasReplansLeft(state)) return askPlanner(state, triggers);
  if (triggers.some((reason) => 'error' in reason))
    return stop(state, 'max_replans', outOfReplans(state), error);
  // Nothing has failed but the planner, so the plan stands.
  dropSteering(state, triggers, `The planner failed: ${error.message}`);
  endRound(state, { revised: false });
}

export function observations(state: RunState): Observation[] {
  return topSteps(state).map((id) => {
    const inside = observedInside(state, id);
    return { ...observed(state, id), def: nodeOf(state, id).def, ...(inside.length > 0 && { inside }) };
  });
}

function observed(state: RunState, id: string): ObservedResult {
  const { loop } = loopHolderOf(state, stepOf(state, id));
  return { ...resultOf(state, id), status: standingOf(state, id), ...(loop && { round: loop.round }) };
}

/** Of too many, the failed ones and the latest are shown. */
function observedInside(state: RunState, group: string): ObservedResult[] {
  const isDone = stepOf(state, group).status === 'completed';
  const ids = spanOf(state, group).filter((id) => id !== group && !isOpener(id));
  const withStatus = (...statuses: StepState['status'][]): string[] =>
    ids.filter((id) => statuses.includes(stepOf(state, id).status));
  const others = isDone ? [] : withStatus('completed', 'running', 'cancelled').reverse();
  const shown = new Set([...withStatus('failed'), ...others].slice(0, MOST_INSIDE));
  return ids.filter((id) => shown.has(id)).map((id) => observed(state, id));
}

/** A step's status as the planner needs it. Work that waits for what it rests on may yet run again. */
function standingOf(state: RunState, id: string): StepState['status'] {
  const { status } = stepOf(state, id);
  const span = spanOf(state, id).map((each) => stepOf(state, each));
  if (span.some(({ settling }) => settling)) return 'running';
  // A group is under way from when its opener starts.
  const [opener] = span;
  if (status === 'pending' && opener && (opener.status === 'running' || nodeOf(state, opener.id).released))
    return 'running';
  return status === 'completed' && !nodeOf(state, id).released ? 'pending' : status;
}

function outOfReplans({ spec }: RunState): string {
  return `The run has used its ${spec.budget.maxReplans ?? 0} replans (maxReplans).`;
}

function stop(state: RunState, type: 'no_progress' | 'max_replans', why: string, latest: RunError): void {
  halt(state, type, { ...latest, type, message: `${why} The latest error: ${latest.message}` });
}
