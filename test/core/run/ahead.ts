import { canonical } from '../../../src/core/json.js';
import { quoteAfter, readsAfter } from '../../../src/core/run/agent/ahead.js';
import { answer } from './activities.js';
import { must, mustEqual } from './must.js';

/** How a call ends: as it was made ahead, or as a worker answers, which often goes on to the next calls. */
export function answerAndMore(call, world) {
  if (call.outcome) return call.outcome;
  const outcome = answer(call, world);
  return call.input.outlook && !world.dice.oneIn(3) ? withMadeAhead(call, outcome, world) : outcome;
}

/** A worker's outcome with the calls that may be made ahead. Each of those says what it was made for. */
export function withMadeAhead(call, outcome, world) {
  const { outlook, run } = call.input;
  if (!outlook || outcome.kind === 'broken') return outcome;
  const make = (request, name) => {
    if (!request) return null;
    const id = `${call.id} ${name}`;
    const made = answer({ ...call, id, cancelled: false, input: { ...request, run } }, world);
    return made.kind === 'broken' ? null : { ...made, madeFor: { id, request: canonical(request) } };
  };
  const reads = readsAfter(outlook, outcome).map(make);
  return {
    ...outcome,
    ahead: { reads, quote: make(quoteAfter(outlook, outcome, reads), 'quote') ?? undefined },
  };
}

/** What was made ahead only reads or quotes. It serves the very call that it was made for, once, and no later execution. */
export function madeAhead(world) {
  const unused = new Set();
  return {
    ended(_call, { ahead }) {
      for (const made of [...(ahead?.reads ?? []), ahead?.quote]) if (made) unused.add(made.madeFor.id);
    },
    rolled: () => unused.clear(),
    started({ id, input, outcome }) {
      if (!outcome) return;
      const { request } = world.state.calls[id];
      mustEqual(outcome.madeFor.request, canonical(request), 'a call gets only what was made for it');
      must(
        !input.stop && (input.kind === 'quote' || input.reads),
        'only reads and quotes are made ahead',
        id,
      );
      must(unused.delete(outcome.madeFor.id), 'what was made ahead serves once, in its execution', id);
    },
  };
}
