import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { identify } from '../../../src/platform/processes.js';
import { networkHint } from '../../../src/workspace/network/hint.js';
import { objectionTo, routeTo } from '../../../src/workspace/network/route.js';
import { proxyServer } from '../../../src/workspace/network/server.js';
import { unless } from '../../support/optional.js';

const servers = [];
async function listen(server) {
  servers.push(server.listen(0, '127.0.0.1'));
  await once(server, 'listening');
  return server.address().port;
}
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

let port;
beforeAll(async () => {
  port = await listen(
    createServer(async (asked, response) =>
      response.end(`${asked.headers.host} ${asked.url} ${await text(asked)}`.trim()),
    ),
  );
});

/** Every name leads to loopback, but for those under `unknown.test`. No name server is asked. */
async function openProxy(hosts, more = {}) {
  const [told, lookups] = [[], []];
  const rules = { hosts, publicOnly: [], own: { hosts: [], records: [] }, env: {}, ...more };
  const resolve = async (name) => {
    lookups.push(name);
    if (name.endsWith('unknown.test')) throw Object.assign(new Error('unknown'), { code: 'ENOTFOUND' });
    return ['127.0.0.1'];
  };
  const at = {
    host: '127.0.0.1',
    port: await listen(proxyServer(rules, (line) => told.push(line), resolve)),
  };
  async function post(path, body = '') {
    const sent = request({ ...at, method: 'POST', path, headers: { host: 'other.test' }, agent: false });
    const [answer] = await once(sent.end(body), 'response');
    return answer.statusCode === 200 ? text(answer) : answer.resume().statusCode;
  }
  async function tunnel(path) {
    const [answer, socket] = await once(request({ ...at, method: 'CONNECT', path }).end(), 'connect');
    if (answer.statusCode !== 200) return socket.destroy() && answer.statusCode;
    socket.write('GET /inside HTTP/1.0\r\nHost: tunnel\r\n\r\n');
    return (await text(socket)).split('\r\n\r\n')[1];
  }
  return { told, lookups, post, tunnel };
}

test('a listed host is reached at the address that was checked, under the name that was checked', async () => {
  const { post, tunnel, lookups, told } = await openProxy([`a.test:${port}`]);
  expect(await post(`http://a.test:${port}/x?y`, 'body')).toBe(`a.test:${port} /x?y body`);
  expect(await tunnel(`A.test.:${port}`)).toBe('tunnel /inside');
  expect([lookups, told]).toEqual([['a.test', 'a.test'], []]);
});

test('another host or port is refused and named, and is never looked up', async () => {
  const { post, tunnel, lookups, told } = await openProxy(['a.test']);
  expect([await post(`http://a.test:${port}/`), await tunnel(`b.test:${port}`)]).toEqual([403, 403]);
  expect([await post('/'), await tunnel('a.test')]).toEqual([400, 400]);
  expect(lookups).toEqual([]);
  expect(told[1]).toBe(
    `b.test:${port} was refused. To reach it, add "b.test:${port}" to the list in \`network\`.`,
  );
});

test('a host that cannot be reached is told apart from one that is refused', async () => {
  const { tunnel, told } = await openProxy([`unknown.test:${port}`]);
  expect(await tunnel(`unknown.test:${port}`)).toBe(502);
  expect(told).toEqual([`unknown.test:${port} could not be reached (ENOTFOUND).`]);
});

test('a wildcard opens no private address, even behind a name that it let through the gate', async () => {
  const named = `db.b.test:${port}`;
  const { tunnel, told } = await openProxy([`*.a.test:${port}`, named], { publicOnly: [named] });
  expect([await tunnel(`x.a.test:${port}`), await tunnel(named)]).toEqual([403, 403]);
  expect(told).toEqual([
    expect.stringMatching(/private.*`network`/),
    expect.stringMatching(/permissions.hosts/),
  ]);
});

