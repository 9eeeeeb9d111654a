import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bash } from '../support/runs.js';
import { startModel } from '../support/scripted-model.js';
import { BELAY, startService } from '../support/service.js';

const ODD = 'odd\n\x1b[2J.txt';
const write = (path, content) => ({ name: 'write_file', args: { path, content } });

let model;
let service;
beforeAll(async () => {
  model = await startModel((_request, { turn, last }) => {
    if (turn === 0 && last.includes('Now part') && !last.includes('Now look'))
      return { calls: [write('parting.txt', 'bye\n')] };
    if (turn === 0 && last.includes('Now look'))
      return { calls: [{ name: 'bash', args: { command: 'cat *ing.txt' } }] };
    if (last.includes('hello\nbye')) return 'Both are there.';
    if (last.includes('Louder'))
      return {
        calls: [{ name: 'read_file', args: { path: 'greeting.txt' } }, write('greeting.txt', 'HELLO\n')],
      };
    return turn === 0 ? { calls: [write('greeting.txt', 'hello\n')] } : 'Done.';
  });
  service = await startService({ files: { 'belay.yaml': `${model.yaml}isolate: true\n` } });
});
afterAll(() => Promise.all([service?.stop(), model?.close()]));

/** A repository with `a.txt` and `b.txt`, and a flow of these steps to run in it. */
function project(name, plan = {}) {
  const dir = join(service.dir, name);
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=u', '-c', 'user.email=u@example.com', ...args], {
      cwd: dir,
      env: service.env,
      encoding: 'utf8',
    });
  const put = (file, text) => writeFileSync(join(dir, file), text);
  mkdirSync(dir);
  for (const file of ['a.txt', 'b.txt']) put(file, 'old\n');
  for (const args of [
    ['init', '-qb', 'main'],
    ['add', '.'],
    ['commit', '-qm', 'Begin'],
  ])
    git(...args);
  writeFileSync(`${dir}.json`, JSON.stringify(plan));
  const read = (file) => (existsSync(join(dir, file)) ? readFileSync(join(dir, file), 'latin1') : null);
  return { git, put, read, run: `run ${name}.json --id ${name} --workspace ${name}` };
}
const belay = (line, ...more) => service.cli([...line.split(' '), ...more]);

test('a run lists its changes, which are printed, restored around a later edit, and brought back', async () => {
  const steps = [
    bash('one', String.raw`printf 'caf\351\r\n' > a.txt; echo x > "$ODD"`, { env: { ODD } }),
    bash('two', 'echo new > b.txt; false', { deps: ['one'] }),
  ];
  const { git, put, read, run } = project('edit', { steps });
  const ended = await belay(`${run} --snapshots`);
  expect(ended.stderr).toContain('two: changed b.txt\n');
  expect(ended.stderr).toMatch(
    /failed: step_failed[^]*changed 3 files \(\+3 -2\):\n {2}M a.txt +\+1 -1\n[^]*belay restore edit\n/,
  );
  expect(ended.stderr).toContain('A "odd\\n\\u001b[2J.txt"');

  const patch = execFileSync(process.execPath, [BELAY, 'diff', 'edit'], {
    cwd: service.dir,
    env: service.env,
  });
  expect(patch.toString('latin1')).toContain('+caf\xe9\r\n');
  put('../edit.patch', patch);
  git('apply', '--reverse', '--check', '../edit.patch');
  expect((await belay('diff edit two --stat')).stdout).toBe('  M b.txt  +1 -1\n1 file (+1 -1)\n');

  put('b.txt', 'mine\n');
  expect(await belay('restore edit')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(
      /^Restored 2 files:\n {2}a.txt\n.*\nLeft alone.*\n {2}b.txt\n[^]*belay restore edit --undo\n$/,
    ),
  });
  expect(['a.txt', 'b.txt', ODD].map(read)).toEqual(['old\n', 'mine\n', null]);
  expect((await belay('restore edit --undo')).code).toBe(0);
  expect(['a.txt', 'b.txt', ODD].map(read)).toEqual(['caf\xe9\r\n', 'mine\n', 'x\n']);
  expect((await belay('status edit')).stdout).toMatch(
    /^Restored .* by admin\nRestore undone [^]*belay restore edit\n/m,
  );
});

test('staged work that a run has lost is told of, and can be staged again', async () => {
  const { git, put, run } = project('reset', {
    steps: [bash('reset', 'git reset -q --hard', { sandbox: false })],
  });
  put('a.txt', 'staged\n');
  git('add', 'a.txt');
  expect((await belay(`${run} --snapshots`)).stderr).toContain(
    'belay diff reset --staged | git apply --cached',
  );
  put('../reset.patch', (await belay('diff reset --staged')).stdout);
  git('apply', '--cached', '../reset.patch');
  expect(git('show', ':a.txt')).toBe('staged\n');
});

