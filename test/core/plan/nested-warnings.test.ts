import { bash, call, echo, group, validate } from './plans.js';

const inputs = { dir: { type: 'string' }, n: { type: 'number' } };
const tokens = new Map([['ann', { mayApprove: true }]]);
const approval = (more = {}) => ({ id: 'ok', type: 'approval', ...more });
const ifFailed = (id, other) => bash(id, { when: `steps.${other}.status == "failed"` });

function found(plan) {
  const { errors, warnings } = validate({ inputs, ...plan }, { tokens });
  expect(errors).toEqual([]);
  return warnings.map(({ code, path }) => `${code} ${path}`);
}

test.each([
  [[echo('a', '{{ inputs.dir | upper }}')], 'foreign_template', '[0].command'],
  [[bash('a', { until: 'steps.a.output == "{{inputs.dir}}"' })], 'unfilled_reference', '[0].until'],
  [[approval(), echo('a', '{{ok.who}}')], 'missing_part', '[1].command'],
  [[bash('a', { forEach: '{{inputs.n}}' })], 'not_a_list', '[0].forEach'],
  [[echo('a', '$dir')], 'unexpanded_variable', '[0].command'],
  [[bash('a'), bash('b', { when: 'steps.a.status == "ok"' })], 'dead_condition', '[1].when'],
  [[bash('a', { when: 'inputs.n > 1 && inputs.n < 1' })], 'never_runs', '[0].when'],
  [[approval(), bash('a')], 'unguarded_step', '[0]'],
  [[{ id: 'a', type: 'agent', prompt: 'x', readonly: true, isolate: true }], 'no_effect', '[0].isolate'],
  [[approval({ approvers: ['bo'] })], 'unknown_approver', '[0].approvers[0]'],
])('%j gets %s wherever it stands', (steps, code, path) => {
  const other = [bash('other')];
  const called = call('c', { inputs, steps }, { inputs: { dir: '', n: 1 } });
  expect(found({ steps: [group('g', [group('h', steps)])] })).toEqual([
    `${code} steps[0].steps[0].steps${path}`,
  ]);
  expect(found({ steps: other, finally: steps })).toEqual([`${code} finally${path}`]);
  expect(found({ steps: [called] })).toEqual([`${code} steps[0].definition.steps${path}`]);
});

test.each([
  [{ steps: [approval(), group('g', [echo('a', '{{ok.who}}')])] }, 'missing_part steps[1].steps[0].command'],
  [{ steps: [group('g', [approval()], { output: '{{ok.who}}' })] }, 'missing_part steps[0].output'],
  [
    { steps: [group('g', [echo('a', '$item')], { forEach: [1] })] },
    'unexpanded_variable steps[0].steps[0].command',
  ],
  [{ steps: [echo('a', '{{ index + 1 }}', { forEach: [1] })] }, 'foreign_template steps[0].command'],
  [{ steps: [bash('a'), group('g', [ifFailed('b', 'a')])] }, 'dead_condition steps[1].steps[0].when'],
  [
    { steps: [bash('a')], finally: [group('g', [bash('b'), ifFailed('c', 'b')])] },
    'dead_condition finally[0].steps[1].when',
  ],
  [{ env: { PATH: 'bin:$PATH' }, steps: [bash('a')] }, 'unexpanded_variable env.PATH'],
  [{ env: { D: '${{ inputs.dir }}' }, steps: [bash('a')] }, 'foreign_template env.D'],
])('a warning sees what is around a step: %#', (plan, expected) => {
  expect(found(plan)).toEqual([expected]);
});

const [small, large] = ['<', '>'].map((op) => ({ when: `inputs.n ${op} 1` }));
test.each([
  ['finally acts on a failure', { steps: [bash('a')], finally: [ifFailed('f', 'a'), ifFailed('g', 'f')] }],
  [
    'finally acts on a cancel',
    { steps: [bash('a')], finally: [bash('f', { when: 'steps.a.status == "cancelled"' })] },
  ],
  [
    'a clean-up may be skipped',
    { steps: [bash('a')], finally: [echo('f', '{{a}}'), bash('g', { when: 'steps.f.status == "skipped"' })] },
  ],
  [
    'a join may be skipped',
    {
      steps: [
        bash('a', small),
        bash('b', large),
        bash('j', { deps: ['a', 'b'], join: 'any' }),
        bash('c', { when: 'steps.j.status == "skipped"' }),
      ],
    },
  ],
  [
    'an inner list has items of its own',
    {
      steps: [
        group(
          'g',
          [bash('a', { when: 'item == 1' }), bash('b', { deps: ['a'], forEach: [2], when: 'item == 2' })],
          { forEach: [1] },
        ),
      ],
    },
  ],
  [
    'the cost grows',
    {
      steps: [
        bash('a', { when: 'run.usage.usd < 1' }),
        bash('b', { deps: ['a'], when: 'run.usage.usd > 1' }),
      ],
    },
  ],
  [
    'an inner step hides an approval',
    { steps: [group('g', [bash('ok'), echo('a', '{{ok.who}}')]), approval()] },
  ],
  [
    'a merge reports an outer step',
    { steps: [bash('a'), group('g', [{ id: 'm', type: 'merge', deps: ['a'] }], { output: '{{m.a}}' })] },
  ],
  [
    'only an inner step waits for an approval',
    { steps: [approval(), group('g', [bash('a', { deps: ['ok'] })])] },
  ],
  ["the flow's env sets a variable", { env: { dir: 'x' }, steps: [group('g', [echo('a', '$dir')])] }],
])('there is none where %s', (_why, plan) => {
  expect(found(plan)).toEqual([]);
});

const key = { key: 'k' };
test.each([
  [{ budget: { usd: 1 } }, { budget: { usd: 2 } }, 'budget.usd: 1'],
  [{ maxParallel: 1 }, {}, 'maxParallel: 1'],
  [{ isolate: true, apply: 'never' }, { isolate: true }, 'apply: "never"'],
  [{ isolate: true }, { isolate: true, apply: 'auto' }, 'apply: "ask"'],
  [{ concurrency: key }, { concurrency: { ...key, limit: 2 } }, 'concurrency.limit: 1'],
  [{ concurrency: { ...key, policy: 'skip' } }, { concurrency: key }, 'concurrency.policy: "skip"'],
])("a called flow's %j has no effect unless its caller says the same", (called, caller, setting) => {
  const steps = [group('g', [call('c', { steps: [bash('a')], ...called })])];
  expect(validate({ steps, ...caller }).warnings).toEqual([
    { code: 'no_effect', path: 'steps[0].steps[0].flow', message: expect.stringContaining(setting) },
  ]);
  expect(found({ steps, ...called })).toEqual([]);
});

test('a finally step that reports on a step is warned of, since a retry would run that step again', () => {
  const steps = [bash('deploy'), bash('look', { effect: 'read' })];
  const last = (text, more) => found({ steps, finally: [{ ...echo('tell', text), ...more }] });
  expect(last('{{run.status}} {{deploy}}')).toEqual(['repeats_on_retry finally[0]']);
  expect(last('{{run.error.message}}', { deps: ['deploy'] })).toEqual(['repeats_on_retry finally[0]']);
  expect(last('{{run.status}} {{deploy}}', { effect: 'read' })).toEqual([]);
  expect(last('{{run.status}} {{look}}')).toEqual([]);
  expect(last('{{run.id}} {{deploy}}')).toEqual([]);
});
