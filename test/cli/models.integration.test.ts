import { describeGate } from '../../src/cli/describe-gate.js';
import { bash } from '../support/runs.js';
import { startModel } from '../support/scripted-model.js';
import { makeWorkspace, startService } from '../support/service.js';

const VIEWER = 'a-viewer-token-that-is-long-enough-to-pass';
let model;
let service;

beforeAll(async () => {
  model = await startModel((_request, { model: name, system, turn, last }) => {
    if (system.includes('test of the connection')) {
      if (name === 'small') return { status: 401, error: 'wrong key' };
      return turn === 0 ? { calls: [{ name: 'read_file', args: { path: '112.txt' } }] } : last;
    }
    return turn === 0 ? { calls: [{ name: 'calc', args: { expression: '6*7' } }] } : 'It is 42.';
  });
  const config = {
    ...model.config,
    catalog: { 'mock/big': model.config.catalog['mock/big'] },
    tokens: { guest: { tokenEnv: 'GUEST', role: 'viewer' } },
  };
  const steps = [
    { id: 'priced', type: 'agent', model: 'capable', prompt: 'Multiply.' },
    { id: 'unpriced', type: 'agent', prompt: 'Multiply.' },
  ];
  const files = { 'belay.yaml': JSON.stringify(config), 'flow.json': JSON.stringify({ steps }) };
  service = await startService({ files, env: { GUEST: VIEWER } });
});

afterAll(() => Promise.all([service?.stop(), model?.close()]));

test.concurrent('models are listed, and a check names the route that fails', async () => {
  const { code, stdout } = await service.cli(['models', '--check']);
  expect(stdout).toMatch(/^capable +mock\/big +unknown +3 +15/m);
  expect(stdout).toMatch(/has: toolCalling\n +check passed/);
  expect(stdout).toMatch(
    /declares no capabilities\n +check failed at the request: .*wrong key\n +Check the key/,
  );
  expect(code).toBe(1);
});

test.concurrent('a viewer may list models, but not spend on a check', async () => {
  const env = { BELAY_URL: service.url, BELAY_TOKEN: VIEWER };
  expect((await service.cli(['models'], { env })).stdout).toContain('as the config says');
  expect((await service.cli(['models', '--check'], { env })).stderr).toContain('needs the role admin');
});

test.concurrent('a run shows its calls, its cost by step and by model, and its transcript', async () => {
  const { code, stderr } = await service.cli(['run', 'flow.json', '--id', 'sum']);
  expect([code, stderr]).toEqual([0, expect.stringContaining('priced: calc ')]);
  expect(stderr.match(/warning: No price is known for .*?,/g)).toEqual([
    expect.stringContaining('mock/small'),
  ]);
  for (const text of [stderr, (await service.cli(['status', 'sum'])).stdout]) {
    expect(text).toContain('Usage: cost unknown');
    expect(text).toMatch(/model mock\/big +\$0\.\d+ .* 2 model calls/);
    expect(text).toMatch(/step priced +\$0\.\d+/);
    expect(text).toMatch(/step unpriced +cost unknown/);
  }
  const { stdout } = await service.cli(['logs', 'sum', 'priced', '--follow']);
  expect(stdout).toMatch(/→ calc .*\n\n\[tool calc\]\n +42\n\n\[assistant mock\/big\]\n +It is 42/);
});

test.concurrent('a goal that goes to one agent is not said to be planning', async () => {
  const { code, stderr } = await service.cli(['run', 'Multiply', '--strategy', 'direct']);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/^Run \w+ started/m)]);
  expect(stderr).not.toContain('is planning');
});

test.concurrent('a budget that runs out before there is a plan says how to raise it and go on', async () => {
  expect(
    (
      await service.cli([
        'run',
        'Do much',
        '--id',
        'poor',
        '--budget-usd',
        '0.0001',
        '--on-unavailable',
        'wait',
      ])
    ).code,
  ).toBe(3);
  expect((await service.client.get('poor')).budget).toMatchObject({ usd: 0.0001, onUnavailable: 'wait' });
  expect(await service.cli(['approve', 'poor'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/needs new limits:\n[^]*--budget-usd DOLLARS/),
  });
  await service.cli(['reject', 'poor']);
  expect((await service.cli(['follow', 'poor'])).stderr).toMatch(/belay retry poor\n.*--budget-usd/);
});

test.concurrent('a key alone chooses models, and doctor names a key that is missing', async () => {
  const workspace = await makeWorkspace({
    temporal: 'shared',
    files: { 'other.yaml': 'models: { capable: [mistral/mistral-small-latest] }' },
    env: { OPENAI_API_KEY: 'unused', OPENAI_BASE_URL: model.baseUrl, MISTRAL_BASE_URL: model.baseUrl },
  });
  try {
    const { stderr } = await workspace.cli(['run', '--detach', '--goal', 'Say hello']);
    expect(stderr).toContain('because OPENAI_API_KEY is set');
    expect(workspace.info().keyNames).toEqual(expect.arrayContaining(['OPENAI_BASE_URL', 'OLLAMA_HOST']));
    const { stdout } = await workspace.cli(['doctor', '--config', 'other.yaml']);
    expect(stdout).toMatch(/^failed +models .*set MISTRAL_API_KEY/m);
  } finally {
    await workspace.stop();
  }
});

test('a revision shows what is added, changed, removed and frozen', () => {
  const subject = {
    plan: { steps: [bash('done', 'true'), bash('test', 'make check'), bash('new', 'ls')] },
    previous: [bash('test', 'make test'), bash('old', 'pwd')],
    diff: { frozen: ['done'] },
  };
  const text = describeGate({ id: 'g', kind: 'plan', step: null, expiresAt: null, message: 'Go?', subject });
  expect(
    text
      .split('\n')
      .slice(2)
      .map((line) => line.slice(4)),
  ).toEqual([
    '= done (has started or ended, and stays)',
    '~ test (bash)',
    '  - command: make test',
    '  + command: make check',
    '+ new (bash)',
    '    command: ls',
    '- old (removed)',
  ]);
});
