import { own } from '../../json.js';
import { parseTemplate } from '../../plan/references.js';
import { nameOf } from '../../plan/step-id.js';
import type { ErrorType } from '../../view/schema.js';
import type { Action, Failed, ToolCall } from '../call.js';
import { nodeOf, type RunState } from '../state.js';
import type { StepState, Undo } from '../step-state.js';
import { commandBeside, kindOf, durationMsOf } from './kinds.js';
import { stepScope } from './results.js';

export const COMMAND_TIMEOUT_MS = 600_000;

/** After an interruption within the step's own `retries`, that very call is made again, and so is settled first. */
export function workCall(state: RunState, step: StepState, action: Action): ToolCall {
  const { effect, probe, probeOutput, accept } = nodeOf(state, step.node).def;
  const call = base(state, step, 'work');
  const checks = action.type === 'bash' ? accept : undefined;
  if (step.interrupted)
    return {
      ...step.interrupted.call,
      position: call.position,
      step: step.id,
      folder: call.folder,
      approved: undefined,
      checks,
    };
  return { ...call, action, effect, probe, probeOutput, checks, resumes: step.resumes };
}

export function checkCall(state: RunState, step: StepState, command: string): ToolCall {
  const call = base(state, step, 'check');
  const { def } = nodeOf(state, step.node);
  const position = `${call.position}/${step.checksPassed}`;
  const called = def.type === 'flow' ? def.definition : undefined;
  // A called flow's own checks come first, and see what it sees.
  if (step.checksPassed < (called?.accept?.length ?? 0)) {
    const action = { type: 'bash' as const, command, env: called?.env };
    return { ...call, position, action, scope: stepScope(state, step, 'inside'), effect: 'idempotent' };
  }
  const action = commandBeside(def, command);
  const { copy, position: session } = own(state.conversations, step.id) ?? {};
  return {
    ...call,
    position,
    action,
    effect: 'idempotent',
    copy,
    session,
    approved: step.checksApproved?.slice(),
  };
}

/** It keeps the values of this moment, but only those that it names, since every effect has one. */
export function undoCall(state: RunState, part: StepState, command: string): Undo['call'] {
  const action = commandBeside(nodeOf(state, part.node).def, command);
  const { position, step, scope, ...call } = base(state, part, 'undo');
  const roots = new Set(
    [command, action.cwd ?? '', ...Object.values(action.env ?? {})]
      .flatMap(parseTemplate)
      .map((part) => (typeof part === 'string' ? '' : part.root)),
  );
  const names = Object.entries(scope.named ?? {}).filter(([name]) => roots.has(name));
  const named = {
    ...scope,
    named: names.length > 0 ? Object.fromEntries(names) : undefined,
    inputs: roots.has('inputs') ? scope.inputs : { output: {} },
    item: roots.has('item') ? scope.item : undefined,
    steps: scope.steps.filter(({ id }) => roots.has(nameOf(id))),
  };
  return { ...call, action, scope: named, undoes: part.work?.entry };
}

/** Failures that come before the journal is read, and so say nothing about an earlier try. */
export const NOT_ATTEMPTED: ReadonlySet<ErrorType> = new Set([
  'denied',
  'rejected',
  'bad_reference',
  'unsupported_step',
  'invalid_arguments',
  'files_failed',
]);

/** The position whose effect is still unknown after this failure, if any. */
export function unsettledBy(request: ToolCall, { unsettled, error }: Failed): string | undefined {
  if (unsettled) return request.resumes ?? request.position;
  return NOT_ATTEMPTED.has(error.type) ? request.resumes : undefined;
}

function base(state: RunState, step: StepState, role: ToolCall['role']): Omit<ToolCall, 'action'> {
  const { def, author } = nodeOf(state, step.node);
  const ownTimeoutMs = kindOf(def).work.by === 'call' ? durationMsOf(def, step, 'timeout') : undefined;
  return {
    kind: 'tool',
    position: `${step.id}/${step.try}/${role}`,
    step: step.id,
    role,
    folder: state.spec.workspace,
    scope: stepScope(state, step, role === 'work' ? 'work' : 'after'),
    author,
    timeoutMs: ownTimeoutMs ?? COMMAND_TIMEOUT_MS,
  };
}
