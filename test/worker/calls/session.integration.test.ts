import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeFilesCall } from '../../../dist/src/worker/files/files-call.js';
import { endSessions } from '../../../dist/src/workspace/command/session.js';
import { makeCallRig } from '../../support/call-rig.js';
import { withSandbox } from '../../support/sandbox.js';
import { git } from '../../workspace/sandbox/box.js';

const SERVER = `node -e "require('http').createServer((_, r) => r.end('hello')).listen(8123, () => console.log('up'))"`;
const GET = `exec 3<>/dev/tcp/127.0.0.1/8123 && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3 && tail -n 1 <&3`;
const PLANNER = { scratch: true, step: null, session: '@planner/1' };
const IDENTITY = '-c user.name=t -c user.email=t@example.com';

let rig;
let calls = 0;
afterEach(() => rig.close());

/** A model's call of `bash`. `text` is all that it is told. */
async function bash(args, fields = {}) {
  const output = typeof args === 'string' ? { command: args } : args;
  const outcome = await rig.call(
    { type: 'use', tool: 'bash', args: { output } },
    { role: 'agent', author: 'model', session: 'a/1', position: `a/1/${calls++}`, ...fields },
  );
  return { ...outcome, text: outcome.output?.output ?? outcome.error?.message };
}

const stop = async (files) =>
  makeFilesCall(rig.deps, { do: 'stop', session: 'a/1', step: 'a', run: { ...(await rig.run), files } });

withSandbox(describe)("an agent's commands in the sandbox", () => {
  it('share a /tmp with its checks and nobody else, until the run has ended', async () => {
    rig = makeCallRig({ sandbox: true });
    await bash('echo kept > /tmp/note');
    expect((await bash('cat /tmp/note', { rival: true })).text).toBe('kept');
    expect((await rig.call('test -e /tmp/note', { role: 'check', session: 'a/1' })).kind).toBe('done');
    expect((await bash('cat /tmp/note', { session: 'a/2' })).text).toContain('No such file');
    await endSessions(rig.spool, 'run', ['a/1']);
    expect((await bash('cat /tmp/note')).text).toBe('kept');
    await endSessions(rig.spool, 'run', []);
    expect((await bash('cat /tmp/note')).text).toContain('No such file');
  });

  it('reach a background server, read its log, and stop it as they are told to', async () => {
    rig = makeCallRig({ sandbox: true });
    const started = await bash({ command: SERVER, background: true });
    expect(started).toMatchObject({ kind: 'done', traces: { background: true } });
    const [read, end] = [/output: (tail .*)/, /Stop it: (.*)/].map((form) => form.exec(started.text)[1]);
    expect((await bash(`until ${read} | grep up; do sleep 0.1; done; ${GET}`, { rival: true })).text).toBe(
      'up\nhello',
    );
    expect((await bash('tail -n +3 /proc/net/dev | grep -c eth; true')).text).toBe('0');
    expect((await bash(GET, { session: 'b/1' })).text).toContain('Connection refused');
    expect((await bash(`${end}; ${read}; ${GET}`)).text).toMatch(
      /ended with status 143[^]*Connection refused/,
    );
  });

  it('report a background command that fails at once as any other', async () => {
    rig = makeCallRig({ sandbox: true });
    expect((await bash({ command: 'echo no port >&2; exit 3', background: true })).text).toMatch(
      /status 3:\nno port$/,
    );
    const step = await rig.call({ type: 'tool', tool: 'bash', args: { command: 'true', background: true } });
    expect(step.error.message).toContain('Only an agent');
  });

  it("open no editor, and commit from a package without reaching git's config or the other packages", async () => {
    rig = makeCallRig({ sandbox: true, files: { 'one/a': 'a', 'two/b': 'b' } });
    git(rig.dir, 'init', '-q');
    git(rig.dir, 'config', 'core.editor', 'sleep 1000 #');
    git(rig.dir, 'add', '.');
    git(rig.dir, 'commit', '-qm', 'first');
    const inPackage = { folder: join(rig.dir, 'one') };
    const line = `echo more >> a && git ${IDENTITY} commit -qam second && git ${IDENTITY} commit -q --amend && git ${IDENTITY} rebase -qi HEAD~`;
    expect((await bash(line, inPackage)).kind).toBe('done');
    expect(git(rig.dir, 'show', '--format=%s', '--name-only')).toBe('second\n\none/a');
    for (const path of ['../two/b', '../.git/hooks/pre-commit'])
      expect((await bash(`echo x > ${path}`, inPackage)).text).toContain('Read-only file system');
    const { text } = await bash('git config user.name me', inPackage);
    expect(text).toContain('`git -c NAME=VALUE');
    expect(text).not.toContain('sandbox: false');
    expect((await rig.call('echo "[$GIT_EDITOR]"')).output.output).toBe('[]');
  });

  it("install a package with a lasting cache that is not the user's, a person's flow's or a secret's", async () => {
    const env = { HOME: '', PIN: '123456' };
    const files = { 'package.json': '{}', 'package/package.json': '{"name":"dep","version":"1.0.0"}' };
    rig = makeCallRig({ sandbox: true, env, files });
    const user = (rig.deps.surroundings.env.HOME = join(rig.copy, 'user'));
    mkdirSync(user);
    execFileSync('tar', ['czf', 'dep.tgz', 'package'], { cwd: rig.dir });
    expect((await bash('npm install --offline --no-audit ./dep.tgz')).text).toContain('added 1 package');
    expect(existsSync(join(user, '.npm'))).toBe(false);
    const look = 'test -d "$NPM_CONFIG_CACHE/_cacache"';
    expect((await bash(look, { session: 'b/1' })).kind).toBe('done');
    expect((await rig.call(look)).kind).toBe('failed');
    const withSecret = { type: 'bash', command: look, secrets: ['PIN'] };
    expect((await rig.call(withSecret, { position: 'a/1/check', session: 'a/1' })).error.message).toContain(
      'status 1',
    );
    await rig.spool.dropCaches(Date.now() + 1000);
    expect((await bash(look)).kind).toBe('failed');
  });

  it('read the crates that the user has downloaded, and cannot change them', async () => {
    rig = makeCallRig({ sandbox: true, files: { 'Cargo.toml': '' } });
    // The sandbox shows nothing in /tmp but the workspace and the PATH's folders.
    const cargo = join(rig.copy, 'cargo');
    for (const dir of ['bin', 'registry/cache/main']) mkdirSync(join(cargo, dir), { recursive: true });
    writeFileSync(join(cargo, 'registry/cache/main/a.crate'), 'crate');
    Object.assign(rig.deps.surroundings.env, { CARGO_HOME: cargo, PATH: `${process.env.PATH}:${cargo}/bin` });
    const { text } = await bash(
      'cd $CARGO_HOME/registry/cache/main; touch b.crate && cat a.crate; echo x > a.crate',
    );
    expect(text).toMatch(/crate\n\[standard error\]\n.*Read-only file system/);
    expect(existsSync(join(cargo, 'registry/cache/main/b.crate'))).toBe(false);
  });

  it("have a cache folder of Belay's, while a person's flow keeps the user's", async () => {
    rig = makeCallRig({ sandbox: true });
    mkdirSync(rig.copy, { recursive: true });
    rig.deps.surroundings.env.XDG_CACHE_HOME = rig.copy;
    expect((await bash('echo $XDG_CACHE_HOME')).text).toBe('/var/tmp/belay-cache/xdg');
    expect((await rig.call('echo $XDG_CACHE_HOME')).output.output).toBe(rig.copy);
  });

  it('of the planner run unasked and change nothing, within the rules', async () => {
    const permissions = { mode: 'full_access', approval: 'ask', deny: ['bash(rmdir *)'] };
    rig = makeCallRig({ sandbox: true, files: { a: 'old' }, permissions });
    const { text } = await bash('echo new > a; cat a', PLANNER);
    expect(text).toMatch(
      /^new\n\[standard error\]\n.*thrown away\.\n|Read-only file system[^]*old|old[^]*Read-only file system/,
    );
    expect(rig.read('a')).toBe('old');
    expect(await bash('sh -c "cat a"', PLANNER)).toMatchObject({ text: 'old', journal: { effect: 'read' } });
    for (const args of ['rmdir x', { command: 'ls', network: true }, { command: 'ls', background: true }])
      expect((await bash(args, PLANNER)).error.type).toBe('denied');
    const write = { type: 'use', tool: 'write_file', args: { output: { path: 'b', content: '' } } };
    expect((await rig.call(write, { ...PLANNER, author: 'model' })).error.type).toBe('denied');
  });
});

