import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { AGENT, bash, MODEL, use, within } from './within.js';

const servers = [0, 1].map((index) => createServer((_asked, response) => response.end(`server ${index}\n`)));
const ports = await Promise.all(
  servers.map(
    async (server) => (await once(server.listen(0, '127.0.0.1'), 'listening')) && server.address().port,
  ),
);
afterAll(() => servers.forEach((server) => server.close()));

const online = (network, command = 'npm view x', more = {}) => bash(command, { network, ...more });
const judge = (rig, action, fields = {}) => rig.attempt(action, { ...MODEL, judgeOnly: true, ...fields });
const kindOf = async (...call) => (await judge(...call)).kind;

within(
  'a command reaches its hosts and its own servers, and is told of the rest',
  { sandbox: true },
  async (rig) => {
    const network = [`http://127.0.0.1:${ports[0]}/`, `site.localhost:${ports[1]}`];
    const own = `const s = require('http').createServer((q, r) => r.end('own\\n')).listen(0, '127.0.0.1', () =>
    require('child_process').exec('curl -s 127.0.0.1:' + s.address().port, (e, out) => { console.log(out.trim()); s.close(); }))`;
    const command = `curl -s 127.0.0.1:${ports[0]}; curl -sp site.localhost:${ports[1]}; node -e "${own}"
    curl -s 127.0.0.1:${ports[1]} || echo closed; git ls-remote http://other.localhost:${ports[1]}/ 2>/dev/null
    echo "\${BELAY_NETWORK-unset}"`;
    const { output } = await rig.call(use('bash', { command, network }), { role: 'agent' });
    expect(output.output.split('\n')).toEqual([
      ...['server 0', 'server 1', 'own', 'closed', 'unset', '[standard error]'],
      expect.stringContaining(`other.localhost:${ports[1]} was refused. To reach it, add`),
      '[exit status 0]',
    ]);
    const failing = online(network, `curl -s other.localhost:${ports[1]} >/dev/null; exit 7`);
    expect((await rig.call(failing)).error.message).toMatch(
      /status 7:\nbelay: other.localhost:\d+ was refused.*$/,
    );
  },
);

within("an agent's own server stays in reach of a command with hosts", { sandbox: true }, async (rig) => {
  const serve = `node -e "require('http').createServer((q, r) => r.end('own')).listen(${ports[1]}, '127.0.0.1')"`;
  const call = (args) => rig.call(use('bash', args), { role: 'agent', session: 'a/1' });
  await call({ command: serve, background: true });
  await call({ command: `until curl -s 127.0.0.1:${ports[1]}; do sleep 0.1; done` });
  const network = ports.map((port) => `127.0.0.1:${port}`);
  const { output } = await call({ command: `curl -s ${network.join(' ')}`, network });
  expect(output.output).toBe('server 0\nown');
});

const LISTED = { sandbox: true, permissions: { hosts: ['A.test', '*.b.test'], allow: ['bash(npm *)'] } };
within("listed hosts need no gate, and are all that a model's `true` means", LISTED, async (rig) => {
  const reach = async (fields) => (await judge(rig, online(true), fields)).resolved.shown().network;
  expect(await kindOf(rig, online(['a.test', 'x.b.test'], 'make'))).toBe('allowed');
  expect([await reach(), await reach({ author: 'person' })]).toEqual([['*.b.test', 'a.test'], true]);
  expect(await judge(rig, online(['c.test', 'a.test']))).toMatchObject({
    message: 'npm view x\nIt connects to c.test.',
    subject: { network: ['a.test', 'c.test'] },
    rule: 'permissions.hosts: ["c.test"]',
  });
  rig.reconfigure({ permissions: { hosts: ['x.b.test', 'c.test'] } });
  expect(await reach()).toEqual(['x.b.test']);
  for (const host of ['a.test', 'c.test']) expect(await kindOf(rig, online([host], 'make'))).toBe('asks');
});

const WILD = { sandbox: true, permissions: { hosts: [`*.localhost:${ports[0]}`] } };
within(
  'a model gains no private address by spelling out a name under a listed wildcard',
  WILD,
  async (rig) => {
    const host = `db.localhost:${ports[0]}`;
    const { error } = await rig.call(online([host], `curl -sf ${host}`), AGENT);
    expect(error.message).toContain('needs its exact name in permissions.hosts');
  },
);

within(
  'without a sandbox the gate says that a list is the whole network',
  { permissions: { hosts: ['a.test'] } },
  async (rig) => {
    expect(await judge(rig, online(['a.test']))).toMatchObject({
      subject: { network: true, sandbox: false },
      message: expect.stringMatching(
        /Only the sandbox can hold it to a list of hosts. With the whole network/,
      ),
      remembers: 'this command',
    });
  },
);

within('an approval binds the hosts, and covers the checks that it shows', { sandbox: true }, async (rig) => {
  const checks = ['npm ls', 'test {{a}} = ok', 'git reset --hard'];
  const asked = await judge(rig, online(['a.test']), { checks });
  expect(asked.subject.checks).toEqual(['npm ls']);
  const approved = [asked.token, ...asked.checks];
  expect(await kindOf(rig, online(['A.test.']), { checks, approved })).toBe('allowed');
  expect(await kindOf(rig, online(['a.test'], 'npm ls'), { role: 'check', approved })).toBe('allowed');
  for (const other of [online(['a.test', 'b.test']), online(true), online(['a.test'], 'npm publish')])
    expect(await kindOf(rig, other, { approved })).toBe('asks');
});

const ASKING = { sandbox: true, permissions: { ask: ['bash(npm publish*)', 'bash(git *)'] } };
within('remembered hosts lift only the question about those hosts', ASKING, async (rig) => {
  const { memory: remembered, remembers } = await judge(rig, online(['a.test']), { checks: ['npm publish'] });
  expect(remembers).toBe('connections to a.test');
  expect(await kindOf(rig, online(['a.test'], 'npm install'), { remembered })).toBe('allowed');
  const others = [{ secrets: ['S'] }, { sandbox: false }, { cwd: '/' }, { command: 'npm publish' }];
  for (const more of [...others, { network: true }, { network: ['a.test:22'] }])
    expect(await kindOf(rig, online(['a.test'], undefined, more), { remembered })).toBe('asks');
});

within('a remembered command has the same rights, and never discards work unasked', ASKING, async (rig) => {
  const { memory: remembered, rule } = await judge(rig, 'npm publish');
  expect([await kindOf(rig, 'npm publish', { remembered }), rule]).toEqual(['allowed', undefined]);
  for (const more of [{ network: true }, { env: { A: 'b' } }, { command: 'npm publish -f' }])
    expect(await kindOf(rig, bash('npm publish', more), { remembered })).toBe('asks');
  const planners = (await judge(rig, 'npm publish', { scratch: true })).memory;
  expect(await kindOf(rig, 'npm publish', { remembered: planners })).toBe('asks');

  execFileSync('git', ['init', '-q'], { cwd: rig.dir });
  const clean = { remembered: (await judge(rig, 'git clean -fd')).memory };
  expect(await kindOf(rig, 'git clean -fd', clean)).toBe('allowed');
  rig.write('notes.md', 'mine');
  const again = await judge(rig, 'git clean -fd', clean);
  expect([again.message, again.memory]).toEqual([expect.stringContaining('notes.md'), undefined]);
});
