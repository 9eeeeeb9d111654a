import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { loadLocalTools } from '../../../dist/src/tools/custom.js';
import { refusePlanted } from '../../../dist/src/workspace/sandbox/watch.js';
import { eventually } from '../../support/service.js';
import { bash, fate, MODEL, use, within } from './within.js';

const files = { 'a.txt': 'real\n', 'pkg/b.txt': 'real\n', '.env': 'SECRET=1\n' };
const GIT = 'git -c user.name=a -c user.email=a@b.c';
const sh = (cwd, script) => execFileSync('bash', ['-ec', script], { cwd, encoding: 'utf8', stdio: 'pipe' });
const read = (path) => use('read_file', { path });
const write = (path, content = 'new\n') => use('write_file', { path, content });
const output = (outcome) => outcome.output?.output ?? outcome.error?.message ?? outcome.message;
const contents = (dir) => sh(dir, 'find . -name .home -prune -o -type f -exec sha1sum {} + -o -print | sort');

/** A copy in the work directory whose `a.txt` differs, and a way to make calls in it. */
function copyOf(rig, root = rig.dir) {
  const dir = join(rig.home, 'work', 'copy');
  mkdirSync(dir, { recursive: true });
  sh(root, `tar -c --exclude=.home . | tar -x -C ${dir}`);
  writeFileSync(join(dir, 'a.txt'), 'copy\n');
  const copy = { dir, root };
  const text = (name) => readFileSync(join(dir, name), 'utf8');
  return { dir, copy, text, call: (action, fields) => rig.attempt(action, { copy, ...fields }) };
}

for (const home of ['home', 'workspace/.home']) {
  within(
    `the sandbox shows a copy at the workspace's path, with the home in ${home}`,
    { files, home, sandbox: true },
    async (rig) => {
      symlinkSync(join(rig.dir, 'a.txt'), join(rig.dir, 'link'));
      const { dir, text, call } = copyOf(rig);
      const before = contents(rig.dir);
      const done = await call(`pwd; cat ${rig.dir}/a.txt link; echo x >${rig.dir}/made; echo y >link`, MODEL);
      expect(output(done)).toBe(`${rig.dir}\ncopy\ncopy`);
      expect([text('made'), text('a.txt'), contents(rig.dir)]).toEqual(['x\n', 'y\n', before]);
      expect(output(await call('cat a.txt', { readonly: true }))).toBe('y');
      expect(fate(await call(`ls ${dir}`))).toBe('command_failed');
      expect(output(await call('nosuchprogram'))).not.toContain('script');
      expect(readdirSync(dir).sort()).toEqual(['.env', 'a.txt', 'link', 'made', 'pkg']);
    },
  );
}

within(
  'the protections hold in a copy, and a package can commit there',
  { files: { ...files, 'flows/f.yaml': '' }, sandbox: true },
  async (rig) => {
    sh(rig.dir, `git init -q; git add .; ${GIT} commit -qm one`);
    const { dir, call } = copyOf(rig);
    const before = contents(rig.dir);
    const refused = [
      'echo x >>.git/config',
      'touch .git/hooks/pre-commit',
      'mv .git g',
      'echo x >flows/f.yaml',
    ];
    for (const command of refused)
      expect([command, fate(await call(command))]).toEqual([command, 'command_failed']);
    expect(output(await call('echo x >belay.yaml'))).toContain(
      `${rig.dir}/belay.yaml is read-only in the sandbox`,
    );
    expect(existsSync(join(dir, 'belay.yaml'))).toBe(false);
    for (const path of ['.git/config', 'flows/g.yaml', 'belay.yaml'])
      expect(fate(await call(write(path)))).toBe('denied');

    const folder = join(rig.dir, 'pkg');
    expect(fate(await call(`echo x >b.txt && ${GIT} commit -qm two b.txt`, { folder }))).toBe('done');
    expect(sh(dir, 'git log --format=%s')).toBe('two\none\n');
    for (const command of ['echo x >../a.txt', 'git config core.pager x', 'touch ../.git/hooks/x'])
      expect([command, fate(await call(command, { folder }))]).toEqual([command, 'command_failed']);
    expect(contents(rig.dir)).toBe(before);
  },
);

