// A new run that begins at a moment of another: with its plan, and the work that was finished by then.
import { own } from '../json.js';
import type { RunEvent } from '../view/events.js';
import type { ShownInputs } from '../view/inputs.js';
import { blankState } from './begin.js';
import { ownerStep } from './call.js';
import { openFiles } from './files/snapshots.js';
import { endedBy, writersBy } from './moment.js';
import { reconsider } from './redo/admit.js';
import { UNKNOWN_OUTPUT } from './scope.js';
import { emit, isItem, nodeOf, type RunSpec, type RunState, setPhase, stepOf } from './state.js';
import { ancestorsOf, isInside, openerOf, shownAs } from '../plan/step-id.js';
import { leaveCleanUp } from './ending.js';
import { kindOf } from './steps/kinds.js';
import { listOf } from './steps/nesting.js';
import { outlinesOf } from './steps/placement.js';
import { shownItem } from './steps/results.js';
import type { Loop, StepState } from './step-state.js';
import { itemIds, link, newStep, partsOf, planSteps } from './steps/graph.js';
import { aliasOf } from './steps/items.js';

export interface Fork {
  spec: RunSpec;
  /** The parent's events, and the number of the one at which the fork begins. */
  events: RunEvent[];
  moment: number;
  message?: string;
  shown?: ShownInputs;
}

/** The parent, with the steps that had `ended` by the fork's moment, and those whose work is `inFiles` of then. */
interface Origin {
  parent: RunState;
  ended: Set<string>;
  inFiles: Set<string>;
}

/** The fork's first state. Its parent's work keeps its epochs, so what was stale there is stale here. */
export function fork(
  from: RunState,
  { spec, events, moment, message, shown }: Fork,
  nowMs: number,
): RunState {
  const parent = from.cleanUp ? structuredClone(from) : from;
  const adopted = events.findLast((event) => event.type === 'plan.adopted');
  if (!parent.plan || !adopted) throw new Error('A run with no plan has no step to fork after.');
  const state = blankState({ ...spec, namesRun: parent.spec.namesRun }, nowMs, shown);
  const { seq, at, ...plan } = adopted;
  leaveCleanUp(parent);
  state.plan = { ...parent.plan, order: [...parent.plan.order], answer: undefined };
  state.epoch = parent.epoch + 1;
  state.counts.loops = parent.counts.loops;
  const steps = [...outlinesOf(parent, parent.plan.order), ...plan.steps.filter((step) => step.finally)];
  emit(state, { ...plan, steps, kept: [] });

  // A step may still read one that the plan no longer has.
  for (const [id, { def, links, author, cutOffFrom, definedIn }] of Object.entries(parent.nodes)) {
    const unwired = { blockers: 0, dependants: [], watchers: [], released: false };
    state.nodes[id] = { def, links, author, cutOffFrom, definedIn, ...unwired };
    state.steps[id] = newStep(id, id);
  }
  const ended = endedBy(events, moment);
  // A group was open by then if anything in it had ended.
  for (const id of [...ended, ...planSteps(parent).flatMap(({ id, work }) => (work?.inherited ? id : []))])
    for (const group of [id, ...ancestorsOf(id)]) ended.add(openerOf(group));
  const origin = { parent, ended, inFiles: writersBy(events, moment, (id) => isOneCall(parent, id)) };
  for (const old of planSteps(parent)) takeOver(state, origin, old);
  takeOverReplaced(state, origin);
  state.replanning.guidance = [...parent.replanning.guidance];
  if (message !== undefined && state.plan.author === 'model')
    state.replanning.triggers.push({ why: 'steered', message });
  openFiles(state);
  setPhase(state, 'executing');
  link(state);
  reconsider(state);
  return state;
}

function isOneCall(parent: RunState, id: string): boolean {
  const step = own(parent.steps, id);
  return step !== undefined && kindOf(nodeOf(parent, step.node).def).work.by === 'call';
}

function takeOver(state: RunState, origin: Origin, old: StepState): void {
  const { parent, ended } = origin;
  const step = (state.steps[old.id] = inherited(origin, old));
  const parts = partsOf(parent, old);
  // If it ever runs here, whatever approval stands before it was given to the parent.
  Object.assign(step, { repeatedIn: state.epoch, addedIn: old.addedIn });
  if (old.groups) step.groups = { ...old.groups, former: [...old.groups.former] };
  for (const item of old.groups?.former ?? []) {
    for (const part of Object.values(parent.steps).filter(({ id }) => id === item || isInside(id, item)))
      state.steps[part.id] = { ...begun(origin, part), aside: part.aside, try: part.try };
  }
  if (old.items && step.status !== 'pending') {
    step.items = { count: old.items.count, open: 0 };
    emit(state, {
      type: 'step.expanded',
      step: step.id,
      items: old.items.count,
      values: listOf(parent, old).map(shownItem),
    });
    for (const id of itemIds(old)) {
      const item = stepOf(parent, id);
      const { status, error } = item;
      const known = inherited({ ...origin, ended: new Set([id]) }, item);
      announce(state, (state.steps[id] = { ...known, status, error }));
    }
  }
  for (const part of parts.slice(1 + (step.items?.count ?? 0)).filter(({ item }) => item))
    (step.former ??= []).push(putAside(state, inherited(origin, part)));
  if (step.status !== 'pending') return announce(state, step);
  step.incidental = old.status === 'skipped' || undefined;
  if (ended.has(old.id) && parts.some(({ undone }) => undone)) step.undoneIn = state.epoch;
}

