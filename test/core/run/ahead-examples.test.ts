import { quoteAfter, readsAfter } from '../../../src/core/run/agent/ahead.js';
import { answer } from './activities.js';
import { withMadeAhead } from './ahead.js';
import { replied, use } from './models.js';
import { ask, callOf, end, eventsOf, running, say, start } from './moves.js';

const agent = (more = {}) => ({ id: 'a', type: 'agent', prompt: 'work', ...more });
const uses = (...tools) => ({ to: 'use_tools', uses: tools.map((tool, n) => use(`use ${n}`, tool)) });

/** Ends a call as a worker does that has made all it may ahead. */
function endAhead(world, call, outcome = answer(call, world)) {
  end(world, call.label, withMadeAhead(call, outcome, world));
  for (const next of world.flying.values()) {
    if (next.outcome) world.end(next, next.outcome);
    world.turn();
  }
}

function reply(world, next) {
  const call = ask(world, 'a');
  endAhead(world, call, replied(call, next));
}

test.each(['efficient', 'handoff'])('a turn of reads is one activity, with the model %s', (model) => {
  const world = start([agent({ model })]);
  reply(world, uses('look', 'look'));
  expect([...world.flying.values()]).toMatchObject([{ input: { kind: 'model' } }]);
  expect(eventsOf(world, 'tool.called')).toHaveLength(2);
  expect(world.state.calls[ask(world, 'a').id].reserved).toMatchObject({ modelCalls: 1 });
});

test('a write waits for the run, and the last call of a turn brings the quote', () => {
  const world = start([agent({ model: 'handoff' })]);
  reply(world, uses('look', 'edit', 'look'));
  expect(running(world)).toEqual(['a: edit']);
  endAhead(world, callOf(world, 'a: edit'));
  expect(running(world)).toEqual(['a: look']);
  endAhead(world, callOf(world, 'a: look'));
  expect(running(world)).toEqual(['a: small']);
});

test('steering during a call is in the next request, though a quote was made without it', () => {
  const world = start([agent()]);
  const call = ask(world, 'a');
  world.steer('Be brief.');
  world.turn();
  endAhead(world, call, replied(call, uses('look')));
  expect(callOf(world, 'a: prepare the request').input.pending).toMatchObject([
    { of: 'results' },
    { of: 'steering', text: 'Be brief.' },
  ]);
});

test('a quote that was made ahead sends no request that the budget cannot hold', () => {
  const world = start([agent()], { budget: { modelCalls: 1, onExhausted: 'ask' } });
  reply(world, uses('look'));
  expect([running(world), world.openGates().map(({ kind }) => kind)]).toEqual([[], ['budget']]);
});

test('nothing is foreseen past the last turn', () => {
  const world = start([agent({ maxTurns: 1 })]);
  expect(ask(world, 'a').input.outlook).toBeUndefined();
  say(world, 'a', uses('look'));
  expect(callOf(world, 'a: look').input.outlook).toBeUndefined();
});

test('a reply that ends the conversation leads to no call', () => {
  const call = ask(start([agent()]), 'a');
  const outcome = replied(call, { to: 'finish', output: { output: 'done' } });
  expect([readsAfter(call.input.outlook, outcome), quoteAfter(call.input.outlook, outcome, [])]).toEqual([
    [],
    undefined,
  ]);
});