test('a goal that the config isolates is sent back from its gate, and then applied by --yes', async () => {
  const { read } = project('goal');
  const waiting = await belay('run --goal Greet --strategy direct --id goal --workspace goal');
  expect(waiting.stderr).toMatch(
    /│ {3}A greeting.txt {2}\+1 -0\n[^]*│ \+hello\n[^]*--comment TEXT {2}# request changes/,
  );
  expect([waiting.code, read('greeting.txt')]).toEqual([3, null]);

  expect((await belay('reject goal --comment Louder')).code).toBe(0);
  const ended = await belay('follow goal --yes');
  expect(ended.stderr).toMatch(
    /│ \+HELLO\n[^]*Applied to your folder: greeting.txt\n[^]*belay restore goal\n$/,
  );
  expect([ended.code, read('greeting.txt')]).toEqual([0, 'HELLO\n']);
  expect(waiting.stderr).toMatch(/started by \w+ in .*goal[^]*agent: write_file greeting.txt\n/);
  expect(ended.stderr).toMatch(/^Gate \S+ rejected.*Louder\n/m);
  expect(ended.stderr).not.toContain('Run goal started');
});

test('follow-ups know the runs before them, and carry an unapplied copy along to one apply', async () => {
  const { read } = project('chain');
  const { client } = service;
  const start = (id, goal, more) => client.start({ id, goal, strategy: 'direct', ...more });
  await start('c1', 'Greet warmly', { workspace: 'chain' });
  await client.get('c1', { wait: '90s' });
  await expect(start('early', 'More', { follows: 'c1' })).rejects.toMatchObject({ status: 409 });
  await client.cancel('c1');
  for (const wrong of [{ workspace: '.' }, { isolate: false }, { queue: 'other' }])
    await expect(start('bad', 'More', { follows: 'c1', ...wrong })).rejects.toMatchObject({
      errors: [{ path: Object.keys(wrong)[0] }],
    });
  await start('c2', 'Now part', { follows: 'c1', apply: 'never' });
  expect(await client.get('c2', { wait: '90s' })).toMatchObject({ status: 'completed', follows: 'c1' });

  const last = await belay(
    'run --id c3 --strategy direct --workspace chain --apply auto --continue',
    'Now look',
  );
  expect(last).toMatchObject({ code: 0, stdout: 'Both are there.\n' });
  expect(last.stderr).toMatch(/following up on c2\n[^]*changed 2 files/);
  expect(['greeting.txt', 'parting.txt'].map(read)).toEqual(['hello\n', 'bye\n']);
  const [, task] = (await client.transcript('c3', 'agent')).items;
  expect(task.text).toMatch(
    /Goal: Greet warmly[^]*: Done\.[^]*greeting.txt[^]*Goal: Now part[^]*Answer: Done\.[^]*parting.txt/,
  );
});

test('a conflict is left by --yes, spared by prune, and applied once the edit is out of the way', async () => {
  const { put, read, run } = project('clash', {
    steps: [bash('edit', 'echo new | tee a.txt > b.txt'), { id: 'look', type: 'approval', deps: ['edit'] }],
  });
  expect((await belay(`${run} --isolate`)).stderr).toContain('belay diff clash  # the changes so far');
  put('a.txt', 'mine\n');
  expect(await belay('follow clash --yes')).toMatchObject({
    code: 3,
    stderr: expect.stringMatching(/collide with these:\n {2}│ {3}a.txt\n/),
  });
  expect((await belay('cancel clash')).stdout).toMatch(/in its own copy:[^]*belay apply clash\n$/);
  expect((await belay('prune --older-than 1ms --dry-run')).stdout).toMatch(
    /Spared \d+ runs? .*\n(.*\n)* {2}belay apply clash --dry-run/,
  );

  expect(await belay('apply clash')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('\n  a.txt\n'),
  });
  expect(read('b.txt')).toBe('old\n');
  put('a.txt', 'old\n');
  expect(await belay('apply clash')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Applied 2 files/),
  });
  expect(['a.txt', 'b.txt'].map(read)).toEqual(['new\n', 'new\n']);
});

test('a fork goes on from the files of its step, in a copy', async () => {
  const steps = [
    bash('one', 'echo one >> a.txt'),
    bash('two', 'echo two >> a.txt; cat a.txt', { deps: ['one'] }),
  ];
  const { read, run } = project('base', { snapshots: true, steps });
  await belay(run);
  const forked = await belay('fork base --after one --id twig');
  expect(forked.stderr).toContain('as a fork of base after one');
  expect(await service.client.output('twig', 'two')).toBe('old\none\ntwo');
  expect(read('a.txt')).toBe('old\none\ntwo\n');
  expect((await belay('status twig')).stdout).toMatch(/^Forked from +base, after one$/m);
});

test("a request's globs are checked, and its apply warns where nothing is isolated", async () => {
  const plan = { steps: [bash('nothing', 'true')] };
  await expect(service.client.start({ plan, protect: ['../x'], isolate: false })).rejects.toMatchObject({
    errors: [{ path: 'isolate' }, { path: 'protect[0]' }],
  });
  expect((await service.client.start({ plan, apply: 'never' })).warnings).toMatchObject([
    { code: 'no_effect' },
  ]);
});
