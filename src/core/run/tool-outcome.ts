import { conversationEnded } from './agent/ending.js';
import { handleToolResult } from './agent/turn.js';
import { type Asks, type Call, type Doubt, type Outcome, ownerStep } from './call.js';
import { noteTraces } from './files/snapshots.js';
import { openGate } from './gates/gate.js';
import { isRemembered } from './gates/remember.js';
import { requeue } from './queue.js';
import { interruptedResolved, noteUnsettledUse } from './redo/interrupted.js';
import { undoEnded, undoOf } from './redo/undo.js';
import type { GateTarget } from './gate-state.js';
import { type RunState, stepOf } from './state.js';
import { stepToolCallEnded } from './steps/outcome.js';
import { verified } from './verification.js';

/** The end of a command or a tool call, as its activity reports it or as a person decides it at a gate. */
export function toolCallEnded(state: RunState, call: Call<'tool'>, outcome: Outcome<'tool'>): void {
  noteTraces(state, call.request.step, outcome.traces);
  if (outcome.kind === 'doubt' || outcome.kind === 'asks') return holdAtGate(state, call, outcome);
  delete state.calls[call.id];
  const { owner, request } = call;
  switch (owner.of) {
    case 'step':
      return stepToolCallEnded(state, stepOf(state, owner.step), request, outcome);
    case 'undo':
      return undoEnded(state, undoOf(state, owner.undo), request, outcome);
    case 'interrupted':
      return interruptedResolved(state, stepOf(state, owner.step), outcome);
    case 'verification':
      return verified(state, outcome);
    case 'conversation':
      return conversationEnded(state, owner, handleToolResult(state, { ...call, owner }, outcome));
  }
}

/** The call stays in the state, to go on or to end when its gate is decided. */
function holdAtGate(state: RunState, call: Call<'tool'>, why: Doubt | Asks): void {
  if (call.stop)
    return toolCallEnded(state, call, { kind: 'failed', error: call.stop.error, unsettled: true });
  call.status = 'gated';
  state.calls[call.id] = call;
  // It was sent before the answer was remembered.
  if (why.kind === 'asks' && isRemembered(state, why.memory)) return requeue(state, call);
  if (why.kind === 'doubt') noteUnsettledUse(state, call);
  const target: GateTarget =
    why.kind === 'doubt'
      ? { kind: 'doubt', call: call.id, entry: why.entry }
      : { kind: 'tool', call: call.id, token: why.token, checks: why.checks, memory: why.memory };
  const owner = ownerStep(call);
  const step = owner !== null && stepOf(state, owner).aside ? stepOf(state, owner).node : owner;
  const offers = why.kind === 'asks' && { remembers: why.remembers, rule: why.rule };
  openGate(state, { target, step, message: why.message, subject: why.subject, ...offers });
}
