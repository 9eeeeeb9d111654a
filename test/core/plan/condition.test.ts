import { BadCondition, conditionNames, evaluateCondition } from '../../../src/core/plan/condition.js';

const done = (output) => ({ status: 'completed', output });
const values = {
  inputs: { n: 3, tags: ['a', 1], constructor: 'c', long: `${'a'.repeat(5000)}!` },
  item: { name: 'x' },
  steps: {
    nine: done('9'),
    ten: done('10'),
    flag: done('true'),
    list: done('[1,2]'),
    'a-b': done('{"ok":true,"rows":[{"n":2}]}'),
    constructor: { status: 'skipped', output: null },
  },
};

test.each([
  'inputs.n + 1 == 4 && inputs.n == 3 && inputs.n > 2 && 1 + inputs.n != 5',
  'inputs.n % 2 == 1 && inputs.n / 2 == 1.5 && -inputs.n == -3 && (inputs.n - 1) * 2 == 4',
  'inputs.n in [1, 3] && inputs.tags[inputs.n - 3] == "a" && size(inputs.tags) + 1 == inputs.n',
  'steps.nine.output == "9" && steps.nine.output == 9 && steps.nine.output + 1 == 10',
  'steps.nine.output < steps.ten.output && steps.nine.output > "10" && int(steps.ten.output) == 10',
  'steps.flag.output',
  '2 in steps.list.output && steps.list.output.all(x, x > 0) && size(json(steps.list.output)) == 2',
  `steps['a-b'].output.rows[0].n == 2 && steps['a-b'].output.contains('"ok"')`,
  `has(steps['a-b'].output.ok) && !has(steps['a-b'].output.toString)`,
  'steps.constructor.status == "skipped" && steps.constructor.output == null && inputs.constructor == "c"',
  `item.name.matches(r'^\\w$') && !inputs.long.matches('^(a+)+$')`,
  '(inputs.n > 5 ? "big" : "small") + "!" == "small!" && {"a": 1}.a == 1',
])('%s holds', (source) => {
  expect(() => conditionNames(source)).not.toThrow();
  expect(evaluateCondition(source, values)).toBe(true);
});

test('a false condition is false', () => {
  expect(evaluateCondition('steps.nine.output > 9 || inputs.n == 4', values)).toBe(false);
});

test('the names that a condition reads are listed', () => {
  const source = `steps['a-b'].status == "steps.no" && inputs.xs.exists(x, x == steps.c.output + item)`;
  expect(conditionNames(source)).toEqual({
    steps: new Set(['a-b', 'c']),
    outputs: new Set(['c']),
    inputs: new Set(['xs']),
    names: new Set(['item']),
  });
});

test.each([
  ['steps[inputs.n].status == "x"', 'name the step'],
  ['size(steps) > 1', 'name the step'],
  ['steps.my-step.output', "steps['my-step']"],
  ['steps.a.count > 1', 'output.count'],
  ['{{a}} == 1', 'takes no {{ }}'],
  ['build.status == "x"', 'build'],
  ['1 + 1', 'true or false'],
  ['inputs.n >', 'inputs.n >'],
  ['"a".matches("(")', 'regexp'],
  ['[1].all(steps, true)', 'another name'],
  ['('.repeat(100_000), 'in the condition'],
])('condition %# is refused', (source, message) => {
  expect(() => conditionNames(source)).toThrow(BadCondition);
  expect(() => conditionNames(source)).toThrow(message);
});

test.each([
  ['inputs.n', 'true or false'],
  ['item.nope == 1', 'nope'],
])('%s fails when evaluated', (source, message) => {
  expect(() => evaluateCondition(source, values)).toThrow(BadCondition);
  expect(() => evaluateCondition(source, values)).toThrow(message);
});
