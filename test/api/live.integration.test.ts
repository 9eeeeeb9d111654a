import { once } from 'node:events';
import { request } from 'node:http';
import { connect as connectTcp } from 'node:net';
import { text } from 'node:stream/consumers';
import { WebSocket } from 'undici';
import { approval, bash, settled } from '../support/runs.js';
import { eventually, startService } from '../support/service.js';

let service;
beforeAll(async () => {
  service = await startService();
});
afterAll(() => service?.stop());

async function connect() {
  const socket = new WebSocket(`${service.url.replace('http', 'ws')}/v1/live`, ['belay.live', service.token]);
  const messages = [];
  socket.addEventListener('message', ({ data }) => messages.push(JSON.parse(data)));
  await once(socket, 'open');
  return { socket, messages };
}

function upgradeStatus(headers) {
  const key = { 'sec-websocket-key': Buffer.alloc(16).toString('base64'), 'sec-websocket-version': '13' };
  const sent = request(`${service.url}/v1/live`, {
    headers: { connection: 'upgrade', upgrade: 'websocket', ...key, ...headers },
  });
  return new Promise((resolve) => {
    for (const name of ['response', 'upgrade'])
      sent.on(name, (answer) => resolve(answer.destroy().statusCode));
    sent.end();
  });
}

test('a topic is answered at once and at each change, and one that is mistyped spoils no other', async () => {
  const { socket, messages } = await connect();
  socket.send(
    JSON.stringify([
      ['runs', { status: 'odd' }],
      ['run', { id: 'watched' }],
    ]),
  );
  await eventually('the news that it cannot be read', () =>
    messages.some(({ topic, answer }) => topic && !answer),
  );
  await settled(service.client, 'watched', [approval('ok')]);
  await eventually('the gate', () => messages.some(({ answer }) => answer?.parked));
  await service.client.decide('watched', 'ok', { decision: 'approve' });
  const { answer } = await eventually('the end', () => messages.find(({ answer }) => answer?.endedAt));
  expect(answer).toEqual(await service.client.get('watched'));
  socket.send('{}');
  expect(await once(socket, 'close')).toMatchObject([{ code: 1008 }]);
});

test('it takes a token, and no page of another origin', async () => {
  const own = { 'sec-websocket-protocol': `belay.live, ${service.token}` };
  expect(await upgradeStatus(own)).toBe(101);
  expect(await upgradeStatus({})).toBe(401);
  expect(await upgradeStatus({ 'sec-websocket-protocol': 'belay.live, wrong' })).toBe(401);
  expect(await upgradeStatus({ ...own, origin: 'https://elsewhere.example' })).toBe(403);
});

test.each(['GET', 'POST'])('the socket of a refused %s upgrade is closed', async (method) => {
  const { hostname, host, port } = new URL(service.url);
  const socket = connectTcp(port, hostname);
  socket.write(
    `${method} /v1/live HTTP/1.1\r\nHost: ${host}\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n`,
  );
  expect(await text(socket)).toContain('HTTP/1.1 401');
});

test('a request that offers an upgrade to HTTP/2 keeps its body', async () => {
  const headers = { authorization: `Bearer ${service.token}`, connection: 'upgrade', upgrade: 'h2c' };
  const sent = request(`${service.url}/v1/plans/validate`, { method: 'POST', headers });
  const [answer] = await once(sent.end(JSON.stringify({ plan: { steps: [bash('a', 'true')] } })), 'response');
  expect(JSON.parse(await text(answer))).toMatchObject({ valid: true });
});

test("a step's commands have their values, tries and endings, and a long log is cut at a line", async () => {
  const steps = [
    { id: 'size', type: 'value', expr: '2000' },
    bash('count', 'seq {{size}}', { accept: ['echo late >&2; false'], retries: 1, backoff: '1ms' }),
  ];
  await settled(service.client, 'counted', steps);
  const { items, earlier } = await service.client.commands('counted', 'count', { limit: 3, bytes: 1000 });
  expect(earlier).toBe(1);
  expect(items).toMatchObject([
    { try: 1, role: 'check', exitCode: 1, log: [{ stream: 'err', text: 'late\n' }], skippedBytes: 0 },
    { try: 2, role: 'work', exitCode: 0, command: expect.stringMatching(/^seq '?2000'?$/) },
    { try: 2, role: 'check' },
  ]);
  const { log, skippedBytes } = items[1];
  expect(log[0].text).toMatch(/^1802\n[^]*\n2000\n$/);
  expect(skippedBytes + log[0].text.length).toBe(8893);
  const { stdout } = await service.cli(['logs', 'counted', 'count', '--by-try']);
  expect(stdout).toContain('2000\n--- try 2, check, exit 1: echo late >&2; false\nlate\n');
});
