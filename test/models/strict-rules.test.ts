import { callsOf } from '../../src/models/parts.js';
import { PROVIDERS } from '../support/strict/server.js';
import { ADD, strictModels } from './wire.js';

const strict = strictModels(() => ({
  reasoning: 'Hm.',
  text: 'Adding.',
  calls: [{ name: 'add', args: { a: 1 } }],
}));

const set = (pick, fields) => (body) => Object.assign(pick(body), fields);
const top = (fields) => set((body) => body, fields);
const marker = { type: 'text', text: 'x', cache_control: { type: 'ephemeral' } };

/** For each rule, a change that breaks it in a good request of three rounds. */
const CHAT = {
  toolName: set(({ tools }) => tools[0].function, { name: 'a.b' }),
  emptyReply: ({ messages }) => messages.splice(2, 0, { role: 'assistant', content: '' }),
  callArguments: set(({ messages }) => messages[2].tool_calls[0].function, { arguments: {} }),
  results: ({ messages }) => messages.splice(3, 1),
};
const BREAKS = {
  anthropic: {
    cap: top({ max_tokens: undefined }),
    emptyMessage: set(({ messages }) => messages[0], { content: [] }),
    blankText: set(({ messages }) => messages[0].content[0], { text: '\n' }),
    prefill: ({ messages }) => messages.push({ role: 'assistant', content: 'So' }),
    toolName: ({ tools }) => tools.push(tools[0]),
    toolSchema: set(({ tools }) => tools[0].input_schema, { anyOf: [] }),
    propertyKey: set(({ tools }) => tools[0].input_schema.properties, { $filter: {} }),
    callId: set(({ messages }) => messages[1].content[2], { id: 'call.1' }),
    callInput: set(({ messages }) => messages[1].content[2], { input: '{' }),
    results: ({ messages }) => messages[1].content.pop(),
    resultsFirst: ({ messages }) => messages[2].content.unshift({ type: 'text', text: 'Here.' }),
    markers: ({ messages }) => messages.at(-1).content.push(marker, marker),
    markedThinking: set(({ messages }) => messages[1].content[0], { cache_control: marker.cache_control }),
    thinkingType: top({ thinking: { type: 'enabled', budget_tokens: 1024 } }),
    thinkingBudget: top({ model: 'claude-haiku-4-5', thinking: { type: 'enabled', budget_tokens: 1024 } }),
    temperature: top({ thinking: { type: 'adaptive' }, temperature: 0 }),
    forcedTool: top({ tool_choice: { type: 'any' } }),
    bindingBeta: top({ thinking: { block_binding: { prefix_mismatch_behavior: 'drop_block' } } }),
    signature: set(({ messages }) => messages[1].content[0], { thinking: 'Edited.' }),
    prefix: ({ tools }) => tools.push({ ...tools[0], name: 'late' }),
    gap: ({ messages }) => messages[3].content.shift(),
  },
  openai: {
    cap: top({ max_output_tokens: 15 }),
    temperature: top({ reasoning: { effort: 'low' }, temperature: 0 }),
    toolName: set(({ tools }) => tools[0], { name: 'a.b' }),
    toolSchema: set(({ tools }) => tools[0].parameters, { anyOf: [] }),
    strictSchema: set(({ tools }) => tools[0], { strict: true }),
    callId: set(({ input }) => input[4], { call_id: 'c'.repeat(65) }),
    results: ({ input }) => input.pop(),
    unstored: set(({ input }) => input[2], { encrypted_content: undefined }),
    encrypted: top({ model: 'gpt-5.4-mini' }),
    followingItem: ({ input }) => input.splice(3, 3, { role: 'user', content: 'Go on.' }),
    precedingReasoning: ({ input }) => input.splice(2, 1),
  },
  google: {
    role: set(({ contents }) => contents[1], { role: 'assistant' }),
    emptyParts: set(({ contents }) => contents[0], { parts: [] }),
    toolName: set(({ tools }) => tools[0].functionDeclarations[0], { name: '1st' }),
    parameters: set(({ tools }) => tools[0].functionDeclarations[0], {
      parameters: { additionalProperties: false },
    }),
    thinkingConfig: top({
      generationConfig: { thinkingConfig: { thinkingLevel: 'low', thinkingBudget: 1 } },
    }),
    thinkingLevel: top({ generationConfig: { thinkingConfig: { thinkingLevel: 'minimal' } } }),
    prefill: ({ contents }) => contents.push({ role: 'model', parts: [{ text: 'So' }] }),
    callArguments: set(({ contents }) => contents[1].parts[2].functionCall, { args: '{' }),
    callOrder: ({ contents }) => contents.shift(),
    results: ({ contents }) => contents[2].parts.push(contents[2].parts[0]),
    unsigned: set(({ contents }) => contents[3].parts[2], { thoughtSignature: undefined }),
    signature: set(({ contents }) => contents[1].parts[2], { thoughtSignature: 'another' }),
  },
  mistral: {
    ...CHAT,
    callId: ({ messages }) => (messages[2].tool_calls[0].id = messages[3].tool_call_id = 'call_1'),
    order: ({ messages }) => messages.push({ role: 'user', content: 'More.' }),
    lastRole: ({ messages }) => messages.push({ role: 'assistant', content: 'So' }),
    extraField: set(({ messages }) => messages[2], { reasoning_content: '' }),
  },
  deepseek: {
    ...CHAT,
    reasoningContent: ({ messages }) => messages.splice(2, 0, { role: 'assistant', content: 'So.' }),
    forcedTool: top({ tool_choice: 'required' }),
  },
  router: {
    ...CHAT,
    markers: ({ messages }) => messages.push(...[1, 2].map(() => ({ role: 'user', content: [marker] }))),
    forcedTool: top({ tool_choice: 'required' }),
    details: set(({ messages }) => messages[0], { content: 'Changed.' }),
  },
};

