// A tool call that a model asked for: the rights that it runs with, and the doubt that it leaves if it is interrupted.
import { isObject, own } from '../../json.js';
import { LONGEST_COMMAND_SECONDS } from '../../limits.js';
import type { Call, Done, Failed, ToolCall } from '../call.js';
import { openGate } from '../gates/gate.js';
import { nodeOf, type RunState, stepOf } from '../state.js';
import { COMMAND_TIMEOUT_MS, unsettledBy } from '../steps/calls.js';
import { kindOf, durationMsOf } from '../steps/kinds.js';
import { scopeOf } from '../steps/results.js';
import type { Conversation, QuoteCall, ToolUse } from './conversation.js';
import type { ListenCall } from './listen-call.js';

/** An outside agent's conversation has two tools. One starts it, and the other judges a call that it wants to make. */
export const START = 'start';
export const PERMIT = 'permit';

/** An outside agent reports its calls itself. */
export function isShown({ agent }: Conversation, { tool }: ToolUse): boolean {
  return agent === undefined || tool === START;
}

/** Its calls have the time that those of Belay's own agent have. */
export function listenCallFor(
  state: RunState,
  { id, position }: Conversation,
  agent: string,
  { opening, overflowed, ...quote }: QuoteCall,
): ListenCall {
  const step = stepOf(state, id);
  const timeoutMs = durationMsOf(nodeOf(state, step.node).def, step, 'timeout') ?? COMMAND_TIMEOUT_MS;
  return { ...quote, kind: 'listen', agent, step: id, conversation: position, timeoutMs };
}

export function toolCallFor(
  state: RunState,
  conversation: Conversation,
  { tool, args, fingerprint, reads }: ToolUse,
  position: string,
): ToolCall {
  const step = conversation.for === 'agent' ? stepOf(state, conversation.id) : undefined;
  const def = step && nodeOf(state, step.node).def;
  return {
    kind: 'tool',
    position,
    // The same call under a new id takes over the doubt of the one that was interrupted.
    resumes: own(state.unsettledUses, fingerprint),
    step: step?.id ?? null,
    role: 'agent',
    folder: state.spec.workspace,
    copy: conversation.copy,
    session: conversation.position,
    agent: conversation.agent,
    approved: tool === START ? conversation.startApproved?.slice() : undefined,
    reads: reads || undefined,
    action: { type: 'use', tool, args },
    scope: scopeOf(state, []),
    author: 'model',
    reader:
      def?.type === 'agent' && (def.tools?.includes('read_file') ?? true) ? conversation.position : undefined,
    readonly: def && kindOf(def).modelWrites ? undefined : true,
    scratch: conversation.for === 'planner' || undefined,
    timeoutMs:
      (def && durationMsOf(def, step, 'timeout')) ?? Math.max(COMMAND_TIMEOUT_MS, askedMs(tool, args)),
  };
}

/** The `timeout` of a command, which may exceed the default where its step sets no limit. */
function askedMs(tool: string, { output }: ToolUse['args']): number {
  const seconds = tool === 'bash' && isObject(output) ? Number(output.timeout) : 0;
  return seconds > 0 ? Math.ceil(Math.min(seconds, LONGEST_COMMAND_SECONDS) * 1000) : 0;
}

/** The question counts as an open call, so a run that stops meanwhile asks it again when it is retried. */
export function askUser(state: RunState, conversation: Conversation, use: string, message: string): void {
  const step = conversation.id;
  conversation.open++;
  openGate(state, { target: { kind: 'question', agent: { step, use } }, step, message, subject: {} });
}

/** Keeps the position of a call that may have taken effect, and returns it, or ends the doubt that it held. */
export function noteDoubt(
  state: RunState,
  { request, edited }: Call<'tool'>,
  use: ToolUse,
  outcome: Done | Failed,
): string | undefined {
  const unsettled = outcome.kind === 'failed' ? unsettledBy(request, outcome) : undefined;
  // Only the call that holds a doubt ends it, and with other arguments it is another call.
  const holds = own(state.unsettledUses, use.fingerprint) === (request.resumes ?? request.position);
  if (unsettled !== undefined) state.unsettledUses[use.fingerprint] = unsettled;
  else if (holds && edited === undefined) delete state.unsettledUses[use.fingerprint];
  return unsettled;
}
