import { validatePlan } from '../../../src/core/plan/validate.js';
import { ABSENT } from '../../../src/core/run/call.js';
import { failed } from './activities.js';
import { bash, callOf, decide, end, running, start, statuses } from './moves.js';
import { World } from './world.js';

const items = (...values) => ({ kind: 'items', items: values.map((output) => ({ output })) });

test('a step starts the moment its own dependencies complete', () => {
  const world = start([bash('slow'), bash('quick'), bash('next', { deps: ['quick'] })]);
  end(world, 'quick: bash');
  expect(running(world)).toEqual(['slow: bash', 'next: bash']);
});

test('a failed run undoes its effects in reverse order of completion', () => {
  const world = start([bash('a', { undo: 'x' }), bash('b', { undo: 'x' }), bash('c')]);
  end(world, 'b: bash');
  end(world, 'c: bash', failed('command_failed'));
  end(world, 'a: bash');
  expect(running(world)).toEqual(['a: undo']);
  end(world, 'a: undo');
  end(world, 'b: undo');
  expect(world.view()).toMatchObject({ status: 'failed', stopReason: 'step_failed', error: { step: 'c' } });
});

test('when only its check failed, a retry repeats the check and not the once call', () => {
  const world = start([bash('publish', { accept: ['check'] })]);
  end(world, 'publish: bash');
  end(world, 'publish: check 1', failed('check_failed'));
  world.retry();
  expect(running(world)).toEqual(['publish: check 1']);
});

test('a doubt outlives a repeat that was refused before it ran', () => {
  const world = start([bash('publish', { retries: 1 })]);
  end(world, 'publish: bash', failed('timeout', { unsettled: true }));
  end(world, 'publish: bash', failed('denied'));
  world.retry();
  const settle = 'publish: settle the interrupted call';
  expect(callOf(world, settle).input).toMatchObject({ resolveOnly: true, resumes: 'publish/1/work' });
  end(world, settle, ABSENT);
  expect(callOf(world, 'publish: bash').input).toMatchObject({
    position: 'publish/4/work',
    resumes: 'publish/1/work',
  });
});

test('a retried step that is skipped before it fans out takes its unfinished items with it', () => {
  const world = start([bash('each', { forEach: [1, 2], when: 'true' })]);
  end(world, 'each: prepare');
  end(world, 'each[0]: bash');
  end(world, 'each[1]: bash', failed('command_failed'));
  world.retry();
  end(world, 'each: prepare', { kind: 'skipped' });
  expect(statuses(world)).toEqual({ each: 'skipped', 'each[0]': 'completed', 'each[1]': 'skipped' });
  expect(world.view().status).toBe('completed');
});

test('every item of an approval is asked again when what it approved runs again', () => {
  const world = start([bash('build'), { id: 'ok', type: 'approval', deps: ['build'], forEach: [1, 2] }]);
  for (const label of ['build: bash', 'ok: prepare', 'ok[0]: prepare', 'ok[1]: prepare']) end(world, label);
  decide(world, { gate: 'ok[0]', decision: 'approve' });
  decide(world, { gate: 'ok[1]', decision: 'reject' });
  world.retry({ rerun: ['build'] });
  for (const label of ['build: bash', 'ok: prepare']) end(world, label);
  expect(running(world)).toEqual(['ok[0] (1): prepare', 'ok[1] (2): prepare']);
});

test('the first valid decision wins, and each other one leaves its reason', () => {
  const world = start([{ id: 'ship', type: 'approval', approvers: ['ann'] }, bash('slow')]);
  const approval = { gate: 'ship', decision: 'approve', by: 'ann' };
  decide(world, approval);
  end(world, 'ship: prepare');
  decide(world, { ...approval, at: '2030-01-01T00:00:00' });
  decide(world, { ...approval, by: 'bob' });
  decide(world, approval);
  decide(world, { ...approval, decision: 'reject' });
  const reasons = world.events.flatMap((event) => event.why ?? []);
  expect(reasons).toEqual(['not_open', 'malformed', 'not_an_approver', 'already_decided']);
  expect(statuses(world).ship).toBe('completed');
});

test('time at a gate does not count against the duration, and time at work does', () => {
  const steps = [{ id: 'ship', type: 'approval' }, bash('publish', { deps: ['ship'] })];
  const world = start(steps, { budget: { duration: '10s' } });
  end(world, 'ship: prepare');
  world.nowMs += 3_600_000;
  decide(world, { gate: 'ship', decision: 'approve' });
  expect(world.wakeAtMs).toBe(world.nowMs + 10_000);
  world.nowMs = world.wakeAtMs;
  world.turn();
  end(world, 'publish: bash');
  end(world, 'publish: bash (stop)');
  expect(world.view()).toMatchObject({ status: 'failed', stopReason: 'deadline' });
});

test.each([
  [2500, null],
  [2501, 'limit_exceeded'],
])('beside 2,500 items, %i more give the error %s', (count, type) => {
  const world = new World({ plan: { steps: [bash('a', { forEach: [1] }), bash('b', { forEach: [1] })] } });
  end(world, 'a: prepare', items(...Array(2500).keys()));
  end(world, 'b: prepare', items(...Array(count).keys()));
  expect(world.state.steps.b.error?.type ?? null).toBe(type);
});

test.each(['constructor', 'toString', 'hasOwnProperty', '1', 'plan'])('a step may be called %s', (id) => {
  const world = start([bash('last', { deps: [id] }), { id, type: 'approval' }]);
  end(world, `${id}: prepare`);
  world.roll();
  expect(statuses(world.play())).toEqual({ [id]: 'completed', last: 'completed' });
});

test('a step may not be called __proto__', () => {
  const { errors } = validatePlan({ steps: [bash('__proto__')] }, { tools: new Map() });
  expect(errors).toMatchObject([{ code: 'reserved_id' }]);
});
