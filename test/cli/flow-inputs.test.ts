import { execFileSync } from 'node:child_process';
import { withInputs } from '../../src/cli/flow-inputs.js';
import { asAsked } from '../../src/cli/saved-flow.js';
import { resolveInputs } from '../../src/core/plan/inputs.js';
import { bindCommand } from '../../src/tools/shell/bind.js';

const planOf = (...commands) => ({
  steps: commands.map((command, n) => ({ id: `s${n}`, type: 'bash', command })),
});
const printed = (plan, given = {}) => {
  const { inputs } = resolveInputs(plan, given);
  const scripts = plan.steps.map(
    ({ command }) => bindCommand(command, (root) => (root === 'inputs' ? inputs : 'x')).script,
  );
  return execFileSync('bash', ['-c', scripts.join('\n')], { encoding: 'utf8' });
};
const valuesOf = ({ literals }) => Object.fromEntries(literals.map(({ name, value }) => [name, value]));

test("the goal's paths, names, numbers and URLs become inputs in any quoting, and print what they did", () => {
  const plan = planOf(
    `printf '<%s>' data/a.csv "in data/a.csv" 'of data/a.csv' data/a.csv.bak {{s9}}`,
    `echo --env staging $((25 + 1)) 250 'https://example.org/a?b=1&c=2' \\{{kept}} the`,
    'cat <<EOF\nv1.2.0 of data/a.csv\nEOF',
  );
  const lifted = withInputs(
    plan,
    'Send the top 25 of data/a.csv, v1.2.0, to staging at https://example.org/a?b=1&c=2.',
  );
  expect(valuesOf(lifted)).toEqual({
    url: 'https://example.org/a?b=1&c=2',
    file: 'data/a.csv',
    name: 'staging',
    version: 'v1.2.0',
    number: 25,
  });
  expect(printed(lifted.plan)).toBe(printed(plan));
  expect(printed(lifted.plan, { file: "it's $x" })).toContain(
    "<it's $x><in it's $x><of it's $x><data/a.csv.bak>",
  );
});

test('a value that recurs is offered, unless one of its places cannot take an input', () => {
  const plan = planOf(
    'echo out/x.txt 1.2.0 2>/dev/null',
    'echo out/x.txt once.txt 2>/dev/null',
    '[[ 1x2x0 =~ 1.2.0 ]]',
  );
  expect(valuesOf(withInputs(plan, 'Do 2 things'))).toEqual({ file: 'out/x.txt' });
});

test("a tool's argument keeps its type, and an input that the flow has keeps its name", () => {
  const steps = [{ id: 't', type: 'tool', tool: 'x', args: { id: '4711' } }];
  const { plan } = withInputs({ inputs: { number: { type: 'number' } }, steps }, 'Look up 4711');
  expect(plan.inputs).toEqual({ number: { type: 'number' }, number2: { type: 'string', default: '4711' } });
  expect(plan.steps[0].args).toEqual({ id: '{{inputs.number2}}' });
});

test("a saved plan keeps the request's checks, and its agents are still told the goal", () => {
  const plan = {
    description: 'Two steps',
    accept: ['lint'],
    steps: [{ id: 'a', type: 'agent', prompt: 'Look.' }],
  };
  expect(asAsked(plan, { goal: 'Fill {{x}}', accept: ['npm test', 'lint'] })).toMatchObject({
    description: 'Fill {{x}}\n\nTwo steps',
    accept: ['lint', 'npm test'],
    steps: [{ prompt: 'Look.\n\nThis step serves the goal: Fill \\{{x}}' }],
  });
});
