import { toolsOutside } from '../../../src/api/runs/admit.js';
import { bash, call, group } from '../../core/plan/plans.js';

test("a run's list of tools binds the steps of groups, called flows and finally", () => {
  const agent = { id: 'a', type: 'agent', prompt: 'x', tools: ['bash'] };
  const called = call('c', { steps: [agent], finally: [bash('f')] });
  const plan = {
    plan: { steps: [group('g', [bash('b'), called])], finally: [bash('f')] },
    links: [],
    reads: [],
  };
  expect([...toolsOutside(plan, ['calc'], 'is not listed')].map(({ path }) => path)).toEqual([
    'steps[0].steps[0]',
    'steps[0].steps[1].definition.steps[0]',
    'steps[0].steps[1].definition.finally[0]',
    'finally[0]',
  ]);
});
