import { resolveConcurrency } from '../../../src/core/plan/concurrency.js';
import { validatePlan } from '../../../src/core/plan/validate.js';
import { hasHadTurn, wantsTurn } from '../../../src/core/run/concurrency.js';
import { holdersOf, join, leave, takeNews } from '../../../src/core/run/key-queue.js';
import { KEY, tellTurn } from './key.js';
import { bash, decide, end, running, start } from './moves.js';

describe("a flow's concurrency", () => {
  const errorsOf = (more) =>
    validatePlan({ inputs: { env: { type: 'string' } }, steps: [bash('a')], ...more }, { tools: new Map() })
      .errors;

  test.each([
    [{ key: '{{inputs.emv}}' }, 'concurrency.key', /no input "emv".*env/],
    [{ key: '{{a}}' }, 'concurrency.key', /only to inputs/],
    [{ key: 'k', limit: 0 }, 'concurrency.limit', /0/],
    [{ key: 'k', policy: 'wait' }, 'concurrency.policy', /cancel_previous/],
  ])('%j is refused', (concurrency, path, message) => {
    expect(errorsOf({ concurrency })).toMatchObject([{ path, message: expect.stringMatching(message) }]);
  });

  test("is refused in a model's plan", () => {
    expect(errorsOf({ concurrency: { key: 'k' }, origin: 'model' })).toMatchObject([{ code: 'denied' }]);
  });

  test('takes its key from the inputs', () => {
    expect(resolveConcurrency({ concurrency: { key: 'deploy-{{inputs.env}}' } }, { env: 'prod' })).toEqual({
      concurrency: { key: 'deploy-prod', limit: 1, policy: 'queue' },
      errors: [],
    });
  });

  test.each([
    [{ name: ' ' }, /empty/],
    [{ name: 'a\nb' }, /line break/],
    [{ name: 'a'.repeat(201) }, /201 characters/],
    [{}, /no key "name"/],
  ])('refuses the key that the input %j gives', (env, message) => {
    const { errors } = resolveConcurrency({ concurrency: { key: '{{inputs.env.name}}' } }, { env });
    expect(errors).toMatchObject([{ path: 'concurrency.key', message: expect.stringMatching(message) }]);
  });
});

describe("a key's queue", () => {
  function queueOf(...requests) {
    const queue = { key: 'k', members: [], inbox: [] };
    for (const request of requests) join(queue, { ...KEY, first: '1', queue: 'belay', ask: 'x', ...request });
    return queue;
  }
  const holders = (queue) => holdersOf(queue).map(({ run }) => run);
  const news = (queue) => Object.fromEntries(takeNews(queue).map(({ run, told }) => [run, told]));

  test('goes by the smallest limit, and lets nobody overtake', () => {
    const queue = queueOf(...[2, 3, 3, 1, 5].map((limit, index) => ({ run: 'abcde'[index], limit })));
    const seen = [holders(queue)];
    for (const run of 'abcd') {
      leave(queue, { run, first: '1' });
      seen.push(holders(queue));
    }
    expect(seen.map((runs) => runs.join(''))).toEqual(['ab', 'bc', 'c', 'd', 'e']);
  });

  test('cancels only as many as it must, oldest first, and they hold the key until they leave', () => {
    const queue = queueOf(
      { run: 'a', limit: 2 },
      { run: 'b', limit: 2 },
      { run: 'c', limit: 2, policy: 'cancel_previous' },
    );
    expect(news(queue)).toEqual({
      a: { is: 'displaced', by: 'c', holds: true },
      b: { is: 'granted' },
      c: { is: 'queued', holders: ['a', 'b'], place: 1 },
    });
  });

  test('keeps the verdict on a run that has yet to ask, and does not judge it twice', () => {
    const queue = queueOf({ run: 'a' }, { run: 'b', policy: 'skip', ask: undefined });
    expect(Object.keys(news(queue))).toEqual(['a']);
    leave(queue, { run: 'a', first: '1' });
    join(queue, { ...KEY, run: 'b', first: '1', policy: 'skip', ask: 'y' });
    expect(news(queue)).toMatchObject({ b: { is: 'skipped' } });
  });

  test('tells few of a long queue when it moves', () => {
    const queue = queueOf(...Array.from({ length: 200 }, (_, index) => ({ run: `r${index}` })));
    news(queue);
    leave(queue, { run: 'r0', first: '1' });
    expect(takeNews(queue)).toHaveLength(21);
  });
});

describe('a run with a key', () => {
  function hear(world, answer) {
    tellTurn(world, answer);
    world.turn();
  }

  test('waits longer than its duration, and then has all of it', () => {
    const world = start([bash('a')], { concurrency: KEY, budget: { duration: '10s' } });
    hear(world, { is: 'queued', holders: ['other'], place: 1 });
    expect(world.wakeAtMs).toBe(null);
    world.nowMs += 60_000;
    hear(world, { is: 'granted' });
    expect([running(world), world.wakeAtMs]).toEqual([['a: bash'], world.nowMs + 10_000]);
  });

  test('asks for it only once its plan is approved', () => {
    const world = start([bash('a')], { concurrency: KEY, review: true });
    expect([wantsTurn(world.state), world.view().parked]).toEqual([false, true]);
    decide(world, { gate: world.openGates()[0].id, decision: 'approve' });
    expect([wantsTurn(world.state), world.view().parked, running(world)]).toEqual([true, false, []]);
  });

  test('undoes nothing if its retry never gets a turn, and says so', () => {
    const world = start([bash('a', { undo: 'back' }), bash('b', { deps: ['a'] })], { concurrency: KEY });
    hear(world, { is: 'granted' });
    end(world, 'a: bash');
    world.terminate();
    world.retry();
    hear(world, { is: 'skipped', holders: ['other'] });
    expect(world.view()).toMatchObject({ status: 'cancelled', stopReason: 'skipped' });
    expect(world.view().error.message).toContain('The undo of a did not run');
    expect([hasHadTurn(world.state), world.state.undos.length]).toEqual([false, 1]);
  });
});
