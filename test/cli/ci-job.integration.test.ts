import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileStore } from '../../dist/src/platform/store/file-store.js';
import { openScratchDir } from '../../dist/src/worker/files/scratch-dir.js';
import { BELAY, eventually, startService, type TestService } from '../support/service.js';

const flow = (...steps: object[]) => JSON.stringify({ steps });
const until = (file: string) => `until [ -e ${file} ]; do sleep 0.05; done`;
const files = {
  'flows/chatty.json': flow({
    id: 'talk',
    type: 'bash',
    command: `if [ -e again ]; then printf 'second\\033]0;x'; exit; fi
      echo err1 >&2; ${until('one')}; echo öut1; ${until('two')}; echo öut2; echo err2 >&2; exit 1`,
  }),
  'flows/held.json': JSON.stringify({
    description: 'Holds on',
    inputs: { name: { type: 'string' }, size: { type: 'integer', default: 2, minimum: 1 } },
    steps: [
      { id: 'make', type: 'bash', command: 'true', undo: `echo undoing; ${until('{{inputs.name}}')}` },
      { id: 'hold', type: 'bash', deps: ['make'], command: 'while echo holding; do sleep 0.2; done' },
    ],
  }),
  'flows/broken.yaml': 'steps:\n  - { id: a, type: bash }\n',
};

let service: TestService;
beforeAll(async () => void (service = await startService({ files })));
afterAll(() => service?.stop());

const touch = (name: string) => writeFileSync(join(service.dir, name), '');

function launch(...args: string[]) {
  const env = { ...service.env, BELAY_URL: service.url, BELAY_TOKEN: service.token };
  const child = spawn(process.execPath, [BELAY, ...args], { cwd: service.dir, env });
  const seen = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => (seen[name] += text));
  return {
    child,
    says: (text: string) => eventually(text, () => seen.stderr.includes(text)),
    ended: once(child, 'close').then(([code]) => ({ code, ...seen })),
  };
}
const hold = (name: string) =>
  launch('run', '--flow', 'held', '--id', name, '-i', `name=${name}`, '--logs', '--cancel-on-exit');

test('--logs gives each line once, through a restart of the service and a retry', async () => {
  const job = launch('run', '--flow', 'chatty', '--id', 'chatty', '--logs', '--json');
  await job.says('talk | err1');
  touch('one');
  await job.says('talk | öut1');
  await service.kill();
  touch('two');
  await service.restart();
  const { code, stdout, stderr } = await job.ended;
  expect([code, JSON.parse(stdout).status]).toEqual([1, 'failed']);
  const lines = ['err1', 'öut1', 'öut2', 'err2'].map((line) => `talk | ${line}`);
  expect(stderr.match(/^talk( \| .*|: failed)/gm)).toEqual([...lines, 'talk: failed']);

  touch('again');
  const retried = await launch('retry', 'chatty', '--logs').ended;
  expect(retried.stderr.match(/^talk( \| .*|: completed)/gm)).toEqual([
    'talk | second\\u001b]0;x',
    'talk: completed',
  ]);
});

test('--cancel-on-exit cancels at a signal, and stays for the undo', async () => {
  const job = hold('term');
  await job.says('hold | holding');
  job.child.kill('SIGTERM');
  await job.says('make | undoing');
  touch('term');
  expect((await job.ended).code).toBe(143);
  const { status, steps } = await service.client.get('term');
  expect([status, steps[0].undone]).toEqual(['cancelled', true]);
});

test('a closed pipe cancels too, and a second signal leaves before the undo has ended', async () => {
  const job = hold('pipe');
  await job.says('hold | holding');
  job.child.stderr.destroy();
  for await (const { type } of service.client.events('pipe')) if (type === 'undo.started') break;
  await eventually('its exit', () => !job.child.kill('SIGHUP'));
  expect([(await job.ended).code, existsSync(join(service.dir, 'pipe'))]).toEqual([141, false]);
  touch('pipe');
  expect((await service.client.get('pipe', { wait: '60s' })).status).toBe('cancelled');
});

test('flows lists a broken flow beside the others, and shows one with its inputs', async () => {
  const all = await service.cli(['flows']);
  expect(all.stdout).toMatch(/^broken +\(broken\)\nchatty\nheld +name \[size\] +Holds on$/m);
  expect(all.stderr).toMatch(/flows\/broken\.yaml:2:\d+: .*command/);
  const one = await service.cli(['flows', 'held']);
  expect(one.stdout).toMatch(/^size +integer +default 2; at least 1\n\n.*--flow held --input name=VALUE$/m);
});

test('a name with brackets, / and # reaches every route whole', async () => {
  const { client } = service;
  const step = 'roll[1]/ci#3';
  const { id } = await client.start({ plan: { steps: [{ id: 'a', type: 'merge' }] } });
  await client.get(id, { wait: '60s' });
  for (const call of [
    () => client.output(id, step),
    () => client.transcript(id, step),
    () => client.logs(id, step)[Symbol.asyncIterator]().next(),
    () => client.changes(id, { step }),
    () => client.diff(id, { step }),
    () => client.fork(id, { after: step }),
    () => client.previewRetry(id, { rerun: [step] }),
    () => client.decide(id, step, { decision: 'approve' }),
  ])
    await expect(call()).rejects.toThrow(step);
});

test("a prune has a worker remove a run's scratch folder", async () => {
  const { id } = await service.client.start({ plan: { steps: [{ id: 'a', type: 'merge' }] } });
  await service.client.get(id, { wait: '60s' });
  const deps = { store: fileStore(join(service.home, 'store')), workDir: join(service.home, 'work') };
  const { path } = await openScratchDir(deps, { id });
  writeFileSync(join(path, 'left'), 'over');
  await eventually('its removal', async () => {
    await service.client.prune({ olderThan: '1ms' });
    return !existsSync(path);
  });
});
