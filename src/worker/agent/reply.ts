// What a model's reply comes to: a last word, a correction, or tool calls.
import { writeJson } from '../../core/json-text.js';
import { canonical, isObject } from '../../core/json.js';
import type { ModelCall, Next, ToolUse } from '../../core/run/agent/conversation.js';
import { CallFailure, type Sent } from '../../core/run/call.js';
import { subjectOf } from '../../core/view/activity.js';
import type {
  AssistantMessage,
  Message,
  ModelInfo,
  ModelReply,
  ToolMessage,
  ToolRequest,
} from '../../models/contract.js';
import { isEdit } from '../../models/edits.js';
import { callsOf, textOf, withCalls } from '../../models/parts.js';
import { putOutput } from '../../platform/store/outputs.js';
import { digest } from '../../platform/store/store.js';
import { analyseCommand, SKIMMED_CHARS } from '../../tools/shell/analyse.js';
import { clipMiddle, Excerpts } from './excerpt.js';
import { counted } from './pending-input.js';
import { READ_OUTPUT, readStoredOutput } from './read-output.js';
import { offersReadOutput, roomBytes, SHOWN_SHARE } from './request.js';
import { ROLES } from './roles/index.js';
import { type AgentDeps, type Correction, inconclusive } from './roles/role.js';
import { ASK_USER, FLAG_CHANGE, questionIn, said } from './roles/words.js';
import { append, type Transcript } from './transcript.js';

export const MOST_CORRECTIONS = 2;
const CUT_CALL_CHARS = 300;
const MOST_CALLS = 64;
/** A watcher that says nothing usable has not said that all is well, so the planner looks for itself. */
const NO_VERDICT: Next = {
  to: 'finish',
  output: { output: null },
  flag: 'The watcher gave no verdict on the newest results.',
};

interface Received {
  transcript: Transcript;
  reply: ModelReply;
  model: ModelInfo;
}

/** Adds a reply to the transcript, and works out what it asks for. */
export async function readReply(
  deps: AgentDeps,
  call: Sent<ModelCall>,
  received: Received,
): Promise<{ head: string; next: Next }> {
  const bucket = deps.store.run(call.run.id);
  const { transcript, reply } = received;
  const { frame, memory } = transcript;
  // The last call of a reply that was cut off may look whole, and mean something else.
  const whole = reply.finish === 'stop' || reply.finish === 'tool_calls';
  const calls = whole ? withOwnIds(callsOf(reply.message), transcript, call.position) : [];
  const message = withCalls(reply.message, calls);
  const messages: Message[] = [message];
  const finish = async (next: Next): Promise<{ head: string; next: Next }> => ({
    head: await append(bucket, { previous: call.quote.head, messages, memory }, deps),
    next,
  });

  const context = { bucket, transcript, rules: () => deps.rulesOf(call.run) };
  const verdict =
    whole || frame.for === 'watcher'
      ? (inconclusive(message, frame) ?? (await ROLES[frame.for].conclude(message, context)))
      : undefined;
  // Of a reply that is not whole, only a watcher's alarm counts.
  const conclusion = whole || (verdict?.to === 'finish' && verdict.flag) ? verdict : incomplete(received);
  if (conclusion) {
    const text = conclusion.to === 'correct' ? conclusion.error.message : 'Received.';
    const isError = conclusion.to === 'correct' || undefined;
    const isWord = (name: string): boolean => frame.words.some((word) => word.name === name);
    messages.push(
      ...calls.map(({ id, name }): ToolMessage => ({
        role: 'tool',
        id,
        name,
        text: isWord(name) ? text : 'Not run.',
        isError,
      })),
    );
    if (conclusion.to !== 'correct') return finish(conclusion);
    if (!calls.some(({ name }) => isWord(name))) messages.push({ role: 'user', content: text });
    if (memory.corrections++ < MOST_CORRECTIONS) return finish({ to: 'go_on' });
    return finish(frame.for === 'watcher' ? NO_VERDICT : { to: 'fail', error: conclusion.error });
  }

  if (frame.for === 'agent') memory.corrections = 0;
  memory.flag = said(message, FLAG_CHANGE.name, 'reason') ?? memory.flag;
  try {
    const uses = await sortCalls(deps, call, received, calls);
    if (uses.length > 0) return await finish({ to: 'use_tools', uses });
    messages.push(...memory.answered.splice(0));
    return await finish({ to: 'go_on' });
  } catch (error) {
    if (!(error instanceof CallFailure)) throw error;
    return finish({ to: 'fail', error: { type: error.type, message: error.message } });
  }
}

