import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  defineQuery,
  defineSignal,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { isObject, type Json } from '../src/core/json.js';
import { apply, reattach } from '../src/core/run/apply.js';
import { decide } from '../src/core/run/decide.js';
import { CANCEL_BY_SIGNAL, type RunInput } from '../src/core/run/history.js';
import type { RunState } from '../src/core/run/state.js';
import { openGatesOf, summaryOf } from '../src/core/run/summary.js';
import { Alarm } from './alarm.js';
import { Calls } from './calls.js';
import { Publisher } from './publisher.js';
import { Turn } from './turn.js';

/** A longer history replays too slowly after a crash. A call in a batch counts as one event. */
const ROLL_AT_EVENTS = 3000;
/** The next execution makes each call in flight again. With more than this many, a history may grow longer first. */
const CROWDED = { calls: 64, events: 9000, bytes: 10_000_000 };
/** A name whose cancel never came must not be put on somebody else's. */
const CANCEL_FOLLOWS_MS = 15_000;

/** One run: folds in what happened, decides what to do, does it, tells the world, and waits. */
export async function runLoop(input: RunInput): Promise<Json> {
  const { state, inbox } = input;
  setHandler(defineSignal<[unknown]>('decide'), (payload) => void inbox.push({ kind: 'decision', payload }), {
    description: 'Decides a gate: {"gate": "ID", "decision": "approve"}, or "reject".',
  });
  setHandler(defineSignal<[unknown]>('steer'), (payload) => void inbox.push({ kind: 'steering', payload }));
  setHandler(defineSignal<[unknown]>('event'), (payload) => void inbox.push({ kind: 'event', payload }), {
    description:
      'An event for a wait step: {"name": "NAME", "data": …, "id": "…"}. A repeated id counts once.',
  });
  setHandler(defineSignal<[unknown]>(CANCEL_BY_SIGNAL), (payload) => noteCanceller(input, payload), {
    description: "Belay's own: names who asks for the cancel that follows. It cancels nothing.",
  });
  setHandler(defineQuery('status'), () => ({ ...summaryOf(state), gates: openGatesOf(state) }));
  // Belay's own: a retry of a terminated run starts from this.
  setHandler(defineQuery('__belay_state'), () => state);
  // To the run a cancel is one more fact: it ends its calls and undoes its effects before it stops.
  CancellationScope.current().cancelRequested.catch(() =>
    inbox.push({ kind: 'cancel', by: cancellerOf(input) }),
  );

  await CancellationScope.nonCancellable(async () => {
    const calls = new Calls(state, (fact) => inbox.push(fact));
    const publisher = new Publisher(input);
    const alarm = new Alarm(state);
    const turn = state.spec.concurrency && new Turn(state, state.spec.concurrency);
    const takeIn = (): void => inbox.splice(0).forEach((fact) => apply(state, fact, Date.now()));
    takeIn();
    reattach(state);

    for (;;) {
      if (turn) await turn.update();
      // A call that began now would only be made again by the next execution.
      const rolling = shouldRoll(input, calls);
      const commands = decide(state, Date.now(), rolling ? 0 : calls.room());
      if (state.result && turn) await turn.leave();
      if (state.result) return publisher.finish();
      if (calls.areLocal(commands)) {
        // Events could not leave before the workflow task ends, so a streak of local batches publishes once.
        await calls.locally(commands.start);
      } else {
        calls.obey(commands);
        // Calls that were made ahead have ended already. Their events go out with those of what follows.
        if (inbox.length === 0 || rolling) {
          publisher.publish();
          if (rolling) return publisher.handOver();
          alarm.set(commands.wakeAtMs);
          await condition(() => inbox.length > 0 || alarm.rang || turn?.hasNews === true);
        }
      }
      takeIn();
    }
  });
  return outcomeOf(state);
}

/** Of two people who cancel at once, the first is named. */
function noteCanceller(input: RunInput, payload: unknown): void {
  if (!isObject(payload) || typeof payload.by !== 'string' || cancellerOf(input) !== null) return;
  input.canceller = { by: payload.by, atMs: Date.now() };
}

function cancellerOf({ canceller }: RunInput): string | null {
  return canceller && Date.now() - canceller.atMs <= CANCEL_FOLLOWS_MS ? canceller.by : null;
}

function shouldRoll({ rollAfterCalls = Infinity }: RunInput, { ended, batched, flying }: Calls): boolean {
  const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
  if (ended >= rollAfterCalls) return true;
  if (flying > CROWDED.calls)
    return historyLength + batched >= CROWDED.events || historySize >= CROWDED.bytes;
  return continueAsNewSuggested || historyLength + batched >= ROLL_AT_EVENTS;
}

function outcomeOf({ result }: RunState): Json {
  if (!result?.error) return result?.output?.output ?? null;
  if (result.stopReason === 'cancelled' && CancellationScope.current().consideredCancelled) {
    throw new CancelledFailure(result.error.message);
  }
  throw ApplicationFailure.nonRetryable(result.error.message, result.stopReason, result.error);
}
