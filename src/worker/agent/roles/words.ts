// The tools by which a model speaks to Belay itself.
import { isNumber, spellingOf } from '../../../core/exact-number.js';
import { isObject, type Json } from '../../../core/json.js';
import type { Next } from '../../../core/run/agent/conversation.js';
import type { AssistantMessage } from '../../../models/contract.js';
import { callsOf } from '../../../models/parts.js';
import { clipMiddle } from '../excerpt.js';
import type { Frame } from '../transcript.js';

/** A question or a reason goes into the run's events. */
const MOST_CHARS = 10_000;

export function word(name: string, description: string, field?: string): Frame['words'][number] {
  const properties = field === undefined ? {} : { [field]: { type: 'string' } };
  return {
    name,
    description,
    inputSchema: { type: 'object', properties, required: Object.keys(properties) },
  };
}

export const ASK_USER = word(
  'ask_user',
  'Asks the user, and waits. Only for what you cannot find out or safely assume.',
  'question',
);
export const REPORT_BLOCKED = word(
  'report_blocked',
  'Ends your work as failed. Say why, and what would unblock it.',
  'reason',
);
export const FLAG_CHANGE = word(
  'flag_change',
  'Tells the planner that you found something which contradicts the plan. Then finish your step.',
  'reason',
);

/** The text that a reply gave to one of the frame's words. */
export function said(reply: AssistantMessage, name: string, field: string): string | undefined {
  return textIn(callsOf(reply).find((call) => call.name === name)?.args, field);
}

function textIn(args: Json | undefined, field: string): string | undefined {
  const text = isObject(args) ? args[field] : undefined;
  if (isNumber(text)) return spellingOf(text);
  return typeof text === 'string' && text.trim() !== '' ? text : undefined;
}

export function questionIn(args: Json | undefined): string | undefined {
  const question = textIn(args, 'question');
  return question && clipMiddle(question, MOST_CHARS);
}

/** The failure that a reply reports, if it does. */
export function blockedIn(reply: AssistantMessage, { words }: Pick<Frame, 'words'>): Next | undefined {
  const reason = said(reply, REPORT_BLOCKED.name, 'reason');
  if (reason === undefined || !words.some(({ name }) => name === REPORT_BLOCKED.name)) return undefined;
  return { to: 'fail', error: { type: 'blocked', message: clipMiddle(reason.trim(), MOST_CHARS) } };
}
