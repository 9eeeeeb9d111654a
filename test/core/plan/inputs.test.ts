import { readNumber } from '../../../src/core/exact-number.js';
import { parseInput, resolveInputs } from '../../../src/core/plan/inputs.js';
import { validatePlan } from '../../../src/core/plan/validate.js';

const plan = { inputs: { version: { type: 'string' }, count: { type: 'number', default: 2 } } };

test('defaults are filled in', () => {
  expect(resolveInputs(plan, { version: '1' })).toEqual({ inputs: { version: '1', count: 2 }, errors: [] });
});

test('missing, mistyped and unknown inputs are reported together', () => {
  expect(resolveInputs(plan, { verison: '1', count: 'two' }).errors).toEqual([
    { code: 'missing_input', path: 'inputs.version', message: expect.stringContaining('required') },
    { code: 'invalid_value', path: 'inputs.count', message: expect.stringContaining('expected a number') },
    { code: 'unknown_input', path: 'inputs.verison', message: expect.stringContaining('"version"?') },
  ]);
});

test.each([
  ['1.10', 'string', '1.10'],
  ['1.10', 'number', readNumber('1.10')],
  ['', 'number', ''],
  ['1,5', 'number', '1,5'],
  ['No', 'boolean', false],
  ['[1]', 'array', [1]],
  ['{oops', 'object', '{oops'],
])('%j for a %s input reads as %j', (text, type, value) => {
  expect(parseInput(text, type)).toEqual(value);
});

const wrongWith = (input, value) => resolveInputs({ inputs: { x: input } }, { x: value }).errors[0]?.message;

test.each([
  [{ type: 'integer' }, 3, 1.5, 'expected a whole number, found 1.5'],
  [{ type: 'integer' }, readNumber('1311768467463790321'), readNumber('3.0'), 'a whole number'],
  [{ type: 'string', enum: ['staging', 'prod'] }, 'prod', 'Prod', 'did you mean "prod"?'],
  [{ type: 'number', enum: [3.1] }, readNumber('3.10'), 3, 'expected one of 3.1, found 3'],
  [{ type: 'number', minimum: 0 }, 0, -0.1, 'at least 0'],
  [{ type: 'integer', maximum: 2 ** 53 }, 2 ** 53, readNumber('9007199254740993'), 'at most'],
  [{ type: 'string', pattern: '^[a-f]+$' }, 'abc', 'abc\n', 'matches ^[a-f]+$'],
  [{ type: 'string', pattern: 'b' }, 'abc', 'a', 'matches b'],
  [{ type: 'string', pattern: '^(a+)+$' }, 'aa', `${'a'.repeat(200)}!`, 'matches'],
  [{ type: 'string', pattern: 'a{1000}' }, 'a'.repeat(1000), 'a'.repeat(100_000), 'takes at most'],
])('%j takes one value and refuses another', (input, good, bad, message) => {
  expect(wrongWith(input, good)).toBeUndefined();
  expect(wrongWith(input, bad)).toContain(message);
});

const validate = (input, approval = {}) =>
  validatePlan(
    { inputs: { x: input }, steps: [{ id: 'ok', type: 'approval', fields: { x: input }, ...approval }] },
    { tools: new Map() },
  );

test.each([
  [{ type: 'string', minimum: 1 }, 'minimum', 'is for the type number or integer'],
  [{ type: 'number', pattern: 'a' }, 'pattern', 'is for the type string'],
  [{ type: 'array', enum: ['a'] }, 'enum', 'not array'],
  [{ type: 'integer', minimum: 1.2, maximum: 1.8 }, 'maximum', 'no integer is'],
  [{ type: 'string', pattern: '(?=a)', default: 'a' }, 'pattern', 'RE2 syntax'],
  [{ type: 'string', pattern: 'a{1000}'.repeat(6) }, 'pattern', 'repeats too much'],
  [{ type: 'string', enum: [] }, 'enum', 'must not be empty'],
  [{ type: 'integer', enum: [1, 'two'] }, 'enum[1]', 'a whole number'],
  [{ type: 'string', enum: ['a'], default: 'b' }, 'default', 'one of "a"'],
  [{ type: 'integer', maximum: 3, default: '4' }, 'default', 'at most 3'],
])('%j is refused as an input and as a field', (input, key, message) => {
  expect(validate(input).errors).toMatchObject(
    [`inputs.x.${key}`, `steps[0].fields.x.${key}`].map((path) => ({
      path,
      message: expect.stringContaining(message),
    })),
  );
});

test('choices take the declared type, as a default does', () => {
  const { plan } = validate({ type: 'string', enum: [18, true], default: 18 }).checked;
  expect(plan.inputs.x).toEqual({ type: 'string', enum: ['18', 'true'], default: '18' });
  expect(plan.steps[0].fields).toEqual(plan.inputs);
});

test('a quorum needs as many approvers', () => {
  expect(validate({ type: 'string' }, { quorum: 2, approvers: ['ann', 'ann'] }).errors).toMatchObject([
    { path: 'steps[0].quorum' },
  ]);
});
