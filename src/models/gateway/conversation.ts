// Whose request it is: which conversation it belongs to, and which of that conversation's agents sent it.
import type { IncomingHttpHeaders } from 'node:http';
import { digest } from '../../platform/store/store.js';
import type { Asked } from './asked.js';
import { GatewayError } from './errors.js';
import { systemPromptOf } from './phase.js';
import { isCompacted, openingOf } from './tasks.js';

const SESSION_HEADERS = [
  'x-session-id',
  'x-claude-code-session-id',
  'session-id',
  'x-switchyard-session-id',
  'session_id',
  'x-session-affinity',
];
const LONGEST_SESSION = 500;

export interface Speaker {
  /** A hash of the subagent's id, or else of the first line of the system prompt. Empty with neither. */
  id: string;
  isSubagent: boolean;
  hasTools: boolean;
  /** Its history holds a summary. */
  isCompacted: boolean;
  /** It named the conversation only by a cache key, which some programs use for all of theirs. */
  mayShareName: boolean;
}

/** The name that the client gives its conversation, if any. */
export function sessionOf(headers: IncomingHttpHeaders, { cacheKey }: Asked): string | undefined {
  const header = SESSION_HEADERS.find((name) => headers[name]);
  if (header === undefined) return cacheKey?.slice(0, LONGEST_SESSION) || undefined;
  const session = String(headers[header]);
  if (session.length <= LONGEST_SESSION) return session;
  const message = `The header ${header} has ${session.length} characters. Give at most ${LONGEST_SESSION}.`;
  throw new GatewayError(400, message, { code: 'invalid_value' });
}

export function speakerOf(headers: IncomingHttpHeaders, { request: { messages, tools } }: Asked): Speaker {
  // Codex's main thread has the session's own id.
  const thread = headers['thread-id'] === headers['session-id'] ? undefined : headers['thread-id'];
  const subagent = headers['x-claude-code-agent-id'] ?? thread;
  // The rest of a prompt, and a date or a count anywhere in it, change as the work goes on.
  const [firstLine = ''] = openingOf(systemPromptOf(messages)).replace(/\d/g, '').split('\n', 1);
  const name = String(subagent ?? firstLine);
  return {
    id: name && digest(name, 16),
    isSubagent: subagent !== undefined,
    hasTools: tools.length > 0,
    isCompacted: isCompacted(messages),
    mayShareName: !SESSION_HEADERS.some((header) => headers[header]),
  };
}

export function isFinal(headers: IncomingHttpHeaders): boolean {
  return String(headers['x-session-final']).toLowerCase() === 'true';
}
