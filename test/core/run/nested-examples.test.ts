import { bash, call, group } from '../plan/plans.js';
import { NESTED_INVARIANTS } from './invariants.js';
import { end, running } from './moves.js';
import { World } from './world.js';

const agent = (more = {}) => ({ id: 'a', type: 'agent', prompt: 'work', ...more });
const takesSnapshot = (plan) =>
  running(new World({ plan, request: {} }, [])).includes('files: take the first snapshot');

test.each([
  ['a group', (step) => ({ steps: [group('g', [step], { forEach: [1] })] })],
  ['a called flow', (step) => ({ steps: [call('c', { steps: [step] })] })],
  ["a called flow's finally", (step) => ({ steps: [call('c', { steps: [bash('b')], finally: [step] })] })],
  ['finally', (step) => ({ steps: [bash('b')], finally: [step] })],
])('an agent in %s turns snapshots on, if it can write', (_where, planWith) => {
  expect(takesSnapshot(planWith(agent()))).toBe(true);
  expect(takesSnapshot(planWith(agent({ readonly: true })))).toBe(false);
});

test('a sleep uses no working time', () => {
  const steps = [{ id: 'nap', type: 'wait', duration: '1h' }, bash('after', { deps: ['nap'] })];
  const world = new World({ plan: { steps }, request: { budget: { duration: '3s' } } }, NESTED_INVARIANTS);
  expect(world.wakeAtMs - world.nowMs).toBe(3_600_000);
  world.nowMs = world.wakeAtMs;
  world.turn();
  expect(world.wakeAtMs - world.nowMs).toBe(3000);
  end(world, 'after: bash');
  expect(world.view().status).toBe('completed');
});
