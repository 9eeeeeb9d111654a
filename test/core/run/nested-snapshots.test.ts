import { bash, call, group } from '../plan/plans.js';
import { running } from './moves.js';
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
