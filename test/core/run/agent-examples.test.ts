import { failed } from './activities.js';
import { use } from './models.js';
import { ask, callOf, decide, end, eventsOf, refuse, running, say, start } from './moves.js';

const agent = (id, more = {}) => ({ id, type: 'agent', prompt: 'work', ...more });
const uses = (...list) => ({ to: 'use_tools', uses: list });
const DONE = { to: 'finish', output: { output: 'done' } };

/** An agent that has paid for one turn, and whose second does not fit. */
function outOfCalls(onExhausted) {
  const world = start([agent('a')], { budget: { modelCalls: 1, onExhausted } });
  say(world, 'a', uses(use('1', 'look')));
  end(world, 'a: look');
  end(world, 'a: prepare the request');
  return world;
}

test('raising the limit at the budget gate releases the call that did not fit', () => {
  const world = outOfCalls('ask');
  const { head } = world.state.conversations.a;
  const [gate] = world.openGates();
  expect([gate.kind, running(world)]).toEqual(['budget', []]);
  decide(world, { gate: gate.id, decision: 'approve', edit: { modelCalls: 2 } });
  end(world, `${gate.id}: check the edit`);
  expect(ask(world, 'a').input.quote.head).toBe(head);
  say(world, 'a', DONE);
  expect(world.view()).toMatchObject({ status: 'completed', usage: { modelCalls: 2 } });
});

test('a retry with a higher limit goes on with the same conversation, and keeps the spend', () => {
  const world = outOfCalls('stop');
  const { head } = world.state.conversations.a;
  expect(world.view().stopReason).toBe('budget_exhausted');
  world.retry({ budget: { modelCalls: 2 } });
  expect(callOf(world, 'a: prepare the request').input).toMatchObject({ head, pending: [] });
  say(world, 'a', DONE);
  expect(world.view()).toMatchObject({ status: 'completed', usage: { modelCalls: 2 } });
});

test('two replies that are cut and one that arrives make three attempts, two of them unconfirmed', () => {
  const world = start([agent('a', { model: 'capable' })]);
  refuse(world, 'a', 'retry', 'unknown');
  refuse(world, 'a', 'retry', 'unknown');
  say(world, 'a', DONE);
  // 1,000 tokens in at $3 a million, and at $15 either the cap of 32,000 or the 100 that were used.
  expect(eventsOf(world, 'model.called').map(({ usd }) => usd)).toEqual([0.483, 0.483, 0.0045]);
  expect(world.view().usage).toMatchObject({ usd: 0.9705, unconfirmedUsd: 0.966, modelCalls: 3 });
});

test('a refusal that names a wait is waited out, at no cost', () => {
  const world = start([agent('a')]);
  refuse(world, 'a', 'retry', 'none', 3000);
  expect([running(world), world.wakeAtMs - world.nowMs]).toEqual([[], 3000]);
  expect(world.view()).toMatchObject({ notices: [{ type: 'backing_off' }], usage: { modelCalls: 0 } });
  world.nowMs += 3000;
  world.turn();
  expect(callOf(world, 'a: small').input.attempt).toBe(1);
});

test('an exhausted quota fails over at once, and the run stays with the other model', () => {
  const world = start([agent('a', { model: 'capable' }), agent('b', { model: 'capable' })]);
  refuse(world, 'a', 'failover', 'none');
  expect(ask(world, 'a').label).toBe('a: spare');
  say(world, 'a', DONE);
  expect(ask(world, 'b').label).toBe('b: spare');
  expect(eventsOf(world, 'model.failed_over')).toMatchObject([{ from: 'big', to: 'spare' }]);
});

test('a request that the provider calls malformed is made once', () => {
  const world = start([agent('a', { model: 'capable', retries: 2 })]);
  refuse(world, 'a', 'fatal', 'none');
  expect([world.view().stopReason, running(world)]).toEqual(['model_unavailable', []]);
});

