// An agent step that works in a copy of its own: its checks, its attempts, and the end of its copy.
import { own } from '../../json.js';
import type { AgentStep } from '../../plan/schema.js';
import type { RunError } from '../../view/schema.js';
import { backgroundOf, stopBackground } from '../agent/background.js';
import { openGate } from '../gates/gate.js';
import { nodeOf, type RunState } from '../state.js';
import type { StepState } from '../step-state.js';
import { kindOf } from '../steps/kinds.js';
import type { StepCopy } from './contract.js';
import { isIsolated, sendFilesCall } from './snapshots.js';

/** A command, or a look at the files. A merge looks at the protected files first. */
type StepCheck = string | { do: 'guard' | 'merge' } | { do: 'stop'; session: string };

/** What stands between a step's work and its completion, in order. */
export function checksOf(state: RunState, step: StepState): StepCheck[] {
  const { def } = nodeOf(state, step.node);
  const commands = [...((def.type === 'flow' && def.definition?.accept) || []), ...(def.accept ?? [])];
  const copy = copyOf(state, step);
  const guarded = kindOf(def).modelWrites && (copy?.protect ?? state.spec.files?.isolate?.protect);
  const guard: StepCheck[] = guarded ? [{ do: 'guard' }] : [];
  const session = backgroundOf(state, step.id);
  const stop: StepCheck[] = session === undefined ? [] : [{ do: 'stop', session }];
  return [
    ...(commands.length > 0 ? guard : []),
    ...commands,
    ...stop,
    ...(copy ? [{ do: 'merge' } as const] : guard),
  ];
}

export function copyOf(state: RunState, step: StepState): StepCopy | undefined {
  return own(state.conversations, step.id)?.copy;
}

/** The copy for a conversation that begins now. */
export function newCopy(step: StepState, { protect }: AgentStep): StepCopy {
  return {
    name: `${step.id}/${step.try}`,
    like: step.failures > 0 ? step.failedTry?.copy : undefined,
    protect,
  };
}

/** The model of the attempt that is next. Any `retries` repeat the last. */
export function attemptModel({ attempts }: Pick<AgentStep, 'attempts'>, step: StepState): AgentStep['model'] {
  return attempts?.[step.failures] ?? attempts?.at(-1);
}

export function attemptsOf(state: RunState, step: StepState): AgentStep['attempts'] {
  const { work } = kindOf(nodeOf(state, step.node).def);
  return work.by === 'conversation' && !step.items ? work.def.attempts : undefined;
}

export function discardCopy(state: RunState, step: StepState): void {
  const copy = copyOf(state, step);
  if (!copy) return stopBackground(state, step.id);
  const session = backgroundOf(state, step.id);
  sendFilesCall(state, { of: 'files' }, { do: 'discard', session }, { step: step.id, copy });
}

export function askAboutAttempt(state: RunState, step: StepState, error: RunError): void {
  const what = `An attempt of ${step.id} failed after it had acted outside its copy, and discarding the copy does not take that back.`;
  openGate(state, {
    target: { kind: 'doubt', about: 'attempt', step: step.id },
    step: step.id,
    message: `${what} The next attempt may do the same again. Start it?`,
    subject: { about: 'attempt', attempt: step.failures + 1, error: error.message },
  });
}

/** The one agent that an isolated goal was given to. Its conversation outlasts its step, to hear of changes. */
export function goalAgent(state: RunState): string | undefined {
  const { plan, spec } = state;
  const [only, other] = plan?.order ?? [];
  if (spec.goal === null || !isIsolated(state) || plan?.author !== 'person' || other !== undefined)
    return undefined;
  return only !== undefined && kindOf(nodeOf(state, only).def).takesWriteLock ? only : undefined;
}
