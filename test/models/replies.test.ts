import { writeJson } from '../../src/core/json-text.js';
import { targetOf } from '../../src/models/catalog.js';
import { historyFor } from '../../src/models/history.js';
import { answerOf, callsOf, textOf } from '../../src/models/parts.js';
import { endpointOf } from '../../src/models/providers.js';
import { sdkOptions } from '../../src/models/sdk/options.js';
import { withReasoning } from '../../src/models/sdk/reasoning.js';
import { continues, PROVIDERS } from '../support/strict/server.js';
import { ADD, chatBody, modelsAt, requestOf, sendEvents, strictModels, withServer } from './wire.js';

let said;
const strict = strictModels(() => said);
const ALL = Object.entries(PROVIDERS).map(([name, { big }]) => `${name}/${big}`);
const [CLAUDE, GPT] = ALL;
const calls = [1, 2].map((a) => ({ name: 'add', args: { a } }));
const THOUGHTFUL = { reasoning: 'First this.', text: 'Adding.', afterthought: 'Then that.', calls };
const start = () => [
  { role: 'system', text: 'Be brief.' },
  { role: 'user', content: 'go' },
];

/** Asks, adds the reply and its results as a store would keep them, and gives what the server saw. */
async function round(model, messages, reply, fields = {}) {
  said = reply;
  const answer = await strict.ask(model, { messages, tools: [ADD], ...fields });
  expect(answer).toMatchObject({ ok: true });
  const results = callsOf(answer.message).map(({ id, name }) => ({ role: 'tool', id, name, text: 'done' }));
  messages.push(JSON.parse(JSON.stringify(answer.message)), ...results);
  return { ...strict.requests.at(-1), answer };
}

describe.each(ALL)('%s', (model) => {
  test.each([false, true])('gets each reply back as it came (unstreamed: %s)', async (unstreamed) => {
    const messages = start();
    let last;
    for (const reply of [THOUGHTFUL, { reasoning: '', calls }, { reasoning: 'So.', text: 'Three.' }, {}]) {
      const asked = await round(model, messages, { ...reply, unstreamed });
      if (last) expect(continues(last, asked)).toBe(true);
      if (!reply.calls) messages.push({ role: 'user', content: 'Sure?' });
      last = asked;
    }
  });

  test('takes each reasoning effort, on both of its models', async () => {
    const provider = model.split('/')[0];
    for (const name of [model, `${provider}/${PROVIDERS[provider].small}`])
      for (const reasoning of ['none', 'high'])
        await round(name, start(), 'Done.', { reasoning, maxOutputTokens: 32_000 });
  });

  test("goes on from every other model's replies, without their reasoning", async () => {
    const messages = start();
    for (const other of ALL.filter((one) => one !== model)) await round(other, messages, THOUGHTFUL);
    const { body } = await round(model, messages, THOUGHTFUL);
    expect(JSON.stringify(body)).not.toMatch(/First this|Then that/);
    expect(JSON.stringify(body).match(/Adding\./g)).toHaveLength(ALL.length - 1);
  });

  test.each([false, true])('keeps the digits of its arguments (unstreamed: %s)', async (unstreamed) => {
    const args =
      '{"id":1311768467463790321,"list":[3.10,{"type":"tool_use","input":1e400}],"$belay.number":"1"}';
    said = { calls: [{ name: 'add', args }], unstreamed };
    let streamed = '';
    const onDelta = (delta) => (streamed += delta.of === 'arguments' ? delta.text : '');
    const { message } = await strict.ask(model, { tools: [ADD] }, { onDelta });
    expect([writeJson(callsOf(message)[0].args), streamed]).toEqual([args, args]);
  });
});

test('parts keep their order, and commentary is no answer', async () => {
  const { answer } = await round(CLAUDE, start(), THOUGHTFUL);
  expect(answer.message.parts.map(({ type }) => type).join(' ')).toBe('reasoning text reasoning call call');
  const { message } = (await round(GPT, start(), { commentary: 'Let me see. ', text: '3' })).answer;
  expect([textOf(message), answerOf(message)]).toEqual(['Let me see. 3', '3']);
});

