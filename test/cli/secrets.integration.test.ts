import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { BelayClient } from '../../src/client/client.js';
import { bash } from '../support/runs.js';
import { eventually, makeWorkspace } from '../support/service.js';

const [FIRST, SECOND] = ['the-first-value', 'the-second-value'];
const use = (more = {}) =>
  bash('use', 'printf %s "$DEPLOY_TOKEN" > "$BELAY_RUN.got"', { secrets: ['DEPLOY_TOKEN'], ...more });
const files = {
  'flows/now.json': JSON.stringify({ steps: [use()] }),
  'plain.json': JSON.stringify({ steps: [bash('use', 'false')] }),
  'halfway.json': JSON.stringify({
    steps: [
      use({ id: 'early', undo: 'printf %s "$DEPLOY_TOKEN" > undo.got' }),
      { id: 'ok', type: 'approval', deps: ['early'] },
      use({ deps: ['ok'] }),
    ],
  }),
  'gated.json': JSON.stringify({ steps: [{ id: 'ok', type: 'approval' }, use({ deps: ['ok'] })] }),
};

/** Each test has a home, and so a background service, of its own. */
function scenario(name, play) {
  test.concurrent(
    name,
    async () => {
      const belay = await makeWorkspace({ files, temporal: 'shared' });
      const shell =
        (DEPLOY_TOKEN, more = {}) =>
        (...args) =>
          belay.cli(args, { env: { DEPLOY_TOKEN, ...more } });
      const file = (run) => join(belay.dir, `${run}.got`);
      const got = (run) => existsSync(file(run)) && readFileSync(file(run), 'utf8');
      try {
        await play({ belay, shell, got, first: shell(FIRST), second: shell(SECOND), bare: shell(undefined) });
      } finally {
        await belay.stop();
      }
    },
    240_000,
  );
}
const refusal = (text) => ({ code: 2, stderr: expect.stringContaining(text) });

scenario("a run and a retry get their own shell's value, of which the home keeps no copy", async (scene) => {
  const { belay, first, second, bare, got } = scene;
  await first('run', 'flows/now.json', '--id', 'a');
  await second('run', '--flow', 'now', '--id', 'b');
  expect([got('a'), got('b')]).toEqual([FIRST, SECOND]);
  expect(await bare('run', '--flow', 'now', '--id', 'c')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/DEPLOY_TOKEN is not set in this shell[^]*not set in the worker's/),
  });
  await first('retry', 'c');
  expect(got('c')).toBe(FIRST);

  const kept = readdirSync(belay.home, { recursive: true })
    .map((name) => join(belay.home, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    .map((path) => readFileSync(path, 'latin1'));
  const history = await belay.temporal(['workflow', 'show', '--workflow-id', 'c', '--detailed']);
  expect([...kept, history.stdout].filter((text) => text.includes(FIRST) || text.includes(SECOND))).toEqual(
    [],
  );
});

scenario('while a run needs one value, work with another is refused', async (scene) => {
  const { belay, shell, first, second, bare, got } = scene;
  await first('run', 'gated.json', '--id', 'a', '--detach');
  const busy = refusal("run a still needs the service's value");
  expect(await second('run', '--flow', 'now', '--id', 'b')).toMatchObject(busy);
  expect(await second('schedule', 'add', 's', '--flow', 'now', '--cron', '@daily')).toMatchObject(busy);
  expect(await second('follow', 'a', '--yes')).toMatchObject(refusal('Run a has another DEPLOY_TOKEN'));
  expect(await second('approve', 'a')).toMatchObject(refusal('Run a has another DEPLOY_TOKEN'));

  await shell(SECOND, { BELAY_URL: belay.info().url })('run', '--flow', 'now', '--id', 'remote');
  expect((await bare('follow', 'a', '--yes')).code).toBe(0);
  expect([got('a'), got('b'), got('remote')]).toEqual([FIRST, false, FIRST]);
});

scenario('a run keeps to its value when another shell starts the service after a kill', async (scene) => {
  const { belay, first, second, bare, got } = scene;
  for (const id of ['a', 'b']) await first('run', 'gated.json', '--id', id);
  process.kill(belay.info().pid, 'SIGKILL');
  await second('list');
  expect(await bare('approve', 'a')).toMatchObject(refusal("a shell that has the run's DEPLOY_TOKEN"));

  // The console knows nothing of shells.
  const client = new BelayClient({
    url: belay.info().url,
    token: readFileSync(join(belay.home, 'token'), 'utf8'),
  });
  await client.decide('a', 'ok', { decision: 'approve' });
  expect(await client.get('a', { wait: '60s' })).toMatchObject({
    status: 'failed',
    error: { type: 'denied' },
  });
  expect(got('a')).toBe(false);

  await second('approve', 'b', '--new-secrets');
  await client.get('b', { wait: '60s' });
  await first('retry', 'a', '--yes');
  expect([got('a'), got('b')]).toEqual([FIRST, SECOND]);
});

scenario('a run waits for a secret that it has used, if the service comes back without it', async (scene) => {
  const { belay, first, bare, got } = scene;
  for (const id of ['goes', 'undoes']) await first('run', 'halfway.json', '--id', id);
  process.kill(belay.info().pid, 'SIGKILL');
  await bare('list');
  const token = readFileSync(join(belay.home, 'token'), 'utf8');
  const client = new BelayClient({ url: belay.info().url, token });
  await client.decide('goes', 'ok', { decision: 'approve' });
  await client.cancel('undoes');
  for (const id of ['goes', 'undoes']) {
    await eventually(`a notice on ${id}`, async () => {
      const { notices, endedAt, error } = await client.get(id);
      if (endedAt) throw new Error(`${id} has ended: ${error?.message}`);
      return notices.some(({ message }) => message.includes('lacks the secret DEPLOY_TOKEN'));
    });
  }

  await bare('stop');
  expect((await first('follow', 'goes')).code).toBe(0);
  await first('follow', 'undoes');
  expect(got('undo')).toBe(FIRST);
});

scenario('`belay serve` keeps its own value, and a shell with another is told', async (scene) => {
  const { belay, second, got } = scene;
  await belay.serve({ DEPLOY_TOKEN: FIRST });
  const { stderr } = await second('run', '--flow', 'now', '--id', 'a');
  expect([got('a'), stderr]).toEqual([
    FIRST,
    expect.stringContaining("This shell's DEPLOY_TOKEN will not be used"),
  ]);
});

scenario("a secret that a reloaded flow adds has the retrying shell's value", async (scene) => {
  const { first, second, got } = scene;
  await first('run', 'plain.json', '--id', 'a');
  await second('retry', 'a', '--reload', 'flows/now.json');
  expect(got('a')).toBe(SECOND);
});
