// Answers a batch of quick calls and, if it has the run's state, the rounds of quick calls that follow.
import { setMaxListeners } from 'node:events';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { type Batch, type Round, roundAfter } from '../../core/run/batch.js';
import type { Outcome, Sent } from '../../core/run/call.js';
import type { Start } from '../../core/run/decide.js';
import { untilAborted } from '../../platform/waiting.js';

/** Past any of these, no further round begins. */
const LAST_ROUND = { calls: 1000, chars: 1_000_000, ms: 250 };
/** A call that has not ended by then is stopped and left unanswered. */
const BATCH_MS = 1000;

type MakeCall = (call: Sent, stop: AbortSignal) => Promise<Outcome>;

export async function answerBatch({ calls: first, state }: Batch, make: MakeCall): Promise<Round[]> {
  const [startMs, beganMs] = [performance.now(), state?.nowMs ?? 0];
  const overdue = new AbortController();
  setMaxListeners(0, overdue.signal);
  const timer = setTimeout(() => overdue.abort(), BATCH_MS);
  const rounds: Round[] = [];
  const used = { calls: 0, chars: 0 };
  try {
    for (let calls: Start[] | undefined = first; calls;) {
      const answers = await answerTogether(calls, make, overdue.signal);
      const round: Round = { afterMs: Math.floor(performance.now() - startMs), answers };
      rounds.push(round);
      if (!state) break;
      // The copy gets the round as the workflow will, and may change what it gets.
      const text = JSON.stringify(round);
      used.calls += answers.length;
      used.chars += text.length;
      if (used.calls >= LAST_ROUND.calls || used.chars >= LAST_ROUND.chars || round.afterMs >= LAST_ROUND.ms)
        break;
      calls = roundAfter(state, JSON.parse(text) as Round, beganMs);
    }
    return rounds;
  } finally {
    clearTimeout(timer);
  }
}

/** Each call starts in a turn of the event loop of its own, and none waits for another. */
async function answerTogether(
  calls: Start[],
  make: MakeCall,
  overdue: AbortSignal,
): Promise<Round['answers']> {
  const outcomes = new Map<string, Outcome>();
  const running: Promise<unknown>[] = [];
  for (const { id, input } of calls) {
    await yieldToEventLoop();
    if (overdue.aborted) break;
    // After an error, the call's own activity meets it again, and tries again or reports it.
    const keep = (outcome: Outcome): unknown => overdue.aborted || outcomes.set(id, outcome);
    running.push(make(input, overdue).then(keep, () => undefined));
  }
  await untilAborted(overdue, Promise.all(running));
  return calls.map(({ id, label }) => ({ call: id, label, outcome: outcomes.get(id) }));
}
