import { availableParallelism } from 'node:os';
import { setImmediate as tick } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { CommandQueue } from '../../../src/worker/calls/command-queue.js';

beforeEach(() => jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick'] }));
afterEach(() => jest.useRealTimers());

/** Commands are named `RUN-N`. Each is launched as soon as it has a place, unless `launches` is false. */
function rig(limit, { launches = true } = {}) {
  const queue = new CommandQueue(limit, undefined);
  const places = new Map();
  async function settle() {
    await tick();
    for (let size; size !== places.size;) {
      size = places.size;
      jest.advanceTimersByTime(25);
      await tick();
    }
  }
  return {
    queue,
    places,
    settle,
    count: (run) => [...places.keys()].filter((name) => name.startsWith(`${run}-`)).length,
    ask(run, count, signal = new AbortController().signal) {
      for (let n = 0; n < count; n++) {
        const name = `${run}-${n}`;
        void queue.wait({ run, step: name, folder: name }, AbortSignal.any([signal])).then((place) => {
          if (place) places.set(name, place);
          if (launches) place?.launched();
        });
      }
      return settle();
    },
    end(name) {
      places.get(name).release();
      places.delete(name);
      return settle();
    },
  };
}

test('one run leaves an eighth of the places to the runs that have none', async () => {
  const { ask, count, places, queue } = rig(16);
  await ask('wide', 20);
  expect(count('wide')).toBe(14);
  for (const run of ['a', 'b', 'c']) await ask(run, 2);
  expect([count('a'), count('b'), count('c'), places.size]).toEqual([1, 1, 0, 16]);
  expect(queue.backlog().runs.map(({ run, steps }) => [run, steps.length])).toEqual([
    ['wide', 6],
    ['a', 1],
    ['b', 1],
    ['c', 2],
  ]);
});

test('freed places go to the run that has the fewest, until the shares are even', async () => {
  const { ask, count, end } = rig(16);
  await ask('first', 40);
  await ask('second', 40);
  for (let n = 0; n < 14; n++) await end(`first-${n}`);
  expect([count('first'), count('second')]).toEqual([7, 7]);
});

test('a limit of one still lets every command through, in order', async () => {
  const { ask, end, places } = rig(1);
  await ask('run', 3);
  for (const name of ['run-0', 'run-1', 'run-2']) {
    expect([...places.keys()]).toEqual([name]);
    await end(name);
  }
});

test('a command that gives up takes no place and leaves the backlog', async () => {
  const { ask, end, places, queue } = rig(1);
  const cancel = new AbortController();
  await ask('holder', 1);
  await ask('cancelled', 3, cancel.signal);
  cancel.abort();
  expect(queue.backlog().runs).toEqual([]);
  await end('holder-0');
  expect(places.size).toBe(0);
});

test('a run whose commands are slow to launch holds back only its own, and that is no backlog', async () => {
  const { ask, count, queue } = rig(10_000, { launches: false });
  const most = 2 * availableParallelism();
  await ask('slow', most + 5);
  await ask('other', 1);
  expect([count('slow'), count('other'), queue.backlog().runs]).toEqual([most, 1, []]);
});

test('attempts that never launch, as when they join a rival, hold their run back for five seconds at most', async () => {
  const { ask, count, settle } = rig(10_000, { launches: false });
  const most = 2 * availableParallelism();
  await ask('joined', most + 1);
  expect(count('joined')).toBe(most);
  jest.advanceTimersByTime(5000);
  await settle();
  expect(count('joined')).toBe(most + 1);
});

test('a wide run starts fewer commands at a time for two seconds after another run has started one', async () => {
  const { ask, count, places, settle } = rig(10_000, { launches: false });
  const [alone, inCompany] = [2 * availableParallelism(), Math.ceil(availableParallelism() / 2)];
  async function startedNext() {
    const before = count('wide');
    for (const place of places.values()) place.launched();
    await settle();
    return count('wide') - before;
  }
  await ask('wide', 10 * alone);
  expect(await startedNext()).toBe(alone);
  await ask('other', 1);
  expect(await startedNext()).toBe(inCompany);
  jest.advanceTimersByTime(2001);
  expect(await startedNext()).toBe(alone);
});

test('two attempts at one command share a place until both have let go', async () => {
  const { ask, count, queue, settle } = rig(2);
  const attempts = [0, 1].map(() => queue.take({ run: 'joined', folder: 'same' }));
  await ask('next', 1);
  await ask('last', 1);
  attempts[0]();
  await settle();
  expect([count('next'), count('last')]).toEqual([1, 0]);
  attempts[1]();
  await settle();
  expect(count('last')).toBe(1);
});
