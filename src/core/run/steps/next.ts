import { clipLine } from '../../text.js';
import { advanceAgent } from '../agent/step.js';
import type { CallRequest } from '../call.js';
import { sendFilesCall } from '../files/snapshots.js';
import { checksOf, copyOf } from '../files/step-copy.js';
import { enqueue, requeue } from '../queue.js';
import { claimMigrated } from '../redo/interrupted.js';
import { startUndo } from '../redo/undo.js';
import { askForOutput } from '../redo/unknown.js';
import { type StepResult, UNKNOWN_OUTPUT } from '../scope.js';
import { callOf, emit, isItem, nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { checkCall, workCall } from './calls.js';
import { complete, fail, finishWork } from './end.js';
import { itemIds } from './graph.js';
import { type HowItWorks, kindOf } from './kinds.js';
import { describeItem, resultOf, stepScope } from './results.js';

/** Queues the next call of a running step. */
export function advance(state: RunState, step: StepState): void {
  if (step.held) {
    for (const id of step.held) requeue(state, callOf(state, id));
    delete step.held;
    return;
  }
  const { def } = nodeOf(state, step.node);
  // Only a migrated run has a step that began before its interrupted undo was seen through.
  const cutShort = step.settling && state.undos.findLast((undo) => undo.step === step.id);
  if (cutShort) return startUndo(state, cutShort);
  if (step.stage === 'prepare') {
    const { when, forEach } = def;
    if (!isItem(step) && (when !== undefined || forEach !== undefined)) {
      return send(state, step, 'prepare', { kind: 'prepare', scope: stepScope(state, step), when, forEach });
    }
    step.stage = 'work';
  }
  switch (step.stage) {
    case 'work':
      return startWork(state, step, kindOf(def).work);
    case 'check':
      return check(state, step);
    case 'gather':
      return gather(state, step);
  }
}

function startWork(state: RunState, step: StepState, work: HowItWorks): void {
  claimMigrated(state, step);
  if (state.epoch > 0) step.ranIn = stepOf(state, step.node).ranIn = state.epoch;
  switch (work.by) {
    case 'call':
      return send(state, step, work.label, workCall(state, step, work.action));
    case 'conversation':
      return advanceAgent(state, step, work.def);
    case 'gate': {
      // The gate opens once an activity has filled in its message.
      const message = work.message ?? `Approve ${step.id}?`;
      return send(state, step, 'prepare', { kind: 'prepare', scope: stepScope(state, step), message });
    }
    case 'report': {
      const parts = nodeOf(state, step.node).links.needs.map((id) => partOf(state, id));
      return send(state, step, 'merge', { kind: 'compose', shape: { as: 'merge', parts } });
    }
  }
}

/** A fan-out that failed has no list, so a merge gets its items one by one. */
function partOf(state: RunState, id: string): StepResult & { items?: StepResult[] } {
  const step = stepOf(state, id);
  const result = resultOf(state, id);
  if (step.status !== 'failed' || !step.items) return result;
  return { ...result, items: itemIds(step).map((item) => resultOf(state, item)) };
}

function check(state: RunState, step: StepState): void {
  const checks = checksOf(state, step);
  const command = checks[step.checksPassed];
  if (command === undefined) return complete(state, step);
  if (typeof command !== 'string')
    return sendFilesCall(state, { of: 'step', step: step.id }, command, {
      step: step.id,
      copy: copyOf(state, step),
    });
  if (step.work?.output.unknown && nodeOf(state, step.node).links.checksOwnOutput)
    return askForOutput(state, step, 'Its checks');
  const number = step.checksPassed + (typeof checks[0] === 'string' ? 1 : 0);
  emit(state, { type: 'check.started', step: step.id, command: clipLine(command) });
  send(state, step, `check ${number}`, checkCall(state, step, command));
}

function gather(state: RunState, step: StepState): void {
  const parts = itemIds(step).map((id) => resultOf(state, id));
  const failed = parts.filter((part) => part.error !== null);
  const first = failed[0];
  if (!first && parts.some(({ output }) => output?.unknown)) return finishWork(state, step, UNKNOWN_OUTPUT);
  if (!first?.error) return send(state, step, 'gather', { kind: 'compose', shape: { as: 'list', parts } });
  const value = describeItem(stepOf(state, first.id));
  const message = `${failed.length} of ${parts.length} items failed. ${first.id}, for ${value}: ${first.error.message}`;
  // These decide how the run stops, so they are not hidden behind the items.
  const grave = (['rejected', 'in_doubt', 'model_unavailable', 'files_failed'] as const).find((type) =>
    failed.some((part) => part.error?.type === type),
  );
  fail(state, step, { type: grave ?? 'item_failed', message });
}

function send(
  state: RunState,
  step: StepState,
  what: string,
  request: CallRequest<'prepare' | 'compose' | 'tool'>,
): void {
  enqueue(state, { of: 'step', step: step.id }, `${step.id}: ${what}`, request);
}
