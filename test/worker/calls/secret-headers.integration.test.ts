import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, fate, MODEL, use, within } from './within.js';

const TOKEN = 'tok<en>-0123456789';
const options = {
  env: { TOKEN: `${TOKEN}\n`, OTHER: 'other-0123456789', OWN: 'own-0123456789' },
  ownSecrets: ['OWN'],
  permissions: { allow: ['http(http://127.0.0.1:*)'], ask: ['http(*/ask)'] },
  alone: true,
};
const seen = [];
const servers = [createServer(answer), createServer(answer)];
let here, there;

function answer({ url, headers }, response) {
  seen.push(headers);
  const said = headers.authorization ?? '';
  if (url === '/away') return response.writeHead(307, { location: `${there}/` }).end();
  if (url === '/busy') return response.writeHead(429, { 'retry-after': '7' }).end('x'.repeat(1983) + said);
  // Go's encoder writes < like this.
  const body = JSON.stringify({ said }).replace('<', url === '/plain' ? '<' : '\\u003c');
  response.writeHead(200, { 'content-type': 'application/json', 'x-said': said }).end(body);
}

beforeAll(async () => {
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  [here, there] = servers.map((server) => `http://127.0.0.1:${server.address().port}`);
});
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

const http = (path, { headers, secrets = ['TOKEN'], ...args } = {}) => ({
  type: 'tool',
  tool: 'http',
  args: { url: here + path, headers: { Authorization: 'Bearer ${TOKEN}', ...headers }, ...args },
  secrets,
});

within("only the listed names in the flow's own text are filled in", options, async (rig) => {
  const headers = { filled: '{{s}} ${TOKEN}', unlisted: '${OTHER}', glued: '${{{inputs.s}}}' };
  await rig.call(http('/', { headers }), after('${TOKEN}'));
  expect(seen.at(-1)).toMatchObject({
    authorization: `Bearer ${TOKEN}`,
    filled: `\${TOKEN} ${TOKEN}`,
    unlisted: '${OTHER}',
    glued: '${${TOKEN}}',
  });
  for (const action of [{ ...http('/'), secrets: undefined }, use('http', http('/?model').args)]) {
    expect(fate(await rig.call(action))).toBe('done');
    expect(seen.at(-1).authorization).toBe('Bearer ${TOKEN}');
  }
});

within(
  'a secret is in no output, error, gate or record, though the server repeats it',
  options,
  async (rig) => {
    const outcomes = [];
    for (const action of [http('/'), http('/plain', { maxBytes: 22 }), http('/busy'), http('/ask')])
      outcomes.push(await rig.call(action));
    const masked = 'Bearer [secret TOKEN]';
    expect(outcomes).toMatchObject([
      { output: { output: { body: { said: masked }, headers: { 'x-said': masked } } } },
      { output: { output: { truncated: true } } },
      { error: { type: 'tool_failed', retryAfterMs: 7000 } },
      {
        kind: 'asks',
        subject: { secrets: ['TOKEN'], args: { headers: { Authorization: 'Bearer ${TOKEN}' } } },
      },
    ]);
    const stored = readdirSync(rig.home, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'));
    expect(stored.join()).toContain(masked);
    expect(stored.join() + JSON.stringify(outcomes)).not.toContain(TOKEN.slice(0, 4));
  },
);

within('a secret stays in its origin, in whichever header', options, async (rig) => {
  await rig.call(http('/away', { headers: { 'User-Agent': 'me ${TOKEN}', accept: 'text/plain' } }));
  expect(seen.at(-2)['user-agent']).toBe(`me ${TOKEN}`);
  expect(seen.at(-1)).toMatchObject({ host: new URL(there).host, accept: 'text/plain' });
  expect(JSON.stringify(seen.at(-1))).not.toContain(TOKEN);
});

within(
  "nothing is sent for a model, an edit, an output's host, or a name that cannot be given",
  options,
  async (rig) => {
    const sent = seen.length;
    const { token } = await rig.call(http('/'), MODEL);
    expect(fate(await rig.call(http('/'), { ...MODEL, approved: [token] }))).toBe('denied');
    expect((await rig.edit(http('/ask'), http('/').args)).errors[0].message).toContain('cannot be edited');
    expect(fate(await rig.call(http('', { url: '{{s}}' }), after(there)))).toBe('asks');
    expect(fate(await rig.call(http('/', { secrets: ['OWN'] })))).toBe('denied');
    expect((await rig.call(http('/', { secrets: ['UNSET'] }))).error.message).toContain('UNSET is not set');
    expect(seen.length).toBe(sent);
  },
);
