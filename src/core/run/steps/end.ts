import { canonical, own } from '../../json.js';
import type { Output, RunError } from '../../view/schema.js';
import { stopBackground } from '../agent/background.js';
import type { Done } from '../call.js';
import {
  askAboutAttempt,
  attemptModel,
  attemptsOf,
  checksOf,
  discardCopy,
  goalAgent,
} from '../files/step-copy.js';
import { wasAborted } from '../halt.js';
import { dropConversation } from '../planning/steering.js';
import { observe, planFailed } from '../planning/triggers.js';
import { recordWork } from '../redo/record.js';
import type { Step } from '../../plan/schema.js';
import { indexOf, isInside, isOpener, shownAs } from '../../plan/step-id.js';
import { emit, hasEnded, isItem, nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { markEnded, markSkipped, propagate } from './graph.js';
import { durationMsOf, kindOf } from './kinds.js';
import {
  childrenOf,
  failingAround,
  fansOut,
  isGroup,
  listOf,
  loopHolderOf,
  loops,
  openAncestors,
  roundOf,
} from './nesting.js';
import { freeSlot, wake } from './slots.js';
import { sleepUntil } from './timers.js';
import { moveWindow } from './window.js';
import { endGate } from '../gates/gate.js';

const HOUR_MS = 3_600_000;

/** The step's own work succeeded. From here on it can be undone, and its checks are next. */
export function finishWork(
  state: RunState,
  step: StepState,
  output: Output,
  journal?: Done['journal'],
): void {
  recordWork(state, step, {
    output,
    ...journal,
    doneIn: (step.items ? state.epoch : step.ranIn) || undefined,
  });
  if (fansOut(state, step) || isOpener(step.id) || checksOf(state, step).length === 0)
    return complete(state, step);
  step.stage = 'check';
  step.checksPassed = 0;
  wake(state, step);
}

export function complete(state: RunState, step: StepState): void {
  const { work, lastOutput } = step;
  if (step.id !== goalAgent(state)) dropConversation(state, step.id);
  delete step.failedTry;
  if (work && loops(state, step) && step.stage !== 'until') {
    // Whatever stops the run from here on, this round's work is done.
    work.checksOnly = true;
    step.stage = 'until';
    freeSlot(state, step);
    return wake(state, step);
  }
  delete work?.checksOnly;
  if (lastOutput && !lastOutput.unknown && canonical(lastOutput) !== canonical(work?.output ?? null))
    step.changedIn = state.epoch;
  delete step.lastOutput;
  const parts = isGroup(state, step) ? childrenOf(state, step) : listOf(state, step);
  const { keptIn, missing } = loopHolderOf(state, step).loop ?? {};
  const keptRounds = (keptIn ?? missing) !== undefined;
  if (work && (keptRounds || ranOnOldReport(state, step) || parts.some((part) => part.work?.stale)))
    work.stale = true;
  markEnded(state, step, 'completed');
  emit(state, { type: 'step.completed', step: step.id, output: null, ...work?.output, stale: work?.stale });
  report(state, step);
}

/** A merge that it reads was reopened while it ran. */
function ranOnOldReport(state: RunState, { node }: StepState): boolean {
  const { startedOn = [] } = stepOf(state, node);
  return startedOn.some(({ id }) => kindOf(nodeOf(state, id).def).work.by === 'report');
}

export function skip(state: RunState, step: StepState, reason: string): void {
  if (step.lastOutput) step.changedIn = state.epoch;
  markSkipped(state, step, reason);
  report(state, step);
}

export function cancel(state: RunState, step: StepState): void {
  markEnded(state, step, 'cancelled');
  emit(state, { type: 'step.cancelled', step: step.id });
}

/** It was under way in a group or a list that has failed, and goes no further. */
export function cutShort(state: RunState, step: StepState): void {
  cancel(state, step);
  report(state, step);
}

/** Another try would meet the same answer, or overrule a person. */
const FINAL: ReadonlySet<RunError['type']> = new Set([
  'rejected',
  'in_doubt',
  'denied',
  'bad_reference',
  'bad_condition',
  'invalid_arguments',
  'item_failed',
  'max_iterations',
  'limit_exceeded',
  'model_unavailable',
  'files_failed',
]);

export function fail(state: RunState, step: StepState, cause: RunError): void {
  if (wasAborted(state, cause)) return cancel(state, step);
  const { def } = nodeOf(state, step.node);
  const error = { ...cause, step: shownAs(step.id) };
  const conversation = own(state.conversations, step.id);
  // Once a model is there again, or the disk has room, a retry goes on with the same conversation.
  if (error.type !== 'model_unavailable' && error.type !== 'files_failed') {
    if (conversation) step.failedTry = { copy: conversation.copy?.name, error };
    discardCopy(state, step);
    dropConversation(state, step.id);
  } else stopBackground(state, step.id);
  const attempts = attemptsOf(state, step);
  // The same model would be blocked again, though the next attempt's may not be.
  const retries = error.type === 'blocked' ? 0 : (def.retries ?? 0);
  const further = retries + (attempts ? attempts.length - 1 : 0);
  const isStopping = state.halt !== null || failingAround(state, step.id) !== undefined;
  if (step.failures++ >= further || FINAL.has(error.type) || isStopping || step.groups)
    return failForGood(state, step, error);
  emit(state, { type: 'step.retried', step: step.id, error, model: attemptModel({ attempts }, step) });
  if (attempts && conversation?.outside) return askAboutAttempt(state, step, error);
  const waitMs = backoffMs(def, step, error);
  if (waitMs === 0 && !isGroup(state, step)) return beginTry(state, step);
  sleepUntil(state, step, 'retry', state.nowMs + waitMs);
}

/** It doubles up to an hour. A server's own word wins, up to a day. */
function backoffMs(def: Step, step: StepState, { retryAfterMs }: RunError): number {
  if (retryAfterMs !== undefined) return Math.min(retryAfterMs, 24 * HOUR_MS);
  const firstMs = durationMsOf(def, step, 'backoff') ?? 0;
  return Math.min(firstMs * 2 ** (step.failures - 1), Math.max(firstMs, HOUR_MS));
}

export function failForGood(state: RunState, step: StepState, cause: RunError): void {
  const error = { ...cause, step: shownAs(step.id) };
  step.error = error;
  delete step.settling;
  markEnded(state, step, 'failed');
  emit(state, { type: 'step.failed', step: step.id, error });
  const [parent] = openAncestors(state, step.id);
  const group = stepOf(state, shownAs(step.id));
  if (isOpener(step.id)) {
    if (!hasEnded(group)) failForGood(state, group, error);
  } else if (parent && indexOf(step.id) !== undefined) {
    if (nodeOf(state, parent.node).def.failFast) stopInside(state, parent, error);
  } else if (!isItem(step) && nodeOf(state, step.node).def.required !== false) {
    if (parent) stopInside(state, parent, error);
    else if (state.cleanUp) state.cleanUp.error ??= error;
    else planFailed(state, 'step_failed', error);
  }
  report(state, step);
}

/** Nothing more starts in a group or a list. What runs there finishes, but what only sleeps or awaits approval ends now. */
function stopInside(state: RunState, parent: StepState, error: RunError): void {
  if (parent.failing) return;
  parent.failing = error;
  const gates = Object.values(state.gates).flatMap((gate) =>
    gate.target.kind === 'approval' && isInside(gate.target.step, parent.id)
      ? [{ gate, step: gate.target.step }]
      : [],
  );
  for (const { gate } of gates) endGate(state, gate, 'closed');
  const sleeping = (state.timers ?? []).filter(({ step }) => isInside(step, parent.id));
  for (const { step } of [...gates, ...sleeping]) cutShort(state, stepOf(state, step));
}

/** A `once` call that succeeded is never made again: only its checks are. */
export function beginTry(state: RunState, step: StepState): void {
  step.try++;
  step.checksPassed = 0;
  // A group's steps may have run again since, so it looks at them anew.
  step.stage = goesOnToChecks(step) && !isGroup(state, step) ? 'check' : 'prepare';
  delete step.work?.checksOnly;
  delete step.settings;
  delete step.checksApproved;
  delete step.incidental;
  if (!awaitsCondition(state, step)) announceStart(state, step);
  wake(state, step);
}

export function goesOnToChecks({ work }: StepState): boolean {
  return work?.effect === 'once' || work?.checksOnly === true;
}

/** Such a step is not shown as started until its condition has held. */
export function awaitsCondition(state: RunState, step: StepState): boolean {
  return step.stage === 'prepare' && conditionOf(state, step) !== undefined;
}

/** A step's `when` is asked before its first round, and a group's by its opener. */
export function conditionOf(state: RunState, step: StepState): string | undefined {
  return isItem(step) || step.loop || isGroup(state, step) ? undefined : nodeOf(state, step.node).def.when;
}

export function announceStart(state: RunState, step: StepState): void {
  if (isGroup(state, step)) return;
  const round = roundOf(state, stepOf(state, shownAs(step.id)));
  emit(state, { type: 'step.started', step: step.id, try: step.try, round });
}

function report(state: RunState, step: StepState): void {
  if (step.id === step.node) {
    observe(state, step);
    return propagate(state, [step.id]);
  }
  const parent = stepOf(state, step.node);
  moveWindow(state, step);
  if (parent.items && --parent.items.open === 0) wake(state, parent);
}