for (const sandbox of [true, false]) {
  (sandbox ? withSandbox(describe) : describe)(
    `an agent's command ${sandbox ? 'in' : 'without'} the sandbox`,
    () => {
      beforeEach(() => void (rig = makeCallRig({ sandbox, permissions: { approval: 'auto' } })));

      it('is told of its timeout, which its step bounds, and of what it left running', async () => {
        expect((await bash({ command: 'sleep 60', timeout: 0.2 })).text).toMatch(
          /after 200ms.*\n.*raise `timeout`/,
        );
        expect((await bash({ command: 'sleep 60', timeout: 50 }, { timeoutMs: 100 })).text).toContain(
          'after 100ms',
        );
        expect((await bash('sleep 60 &')).text).toMatch(/was ended.*`background: true`/);
        expect((await bash('echo quiet')).text).toBe('quiet');
      });

      it("goes on in the background until its step ends it, and what it wrote is the run's", async () => {
        const files = { snapshots: 'wanted' };
        const run = { ...(await rig.run), files };
        const command = `trap 'echo bye > late; exit' TERM; while :; do sleep 0.2; done`;
        expect((await bash({ command, background: true }, { run })).text).toContain('runs in the background');
        expect(rig.read('late')).toBe('');
        expect((await stop(files)).traces.changed).toMatchObject([{ paths: ['late'] }]);
      });
    },
  );
}

it('holds the planner to commands that only read where there is no sandbox', async () => {
  rig = makeCallRig({ permissions: { approval: 'auto' } });
  expect((await bash('touch a', PLANNER)).error.type).toBe('denied');
  expect((await bash('ls', PLANNER)).kind).toBe('done');
});
