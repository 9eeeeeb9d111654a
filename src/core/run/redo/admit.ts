// What must be settled before a step starts, or before one that is kept lets its dependants go.
// Whatever settles it marks the run `unreviewed`, which brings the step here again.
import { isOpener, shownAs } from '../../plan/step-id.js';
import { fansOut, outputSourcesOf, spanOf } from '../steps/nesting.js';
import { isListed, nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { failForGood } from '../steps/end.js';
import { partsOf, propagate, wire } from '../steps/graph.js';
import { freeSlot } from '../steps/slots.js';
import { resolveInterrupted } from './interrupted.js';
import { settleReplaced } from './replaced.js';
import { decideStale, needsApprovalSince, review, staleGate } from './review.js';
import { inheritCauses, markParts } from './stale.js';
import { finishReplacedUndo, settleUndo } from './undo.js';
import { knowsOutputs } from './unknown.js';

/** Whether a step whose dependencies have ended may start. */
export function admit(state: RunState, step: StepState): boolean {
  const node = nodeOf(state, step.id);
  const { reads, unneeded = [] } = node.links;
  delete node.unvetted;
  inheritCauses(state, step.id);
  const verdict = settle(state, step);
  if (verdict === 'settled' && node.cutOffFrom !== undefined) {
    const message = `It cannot run again as it is written, since a revision replaced its dependency ${node.cutOffFrom}.`;
    failForGood(state, step, { type: 'bad_reference', message });
    return false;
  }
  const unapproved = verdict === 'settled' && needsApprovalSince(state, step) > (node.approvedIn ?? Infinity);
  // Like an undo, `finally` does not wait for an output that the run has lost: the call that reads it fails.
  const needed = reads.filter((id) => !unneeded.includes(id) && (!state.cleanUp || isListed(state, id)));
  if (node.links.checksOwnOutput && !fansOut(state, step))
    needed.push(...outputSourcesOf(state, step).map(({ id }) => id));
  if (verdict === 'settled' && !unapproved && knowsOutputs(state, needed, `Step ${step.id}`)) return true;
  freeSlot(state, step);
  if (unapproved || (verdict === 'stale' && !staleGate(state))) reconsider(state);
  return false;
}

/** A step that was kept from before lets its dependants go if it stands. If not, it waits, or is pending again. */
export function vet(state: RunState, step: StepState): void {
  if (state.halt) return;
  inheritCauses(state, step.id);
  if (!stands(state, step)) return;
  delete nodeOf(state, step.id).unvetted;
  propagate(state, [step.id]);
}

function stands(state: RunState, step: StepState): boolean {
  if (nodeOf(state, step.id).spoiled !== undefined) {
    // A question that is already open may still take its work away.
    const { target } = staleGate(state) ?? {};
    if (target?.kind === 'stale' && target.steps.some((id) => stepOf(state, id).node === step.id))
      return false;
    // It could not run again, so there is nothing to choose.
    markParts(state, step);
    return !step.settling && !settleUndo(state, step);
  }
  const verdict = settle(state, step);
  if (verdict === 'stale' && !staleGate(state)) state.unreviewed = true;
  return verdict === 'settled';
}

function settle(state: RunState, step: StepState): 'settled' | 'settling' | 'stale' {
  if (state.epoch === 0 || state.cleanUp) return 'settled';
  // A group that opens anew may no longer have a place for what was cut short in it, and a loop may have to start over.
  const opens = isOpener(step.id) && (step.status === 'pending' || step.loop !== undefined);
  const inside = opens ? spanOf(state, shownAs(step.id)).map((id) => stepOf(state, id)) : [step];
  if (
    inside.some((each) => each.status !== 'running' && each.status !== 'failed' && settleCalls(state, each))
  )
    return 'settling';
  if (decideStale(state, step, { valuesKnown: true }).length > 0) return 'stale';
  const held = step.status === 'pending' && (finishReplacedUndo(state) || settleReplaced(state, step));
  return held ? 'settling' : 'settled';
}

/** Begins to find out what became of a step's undo or call that did not end well. False if it has neither. */
function settleCalls(state: RunState, step: StepState): boolean {
  if (step.settling || settleUndo(state, step)) return true;
  const cutShort = partsOf(state, step).find((part) => part.interrupted);
  if (cutShort) resolveInterrupted(state, cutShort);
  return cutShort !== undefined;
}

/** The ground has changed under a run that is under way. */
export function reconsider(state: RunState): void {
  delete state.unreviewed;
  if (state.closing) return;
  if (!state.halt) review(state);
  wire(state);
}
