import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { startModel } from '../../support/scripted-model.js';
import { eventually, startService } from '../../support/service.js';
import { startTrial } from '../../system/durability/trial.js';

let model, service;
beforeAll(async () => {
  const script = [{ calls: [{ name: 'write', args: { path: 'a.txt', content: 'a\n' } }] }, 'Done.'];
  model = await startModel((_request, { turn }) => script[turn]);
  const env = { BASE_URL: '${BELAY_GATEWAY_URL}', KEY: '${BELAY_GATEWAY_KEY}' };
  const config = {
    ...model.config,
    agents: { small: { command: 'node', args: ['agent.mjs'], env }, absent: { command: 'no-such-agent' } },
    tokens: { laptop: { tokenEnv: 'LAPTOP_KEY', role: 'runner' } },
  };
  service = await startService({
    files: {
      'belay.yaml': JSON.stringify(config),
      'agent.mjs': readFileSync(new URL('small-agent.mjs', import.meta.url)),
    },
    env: { BELAY_SANDBOX: 'off', LAPTOP_KEY: 'a-made-up-key-of-the-laptop-0123456789' },
  });
});
afterAll(() => Promise.all([service.stop(), model.close()]));

test('with no sandbox an outside agent starts only after a person has read what no longer holds', async () => {
  const request = { goal: 'Write it.', agent: 'small', isolate: true, apply: 'auto', workspace: service.dir };
  const trial = await startTrial(service, undefined, request);
  const [gate] = (await trial.settled()).gates;
  expect(gate.message).toMatch(
    /^node agent.mjs\nIt starts the agent small with no sandbox.*spend outside the budget/,
  );
  await service.client.decide(trial.id, gate.id, { decision: 'approve' });
  const run = await eventually('its end', async () => {
    const view = await trial.settled();
    return view.endedAt && view;
  });
  expect(run).toMatchObject({ status: 'completed', output: 'Done.', usage: { modelCalls: 2 } });
  expect(run.files.warnings).toContainEqual(expect.stringContaining('small has no sandbox here'));
  expect(trial.lines('a.txt')).toEqual(['a']);
});

test('a goal for an outside agent has no planner and no list of tools', async () => {
  const start = (more) => service.client.start({ goal: 'Write it.', agent: 'small', ...more });
  await expect(start({ strategy: 'plan' })).rejects.toThrow('with no planner');
  await expect(start({ tools: ['bash'] })).rejects.toThrow('brings its own tools');
  await expect(start({ origin: 'model' })).rejects.toThrow('a model cannot choose an outside agent');
  expect((await service.client.service()).agents).toEqual(['small', 'absent', 'opencode', 'codex', 'claude']);
});

test("`belay connect` prints settings that reach the gateway, and no token's secret", async () => {
  const { stdout } = await service.cli(['connect', 'openai']);
  expect(stdout).not.toContain(service.env.LAPTOP_KEY);
  const values = execFileSync(
    'bash',
    ['-c', `${stdout}\necho $OPENAI_BASE_URL $OPENAI_API_KEY $OPENAI_MODEL`],
    {
      env: service.env,
    },
  );
  const [url, key, name] = values.toString().trim().split(' ');
  const response = await fetch(`${url}/models`, { headers: { authorization: `Bearer ${key}` } });
  expect((await response.json()).data.map(({ id }) => id)).toContain(name);

  const opencode = JSON.parse((await service.cli(['connect', 'opencode'])).stdout);
  expect(opencode.provider.belay.options).toEqual({ baseURL: url, apiKey: '{env:LAPTOP_KEY}' });
  const unknown = await service.cli(['connect', 'codex', '--token', 'desktop']);
  expect(unknown).toMatchObject({ code: 2, stderr: expect.stringContaining('no token "desktop"') });
});