within(
  "a linked worktree's main repository is not writable from a copy",
  { files, sandbox: true },
  async (rig) => {
    sh(rig.dir, `git init -q; git add .; ${GIT} commit -qm one; git worktree add -q ../linked`);
    const folder = join(dirname(rig.dir), 'linked');
    const { call } = copyOf(rig, folder);
    const before = contents(rig.dir);
    expect(fate(await call(`${GIT} commit -qam two`, { folder }))).toBe('command_failed');
    expect(contents(rig.dir)).toBe(before);
  },
);

within(
  'settings that a killed command left in a copy are not trusted once applied',
  { files, sandbox: true },
  async (rig) => {
    const { dir, call } = copyOf(rig);
    const running = call('echo x >belay.yaml; sleep 60');
    await eventually('the file', () => existsSync(join(dir, 'belay.yaml')));
    const notes = join(dirname(rig.dir), 'user/.local/state/belay/watched');
    process.kill(parseInt(readdirSync(notes)[0]), 'SIGKILL');
    await running;
    rmSync(dir, { recursive: true });
    rig.write('belay.yaml', 'x\n');
    expect(() => refusePlanted(notes, join(rig.dir, 'belay.yaml'))).toThrow('does not trust it');
  },
);

for (const sandbox of [true, false]) {
  within(
    `a command outside the sandbox starts in the copy (bubblewrap: ${sandbox})`,
    { files, sandbox },
    async (rig) => {
      const { dir, call } = copyOf(rig);
      sh(dir, `mkdir only; ln -s ${rig.dir}/only link`);
      for (const [cwd, place] of [
        [undefined, dir],
        [join(rig.dir, 'only'), `${dir}/only`],
        ['link', `${dir}/only`],
      ])
        expect(output(await call(bash('pwd', { cwd, sandbox: false })))).toBe(place);
      expect(output(await call(bash('pwd', { cwd: 'gone' })))).toContain(
        `The folder ${rig.dir}/gone does not exist`,
      );
      sh(rig.home, 'git init -q');
      expect(fate(await call(bash('git status', { sandbox: false })))).toBe('command_failed');
    },
  );
}

within(
  'without the sandbox, a read is judged by where it really leads',
  { files, permissions: { deny: ['read_file(.env)'] } },
  async (rig) => {
    const { dir, call } = copyOf(rig);
    symlinkSync('.env', join(rig.dir, 'note'));
    writeFileSync(join(dir, 'note'), 'plain');
    expect(output(await call('cat note', MODEL))).toBe('plain');
    expect(fate(await call(`cat ${rig.dir}/note`, MODEL))).toBe('denied');
    expect(fate(await call('cat ../workspace/a.txt', MODEL))).toBe('asks');
    expect(fate(await call('grep -r SECRET .', MODEL))).toBe('asks');
  },
);

within(
  'file tools never write in the real folder',
  { files, alone: true, permissions: { mode: 'full_access', approval: 'auto' } },
  async (rig) => {
    const { dir, text, call } = copyOf(rig);
    const links = { file: 'a.txt', folder: 'pkg', absent: 'later', loop: 'loop' };
    for (const [name, target] of Object.entries(links)) symlinkSync(join(rig.dir, target), join(dir, name));
    sh(dir, `ln -s nowhere/../folder crooked; ln -s ${rig.dir} ${rig.copy}/back; ln -s ../../store up`);
    const before = contents(rig.dir);
    const ways = {
      [join(rig.dir, 'c')]: 'c',
      '../workspace/d': 'd',
      file: 'a.txt',
      'folder/e': 'pkg/e',
      'crooked/f': 'pkg/f',
      absent: 'later',
      [join(rig.copy, 'back/g')]: 'g',
      [join(dir, 'h')]: 'h',
    };
    for (const [path, lands] of Object.entries(ways)) {
      const { resolved } = await call(write(path, path), MODEL);
      expect([text(lands), resolved.writes, resolved.outside]).toEqual([
        path,
        { path: join(dir, lands) },
        false,
      ]);
    }
    await expect(call(write('loop/x'))).rejects.toThrow(`${rig.dir}/loop/x is a loop of links`);
    expect(fate(await call(use('edit_file', { path: 'folder/b.txt', old: 'real', new: 'copy' })))).toBe(
      'done',
    );
    expect([output(await call(read(join(rig.dir, 'pkg/b.txt')))), contents(rig.dir)]).toEqual([
      'copy\n',
      before,
    ]);
    expect(output(await call(use('list_files', { path: 'folder' })))).toEqual([
      'pkg/b.txt',
      'pkg/e',
      'pkg/f',
    ]);
    const found = output(await call(use('search', { pattern: '^(copy|real)$', path: '..' })));
    expect(found).toEqual([{ path: 'pkg/b.txt', line: 1, text: 'copy' }]);
    expect(output(await call(read(join(rig.home, 'work/other/a.txt'))))).toContain(
      'is hidden from file tools',
    );
  },
);

