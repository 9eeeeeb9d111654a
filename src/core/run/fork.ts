// A new run that begins at a moment of another: with its plan, and the work that was finished by then.
import { own } from '../json.js';
import type { EventOf, RunEvent } from '../view/events.js';
import type { ShownInputs } from '../view/inputs.js';
import { blankState } from './begin.js';
import { ownerStep } from './call.js';
import { openFiles } from './files/snapshots.js';
import { reconsider } from './redo/admit.js';
import { UNKNOWN_OUTPUT } from './scope.js';
import { emit, isItem, nodeOf, type RunSpec, type RunState, setPhase, stepOf } from './state.js';
import type { StepState } from './step-state.js';
import { itemIds, link, newStep, partsOf } from './steps/graph.js';

export interface Fork {
  spec: RunSpec;
  /** The parent's events, and the number of the one at which the fork begins. */
  events: RunEvent[];
  moment: number;
  message?: string;
  shown?: ShownInputs;
}

/** The number of the event with which a step last completed. */
export function momentOf(events: RunEvent[], step: string): number | undefined {
  return events.findLast((event) => isCompletion(event) && event.step === step)?.seq;
}

/** The steps and items that had ended by that event, and have not begun again. */
export function endedBy(events: RunEvent[], moment: number): Set<string> {
  const ended = new Set<string>();
  for (const event of events) {
    if (event.type === 'step.started') ended.delete(event.step);
    else if ((isCompletion(event) || event.type === 'step.failed') && event.seq <= moment)
      ended.add(event.step);
  }
  return ended;
}

function isCompletion(event: RunEvent): event is EventOf<'step.completed' | 'step.kept'> {
  return event.type === 'step.completed' || event.type === 'step.kept';
}

/** The fork's first state. Its parent's work belongs to the first epoch, and its own begins in the next. */
export function fork(
  parent: RunState,
  { spec, events, moment, message, shown }: Fork,
  nowMs: number,
): RunState {
  const adopted = events.findLast((event) => event.type === 'plan.adopted');
  if (!parent.plan || !adopted) throw new Error('A run with no plan has no step to fork after.');
  const state = blankState(spec, nowMs, shown);
  const { seq, at, ...plan } = adopted;
  state.plan = { ...parent.plan, answer: undefined };
  state.epoch = 1;
  emit(state, { ...plan, kept: [] });

  const ended = endedBy(events, moment);
  for (const id of state.plan.order) {
    const { def, links, author, cutOffFrom } = nodeOf(parent, id);
    state.nodes[id] = {
      def,
      links,
      author,
      cutOffFrom,
      blockers: 0,
      dependants: [],
      watchers: [],
      released: false,
    };
    takeOver(state, parent, stepOf(parent, id), ended);
  }
  state.replanning.guidance = [...parent.replanning.guidance];
  if (message !== undefined && state.plan.author === 'model')
    state.replanning.triggers.push({ why: 'steered', message });
  openFiles(state);
  setPhase(state, 'executing');
  link(state);
  reconsider(state);
  return state;
}

function takeOver(state: RunState, parent: RunState, old: StepState, ended: Set<string>): void {
  const step = (state.steps[old.id] = inherited(parent, old, ended));
  if (step.status === 'pending') {
    // Whatever approval stands before it was given to the parent.
    Object.assign(step, { repeatedIn: state.epoch, incidental: old.status === 'skipped' || undefined });
    if (old.undone && ended.has(old.id)) step.undoneIn = state.epoch;
    const items = partsOf(parent, old)
      .slice(1)
      .filter(({ item }) => item);
    for (const item of items) {
      const id = `${item.id}@fork`;
      state.steps[id] = { ...inherited(parent, item, ended), id, aside: true };
      (step.former ??= []).push(id);
    }
    return;
  }
  if (old.items) {
    step.items = { count: old.items.count, open: 0 };
    emit(state, { type: 'step.expanded', step: step.id, items: old.items.count });
    for (const id of itemIds(old)) {
      const { status, item, work, error } = stepOf(parent, id);
      const kept = work && { output: work.output, effect: work.effect };
      announce(state, (state.steps[id] = { ...newStep(id, step.id), status, item, work: kept, error }));
    }
  }
  announce(state, step);
}

/** What the fork knows of a step or an item: that it is done, that the parent has begun it since, or nothing. */
function inherited(parent: RunState, old: StepState, ended: Set<string>): StepState {
  const { id, node, item, work, status, error } = old;
  const { def } = nodeOf(parent, node);
  const blank = { ...newStep(id, node), item };
  // The fork's files are from before any undo, so only what was undone outside them is gone.
  const isGone = partsOf(parent, old).some(({ undone, outside }) => undone && outside);
  if (ended.has(id) && status === 'completed' && work && !isGone)
    return { ...blank, status, work: { output: work.output, effect: work.effect, stale: work.stale } };
  if (ended.has(id) && status === 'failed' && def.required === false && !isItem(old))
    return { ...blank, status, error };
  if (
    old.items ||
    old.undone ||
    (work?.effect ?? def.effect ?? 'once') !== 'once' ||
    !mayHaveActed(parent, old)
  )
    return blank;
  return { ...blank, work: { output: work?.output ?? UNKNOWN_OUTPUT, effect: 'once', missing: 'forked' } };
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
  else
    emit(state, {
      type: 'step.skipped',
      step,
      reason: 'it was skipped in the run that this one was forked from',
    });
}
