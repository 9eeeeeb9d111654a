// A reload or a revision can leave an effect with no step to show it. A step that was written since may be the
// same work under another name or in other words, so it waits until that is ruled out or a person has allowed it.
import { own } from '../../json.js';
import { ancestorsOf, isInside, isOpener, shownAs } from '../../plan/step-id.js';
import type { Step } from '../../plan/schema.js';
import { holdsSteps, innerSteps } from '../../plan/tree.js';
import { openGate } from '../gates/gate.js';
import type { Gate } from '../gate-state.js';
import { isListed, nodeOf, type RunState, stepOf } from '../state.js';
import type { Epoch, Loop, StepState, Undo, Work } from '../step-state.js';
import { goesOnToChecks } from '../steps/end.js';
import { partsOf, planSteps } from '../steps/graph.js';
import { kindOf } from '../steps/kinds.js';
import { innerEnvOf, withEnv } from '../steps/placement.js';
import { resolveInterrupted } from './interrupted.js';
import { digestOf } from './redefine.js';

/** Notes what the plan has no place for. A person who renames a finished step has written a new one. */
export function noteReplaced(state: RunState, by: 'person' | 'planner'): void {
  const placed = new Set(planSteps(state).flatMap((step) => partsOf(state, step)));
  const former = [...placed].flatMap(({ groups }) => groups?.former ?? []);
  const isFormer = ({ id }: StepState): boolean => former.some((item) => id === item || isInside(id, item));
  const undoable = new Set(state.undos.map(({ step }) => step));
  const replaced = Object.values(state.steps).filter(
    (part) =>
      !placed.has(part) &&
      (part.work ?? part.interrupted ?? part.loop ?? undoable.has(part.id)) &&
      !isFormer(part),
  );
  for (const { node, work, loop } of replaced) {
    if (work) work.action ??= digestOf(nodeOf(state, node).def);
    if (by === 'person' && stepOf(state, renamedPart(state, node)).status === 'completed')
      for (const record of [work, loop]) if (record) record.allowedIn = state.epoch;
  }
  state.replaced = replaced.length > 0 ? replaced.map(({ id }) => id) : undefined;
}

/** A step goes with the outermost group that the plan no longer has. */
function renamedPart(state: RunState, id: string): string {
  return ancestorsOf(id).findLast((group) => own(state.steps, group) && !isListed(state, group)) ?? id;
}

function replacedParts(state: RunState): StepState[] {
  return (state.replaced ?? []).map((id) => stepOf(state, id));
}

/** Whether the step may have an effect, and was written after that epoch. */
function actsAfter(state: RunState, step: StepState, epoch: Epoch = 0): boolean {
  const { def, definedIn = 0 } = nodeOf(state, step.id);
  const { harmlessTwice, work } = kindOf(def);
  const reads = work.by === 'conversation' ? work.def.readonly : def.effect === 'read';
  return definedIn > epoch && !harmlessTwice && !reads;
}

/** Whether the step does the same as that finished work, or nobody who wrote the plan knew of the work. */
function mayRepeat(state: RunState, step: StepState, { work, undone, loop }: StepState): boolean {
  if (step.status !== 'pending' || goesOnToChecks(step)) return false;
  const { def, definedIn = 0 } = nodeOf(state, shownAs(step.id));
  // A list's opener answers for steps that are not in the graph yet.
  const isList = isOpener(step.id) && def.forEach !== undefined;
  const isNewer = ({ allowedIn, doneIn }: Work | Loop): boolean =>
    isList ? definedIn > (allowedIn ?? doneIn ?? 0) : actsAfter(state, step, allowedIn ?? doneIn);
  const doesOneOf = (actions: (string | undefined)[] = []): boolean =>
    digestsIn(def).some((digest) => actions.includes(digest));
  if (loop?.effects && isNewer(loop) && doesOneOf(loop.actions)) return true;
  return work?.effect === 'once' && !undone && isNewer(work) && (work.unforeseen ?? doesOneOf([work.action]));
}

function digestsIn(def: Step): string[] {
  return holdsSteps(def)
    ? innerSteps(def).flatMap((inner) => digestsIn(withEnv(inner, innerEnvOf(def))))
    : [digestOf(def)];
}

/** Holds a step that is about to start while it might repeat a replaced effect. False if it may go. */
export function settleReplaced(state: RunState, step: StepState): boolean {
  const cutShort = awaitedBy(state, step);
  if (cutShort) {
    if (!stepOf(state, cutShort.node).settling) resolveInterrupted(state, cutShort);
    return true;
  }
  const repeated = replacedParts(state).filter((part) => mayRepeat(state, step, part));
  if (repeated.length > 0 && !repeatGate(state)) askAboutRepeat(state, step, repeated);
  return repeated.length > 0;
}

/** The listed steps that might repeat one of these effects. */
export function repeaters(state: RunState, parts = replacedParts(state)): StepState[] {
  return planSteps(state).filter((step) => parts.some((part) => mayRepeat(state, step, part)));
}

/** The replaced call that must be settled before the step starts, if there is one. */
export function awaitedBy(state: RunState, step: StepState): StepState | undefined {
  if (step.status !== 'pending') return undefined;
  return replacedParts(state).find(
    ({ interrupted }) => interrupted && actsAfter(state, step, interrupted.madeIn),
  );
}

function askAboutRepeat(state: RunState, step: StepState, parts: StepState[]): void {
  const namesOf = (some: StepState[]): string[] => [...new Set(some.map(({ node }) => shownAs(node)))];
  const [earlier, unforeseen] = [namesOf(parts), namesOf(parts.filter(({ work }) => work?.unforeseen))];
  const steps = repeaters(state, parts).map(({ id }) => shownAs(id));
  const found =
    unforeseen.length > 0
      ? `The interrupted call of ${unforeseen.join(', ')} did take effect, and the plan no longer has it.`
      : `In an earlier version of the plan, ${earlier.join(', ')} had an effect that still stands.`;
  openGate(state, {
    target: { kind: 'doubt', about: 'repeat', parts: parts.map(({ id }) => id) },
    step: shownAs(step.id),
    message: `${found} ${steps.join(', ')} may do the same again. Run ${steps.length > 1 ? 'them' : 'it'} all the same?`,
    subject: { about: 'repeat', earlier, steps },
  });
}

export function repeatGate(state: RunState): Gate | undefined {
  return Object.values(state.gates).find(
    ({ target }) => target.kind === 'doubt' && target.about === 'repeat',
  );
}

export function repeatAllowed(state: RunState, ids: string[]): void {
  for (const { work, loop } of ids.map((id) => stepOf(state, id))) {
    if (work) Object.assign(work, { allowedIn: state.epoch, unforeseen: undefined });
    if (loop) loop.allowedIn = state.epoch;
  }
  state.unreviewed = true;
}

/** The undo of a replaced effect may take with it whatever was made in its place. */
export function overtakeSuccessors(state: RunState, undo: Undo): void {
  if (!isReplaced(state, undo)) return;
  const { doneIn } = stepOf(state, undo.step).work ?? {};
  for (const step of planSteps(state)) {
    if (!actsAfter(state, step, doneIn)) continue;
    for (const part of partsOf(state, step)) {
      if (!part.items && (part.work ?? part.interrupted))
        part.overtaken = { step: undo.node, epoch: state.epoch };
    }
  }
}

export function isReplaced(state: RunState, { step, node }: Undo): boolean {
  return state.replaced?.includes(step) === true || !isListed(state, node);
}
