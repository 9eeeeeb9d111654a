import { eventsIn, messageFrom, responseFrom } from '../../support/gateway-events.js';
import { continues, PROVIDERS, startStrictModels } from '../../support/strict/server.js';
import { ASK, startGateway, withGateway } from './stage.js';

const SCHEMA = { type: 'object', properties: { path: { type: 'string' } } };
/** Long enough for every provider to cache. */
const SYSTEM = 'Work with care. '.repeat(1200);
const IMAGE = 'iVBORw0KGgo=';

/** Each API's side of a tool loop. */
const APIS = {
  '/responses': {
    fromStream: responseFrom,
    start: () => ({
      instructions: SYSTEM,
      reasoning: { effort: 'medium' },
      tools: [{ type: 'function', name: 'read', parameters: SCHEMA }],
      input: [
        {
          role: 'user',
          content: [
            { type: 'input_text', text: 'Look.' },
            { type: 'input_image', image_url: `data:image/png;base64,${IMAGE}` },
          ],
        },
      ],
    }),
    goOn({ input }, { output }) {
      const calls = output.filter(({ type }) => type === 'function_call');
      input.push(
        ...output,
        ...calls.map(({ call_id }) => ({ type: 'function_call_output', call_id, output: 'ok' })),
      );
    },
    textOf: ({ output }) => output.at(-1).content[0].text,
    usageOf: ({ usage: { input_tokens: input, input_tokens_details: cache, output_tokens: output } }) => ({
      input,
      cacheRead: cache.cached_tokens,
      cacheWrite: cache.cache_write_tokens,
      output,
    }),
  },
  '/messages': {
    fromStream: messageFrom,
    start: () => ({
      max_tokens: 9000,
      system: [{ type: 'text', text: SYSTEM, cache_control: { type: 'ephemeral' } }],
      thinking: { type: 'enabled', budget_tokens: 4096 },
      tools: [{ name: 'read', input_schema: SCHEMA }],
      messages: [
        {
          role: 'user',
          content: [
            { type: 'text', text: 'Look.' },
            { type: 'image', source: { type: 'base64', media_type: 'image/png', data: IMAGE } },
          ],
        },
      ],
    }),
    goOn({ messages }, { content }) {
      const calls = content.filter(({ type }) => type === 'tool_use');
      const results = calls.map(({ id }) => ({ type: 'tool_result', tool_use_id: id, content: 'ok' }));
      messages.push({ role: 'assistant', content }, { role: 'user', content: results });
    },
    textOf: ({ content }) => content.at(-1).text,
    usageOf: ({ usage }) => ({
      input: usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens,
      cacheRead: usage.cache_read_input_tokens,
      cacheWrite: usage.cache_creation_input_tokens,
      output: usage.output_tokens,
    }),
  },
};

describe.each(Object.keys(PROVIDERS))('onto %s', (provider) => {
  const read = (path) => ({ name: 'read', args: { path } });
  const replies = [
    { reasoning: 'Two files.', text: 'Reading.', calls: [read('a'), read('b')] },
    { reasoning: 'One more.', calls: [read('c')] },
    { reasoning: 'Enough.', text: 'Done.' },
    'Done again.',
  ];
  let upstream, gateway;
  beforeAll(async () => {
    upstream = await startStrictModels(() => replies[(upstream.requests.length - 1) % replies.length]);
    const other = provider === 'anthropic' ? 'openai' : 'anthropic';
    const models = {
      capable: [`${provider}/${PROVIDERS[provider].big}`],
      efficient: [`${other}/${PROVIDERS[other].small}`],
    };
    gateway = await startGateway({ providers: upstream.providers, models, catalog: {} });
  });
  afterAll(() => Promise.all([gateway.close(), upstream.close()]));

  test.each(Object.keys(APIS))(
    '%s carries an image, calls, signed reasoning and the cache, and then moves to another provider',
    async (path) => {
      const { start, goOn, fromStream, textOf, usageOf } = APIS[path];
      const body = start();
      const ask = async (model, stream) => {
        const response = await gateway.post(path, { ...body, model, stream });
        const text = await response.text();
        expect([response.status, upstream.rejected]).toEqual([200, []]);
        return stream ? fromStream(text) : JSON.parse(text);
      };
      goOn(body, await ask('belay/capable', true));
      goOn(body, await ask('belay/capable', false));
      const last = await ask('belay/capable', true);
      const [first, second, third] = upstream.requests.slice(-3);
      expect([textOf(last), continues(first, second), continues(second, third)]).toEqual([
        'Done.',
        true,
        true,
      ]);
      expect(JSON.stringify(first.body)).toContain(IMAGE);
      expect(usageOf(last)).toEqual(third.usage);
      expect(third.usage.cacheRead).toBeGreaterThan(4000);

      expect(textOf(await ask('belay/efficient', false))).toBe('Done again.');
      expect(JSON.stringify(upstream.requests.at(-1).body)).not.toMatch(/Two files|belay1/);
    },
  );
});

