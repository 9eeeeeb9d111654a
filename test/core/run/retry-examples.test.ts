import { ABSENT } from '../../../src/core/run/call.js';
import { previewRetry } from '../../../src/core/run/retry-preview.js';
import { UNKNOWN_OUTPUT } from '../../../src/core/run/scope.js';
import { failed } from './activities.js';
import { bash, callOf, decide, end, eventsOf, running, say, statuses } from './moves.js';
import { checked } from './scenarios.js';
import { World } from './world.js';

const start = (steps, request = {}) => new World({ plan: { steps }, request });
const printed = (output, effect = 'once') => ({
  kind: 'done',
  output: { output },
  journal: { entry: String(output), effect },
});
const endAll = (world, ...labels) => labels.forEach((label) => end(world, label));
const stepIn = (world, id) => world.view().steps.find((step) => step.id === id);
const gateIds = (world) => world.openGates().map(({ id }) => id);
const preview = (world, request = {}) => previewRetry(world.state, request, world.nowMs);

function approve(world, edit?) {
  const [gate] = world.openGates();
  decide(world, { gate: gate.id, decision: 'approve', edit });
  if (edit) end(world, `${gate.id}: check the edit`);
}

/** `make` was undone when `last` failed, and `fill` had finished on top of it. */
function undoneUnder(fill = {}) {
  const world = start([
    bash('make', { undo: 'unmake' }),
    bash('fill', { deps: ['make'], ...fill }),
    bash('last', { deps: ['fill'] }),
  ]);
  endAll(world, 'make: bash', 'fill: bash');
  end(world, 'last: bash', failed('command_failed'));
  end(world, 'make: undo');
  return world;
}

describe('stale work', () => {
  test.each([
    ['rerun', 'fill: bash', undefined],
    ['keep', 'last: bash', true],
  ])('on undone ground waits at one gate, whose answer is %s', (outcome, next, stale) => {
    const world = undoneUnder();
    expect(preview(world)).toMatchObject({
      keep: [],
      rerun: ['make', 'last'],
      stale: ['fill'],
      ask: ['fill'],
    });
    world.retry();
    end(world, 'make: bash');
    expect(running(world)).toEqual([]);
    expect(world.openGates()).toMatchObject([
      { kind: 'stale', subject: { steps: [{ id: 'fill', why: 'it rests on make, which was undone' }] } },
    ]);
    approve(world, { outcome });
    expect([running(world), stepIn(world, 'fill').stale]).toEqual([[next], stale]);
  });

  test.each(['read', 'idempotent'])('runs again unasked if its effect is %s', (effect) => {
    const world = undoneUnder({ effect });
    world.retry();
    end(world, 'make: bash');
    expect([running(world), gateIds(world)]).toEqual([['fill: bash'], []]);
  });

  test('that is idempotent is asked about once its values have changed', () => {
    const world = undoneUnder({ effect: 'idempotent', command: 'fill {{make}}' });
    world.retry();
    expect(gateIds(world)).toEqual([]);
    end(world, 'make: bash', printed('another'));
    expect([running(world), world.openGates()]).toMatchObject([[], [{ kind: 'stale' }]]);
  });

  test('on which nothing more rests is kept and marked, and a failed rerun undoes nothing older', () => {
    const world = start([bash('a', { undo: 'undo a' }), bash('b', { deps: ['a'], undo: 'undo b' })]);
    endAll(world, 'a: bash', 'b: bash');
    world.retry({ rerun: ['a'] });
    end(world, 'a: bash', failed('command_failed'));
    expect(world.view()).toMatchObject({
      status: 'failed',
      gates: [],
      steps: [{}, { status: 'completed', stale: true }],
    });
    expect(eventsOf(world, 'undo.started')).toEqual([]);
  });
});

describe('an approval', () => {
  function approvedAndFailed() {
    const world = start([
      { id: 'ok', type: 'approval' },
      bash('migrate', { deps: ['ok'] }),
      bash('ship', { deps: ['migrate'] }),
    ]);
    end(world, 'ok: prepare');
    approve(world, null);
    end(world, 'migrate: bash');
    end(world, 'ship: bash', failed('command_failed'));
    return world;
  }

  test('stands for failed work', () => {
    const world = approvedAndFailed();
    world.retry();
    expect(running(world)).toEqual(['ship: bash']);
  });

  test('is asked again before finished work behind it runs again', () => {
    const world = approvedAndFailed();
    expect(preview(world, { rerun: ['migrate'] })).toMatchObject({ rerun: ['migrate', 'ship'], ask: ['ok'] });
    world.retry({ rerun: ['migrate'] });
    end(world, 'ok: prepare');
    expect([running(world), gateIds(world)]).toEqual([[], ['ok.2']]);
  });

  test('is asked again for a step that a reload has changed, and the finished step is kept', () => {
    const world = approvedAndFailed();
    const steps = world.plan.steps.with(2, bash('ship', { deps: ['migrate'], command: 'mended' }));
    world.retry({ plan: checked({ steps }) });
    end(world, 'ok: prepare');
    approve(world);
    expect([...world.flying.values()]).toMatchObject([{ input: { action: { command: 'mended' } } }]);
  });
});

test('an interrupted call is settled on its old values, and what it did is then stale', () => {
  const world = start([bash('order', { undo: 'cancel' }), bash('charge', { command: 'charge {{order}}' })]);
  end(world, 'order: bash', printed('first'));
  end(world, 'charge: bash', failed('timeout', { unsettled: true }));
  end(world, 'order: undo');
  world.retry();
  end(world, 'order: bash', printed('second'));
  const settle = 'charge: settle the interrupted call';
  expect(callOf(world, settle).input.scope.steps).toMatchObject([{ output: { output: 'first' } }]);
  end(world, settle, printed('charged'));
  expect([running(world), world.openGates()]).toMatchObject([[], [{ kind: 'stale' }]]);
});

