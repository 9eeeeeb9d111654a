import { writeJson } from '../../core/json-text.js';
import { canonical, own } from '../../core/json.js';
import type { NamedResult, PendingInput } from '../../core/run/agent/conversation.js';
import { CallFailure } from '../../core/run/call.js';
import type { Message, ToolMessage, ToolRequest } from '../../models/contract.js';
import { isEdit } from '../../models/edits.js';
import { callsOf } from '../../models/parts.js';
import { digest } from '../../platform/store/store.js';
import type { Excerpts } from './excerpt.js';
import type { Memory, Transcript } from './transcript.js';

const WARN_AT_REPEATS = 3;
const STOP_AT_REPEATS = 5;
/** Every link of the transcript carries these. */
const REMEMBERED_CALLS = 15;

/** Turns what has happened since the last reply into messages. It changes the conversation's memory. */
export async function messagesFor(
  pending: PendingInput[],
  transcript: Transcript,
  excerpts: Excerpts,
): Promise<Message[]> {
  const messages: Message[] = [];
  for (const item of pending) {
    if (item.of === 'results') messages.push(...(await resultsOf(item.results, transcript, excerpts)));
    else if (item.of !== 'task') messages.push({ role: 'user', content: await sentence(item, excerpts) });
    if (item.of !== 'results') transcript.memory.corrections = 0;
  }
  return messages;
}

export async function sentence(
  item: Exclude<PendingInput, { of: 'task' | 'results' }>,
  excerpts: Excerpts,
): Promise<string> {
  switch (item.of) {
    case 'failed_check':
      if (item.error.type === 'conflict') return `${item.error.message}\n\nThen finish again.`;
      return `Your work is not done yet. ${await excerpts.error(item.error)}\n\nMend the cause, not the check. Then finish again.`;
    case 'answer':
      return item.text;
    case 'plan_comment':
      return `The user sent your plan back, and none of it has run. Submit another. Their comment:\n${item.text}`;
    case 'steering':
      return `The user adds:\n${item.text}`;
  }
}

/** Exactly one result for each call of the last reply, in the order of the calls. */
async function resultsOf(
  results: NamedResult[],
  { messages, memory }: Transcript,
  excerpts: Excerpts,
): Promise<ToolMessage[]> {
  const reply = messages.findLast((message) => message.role === 'assistant');
  const calls = reply ? callsOf(reply) : [];
  const answered = memory.answered.splice(0);
  const shown: ToolMessage[] = [];
  for (const call of calls) {
    const result = results.find(({ id }) => id === call.id);
    if (!result) {
      shown.push(...answered.filter(({ id }) => id === call.id));
      continue;
    }
    const edited =
      result.edited === undefined
        ? ''
        : `A person changed the arguments to ${excerpts.text(writeJson(result.edited), 2 * calls.length)}\n`;
    const text =
      'error' in result
        ? `Error (${result.error.type}): ${await excerpts.error(result.error, calls.length)}`
        : await excerpts.of(result.output, calls.length, { exact: true });
    shown.push(
      counted(memory, call, {
        role: 'tool',
        id: call.id,
        name: call.name,
        text: edited + (text || (call.name === 'bash' ? '(no output; exit status 0)' : '(no output)')),
        isError: 'error' in result || undefined,
      }),
    );
  }
  return shown;
}

/** Notices a model that goes in circles: it is warned first, and stopped if the call that it repeats fails. */
export function counted(memory: Memory, call: ToolRequest, result: ToolMessage): ToolMessage {
  // Times and addresses change from one failure to the next, and are no progress.
  const key = digest(
    canonical([
      call.name,
      call.args ?? call.raw ?? null,
      result.isError ? result.text.replace(/\b[0-9a-f]{32}\b|\d+/g, '') : result.text,
    ]),
    10,
  );
  const count = (own(memory.repeats, key) ?? 0) + 1;
  if (!result.isError && isEdit(call.name, call.args, [])) memory.repeats = {};
  memory.repeats = Object.fromEntries([
    ...Object.entries(memory.repeats).slice(-REMEMBERED_CALLS),
    [key, count],
  ]);
  if (result.isError && count >= STOP_AT_REPEATS) {
    const message = `The model made the same failing call of ${call.name} ${count} times. ${result.text.slice(0, 2000)}`;
    throw new CallFailure('no_progress', message);
  }
  if (count !== WARN_AT_REPEATS) return result;
  return {
    ...result,
    text: `${result.text}\n[This is the third time that this call gave this result. Try something else, or finish.]`,
  };
}