test('a reply that was cut off while reasoning goes back as text alone', async () => {
  const messages = start();
  const { answer } = await round(GPT, messages, {
    reasoning: 'So.',
    text: 'Hm.',
    afterthought: 'x'.repeat(900),
  });
  expect(answer.finish).toBe('length');
  const { body } = await round(GPT, [...messages, { role: 'user', content: 'Go on.' }], 'Done.');
  expect(body.input.map(({ role }) => role)).toEqual(['developer', 'user', 'assistant', 'user']);
});

test('a deployment whose reasoning cannot be sent back still gets its commentary', async () => {
  const messages = start();
  await round('openai/our-deployment', messages, THOUGHTFUL);
  const { body } = await round('openai/our-deployment', messages, 'Done.');
  expect(body.input[2]).toEqual({
    role: 'assistant',
    phase: 'commentary',
    content: [{ type: 'output_text', text: 'Adding.' }],
  });
});

test.each([
  ['the system prompt', (messages) => void (messages[0].text = 'Be long.')],
  ['an earlier message', (messages) => void (messages[1].content = 'stop')],
  ['the tools', () => ({ tools: [ADD, { ...ADD, name: 'late' }] })],
])('after a change to %s, Claude is sent only the thinking that came later', async (_what, change) => {
  const messages = start();
  await round(CLAUDE, messages, THOUGHTFUL);
  const fields = change(messages);
  const after = await round(CLAUDE, messages, { reasoning: 'Afresh.', calls }, fields);
  expect(JSON.stringify(after.body)).not.toContain('"thinking"');
  expect(continues(after, await round(CLAUDE, messages, 'Done.', fields))).toBe(true);
});

test("Anthropic's own server is asked to drop unbound thinking, where a model binds it", () => {
  const thinkingOf = (id, env = {}, effort) => {
    const target = targetOf(`anthropic/${id}`, endpointOf('anthropic', {}, env));
    const request = requestOf({});
    const options = sdkOptions(target, request, historyFor(target, request));
    const { providerOptions } = withReasoning(target, effort, options);
    return providerOptions.anthropic.thinking?.blockBinding;
  };
  expect(thinkingOf('claude-opus-5-5', {}, 'high')).toEqual({ prefixMismatchBehavior: 'drop_block' });
  expect(thinkingOf('claude-opus-5-5')).toEqual({ prefixMismatchBehavior: 'drop_block' });
  expect(thinkingOf('claude-haiku-4-5')).toBeUndefined();
  expect(thinkingOf('claude-opus-5-5', { ANTHROPIC_BASE_URL: 'http://127.0.0.1:1' })).toBeUndefined();
});

test.each(['anthropic/claude-unheard-9', 'router/anthropic/claude-unheard-9'])(
  '%s is cached, though no price of it is known',
  async (model) => {
    const messages = [start()[0], { role: 'user', content: 'word '.repeat(4000) }];
    const { answer: first } = await round(model, messages, { calls });
    const { answer: second } = await round(model, messages, { calls });
    expect(first.usage.cacheWrite).toBe(first.usage.input);
    expect(second.usage.cacheRead).toBe(first.usage.input);
    const priced = strict.open(model, { [model]: { usdPerMtok: { input: 4, output: 20 } } });
    expect(priced.worstPrice(model, 1000).input).toBe(5_000_000);
  },
);

test("a thinking server under any name gets reasoning_content on another model's turns", async () => {
  const messages = start();
  await round('deepseek/big', messages, THOUGHTFUL);
  const { body } = await round('deepseek/small', messages, 'Done.');
  expect(body.messages[2].reasoning_content).toBe('');
});

test('a server that wrote `reasoning` gets that back, and never an empty `reasoning_content`', async () => {
  const delta = { reasoning: 'Hm.', content: 'So.' };
  const { message } = await withServer(
    (response) => sendEvents(response, [{ choices: [{ index: 0, delta, finish_reason: 'stop' }] }]),
    (url) => modelsAt(url).ask('local/small'),
  );
  const hello = { role: 'user', content: 'hello' };
  const sent = async (reply) => (await chatBody({ messages: [hello, reply, hello] }, {})).body.messages[1];
  expect(await sent(message)).toEqual({ role: 'assistant', content: 'So.', reasoning: 'Hm.' });
  const called = { role: 'assistant', parts: [{ type: 'call', id: 'a', name: 'add', args: {} }] };
  expect(Object.keys(await sent(called))).toEqual(['role', 'content', 'tool_calls']);
});
