import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { canonical } from '../core/json.js';
import type { Target } from './catalog.js';
import type {
  AssistantMessage,
  Message,
  ModelRequest,
  ReplyPart,
  Sealed,
  ToolMessage,
  UserMessage,
} from './contract.js';
import { callsOf, plainParts, textOf, withCalls } from './parts.js';

export type UserPart = Exclude<UserMessage['content'], string>[number];

/** A conversation in the one order that every provider accepts: each call is followed at once by its result. */
export type Turn =
  | { role: 'user'; parts: UserPart[] }
  | { role: 'assistant'; parts: ReplyPart[]; sealed?: Sealed; results: ToolMessage[] };

export interface History {
  system: string;
  turns: Turn[];
  /** The `prefix` of a reply to it. Both hashes are made on demand, so that neither need delay the request. */
  readonly prefix: string;
  /** That of its first reply, which therefore names the conversation. */
  readonly firstPrefix: string;
}

const NO_RESULT = { text: 'No result was recorded.', isError: true } as const;
const GO_ON: Turn = { role: 'user', parts: [{ text: 'Continue.' }] };
const NOTED: Turn = { role: 'assistant', parts: [{ type: 'text', text: 'Noted.' }], results: [] };

/**
 * Fits messages that any model may have written to the one that reads them now. A reply goes back as it
 * came if this model wrote it after this very prefix, and otherwise as plain text and calls.
 */
export function historyFor(
  { info, endpoint }: Target,
  { messages, tools }: Pick<ModelRequest, 'messages' | 'tools'>,
): History {
  const system: string[] = [];
  const turns: Turn[] = [];
  const answers = new Set<Message>();
  const ids = new Set<string>();
  const isMistral = endpoint.adapter === 'mistral' || info.family === 'mistral';
  const awaitsUser = (): boolean => {
    const last = turns.at(-1);
    return !last || (last.role === 'assistant' && last.results.length === 0);
  };

  function addUser(given: UserPart[]): void {
    const parts = given.filter((part) => !('text' in part) || part.text.trim() !== '');
    const last = turns.at(-1);
    if (parts.length === 0) return;
    if (last?.role === 'user') return void last.parts.push(...parts);
    // Mistral refuses a user's message straight after a tool's.
    if (isMistral && !awaitsUser()) turns.push(NOTED);
    turns.push({ role: 'user', parts });
  }

  const hash = createHash('sha256');
  let hashed = 0;
  let firstEnd = 0;
  let firstPrefix = '';
  /** Ends what the model is sent before a reply, and gives the number of its turns. */
  function closePrefix(): number {
    if (awaitsUser()) turns.push(GO_ON);
    firstEnd ||= turns.length;
    return turns.length;
  }

  /** `end` never falls from one call to the next. */
  function hashUpTo(end: number): string {
    if (hashed === 0 && end > firstEnd) hashUpTo(firstEnd);
    if (hashed === 0) hash.update(canonical(tools)).update(canonical(system));
    for (const turn of turns.slice(hashed, end)) hash.update(canonical(turn));
    hashed = end;
    const prefix = hash.copy().digest('hex').slice(0, 16);
    firstPrefix ||= prefix;
    return prefix;
  }

  function addAssistant(message: AssistantMessage, following: Message[]): void {
    if (textOf(message).trim() === '' && callsOf(message).length === 0) return;
    const isOwn = message.model === info.name;
    const end = closePrefix();
    const isIntact = isOwn && hashUpTo(end) === message.prefix;
    const results: ToolMessage[] = [];
    const calls = callsOf(message).map((call) => {
      const found = following.find(
        (one): one is ToolMessage => one.role === 'tool' && one.id === call.id && !answers.has(one),
      );
      if (found) answers.add(found);
      const id = isOwn && call.id !== '' && !ids.has(call.id) ? call.id : portableId(call.id, ids);
      ids.add(id);
      results.push({ role: 'tool', ...(found ?? NO_RESULT), id, name: call.name });
      return { ...call, id };
    });
    const together = info.parallelCalls === false ? 1 : calls.length;
    const first = withCalls(message, calls.slice(0, together));
    const parts = isIntact ? first.parts : plainParts(first);
    turns.push({
      role: 'assistant',
      // Providers refuse a text of white space alone, though their models write them.
      parts: parts.filter((part) => part.type !== 'text' || part.text.trim() !== ''),
      sealed: isIntact ? message.sealed : undefined,
      results: results.splice(0, together),
    });
    for (const { sealed, ...call } of calls.slice(together))
      turns.push({ role: 'assistant', parts: [{ type: 'call', ...call }], results: results.splice(0, 1) });
  }

  for (const [index, message] of messages.entries()) {
    if (message.role === 'assistant') {
      let end = index + 1;
      while (end < messages.length && messages[end]?.role !== 'assistant') end++;
      addAssistant(message, messages.slice(index + 1, end));
    } else if (message.role === 'user') {
      addUser(typeof message.content === 'string' ? [{ text: message.content }] : message.content);
    } else if (message.role === 'tool') {
      if (!answers.has(message)) addUser([{ text: `Result of ${message.name}:\n${message.text}` }]);
    } else if (turns.length > 0) addUser([{ text: message.text }]);
    else if (message.text.trim() !== '') system.push(message.text);
  }
  const end = closePrefix();
  return {
    system: system.join('\n\n'),
    turns,
    get prefix() {
      return hashUpTo(end);
    },
    get firstPrefix() {
      return firstPrefix || hashUpTo(firstEnd);
    },
  };
}

/** Every request has all of its conversation's ids again. The size is in characters. */
const hashedIds = new LRUCache<string, string>({
  maxSize: 1_000_000,
  sizeCalculation: (_hashed, id) => id.length + 100,
  memoMethod: (id) => createHash('sha256').update(id).digest('hex').slice(0, 9),
});

/** Nine letters and digits, as Mistral demands. It is the same in every request, so the prefix stays cached. */
function portableId(id: string, taken: Set<string>): string {
  let made = id;
  do made = hashedIds.memo(made);
  while (taken.has(made));
  return made;
}
