import { canonical, type JsonObject, own } from '../../json.js';
import type { Plan } from '../../plan/schema.js';
import { type PendingInput, PLANNER } from '../agent/conversation.js';
import { MAX_TURNS, nextTurn } from '../agent/turn.js';
import type { Planned } from '../call.js';
import { openGate } from '../gates/gate.js';
import { enqueue } from '../queue.js';
import { type AdoptedPlan, nodeOf, type RunSpec, type RunState, setPhase } from '../state.js';
import { topSteps } from '../steps/nesting.js';
import { withEnv } from '../steps/placement.js';
import { adopt } from './revision.js';

/**
 * Goes on from wherever planning stands. At first that is the planning activity,
 * which plans by rules where no model is configured, and otherwise says that one is.
 */
export function startPlanning(state: RunState, goal: string): void {
  setPhase(state, 'planning');
  const conversation = own(state.conversations, PLANNER);
  if (state.proposal) return propose(state, state.proposal);
  if (conversation)
    return conversation.question === undefined
      ? nextTurn(state, conversation)
      : askPerson(state, conversation.question);
  enqueue(state, { of: 'planner' }, 'plan', { kind: 'plan', goal, maxSteps: state.spec.budget.maxSteps });
}

export function askPerson(state: RunState, message: string): void {
  if (!state.halt) openGate(state, { target: { kind: 'question' }, step: null, message, subject: {} });
}

/** Who wrote a plan that came with a start or a retry, and not from a planner. */
export function authorOfGiven({ source, origin }: RunSpec): Planned['author'] {
  return source === 'plan' && origin === 'model' ? 'outside_model' : 'person';
}

/** A validated plan runs at once, or waits for review. In a run that is stopping, it waits for a retry. */
export function propose(state: RunState, proposal: Planned): void {
  state.proposal = proposal;
  if (state.halt) return;
  if (!state.spec.review) return adopt(state, proposal);
  const { plan } = proposal.plan;
  // Whether a rejection with a comment would go to a planner.
  const revisable = own(state.conversations, PLANNER) !== undefined;
  const subject: JsonObject = { plan, ...changes(state, plan), revisable };
  const size = `${plan.steps.length} ${plan.steps.length === 1 ? 'step' : 'steps'}`;
  const message = state.plan
    ? `Go on with revision ${state.plan.revision + 1} of the plan?`
    : `Run this plan of ${size}?`;
  openGate(state, { target: { kind: 'plan', proposal }, step: null, message, subject });
}

/** Gives the planner a person's answer or comment. False if no planner is listening. */
export function tellPlanner(state: RunState, pending: PendingInput & { text: string }): boolean {
  const conversation = own(state.conversations, PLANNER);
  if (!conversation) return false;
  delete conversation.question;
  if (pending.of === 'plan_comment') state.sentBack = state.proposal?.plan.plan;
  state.proposal = null;
  state.replanning.guidance.push(pending.text);
  conversation.pending.push(pending);
  conversation.turnsLeft = MAX_TURNS.planner;
  if (!state.halt) nextTurn(state, conversation);
  return true;
}

/** How a plan differs from the one that its reviewer last saw: one that they sent back, or the plan in force. */
function changes(state: RunState, plan: Plan): JsonObject {
  const frozen = state.replanning.round?.frozen ?? [];
  const inForce = state.plan && planInForce(state, state.plan);
  // A revision that sets no `maxParallel` keeps the one in force.
  const proposed = { ...plan, maxParallel: plan.maxParallel ?? state.plan?.maxParallel };
  const seen = state.sentBack
    ? { ...state.sentBack, maxParallel: state.sentBack.maxParallel ?? state.plan?.maxParallel }
    : inForce;
  if (!seen) return {};
  return {
    previous: seen.steps.filter(({ id }) => !frozen.includes(id)),
    diff: difference(seen, proposed, frozen),
    ...(state.sentBack && inForce && { sinceAdopted: difference(inForce, proposed, frozen) }),
  };
}

function planInForce(state: RunState, { accept, output, maxParallel, finally: last }: AdoptedPlan): Plan {
  return {
    steps: topSteps(state).map((id) => nodeOf(state, id).def),
    accept,
    output,
    maxParallel,
    finally: last?.steps,
  };
}

function difference(before: Plan, after: Plan, frozen: string[]): JsonObject {
  const byId = ({ steps, env }: Plan): Map<string, string> =>
    new Map(
      steps.filter(({ id }) => !frozen.includes(id)).map((def) => [def.id, canonical(withEnv(def, env))]),
    );
  const [was, is] = [byId(before), byId(after)];
  const fields = (['accept', 'output', 'maxParallel', 'finally'] as const)
    .map((field) => [field, { before: before[field] ?? null, after: after[field] ?? null }] as const)
    .filter(([, change]) => canonical(change.before) !== canonical(change.after));
  return {
    frozen,
    added: [...is.keys()].filter((id) => !was.has(id)),
    changed: [...is.keys()].filter((id) => was.has(id) && was.get(id) !== is.get(id)),
    removed: [...was.keys()].filter((id) => !is.has(id)),
    ...(fields.length > 0 && { fields: Object.fromEntries(fields) }),
  };
}
