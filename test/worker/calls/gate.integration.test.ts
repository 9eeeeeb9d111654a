import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { z } from 'zod';
import { after, AGENT, bash, expectAll, fate, fates, MODEL, use, within } from './within.js';

const custom = (name, effect) => ({ name, effect, origin: 'mcp', input: z.object({}), run: () => 'ok' });
const tools = [custom('db__get', 'read'), custom('db__put', 'idempotent')];
const files = { 'a.txt': 'one\n', '../outside': 'far\n' };
const write = (path, content = 'x') => use('write_file', { path, content });
const read = (path) => use('read_file', { path });

const READS = { read: read('a.txt'), cat: 'cat a.txt', get: use('db__get', {}) };
const CONFINED = { touch: 'touch c', catOutside: 'ls /' };
const BEYOND = {
  network: bash('touch d', { network: true }),
  unsandboxed: bash('touch e', { sandbox: false }),
  elsewhere: bash('true', { cwd: '/' }),
  put: use('db__put', {}),
};

for (const sandbox of [true, false]) {
  for (const approval of ['ask', 'safe', 'auto']) {
    const options = { sandbox, tools, files, permissions: { approval } };
    within(`the table for "${approval}" ${sandbox ? 'with' : 'without'} a sandbox`, options, async (rig) => {
      const [inside, beyond] = [approval === 'ask' ? 'asks' : 'done', approval === 'auto' ? 'done' : 'asks'];
      const rows = [
        [READS, 'done', 'done'],
        [{ write: write('b') }, 'done', inside],
        [CONFINED, 'done', sandbox ? inside : beyond],
        [BEYOND, 'done', beyond],
        [{ out: read('../outside') }, 'denied', 'denied'],
      ];
      for (const [actions, person, model] of rows) {
        await expectAll(rig, Object.values(actions), {}, person);
        await expectAll(rig, Object.values(actions), MODEL, model);
      }
    });
  }
}

const RULES = {
  allow: ['bash(git status*)', 'bash(touch *)'],
  deny: ['bash(rm *)'],
  ask: ['bash(touch q*)'],
};
within('deny and ask match any command, and allow must cover all', { permissions: RULES }, async (rig) => {
  const removing = [
    'git status; rm x',
    '\\rm x',
    'env A=1 rm x',
    '/bin/rm x',
    'ls | xargs rm',
    'sh -c "rm x"',
  ];
  await expectAll(rig, removing, {}, 'denied');
  await expectAll(rig, ['touch a; touch q'], {}, 'asks');
  const uncovered = [
    'git status $(curl u)',
    'git status > f',
    'touch a; mkdir b',
    'PATH=. touch a',
    'a=rm; $a x',
  ];
  const unseen = [bash('touch a', { env: { BASH_ENV: 'x' } }), bash('touch a', { cwd: '..' })];
  await expectAll(rig, [...uncovered, ...unseen], MODEL, 'asks');
  await expectAll(rig, ['touch a && touch "b c"'], MODEL, 'done');
  expect((await rig.call('{{s}} x', after('rm'))).error.message).toMatch(/bash\(rm \*\).*permissions\.deny/);
});

within(
  'an allow rule lets no model leave the sandbox',
  { permissions: RULES, sandbox: true },
  async (rig) => {
    expect(fate(await rig.call(bash('touch a', { sandbox: false }), MODEL))).toBe('asks');
  },
);

within('file tools stay in the workspace and off its settings', { files }, async (rig) => {
  symlinkSync('../outside', join(rig.dir, 'link'));
  symlinkSync('../absent', join(rig.dir, 'dangling'));
  const paths = ['../outside', join(rig.dir, '../outside'), 'link', 'dangling'];
  const settings = [write('belay.yaml'), write('.git/hooks/pre-commit')];
  await expectAll(rig, [...paths.map(read), ...paths.map((path) => write(path)), ...settings], {}, 'denied');
  expect(rig.read('../outside')).toBe('far\n');
});

const FULL = { files, sandbox: true, permissions: { mode: 'full_access' } };
within('full_access lifts the sandbox and the workspace limit, until it is taken back', FULL, async (rig) => {
  await expectAll(rig, [read('../outside'), 'echo near > ../outside'], {}, 'done');
  await expectAll(rig, ['touch a', write('../b')], MODEL, 'asks');
  rig.reconfigure({ permissions: {} });
  expect(fate(await rig.call(read('../outside')))).toBe('denied');
  await rig.call('echo again > ../outside');
  expect(rig.read('../outside')).toBe('near\n');
});

