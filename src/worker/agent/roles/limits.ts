// A model is told of its limits before it meets them.
import { COMMAND_TIMEOUT_MS } from '../../../core/run/steps/calls.js';
import type { Message } from '../../../models/contract.js';
import type { Transcript } from '../transcript.js';
import { REPORT_BLOCKED } from './words.js';

const WARN_AT_TURNS = 5;

/** `timeout` is the step's, which no call can raise. */
export function limitsText(turns: number | undefined, timeout?: string): string {
  const replies =
    turns === 1 ? 'one turn, so call no tool' : `${turns} turns, each a reply with any number of calls`;
  const time = timeout ?? `${COMMAND_TIMEOUT_MS / 60_000}m, unless it sets a timeout`;
  return `${turns === undefined ? '' : `You have ${replies}. `}A command is stopped after ${time}.`;
}

/** What to add before this turn. A turn may be prepared more than once, as after a summary, and is warned of once. */
export function turnsWarning({ frame, messages }: Transcript, left: number | undefined): Message[] {
  if (messages.length === 1 || frame.words.length === 0 || (left !== 1 && left !== WARN_AT_TURNS)) return [];
  const end = frame.for === 'planner' ? 'Call submit_plan or answer' : 'Give your result';
  const otherwise = frame.words.some(({ name }) => name === REPORT_BLOCKED.name)
    ? `, or else call ${REPORT_BLOCKED.name} with what is done and what remains`
    : '';
  const content =
    left === 1
      ? `This is your last turn, and you will see no more results. ${end} now${frame.for === 'planner' ? '' : ' if the task is done'}${otherwise}.`
      : `You have ${left} turns left, with this one. ${end} by the last.`;
  const since = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);
  return since.some((message) => message.role === 'user' && message.content === content)
    ? []
    : [{ role: 'user', content }];
}
