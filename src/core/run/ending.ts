// How a run ends: its `finally` steps, and then its result.
import { ancestorsOf, openerOf, parentOf, shownAs } from '../plan/step-id.js';
import type { Output } from '../view/schema.js';
import { hasHadTurn } from './concurrency.js';
import { openFiles } from './files/snapshots.js';
import { dropConversation, dropConversations, dropSteering } from './planning/steering.js';
import { hasEffect, isUnsettled } from './redo/record.js';
import { markStale } from './redo/stale.js';
import { emit, isListed, nodeOf, type Result, type RunState, setPhase, stepOf } from './state.js';
import type { StepState } from './step-state.js';
import { partsOf, wire } from './steps/graph.js';
import { vacant } from './steps/items.js';
import { kindOf } from './steps/kinds.js';
import { fansOut, spanOf } from './steps/nesting.js';
import { nodesOfSteps, outlinesOf, type Placed } from './steps/placement.js';
import { statusAfter } from './summary.js';

/** All the run's work is done, checked and where it belongs. */
export function completeRun(state: RunState, output: Output | null): void {
  dropSteering(state, state.replanning.triggers.splice(0), 'The plan was finished first.');
  dropConversations(state);
  if (state.epoch > 0) markStale(state);
  // Completion is a commit point: no later failure undoes what stands now.
  // An undo that began and did not end well is still to be settled.
  state.undos = state.undos.filter(isUnsettled);
  endRun(state, { stopReason: 'completed', error: null, output });
}

/** The `finally` steps take the place of the plan's, and the scheduler runs them as it would any plan. */
export function endRun(state: RunState, result: Result): void {
  const { plan, halt, closing } = state;
  const nodes = hasHadTurn(state) ? finallyNodes(state) : [];
  if (!plan || nodes.length === 0) return finish(state, result);
  // A retry that ended at its plan's review has not opened the copy in which they must work.
  if (!state.files) openFiles(state);
  const { steps, ended } = state.counts;
  state.cleanUp = { result, halt, closing, order: plan.order, counts: { steps, ended } };
  Object.assign(state, { halt: null, closing: false, epoch: state.epoch + 1 });
  for (const { id, ...node } of nodes) {
    state.nodes[id] = {
      ...node,
      author: plan.trust,
      blockers: 0,
      dependants: [],
      watchers: [],
      released: false,
    };
    state.steps[id] = vacant(state, id, id);
  }
  plan.order = nodes.map(({ id }) => id);
  setPhase(state, 'finally');
  emit(state, { type: 'steps.placed', within: null, steps: outlinesOf(state, plan.order), kept: [] });
  wire(state);
}

/** Those of the called flows that began, and after them the plan's own. */
function finallyNodes(state: RunState): Placed[] {
  const { order = [], finally: own, env } = state.plan ?? {};
  const called = order.flatMap((id) => {
    const { def, links } = nodeOf(state, id);
    const last = def.type === 'flow' && !fansOut(state, stepOf(state, id)) && def.definition?.finally;
    if (!last || !stepOf(state, openerOf(id)).work) return [];
    return nodesOfSteps(state, openerOf(id), last, links.inner?.finally ?? [], def.definition?.env);
  });
  const nodes = nodesOfSteps(state, '', own?.steps ?? [], own?.links ?? [], env);
  for (const { id, links } of nodes) {
    const isEntry = parentOf(shownAs(id)) === undefined && !links.needs.includes(openerOf(id));
    if (isEntry) links.after = [...links.after, ...called.map((node) => node.id)];
  }
  return [...called, ...nodes];
}

/** A failure in `finally` never hides the run's first error. */
export function endCleanUp(state: RunState): void {
  if (!state.cleanUp) return;
  const { result, error: failure = state.halt?.error } = state.cleanUp;
  leaveCleanUp(state);
  if (!failure) return finish(state, result);
  const what = `${failure.step === undefined ? '"finally"' : `step ${failure.step} in "finally"`} failed: ${failure.message}`;
  if (result.error)
    return finish(state, {
      ...result,
      error: { ...result.error, message: `${result.error.message} Then ${what}` },
    });
  const message = `The run's work is done and stands, but ${what}`;
  finish(state, { stopReason: 'step_failed', error: { ...failure, message }, output: null });
}

/** Puts the plan's steps back, and forgets the `finally` steps: they run afresh at the next ending. */
export function leaveCleanUp(state: RunState): void {
  const { cleanUp, plan } = state;
  if (!cleanUp || !plan) return;
  const parts = plan.order.flatMap((id) => partsOf(state, stepOf(state, id)));
  const cleaned = parts.flatMap((part) =>
    namedBy(state, part).map((id) => ({ id, surely: part.status === 'completed' })),
  );
  for (const { id, node } of parts) {
    dropConversation(state, id);
    state.steps[id] = vacant(state, id, node);
  }
  plan.order = cleanUp.order;
  Object.assign(state.counts, cleanUp.counts);
  Object.assign(state, { halt: cleanUp.halt, closing: cleanUp.closing, cleanUp: undefined });
  for (const { id, surely } of cleaned)
    for (const each of spanOf(state, id)) noteCleaned(state, stepOf(state, each), surely);
}

/** The plan's steps that a `finally` step names, if it has or may have changed something. */
function namedBy(state: RunState, part: StepState): string[] {
  const { def, links } = nodeOf(state, part.node);
  const began = part.ranIn !== undefined;
  const mayHaveActed =
    part.status !== 'completed' && began && def.effect !== 'read' && !kindOf(def).harmlessTwice;
  if (!mayHaveActed && !hasEffect(state, part)) return [];
  // A step in a group also acts on what the group names, such as its list.
  const groups = ancestorsOf(part.node)
    .map(openerOf)
    .filter((id) => isListed(state, id));
  const named = [links, ...groups.map((id) => nodeOf(state, id).links)].flatMap(({ reads, outer = [] }) => [
    ...reads,
    ...outer,
  ]);
  return named.filter((id) => state.cleanUp?.order.includes(id));
}

/** At a retry its effect counts as undone. If the clean-up did not end well, a person is asked. */
function noteCleaned(state: RunState, step: StepState, surely: boolean): void {
  for (const part of partsOf(state, step)) {
    const { work, loop } = part;
    const acted = hasEffect(state, part);
    if (!acted && !loop?.effects) continue;
    if (loop) Object.assign(loop, surely ? { effects: 0, missing: 'undone' } : { missing: 'cleaned' });
    if (acted && surely) part.undone = true;
    else if (acted && work && !part.undone) work.missing = 'cleaned';
    step.undoneIn = state.epoch;
  }
}

function finish(state: RunState, result: Result): void {
  const { stopReason, error, output } = result;
  state.phase = 'ended';
  state.result = result;
  if (!error) emit(state, { type: 'run.completed', output: null, ...output });
  else if (statusAfter(stopReason) === 'failed') emit(state, { type: 'run.failed', stopReason, error });
  else emit(state, { type: 'run.cancelled', stopReason, error, by: state.halt?.by ?? null });
}
