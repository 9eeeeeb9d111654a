// An undo belongs to one effect. It is written down when that happens, and runs on the values of that moment.
import type { Done, Failed, ToolCall } from '../call.js';
import { hasHadTurn } from '../concurrency.js';
import { openGate } from '../gates/gate.js';
import { wasAborted } from '../halt.js';
import { dropConversation, dropConversations } from '../planning/steering.js';
import { enqueue } from '../queue.js';
import { emit, isListed, type RunState, stepOf } from '../state.js';
import type { StepState, Undo } from '../step-state.js';
import { NOT_ATTEMPTED, unsettledBy } from '../steps/calls.js';
import { beginTry, fail } from '../steps/end.js';
import { isSameUndo, isUnsettled } from './record.js';
import { giveUp, reopenFor } from './reopen.js';
import { isReplaced, overtakeSuccessors } from './replaced.js';
import { shakeUnhooked } from './stale.js';

export function undoOf(state: RunState, id: number): Undo {
  const undo = state.undos.findLast((each) => each.id === id);
  if (!undo) throw new Error(`The run's state has no undo ${id}`);
  return undo;
}

/** The step shows the work of a later execution, of which this undo says nothing. */
function isEarlier({ work, undone }: StepState, { id }: Undo): true | undefined {
  return (work !== undefined && !undone && work.undo !== id) || undefined;
}

export function nextUndo(state: RunState): Undo | undefined {
  return state.undos.findLast(
    ({ triedIn, failed, resumes }) => triedIn !== state.epoch && (!failed || resumes !== undefined),
  );
}

export function startUndo(state: RunState, undo: Undo): void {
  const part = stepOf(state, undo.step);
  const position = `${part.id}/${++part.try}/undo`;
  const request = {
    ...undo.call,
    position,
    step: part.id,
    folder: state.spec.workspace,
    resumes: undo.resumes,
  };
  undo.resumes ??= position;
  undo.triedIn = state.epoch;
  overtakeSuccessors(state, undo);
  // A new step may have made the same thing as the one that it replaced, so its undo may take both.
  for (const each of state.undos)
    if (each.unhooked && (each === undo || isReplaced(state, each))) shakeUnhooked(state, each);
  emit(state, { type: 'undo.started', step: part.id, earlier: isEarlier(part, undo) });
  enqueue(state, { of: 'undo', step: part.id, undo: undo.id }, `${part.id}: undo`, request);
}

export function undoEnded(state: RunState, undo: Undo, request: ToolCall, outcome: Done | Failed): void {
  const [part, step] = [stepOf(state, undo.step), stepOf(state, undo.node)];
  if (outcome.kind === 'done') return undone(state, undo);
  const { error } = outcome;
  const ran = !outcome.unsettled && !NOT_ATTEMPTED.has(error.type) && !wasAborted(state, error);
  undo.resumes = unsettledBy(request, outcome);
  undo.error = error;
  if (ran) undo.failed = true;
  emit(state, {
    type: 'undo.failed',
    step: part.id,
    error: { ...error, step: part.id },
    earlier: isEarlier(part, undo),
  });
  if (state.closing) return;
  if (part.status === 'running') return fail(state, part, error);
  delete step.settling;
  if (ran) state.unreviewed = true;
  else giveUp(state, step, error);
}

function undone(state: RunState, undo: Undo): void {
  const [part, step] = [stepOf(state, undo.step), stepOf(state, undo.node)];
  state.undos.splice(state.undos.lastIndexOf(undo), 1);
  step.undoneIn = state.epoch;
  if (undo.loop !== undefined) roundUndone(state, undo.loop);
  const later = part.interrupted?.undo ?? state.undos.findLast(({ id }) => id === part.work?.undo)?.call;
  if ((part.interrupted ?? isEarlier(part, undo)) && (!later || namesTheSame(later, undo.call)))
    part.overtaken = { step: step.id, epoch: state.epoch };
  emit(state, { type: 'undo.completed', step: part.id, earlier: isEarlier(part, undo) });
  if (part.work?.undo === undo.id) part.undone = true;
  // What the models have seen of the workspace no longer holds.
  if (state.closing) return dropConversations(state);
  dropConversation(state, part.id);
  if (part.status === 'running') {
    Object.assign(part, { work: undefined, undone: undefined, settling: undefined });
    return beginTry(state, part);
  }
  delete step.settling;
  if (part.undone && !isReplaced(state, undo)) reopenFor(state, part, 'it was undone');
  state.unreviewed = true;
}

