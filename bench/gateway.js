// Times the first token through the gateway beside a direct call. docs/gateway.md gives the method.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { load, median, range, timed } from './measure.js';
import { startService } from './service.js';
import { makeSite } from './site.js';

const TARGET_MS = 5;
const [WARM_UP, ROUNDS] = [100, 300];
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

/** Ten tool calls with 2 KB of output each. The last is to `lastTool`. */
function bodyOf(lastTool) {
  const parameters = { type: 'object', properties: { command: { type: 'string' } } };
  const turns = range(10).flatMap((at) => {
    const call = {
      name: at === 9 ? lastTool : 'bash',
      arguments: JSON.stringify({ command: `rg name${at} src | head` }),
    };
    return [
      {
        role: 'assistant',
        content: null,
        tool_calls: [{ id: `call${at}`, type: 'function', function: call }],
      },
      { role: 'tool', tool_call_id: `call${at}`, content: 'some output line\n'.repeat(120) },
    ];
  });
  return JSON.stringify({
    model: 'belay/handoff',
    stream: true,
    messages: [{ role: 'user', content: 'Fix the bug.' }, ...turns],
    tools: ['bash', 'edit'].map((name) => ({ type: 'function', function: { name, parameters } })),
  });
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
  const { home, env, pid } = await startService(site, {
    providers: { mock: { adapter: 'openai-compatible', baseUrl } },
    models: { capable: ['mock/big'], efficient: ['mock/small'] },
  });
  const { url } = JSON.parse(readFileSync(join(home, 'service.json'), 'utf8'));
  const [reading, editing] = [bodyOf('bash'), bodyOf('edit')];
  const through = (phase, body, session) => ({
    url: `${url}/gateway/v1/chat/completions`,
    headers: {
      authorization: `Bearer ${env.BELAY_TOKEN}`,
      'content-type': 'application/json',
      'x-session-id': session,
    },
    body,
    phase,
  });
  await firstTokenMs(through('handoff', editing, 'latched'));
  const sides = Object.entries({
    direct: () => ({ url: `${baseUrl}/chat/completions`, body: editing }),
    plan: () => through('plan', reading, 'planning'),
    handoff: (round) => through('handoff', editing, `task ${round}`),
    execute: () => through('execute', editing, 'latched'),
  });
  async function alternate(rounds, first) {
    const times = Object.fromEntries(sides.map(([name]) => [name, []]));
    for (const round of range(rounds)) {
      for (const turn of range(sides.length)) {
        const [name, side] = sides[(round + turn) % sides.length];
        times[name].push(await firstTokenMs(side(first + round)));
      }
    }
    return times;
  }
  await alternate(WARM_UP, 0);
  const { value: samples, cpuMs } = await timed([pid], () => alternate(ROUNDS, WARM_UP));
  console.log(`Median time to first token, ${ROUNDS} rounds, ${availableParallelism()} cores, ${load()}`);
  for (const [name, times] of Object.entries(samples)) {
    const addedMs = median(times) - median(samples.direct);
    const verdict = `added ${addedMs.toFixed(1)} ms (target ${TARGET_MS}: ${addedMs <= TARGET_MS ? 'met' : 'missed'})`;
    console.log(`  ${name.padEnd(8)} ${median(times).toFixed(1)} ms  ${name === 'direct' ? '' : verdict}`);
  }
  const eachMs = cpuMs / ROUNDS / (sides.length - 1);
  console.log(`  CPU of the service, client and upstream, a whole gateway request: ${eachMs.toFixed(1)} ms`);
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
