// A local batch, played three times over: by the world as single calls, by a worker on a copy, and by the workflow.
import { canonical } from '../../../src/core/json.js';
import { isOneBatch, playRounds, roundAfter, STARTS_PER_TASK } from '../../../src/core/run/batch.js';
import { answer } from './activities.js';
import { mustEqual } from './must.js';

const copyOf = (value) => JSON.parse(JSON.stringify(value));
/** The world publishes at every turn, and a batch only at its end. */
const essenceOf = (state) => canonical({ ...state, outbox: null, published: null });

/** The world has just started `first`, and nothing else happens to the run until the batch is over. */
export function playBatch(world, first) {
  const { dice, state } = world;
  const [workers, workflows] = [copyOf(state), copyOf(state)];
  const [beganMs, eventsBefore] = [state.nowMs, world.events.length];
  const rounds = [];
  for (let calls = first; calls;) {
    world.nowMs += dice.pick([0, 1, 40]);
    const answers = calls.map(({ id, label }) => ({ call: id, label, outcome: endInBatch(world, id) }));
    rounds.push({ afterMs: world.nowMs - beganMs, answers });
    world.applyInbox();
    const isLast = dice.oneIn(8);
    const next = isLast ? undefined : roundAfter(workers, copyOf(rounds.at(-1)), beganMs);
    if (next) {
      const commands = world.turn(STARTS_PER_TASK);
      mustEqual(
        isOneBatch(commands) && canonical(commands.start),
        canonical(next),
        "a worker makes the run's calls",
      );
    }
    calls = next;
  }
  playRounds(workflows, copyOf(rounds));
  mustEqual(essenceOf(workflows), essenceOf(state), 'a batch leaves the state that single calls leave');
  mustEqual(canonical(workflows.outbox), canonical(world.events.slice(eventsBefore)), 'and their events');
  world.tell('batched', rounds);
}

function endInBatch(world, id) {
  const call = world.flying.get(id);
  const outcome = answer(call, world);
  if (outcome.kind !== 'broken') {
    world.end(call, outcome);
    return copyOf(outcome);
  }
  world.flying.delete(id);
  world.tell('unanswered', call);
  world.inbox.push({ kind: 'call_unanswered', call: id });
}
