import { durationMs } from '../../duration.js';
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
import { beginTry, complete, conditionOf, cutShort, fail, finishWork } from './end.js';
import { beginRound, retryGroup } from './repeat.js';
import { durationMsOf, type HowItWorks, kindOf } from './kinds.js';
import {
  childrenOf,
  dependenciesOf,
  failingAround,
  fansOut,
  isGroup,
  listOf,
  templateOf,
} from './nesting.js';
import { sleepUntil, takeEvent } from './timers.js';
import type { FlowStep, GroupStep } from '../../plan/schema.js';
import { parseTime, type Settings, unfilledSettings } from '../../plan/settings.js';
import { isOpener } from '../../plan/step-id.js';
import type { ComposeCall } from '../pure-calls.js';
import { failureInside, labelOf, resultOf, stepScope } from './results.js';

const EVENT_TIMEOUT = '7d';

/** Queues the next call of a running step. */
export function advance(state: RunState, step: StepState): void {
  if (step.held) {
    for (const id of step.held) requeue(state, callOf(state, id));
    delete step.held;
    return;
  }
  const { def, links } = nodeOf(state, step.node);
  // Only a migrated run has a step that began before its interrupted undo was seen through.
  const undo = step.settling && state.undos.findLast((undo) => undo.step === step.id);
  if (undo) return startUndo(state, undo);
  if (step.stage === 'prepare') {
    const when = conditionOf(state, step);
    const forEach = isItem(step) || isGroup(state, step) ? undefined : def.forEach;
    if (when !== undefined || forEach !== undefined)
      return send(state, step, 'prepare', {
        kind: 'prepare',
        scope: stepScope(state, step, 'before'),
        when,
        forEach,
      });
    step.stage = 'work';
  }
  const settings = step.settings || fansOut(state, step) ? undefined : unfilledSettings(def);
  if (settings)
    return send(state, step, 'prepare', { kind: 'prepare', scope: stepScope(state, step), settings });
  switch (step.stage) {
    case 'work':
      return startWork(state, step, kindOf(def).work);
    case 'check':
      return check(state, step);
    case 'gather':
      return gather(state, step);
    case 'wait':
      return endWait(state, step);
    case 'until':
      if (step.work?.output.unknown && links.checksOwnOutput) return askForOutput(state, step, 'Its loop');
      return send(state, step, 'until', {
        kind: 'prepare',
        scope: stepScope(state, step, 'after'),
        when: def.until,
      });
    case 'repeat':
    case 'retry':
      if (state.halt || failingAround(state, step.id)) return cutShort(state, step);
      if (step.stage === 'repeat') return beginRound(state, step);
      return isGroup(state, step) ? retryGroup(state, step) : beginTry(state, step);
  }
}

function startWork(state: RunState, step: StepState, work: HowItWorks): void {
  claimMigrated(state, step);
  if (state.epoch > 0) step.ranIn = stepOf(state, step.node).ranIn = state.epoch;
  switch (work.by) {
    case 'call':
      return send(state, step, work.label, workCall(state, step, work.action));
    case 'conversation':
      // Only `finally` gets this far in a run whose first snapshot was not taken.
      if (kindOf(work.def).isolated && state.files?.status !== 'open')
        return fail(state, step, {
          type: 'files_failed',
          message: 'It is to work in a copy, and the run has no snapshot to make one from.',
        });
      return advanceAgent(state, step, work.def);
    case 'gate': {
      // The gate opens once an activity has filled in its message.
      const message = work.message ?? `Approve ${step.id}?`;
      return send(state, step, 'prepare', { kind: 'prepare', scope: stepScope(state, step), message });
    }
    case 'report': {
      const parts = dependenciesOf(state, step).map((id) => partOf(state, id));
      return compose(state, step, 'merge', { as: 'merge', parts });
    }
    case 'expression':
      return compose(state, step, 'value', {
        as: 'expression',
        source: work.source,
        scope: stepScope(state, step),
      });
    case 'waiting':
      return startWait(state, step);
    case 'steps':
      return isOpener(step.id) ? openGroup(state, step, work.def) : closeGroup(state, step, work.def);
  }
}

function openGroup(state: RunState, opener: StepState, def: GroupStep | FlowStep): void {
  if (def.type === 'group') return finishWork(state, opener, { output: null });
  const [given, declared] = [def.inputs ?? {}, def.definition?.inputs];
  compose(state, opener, 'inputs', { as: 'inputs', given, declared, scope: stepScope(state, opener) });
}

/** All its steps have ended. */
function closeGroup(state: RunState, group: StepState, def: GroupStep | FlowStep): void {
  if (group.groups) return gather(state, group);
  const error = failureInside(state, group);
  if (error) return fail(state, group, error);
  const children = childrenOf(state, group);
  if (failingAround(state, group.id) && children.some(({ status }) => status !== 'completed'))
    return cutShort(state, group);
  const template = templateOf(def);
  if (template !== undefined)
    return compose(state, group, 'output', {
      as: 'template',
      template,
      scope: stepScope(state, group, 'inside'),
    });
  const last = children.at(-1);
  finishWork(state, group, (last?.status === 'completed' && last.work?.output) || { output: null });
}

function startWait(state: RunState, step: StepState): void {
  const { def } = nodeOf(state, step.node);
  const { time, event }: Settings = { ...def, ...step.settings };
  if (event !== undefined) takeEvent(state, step, event);
  else delete step.event;
  if (step.event) return endWait(state, step);
  if (failingAround(state, step.id)) return cutShort(state, step);
  const waitMs =
    durationMsOf(def, step, event === undefined ? 'duration' : 'timeout') ?? durationMs(EVENT_TIMEOUT);
  sleepUntil(
    state,
    step,
    'wait',
    (time === undefined ? undefined : parseTime(time)) ?? state.nowMs + waitMs,
    event,
  );
}

function endWait(state: RunState, step: StepState): void {
  if (step.event) return compose(state, step, 'event', { as: 'value', value: step.event.data });
  const { event, timeout = EVENT_TIMEOUT }: Settings = { ...nodeOf(state, step.node).def, ...step.settings };
  if (event === undefined) return finishWork(state, step, { output: null });
  fail(state, step, { type: 'timeout', message: `The event "${event}" did not come within ${timeout}.` });
}

/** A fan-out that failed has no list, so a merge gets its items one by one. */
function partOf(state: RunState, id: string): StepResult & { items?: StepResult[] } {
  const step = stepOf(state, id);
  const result = resultOf(state, id);
  if (step.status !== 'failed' || !(step.items ?? step.groups)) return result;
  return { ...result, items: listOf(state, step).map((item) => resultOf(state, item.id)) };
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
  const error = failureInside(state, step);
  if (error) return fail(state, step, error);
  const items = listOf(state, step);
  if (failingAround(state, step.id) && items.some(({ item, status }) => item && status !== 'completed'))
    return cutShort(state, step);
  const parts = items.map(({ id }) => resultOf(state, id));
  if (parts.some(({ output }) => output?.unknown)) return finishWork(state, step, UNKNOWN_OUTPUT);
  compose(state, step, 'gather', { as: 'list', parts });
}

function compose(state: RunState, step: StepState, what: string, shape: ComposeCall['shape']): void {
  send(state, step, what, { kind: 'compose', shape });
}

function send(
  state: RunState,
  step: StepState,
  what: string,
  request: CallRequest<'prepare' | 'compose' | 'tool'>,
): void {
  enqueue(state, { of: 'step', step: step.id }, `${labelOf(state, step)}: ${what}`, request);
}
