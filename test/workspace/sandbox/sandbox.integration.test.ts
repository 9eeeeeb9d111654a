import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { eventually } from '../../support/eventually.js';
import { git, makeBox, sandboxed } from './box.js';

const CONFIG = 'flows: conf/flows\ntools: [lib/tools.mjs]\n';
const PROJECT = { 'work/belay.yaml': CONFIG, 'work/conf/flows/a.yaml': 'mine', 'work/lib/tools.mjs': '' };

sandboxed('a sandboxed command', () => {
  test('writes in the workspace and a private /tmp, with no capabilities', async () => {
    const box = await makeBox();
    const script = `echo a >a; echo b >${box.at('b')}; grep -E 'Cap(Eff|Prm)' /proc/self/status | cut -f2; test -w /usr`;
    expect(await box.run(script)).toMatchObject({
      status: 1,
      out: `${'0'.repeat(16)}\n${'0'.repeat(16)}`,
      err: '',
    });
    expect(fs.readdirSync(box.at('work'))).toEqual(['a']);
    expect(fs.existsSync(box.at('b'))).toBe(false);
    expect(await box.run('echo b >a', { readonly: true })).toMatchObject({
      status: 1,
      hint: expect.stringContaining('`readonly: true`'),
    });
  });

  test('sees no home of Belay and no credentials, also inside the workspace', async () => {
    const secrets = ['.ssh/id', '.netrc', '.local/state/belay/other/token'].map((name) => `work/me/${name}`);
    const files = Object.fromEntries([...secrets, 'work/me/notes'].map((path) => [path, 'own-token']));
    const box = await makeBox(files, { home: 'work/deep/home', user: 'work/me' });
    const { out } = await box.run('mv deep moved; echo x >deep/home/token; grep -rl own-"token" .');
    expect(out).toBe('./me/notes');
    expect(box.read('work/deep/home/token')).toBe('own-token');
  });

  test('reaches a port of this machine only with network', async () => {
    const server = createServer((_request, response) => response.end('here')).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const box = await makeBox();
    const script = `exec 3<>/dev/tcp/127.0.0.1/${server.address().port}`;
    const [without, allowed] = [await box.run(script), await box.run(script, { network: true })];
    server.close();
    expect(without).toMatchObject({ status: 1, hint: expect.stringContaining('`network: [') });
    expect(allowed).toMatchObject({ status: 0, hint: undefined });
    expect((await box.run('find /run -type s | wc -l; stat -f -c %T /run')).out).toBe('0\ntmpfs');
  });

  test.each([
    'echo x >belay.yaml',
    'echo x >new && mv new belay.yaml',
    'echo x >conf/flows/b.yaml',
    'mv conf old',
    'echo x >lib/tools.mjs',
    'echo x >.git/hooks/pre-commit',
    'git config core.pager x',
    'mv .git old',
    'echo ../other >.git/commondir',
  ])('fails at `%s`, and is told what lifts that', async (script) => {
    const box = await makeBox(PROJECT);
    git(box.at('work'), 'init');
    const look = () => [
      fs.readdirSync(box.at('work'), { recursive: true }).filter((name) => name !== 'new'),
      ['belay.yaml', '.git/config'].map((name) => box.read(`work/${name}`)),
    ];
    const before = look();
    const { status, hint } = await box.run(script);
    expect(status).not.toBe(0);
    expect(hint).toContain('`sandbox: false`');
    expect(look()).toEqual(before);
  });

  test.each(['home/store', 'flows/sub', '.git/hooks'])(
    'gains nothing by a workspace in %s',
    async (folder) => {
      const box = await makeBox({ [`work/${folder}/kept`]: 'kept' }, { home: 'work/home' });
      const workspace = box.at(`work/${folder}`);
      const { status, out } = await box.run('cat kept; echo x >kept', { workspace });
      const hidden = folder.startsWith('home');
      expect([status, out, box.read(`work/${folder}/kept`)]).toEqual([1, hidden ? '' : 'kept', 'kept']);
      expect(box.sandbox.protection(`${workspace}/kept`, workspace)).toBe(hidden ? 'hidden' : 'read_only');
    },
  );

  test('cannot bring a config or a flows folder into effect, and leaves no litter', async () => {
    const box = await makeBox();
    const running = box.run(
      'echo "budget: {}" >belay.yaml; mkdir flows; until rm go 2>&-; do sleep 0.05; done',
    );
    await eventually('the folder', () => fs.existsSync(box.at('work/flows')));
    await expect(box.load()).rejects.toThrow('appeared while a sandboxed command ran');
    fs.writeFileSync(box.at('work/go'), '');
    expect(await running).toMatchObject({ status: 1, err: expect.stringContaining('set-aside') });
    expect(fs.readdirSync(box.at('work'))).toEqual([]);
    fs.writeFileSync(box.at('work/belay.yaml'), 'budget: {}');
    expect((await box.load()).file).toBe(box.at('work/belay.yaml'));
  });

  test('leaves its config untrusted when it has to be killed', async () => {
    const box = await makeBox();
    const stop = new AbortController();
    const running = box.run('trap "" TERM; echo "budget: {}" >belay.yaml; sleep 999', {
      signal: stop.signal,
    });
    await eventually('the file', () => fs.existsSync(box.at('work/belay.yaml')));
    stop.abort();
    await running;
    await expect(box.load()).rejects.toThrow('does not trust it');
  });

  test('cannot replace a config that is a link', async () => {
    const box = await makeBox({ 'work/real.yaml': CONFIG });
    fs.symlinkSync('real.yaml', box.at('work/belay.yaml'));
    expect((await box.run('echo x >real.yaml; rm belay.yaml; echo x >belay.yaml')).status).toBe(1);
    expect([fs.readlinkSync(box.at('work/belay.yaml')), box.read('work/real.yaml')]).toEqual([
      'real.yaml',
      CONFIG,
    ]);
  });

  test("has the workspace's programs on its PATH, which the supervisor does not", async () => {
    const box = await makeBox({ 'work/bin/mkfifo': '#!/bin/sh\necho mine' });
    fs.chmodSync(box.at('work/bin/mkfifo'), 0o755);
    const PATH = `${box.at('work/bin')}:${process.env.PATH}`;
    expect(await box.run('mkfifo', { PATH })).toMatchObject({ status: 0, out: 'mine' });
  });

  test.each(['ended', 'timeout', 'cancelled'])('leaves no descendant once it has %s', async (why) => {
    const box = await makeBox();
    const name = box.at('descendant');
    const alive = () =>
      fs.readdirSync('/proc').some((pid) => {
        try {
          return fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith(`${name}\0`);
        } catch {
          return false;
        }
      });
    const stop = new AbortController();
    const script = `trap 'echo tidied; exit 1' TERM; setsid bash -c 'exec -a ${name} sleep 999' &
      until [ -e go ]; do sleep 0.05; done`;
    const running = box.run(script, { signal: stop.signal, timeoutMs: why === 'timeout' ? 5000 : 100_000 });
    await eventually('the descendant', alive);
    if (why === 'ended') fs.writeFileSync(box.at('work/go'), '');
    if (why === 'cancelled') stop.abort();
    expect(await running).toMatchObject({ why, out: why === 'ended' ? '' : 'tidied' });
    await eventually('its end', () => !alive());
  });

  test('commits with git, in a worktree too, and runs npm test', async () => {
    const box = await makeBox({
      'user/.keep': '',
      'work/package.json': '{"scripts": {"test": "node --test"}}',
      'work/a.test.js': 'require("node:test")("passes", () => {})',
    });
    git(box.at('work'), 'init');
    const commit = 'git add -A && git -c user.name=t -c user.email=t@example.com commit -qm';
    expect(await box.run(`${commit} one && npm test`)).toMatchObject({
      status: 0,
      out: expect.stringContaining('pass 1'),
    });
    git(box.at('work'), 'worktree', 'add', '-b', 'side', box.at('tree'));
    const workspace = box.at('tree');
    expect(await box.run(`touch b && ${commit} two`, { workspace })).toMatchObject({ status: 0, err: '' });
    expect(git(box.at('work'), 'log', '--format=%s', 'side')).toBe('two\none');
    expect((await box.run('git config core.pager x', { workspace })).status).not.toBe(0);

    fs.mkdirSync(box.at('copy'));
    fs.copyFileSync(box.at('tree/.git'), box.at('copy/.git'));
    await box.run(`touch ${box.at('work/.git/x')}`, { workspace: box.at('copy') });
    expect(fs.existsSync(box.at('work/.git/x'))).toBe(false);
  });
});

