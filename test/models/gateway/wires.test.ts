import { jest } from '@jest/globals';
import { readJson, writeJson } from '../../../src/core/json-text.js';
import { GatewayError } from '../../../src/models/gateway/errors.js';
import { countTokens, requestFor, WIRES } from '../../../src/models/gateway/wires.js';
import { worstInputTokens } from '../../../src/models/request-size.js';
import { eventsIn, messageFrom, responseFrom } from '../../support/gateway-events.js';

const ASK = [{ role: 'user', content: 'Fix it.' }];
const chat = (fields = {}) => WIRES['/v1/chat/completions'].read({ model: 'm', messages: ASK, ...fields });
const responses = (fields = {}) => WIRES['/v1/responses'].read({ model: 'm', input: ASK, ...fields });
const messages = (fields = {}) => WIRES['/v1/messages'].read({ model: 'm', messages: ASK, ...fields });
const THINKS = { thinking: { type: 'adaptive' } };

const call = (id, name, args) => ({ type: 'call', id, name, args });
const replyOf = (parts, finish = 'tool_calls') => ({
  ok: true,
  message: { role: 'assistant', model: 'p/m', prefix: 'abc', parts },
  finish,
  usage: null,
});
const SIGNED = [
  { type: 'reasoning', text: 'Hmm.', sealed: { anthropic: { signature: 'sig' } } },
  { type: 'text', text: 'Reading.' },
  call('a', 'read', { path: 'x' }),
];

function streamed(asked, reply, deltas = []) {
  let text = '';
  const events = asked.events('p/m', (piece) => (text += piece));
  for (const delta of deltas) events.add(delta);
  events.finish(reply);
  return text;
}

test('a finish with no delta before it writes the whole reply, in each API', () => {
  const reply = replyOf(SIGNED);
  expect(streamed(chat(), reply)).toMatch(/Hmm\..*Reading\..*"read".*path.*"tool_calls"\}.*\[DONE\]/s);
  expect(messageFrom(streamed(messages(THINKS), reply)).content).toEqual([
    { type: 'thinking', thinking: 'Hmm.', signature: expect.stringMatching(/^belay1/) },
    { type: 'text', text: 'Reading.' },
    { type: 'tool_use', id: 'a', name: 'read', input: { path: 'x' } },
  ]);
  expect(responseFrom(streamed(responses(), reply)).output).toMatchObject([
    { summary: [{ text: 'Hmm.' }], encrypted_content: expect.stringMatching(/^belay1/) },
    { content: [{ text: 'Reading.' }] },
    { call_id: 'a', arguments: '{"path":"x"}' },
  ]);
});

test('calls whose arguments come mixed, empty or only at the end are streamed one after another', () => {
  const calls = [
    call('a', 'f', { n: 1 }),
    call('b', 'f', { n: 2 }),
    call('c', 'f', {}),
    call('d', 'f', { n: 4 }),
  ];
  const begin = (id) => ({ of: 'call', id, name: 'f' });
  const piece = (id, text) => ({ of: 'arguments', id, text });
  const deltas = [
    begin('a'),
    piece('a', '{"n"'),
    begin('b'),
    piece('b', '{"n":2}'),
    piece('a', ':1}'),
    begin('c'),
  ];
  const args = calls.map((one) => one.args);
  const { content } = messageFrom(streamed(messages(), replyOf(calls), deltas));
  const { output } = responseFrom(streamed(responses(), replyOf(calls), deltas));
  expect([content.map(({ input }) => input), output.map((item) => JSON.parse(item.arguments))]).toEqual([
    args,
    args,
  ]);
});

test('thinking is hidden from a client that did not turn it on, which is pinged meanwhile', () => {
  expect(
    messages()
      .whole('p/m', replyOf(SIGNED))
      .content.map(({ type }) => type),
  ).toEqual(['text', 'tool_use']);
  let text = '';
  const events = messages().events('p/m', (piece) => (text += piece));
  events.add({ of: 'reasoning', text: 'Hmm.' });
  const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 11_000);
  events.add({ of: 'reasoning', text: 'Hmm.' });
  clock.mockRestore();
  expect(eventsIn(text).map(({ type }) => type)).toEqual(['message_start', 'ping']);
});

