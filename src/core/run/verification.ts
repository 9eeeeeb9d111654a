import { own } from '../json.js';
import { clipLine } from '../text.js';
import type { Output } from '../view/schema.js';
import { ANSWER } from './agent/conversation.js';
import { nextTurn, openConversation } from './agent/turn.js';
import type { Done, Failed } from './call.js';
import { completeRun } from './ending.js';
import { startDelivery } from './files/delivery.js';
import { isIsolated, sendFilesCall } from './files/snapshots.js';
import { observations } from './planning/replanning.js';
import { isOnHold, planFailed } from './planning/triggers.js';
import { enqueue } from './queue.js';
import { knowsOutputs } from './redo/unknown.js';
import { type AdoptedPlan, emit, nodeOf, type RunState, setPhase, stepOf } from './state.js';
import { COMMAND_TIMEOUT_MS } from './steps/calls.js';
import { kindOf } from './steps/kinds.js';
import { resultOf, scopeOf } from './steps/results.js';

/** Every step has ended well: runs the next of the run's own checks, or makes its output. */
export function verify(state: RunState, plan: AdoptedPlan): void {
  const checks = [
    ...(plan.accept ?? []).map((command) => ({ command, author: plan.trust, reads: plan.reads })),
    ...state.spec.accept.map((command) => ({
      command,
      author: state.spec.origin ?? ('person' as const),
      reads: null,
    })),
  ];
  if (!knowsOutputs(state, plan.reads, "The plan's output or checks")) return;
  // The protected files are looked at before the checks, and again when the changes are summed up.
  const guards = checks.length > 0 && isIsolated(state) && state.spec.files?.isolate?.protect ? 1 : 0;
  if (state.checksPassed < guards) return sendFilesCall(state, { of: 'verification' }, { do: 'guard' });
  const check = checks[state.checksPassed - guards];
  if (check) {
    if (state.phase !== 'verifying') state.counts.tries++;
    setPhase(state, 'verifying');
    emit(state, { type: 'check.started', step: null, command: clipLine(check.command) });
    return void enqueue(state, { of: 'verification' }, `run check ${state.checksPassed - guards + 1}`, {
      kind: 'tool',
      position: `/${state.counts.tries}/check/${state.checksPassed}`,
      step: null,
      role: 'check',
      folder: state.spec.workspace,
      action: { type: 'bash', command: check.command, ...(check.reads && plan.env && { env: plan.env }) },
      scope: scopeOf(state, check.reads ?? []),
      author: check.author,
      effect: 'idempotent',
      timeoutMs: COMMAND_TIMEOUT_MS,
    });
  }
  if (plan.answer) return succeed(state, plan.answer);
  if (plan.output === undefined) return answer(state, plan);
  const shape = { as: 'template' as const, template: plan.output, scope: scopeOf(state, plan.reads) };
  enqueue(state, { of: 'output' }, 'output', { kind: 'compose', shape });
}

/** A model's plan gets an answer written from what its steps found, unless its one agent has given one. */
function answer(state: RunState, plan: AdoptedPlan): void {
  const [only = '', ...others] = plan.order;
  const answered =
    others.length === 0 &&
    plan.revision === 1 &&
    kindOf(nodeOf(state, only).def).work.by === 'conversation' &&
    stepOf(state, only).status === 'completed';
  if (plan.author !== 'model' || answered) return succeed(state, lastOutput(state));
  const { goal, context } = state.spec;
  const steps = observations(state);
  nextTurn(
    state,
    own(state.conversations, ANSWER) ??
      openConversation(state, ANSWER, {
        for: 'answer',
        goal,
        context,
        steps,
        rationale: plan.rationale,
        changed: state.files?.touched,
      }),
  );
}

export function lastOutput(state: RunState): Output | null {
  const last = state.plan?.order.at(-1);
  return last === undefined ? null : resultOf(state, last).output;
}

export function verified(state: RunState, outcome: Done | Failed): void {
  if (outcome.check) emit(state, { type: 'check.ended', step: null, check: outcome.check });
  if (outcome.kind === 'done') state.checksPassed++;
  else planFailed(state, 'check_failed', outcome.error);
}

export function succeed(state: RunState, output: Output | null): void {
  if (state.halt || (state.plan && isOnHold(state))) return;
  if (isIsolated(state)) startDelivery(state, output);
  else completeRun(state, output);
}
