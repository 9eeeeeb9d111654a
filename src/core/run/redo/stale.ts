// Finished work remembers the epoch in which it was done, and each step knows the latest in which anything
// before it was undone or ran again. Where the second is later, the work is stale.
import { own } from '../../json.js';
import { ancestorsOf, isOpener, openerOf, shownAs } from '../../plan/step-id.js';
import { isIsolated } from '../files/snapshots.js';
import { emit, hasEnded, isItem, nodeOf, type RunState, stepOf } from '../state.js';
import type { Cause, Epoch, Missing, StepState, Undo, Work } from '../step-state.js';
import { goesOnToChecks } from '../steps/end.js';
import { inDependencyOrder, itemIds, partsOf, waitsFor } from '../steps/graph.js';
import { kindOf } from '../steps/kinds.js';
import { isUnsettled } from './record.js';

const MISSING: Record<Missing, string> = {
  cleaned: 'a step in "finally" that names it did not end well, and may have cleaned it up',
  undone: 'its earlier rounds were undone',
  restored: 'its changes to files were restored',
  forked:
    'the run that this one was forked from has begun it, with an effect that is outside the files or already in them',
};

/** A restore changes the user's folder alone, so to run such work again is to do it twice. */
const STILL_IN_COPY = "its changes to files were restored in your folder, but the run's copy still has them";

export interface Staleness {
  why: string;
  /** More has happened than that something ran again, so it is never kept unasked. */
  grave: boolean;
}

/** Takes over from a step's dependencies what has happened to them and before them. */
export function inheritCauses(state: RunState, id: string): void {
  const node = nodeOf(state, id);
  let { ran, listed, undone, rewired } = node.restsOn ?? {};
  let approvedIn = Infinity;
  for (const other of waitsFor(node)) {
    const { restsOn, def, ...before } = nodeOf(state, other);
    const step = stepOf(state, other);
    const { addedIn = 0, undoneIn } = step;
    // An approval that is asked again changes only its answers. A merge or a list can change though no work runs again.
    const { harmlessTwice, work: how } = kindOf(def);
    const onlyAllows = how.by === 'gate' && !(how.rules.fields && node.links.reads.includes(other));
    const ranIn = onlyAllows ? 0 : Math.max(step.changedIn ?? 0, harmlessTwice ? 0 : (step.ranIn ?? 0));
    const ranAgain = ranIn > addedIn ? { step: other, epoch: ranIn } : undefined;
    // A group that is an item is the same item in another list.
    const isListsItem =
      isOpener(other) && isOpener(id) && def.forEach !== undefined && step.status !== 'skipped';
    const again = isListsItem ? restsOn?.ran : latest(restsOn?.ran, restsOn?.listed, ranAgain);
    if (node.links.listOnly?.includes(other)) listed = latest(listed, again);
    else ran = latest(ran, again);
    undone = latest(undone, restsOn?.undone, undoneIn ? { step: other, epoch: undoneIn } : undefined);
    rewired = latest(rewired, restsOn?.rewired);
    approvedIn = approvalsOf(state, step).reduce(
      (least, { work }) => Math.min(least, work?.doneIn ?? 0),
      Math.min(approvedIn, before.approvedIn ?? Infinity),
    );
  }
  if (ran ?? listed ?? undone ?? rewired) node.restsOn = { ran, listed, undone, rewired };
  node.approvedIn = approvedIn === Infinity ? undefined : approvedIn;
}

/** Work rests on what it was done on, also once a plan has cut that tie. `ties` are the earlier plan's dependencies. */
export function unhook(state: RunState, ties: Map<string, string[]>, listed: Set<string>): void {
  for (const [id, before] of state.undos.length > 0 ? ties : []) {
    const stays = new Set(listed.has(id) ? waitsFor(nodeOf(state, id)) : []);
    const ground = new Set(before.filter((other) => !stays.has(other)));
    const hasWorked = (part: StepState): unknown => part.work ?? part.interrupted ?? part.lastOutput;
    if (ground.size === 0 || !partsOf(state, stepOf(state, id)).some(hasWorked)) continue;
    for (const other of ground) for (const further of ties.get(other) ?? []) ground.add(further);
    for (const undo of state.undos) {
      if (!ground.has(undo.node) && !undo.unhooked?.some((other) => ground.has(other))) continue;
      (undo.unhooked ??= []).push(id);
      if (isUnsettled(undo)) shakeUnhooked(state, undo);
    }
  }
}

