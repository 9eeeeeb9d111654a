import { bash, call, checked, echo, errorsOf, group } from './plans.js';

describe('a name in a group', () => {
  test('means the nearest step that has it', () => {
    const inner = group('h', [bash('b'), echo('c', '{{a}} {{b}} {{top}}')]);
    const { links } = checked({ steps: [bash('top'), bash('a'), group('g', [bash('a'), bash('b'), inner])] });
    const ofInner = links[2].inner.links[2];
    expect(ofInner.inner.links[1]).toMatchObject({ needs: ['b'], outer: ['../a', '../../top'] });
    expect(ofInner).toMatchObject({ needs: ['a'], outer: ['../top'] });
    expect(links[2].needs).toEqual(['top']);
  });

  test.each([
    ['deps', bash('x', { deps: ['a'] }), 'needs'],
    ['a reference', echo('x', '{{a}}'), 'needs'],
    ['an undo', bash('x', { undo: 'rm {{a}}' }), 'needs'],
    ['a duration', { id: 'x', type: 'wait', duration: '{{a}}s' }, 'needs'],
    ["a value's output", { id: 'x', type: 'value', expr: 'steps.a.output' }, 'needs'],
    ["a value's status", { id: 'x', type: 'value', expr: 'steps.a.status' }, 'after'],
    ['a condition', bash('x', { when: 'steps.a.output == ""' }), 'after'],
    ['a merge', { id: 'x', type: 'merge', deps: ['a'] }, 'after'],
    ['join: any', bash('x', { deps: ['a'], join: 'any' }), 'after'],
  ])('through %s makes the outermost group wait for that step', (_how, step, tie) => {
    const { links } = checked({ steps: [bash('a'), group('g', [group('h', [step])])] });
    expect(links[1]).toMatchObject({ needs: [], after: [], [tie]: ['a'] });
  });

  test("is seen by the group's output, checks and until", () => {
    const fields = { output: '{{a}} {{top}}', accept: ['test {{b}} {{g}}'], until: 'steps.c.output == ""' };
    const { links } = checked({
      steps: [bash('top'), group('g', [bash('a'), bash('b'), bash('c')], fields)],
    });
    expect(links[1]).toMatchObject({ needs: ['top'], checksOwnOutput: true });
    expect(links[1].inner.reads.sort()).toEqual(['a', 'b', 'c']);
  });
});

const hidden = '"x" is inside "g", and only its "output" is seen from outside';
const g = (more?) => group('g', [bash('x')], more);
test.each([
  [{ steps: [g(), echo('a', '{{x}}')] }, `unknown_reference steps[1].command: {{x}}: ${hidden}`],
  [{ steps: [g(), group('h', [bash('a', { deps: ['x'] })])] }, `steps[1].steps[0].deps[0]: ${hidden}`],
  [{ steps: [g({ when: 'steps.x.output == ""' })] }, `steps[0].when: ${hidden}`],
  [{ steps: [g({ forEach: '{{x}}' })] }, `steps[0].forEach: {{x}}: ${hidden}`],
  [{ steps: [g()], output: '{{x}}' }, `output: {{x}}: ${hidden}`],
  [{ steps: [call('g', { steps: [bash('x')] })], finally: [echo('f', '{{x}}')] }, hidden],
  [{ steps: [echo('a', '{{f}}')], finally: [bash('f')] }, '"f" is in "finally", which runs after'],
  [{ steps: [bash('a'), call('c', { steps: [echo('x', '{{a}}')] })] }, 'there is no step "a"'],
  [
    { steps: [call('c', { steps: [echo('x', '{{item}}')] }, { forEach: [1] })] },
    'inside a step with forEach',
  ],
  [
    { inputs: { n: { type: 'number' } }, steps: [call('c', { steps: [echo('x', '{{inputs.n}}')] })] },
    'no input "n"',
  ],
  [{ steps: [echo('a', '{{index}}')] }, '"index" exists only inside a step with forEach'],
  [{ steps: [group('g', [echo('a', '{{previous}}')])] }, '"previous" exists only inside a step with until'],
  [
    { steps: [bash('a', { until: 'true', when: 'iteration > 1' })] },
    'which "when" and "forEach" come before',
  ],
  [{ steps: [echo('a', '{{run.status}}')] }, 'run.status exists only in "finally"'],
  [{ steps: [bash('a', { when: 'run.name == ""' })] }, '"run" has id, dir, usage'],
  [{ env: { X: '{{a}}' }, steps: [bash('a')] }, `env.X: a flow's "env" can refer only to inputs and to run`],
  [{ steps: [group('g', [bash('a'), bash('a')])] }, 'duplicate_id steps[0].steps[1].id'],
  [{ steps: [bash('a')], finally: [bash('a')] }, 'duplicate_id finally[0].id: one of "steps"'],
  [{ steps: [group('g', [bash('item')])] }, 'reserved_id steps[0].steps[0].id'],
])('what cannot be named is explained: %#', (plan, expected) => {
  expect(errorsOf(plan)).toEqual([expect.stringContaining(expected)]);
});

test("a group's item and round reach every step inside it, and finally sees how the run ended", () => {
  const deep = group('h', [echo('a', '{{item}} {{index}} {{iteration}} {{previous}}')]);
  const last = group('f', [echo('b', '{{run.error}} {{g}}', { when: 'run.status == "failed"' })]);
  const plan = checked({ steps: [group('g', [deep], { forEach: [1], until: 'true' })], finally: [last] });
  expect(plan.namesRun).toBe(true);
  expect(plan.finally[0]).toMatchObject({ needs: [], outer: ['g'] });
});

test.each(['run', 'index', 'iteration', 'previous'])('a step named %s wins over that name', (id) => {
  const plan = checked({ steps: [bash(id), group('g', [echo('a', `{{${id}.x}}`)])] });
  expect(plan.links[1].needs).toEqual([id]);
  expect(plan.namesRun).toBeUndefined();
});

test.each([
  ['inside a group', [group('g', [echo('a', '{{b}}'), echo('b', '{{a}}')])], 'a -> b -> a'],
  ['through a group', [group('g', [group('h', [echo('x', '{{a}}')])]), echo('a', '{{g}}')], 'g -> a -> g'],
  [
    'of two groups',
    [group('g', [bash('x', { deps: ['h'] })]), group('h', [echo('y', '{{g}}')])],
    'g -> h -> g',
  ],
  ['of a step and its group', [group('g', [echo('x', '{{g}}')])], '"g" waits for itself'],
  ['of a loop and its output', [echo('a', '{{a}}', { until: 'true' })], "{{previous}} is the last round's"],
])('a cycle %s', (_where, steps, expected) => {
  expect(errorsOf({ steps })).toEqual([expect.stringMatching(/^cycle /)]);
  expect(errorsOf({ steps })[0]).toContain(expected);
});