describe('without bubblewrap', () => {
  test('Belay says so once, and commands run plainly', async () => {
    const box = await makeBox({}, { env: { BELAY_SANDBOX: 'off' } });
    expect((await box.run(`cat ${box.at('home/token')}`)).out).toBe('own-token');
    expect([box.sandbox.available, box.logged]).toEqual([
      false,
      [expect.stringContaining('without a sandbox')],
    ]);
  });

  test('the file tools still learn what is protected', async () => {
    const box = await makeBox({}, { home: 'work/home', env: { BELAY_SANDBOX: 'off' } });
    fs.symlinkSync('flows/new.yaml', box.at('work/dangling'));
    const expected = {
      'work/home/token': 'hidden',
      'user/.ssh/id': 'hidden',
      'work/belay.yaml': 'read_only',
      'work/sub/Belay.yml': 'read_only',
      'work/flows/new.yaml': 'read_only',
      'work/dangling': 'read_only',
      'work/.git/hooks/pre-commit': 'read_only',
      'work/flows.txt': undefined,
      'work/.gitignore': undefined,
    };
    const found = Object.keys(expected).map((path) => [
      path,
      box.sandbox.protection(box.at(path), box.at('work')),
    ]);
    expect(Object.fromEntries(found)).toEqual(expected);
  });
});
