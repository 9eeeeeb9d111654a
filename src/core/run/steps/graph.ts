import { isOpener, openerOf, parentOf, shownAs } from '../../plan/step-id.js';
import { emit, hasEnded, isItem, nodeOf, type RunState, stepOf } from '../state.js';
import type { StepNode, StepState } from '../step-state.js';
import { kindOf } from './kinds.js';
import { fansOut, isGroup, spanOf, spoiledBy, whySkipped } from './nesting.js';
import { freeSlot, wake } from './slots.js';
import { dropTimer } from './timers.js';
import { forgetWindow, leaveWindow, moveWindow } from './window.js';

export function newStep(id: string, node: string): StepState {
  return {
    id,
    node,
    status: 'pending',
    stage: 'prepare',
    try: 0,
    failures: 0,
    checksPassed: 0,
    gatesOpened: 0,
  };
}

export function itemIds(step: StepState): string[] {
  return Array.from({ length: step.items?.count ?? 0 }, (_, index) => `${step.id}[${index}]`);
}

/** The plan's steps in its order, without their items. */
export function planSteps(state: RunState): StepState[] {
  return (state.plan?.order ?? []).map((id) => stepOf(state, id));
}

/** The plan's steps, each followed by its items. Items that an earlier list had are not among them. */
export function listedSteps(state: RunState, nodes = state.plan?.order ?? []): StepState[] {
  return nodes.flatMap((id) => [id, ...itemIds(stepOf(state, id))]).map((id) => stepOf(state, id));
}

/** A step of the plan, with its present and former items. */
export function partsOf(state: RunState, step: StepState): StepState[] {
  return [step, ...[...itemIds(step), ...(step.former ?? [])].map((id) => stepOf(state, id))];
}

/** All that works in a loop's round, given the step that holds the loop. */
export function liveRoundOf(state: RunState, holder: StepState): StepState[] {
  if (!isOpener(holder.id)) return [holder];
  return spanOf(state, shownAs(holder.id)).flatMap((id) => partsOf(state, stepOf(state, id)));
}

/** The plan's steps, each after all that it waits for. */
export function inDependencyOrder(state: RunState): string[] {
  const left = new Map((state.plan?.order ?? []).map((id) => [id, waitsFor(nodeOf(state, id)).length]));
  const sorted = [...left.keys()].filter((id) => left.get(id) === 0);
  for (const id of sorted) {
    for (const next of waitedForBy(nodeOf(state, id))) {
      left.set(next, (left.get(next) ?? 0) - 1);
      if (left.get(next) === 0) sorted.push(next);
    }
  }
  return sorted;
}

export function waitsFor({ links }: StepNode): string[] {
  return [...links.needs, ...links.after];
}

export function waitedForBy({ dependants, watchers }: StepNode): string[] {
  return [...dependants, ...watchers];
}

/** Works out afresh who waits for whom. */
export function link(state: RunState): void {
  linkAmong(state, state.plan?.order ?? [], { steps: 0, ended: 0, fanOuts: 0 });
}

/** The same inside one group, after a change to it alone. Its ties to the steps around it stay as they are. */
export function relinkGroup<T>(state: RunState, id: string, change: () => T): T {
  const inside = tally(state, spanOf(state, id));
  const outside: Tally = {
    steps: state.counts.steps - inside.steps,
    ended: state.counts.ended - inside.ended,
    fanOuts: (state.plan?.fanOuts ?? 0) - inside.fanOuts,
  };
  const result = change();
  const { dependants, watchers } = nodeOf(state, id);
  const { blockers } = nodeOf(state, openerOf(id));
  linkAmong(state, spanOf(state, id), outside);
  Object.assign(nodeOf(state, id), { dependants, watchers });
  nodeOf(state, openerOf(id)).blockers = blockers;
  return result;
}

function linkAmong(state: RunState, ids: string[], outside: Tally): void {
  const among = new Set(ids);
  for (const id of ids) {
    const [node, step] = [nodeOf(state, id), stepOf(state, id)];
    if (node.released) forgetWindow(state, step);
    delete step.window;
    Object.assign(node, { blockers: waitsFor(node).length, dependants: [], watchers: [], released: false });
    delete node.spoiled;
    node.unvetted = step.status === 'completed' || undefined;
  }
  for (const id of ids) {
    const { needs, after } = nodeOf(state, id).links;
    for (const need of needs) if (among.has(need)) nodeOf(state, need).dependants.push(id);
    for (const watched of after) if (among.has(watched)) nodeOf(state, watched).watchers.push(id);
  }
  const inside = tally(state, ids);
  state.counts.steps = outside.steps + inside.steps;
  state.counts.ended = outside.ended + inside.ended;
  if (state.plan) state.plan.fanOuts = outside.fanOuts + inside.fanOuts;
}