/** Effects that the parent's plan has no place for hold back the same steps here as there. */
function takeOverReplaced(state: RunState, origin: Origin): void {
  const { parent } = origin;
  for (const old of (parent.replaced ?? []).map((id) => stepOf(parent, id))) {
    const part = begun(origin, old);
    if (!part.work && !part.loop) continue;
    const { work, interrupted } = old;
    Object.assign(part.work ?? {}, {
      doneIn: work?.doneIn ?? interrupted?.madeIn,
      allowedIn: work?.allowedIn,
      action: work?.action,
      unforeseen: work?.unforeseen ?? (interrupted && true),
    });
    (state.replaced ??= []).push(putAside(state, part));
  }
}

function putAside(state: RunState, part: StepState): string {
  const id = aliasOf(state, part);
  state.steps[id] = { ...part, id, aside: true };
  return id;
}

/** What the fork knows of a step or an item: that it is done, that the parent has begun it since, or nothing. */
function inherited(origin: Origin, old: StepState): StepState {
  const { parent, ended } = origin;
  const { id, node, item, work, status, error, outside, ranIn, changedIn } = old;
  // The fork's files are from before any undo, so only what was undone outside them is gone.
  const parts = [old, ...itemIds(old).map((each) => stepOf(parent, each))];
  const isGone = parts.some((part) => part.undone && part.outside);
  if (status === 'completed' && work && (ended.has(id) || work.inherited) && !isGone) {
    const { output, effect, doneIn, keptIn, redefined, action } = work;
    const stale = keptIn === undefined ? undefined : work.stale;
    const done = { output, effect, doneIn, keptIn, redefined, action, stale, inherited: true as const };
    return { ...newStep(id, node), item, status, work: done, loop: loopOf(old), outside, ranIn, changedIn };
  }
  const isOptional = nodeOf(parent, node).def.required === false && !isItem(old);
  return {
    ...begun(origin, old),
    ...(status === 'failed' && isOptional && ended.has(id) && { status, error }),
  };
}

/** Work that the fork does not begin with. It is remembered if doing it again might repeat an effect. */
function begun({ parent, inFiles }: Origin, old: StepState): StepState {
  const { id, node, item, work, interrupted, ranIn } = old;
  const effect = work?.effect ?? interrupted?.call.effect ?? nodeOf(parent, node).def.effect ?? 'once';
  const rounds = loopOf(old);
  const isInFiles = inFiles.has(shownAs(id));
  if (rounds && isInFiles) rounds.outside = true;
  const effects = rounds?.outside ? rounds.effects : 0;
  const loop = rounds && rounds.round > 1 ? { ...rounds, effects, missing: 'forked' as const } : undefined;
  const blank = { ...newStep(id, node), item, loop };
  if (old.items || kindOf(nodeOf(parent, node).def).harmlessTwice || effect !== 'once') return blank;
  if (!isInFiles && (old.undone || !mayHaveActed(parent, old))) return blank;
  const output = work?.output ?? UNKNOWN_OUTPUT;
  return { ...blank, work: { output, effect, missing: 'forked' }, outside: true, ranIn };
}

function loopOf({ loop }: StepState): Loop | undefined {
  return loop && { ...loop, undosBefore: 0 };
}

/** Whether it may have changed something outside the files. Nobody knows that yet of a call that has not ended. */
function mayHaveActed(parent: RunState, { id, outside, interrupted }: StepState): boolean {
  if (
    outside ??
    interrupted ??
    own(parent.conversations, id)?.uses.some(({ result, reads }) => !result && !reads)
  )
    return true;
  return Object.values(parent.calls).some(
    (call) => call.sent && call.request.kind === 'tool' && !call.request.reads && ownerStep(call) === id,
  );
}

function announce(state: RunState, { id: step, status, work, error }: StepState): void {
  if (status === 'completed')
    emit(state, { type: 'step.completed', step, output: null, ...work?.output, stale: work?.stale });
  else if (error) emit(state, { type: 'step.failed', step, error });
  else if (status === 'cancelled') emit(state, { type: 'step.cancelled', step });
  else
    emit(state, {
      type: 'step.skipped',
      step,
      reason: 'it was skipped in the run that this one was forked from',
    });
}
