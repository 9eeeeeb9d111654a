import { calcTool } from '../../../src/tools/calc.js';
import { numbersIn } from '../../../src/tools/numbers.js';
import { planOffline } from '../../../src/worker/offline-planner/rules.js';

function answer(goal) {
  const [load, compute] = planOffline(goal).steps;
  const numbers = numbersIn(load.args.text);
  const variables = Object.entries(compute.args.variables).map(([name, reference]) => {
    const index = /\[(\d+)\]/.exec(reference)?.[1];
    return [name, index === undefined ? numbers : numbers[index]];
  });
  return calcTool.run({ expression: compute.args.expression, variables: Object.fromEntries(variables) }, {});
}

test.each([
  ['Compute average of [1,2,3,4]', 2.5],
  ['What’s the mean of these numbers: 10, 20, and 30?', 20],
  ['average of 100,200,300', 200],
  ['Sum 1,000 and 2,500.', 3500],
  ['Please add up -1.5, 2e1 and .5', 19],
  ['Multiply 6 by 7', 42],
  ['product of (2 3 4)', 24],
  ['Find the smallest number in [3, -8, 5]', -8],
  ['MAX of 3; 9; 4', 9],
  ['median of\n5\n1\n3\n', 3],
  ['standard deviation of 1, 3, 5', 2],
  ['variance of 1, 3, 5', 4],
  ['population variance of 2, 4, 4, 10', 9],
  ['population standard deviation of 2, 4, 4, 10', 3],
  ['range of 4, 11, 7', 7],
  ['How many numbers are in [5, 5, 6]?', 3],
  ['What is (3+4)*2?', 14],
  ['3-5', -2],
  ['-2^2 + 1,000 / 8 =', 121],
  ['what is 6 times 7 minus 2', 40],
])('answers %j', async (goal, expected) => {
  expect(await answer(goal)).toBeCloseTo(expected, 10);
});

test.each(['Compute average', 'Compute average of []', 'the sum of my invoices', 'variance of 5'])(
  'invents no numbers for %j',
  (goal) => {
    expect(() => planOffline(goal)).toThrow(expect.objectContaining({ type: 'missing_numbers' }));
  },
);

test.each([
  'Send refund directly',
  'Add a test',
  'Email the sum of 1 and 2 to Bob',
  'sum 1 and 2 and email it to Bob',
  'average of the top 3 of 1, 5, 7, 9',
  'average of 1, 2 and three',
  'geometric mean of 2 and 8',
  'sum of 1-10',
  'sum of 1/2 and 1/4',
  'sum of 100,200 and 300',
  'sum of 1,5; 2,5',
  'sum of 1.2.3 and 4',
  'count 1 to 10',
  'sum of [1,200, 3,400]',
  'min and max of 1, 2',
  '1,5 + 2',
  '2 + n',
  '(1 + 2',
  '2 3 + 4',
  '42',
])('refuses %j by name and says how to configure a model', (goal) => {
  const message = expect.stringMatching(/ANTHROPIC_API_KEY.*configure a model in belay\.yaml/);
  expect(() => planOffline(goal)).toThrow(expect.objectContaining({ type: 'unsupported_step', message }));
  expect(() => planOffline(goal)).toThrow(goal);
});
