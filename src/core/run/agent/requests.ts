// The parts of a conversation's requests, which are put together alike when a call is due and when it is foreseen.
import { routeOf } from '../../routing.js';
import type { RunState } from '../state.js';
import type { Conversation, NamedResult, QuoteCall } from './conversation.js';

export function quoteCallFor(state: RunState, conversation: Conversation): QuoteCall {
  const { head, position, model, phase, overflowed, pending, turnsLeft, refusedBy = [] } = conversation;
  const works = conversation.for === 'agent' || conversation.for === 'planner';
  return {
    kind: 'quote',
    head,
    pending: [...pending],
    ...(works && { turnsLeft, opening: head === null ? { position } : undefined }),
    model,
    tier: phase ? routeOf(phase).tier : conversation.tier,
    phase,
    passed: [...state.passedModels, ...refusedBy],
    needsPrice: state.spec.usdIsSet,
    overflowed,
  };
}

export function resultsOf(uses: Conversation['uses']): NamedResult[] {
  return uses.flatMap(({ id, result }) => (result ? [{ id, ...result }] : []));
}

/** Results come straight after their calls, before anything else that the model is told. */
export function withResults(quote: QuoteCall, results: NamedResult[]): QuoteCall {
  return results.length > 0 ? { ...quote, pending: [{ of: 'results', results }, ...quote.pending] } : quote;
}

/**
 * `said` names the transcript that leads to the call, and so goes into its key. After a reset in Temporal,
 * a conversation finds its old replies and results only for as long as it is the same.
 */
export function positionOf(conversation: string, count: number, said: string | undefined): string {
  return said === undefined ? `${conversation}/${count}` : `${conversation}/${count}/${said}`;
}