/** The undo has begun, so the effect may be gone. */
export function shakeUnhooked(state: RunState, { node: step, unhooked = [] }: Undo): void {
  for (const node of unhooked.map((id) => nodeOf(state, id)))
    node.restsOn = { ...node.restsOn, undone: { step, epoch: state.epoch } };
}

function latest(...causes: (Cause | undefined)[]): Cause | undefined {
  return causes.reduce((last, cause) => (cause && cause.epoch > (last?.epoch ?? 0) ? cause : last));
}

/** What a completed approval step was given: its own approval, or one for each item. */
export function approvalsOf(state: RunState, step: StepState): StepState[] {
  if (step.status !== 'completed' || kindOf(nodeOf(state, step.id).def).work.by !== 'gate') return [];
  return (step.items ? itemIds(step).map((id) => stepOf(state, id)) : [step]).filter(({ work }) => work);
}

/** Undefined if it has no work that would be kept, or that work stands. */
export function stalenessOf(state: RunState, part: StepState): Staleness | undefined {
  const { work, loop } = part;
  const isKept = work && !part.undone && (part.status === 'completed' || goesOnToChecks(part));
  const hasRounds =
    loop && (loop.round > 1 || loop.missing) && (part.status === 'completed' || part.status === 'pending');
  return (
    (isKept ? whyStale(state, part, work) : undefined) ??
    (hasRounds ? whyStale(state, part, loop) : undefined)
  );
}

function whyStale(
  state: RunState,
  part: StepState,
  work: Pick<Work, 'missing' | 'redefined' | 'doneIn' | 'keptIn'>,
): Staleness | undefined {
  if (work.missing === 'restored' && isIsolated(state)) return { why: STILL_IN_COPY, grave: true };
  if (work.missing) return { why: MISSING[work.missing], grave: true };
  if (work.redefined) return { why: 'its definition has changed', grave: true };
  const { restsOn: { ran, listed, undone, rewired } = {}, def } = nodeOf(state, part.node);
  const since = Math.max(work.doneIn ?? 0, work.keptIn ?? 0);
  if (part.overtaken && part.overtaken.epoch > since)
    return {
      why: `an earlier effect of ${part.overtaken.step} was undone after it, perhaps with its own`,
      grave: true,
    };
  if (undone && undone.epoch > since)
    return {
      why: `it rests on ${shownAs(undone.step)}, which was ${stepOf(state, undone.step).restoredIn === undone.epoch ? 'restored' : 'undone'}`,
      grave: true,
    };
  const isApproval = kindOf(def).work.by === 'gate';
  if (isApproval && rewired && rewired.epoch > since)
    return { why: `the plan has put other work before ${shownAs(rewired.step)}`, grave: false };
  // An item is the same item in another list. An approval is not the same approval.
  const again = isItem(part) && !isApproval ? ran : latest(ran, listed);
  if (!again || again.epoch <= since) return undefined;
  const runs = hasEnded(stepOf(state, again.step)) ? 'ran' : 'runs';
  return { why: `it rests on ${shownAs(again.step)}, which ${runs} again`, grave: false };
}

/** The latest epoch in which a value that it reads came out otherwise than before. */
export function valuesChangedIn(state: RunState, part: StepState): Epoch {
  const { reads, listOnly = [] } = nodeOf(state, part.node).links;
  // Openers give it its round and its flow's inputs.
  const openers = ancestorsOf(shownAs(part.node))
    .map(openerOf)
    .filter((id) => own(state.steps, id));
  return [...reads, ...openers]
    .filter((id) => !isItem(part) || !listOnly.includes(id))
    .reduce((last, id) => Math.max(last, stepOf(state, id).changedIn ?? 0), 0);
}

export function showStale(state: RunState, part: StepState, why: string): void {
  if (!part.work || part.work.stale) return;
  part.work.stale = true;
  if (part.status === 'completed' && !part.aside) emit(state, { type: 'step.stale', step: part.id, why });
}

/** Marks whatever is stale at the end of a run. */
export function markStale(state: RunState): void {
  for (const id of inDependencyOrder(state)) {
    inheritCauses(state, id);
    markParts(state, stepOf(state, id));
  }
}

export function markParts(state: RunState, step: StepState): void {
  for (const part of partsOf(state, step)) {
    const stale = stalenessOf(state, part);
    if (stale) showStale(state, part, stale.why);
  }
}