test('a reply that was cut off says so', () => {
  const reply = replyOf([{ type: 'call', id: 'a', name: 'f', raw: '{"n' }], 'length');
  expect(messages().whole('p/m', reply)).toMatchObject({
    stop_reason: 'max_tokens',
    content: [{ input: { invalid: '{"n' } }],
  });
  expect(eventsIn(streamed(responses(), reply)).at(-1)).toMatchObject({
    type: 'response.incomplete',
    response: { incomplete_details: { reason: 'max_output_tokens' } },
  });
});

describe('a seal', () => {
  const back = (parts, change = (content) => content) => {
    const content = change(messages(THINKS).whole('p/m', replyOf(parts)).content);
    return messages({ messages: [...ASK, { role: 'assistant', content }] }).request.messages[1];
  };

  test('restores the reply, with its model and its prefix', () =>
    expect(back(SIGNED)).toEqual(replyOf(SIGNED).message));

  test.each([
    ['text', ([thought, text, use]) => [thought, { ...text, text: 'Other.' }, use]],
    ['calls', ([thought, text]) => [thought, text]],
    ['signature', ([thought, ...rest]) => [{ ...thought, signature: 'belay1.broken' }, ...rest]],
  ])('is ignored if the client has changed the %s', (_what, change) =>
    expect(JSON.stringify(back(SIGNED, change))).not.toMatch(/prefix|sealed/),
  );

  test('brings no option for the provider but signatures', () => {
    const sealed = { anthropic: { signature: 'sig', cacheControl: { type: 'ephemeral', ttl: '1h' } } };
    expect(back([{ ...SIGNED[0], sealed }, ...SIGNED.slice(1)]).parts[0]).toEqual(SIGNED[0]);
  });
});

test("Codex's kinds of tool are offered as functions, and called back in their own forms", () => {
  const tools = [
    {
      type: 'custom',
      name: 'apply_patch',
      format: { type: 'grammar', syntax: 'lark', definition: 'start: x' },
    },
    { type: 'namespace', name: 'goals', description: 'Goals.', tools: [{ type: 'function', name: 'get' }] },
    { type: 'tool_search', execution: 'client' },
    { type: 'web_search' },
  ];
  const parts = [
    call('a', 'apply_patch', { input: '*** Begin Patch\n' }),
    call('b', 'goals__get', {}),
    call('c', 'tool_search', { query: 'mail' }),
  ];
  const { output } = responseFrom(streamed(responses({ tools }), replyOf(parts)));
  expect(output).toMatchObject([
    { type: 'custom_tool_call', name: 'apply_patch', input: '*** Begin Patch\n' },
    { type: 'function_call', namespace: 'goals', name: 'get' },
    { type: 'tool_search_call', execution: 'client', arguments: { query: 'mail' } },
  ]);
  const results = [
    { type: 'custom_tool_call_output', call_id: 'a', output: 'Done.' },
    { type: 'tool_search_output', call_id: 'c', tools: [{ type: 'function', name: 'mail' }] },
  ];
  const { request } = responses({ tools, input: [...ASK, ...output, ...results] });
  expect(request.tools.map(({ name }) => name)).toEqual(['apply_patch', 'goals__get', 'tool_search', 'mail']);
  expect(request.tools[0].inputSchema.properties.input.description).toContain('start: x');
  expect(request.messages.slice(1)).toMatchObject([
    { parts },
    { role: 'tool', name: 'apply_patch', text: 'Done.' },
    { role: 'tool', name: 'tool_search', text: expect.stringContaining('mail') },
  ]);
  const allowed = {
    type: 'allowed_tools',
    mode: 'required',
    tools: [{ type: 'custom', name: 'apply_patch' }],
  };
  expect(responses({ tools, tool_choice: allowed }).request).toMatchObject({
    tools: [{ name: 'apply_patch' }],
    toolChoice: 'required',
  });
});

