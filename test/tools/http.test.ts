import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { CallFailure } from '../../src/core/run/call.js';
import { isPrivateAddress } from '../../src/platform/proxy.js';
import { makeBench } from './use.js';

const seen = [];
const servers = [createServer(answer), createServer(answer)];
let here, there, bench;
const http = (path, args = {}, options = {}) => bench.call('http', { url: here + path, ...args }, options);

async function answer(request, response) {
  const { pathname, searchParams } = new URL(request.url, here);
  const [{ method, headers }, body] = [request, await text(request)];
  seen.push(request.url);
  const routes = {
    '/echo': () =>
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ method, headers, body })),
    '/go': () =>
      response
        .writeHead(Number(searchParams.get('status') ?? 302), { location: searchParams.get('to') })
        .end(),
    '/loop': () => response.writeHead(302, { location: '/loop' }).end(),
    '/endless': () => response.write('é'.repeat(1000)),
    '/packed': () => response.setHeader('content-encoding', 'gzip').end(gzipSync('a'.repeat(5_000_000))),
    '/missing': () => response.writeHead(404).end('no such thing'),
    '/drop': () => request.socket.destroy(),
    '/half': () => response.write('half', () => request.socket.destroy()),
    '/hang': () => {},
  };
  routes[pathname]();
}

beforeAll(async () => {
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  [here, there] = servers.map((server) => `http://127.0.0.1:${server.address().port}`);
  bench = await makeBench();
});
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

test('sends JSON with the key of the call, and parses JSON', async () => {
  const headers = { 'idempotency-key': 'key-1', 'content-type': 'application/json' };
  expect(await http('/echo', { method: 'post', body: { a: 'é' } })).toMatchObject({
    status: 200,
    body: { method: 'POST', body: '{"a":"é"}', headers },
  });
});

test('encodes the query, leaves out what is null, and keeps what the URL has', async () => {
  await http('/echo?a=%7E&b', { query: { cursor: 'p3+a/b==&c=#é', none: null, 'a b': '' } });
  expect(seen.at(-1)).toBe('/echo?a=%7E&b&cursor=p3%2Ba%2Fb%3D%3D%26c%3D%23%C3%A9&a+b=');
});

test('takes its effect from the method', async () => {
  const tool = await bench.toolbox.get('http');
  const effects = [undefined, 'HEAD', 'PUT', 'DELETE', 'POST', 'PATCH'].map((method) =>
    tool.effectOf({ method }),
  );
  expect(effects).toEqual(['read', 'read', 'idempotent', 'idempotent', 'once', 'once']);
});

test('fails on an error status unless it is allowed', async () => {
  await expect(http('/missing')).rejects.toThrow('answered 404: no such thing');
  expect(await http('/missing', { allowStatus: [404] })).toMatchObject({ status: 404 });
});

test('keeps credentials within their origin', async () => {
  const args = { method: 'POST', body: 'b', headers: { Authorization: 'a', 'X-Api-Key': 'k' } };
  const same = await http('/go?status=307&to=/echo', args);
  expect(same.body).toMatchObject({
    method: 'POST',
    body: 'b',
    headers: { authorization: 'a', 'x-api-key': 'k' },
  });
  const other = await http(`/go?status=303&to=${there}/echo`, args);
  expect(other).toMatchObject({ url: `${there}/echo`, body: { method: 'GET', body: '' } });
  expect(Object.keys(other.body.headers).sort()).toEqual([
    'connection',
    'host',
    'idempotency-key',
    'user-agent',
  ]);
});

test('asks the guard before each request', async () => {
  const asked = [];
  function checkUrl(url, address) {
    if (asked.push([url, address]) === 2) throw new CallFailure('denied', 'No.');
  }
  const path = `/go?to=${there}/echo?refused`;
  await expect(http(path, {}, { guard: { checkUrl } })).rejects.toMatchObject({ type: 'denied' });
  expect(asked).toEqual([here + path, `${there}/echo?refused`].map((url) => [url, { isPrivate: true }]));
  expect(seen).not.toContain('/echo?refused');
});

test('reaches a server by its name', async () => {
  expect(await http('', { url: `${here.replace('127.0.0.1', 'localhost')}/echo` })).toMatchObject({
    status: 200,
  });
});

test('refuses endless redirects, other protocols and a Host header', async () => {
  await expect(http('/loop')).rejects.toThrow('more than 5 times');
  await expect(http('/go?to=data:,x')).rejects.toThrow('other than a plain http');
  await expect(http('/echo', { headers: { Host: 'other' } })).rejects.toMatchObject({
    type: 'invalid_arguments',
  });
});

test('bounds size, also after unpacking, and time', async () => {
  expect(await http('/endless', { maxBytes: 5 })).toMatchObject({ body: 'éé', truncated: true });
  expect((await http('/packed')).body).toHaveLength(1_000_000);
  expect(await http('/packed', { method: 'HEAD' })).toMatchObject({ body: '' });
  await expect(http('/hang', { timeout: '50ms' })).rejects.toMatchObject({ type: 'timeout' });
});

test('tells a lost answer from a request that was never sent', async () => {
  for (const path of ['/drop', '/half', '/hang']) {
    await expect(http(path, { method: 'POST', timeout: '1s' })).rejects.toMatchObject({ name: 'CallLost' });
  }
  const url = `${here.replace('http:', 'https:')}/echo`;
  await expect(http('', { url, method: 'POST' })).rejects.toMatchObject({ type: 'tool_failed' });
});

test('classifies addresses', () => {
  const local =
    '127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.0.1 100.64.0.1 224.0.0.1 :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 ::a00:1 64:ff9b::a00:1 2002:a00:1:: nonsense';
  const open = ['8.8.8.8', '172.32.0.1', '2606:4700::1', '::ffff:8.8.8.8'];
  expect([...local.split(' '), ...open].filter((address) => !isPrivateAddress(address))).toEqual(open);
});
