import type { RunError } from '../../view/schema.js';
import { halt } from '../halt.js';
import { dropConversation } from '../planning/steering.js';
import { emit, hasEnded, isListed, nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { failForGood } from '../steps/end.js';
import { liveRoundOf, waitedForBy } from '../steps/graph.js';
import { kindOf } from '../steps/kinds.js';
import { isOpener, parentOf, shownAs } from '../../plan/step-id.js';
import { spanOf } from '../steps/nesting.js';
import { resultOf } from '../steps/results.js';
import { forgetWindow } from '../steps/window.js';
import { isUnsettled } from './record.js';

/**
 * Makes a step or an item pending again, and returns those of it and its step that had ended.
 * It keeps its work, unless that was undone or is to be done `afresh`.
 */
export function reopen(state: RunState, part: StepState, afresh = false): StepState[] {
  const step = stepOf(state, part.node);
  if (part.status === 'completed') part.lastOutput = part.work?.output;
  const works = !part.items && !kindOf(nodeOf(state, part.node).def).harmlessTwice;
  if (afresh && works && part.work && !part.undone) step.repeatedIn = state.epoch;
  const inside = afresh ? startOver(state, part) : [];
  if (afresh || part.undone) {
    // What rests on it is stale from now on, so that a person can be asked before it has run.
    if (works && part.work) step.ranIn = state.epoch;
    delete part.work;
  }
  delete part.undone;
  delete part.error;
  delete part.failing;
  part.failures = 0;
  const wasOpen = !hasEnded(part);
  part.status = 'pending';
  if (!wasOpen) forgetWindow(state, part);
  const parent = part === step ? [] : reopen(state, step);
  if (wasOpen || part.aside) return [...parent, ...inside];
  if (!isOpener(part.id)) state.counts.ended--;
  return [part, ...parent, ...inside];
}

/** A loop goes back to its first round, for which the work of a later one must not pass. */
function startOver(state: RunState, holder: StepState): StepState[] {
  const { loop } = holder;
  delete holder.loop;
  if (!loop || loop.round === 1) return [];
  const step = stepOf(state, holder.node);
  if (loop.effects > 0) step.repeatedIn = state.epoch;
  step.changedIn = state.epoch;
  const live = liveRoundOf(state, holder);
  for (const { id, interrupted, groups } of live) {
    dropConversation(state, id);
    if (interrupted) interrupted.bygone = true;
    if (groups) groups.former = [];
  }
  return live.flatMap((part) => (part === holder ? [] : reopen(state, part, true)));
}

/** The same, while the run is under way. */
export function reopenFor(state: RunState, part: StepState, why: string, afresh = false): void {
  if (afresh) dropConversation(state, part.id);
  keepForReaders(state, part.node);
  for (const { id } of reopen(state, part, afresh)) emit(state, { type: 'step.reopened', step: id, why });
  const group = parentOf(part.node);
  if (group === undefined || !isListed(state, part.node) || stepOf(state, group).status !== 'completed')
    return;
  reopenFor(
    state,
    stepOf(state, group),
    isOpener(part.id) ? why : `it reports on ${part.node}, which has not ended`,
    true,
  );
  stepOf(state, group).incidental = true;
}

/** What became of a step's earlier work or undo could not be found out, so the step cannot go on. */
export function giveUp(state: RunState, step: StepState, error: RunError): void {
  if (state.halt?.abort) return;
  if (!isListed(state, step.id)) return halt(state, 'step_failed', { ...error, step: step.id });
  // An undo that began may have done its work, so what rests on the step is stale.
  if (state.undos.some((undo) => undo.node === step.id && isUnsettled(undo))) step.undoneIn = state.epoch;
  if (step.status === 'completed') reopenFor(state, step, error.message);
  if (!hasEnded(step)) failForGood(state, step, error);
  state.unreviewed = true;
}

/** An approval may be asked again for one step while another that it released still runs, and still reads it. */
function keepForReaders(state: RunState, id: string): void {
  if (!hasEnded(stepOf(state, id))) return;
  const readers = waitedForBy(nodeOf(state, id)).flatMap((next) =>
    isOpener(next) ? spanOf(state, shownAs(next)) : next,
  );
  for (const reader of readers.map((next) => stepOf(state, next))) {
    if (reader.status === 'running' && nodeOf(state, reader.id).links.reads.includes(id))
      (reader.startedOn ??= []).push(resultOf(state, id));
  }
}