function roundUndone(state: RunState, id: number): void {
  const holder = Object.values(state.steps).find(({ loop }) => loop?.id === id);
  if (!holder?.loop) return;
  Object.assign(holder.loop, { effects: holder.loop.effects - 1, missing: 'undone' });
  stepOf(state, holder.node).undoneIn = state.epoch;
}

/** An output that is not known may be the same. */
function namesTheSame(later: Undo['call'], earlier: Undo['call']): boolean {
  const steps = later.scope.steps.map((read, index) =>
    read.output === null || read.output.unknown ? (earlier.scope.steps[index] ?? read) : read,
  );
  return isSameUndo({ ...later, scope: { ...later.scope, steps } }, earlier);
}

export function unsettledUndo(state: RunState, step: StepState): Undo | undefined {
  return state.undos.findLast((undo) => undo.node === step.id && isUnsettled(undo));
}

/** The undo of a step that is gone may still be running, and would take what a new one makes. False if none is. */
export function finishReplacedUndo(state: RunState): boolean {
  const undo =
    state.replaced &&
    state.undos.findLast((each) => each.resumes !== undefined && !isListed(state, each.node));
  if (!undo) return false;
  const step = stepOf(state, undo.node);
  if (!step.settling) startUndo(state, undo);
  return (step.settling = true);
}

/** Sees an interrupted undo through, or asks about one that failed. False if the step has neither. */
export function settleUndo(state: RunState, step: StepState): boolean {
  const undo = unsettledUndo(state, step);
  if (!undo) return false;
  step.settling = true;
  if (undo.resumes !== undefined) startUndo(state, undo);
  else {
    const { action, scope } = undo.call;
    // Two executions of a step differ only in these.
    const read = [...scope.steps, ...(scope.item ? [{ id: 'item', output: scope.item }] : [])];
    const values = Object.fromEntries(read.map(({ id, output }) => [id, output?.output ?? null]));
    openGate(state, {
      target: { kind: 'doubt', about: 'undo', undo: undo.id },
      step: stepOf(state, undo.step).aside ? step.id : undo.step,
      message:
        `The undo of ${undo.step} failed, so nobody knows what is left of its effect. Look, then say whether the undo happened, is to be tried again, or the effect stands and is kept.\n${undo.error?.message ?? ''}`.trim(),
      subject: { about: 'undo', undo: action.type === 'bash' ? action.command : null, values },
    });
  }
  return true;
}

export function undoAnswered(state: RunState, undo: Undo, outcome: 'happened' | 'retry' | 'keep'): void {
  if (outcome === 'happened') return undone(state, undo);
  if (outcome === 'retry') return startUndo(state, undo);
  Object.assign(undo, { failed: undefined, error: undefined });
  const { work, lastOutput } = stepOf(state, undo.step);
  // It had completed, and failed only because nobody would say what its undo had left.
  if (lastOutput && work?.undo === undo.id) work.checksOnly = true;
  delete stepOf(state, undo.node).settling;
  emit(state, { type: 'undo.waived', step: undo.step, earlier: isEarlier(stepOf(state, undo.step), undo) });
  state.unreviewed = true;
}

/** What the run's last error must add about effects that it could not undo. */
export function undoReport(state: RunState): string {
  const failed = state.undos.filter(isUnsettled).reverse();
  const notRun = state.undos.filter((undo) => undo.triedIn === state.epoch && !isUnsettled(undo)).reverse();
  const names = (undos: Undo[]): string => [...new Set(undos.map(({ step }) => step))].join(', ');
  const left = hasHadTurn(state) ? [] : state.undos.filter((undo) => !isUnsettled(undo));
  return [
    left.length > 0
      ? ` The undo of ${names(left)} did not run, so its effect stands. The run did not hold its key.`
      : '',
    failed.length > 0 ? ` The undo of ${names(failed)} failed, so check what is left of it.` : '',
    notRun.length > 0
      ? ` The undo of ${names(notRun)} did not run, so its effect stands. ${notRun[0]?.error?.message ?? ''}`
      : '',
  ].join('');
}
