// A conversation that another program leads. In place of asking for a quote, the run listens for what that program
// wants next. Its requests to a model are then reserved and sent, and its calls judged, like those of Belay's own agent.
import { book } from '../budget/ledger.js';
import type { Call, Outcome } from '../call.js';
import { noteTraces, warn } from '../files/snapshots.js';
import { emit, type RunState } from '../state.js';
import { askModel, failure, followNext, type LastWord, removeCall } from './turn.js';

export function handleHeard(
  state: RunState,
  call: Call<'listen'>,
  heard: Outcome<'listen'>,
): LastWord | undefined {
  const conversation = removeCall(state, call.owner);
  if (heard.kind === 'failed') return failure(state, heard);
  const { head, next } = heard;
  const agent = conversation.id;
  conversation.head = head;
  conversation.pending.splice(0, call.request.pending.length);
  for (const { charge, ...call } of heard.unbooked) book(state, charge, { agent, transcript: head, ...call });
  for (const message of heard.warnings) {
    if (state.files) warn(state, message);
    else emit(state, { type: 'files.warning', message });
  }
  for (const each of heard.calls) {
    if ('about' in each) emit(state, { type: 'tool.started', agent, ...each });
    else emit(state, { type: 'tool.called', agent, ...each });
  }
  // After a reset of the workflow it may be running with no start that the run knows of.
  noteTraces(state, agent, { changed: heard.changed, background: true });
  if (heard.said) emit(state, { type: 'agent.heard', agent, transcript: head });
  if (next.to !== 'ask_model') return followNext(state, conversation, next);
  if (!state.halt?.abort) askModel(state, conversation, next.quote, 0);
  return undefined;
}
