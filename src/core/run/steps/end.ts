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
import { emit, isItem, nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { itemIds, markEnded, markSkipped, propagate } from './graph.js';
import { kindOf } from './kinds.js';
import { wake } from './slots.js';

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
  if (step.items || checksOf(state, step).length === 0) return complete(state, step);
  step.stage = 'check';
  step.checksPassed = 0;
  wake(state, step);
}

export function complete(state: RunState, step: StepState): void {
  const { work, lastOutput } = step;
  if (step.id !== goalAgent(state)) dropConversation(state, step.id);
  delete step.failedTry;
  if (lastOutput && !lastOutput.unknown && canonical(lastOutput) !== canonical(work?.output ?? null))
    step.changedIn = state.epoch;
  delete step.lastOutput;
  if (work && (ranOnOldReport(state, step) || itemIds(step).some((id) => stepOf(state, id).work?.stale)))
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

/** Another try would meet the same answer, or overrule a person. */
const FINAL: ReadonlySet<RunError['type']> = new Set([
  'rejected',
  'in_doubt',
  'denied',
  'bad_reference',
  'bad_condition',
  'invalid_arguments',
  'item_failed',
  'limit_exceeded',
  'model_unavailable',
  'files_failed',
]);

export function fail(state: RunState, step: StepState, cause: RunError): void {
  if (wasAborted(state, cause)) return cancel(state, step);
  const { def } = nodeOf(state, step.node);
  const error = { ...cause, step: step.id };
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
  if (step.failures++ < further && !FINAL.has(error.type) && !state.halt) {
    emit(state, { type: 'step.retried', step: step.id, error, model: attemptModel({ attempts }, step) });
    return attempts && conversation?.outside ? askAboutAttempt(state, step, error) : beginTry(state, step);
  }
  failForGood(state, step, error);
}

export function failForGood(state: RunState, step: StepState, cause: RunError): void {
  const error = { ...cause, step: step.id };
  step.error = error;
  delete step.settling;
  markEnded(state, step, 'failed');
  emit(state, { type: 'step.failed', step: step.id, error });
  if (step.id === step.node && nodeOf(state, step.node).def.required !== false)
    planFailed(state, 'step_failed', error);
  report(state, step);
}

/** A `once` call that succeeded is never made again: only its checks are. */
export function beginTry(state: RunState, step: StepState): void {
  step.try++;
  step.checksPassed = 0;
  step.stage = goesOnToChecks(step) ? 'check' : 'prepare';
  delete step.work?.checksOnly;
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
  return step.stage === 'prepare' && !isItem(step) && nodeOf(state, step.node).def.when !== undefined;
}

export function announceStart(state: RunState, step: StepState): void {
  emit(state, { type: 'step.started', step: step.id, try: step.try });
}

function report(state: RunState, step: StepState): void {
  if (step.id === step.node) {
    observe(state, step);
    return propagate(state, [step.id]);
  }
  const parent = stepOf(state, step.node);
  if (parent.items && --parent.items.open === 0) wake(state, parent);
}