for (const [mode, fields] of [
  ['read_only', {}],
  ['full_access', { readonly: true }],
  ['workspace_write', { readonly: true }],
]) {
  const options = { tools, files, sandbox: true, permissions: { mode, approval: 'auto', allow: ['*'] } };
  within(`every mutation is refused (${mode}, ${JSON.stringify(fields)})`, options, async (rig) => {
    const changes = [
      'touch a',
      'npm test',
      write('a'),
      use('db__put', {}),
      bash('ls', { env: { PATH: '.' } }),
    ];
    await expectAll(rig, changes, { ...fields, effect: 'read' }, 'denied');
    await expectAll(rig, Object.values(READS), fields, 'done');
  });
}

const HIDING = {
  files: { 'sub/.env': 'KEY=1\n', 'src/a': 'KEY=2\n' },
  permissions: { deny: ['read_file(.env*)'] },
};
within('a denial of read_file covers every way to name the file', HIDING, async (rig) => {
  symlinkSync('sub/.env', join(rig.dir, 'link'));
  const edit = use('edit_file', { path: 'sub/.env', old: '1', new: '2' });
  const commands = ['cat sub/.env', 'cd sub && cat .env', 'cp link x', 'cat < link; touch x'];
  await expectAll(rig, [read('sub/.env'), read('link'), edit, ...commands], {}, 'denied');
  for (const action of [use('search', { pattern: 'KEY' }), use('list_files', {})]) {
    const text = JSON.stringify(await rig.call(action));
    expect(text).toContain('src/a');
    expect(text).not.toMatch(/\.env|link/);
  }
  expect(
    await fates(rig, { all: 'grep -r KEY .', some: 'grep -r KEY src', glob: 'cat sub/.e*' }, MODEL),
  ).toEqual({
    all: 'asks',
    some: 'done',
    glob: 'asks',
  });
});

within("a call that a step's output steers counts as a model's", {}, async (rig) => {
  const tainted = [
    'bash -c {{s}}',
    bash('bash', { stdin: '{{s}}' }),
    bash('$RUN', { env: { RUN: '{{s}}' } }),
    bash('./build', { cwd: '{{s}}' }),
    { type: 'tool', tool: 'http', args: { url: 'http://{{s}}.invalid/' } },
  ];
  await expectAll(rig, tainted, after('mkdir'), 'asks');
  const data = [
    'touch {{s}}',
    bash('cat > f', { stdin: '{{s}}' }),
    bash('touch "$F"', { env: { F: '{{s}}' } }),
  ];
  await expectAll(rig, [...data, 'bash -c {{inputs.s}}'], after('ls'), 'done');
});

const KEYS = {
  env: { DEPLOY: 'v', LOCAL: 'k' },
  ownSecrets: ['LOCAL'],
  permissions: { approval: 'auto', allow: ['bash'] },
};
within("a model's secrets and effect gain it nothing, and Belay's keys are nobody's", KEYS, async (rig) => {
  expect(await rig.call(bash('true', { secrets: ['DEPLOY'] }), MODEL)).toMatchObject({
    kind: 'asks',
    subject: { secrets: ['DEPLOY'] },
  });
  const own = ['LOCAL', 'BELAY_TOKEN', 'OPENAI_API_KEY'].map((name) => bash('true', { secrets: [name] }));
  await expectAll(rig, own, {}, 'denied');
  expect((await rig.call('touch a', { ...MODEL, effect: 'read' })).journal.effect).toBe('once');
  expect((await rig.call('ls', { ...MODEL, effect: 'once' })).journal.effect).toBe('once');
});

