import { Buffer } from 'node:buffer';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';

const tokensOf = (text) => Math.ceil(Buffer.byteLength(text) / 4);

/**
 * An OpenAI-compatible server on loopback. `script(body)` gives `{ text }` or `{ calls: [{ id, name, args }] }`.
 * It counts a token for every four bytes of the request's body, and of the reply's text, names and arguments.
 */
export async function startCountingModel(script) {
  const nothing = () => ({ calls: 0, input: 0, output: 0, tools: new Set() });
  let counted = nothing();

  async function answer(request, response) {
    const sent = await readText(request);
    const body = JSON.parse(sent);
    const { text = '', calls = [] } = await script(body);
    const toolCalls = calls.map(({ id, name, args }, index) => {
      return { index, id, type: 'function', function: { name, arguments: JSON.stringify(args) } };
    });
    const said = text + toolCalls.map((call) => call.function.name + call.function.arguments).join('');
    const usage = { prompt_tokens: tokensOf(sent), completion_tokens: tokensOf(said) };
    counted.calls++;
    counted.input += usage.prompt_tokens;
    counted.output += usage.completion_tokens;
    for (const tool of body.tools ?? []) counted.tools.add(tool.function.name);

    const delta = calls.length > 0 ? { tool_calls: toolCalls } : { content: text };
    const chunks = [
      { choices: [{ index: 0, delta: { role: 'assistant', ...delta } }] },
      { choices: [{ index: 0, delta: {}, finish_reason: calls.length > 0 ? 'tool_calls' : 'stop' }], usage },
    ];
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(`${chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join('')}data: [DONE]\n\n`);
  }

  const server = createServer((request, response) =>
    answer(request, response).catch(({ message }) => {
      response.writeHead(400, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ error: { message } }));
    }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  return {
    config: {
      providers: { mock: { adapter: 'openai-compatible', baseUrl } },
      models: { capable: ['mock/big'], efficient: ['mock/big'] },
      catalog: { 'mock/big': { usdPerMtok: { input: 3, output: 15 }, toolCalling: true } },
    },
    /** What was counted since the last time. */
    takeCount() {
      const taken = counted;
      counted = nothing();
      return taken;
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