function incomplete({ reply, transcript }: Received): Correction {
  const type = transcript.frame.for === 'planner' ? 'invalid_plan' : 'invalid_output';
  const message =
    reply.finish === 'length'
      ? cutText(reply.message)
      : "The provider's filter stopped the reply, so nothing in it was used.";
  return { to: 'correct', error: { type, message } };
}

/** The model is not shown the calls of a cut reply again, so this names the one that it was writing. */
function cutText(message: AssistantMessage): string {
  const last = callsOf(message).at(-1);
  if (last) {
    const start = clipMiddle(last.raw ?? writeJson(last.args), CUT_CALL_CHARS);
    return `The reply was cut off at the output limit, in the call of ${clipMiddle(last.name, CUT_CALL_CHARS)} with ${start}\nNone of its calls was run. Make them again, and split a very long one into several.`;
  }
  return textOf(message).trim() === ''
    ? 'The reply was cut off at the output limit while you were still reasoning, so it held no answer. Reason more briefly, and then answer.'
    : 'The reply was cut off at the output limit, so nothing in it was used. Say it more briefly, or in several calls.';
}

/** Some servers give no id, or the same one twice. */
function withOwnIds(calls: ToolRequest[], { messages }: Transcript, position: string): ToolRequest[] {
  const taken = new Set(messages.flatMap((message) => (message.role === 'tool' ? [message.id] : [])));
  return calls.map((call, index) => {
    const id = call.id === '' || taken.has(call.id) ? digest(`${position}/${index}`, 9) : call.id;
    taken.add(id);
    return { ...call, id };
  });
}

/** Returns the calls that need a tool. The others are answered here, into the conversation's memory. */
async function sortCalls(
  deps: AgentDeps,
  call: Sent<ModelCall>,
  { transcript, model }: Received,
  calls: ToolRequest[],
): Promise<ToolUse[]> {
  const bucket = deps.store.run(call.run.id);
  const { frame, memory } = transcript;
  const excerpts = new Excerpts(bucket, (SHOWN_SHARE * roomBytes(model, memory.reported)) / calls.length);
  const effects = new Map((await deps.toolsOf(call.run)).map(({ name, effect }) => [name, effect]));
  const uses: ToolUse[] = [];
  for (const [index, request] of calls.entries()) {
    const { id, name, args } = request;
    const answer = (text: string, isError?: true): void =>
      void memory.answered.push(counted(memory, request, { role: 'tool', id, name, text, isError }));
    if (index >= MOST_CALLS) answer(`Not run: a reply may make ${MOST_CALLS} calls.`, true);
    else if (!isObject(args)) answer('Not run: the arguments are not a JSON object.', true);
    else if (name === READ_OUTPUT.name && offersReadOutput(transcript)) {
      const { text, isError } = await readStoredOutput(bucket, args, excerpts.share(1));
      answer(text, isError);
    } else if (frame.words.some((word) => word.name === name)) {
      const question = name === ASK_USER.name ? questionIn(args) : undefined;
      if (name === FLAG_CHANGE.name) answer('Noted.');
      else if (question === undefined) answer('Its text is missing.', true);
      else
        uses.push({
          id,
          tool: name,
          args: { output: {} },
          fingerprint: name,
          reads: false,
          edits: false,
          question,
        });
    } else if (!frame.tools.some((tool) => tool.name === name)) {
      answer(
        `There is no tool "${clipMiddle(name, 300)}" here. The tools are: ${frame.tools.map((tool) => tool.name).join(', ') || 'none'}.`,
        true,
      );
    } else {
      const reads =
        name === 'bash'
          ? typeof args.command === 'string' &&
            args.command.length <= SKIMMED_CHARS &&
            analyseCommand(args.command).readOnly
          : effects.get(name) === 'read';
      const edits = isEdit(name, args, deps.handoff.mutatingTools);
      uses.push({
        id,
        tool: name,
        args: await putOutput(bucket, args),
        fingerprint: digest(canonical([name, args]), 16),
        reads,
        edits,
        about: subjectOf(args),
      });
    }
  }
  return uses;
}
