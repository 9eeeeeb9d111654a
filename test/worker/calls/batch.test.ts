import { jest } from '@jest/globals';
import { answerBatch } from '../../../src/worker/calls/batch.js';
import { World } from '../../core/run/world.js';

const calc = (id, more = {}) => ({ id, type: 'tool', tool: 'calc', args: { name: id }, ...more });
const done = (output) => ({ kind: 'done', output: { output } });

/** The batch with which a run of these steps begins. */
function batchOf(steps, request = {}) {
  const world = new World({ plan: { steps }, request });
  return { calls: [...world.flying.values()], state: world.state };
}

const labelsOf = (rounds) => rounds.map(({ answers }) => answers.map(({ label }) => label));

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick'] }));
afterEach(() => void jest.useRealTimers());

test('with the state it goes on until a round would hold a command, and without it answers one round', async () => {
  const steps = [
    calc('a'),
    calc('b', { deps: ['a'] }),
    calc('c', { deps: ['a'] }),
    calc('d', { deps: ['b'] }),
    { id: 'e', type: 'bash', command: 'true', deps: ['c'] },
  ];
  const make = async () => done(1);
  expect(labelsOf(await answerBatch(batchOf(steps), make))).toEqual([['a: calc'], ['b: calc', 'c: calc']]);
  expect(labelsOf(await answerBatch({ calls: batchOf(steps).calls }, make))).toEqual([['a: calc']]);
});

test('a call that breaks or is late is left unanswered, and the others keep their outcomes', async () => {
  let stopped;
  const rounds = await answerBatch(
    batchOf([calc('breaks'), calc('works'), calc('late')]),
    async ({ step }, stop) => {
      if (step === 'breaks') throw new Error('no store');
      if (step === 'works') return done(2);
      stopped = stop;
      setImmediate(() => jest.advanceTimersByTime(1000));
      return new Promise(() => undefined);
    },
  );
  expect(rounds.flatMap(({ answers }) => answers.map(({ outcome }) => outcome))).toEqual([
    undefined,
    done(2),
    undefined,
  ]);
  expect(stopped.aborted).toBe(true);
});

test.each([
  ['calls', 1000, () => done(1), {}],
  ['time', 5, () => (jest.advanceTimersByTime(50), done(1)), {}],
  ['size', 4, () => done('x'.repeat(250_000)), {}],
  ["run's duration", 3, () => (jest.advanceTimersByTime(10), done(1)), { budget: { duration: '25ms' } }],
])('a long chain stops at the limit on %s', async (_limit, count, outcome, request) => {
  const chain = Array.from({ length: count + 2 }, (_, n) => calc(`s${n}`, n ? { deps: [`s${n - 1}`] } : {}));
  expect(await answerBatch(batchOf(chain, request), async () => outcome())).toHaveLength(count);
});