within('an approval releases only what was shown', { files, permissions: { ask: ['*'] } }, async (rig) => {
  const action = bash('cat > {{s}}', { stdin: 'in', env: { A: 'b' } });
  const { token, subject, message } = await rig.call(action, after('f'));
  expect(subject).toEqual({
    command: 'cat > f',
    cwd: rig.dir,
    stdin: 'in',
    env: { A: 'b' },
    network: true,
    sandbox: false,
  });
  expect(message).toMatch(/The rule \* asks.*can reach Temporal/);
  const approved = { ...after('f'), approved: [token] };
  const others = [
    { stdin: 'out' },
    { env: { A: 'c' } },
    { cwd: '..' },
    { secrets: ['A'] },
    { command: 'ls' },
  ];
  await expectAll(
    rig,
    others.map((change) => ({ ...action, ...change })),
    approved,
    'asks',
  );
  expect(fate(await rig.call(action, { ...approved, ...after('g') }))).toBe('asks');
  expect([fate(await rig.call(action, approved)), rig.read('f')]).toEqual(['done', 'in']);

  const asked = await rig.call(write('a.txt', 'two\n'));
  expect(asked.subject.diff).toBe('--- a.txt\n+++ a.txt\n@@ -1,1 +1,1 @@\n-one\n+two');
  rig.write('a.txt', 'changed meanwhile\n');
  expect(fate(await rig.call(write('a.txt', 'two\n'), { approved: [asked.token] }))).toBe('asks');
});

within(
  'a later config only tightens, and spares what has begun',
  { permissions: { deny: ['calc'] } },
  async (rig) => {
    await rig.call('echo x >> ledger');
    rig.reconfigure({ permissions: { deny: ['bash'] } });
    expect(fate(await rig.call('echo x >> ledger'))).toBe('done');
    for (const role of ['work', 'check', 'undo'])
      await expectAll(rig, ['echo y >> ledger'], { role }, 'denied');
    expect((await rig.call(use('calc', { expression: '1' }))).error.message).toContain('needs a new run');
    rig.reconfigure({ hasWorkspace: false });
    expect((await rig.call('ls')).error.message).toContain('no longer lists');
    expect(rig.read('ledger')).toBe('x\n');
  },
);

within("a tool outside the grant is denied, but not a person's check", { granted: ['calc'] }, async (rig) => {
  await expectAll(rig, ['ls', read('a')], {}, 'denied');
  await expectAll(rig, ['ls'], { role: 'check', ...MODEL }, 'denied');
  await expectAll(rig, ['ls'], { role: 'check' }, 'done');
});

const LOCAL = { permissions: { allow: ['http(http://127.0.0.1:*)'], ask: ['http(*/admin)'] } };
for (const [name, options, wanted] of [
  ['a rule that names its host', LOCAL, 'done'],
  ['no rule', {}, 'denied'],
  ['a rule for every host', { permissions: { allow: ['http', 'http(*)', 'http(http://*/*)'] } }, 'denied'],
]) {
  within(
    `a private address with ${name} is ${wanted}; a redirect that would ask is refused`,
    { ...options, alone: true },
    async (rig) => {
      const seen = [];
      const server = createServer(({ url }, response) => {
        seen.push(url);
        response.writeHead(url === '/go' ? 302 : 200, { location: '/admin' }).end();
      }).listen(0, '127.0.0.1');
      await once(server, 'listening');
      const get = (path) => use('http', { url: `http://127.0.0.1:${server.address().port}${path}` });
      const found = await fates(rig, { plain: get('/'), redirect: get('/go') }).finally(() => server.close());
      expect(found).toEqual({ plain: wanted, redirect: 'denied' });
      expect(seen).toEqual(wanted === 'done' ? ['/', '/go'] : []);
    },
  );
}

within(
  "a call in another folder works there, and cannot change the run's workspace",
  { sandbox: true, files: { notes: 'theirs', '../copy/notes': 'copied', '../copy/sub/.keep': '' } },
  async (rig) => {
    const call = (action) => rig.call(action, { ...AGENT, folder: rig.copy });
    const theirs = `${rig.dir}/notes`;
    expect((await call(bash('pwd', { cwd: 'sub' }))).output.output).toBe(`${rig.copy}/sub`);
    expect((await call(use('read_file', { path: 'notes' }))).output.output).toBe('1→copied');
    expect(
      await fates(
        rig,
        {
          tool: use('write_file', { path: 'made', content: 'by the tool' }),
          command: bash('echo by the command > sub/made'),
          toolOutside: use('write_file', { path: theirs, content: 'lost' }),
          commandOutside: bash(`echo lost > ${theirs}`),
        },
        { ...AGENT, folder: rig.copy },
      ),
    ).toEqual({ tool: 'done', command: 'done', toolOutside: 'denied', commandOutside: 'command_failed' });
    expect(['../copy/made', '../copy/sub/made', 'made', 'notes'].map(rig.read)).toEqual([
      'by the tool',
      'by the command\n',
      '',
      'theirs',
    ]);
  },
);
