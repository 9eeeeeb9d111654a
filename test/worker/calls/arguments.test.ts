import { z } from 'zod';
import { readJson, writeJson } from '../../../src/core/json-text.js';
import { calcTool } from '../../../src/tools/calc.js';
import { readFileTool } from '../../../src/tools/files/read-file.js';
import { numbersIn } from '../../../src/tools/numbers.js';
import { fitArguments, literalArguments } from '../../../src/worker/calls/arguments.js';

const scope = () => '{"id": 1311768467463790321, "price": 3.10}';
const fit = async (schema, value) =>
  (await fitArguments({ name: 'mine', input: z.object({ v: schema }) }, { v: value }, scope)).input.v;

test.each([
  ['a plain number', z.number(), '{{a.price}}', 3.1],
  ['a plain number where anything goes', z.unknown(), ['{{a.price}}'], [3.1]],
  ['the spelling where it wants text', z.string(), '{{a.price}}', '3.10'],
  ['the spelling deep in its arguments', z.array(z.string()), ['{{a.price}}'], ['3.10']],
  ['a long integer as text', z.unknown(), '{{a.id}}', '1311768467463790321'],
])('a tool gets %s', async (_what, schema, value, expected) => {
  expect(await fit(schema, value)).toEqual(expected);
});

test('a tool gets a long integer as a bigint if it asks, and never rounded', async () => {
  expect(String(await fit(z.coerce.bigint(), '{{a.id}}'))).toBe('1311768467463790321');
  await expect(fit(z.number(), '{{a.id}}')).rejects.toThrow(/would change 1311768467463790321.*z\.string/);
});

test('calc computes with exact numbers, and numbers keeps digits that a double would lose', async () => {
  const template = {
    expression: 'round(p * 10) + (id > 0)',
    variables: { p: '{{a.price}}', id: '{{a.id}}' },
  };
  expect(await calcTool.run((await fitArguments(calcTool, template, scope)).input, {})).toBe(32);
  const long = { expression: 'x + 1', variables: { x: readJson('0.1234567890123456789') } };
  const sum = await calcTool.run((await fitArguments(calcTool, long, scope)).input, {});
  expect(writeJson(sum)).toBe('1.1234567890123456789');
  expect(writeJson(numbersIn('3.50 for 1311768467463790321'))).toBe('[3.5,1311768467463790321]');
});

describe("a model's slips of type", () => {
  const take = async (schema, v) =>
    (await literalArguments({ name: 'mine', input: z.object({ v: schema }) }, { v })).args.v;

  test('read_file takes a line number as text, and the call is recorded as it is run', async () => {
    const fitted = await literalArguments(readFileTool, { path: '7', offset: '2', limit: null });
    expect(fitted).toEqual({ args: { path: '7', offset: 2 }, input: { path: '7', offset: 2 } });
  });

  test.each([
    [z.boolean(), 'false', false],
    [z.string(), 42, '42'],
    [z.union([z.int(), z.null()]), '3', 3],
    [z.array(z.object({ n: z.int(), s: z.string() })), '[{"n": "1", "s": "2"}]', [{ n: 1, s: '2' }]],
    [z.union([z.string(), z.int()]), '3', '3'],
  ])('are mended where they can mean one thing (%#)', async (schema, given, expected) => {
    expect(await take(schema, given)).toEqual(expected);
  });

  test.each([
    [z.int(), '2.5'],
    [z.int(), ''],
    [z.int(), '2 lines'],
    [z.boolean(), 'no'],
    [z.boolean(), 1],
    [z.string(), { a: 1 }],
    [z.string(), null],
    [z.array(z.string()), '["rm", "-rf", "build/ca'],
  ])('are refused where they would need a guess (%#)', async (schema, given) => {
    await expect(take(schema, given)).rejects.toMatchObject({ type: 'invalid_arguments' });
  });
});
