// What keeps a call's effect from happening twice, as pure functions. `executeOnce` in tool-call.ts acts on them.
import { canonical, type JsonObject } from '../../core/json.js';
import type { Effect } from '../../core/plan/schema.js';
import type { Sent, ToolCall } from '../../core/run/call.js';
import type { Entry } from '../../platform/journal/journal.js';
import { digest } from '../../platform/store/store.js';
import type { Result } from './context.js';

/** A call that is lost this often is probably what kills its worker. */
export const MOST_LOSSES = 20;

/**
 * Names a call in the journal. Its entries are `KEY.0`, `KEY.1` and so on, one for each attempt.
 * Stored runs find their entries by this, so it can never change.
 */
export function callKey({ run, position, resumes, undoes }: Sent<ToolCall>, request: JsonObject): string {
  return digest(canonical([run.id, resumes ?? position, request, undoes ?? null]));
}

/** What the call is, as far as it bears on its entries. */
interface EntryReader {
  /** An entry that another position claimed belongs to an earlier try, which this call resumes. */
  position: string;
  effect: Effect;
  /** An interruption is told to the caller, who can look for itself, and no person is asked. */
  tellsDoubt: boolean;
  /** An undo that failed may have done part of its work, so no later try repeats it unasked. */
  isUndo?: boolean;
  /** How many of its own attempts before this entry were lost, or lost their output. */
  losses: number;
}

type EntryDecision =
  /** The call ends with this result. */
  | { to: 'report'; result: Result }
  /** The call was stopped before this attempt began. */
  | { to: 'stop' }
  /** No effect of this entry stands, or another does no harm. */
  | { to: 'try_again' }
  /** Its effect was undone. Whoever deduplicates by the idempotency key must not take the next for the same. */
  | { to: 'try_again_with_new_key' }
  /** The effect may have happened: a probe or a person must say, before any other attempt. */
  | { to: 'resolve_interrupted' }
  /** It may still be running, on a host that does not answer. Only a person can let another attempt begin. */
  | { to: 'doubt_host' };

/** What a call does about one of its entries, once that is over. The first case that applies decides. */
export function decideEntry(
  { by, result, silent, undone }: Entry<Result> & { undone: boolean },
  { position, effect, tellsDoubt, isUndo, losses }: EntryReader,
): EntryDecision {
  const own = by === position;
  if (result === 'unstarted') return { to: own ? 'stop' : 'try_again' };
  if (undone) return { to: 'try_again_with_new_key' };
  if (silent) return { to: 'doubt_host' };

  if (result === 'lost') {
    if (effect === 'once')
      return tellsDoubt ? { to: 'report', result: CUT_OFF } : { to: 'resolve_interrupted' };
    return own && losses + 1 >= MOST_LOSSES ? { to: 'report', result: KEEPS_DYING } : { to: 'try_again' };
  }
  // A full disk lost its output, and reading once more is better than asking a person for it.
  if (result.ok && result.output.unknown && effect === 'read' && losses === 0) return { to: 'try_again' };
  // The try that made a failed attempt reports it. A later try that resumes the same key goes on to the next entry.
  if (result.ok || own || (isUndo && !result.interrupted)) return { to: 'report', result };
  return { to: effect === 'once' && result.interrupted ? 'resolve_interrupted' : 'try_again' };
}

const CUT_OFF: Result = {
  ok: false,
  error: { type: 'command_failed', message: 'The command was cut off.' },
  interrupted: true,
};

const KEEPS_DYING: Result = {
  ok: false,
  error: {
    type: 'tool_failed',
    message: `The call was cut off ${MOST_LOSSES} times without a result. Its connection keeps dropping, or it crashes its worker.`,
  },
};
