import { keepMadeAhead } from './agent/ahead.js';
import { receiveTurn } from './concurrency.js';
import { receiveDecision } from './gates/decisions.js';
import { abort } from './halt.js';
import { callEnded } from './outcomes.js';
import { receiveSteering } from './planning/steering.js';
import { receiveEvent } from './steps/timers.js';
import { requeue } from './queue.js';
import { callOf, type Fact, type RunState } from './state.js';

/** Folds one thing that happened into the state. What to do about it is for `decide`. */
export function apply(state: RunState, fact: Fact, nowMs: number): void {
  if (state.result) return;
  state.nowMs = Math.max(state.nowMs, nowMs);
  switch (fact.kind) {
    case 'call_ended':
      state.flying--;
      keepMadeAhead(state, callOf(state, fact.call), fact.outcome);
      return callEnded(state, callOf(state, fact.call), fact.outcome);
    case 'call_unanswered':
      state.flying--;
      callOf(state, fact.call).alone = true;
      return requeue(state, callOf(state, fact.call));
    case 'decision':
      return receiveDecision(state, fact.payload);
    case 'event':
      return receiveEvent(state, fact.payload);
    case 'steering':
      return receiveSteering(state, fact.payload);
    case 'turn':
      return receiveTurn(state, fact.answer);
    case 'cancel':
      return abort(
        state,
        'cancelled',
        `The run was cancelled${fact.by ? ` by ${fact.by}` : ''}.`,
        fact.by ?? null,
      );
  }
}

/** A new execution makes the unfinished calls again, and the journal joins them to what is running. */
export function reattach(state: RunState): void {
  for (const call of Object.values(state.calls)) if (call.status === 'flying') requeue(state, call);
  for (const conversation of Object.values(state.conversations)) delete conversation.foresight;
  state.flying = 0;
  state.cancels = [];
}
