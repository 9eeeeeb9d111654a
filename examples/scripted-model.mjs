// Serves a script as a model that speaks OpenAI's Chat Completions, so that an example needs no key.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/**
 * Listens on a free loopback port, and returns the base URL. Four characters count as a token.
 * `replyTo(messages)` gives the text to answer with, or a tool call as `[name, arguments]`.
 */
export async function serveModel(replyTo) {
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const body = await text(request);
    const { messages } = JSON.parse(body);
    const reply = await replyTo(messages);
    const call = Array.isArray(reply) && { name: reply[0], arguments: JSON.stringify(reply[1]) };
    const delta = call
      ? { tool_calls: [{ index: 0, id: `call_${messages.length}`, type: 'function', function: call }] }
      : { content: reply };
    const usage = {
      prompt_tokens: Math.ceil(body.length / 4),
      completion_tokens: Math.ceil((call ? call.arguments : reply).length / 4),
    };
    const chunk = { choices: [{ index: 0, delta, finish_reason: call ? 'tool_calls' : 'stop' }], usage };
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}/v1`;
}
