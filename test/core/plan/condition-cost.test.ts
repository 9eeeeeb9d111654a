import { Meter, NotQuick } from '../../../src/core/plan/condition-cost.js';
import { evaluateCondition, evaluateExpression } from '../../../src/core/plan/condition.js';

const LIMIT = /more than the limit of 100 million operations/;
const range = (length) => Array.from({ length }, (_, n) => n);
const values = { inputs: { l: range(5000), few: range(20), text: 'a'.repeat(100_000) }, steps: {} };
const quick = () => new Meter({ isQuick: true });
const doubled = (twice, times) =>
  range(times).reduceRight(
    (inner, n) => `cel.bind(v${n + 1}, ${twice.replaceAll('#', `v${n}`)}, ${inner})`,
    `v${times}`,
  );

test('a small condition needs no thread', () => {
  const source = 'inputs.few.all(a, inputs.few.exists_one(b, a == b))';
  expect(evaluateCondition(source, values, quick())).toBe(true);
});

test.each([
  ['loops inside loops', 'inputs.l.all(a, inputs.l.exists_one(b, a == b))'],
  ['a search of a list in a loop', 'inputs.l.all(a, a in inputs.l)'],
  ['comparing lists in a loop', 'inputs.few.all(a, inputs.l == inputs.l)'],
  ['copying a text in a loop', 'inputs.few.map(a, inputs.text.upperAscii())'],
  ['a large pattern', 'inputs.text.matches("(a|b){500}c")'],
  ['a text that doubles', `cel.bind(v0, "ab", ${doubled('# + #', 20)})`],
  ['a value made of shared parts', `cel.bind(v0, 1, ${doubled('[#, #]', 20)})`],
  ['a number whose digits double', `cel.bind(v0, json("12345678901234567891"), ${doubled('# * #', 12)})`],
  ['work whose error is swallowed', 'inputs.l.all(a, a in inputs.l) || true'],
])('the meter counts %s', (_what, source) => {
  expect(() => evaluateExpression(source, values, quick())).toThrow(NotQuick);
});

test('the limit is for all that one call evaluates, and no `||` hides it', () => {
  const meter = new Meter();
  meter.spend(99_900_000);
  const evaluate = () => evaluateCondition('inputs.l.all(a, a >= 0) || true', values, meter);
  expect(evaluate()).toBe(true);
  expect(() => range(10).forEach(evaluate)).toThrow(LIMIT);
});
