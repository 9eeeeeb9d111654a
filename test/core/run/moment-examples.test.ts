import { momentOf, recordsBy } from '../../../src/core/run/moment.js';
import { group } from '../plan/plans.js';
import { bash, decide, end, running } from './moves.js';
import { World } from './world.js';

const SNAPSHOT = 'files: take the first snapshot';
const LOOP = { until: 'iteration >= 3' };

function opened(world) {
  end(world, SNAPSHOT);
  return world;
}

const begin = (steps) => opened(new World({ plan: { steps }, request: { files: { snapshots: true } } }, []));
const asked = (world) =>
  world.openGates().flatMap(({ subject }) => subject?.steps?.map(({ id }) => id) ?? []);

/** Ends a step's command, which has written under the name `record`, or else has acted outside the files. */
function work(world, step, record?) {
  const traces = record ? { changed: [{ paths: [record], count: 1, snapshot: record }] } : { outside: true };
  const journal = { entry: `entry ${world.events.length}`, effect: 'once' };
  end(world, `${step}: bash`, { kind: 'done', output: { output: '' }, journal, traces });
}

/** Ends all calls but commands. No `until` holds. */
function prepare(world) {
  const label = running(world).find((each) => !each.endsWith(': bash'));
  if (label === undefined) return;
  end(world, label, label.endsWith(': until') ? { kind: 'skipped' } : undefined);
  prepare(world);
}

describe('a fork asks before it repeats an effect that its files hold', () => {
  test('of a step that its parent has run again since', () => {
    const world = begin([bash('a'), bash('b', { deps: ['a'] })]);
    work(world, 'a', 'a1');
    work(world, 'b', 'b1');
    world.retry({ rerun: ['a'], stale: 'keep' });
    work(world, 'a', 'a2');
    expect(asked(opened(world.fork('b')))).toEqual(['a']);
  });

  test('of a command that ran beside the step, but not of one that began later', () => {
    const world = begin([bash('a'), bash('beside'), bash('later', { deps: ['a'] })]);
    for (const step of ['a', 'beside', 'later']) work(world, step, step);
    const fork = opened(world.fork('a'));
    expect([asked(fork), running(fork)]).toEqual([['beside'], ['later: bash']]);
  });

  test('of a loop beside the step', () => {
    const world = begin([group('l', [bash('a')], LOOP), bash('x')]);
    prepare(world);
    work(world, 'l/a', 'a1');
    prepare(world);
    work(world, 'x', 'x1');
    work(world, 'l/a', 'a2');
    prepare(world);
    expect(asked(opened(world.fork('x')))).toContain('l');
  });
});

test('a fork in a loop does not take an earlier round for the work of this one', () => {
  const steps = [
    bash('a'),
    { id: 'go', type: 'approval', deps: ['a'] },
    bash('b', { deps: ['go'] }),
    bash('c', { deps: ['b'] }),
  ];
  const world = begin([group('l', steps, LOOP)]);
  prepare(world);
  work(world, 'l/a', 'a1');
  prepare(world);
  decide(world, { gate: 'l/go', decision: 'approve' });
  work(world, 'l/b');
  work(world, 'l/c', 'c1');
  prepare(world);
  work(world, 'l/a', 'a2');
  expect(asked(opened(world.fork('l/a')))).toEqual([]);
});

test('a restore to a step keeps the earlier rounds of its loop', () => {
  const world = begin([group('l', [bash('a'), bash('b', { deps: ['a'] })], LOOP)]);
  for (const round of [1, 2]) {
    prepare(world);
    for (const step of 'ab') work(world, `l/${step}`, `${step}${round}`);
  }
  expect(recordsBy(world.events, momentOf(world.events, 'l/a'))).toEqual(['a1', 'b1', 'a2']);
});