test('addresses are judged by how their host is listed', () => {
  const passes = (addresses) =>
    ['wildcard', 'name', 'address'].filter((listed) => objectionTo(addresses, listed) === undefined).join();
  expect(passes(['8.8.8.8'])).toBe('wildcard,name,address');
  for (const addresses of [[], ['8.8.8.8', '10.0.0.1'], ['::1']])
    expect(passes(addresses)).toBe('name,address');
  for (const address of ['169.254.0.7', '::ffff:a9fe:7', 'fe80::1', 'fd00:ec2:0::254'])
    expect(passes([address])).toBe('address');
});

test("Belay's own port passes under no spelling", async () => {
  const names = ['127.0.0.1', 'localhost', 'a.test', '[::1]', '[::ffff:7f00:1]', '0.0.0.0'];
  const own = { hosts: [`127.0.0.1:${port}`], records: [] };
  const { tunnel, told } = await openProxy(
    names.map((name) => `${name}:${port}`),
    { own },
  );
  for (const name of [...names, '2130706433', 'LOCALHOST.'])
    expect(await tunnel(`${name}:${port}`)).toBe(403);
  expect(told.filter((line) => !line.includes('own port'))).toEqual([]);
});

unless(process.platform !== 'linux' && 'it reads /proc.', test)(
  'nor does any port of a server that starts while the command runs',
  async () => {
    const folder = mkdtempSync(join(tmpdir(), 'belay-test-'));
    const record = join(folder, 'service.json');
    const { tunnel } = await openProxy([`127.0.0.1:${port}`], { own: { hosts: [], records: [record] } });
    const before = await tunnel(`127.0.0.1:${port}`);
    writeFileSync(record, JSON.stringify(identify(process.pid)));
    const after = await tunnel(`127.0.0.1:${port}`);
    rmSync(folder, { recursive: true });
    expect([before, after]).toEqual(['tunnel /inside', 403]);
  },
);

test("the worker's own proxy is used, with its password, but not for the hosts of NO_PROXY", async () => {
  const seen = [];
  const note = ({ url, headers }) => seen.push(`${url} ${atob(headers['proxy-authorization'].slice(6))}`);
  const upstream = createServer((asked, response) => note(asked) && response.end('forwarded'));
  upstream.on('connect', (asked, socket) => {
    note(asked);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.once('data', () => socket.end('\r\n\r\ntunnelled'));
  });
  const url = `http://me:p%40ss@127.0.0.1:${await listen(upstream)}`;
  const env = { HTTPS_PROXY: url, http_proxy: url, NO_PROXY: 'a.test' };
  const { post, tunnel } = await openProxy(['unknown.test', '*.unknown.test', `a.test:${port}`], { env });
  expect(await post('http://unknown.test/x')).toBe('forwarded');
  expect(await tunnel('unknown.test:443')).toBe('tunnelled');
  expect(await tunnel('x.unknown.test:443')).toBe(403);
  expect(await tunnel(`a.test:${port}`)).toBe('tunnel /inside');
  expect(seen).toEqual(['http://unknown.test/x me:p@ss', 'unknown.test:443 me:p@ss']);
});

test("under a wildcard, the worker's proxy would get the address that was checked", async () => {
  const rules = {
    hosts: ['*.a.test'],
    publicOnly: [],
    own: { hosts: [], records: [] },
    env: { https_proxy: '127.0.0.1:1' },
  };
  expect((await routeTo(rules, 'https', 'x.a.test:443', async () => ['8.8.8.8'])).to).toBe('8.8.8.8:443');
});

test.each([
  ['npm error request to https://r.test/x failed, reason: getaddrinfo EAI_AGAIN r.test', 'r.test'],
  ['See https://docs.test\ncurl: (6) Could not resolve host: a.test', 'a.test'],
  ["HTTPSConnectionPool(host='p.test', port=443): Temporary failure in name resolution", 'p.test'],
  ['Error: connect ECONNREFUSED 127.0.0.1:5432', '127.0.0.1:5432'],
  [
    "curl: (7) Failed to connect to localhost port 8080 after 0 ms: Couldn't connect to server",
    'localhost:8080',
  ],
])('the hint after "%s" names the host', (printed, host) => {
  expect(networkHint(printed, false)).toContain(`needs: \`network: ["${host}"]\``);
});