test('an agent that goes in circles stops the run as no_progress', () => {
  const world = start([agent('a')]);
  say(world, 'a', uses(use('1', 'send')));
  end(world, 'a: send', failed('command_failed'));
  end(world, 'a: prepare the request', failed('no_progress'));
  expect(world.view()).toMatchObject({ stopReason: 'no_progress', error: { step: 'a' } });
});

test('an interrupted once call that comes again under a new id is held at a doubt gate', () => {
  const world = start([agent('a')]);
  say(world, 'a', uses(use('first', 'send')));
  const { position } = callOf(world, 'a: send').input;
  end(world, 'a: send', failed('timeout', { unsettled: true }));
  say(world, 'a', uses(use('second', 'send')));
  expect(callOf(world, 'a: send').input.resumes).toBe(position);
  end(world, 'a: send', { kind: 'doubt', entry: position, message: 'Did it?', subject: {} });
  expect(world.view()).toMatchObject({ parked: true, gates: [{ kind: 'doubt', step: 'a' }] });
});

test('an agent that takes the turn from one at a doubt gate cannot repeat its call unasked', () => {
  const world = start([agent('a'), agent('b')]);
  say(world, 'a', uses(use('1', 'send')));
  const { position } = callOf(world, 'a: send').input;
  end(world, 'a: send', { kind: 'doubt', entry: position, message: 'Did it?', subject: {} });
  say(world, 'b', uses(use('2', 'send')));
  expect(callOf(world, 'b: send').input.resumes).toBe(position);
});

test('steering that comes while an agent writes its answer gets another turn', () => {
  const world = start([agent('a')]);
  ask(world, 'a');
  world.steer('in French');
  say(world, 'a', DONE);
  expect(callOf(world, 'a: prepare the request').input.pending).toEqual([
    { of: 'steering', text: 'in French' },
  ]);
});

describe("an agent's question", () => {
  const told = (world) => callOf(world, 'a: prepare the request').input.pending[0].results;

  test('frees the slot, and its answer is the result of the call', () => {
    const world = start([agent('a', { maxTurns: 1 }), agent('b')]);
    say(world, 'a', uses(use('1', 'ask')));
    const [gate] = world.openGates();
    expect(gate).toMatchObject({ kind: 'question', step: 'a', message: 'Which?' });
    say(world, 'b', DONE);
    decide(world, { gate: gate.id, decision: 'approve', comment: 'The second' });
    expect(told(world)).toEqual([{ id: '1', output: { output: 'The second' } }]);
  });

  test('is asked again by a retry, and a rejection lets the agent go on', () => {
    const world = start([agent('a')]);
    say(world, 'a', uses(use('1', 'ask')));
    world.cancel();
    world.turn();
    world.retry();
    decide(world, { gate: world.openGates()[0].id, decision: 'reject', comment: 'No idea' });
    expect(told(world)[0].error.message).toMatch(/No idea\n.*best judgement.*report_blocked/);
    say(world, 'a', DONE);
    expect(world.view().status).toBe('completed');
  });
});

describe('an agent that fails', () => {
  const failing = (type) => ({ to: 'fail', error: { type, message: 'No such API.' } });
  const earlier = (world) => callOf(world, 'a: prepare the request').input.pending[0].task.earlier;

  test('is told of that in its next try', () => {
    const world = start([agent('a', { retries: 1 })]);
    expect(earlier(world)).toBeUndefined();
    say(world, 'a', failing('invalid_output'));
    expect(earlier(world)).toMatchObject({ type: 'invalid_output' });
  });

  test('as blocked gets none of its retries, and a retry of the run says why', () => {
    const world = start([agent('a', { retries: 3 })]);
    say(world, 'a', failing('blocked'));
    expect(world.view()).toMatchObject({
      status: 'failed',
      error: { ...failing('blocked').error, step: 'a' },
    });
    world.retry();
    expect(earlier(world)).toMatchObject(failing('blocked').error);
  });
});
