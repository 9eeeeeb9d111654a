import { canonical } from '../../json.js';
import type { Output } from '../../view/schema.js';
import { nodeOf, type RunState } from '../state.js';
import type { StepState, Undo, Work } from '../step-state.js';
import { kindOf } from '../steps/kinds.js';
import { undoCall } from '../steps/calls.js';

/** Writes down a finished execution, and how to undo it with the values of its moment. */
export function recordWork(state: RunState, step: StepState, work: Work): void {
  const earlier = step.work;
  step.work = work;
  // `finally` runs after the undoing.
  if (!step.items && !state.cleanUp) recordUndo(state, step, work, earlier);
  delete step.interrupted;
  delete step.resumes;
}

/** `earlier` is work that the step still had. If this only repeats it, after a failed check, it is one effect. */
function recordUndo(state: RunState, part: StepState, work: Work, earlier: Work | undefined): void {
  const call = part.interrupted ? part.interrupted.undo : undoAsOfNow(state, part);
  if (!call) return;
  const undo = {
    id: ++state.counts.undos,
    step: part.id,
    node: part.node,
    call: { ...call, undoes: work.entry },
  };
  setOwnOutput(undo, work.output);
  const repeated =
    earlier?.undo === undefined
      ? -1
      : state.undos.findLastIndex((other) => other.id === earlier.undo && isSameUndo(other.call, undo.call));
  if (repeated >= 0) state.undos.splice(repeated, 1);
  state.undos.push(undo);
  work.undo = undo.id;
}

export function undoAsOfNow(state: RunState, part: StepState): Undo['call'] | undefined {
  const { undo: command } = nodeOf(state, part.node).def;
  return command === undefined ? undefined : undoCall(state, part, command);
}

/** Whether it has finished work that changed something, so that doing it again is not harmless. */
export function hasEffect(state: RunState, { node, items, work }: StepState): boolean {
  const { harmlessTwice, work: how } = kindOf(nodeOf(state, node).def);
  if (!work || harmlessTwice || items) return false;
  // A call without an effect is one that needed no journal.
  return how.by === 'conversation' ? how.def.readonly !== true : (work.effect ?? 'read') !== 'read';
}

/** It began and did not end well, so nobody knows how much of its effect is left. */
export function isUnsettled({ failed, resumes }: Undo): boolean {
  return failed ?? resumes !== undefined;
}

export function isSameUndo(one: Undo['call'], other: Undo['call']): boolean {
  return canonical([one.action, one.scope]) === canonical([other.action, other.scope]);
}

/** In an undo, the step's own id stands for the output of the effect that it reverses. */
export function setOwnOutput({ call }: Undo, output: Output): void {
  call.scope = {
    ...call.scope,
    steps: call.scope.steps.map((read) => (read.own ? { ...read, output } : read)),
  };
}
