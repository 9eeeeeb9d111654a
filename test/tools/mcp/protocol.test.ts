import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { agentRole } from '../../../src/worker/agent/roles/agent.js';
import { eventually } from '../../support/eventually.js';
import { makeBench } from '../use.js';
import { statelessReply } from './stateless-server.js';

const tool = (name, more) => ({ name, inputSchema: { type: 'object' }, ...more });
const done = { content: [{ type: 'text', text: 'done' }] };
const hello = ({ protocolVersion }) => ({
  protocolVersion,
  capabilities: { tools: { listChanged: true } },
  serverInfo: { name: 'web', version: '1' },
});

/** Runs `use` on a toolbox whose server `web` answers each request with what `handle` returns. */
async function withWeb(handle, use) {
  const seen = [];
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const message = await json(request);
    seen.push(message);
    if (message.id === undefined) return void response.writeHead(202).end();
    const { status = 200, headers, before = [], ...reply } = await handle(message, request.headers);
    const frames = [...before, { id: message.id, ...reply }].map((one) =>
      JSON.stringify({ jsonrpc: '2.0', ...one }),
    );
    const type = status === 200 ? 'text/event-stream' : 'application/json';
    response.writeHead(status, { 'content-type': type, ...headers });
    response.end(status === 200 ? frames.map((frame) => `data: ${frame}\n\n`).join('') : frames[0]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const web = { url: `http://127.0.0.1:${server.address().port}/mcp` };
  const bench = await makeBench({ config: { mcp: { web } } });
  try {
    await use(bench, seen);
  } finally {
    await bench.toolbox.close();
    server.close();
    server.closeAllConnections();
  }
}

const usual = ({ method, params }, tools) => ({
  result: { initialize: params && hello(params), ping: {}, 'tools/list': { tools }, 'tools/call': done }[
    method
  ],
});

test('speaks to an HTTP server that knows no handshake', () =>
  withWeb(
    (message) => {
      const reply = statelessReply(message);
      return reply.error ? { ...reply, status: 400 } : reply;
    },
    async ({ call }, seen) => {
      expect([await call('web__count', {}), await call('web__count', {})]).toEqual([1, 2]);
      expect(seen.filter(({ method }) => method === 'initialize')).toHaveLength(1);
    },
  ));

test('speaks to a process that knows no handshake, and keeps it between calls', async () => {
  const args = [fileURLToPath(new URL('stateless-server.js', import.meta.url)), 'stdio'];
  const { call } = await makeBench({ config: { mcp: { own: { command: process.execPath, args } } } });
  expect([await call('own__count', {}), await call('own__count', {})]).toEqual([1, 2]);
});

test("a refused handshake is told in the server's words", () =>
  withWeb(
    () => ({ error: { code: -32603, message: 'licence expired' } }),
    ({ toolbox }) => expect(toolbox.get('web__x')).rejects.toThrow('is not available: licence expired'),
  ));

test('lists the tools again once the server says that they have changed', () => {
  const tools = [tool('unlock')];
  return withWeb(
    (message) => {
      if (message.method !== 'tools/call') return usual(message, tools);
      tools.push(tool('unlocked'));
      return { result: done, before: [{ method: 'notifications/tools/list_changed' }] };
    },
    async ({ call, toolbox }) => {
      await call('web__unlock', {});
      expect((await toolbox.list()).map(({ name }) => name)).toContain('web__unlocked');
    },
  );
});

test('a result that breaks its own schema does not show that nothing was done', () => {
  const outputSchema = { type: 'object', required: ['receipt'] };
  const results = [done, { ...done, structuredContent: {} }];
  return withWeb(
    (message) =>
      message.method === 'tools/call'
        ? { result: results.shift() }
        : usual(message, [tool('pay', { outputSchema })]),
    async ({ call }) => {
      for (const why of [/did not return structured content/, /receipt/]) {
        const lost = { name: 'CallLost', message: expect.stringMatching(why) };
        await expect(call('web__pay', {})).rejects.toMatchObject(lost);
      }
    },
  );
});

test('opens a new session when the old one has expired, and sends the call once', () => {
  let session = 'first';
  return withWeb(
    (message, headers) =>
      message.method === 'initialize' || headers['mcp-session-id'] === session
        ? { ...usual(message, [tool('pay')]), headers: { 'mcp-session-id': session } }
        : { status: 404, error: { code: -32001, message: 'Session not found' } },
    async ({ call, toolbox }, seen) => {
      await toolbox.list();
      session = 'second';
      expect(await call('web__pay', {})).toBe('done');
      expect(seen.filter(({ method }) => method === 'tools/call')).toHaveLength(1);
    },
  );
});

test('tells the server of a cancelled call', () => {
  const stop = new AbortController();
  return withWeb(
    (message) =>
      message.method === 'tools/call' ? new Promise(() => stop.abort()) : usual(message, [tool('slow')]),
    async ({ call }, seen) => {
      await expect(call('web__slow', {}, { signal: stop.signal })).rejects.toThrow(/abort/i);
      const sent = (wanted) => seen.find(({ method }) => method === wanted);
      await eventually('the cancellation', () => sent('notifications/cancelled'));
      expect(sent('notifications/cancelled').params.requestId).toBe(sent('tools/call').id);
    },
  );
});

test('odd tools leave the others usable, and the instructions go with each', () => {
  const anyOf = ['id', 'name'].map((key) => ({
    type: 'object',
    properties: { [key]: { type: 'string' } },
    required: [key],
  }));
  const tools = [
    tool('either', { inputSchema: { anyOf }, outputSchema: { anyOf } }),
    tool('empty', { inputSchema: { type: 'object', properties: [], required: null } }),
    tool('slow', { execution: { taskSupport: 'required' } }),
    tool('plain', { execution: { taskSupport: 'optional' } }),
  ];
  return withWeb(
    (message) =>
      message.method === 'initialize'
        ? { result: { ...hello(message.params), instructions: 'Search first.' } }
        : usual(message, tools),
    async ({ toolbox, call }) => {
      expect((await toolbox.list()).filter(({ origin }) => origin === 'mcp')).toMatchObject(
        ['either', 'empty', 'plain'].map((name) => ({ name: `web__${name}`, instructions: 'Search first.' })),
      );
      const opening = { tools: await toolbox.list() };
      const told = async (names) => {
        const task = {
          step: { type: 'agent', prompt: 'Go.', tools: names },
          outline: [],
          deps: [],
          scope: { inputs: null, steps: [] },
        };
        return (await agentRole.open(task, opening)).firstMessage.match(/## web\nSearch first\./g);
      };
      expect([await told(undefined), await told(['calc'])]).toEqual([[expect.any(String)], null]);
      expect(await call('web__either', { name: 'a' })).toBe('done');
      expect(await call('web__empty', {})).toBe('done');
    },
  );
});