test("Messages' results, remarks, built-in tools and settings are read", () => {
  const image = { type: 'image', source: { type: 'url', url: 'https://example.com/a.png' } };
  const { request } = messages({
    system: [
      { type: 'text', text: 'x-anthropic-billing-header: cc_version=1;' },
      { type: 'text', text: 'Be brief.' },
    ],
    messages: [
      { role: 'assistant', content: [{ type: 'tool_use', id: 'a', name: 'bash', input: {} }] },
      {
        role: 'user',
        content: [
          {
            type: 'tool_result',
            tool_use_id: 'a',
            is_error: true,
            content: [{ type: 'text', text: 'No.' }, image],
          },
          { type: 'text', text: 'Mind the list.' },
        ],
      },
    ],
    tools: [
      { type: 'bash_20250124', name: 'bash' },
      { type: 'web_search_20250305', name: 'web_search' },
    ],
    tool_choice: { type: 'any', disable_parallel_tool_use: true },
    output_config: { effort: 'max', format: { type: 'json_schema', schema: { type: 'object' } } },
  });
  expect(request).toMatchObject({
    messages: [
      { role: 'system', text: 'Be brief.' },
      { role: 'assistant' },
      { role: 'tool', name: 'bash', text: 'No.', isError: true },
      { role: 'user', content: [{ image: image.source.url }] },
      { role: 'system', text: 'Mind the list.' },
    ],
    tools: [{ name: 'bash', inputSchema: { properties: { command: { type: 'string' } } } }],
    toolChoice: 'required',
    parallelCalls: false,
    reasoning: 'high',
    outputSchema: { type: 'object' },
  });
});

test("a call's numbers keep their digits, and a setting is its amount", () => {
  const use = '{"type":"tool_use","id":"a","name":"f","input":{"id":1311768467463790321}}';
  const asked = messages(
    readJson(`{"temperature":1.0,"messages":[{"role":"assistant","content":[${use}]}]}`),
  );
  expect(asked.request.temperature).toBe(1);
  expect(writeJson(asked.whole('p/m', replyOf(asked.request.messages[0].parts)).content)).toBe(`[${use}]`);
});

test('an effort goes only to a model that takes one', () => {
  const tools = [{ type: 'function', function: { name: 'f' } }];
  const effort = (model, fields) => requestFor(chat({ reasoning_effort: 'low', ...fields }), model).reasoning;
  expect([effort({ reasons: true }), effort({ reasoning: 'high' }), effort({})]).toEqual([
    'low',
    'low',
    undefined,
  ]);
  expect(effort({ reasons: true, family: 'claude' }, { tools, tool_choice: 'required' })).toBeUndefined();
});

test('an image counts by the piece, whatever its bytes', () => {
  const withImage = (data) => [
    { role: 'user', content: [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data } }] },
  ];
  for (const given of [withImage('AAAA'), withImage('A'.repeat(1e6))]) {
    expect(countTokens({ model: 'm', messages: given }).input_tokens / 1600).toBeCloseTo(1, 1);
    expect(worstInputTokens(messages({ messages: given }).request, 'p/m') / 16_600).toBeCloseTo(1, 1);
  }
});

const user = (part) => [{ role: 'user', content: [part] }];
test.each([
  [responses, { previous_response_id: 'resp_1' }, 'previous_response_id', 'stores no responses'],
  [responses, { input: [{ type: 'item_reference', id: 'a' }] }, 'input[0].type', 'stores no responses'],
  [responses, { input: user({ type: 'input_file' }) }, 'input[0].content[0].type', 'input_image'],
  [responses, { tools: [{ type: 'file_search' }] }, 'tools[0].type', 'cannot offer'],
  [responses, { tools: [{ type: 'web_search' }] }, 'tools', 'run at a vendor'],
  [responses, { tool_choice: { type: 'function', name: 'f' } }, 'tool_choice', 'not among the tools'],
  [messages, { max_tokens: 0 }, 'max_tokens', '>0'],
  [messages, { tools: [{ name: 'f' }] }, 'tools[0].input_schema', 'required'],
  [
    messages,
    { messages: user({ type: 'document', source: { type: 'base64' } }) },
    'messages[0].content[0].source.type',
    'plain text',
  ],
])('%p refuses %j, and names the place', (read, fields, param, words) => {
  const error = {
    status: 400,
    message: expect.stringContaining(words),
    details: expect.objectContaining({ param }),
  };
  expect(() => read(fields)).toThrow(expect.objectContaining(error));
});

test("a conversation that is too long is refused in the words that Anthropic's clients know", () => {
  const error = new GatewayError(400, 'It does not fit.', { code: 'context_length_exceeded' });
  expect(WIRES['/v1/messages'].errorBody(error).error.message).toBe('prompt is too long: It does not fit.');
});