test.each(Object.keys(PROVIDERS))('the mock of %s enforces each of its rules', async (provider) => {
  const { big, format } = PROVIDERS[provider];
  const messages = [
    { role: 'system', text: 'Be brief.' },
    { role: 'user', content: 'go' },
  ];
  for (let round = 0; round <= 3; round++) {
    const { message } = await strict.ask(`${provider}/${big}`, { messages, tools: [ADD] });
    messages.push(message, { role: 'tool', ...callsOf(message)[0], text: 'done' });
  }
  const good = strict.requests.at(-1).body;
  const post = async (change) => {
    const body = structuredClone(good);
    change(body);
    const url = `${strict.url}/${provider}/models/${big}:streamGenerateContent`;
    const response = await fetch(url, { method: 'POST', body: JSON.stringify(body) });
    await response.text();
    return [response.status, ...strict.rejected.splice(0)];
  };

  expect(await post(() => {})).toEqual([200]);
  expect(Object.keys(BREAKS[provider])).toEqual(Object.keys(format.rules));
  for (const [rule, change] of Object.entries(BREAKS[provider]))
    expect(await post(change)).toEqual([400, `${provider}: ${rule}`]);
});

test.each([
  ...Object.entries(PROVIDERS).flatMap(([name, { big, small }]) => [`${name}/${big}`, `${name}/${small}`]),
  ...['mythos-5-1', 'fable-5-2', 'sonnet-5-5', 'haiku-5-5', 'sonnet-4-6'].map(
    (id) => `anthropic/claude-${id}`,
  ),
  'google/gemini-3.8-flash',
])('%s is sent no setting that it refuses', async (model) => {
  const messages = [
    { role: 'user', content: 'go' },
    { role: 'assistant', model: 'another/model', parts: [{ type: 'text', text: 'Done.' }] },
    { role: 'user', content: 'Again.' },
  ];
  const settings = [
    { toolChoice: 'required', temperature: 0 },
    { toolChoice: { name: 'add' }, topP: 0.5 },
    { reasoning: 'none' },
    { reasoning: 'low', toolChoice: 'required', temperature: 0 },
  ];
  for (const setting of settings) {
    const reply = await strict.ask(model, { messages, tools: [ADD], maxOutputTokens: 4096, ...setting });
    expect(reply).toMatchObject({ ok: true });
  }
});
