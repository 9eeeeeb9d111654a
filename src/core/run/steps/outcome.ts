import { repair } from '../agent/step.js';
import type { Done, Failed, Outcome, ToolCall } from '../call.js';
import { termsOf, whyUnreachable } from '../gates/approval.js';
import { openGate } from '../gates/gate.js';
import { interrupt } from '../redo/interrupted.js';
import { emit, nodeOf, type RunState } from '../state.js';
import type { StepState } from '../step-state.js';
import { unsettledBy } from './calls.js';
import { announceStart, awaitsCondition, complete, cutShort, fail, finishWork, skip } from './end.js';
import { expand } from './items.js';
import { listGroups } from './group-items.js';
import { failingAround } from './nesting.js';
import { endRound } from './repeat.js';
import { isOpener } from '../../plan/step-id.js';
import { kindOf, durationMsOf } from './kinds.js';
import { wake } from './slots.js';

/** Its condition, its items or its gate's message have been worked out. */
export function stepPrepared(state: RunState, step: StepState, outcome: Outcome<'prepare'>): void {
  if (outcome.kind === 'ready' && outcome.settings) {
    step.settings = outcome.settings;
    return wake(state, step);
  }
  if (step.stage === 'until' && outcome.kind !== 'failed')
    return outcome.kind === 'ready' ? complete(state, step) : endRound(state, step);
  const runs = outcome.kind === 'ready' || outcome.kind === 'items';
  if (runs && awaitsCondition(state, step)) announceStart(state, step);
  switch (outcome.kind) {
    case 'failed':
      return fail(state, step, outcome.error);
    case 'skipped':
      return skip(state, step, conditionIsFalse(state, step));
    case 'items':
      if (isOpener(step.id)) return listGroups(state, step, outcome.items);
      return expand(state, step, outcome.items, conditionIsFalse(state, step));
    case 'ready':
      if (outcome.message !== undefined) return ask(state, step, outcome.message);
      step.stage = 'work';
      return wake(state, step);
  }
}

export function stepWorked(state: RunState, step: StepState, outcome: Done | Failed): void {
  if (outcome.kind === 'done') finishWork(state, step, outcome.output, outcome.journal);
  else fail(state, step, outcome.error);
}

export function stepToolCallEnded(
  state: RunState,
  step: StepState,
  request: ToolCall,
  outcome: Done | Failed,
): void {
  if (request.role === 'check') return stepChecked(state, step, outcome);
  if (outcome.kind === 'failed' && outcome.unsettled) interrupt(state, step, request);
  else if (outcome.kind === 'failed' && unsettledBy(request, outcome) === undefined) {
    delete step.interrupted;
    delete step.resumes;
  }
  stepWorked(state, step, outcome);
}

export function stepChecked(state: RunState, step: StepState, outcome: Done | Failed): void {
  if (outcome.check) emit(state, { type: 'check.ended', step: step.id, check: outcome.check });
  if (outcome.kind === 'done') {
    step.checksPassed++;
    wake(state, step);
  } else if (!repair(state, step, outcome.error)) fail(state, step, outcome.error);
}

function conditionIsFalse(state: RunState, step: StepState): string {
  return `its condition is false: ${nodeOf(state, step.node).def.when ?? ''}`;
}

function ask(state: RunState, step: StepState, message: string): void {
  if (failingAround(state, step.id)) return cutShort(state, step);
  const { def } = nodeOf(state, step.node);
  const { work } = kindOf(def);
  const terms = termsOf(state, work.by === 'gate' ? work.rules : {});
  const unreachable = whyUnreachable(terms);
  if (unreachable !== undefined) return fail(state, step, { type: 'rejected', message: unreachable });
  openGate(state, {
    target: { kind: 'approval', step: step.id },
    step: step.id,
    message,
    subject: {},
    ...terms,
    timeoutMs: durationMsOf(def, step, 'timeout'),
  });
}
