import { DEFAULT_MAX_PARALLEL } from '../../limits.js';
import type { Links } from '../../plan/checked.js';
import type { Plan } from '../../plan/schema.js';
import { ancestorsOf, isOpener, parentOf } from '../../plan/step-id.js';
import type { StepState } from '../step-state.js';
import { isGroup, spanOf } from '../steps/nesting.js';
import { nodesOfSteps, outlinesOf } from '../steps/placement.js';
import type { Output, StepOutline } from '../../view/schema.js';
import { ANSWER } from '../agent/conversation.js';
import type { Planned } from '../call.js';
import { openFiles } from '../files/snapshots.js';
import { endGate } from '../gates/gate.js';
import { reconsider } from '../redo/admit.js';
import { inherit, place } from '../redo/redefine.js';
import { noteReplaced, repeatGate } from '../redo/replaced.js';
import { staleGate } from '../redo/review.js';
import { unhook } from '../redo/stale.js';
import { emit, nodeOf, type RunState, stepOf } from '../state.js';
import { link, waitsFor } from '../steps/graph.js';
import { kindOf } from '../steps/kinds.js';
import { succeed } from '../verification.js';
import { endRound } from './replanning.js';
import { dropConversation, dropGuidance } from './steering.js';

/** The planner's word that the goal is reached. The run's checks still decide. */
export function nothingMore(): Planned {
  return {
    kind: 'planned',
    author: 'model',
    plan: { plan: { steps: [], origin: 'model' }, links: [], reads: [] },
  };
}

/** Makes a plan the run's own. Frozen steps stay as they are, whatever it says of them; the rest is replaced. */
export function adopt(state: RunState, { plan: checked, author }: Planned, answer?: Output): void {
  const { plan, links, reads } = checked;
  state.proposal = null;
  delete state.sentBack;
  if (state.spec.planOnly) return succeed(state, answer ?? { output: plan });
  const trust =
    author === 'model' || author === 'outside_model' || plan.origin === 'model' ? 'model' : 'person';
  const frozen = new Set(state.replanning.round?.frozen.flatMap((id) => spanOf(state, id)));
  const by = state.replanning.round ? 'planner' : 'person';
  if (state.plan) state.epoch++;
  const ties = new Map(state.plan?.order.map((id) => [id, waitsFor(nodeOf(state, id))]));
  clearAway(state, frozen);
  const order = [...frozen];
  const isFrozen = (id: string): boolean => frozen.has(ancestorsOf(id).at(-1) ?? id);
  for (const node of nodesOfSteps(state, '', plan.steps, links, plan.env).filter(({ id }) => !isFrozen(id))) {
    order.push(node.id);
    place(state, { ...node, author: trust }, { by, wasListed: ties.has(node.id), definedIn: state.epoch });
  }
  const listed = new Set(order);
  unhook(state, ties, listed);
  // A person who renames a finished step has written a new one.
  const dropped = Object.values(state.steps).filter(
    ({ id, node, status }) => id === node && !listed.has(id) && (by === 'planner' || status !== 'completed'),
  );
  // The same step in another group may work on another item, so only the plan's own steps take over work.
  const isOwn = (step: StepState): boolean => parentOf(step.id) === undefined && !isGroup(state, step);
  inherit(
    state,
    dropped.filter(isOwn),
    order
      .slice(frozen.size)
      .map((id) => stepOf(state, id))
      .filter(isOwn),
  );
  const kept = order.filter(
    (id) => !isOpener(id) && (frozen.has(id) || stepOf(state, id).status === 'completed'),
  );

  const shown = { revision: (state.plan?.revision ?? 0) + 1, rationale: plan.rationale ?? null, author };
  state.plan = {
    ...shown,
    trust,
    output: plan.output,
    answer,
    accept: plan.accept,
    reads,
    order,
    env: plan.env,
    finally: plan.finally && { steps: plan.finally, links: checked.finally ?? [] },
    fanOuts: 0,
    maxParallel: plan.maxParallel ?? state.plan?.maxParallel ?? DEFAULT_MAX_PARALLEL,
  };
  state.spec.namesRun ??= checked.namesRun;
  noteReplaced(state, by);
  const steps = [...outlinesOf(state, order), ...finallyOutlines(plan, checked.finally)];
  const standing = (state.replanning.round?.frozen ?? []).map((id) => nodeOf(state, id).def);
  const definition = { ...plan, steps: [...standing, ...plan.steps.filter(({ id }) => !frozen.has(id))] };
  emit(state, { type: 'plan.adopted', ...shown, steps, kept, definition });
  delete state.conversations[ANSWER];
  if (author !== 'model') dropGuidance(state);
  openFiles(state);
  endRound(state, { revised: true });
  link(state);
  reconsider(state);
}

/** They are shown from the start, though they join the graph only at the end. */
function finallyOutlines({ finally: steps = [] }: Plan, links: Links[] = []): StepOutline[] {
  return steps.map(({ id, type, description }, index) => {
    const { needs = [], after = [], outer = [] } = links[index] ?? {};
    return { id, type, description, deps: [...needs, ...after, ...outer], finally: true };
  });
}

/** Unhooks what is not frozen, and closes the questions about earlier work, which the new plan asks afresh. */
function clearAway(state: RunState, frozen: Set<string>): void {
  for (const id of frozen) {
    const node = nodeOf(state, id);
    const { links } = node;
    if (!kindOf(node.def).outlivesFailure)
      node.cutOffFrom ??= waitsFor(node).find((other) => !frozen.has(other));
    links.needs = links.needs.filter((other) => frozen.has(other));
    links.after = links.after.filter((other) => frozen.has(other));
  }
  const stays = (id: string): boolean => frozen.has(stepOf(state, id).node);
  for (const step of Object.values(state.steps)) {
    if (frozen.has(step.node)) continue;
    delete step.slot;
    dropConversation(state, step.id);
  }
  const { now, slot, writeLock } = state.due;
  state.due = { now: now.filter(stays), slot: slot.filter(stays), writeLock: writeLock.filter(stays) };
  state.replanning.unwatched = state.replanning.unwatched.filter(stays);
  for (const gate of [staleGate(state), repeatGate(state)]) if (gate) endGate(state, gate, 'closed');
}
