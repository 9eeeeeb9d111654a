import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { startModel } from '../../support/scripted-model.js';
import { eventually, startService } from '../../support/service.js';
import { script } from './script.js';

const SUITE = fileURLToPath(new URL('../../../examples/eval/suite.yaml', import.meta.url));
let model, service;

beforeAll(async () => {
  model = await startModel(script);
  service = await startService({ files: { 'belay.yaml': model.yaml } });
});
afterAll(async () => {
  await service?.stop();
  await model?.close();
});

const json = async (...args) => JSON.parse((await service.cli([...args, '--json'])).stdout);
function file(name, text) {
  writeFileSync(join(service.dir, name), text);
  return name;
}

test.concurrent.each(['plan', 'direct'])(
  'the shipped suite passes with the %s strategy',
  async (strategy) => {
    const report = await json('eval', SUITE, '--strategy', strategy);
    expect(report.results.flatMap(({ failures }) => failures)).toEqual([]);
    const [summary] = report.strategies;
    expect(summary).toMatchObject({ strategy, cases: 7, passed: 7, completionRate: 5 / 7 });
    const result = (id) => report.results.find((one) => one.case === id);
    expect(result('partial-failure').recoveries).toBe(1);
    expect(result('bad-observation').replans).toBe(strategy === 'plan' ? 1 : 0);
    const { usage } = await service.client.get(result('partial-failure').run);
    expect(result('partial-failure')).toMatchObject({
      usd: usage.usd,
      tokens: {
        capable: usage.byModel['mock/big'].tokens,
        efficient: strategy === 'plan' ? usage.byModel['mock/small'].tokens : 0,
      },
    });
  },
  240_000,
);

test.concurrent('each unmet expectation is named, and the exit status is 1', async () => {
  const suite = `cases:
  - { id: wrong, goal: Double six, expect: { output: 13, contains: x, checks: [test -f none, "true"] } }
  - { id: slow, goal: Never reply, timeout: 1s }`;
  const { code, stdout, stderr } = await service.cli(['eval', file('wrong.yaml', suite)]);
  expect(code).toBe(1);
  expect(stdout).toMatch(/wrong +plan +FAILED +completed +2 [^]*plan +0\/2 +50%/);
  expect(stderr).toContain('expected the output 13, got 12');
  expect(stderr).toContain('expected the output to contain "x"');
  expect(stderr.match(/the check "[^"]*"/g)).toEqual(['the check "test -f none"']);
  expect(stderr).toContain("did not end within the case's timeout");
  expect(readdirSync(service.dir).filter((name) => /^eval-(wrong|slow)/.test(name))).toEqual([]);
});

test.concurrent('gates are decided as the case says, and otherwise rejected', async () => {
  const suite = `replan: never
cases:
  - { id: refused, goal: Ask first, expect: { stopReason: rejected } }
  - { id: approved, goal: Ask first, approve: approval, expect: { output: waited } }
  - { id: answered, goal: Be vague, answers: the blue one, expect: { contains: the blue one } }`;
  const { code, stderr } = await service.cli(['eval', file('gates.yaml', suite)]);
  expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining('3 runs') });
});

test.concurrent.each([
  ['typo', 'cases:\n  - id: a\n    goal: b\n    expekt: {}\n', /typo.yaml:4:\d+: unknown key "expekt"/],
  [
    'outside',
    'cases:\n  - id: a\n    goal: b\n    files:\n      a/../../x: y\n',
    /outside.yaml:5:\d+: .*not a file inside/,
  ],
])('a bad suite is refused with its line: %s', async (name, text, message) => {
  const refused = await service.cli(['eval', file(`${name}.yaml`, text)]);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test.concurrent('a saved plan runs again with no model call, and is not overwritten', async () => {
  const planned = await json('plan', 'Double six', '--out', 'six.yaml');
  expect((await service.client.get(planned.run)).steps).toEqual([]);
  const text = readFileSync(join(service.dir, 'six.yaml'), 'utf8');
  expect(parse(text)).toMatchObject({ description: 'Double six', origin: 'model' });
  const run = await json('run', 'six.yaml');
  expect(run).toMatchObject({ output: 12, usage: { modelCalls: 0 } });
  expect((await service.cli(['graph', 'six.yaml'])).stdout).toContain('s2["end<br>tool"]\n  s1 --> s2');
  expect((await service.cli(['graph', run.id])).stdout).toContain('tool, completed"]:::completed');

  file('six.yaml', 'mine');
  const again = ['plan', '--from', planned.run, '--out', 'six.yaml'];
  expect((await service.cli(again)).code).toBe(2);
  expect(readFileSync(join(service.dir, 'six.yaml'), 'utf8')).toBe('mine');
  await service.cli([...again, '--force']);
  expect(readFileSync(join(service.dir, 'six.yaml'), 'utf8')).toBe(text);
});

test.concurrent('a direct answer is printed, and no flow is written', async () => {
  const answered = await service.cli(['plan', 'The capital of France?', '--out', 'paris.yaml']);
  expect(answered).toMatchObject({ code: 0, stdout: 'Paris.\n' });
  expect(existsSync(join(service.dir, 'paris.yaml'))).toBe(false);
});

test.concurrent('steering revises the plan, and --from gives the revision', async () => {
  const { id } = await json('run', 'Ask first');
  expect((await service.cli(['steer', id, 'Make it twelve'])).code).toBe(0);
  await eventually('a revision', async () => (await service.client.get(id)).plan.revision === 2);
  expect(await json('plan', '--from', id)).toMatchObject({ plan: { output: 'went on' }, errors: [] });
});

test.concurrent('run passes on its strategy, context and tools', async () => {
  await service.cli([
    'run',
    'What is 2 + 2',
    '--strategy',
    'direct',
    '--context',
    'A quiz.',
    '--tool',
    'calc',
  ]);
  const { tools } = model.requests.find(({ messages }) => JSON.stringify(messages).includes('A quiz.'));
  expect(tools.map((tool) => tool.function.name)).toEqual([
    'calc',
    'ask_user',
    'report_blocked',
    'read_output',
  ]);
});