type Tally = Record<'steps' | 'ended' | 'fanOuts', number>;

function tally(state: RunState, nodes: string[]): Tally {
  const steps = listedSteps(state, nodes).filter(({ id }) => !isOpener(id));
  const fanOuts = steps.filter((step) => fansOut(state, step)).length;
  return { steps: steps.length, ended: steps.filter(hasEnded).length, fanOuts };
}

/** Takes every step that has not started out of its queue, and wakes those that now wait for no one. */
export function wire(state: RunState): void {
  const stays = (id: string): boolean => {
    const step = stepOf(state, id);
    if (isItem(step) || step.status === 'running') return true;
    delete step.slot;
    return false;
  };
  const { now, slot, writeLock } = state.due;
  state.due = { now: now.filter(stays), slot: slot.filter(stays), writeLock: writeLock.filter(stays) };
  state.replanning.onHold = [];
  state.overBudget = [];
  link(state);
  propagate(
    state,
    (state.plan?.order ?? []).filter((id) => nodeOf(state, id).blockers === 0),
  );
}

/** Records a step's end. `propagate` tells the steps that wait for it. */
export function markEnded(state: RunState, step: StepState, status: StepState['status']): void {
  step.status = status;
  delete step.startedOn;
  if (!isOpener(step.id)) state.counts.ended++;
  if (isItem(step)) leaveWindow(state, step);
  freeSlot(state, step);
  dropTimer(state, step);
  if (state.closing) return;
  // A group does no work that would make stale what read its output.
  if (status !== 'completed' && step.lastOutput && isGroup(state, step)) step.changedIn = state.epoch;
  // After a retry a step may end before it fans out, and nothing else would end the items that await it.
  for (const item of itemIds(step).map((id) => stepOf(state, id))) {
    if (item.status === 'pending') markSkipped(state, item, `${step.id} ended before it reached its items`);
  }
}

export function markSkipped(state: RunState, step: StepState, reason: string): void {
  markEnded(state, step, 'skipped');
  if (isOpener(step.id)) step.reason = reason;
  emit(state, { type: 'step.skipped', step: step.id, reason });
}

/** Carries the ends of steps through the graph, at a cost of the edges that it crosses. */
export function propagate(state: RunState, work: string[]): void {
  for (const id of work) {
    const node = nodeOf(state, id);
    const step = stepOf(state, id);
    if (step.status === 'completed' && node.unvetted && !state.closing) {
      if (node.blockers === 0) state.due.now.push(id);
      continue;
    }
    if (step.status === 'pending') {
      // A group ends after all its steps, whatever becomes of it.
      if (node.blockers > 0 && isGroup(state, step)) continue;
      const reason = node.spoiled ?? (node.blockers === 0 ? whySkipped(state, step) : undefined);
      if (reason !== undefined) markSkipped(state, step, reason);
      else if (node.blockers === 0) wake(state, step);
    }
    if (node.released || !mayRelease(state, step)) continue;
    node.released = true;
    leaveWindow(state, step);
    const spoiled = spoiledBy(state, step);
    for (const next of node.dependants) unblock(state, next, step, spoiled, work);
    for (const next of node.watchers) unblock(state, next, step, undefined, work);
    moveWindow(state, step);
  }
}

function mayRelease(state: RunState, step: StepState): boolean {
  const { def, blockers } = nodeOf(state, step.id);
  // Given a -> b -> c, with `b` kept and `a` running again, `c` must still wait for `a`.
  if (step.status === 'completed') return blockers === 0;
  // What follows a required failure stays pending until the run gives up, since a new plan may mend it.
  const stopsRun = def.required !== false && !state.cleanUp && parentOf(step.id) === undefined;
  if (step.status === 'failed' && stopsRun) return state.closing;
  return hasEnded(step);
}

function unblock(
  state: RunState,
  id: string,
  by: StepState,
  spoiled: string | undefined,
  work: string[],
): void {
  const node = nodeOf(state, id);
  const outlives = !isOpener(by.id) && (kindOf(node.def).outlivesFailure || node.def.join === 'any');
  const spoils = spoiled !== undefined && node.spoiled === undefined && !outlives;
  if (spoils) node.spoiled = spoiled;
  if (--node.blockers === 0 || spoils) work.push(id);
}
