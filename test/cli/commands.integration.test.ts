import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BELAY, eventually, startService, type TestService } from '../support/service.js';

const flow = (steps: object[], rest = {}) => JSON.stringify({ steps, ...rest });
const files = {
  'gate.json': flow([
    { id: 'ok', type: 'approval', message: 'Ship \x1b[2Jit?' },
    { id: 'ship', type: 'bash', deps: ['ok'], command: 'echo shipped' },
  ]),
  'two.json': flow(['left', 'right'].map((id) => ({ id, type: 'approval', required: false }))),
  'big.json': flow([{ id: 'count', type: 'bash', command: 'seq 100000' }]),
  'checked.json': flow([{ id: 'make', type: 'bash', command: 'echo made', accept: ['ls wanted'] }]),
  'flows/typed.json': flow([{ id: 'm', type: 'merge' }], {
    inputs: { n: { type: 'number' }, text: { type: 'string' } },
    output: ['{{inputs.n}}', '{{inputs.text}}'],
  }),
};

let service: TestService;
beforeAll(async () => {
  service = await startService({ files });
});
afterAll(() => service?.stop());

const shell = (line: string) =>
  spawnSync('bash', ['-c', `belay() { "$NODE" "$BELAY" "$@"; }; set -o pipefail; ${line}`], {
    cwd: service.dir,
    env: { ...service.env, NODE: process.execPath, BELAY },
    encoding: 'utf8',
  });

function launch(args: string[]) {
  const child = spawn(process.execPath, [BELAY, ...args], { cwd: service.dir, env: service.env });
  const seen = { stdout: '', stderr: '' };
  child.stdout.on('data', (chunk) => (seen.stdout += chunk));
  child.stderr.on('data', (chunk) => (seen.stderr += chunk));
  return { child, seen, ended: once(child, 'close').then(([code]) => ({ code, ...seen })) };
}

test('a goal prints only its result on standard output, and names the offline planner', async () => {
  expect(await service.cli(['run', 'Compute average of [1,2,3,4]'])).toEqual({
    code: 0,
    stdout: '2.5\n',
    stderr: expect.stringContaining('offline planner'),
  });
});

test('inputs take their declared types, from a file or a registered flow', async () => {
  for (const source of [['flows/typed.json'], ['--flow', 'typed']]) {
    const { stdout } = await service.cli([
      'run',
      ...source,
      '--input',
      'n=7',
      '--input',
      'text=7=7',
      '--work-item',
      'T-1',
      '--json',
    ]);
    expect(JSON.parse(stdout)).toMatchObject({ flow: 'typed', workItem: 'T-1', output: [7, '7=7'] });
  }
  const refused = await service.cli(['run', 'flows/typed.json', '--input', 'n=seven']);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/seven[^]*missing_input/) });
});

test('a large output is printed whole, and a reader that leaves early is no error', async () => {
  const { stdout } = await service.cli(['run', 'big.json', '--id', 'big']);
  expect(stdout).toBe(Array.from({ length: 100_000 }, (_, index) => `${index + 1}\n`).join(''));
  expect(shell('belay logs big | head -1')).toMatchObject({ status: 0, stdout: 'count | 1\n', stderr: '' });
});

test('without a terminal a gate exits 3, with a command that can be pasted', async () => {
  const id = "-it's $(mine)";
  const { code, stderr } = await service.cli(['run', 'gate.json', `--id=${id}`]);
  expect([code, stderr.includes('\x1b')]).toEqual([3, false]);
  expect(stderr).toContain('Ship \\u001b[2Jit?');
  expect((await service.cli(['inbox'])).stdout).toContain(`Run ${id}: Gate ok`);

  const approved = shell(/belay approve.*/.exec(stderr)?.[0] ?? 'false');
  expect(approved).toMatchObject({ status: 0, stdout: expect.stringContaining('is approved') });
  expect(shell(/belay follow.*/.exec(approved.stderr)?.[0] ?? 'false')).toMatchObject({
    status: 0,
    stdout: 'shipped\n',
  });
});

test('a decision that names no gate is refused while several are open', async () => {
  await service.cli(['run', 'two.json', '--id', 'two']);
  expect(await service.cli(['approve', 'two'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/approve two left[^]*approve two right/),
  });
  expect((await service.cli(['reject', 'two', 'left', '--comment', 'no'])).code).toBe(0);
  expect(JSON.parse((await service.cli(['approve', 'two', '--json'])).stdout).gate).toMatchObject({
    id: 'right',
    status: 'approved',
  });
});

test('--yes approves a plan review and an approval step', async () => {
  expect(await service.cli(['run', 'gate.json', '--review', '--yes'])).toMatchObject({
    code: 0,
    stdout: 'shipped\n',
  });
});

test('--edit approves the plan as the editor saved it', async () => {
  expect((await service.cli(['run', 'gate.json', '--review', '--id', 'edited'])).code).toBe(3);
  expect((await service.cli(['approve', 'edited', '--edit'], { env: { EDITOR: 'false' } })).code).toBe(2);
  await service.cli(['approve', 'edited', '--edit'], { env: { EDITOR: 'sed -i.old s/shipped/changed/' } });
  expect((await service.cli(['follow', 'edited', '--yes'])).stdout).toBe('changed\n');
});

test('a failed run shows its reason, step and check, and retry goes on from it', async () => {
  const { code, stdout, stderr } = await service.cli(['run', 'checked.json', '--id', 'checked']);
  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(
    /failed: \w+_failed\n {2}Step: +make\n.*`ls wanted` failed.*status \d.*\n.*No such file/,
  );
  expect(stderr.match(/No such file/g)).toHaveLength(1);
  expect((await service.cli(['status', 'checked'])).stdout).toMatch(/✗ make +failed/);
  writeFileSync(join(service.dir, 'wanted'), '');
  expect(await service.cli(['retry', 'checked'])).toMatchObject({ code: 0, stdout: 'made\n' });
});

test('a detached run has a short id, and is listed and cancelled by it', async () => {
  const id = (await service.cli(['run', 'gate.json', '--detach'])).stdout.trim();
  expect(id).toMatch(/^[a-z0-9]{10}$/);
  await eventually('the run to be listed', async () => (await service.cli(['list'])).stdout.includes(id));
  expect((await service.cli(['cancel', id])).code).toBe(0);
  expect(await service.cli(['follow', id])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('was cancelled'),
  });
  expect((await service.cli(['status', 'none'])).code).toBe(2);
});

test('an interrupt detaches and leaves the run waiting', async () => {
  const { child, seen, ended } = launch(['run', 'gate.json', '--id', 'left-alone', '--wait']);
  await eventually('the gate', () => seen.stderr.includes('belay approve'));
  child.kill('SIGINT');
  expect(await ended).toMatchObject({
    code: 130,
    stderr: expect.stringContaining('belay cancel left-alone'),
  });
  expect((await service.client.get('left-alone')).status).toBe('waiting');
});

test('a command that loses its service starts another and carries on', async () => {
  const { seen, ended } = launch(['run', 'gate.json', '--id', 'orphan', '--wait']);
  await eventually('the gate', () => seen.stderr.includes('belay approve'));
  await service.kill();
  expect((await service.cli(['approve', 'orphan'])).code).toBe(0);
  expect(await ended).toMatchObject({ code: 0, stdout: 'shipped\n' });
});