const BODIES = {
  '/responses': { model: 'belay/handoff', input: 'Fix it.' },
  '/messages': { model: 'belay/handoff', max_tokens: 50, messages: ASK },
};

test("every refusal has its API's shape", () =>
  withGateway(
    () => ({ status: 429, headers: { 'retry-after': '60' } }),
    { usdPerDay: { bob: 0 } },
    async (gateway) => {
      const tooLarge = { method: 'POST', body: Buffer.alloc(33 * 2 ** 20) };
      for (const [ask, status, code, type] of [
        [(path) => gateway.post(path, {}), 400, 'missing_field', 'invalid_request_error'],
        [(path) => gateway.as('nobody').post(path, {}), 401, 'invalid_api_key', 'authentication_error'],
        [(path) => gateway.as('bob').post(path, BODIES[path]), 402, 'insufficient_quota', 'billing_error'],
        [(path) => gateway.as('view').post(path, {}), 403, 'permission_denied', 'permission_error'],
        [
          (path) => gateway.post(path, { ...BODIES[path], model: 'x' }),
          404,
          'model_not_found',
          'not_found_error',
        ],
        [(path) => gateway.send(`${path}/id`), 404, null, 'not_found_error'],
        [(path) => gateway.send(path, tooLarge), 413, 'limit_exceeded', 'request_too_large'],
        [(path) => gateway.post(path, BODIES[path]), 429, 'rate_limit_exceeded', 'rate_limit_error'],
      ]) {
        const [openai, anthropic] = [await ask('/responses'), await ask('/messages')];
        const message = expect.any(String);
        expect([openai.status, await openai.json()]).toMatchObject([status, { error: { code, message } }]);
        expect([anthropic.status, await anthropic.json()]).toEqual([
          status,
          { type: 'error', error: { type, message }, request_id: null },
        ]);
      }
    },
  ));

test("a stream that breaks ends in its API's error, and never in its finish", () =>
  withGateway(
    () => ({ text: 'Half', cut: true }),
    {},
    async ({ post }) => {
      const endOf = async (path) =>
        eventsIn(await (await post(path, { ...BODIES[path], stream: true })).text()).slice(-2);
      expect(await endOf('/messages')).toMatchObject([
        { delta: { text: 'Half' } },
        { type: 'error', error: { type: 'api_error', message: expect.stringContaining('broke off') } },
      ]);
      expect(await endOf('/responses')).toMatchObject([
        { type: 'error', code: 'upstream_failed' },
        { type: 'response.failed', response: { status: 'failed', error: { code: 'upstream_failed' } } },
      ]);
    },
  ));

test('x-api-key opens the gateway and nothing else, and a count of tokens asks no model', () =>
  withGateway(
    () => 'ok',
    {},
    async ({ baseURL, apiKey }, { requests }) => {
      const headers = { 'x-api-key': apiKey, 'anthropic-version': '2023-06-01' };
      const body = JSON.stringify({ model: 'belay/handoff', system: SYSTEM, messages: ASK });
      const counted = await fetch(`${baseURL}/messages/count_tokens`, { method: 'POST', headers, body });
      expect((await counted.json()).input_tokens / SYSTEM.length).toBeCloseTo(0.3);
      const models = await (await fetch(`${baseURL}/models`, { headers })).json();
      expect(models.data[0]).toMatchObject({ type: 'model', id: 'belay/handoff' });
      expect([(await fetch(new URL('/v1/runs', baseURL), { headers })).status, requests]).toEqual([401, []]);
    },
  ));

test('the first glob that a model name matches chooses its tier', () => {
  const modelNames = {
    'gpt-*-mini': 'efficient',
    exact: 'capable',
    '*gpt-*': 'handoff',
    'belay/*': 'capable',
  };
  return withGateway(
    () => 'ok',
    { modelNames },
    async ({ post }) => {
      const routes = [];
      for (const model of [
        'gpt-5.4-mini',
        'openai/gpt-5',
        'gpt-mini',
        'exact',
        'belay/efficient',
        'exactly',
      ]) {
        const { headers } = await post('/responses', { model, input: 'Hi' });
        routes.push(`${headers.get('x-belay-phase')} ${headers.get('x-belay-model')}`);
      }
      const [big, small] = ['fixed mock/big', 'fixed mock/small'];
      expect(routes).toEqual([small, 'plan mock/big', 'plan mock/big', big, small, 'null null']);
    },
  );
});

test('brackets in a text are no nesting, and a body that does nest too deeply is refused', () =>
  withGateway(
    () => 'ok',
    {},
    async ({ send }) => {
      const deep = '['.repeat(5000) + ']'.repeat(5000);
      const statusOf = async (input, rest) => {
        const body = `{"model":"belay/capable","input":${JSON.stringify(input)}${rest}`;
        return (await send('/responses', { method: 'POST', body })).status;
      };
      expect(await statusOf(`"${deep}\\`, '}')).toBe(200);
      expect(await statusOf('\\', `,"more":${deep}}`)).toBe(400);
      expect(await statusOf('Hi', ',"unclosed')).toBe(400);
    },
  ));
