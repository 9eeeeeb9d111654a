import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isRunning } from '../../../src/platform/processes.js';
import { recordedTemporal } from '../../../src/service/temporal/process.js';
import { eventually, makeWorkspace } from '../../support/service.js';

const CONFIG = `providers:
  local: { adapter: openai-compatible, baseUrl: "http://models.invalid/v1", apiKeyEnv: LOCAL_KEY }
`;
let belay;
afterEach(() => belay.stop());

async function serviceFor(env = {}) {
  expect(await belay.cli(['list'], { env })).toMatchObject({ code: 0 });
  return belay.info();
}

test('commands that start at once share one service, which gives way to `belay serve`', async () => {
  belay = await makeWorkspace();
  const [first, ...others] = await Promise.all([serviceFor(), serviceFor(), serviceFor()]);
  expect(others).toEqual([first, first]);
  expect(first.background).toBe(true);

  await belay.serve();
  expect(isRunning(first)).toBe(false);
  expect(belay.info().background).toBe(false);
});

test('the first command of a home says that there is no sandbox, and later ones do not', async () => {
  belay = await makeWorkspace({ temporal: 'shared', env: { BELAY_SANDBOX: 'off' } });
  expect((await belay.cli(['list'])).stderr).toContain(
    'Commands run without a sandbox: BELAY_SANDBOX is off',
  );
  await belay.cli(['stop']);
  expect((await belay.cli(['list'])).stderr).not.toContain('sandbox');
});

test('the service is replaced when a key or the config changes, and only then', async () => {
  belay = await makeWorkspace({ files: { 'belay.yaml': CONFIG } });
  const first = await serviceFor();
  expect(await serviceFor({ UNRELATED: 'x' })).toEqual(first);

  const second = await serviceFor({ LOCAL_KEY: 'secret-value' });
  expect(isRunning(first)).toBe(false);
  expect(readFileSync(join(belay.home, 'service.json'), 'utf8')).not.toContain('secret-value');

  writeFileSync(join(belay.dir, 'belay.yaml'), `${CONFIG}budget: { usd: 1 }\n`);
  await serviceFor({ LOCAL_KEY: 'secret-value' });
  expect(isRunning(second)).toBe(false);
});

test('an idle service stays while a step runs or sleeps, and exits once only a gate remains', async () => {
  const steps = [
    { id: 'work', type: 'bash', command: 'sleep 5' },
    { id: 'alone', type: 'wait', duration: '5s', deps: ['work'] },
    { id: 'ship', type: 'approval', message: 'Ship?', deps: ['alone'] },
    { id: 'beside-a-gate', type: 'wait', duration: '5s', deps: ['alone'] },
    { id: 'mark', type: 'bash', command: 'echo done > mark', deps: ['beside-a-gate'] },
  ];
  belay = await makeWorkspace({
    files: { 'flow.json': JSON.stringify({ steps }) },
    env: { BELAY_IDLE_EXIT: '2s' },
  });
  expect(await belay.cli(['run', 'flow.json', '--detach'])).toMatchObject({ code: 0 });
  await eventually('the service to exit', () => recordedTemporal(belay.home) === undefined);
  expect(readFileSync(join(belay.dir, 'mark'), 'utf8')).toBe('done\n');
});

test('a service that cannot start is reported with its reason', async () => {
  belay = await makeWorkspace({ files: { 'belay.yaml': 'budgett: {}\n' } });
  expect(await belay.cli(['list'])).toMatchObject({ code: 2, stderr: expect.stringContaining('budgett') });
});

test("the home's token is not sent to another service", async () => {
  belay = await makeWorkspace({ temporal: 'shared' });
  const { url } = await serviceFor();
  expect((await belay.cli(['list'], { env: { BELAY_URL: url } })).code).toBe(0);
  const other = await belay.cli(['list'], { env: { BELAY_URL: `${url}/other` } });
  expect(other).toMatchObject({ code: 2, stderr: expect.stringContaining('Set BELAY_TOKEN') });
});
