// Times the first token through the gateway beside a direct call. docs/gateway.md gives the method.
// node bench/gateway.js [ROUNDS]
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { availableParallelism } from 'node:os';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { load, median, range, timed } from './measure.js';
import { startService } from './service.js';
import { makeSite } from './site.js';

const TARGET_MS = 5;
const [WARM_UP, ROUNDS] = [50, Number(process.argv[2] ?? 200)];
const TOKEN = 'FIRST-TOKEN';

/** Gives its first token at once and ends a moment later, so that the two never share a packet. */
async function startUpstream() {
  const event = (delta, finish, usage) =>
    `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: finish }], usage })}\n\n`;
  const server = createServer(async (asked, response) => {
    await json(asked);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.write(event({ role: 'assistant', content: TOKEN }, null));
    await sleep(10);
    response.end(`${event({}, 'stop', { prompt_tokens: 5000, completion_tokens: 1 })}data: [DONE]\n\n`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

const SYSTEM = 'You are a coding agent.';
const TASK = { role: 'user', content: 'Fix the bug.' };
const OUTPUT = 'some output line\n'.repeat(120);
const TOOLS = ['bash', 'edit'];
const SCHEMA = { type: 'object', properties: { command: { type: 'string' } } };

/** Each API's path, and its body for a conversation of these calls. */
const APIS = {
  'Chat Completions': {
    path: 'chat/completions',
    bodyOf: (calls) => ({
      tools: TOOLS.map((name) => ({ type: 'function', function: { name, parameters: SCHEMA } })),
      messages: [
        { role: 'system', content: SYSTEM },
        TASK,
        ...calls.flatMap(({ id, name, input }) => [
          {
            role: 'assistant',
            content: null,
            tool_calls: [{ id, type: 'function', function: { name, arguments: JSON.stringify(input) } }],
          },
          { role: 'tool', tool_call_id: id, content: OUTPUT },
        ]),
      ],
    }),
  },
  Responses: {
    path: 'responses',
    bodyOf: (calls) => ({
      instructions: SYSTEM,
      tools: TOOLS.map((name) => ({ type: 'function', name, parameters: SCHEMA })),
      input: [
        TASK,
        ...calls.flatMap(({ id, name, input }) => [
          { type: 'function_call', call_id: id, name, arguments: JSON.stringify(input) },
          { type: 'function_call_output', call_id: id, output: OUTPUT },
        ]),
      ],
    }),
  },
  Messages: {
    path: 'messages',
    bodyOf: (calls) => ({
      max_tokens: 8192,
      system: SYSTEM,
      tools: TOOLS.map((name) => ({ name, input_schema: SCHEMA })),
      messages: [
        TASK,
        ...calls.flatMap((call) => [
          { role: 'assistant', content: [{ type: 'tool_use', ...call }] },
          { role: 'user', content: [{ type: 'tool_result', tool_use_id: call.id, content: OUTPUT }] },
        ]),
      ],
    }),
  },
};

/** Ten tool calls with 2 KB of output each. The last is an edit, except while the conversation plans. */
function textOf({ bodyOf }, phase) {
  const calls = range(10).map((at) => ({
    id: `call${at}`,
    name: at === 9 && phase !== 'plan' ? 'edit' : 'bash',
    input: { command: `rg name${at} src | head` },
  }));
  return JSON.stringify({ model: 'belay/handoff', stream: true, ...bodyOf(calls) });
}

async function firstTokenMs({ url, body, headers, phase }) {
  const start = performance.now();
  const [response] = await once(request(url, { method: 'POST', headers }).end(body), 'response');
  let ms;
  for await (const chunk of response) if (chunk.includes(TOKEN)) ms ??= performance.now() - start;
  const seen = response.headers['x-belay-phase'];
  if (ms === undefined || seen !== phase)
    throw new Error(`HTTP ${response.statusCode} in phase ${seen}, not a token in ${phase}`);
  return ms;
}

async function measure(site, baseUrl) {
  const usdPerMtok = { input: 1, output: 1 };
  const cappedKey = randomUUID();
  const config = {
    providers: { mock: { adapter: 'openai-compatible', baseUrl } },
    models: { capable: ['mock/big'], efficient: ['mock/small'] },
    catalog: { 'mock/big': { usdPerMtok }, 'mock/small': { usdPerMtok } },
    tokens: { capped: { tokenEnv: 'CAPPED_KEY', role: 'runner', usdPerDay: 1000 } },
  };
  const { url, env, pid } = await startService(site, config, [], { CAPPED_KEY: cappedKey });
  const through = (api, phase, session, key = env.BELAY_TOKEN) => ({
    url: `${url}/gateway/v1/${api.path}`,
    headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json', 'x-session-id': session },
    body: textOf(api, phase),
    phase,
  });
  const chat = APIS['Chat Completions'];
  for (const key of [env.BELAY_TOKEN, cappedKey])
    await firstTokenMs(through(chat, 'handoff', 'latched', key));
  const columns = {
    '`plan`': (api) => through(api, 'plan', 'planning'),
    async '`handoff`'(api) {
      const session = randomUUID();
      await firstTokenMs(through(api, 'plan', session));
      return through(api, 'handoff', session);
    },
    '`execute`': (api) => through(api, 'execute', 'latched'),
    '`execute`, with a cap': (api) => through(api, 'execute', 'latched', cappedKey),
  };
  const direct = { times: [], request: () => ({ url: `${baseUrl}/chat/completions`, body: textOf(chat) }) };
  const rows = Object.entries(APIS).map(([name, api]) => ({
    name,
    cells: Object.values(columns).map((requestTo) => ({ times: [], request: () => requestTo(api) })),
  }));
  const sides = [direct, ...rows.flatMap(({ cells }) => cells)];
  async function alternate(rounds) {
    for (const side of sides) side.times = [];
    for (const round of range(rounds)) {
      for (const turn of range(sides.length)) {
        const side = sides[(round + turn) % sides.length];
        side.times.push(await firstTokenMs(await side.request()));
      }
    }
  }
  await alternate(WARM_UP);
  const { cpuMs } = await timed([pid], () => alternate(ROUNDS));

  const addedMs = ({ times }) => median(times) - median(direct.times);
  const printRow = (cells) => console.log(`| ${cells.join(' | ')} |`);
  console.log(
    `Added to the median time to first token, ${ROUNDS} rounds, ${availableParallelism()} cores, ${load()}\n`,
  );
  printRow(['API', ...Object.keys(columns)]);
  printRow(Array(1 + Object.keys(columns).length).fill('---'));
  for (const { name, cells } of rows)
    printRow([name, ...cells.map((cell) => `${addedMs(cell).toFixed(1)} ms`)]);
  const mostMs = Math.max(...rows.flatMap(({ cells }) => cells.slice(0, -1).map(addedMs)));
  const eachMs = cpuMs / ROUNDS / (sides.length - 1 + rows.length);
  console.log(`\nA direct call: ${median(direct.times).toFixed(1)} ms`);
  console.log(`The target of ${TARGET_MS} ms, with no cap: ${mostMs <= TARGET_MS ? 'met' : 'missed'}`);
  console.log(`CPU of the service, client and upstream, a whole gateway request: ${eachMs.toFixed(1)} ms`);
}

const site = await makeSite('Belay');
const upstream = await startUpstream();
try {
  await measure(site, `http://127.0.0.1:${upstream.address().port}/v1`);
} finally {
  await site.remove();
  upstream.close();
  upstream.closeAllConnections();
}