test('an interrupted call that had no effect is followed by one on the new values', () => {
  const world = start([bash('order'), bash('charge', { command: 'charge {{order}}' })]);
  end(world, 'order: bash', printed('first'));
  end(world, 'charge: bash', failed('timeout', { unsettled: true }));
  world.retry({ rerun: ['order'] });
  end(world, 'order: bash', printed('second'));
  end(world, 'charge: settle the interrupted call', ABSENT);
  expect(callOf(world, 'charge: bash').input.scope.steps).toMatchObject([{ output: { output: 'second' } }]);
});

test('items keep their work at other places in a new list', () => {
  const list = (...values) => ({ kind: 'items', items: values.map((output) => ({ output })) });
  const world = start([
    bash('list'),
    bash('mail', { forEach: '{{list}}' }),
    bash('last', { deps: ['mail'] }),
  ]);
  end(world, 'list: bash');
  end(world, 'mail: prepare', list('b', 'b', 'd'));
  endAll(world, 'mail[0]: bash', 'mail[1]: bash');
  end(world, 'mail[2]: bash', failed('command_failed'));
  world.retry({ rerun: ['list'] });
  end(world, 'list: bash');
  end(world, 'mail: prepare', list('a', 'b', 'b', 'b', 'd'));
  expect([running(world), gateIds(world)]).toEqual([
    ['mail[0] (a): bash', 'mail[3] (b): bash', 'mail[4] (d): bash'],
    [],
  ]);
  expect(stepIn(world, 'mail[2]')).toMatchObject({ status: 'completed', output: 'mail[1]/1/work' });
});

test.each([
  ['happened', 'a: bash'],
  ['retry', 'a: undo'],
  ['keep', 'b: bash'],
])('after a failed undo a retry asks, and the answer %s leads to %s', (outcome, next) => {
  const world = start([bash('a', { undo: 'undo {{a}}' }), bash('b', { deps: ['a'] })]);
  end(world, 'a: bash');
  end(world, 'b: bash', failed('command_failed'));
  end(world, 'a: undo', failed('command_failed'));
  expect(stepIn(world, 'a').undoFailed).toBe(true);
  world.retry();
  expect([running(world), world.openGates()]).toMatchObject([
    [],
    [{ kind: 'doubt', subject: { about: 'undo', values: { a: 'a/1/work' } } }],
  ]);
  approve(world, { outcome });
  expect(running(world)).toEqual([next]);
});

test('a step waits for an unknown output that it reads, and not for one whose status it tests', () => {
  const world = start([
    bash('a'),
    bash('b', { command: 'use {{a}}' }),
    bash('c', { when: 'steps.a.status == "completed"' }),
  ]);
  end(world, 'a: bash', { kind: 'done', output: UNKNOWN_OUTPUT });
  expect([running(world), world.openGates()]).toMatchObject([
    ['c: prepare'],
    [{ step: 'a', subject: { about: 'output' } }],
  ]);
  approve(world, { output: 'found' });
  expect(callOf(world, 'b: bash').input.scope.steps).toMatchObject([{ output: { output: 'found' } }]);
  expect(stepIn(world, 'a')).not.toHaveProperty('unknown');
});

test('a step whose condition is false is never shown as started', () => {
  const world = start([bash('a', { when: 'false' })]);
  end(world, 'a: prepare', { kind: 'skipped' });
  expect([eventsOf(world, 'step.started'), stepIn(world, 'a')]).toMatchObject([
    [],
    { status: 'skipped', tries: 0 },
  ]);
});

test('a deadline that passes while a run stops for its budget ends its calls, and undoes nothing', () => {
  const steps = [bash('a', { undo: 'undo a' }), bash('slow'), bash('c', { deps: ['a'] })];
  const world = start(steps, { budget: { maxSteps: 2, onExhausted: 'stop', duration: '1m' } });
  end(world, 'a: bash');
  world.nowMs += 61_000;
  world.turn();
  end(world, 'slow: bash', failed('cancelled'));
  expect(world.view().stopReason).toBe('budget_exhausted');
  expect([statuses(world), eventsOf(world, 'undo.started')]).toEqual([
    { a: 'completed', slow: 'cancelled', c: 'skipped' },
    [],
  ]);
});

test('a plan gate shows every change from the plan that its reviewer last saw', () => {
  const world = start([], { goal: 'a goal', review: true });
  const propose = (plan) => say(world, 'planner', { to: 'propose', plan: checked(plan) });
  const subject = () => world.openGates()[0].subject;
  const sendBack = () => decide(world, { gate: gateIds(world)[0], decision: 'reject', comment: 'no' });
  end(world, 'plan');
  propose({ steps: [bash('a')] });
  sendBack();
  propose({ steps: [bash('a'), bash('b')] });
  expect(subject().diff).toEqual({ frozen: [], added: ['b'], changed: [], removed: [] });
  approve(world);
  end(world, 'a: bash');
  end(world, 'b: bash', failed('command_failed'));
  propose({ steps: [bash('c')], accept: ['rm -f x'] });
  expect(subject().diff.fields).toEqual({ accept: { before: null, after: ['rm -f x'] } });
  sendBack();
  propose({ steps: [bash('c'), bash('d')], accept: ['rm -f x'] });
  expect(subject()).toMatchObject({
    diff: { added: ['d'], removed: [] },
    sinceAdopted: { added: ['c', 'd'], removed: ['b'], fields: { accept: {} } },
  });
});
