// Finds the user's latest task in a conversation. Agents write user messages too: reminders, notes on the
// environment, and the summary that stands for a compacted history. No API marks those, so they are known by their words.
import { digest } from '../../platform/store/store.js';
import type { Message } from '../contract.js';

/** What stands for a compacted history, at Claude Code, Codex, opencode, pi and Qwen Code, and its like. */
const SUMMARIES = [
  /^This session is being continued from/,
  /^Another language model started to solve/,
  /^What did we do so far\?$/,
  /^The conversation history before this point/,
  /^<(state_snapshot|[\w-]*summary)>/,
  /^\W*(here is |this is )?(an? |the )?(conversation summary|summary( of (the|our|this) (\w+ )?(conversation|session|work)| so far|:))/i,
];

const NOTES = [
  /^# AGENTS\.md instructions/,
  /^\[Request interrupted by user/,
  /^\w+ hook feedback:/,
  /^Attached (image|media).{0,20} from tool result/,
  /^The following tool was executed by the user/,
  /^Continue if you have next steps/,
  /^(please )?(continue|go on|carry on|keep going)( (with )?(the|your) (task|work)| (from )?where you left off)?[.!]?$/i,
];

/** Agents wrap their notes in tags. In these they wrap the user's words. */
const USERS_TAGS =
  /^(task|feedback|query|prompt|request|user[_-]?(query|message|input|prompt|request|task))$/;
/** As much of a text as tells what it is. */
const OPENING_CHARACTERS = 200;

export interface Task {
  /** A hash of its words. Empty if the request shows no task, as after some compactions. */
  id: string;
  /** The index of its message, or -1. */
  at: number;
  /** A reply or a summary comes before it. A conversation's first message may itself be an unknown kind of summary. */
  isLater: boolean;
}

export function latestTask(messages: Message[]): Task {
  for (const [at, message] of [...messages.entries()].reverse()) {
    const texts = userTexts(message);
    const words = texts.map(wordsOf).find((found) => found !== '');
    if (words === undefined) continue;
    const before = messages.slice(0, at);
    const isLater = before.some(({ role }) => role === 'assistant') || isCompacted([...before, message]);
    return { id: digest(words, 16), at, isLater };
  }
  return { id: '', at: -1, isLater: false };
}

export function isCompacted(messages: Message[]): boolean {
  return messages.some((message) => userTexts(message).some(isSummary));
}

export function userTexts(message: Message | undefined): string[] {
  if (message?.role !== 'user') return [];
  if (typeof message.content === 'string') return [message.content];
  return message.content.flatMap((part) => ('text' in part ? part.text : []));
}

export function openingOf(text: string): string {
  return text.trimStart().slice(0, OPENING_CHARACTERS).trimEnd();
}

function isSummary(text: string): boolean {
  const opening = openingOf(text);
  return SUMMARIES.some((pattern) => pattern.test(opening));
}

/** Empty if the text is all the agent's. Notes after the words are left out, since they change between requests. */
function wordsOf(text: string): string {
  if (isSummary(text)) return '';
  const tag = /\s*<([a-z][\w-]*)(?: [^<>]{0,200})?>/iy;
  let start = 0;
  for (let match = tag.exec(text); match; match = tag.exec(text)) {
    const [, name = ''] = match;
    const end = text.indexOf(`</${name}>`, tag.lastIndex);
    if (end < 0) break;
    if (USERS_TAGS.test(name)) return text.slice(tag.lastIndex, end).trim();
    start = tag.lastIndex = end + `</${name}>`.length;
  }
  const [words = ''] = text.slice(start).trim().split('\n<', 1);
  const opening = openingOf(words);
  return NOTES.some((pattern) => pattern.test(opening)) || isSummary(opening) ? '' : words.trimEnd();
}
