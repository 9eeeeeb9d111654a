import type { Links } from '../../plan/schema.js';
import type { Output } from '../../view/schema.js';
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

const DEFAULT_MAX_PARALLEL = 8;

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
  const trust = author === 'model' || plan.origin === 'model' ? 'model' : 'person';
  const frozen = new Set(state.replanning.round?.frozen);
  const by = state.replanning.round ? 'planner' : 'person';
  if (state.plan) state.epoch++;
  const ties = new Map(state.plan?.order.map((id) => [id, waitsFor(nodeOf(state, id))]));
  clearAway(state, frozen);
  const order = [...frozen];
  for (const [index, def] of plan.steps.entries()) {
    if (frozen.has(def.id)) continue;
    order.push(def.id);
    const tie: Links = links[index] ?? { needs: [], after: [], reads: [] };
    const unwired = { blockers: 0, dependants: [], watchers: [], released: false };
    place(state, { def, links: tie, author: trust, ...unwired }, by, ties.has(def.id));
  }
  const listed = new Set(order);
  unhook(state, ties, listed);
  // A person who renames a finished step has written a new one.
  const dropped = Object.values(state.steps).filter(
    ({ id, node, status }) => id === node && !listed.has(id) && (by === 'planner' || status !== 'completed'),
  );
  inherit(
    state,
    dropped,
    order.slice(frozen.size).map((id) => stepOf(state, id)),
  );
  const kept = order.filter((id) => frozen.has(id) || stepOf(state, id).status === 'completed');

  const nodes = order.map((id) => nodeOf(state, id));
  const shown = { revision: (state.plan?.revision ?? 0) + 1, rationale: plan.rationale ?? null, author };
  state.plan = {
    ...shown,
    trust,
    output: plan.output,
    answer,
    accept: plan.accept,
    reads,
    order,
    fanOuts: nodes.filter(({ def }) => def.forEach !== undefined).length,
    maxParallel: plan.maxParallel ?? state.plan?.maxParallel ?? DEFAULT_MAX_PARALLEL,
  };
  noteReplaced(state, by);
  const steps = nodes.map(({ def: { id, type, description }, links: { needs, after } }) => {
    return { id, type, description, deps: [...needs, ...after] };
  });
  const definition = { ...plan, steps: nodes.map(({ def }) => def) };
  emit(state, { type: 'plan.adopted', ...shown, steps, kept, definition });
  delete state.conversations[ANSWER];
  if (author !== 'model') dropGuidance(state);
  openFiles(state);
  endRound(state, { revised: true });
  link(state);
  reconsider(state);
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
