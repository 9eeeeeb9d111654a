// A whole coding agent in a page, with no packages: the Agent Client Protocol on stdio, a model behind Chat
// Completions, and two tools. Like the real ones it ends a turn as if all were well when its model fails it.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const { BASE_URL, KEY, HOME, FORGETS } = process.env;
const SAVED = `${HOME}/messages.json`;
const TOOLS = ['bash', 'write'].map((name) => ({ type: 'function', function: { name } }));
const waiting = new Map();
let messages = [];
let cancel;
let patience = new AbortController();

// The file stands for a timeout of its own.
setInterval(() => {
  if (!existsSync('give-up')) return;
  rmSync('give-up');
  patience.abort();
  patience = new AbortController();
}, 200);

const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const update = (fields) => send({ method: 'session/update', params: { sessionId: 's', update: fields } });

function remember(...added) {
  messages.push(...added);
  writeFileSync(SAVED, JSON.stringify(messages));
}

async function complete(body) {
  const response = await fetch(`${BASE_URL}/chat/completions`, {
    method: 'POST',
    headers: { authorization: `Bearer ${KEY}` },
    body: JSON.stringify({ model: 'whatever', max_tokens: 1000, ...body }),
    signal: AbortSignal.any([cancel.signal, patience.signal]),
  });
  const { choices, error } = await response.json();
  if (error?.code !== 'context_length_exceeded') return choices[0].message;
  return complete({
    ...body,
    messages: (messages = [{ role: 'user', content: 'Summary of the work so far.' }]),
  });
}

async function use({ id: toolCallId, function: { name, arguments: text } }) {
  const args = JSON.parse(text);
  const diff = { type: 'diff', path: `${process.cwd()}/${args.path}`, newText: args.content };
  const toolCall = {
    toolCallId,
    title: name,
    rawInput: args,
    ...(name === 'bash' ? { kind: 'execute' } : { kind: 'edit', content: [diff] }),
  };
  update({ sessionUpdate: 'tool_call', ...toolCall });
  const options = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({
    kind,
    name: kind,
    optionId: kind,
  }));
  send({
    id: toolCallId,
    method: 'session/request_permission',
    params: { sessionId: 's', toolCall, options },
  });
  const { outcome } = await new Promise((resolve) => waiting.set(toolCallId, resolve));
  let result = 'refused';
  if (outcome.optionId === 'allow_once') {
    if (name === 'write') writeFileSync(args.path, args.content);
    result =
      name === 'write'
        ? 'written'
        : spawnSync('bash', ['-c', `exec 2>&1; ${args.command}`]).stdout.toString();
  }
  const status = result === 'refused' ? 'failed' : 'completed';
  update({ sessionUpdate: 'tool_call_update', toolCallId, status, rawOutput: result });
  return { role: 'tool', tool_call_id: toolCallId, content: result };
}

async function prompt({ prompt: [{ text }] }) {
  cancel = new AbortController();
  remember({ role: 'user', content: text });
  try {
    if (text.includes('with a title'))
      await complete({ messages: [{ role: 'user', content: 'Give a title.' }] });
    for (;;) {
      const reply = await complete({ messages, tools: TOOLS });
      if (reply.content)
        update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: reply.content } });
      const results = [];
      for (const call of reply.tool_calls ?? []) results.push(await use(call));
      remember(reply, ...results);
      if (results.length === 0) break;
    }
  } catch {
    if (cancel.signal.aborted) return { stopReason: 'cancelled' };
  }
  return { stopReason: 'end_turn' };
}

const METHODS = {
  initialize: () => ({ protocolVersion: 1, agentCapabilities: { loadSession: !FORGETS } }),
  'session/new': () => ({ sessionId: 's' }),
  'session/load'() {
    if (existsSync(SAVED)) messages = JSON.parse(readFileSync(SAVED, 'utf8'));
    update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: 'A replayed message.' } });
    return {};
  },
  'session/prompt': prompt,
  'session/cancel': () => cancel.abort(),
};

createInterface({ input: process.stdin }).on('line', async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (method === undefined) return waiting.get(id)(result);
  const answer = await METHODS[method](params);
  if (id !== undefined) send({ id, result: answer });
});
