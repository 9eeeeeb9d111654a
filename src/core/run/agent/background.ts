// An agent's background processes last as long as its try. Only a conversation that started one needs a call to end them.
import { own } from '../../json.js';
import { sendFilesCall } from '../files/snapshots.js';
import type { RunState } from '../state.js';

/** The session in which the step has started a background process, if it has. */
export function backgroundOf(state: RunState, step: string): string | undefined {
  const conversation = own(state.conversations, step);
  return conversation?.background && conversation.position;
}

/** For a try that ends without completing. One that completes ends them among its checks. */
export function stopBackground(state: RunState, step: string): void {
  const conversation = own(state.conversations, step);
  if (!conversation?.background) return;
  delete conversation.background;
  const task = { do: 'stop', session: conversation.position } as const;
  sendFilesCall(state, { of: 'files' }, task, { step, copy: conversation.copy });
}
