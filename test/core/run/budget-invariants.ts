import { mostFor } from './models.js';
import { must, mustEqual } from './must.js';

const UNITS = ['microUsd', 'tokens', 'modelCalls'];
const micro = (usd) => Math.round(usd * 1e6);

function limitsOf({ usd = Infinity, tokens = Infinity, modelCalls = Infinity }) {
  return { microUsd: micro(usd), tokens, modelCalls };
}

function reported({ tokens, modelCalls, byModel }) {
  const microUsd = Object.values(byModel).reduce((sum, { usd }) => sum + micro(usd ?? 0), 0);
  return { microUsd, tokens, modelCalls };
}

/** The dearest provider there can be: it bills the worst case for every request, until it says otherwise. */
export function providerBill(world) {
  const charges = new Map();
  const quotes = new Map();
  const bill = { microUsd: 0, tokens: 0, modelCalls: 0 };
  let before = { ...bill };
  function charge(position, cost) {
    const now = { microUsd: cost?.microUsd ?? 0, tokens: cost?.tokens ?? 0, modelCalls: cost ? 1 : 0 };
    for (const unit of UNITS) bill[unit] += now[unit] - (charges.get(position)?.[unit] ?? 0);
    charges.set(position, now);
  }
  return {
    started({ input: { kind, position, quote } }) {
      if (kind !== 'model') return;
      if (quotes.has(position)) return mustEqual(quote, quotes.get(position), 'a position is one request');
      quotes.set(position, quote);
      charge(position, mostFor(quote));
      must(quote.outputTokens >= 512, 'the output cap is not lowered past 512', quote);
      must(quote.outputTokens <= 32_000, 'the output cap is never raised', quote);
    },
    ended({ input }, outcome) {
      if (outcome.charge === 'none') charge(input.position, null);
      else if (outcome.charge && outcome.charge !== 'unknown') charge(input.position, outcome.charge);
    },
    event({ type, error }) {
      // A terminated run cannot report what was in flight. Its next execution does.
      if (!['run.completed', 'run.failed', 'run.cancelled'].includes(type)) return;
      if (error?.message === 'terminated') return;
      mustEqual(reported(world.view().usage), bill, 'an ended run reports its bill, each position once');
    },
    rested() {
      const { spent, reserved } = world.state.ledger;
      const limits = limitsOf(world.view().budget);
      mustEqual(reported(world.view().usage), spent, 'the view reports what was spent');
      for (const unit of UNITS) {
        must(spent[unit] >= before[unit], 'spend never falls', unit);
        must(bill[unit] <= spent[unit] + reserved[unit], 'the ledger covers the bill', unit);
        must(spent[unit] + reserved[unit] <= limits[unit], 'spent and reserved stay in the limit', unit);
      }
      before = { ...spent };
    },
  };
}

/** Under a tight budget calls share what is left: each gets at least its floor, and none waits while that fits. */
export function sharing(world) {
  return {
    started({ input: { kind, quote, stop } }) {
      if (kind !== 'model' || stop || quote.outputTokens >= quote.floors.shared) return;
      const { calls } = world.state;
      const lowered = Object.values(calls).filter(
        ({ reserved, request }) => reserved && request.quote.outputTokens < request.quote.floors.shared,
      );
      must(lowered.length <= 1, 'only a call that starts alone goes below its shared floor', quote);
    },
    rested() {
      const { ledger, budgetGate, halt, calls, spec } = world.state;
      if (budgetGate !== null || halt) return;
      const limits = limitsOf(spec.budget);
      for (const { quote } of ledger.waiting.map((id) => calls[id].request)) {
        const least = mostFor({ ...quote, outputTokens: Math.min(quote.outputTokens, quote.floors.shared) });
        const need = { microUsd: least.microUsd ?? 0, tokens: least.tokens, modelCalls: 1 };
        const fits = (unit) => ledger.spent[unit] + ledger.reserved[unit] + need[unit] <= limits[unit];
        must(!UNITS.every(fits), 'a call waits only if its floor does not fit', quote);
      }
    },
  };
}

/** A wait for a quota is asked for, shown, timed and free, and no run that is stopping has one. */
export function waitingForQuota(world) {
  return {
    event({ type, limited }) {
      if (type === 'model.backing_off' && limited)
        mustEqual(world.state.spec.budget.onUnavailable, 'wait', 'a run waits only if it was told to');
    },
    rested() {
      const { sleepers, halt, clock, flying, queue } = world.state;
      const waits = sleepers.filter(({ quotaOf }) => quotaOf);
      if (waits.length === 0) return;
      must(!halt, 'a run that is stopping waits for no quota');
      must(world.wakeAtMs <= waits[0].atMs, 'the run wakes when a wait ends');
      for (const { quotaOf } of waits) {
        const isShown = world.view().notices.some(({ message }) => message.includes(`for ${quotaOf},`));
        must(isShown, 'the view says what the run waits for', quotaOf);
      }
      const onlyWaits = flying + queue.length === 0 && waits.length === sleepers.length;
      mustEqual(clock.sinceMs === null, onlyWaits, 'the clock stands while the run only waits');
    },
  };
}

/** A call that does not fit waits for those in flight. Only with none left does the run ask, or stop. */
export function waitingForRoom(world) {
  const modelFlies = () => [...world.flying.values()].some(({ input }) => input.kind === 'model');
  let aborted = false;
  return {
    event({ type, kind, message, stopReason, error, phase }) {
      if (type === 'run.stopping') aborted = ['cancelled', 'deadline'].includes(stopReason);
      if (type === 'run.retried' || phase === 'finally') aborted = false;
      const asks = type === 'gate.opened' && kind === 'budget';
      const stops = type === 'run.stopping' && stopReason === 'budget_exhausted';
      if ((asks || stops) && !/maxSteps|Gate/.test(message ?? error.message))
        must(!modelFlies(), 'the budget is exhausted only when no model call is in flight');
    },
    started({ input }) {
      if (input.kind === 'model') must(!aborted || input.stop, 'a cancelled run pays for nothing new');
    },
    rested() {
      const { ledger, budgetGate, halt } = world.state;
      const hasReason = ledger.reserved.modelCalls > 0 || budgetGate !== null || halt;
      must(ledger.waiting.length === 0 || hasReason, 'a call waits only for others, or at the gate');
    },
  };
}