within('rules, gates and keys are those of the real folder', { files }, async (rig) => {
  const { dir, call } = copyOf(rig);
  rig.reconfigure({
    permissions: { deny: ['read_file(.env)', `write_file(${rig.dir}/pkg/*)`], ask: ['write_file(a.txt)'] },
  });
  symlinkSync(join(rig.dir, '.env'), join(dir, 'alias'));
  for (const action of [read('.env'), read('alias'), 'cat .env', write('pkg/b.txt'), write('../out')])
    expect(fate(await call(action, MODEL))).toBe('denied');
  const { subject } = await call(write('a.txt'), MODEL);
  expect(subject.diff).toMatch(/^--- a.txt\n\+\+\+ a.txt\n.*\n-copy\n\+new$/);
  for (const action of [bash('touch x', { cwd: 'pkg' }), write('x')]) {
    const fields = { ...MODEL, judgeOnly: true };
    const [there, here] = [await call(action, fields), await rig.attempt(action, fields)];
    expect([there.resolved.request, there.token]).toEqual([here.resolved.request, here.token]);
  }
});

const mcp = (name, effect) => ({ name, effect, origin: 'mcp', input: z.object({}), run: () => 'ok' });
const tools = [mcp('db__get', 'read'), mcp('db__put', 'once'), mcp('db__add', 'once')];

within(
  "in a copy, a model's mutating MCP call asks unless a rule allows it",
  { tools, permissions: { approval: 'auto', allow: ['db__add'] } },
  async (rig) => {
    const { call } = copyOf(rig);
    expect(await call(use('db__put', {}), MODEL)).toMatchObject({
      kind: 'asks',
      message: expect.stringContaining('works on the real files'),
    });
    const unasked = [
      call(use('db__get', {}), MODEL),
      call(use('db__add', {}), MODEL),
      call(use('db__put', {})),
      rig.attempt(use('db__put', {}), MODEL),
    ];
    expect((await Promise.all(unasked)).map(fate)).toEqual(['done', 'done', 'done', 'done']);
  },
);

within('a custom tool gets the copy as its workspace', { alone: true }, async (rig) => {
  const { dir, copy } = copyOf(rig);
  const library = new URL('../../../dist/src/tools/define.js', import.meta.url);
  const source = `import { defineTool } from '${library.pathname}';
    import { z } from '${new URL('../../../node_modules/zod/index.js', import.meta.url).pathname}';
    export default defineTool({ name: 'where', description: 'x', input: z.object({}), run: (_, { workspace }) => workspace });`;
  rig.write('tools.mjs', source);
  const loaded = await loadLocalTools([join(rig.dir, 'tools.mjs')]);
  expect(await loaded.tools.at(-1).run({}, { workspace: rig.dir, copy })).toBe(dir);
});

within('a call says what it may change', { files, tools, sandbox: true }, async (rig) => {
  const url = 'http://127.0.0.1:1/';
  const rows = [
    ['cat a.txt', undefined, false],
    [bash('cat a.txt', { network: true }), undefined, false],
    ['touch x', { line: 'touch x', confined: true }, false],
    [bash('touch x', { network: true }), { line: 'touch x', confined: true }, true],
    [bash('touch x', { sandbox: false }), { line: 'touch x', confined: false }, true],
    [read('a.txt'), undefined, false],
    [write('x'), { path: join(rig.dir, 'x') }, false],
    [write('../x'), { path: join(dirname(rig.dir), 'x') }, true],
    [use('http', { url }), undefined, false],
    [use('http', { url, method: 'POST' }), undefined, true],
    [use('db__get', {}), undefined, false],
    [use('db__put', {}), { confined: false }, true],
  ];
  for (const [action, writes, outside] of rows) {
    const { resolved } = await rig.attempt(action, { judgeOnly: true, effect: 'read' });
    expect([action, resolved.writes, resolved.outside]).toEqual([action, writes, outside]);
  }
});
