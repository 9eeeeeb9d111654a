// What one request's messages say about its phase. latches.ts adds what earlier requests said.
import { type HandoffPhase, nextPhase } from '../../core/routing.js';
import type { Message, ModelRequest } from '../contract.js';
import { isEdit } from '../edits.js';
import { callsOf } from '../parts.js';
import { latestTask, openingOf, type Task, userTexts } from './tasks.js';

/** With no tools, these words show an agent's housekeeping. Without them, it may be a plain chat. */
const CHORE = /\b(titles?|summar(y|ies|i[sz]\w+)|compact\w*|condense|memor(y|ies)|new (\w+ )?topic)\b/i;
/** Some chores come with tools: to write their files, or to share the conversation's cache. */
const MEMORY_WRITER =
  /\bmemory[ -](extract|writ|consolidat|keep|updat)|\b(extract|write|consolidate|maintain|update|save|record)s? [^.\n]{0,40}\bmemor(y|ies)\b/i;
const CHORE_WITH_TOOLS = [
  /^CRITICAL: Respond with TEXT ONLY/,
  /^\[SUGGESTION MODE/,
  /^You are (now acting as|performing) [^.\n]{0,40}(memory|compaction)/i,
  /^Your task is to (create a detailed summary of|generate a [^.\n]{0,20}title)/,
];
const CHORE_CHARACTERS = 1000;

/** Whether the agent asks for itself, as for a title, a summary or its memory, as far as one request alone shows it. */
export function isSideRequest({ messages, tools }: Pick<ModelRequest, 'messages' | 'tools'>): boolean {
  const system = systemPromptOf(messages);
  const asks = userTexts(messages.findLast(({ role }) => role === 'user'));
  if (tools.length === 0)
    return [system, ...asks].some((text) => CHORE.test(text.slice(0, CHORE_CHARACTERS)));
  return (
    MEMORY_WRITER.test(openingOf(system)) ||
    asks.map(openingOf).some((text) => CHORE_WITH_TOOLS.some((pattern) => pattern.test(text)))
  );
}

export function systemPromptOf([first]: Message[]): string {
  return first?.role === 'system' ? first.text : '';
}

/** How far the latest task has come. The edits are looked for only on demand, since that parses commands. */
export interface Progress {
  task: Task;
  hasEdited(): boolean;
  hadEditedBefore(): boolean;
}

export function progressOf(messages: Message[], mutatingTools: string[]): Progress {
  const task = latestTask(messages);
  const holdsEdit = (some: Message[]): boolean =>
    some.findLast((message) => edits(message, mutatingTools)) !== undefined;
  return {
    task,
    hasEdited: () => holdsEdit(messages.slice(task.at + 1)),
    hadEditedBefore: () => holdsEdit(messages.slice(0, task.at + 1)),
  };
}

/** The phase that a latch would be in, had it seen a request after each reply to the latest task. */
export function phaseOfHistory(messages: Message[], mutatingTools: string[]): HandoffPhase {
  let phase: HandoffPhase = 'plan';
  for (const message of messages.slice(latestTask(messages).at + 1)) {
    if (message.role !== 'assistant') continue;
    const edit: boolean = phase === 'plan' && edits(message, mutatingTools);
    phase = nextPhase(phase, { edit });
  }
  return phase;
}

function edits(message: Message, mutatingTools: string[]): boolean {
  return (
    message.role === 'assistant' &&
    callsOf(message).some(({ name, args }) => isEdit(name, args, mutatingTools))
  );
}
