import { confirm, Latches } from '../../../src/models/gateway/latches.js';
import { startModel } from '../../support/scripted-model.js';
import { eventually, startService } from '../../support/service.js';
import { ASK, clientsOf, EDITED, keyOf, startGateway, used, withGateway } from './stage.js';

const [PLAN, HANDOFF, EXECUTE] = ['plan mock/big', 'handoff mock/small', 'execute mock/small'];
const ok = () => 'ok';

test('a conversation plans, hands off once, and executes even after its history is compacted', () =>
  withGateway(ok, {}, async ({ route }, { requests }) => {
    expect(await route([...ASK, ...used('bash', { command: 'rg dispatch src' })], 's')).toBe(PLAN);
    expect(await route([...ASK, ...used('bash', { command: 'echo hi >out.txt' })], 's')).toBe(HANDOFF);
    expect(await route(EDITED, 's')).toBe(EXECUTE);
    expect(await route(ASK, 's')).toBe(EXECUTE);
    const added = requests.map(({ messages }) => JSON.stringify(messages).match(/PLAN FIRST|CARRY ON/g));
    expect(added).toEqual([['PLAN FIRST'], ['CARRY ON'], null, null]);
  }));

test('a mutation far back in the first request hands off, under any of the headers, for that token alone', () =>
  withGateway(ok, { handoff: { mutatingTools: ['deploy'] } }, async ({ route, as }) => {
    const name = '../../a b/%2F "c"';
    expect(await route([...ASK, ...used('Deploy'), ...used('read')], name)).toBe(HANDOFF);
    for (const header of ['x-claude-code-session-id', 'session-id', 'x-switchyard-session-id'])
      expect(await route(ASK, undefined, { [header]: name })).toBe(EXECUTE);
    expect(await as('bob').route(ASK, name)).toBe(PLAN);
    await expect(route(ASK, 'x'.repeat(501))).rejects.toThrow('x-session-id has 501 characters');
  }));

test('with no name, each request is judged on its own messages', () =>
  withGateway(ok, {}, async ({ route, store }) => {
    expect(await route(EDITED)).toBe(HANDOFF);
    expect(await route([...EDITED, ...used('read')])).toBe(EXECUTE);
    expect(await route(ASK)).toBe(PLAN);
    expect(await store.buckets('gateway-latches')).toEqual([]);
  }));

test('a final request is served in its phase, and then frees the name', () =>
  withGateway(ok, {}, async ({ route }) => {
    await route(EDITED, 's');
    expect(await route(ASK, 's', { 'x-session-final': 'true' })).toBe(EXECUTE);
    expect(await route(ASK, 's')).toBe(PLAN);
    expect(await route(EDITED, 's')).toBe(HANDOFF);
  }));

test('a handoff that fails is not used up, even if the next request has lost the edit', () =>
  withGateway(
    (_, { index }) => (index === 0 ? { status: 400 } : 'ok'),
    {},
    async ({ route }) => {
      await expect(route(EDITED, 's', { 'x-session-final': 'true' })).rejects.toMatchObject({ status: 400 });
      expect(await route(ASK, 's')).toBe(HANDOFF);
      expect(await route(ASK, 's')).toBe(EXECUTE);
    },
  ));

test('a handoff that a stop cuts off is not used up', () =>
  withGateway(
    (_, { index }) => (index === 0 ? new Promise(() => {}) : 'ok'),
    {},
    async ({ route, root }, model) => {
      const other = await startGateway(model.config, { root });
      const cut = other.route(EDITED, 's').catch(() => 'cut');
      await eventually('the upstream call', () => model.requests.length === 1);
      await other.close();
      expect([await cut, await route(ASK, 's')]).toEqual(['cut', HANDOFF]);
    },
  ));

test('of requests that race through two APIs, one hands off', () =>
  withGateway(ok, {}, async (one, model) => {
    const two = await startGateway(model.config, { root: one.root });
    const routes = await Promise.all(
      Array.from({ length: 10 }, (_, at) => [one, two][at % 2].route(EDITED, 's')),
    );
    await two.close();
    expect(routes.sort()).toEqual([...Array(9).fill(EXECUTE), HANDOFF]);
  }));

test('with no note, the model is called while the latch is written, and still one stream is the handoff', () =>
  withGateway(
    (_, { index }) => (index === 0 ? { status: 400 } : 'ok'),
    { handoff: { note: undefined } },
    async ({ post }) => {
      const ask = async () => {
        const body = { model: 'belay/handoff', messages: EDITED, stream: true };
        const response = await post('/chat/completions', body, { 'x-session-id': 's' });
        return `${response.headers.get('x-belay-phase')} ${/"ok".*DONE/s.test(await response.text())}`;
      };
      expect(await ask()).toBe('handoff false');
      const answers = await Promise.all(Array.from({ length: 6 }, ask));
      expect(answers.sort()).toEqual([...Array(5).fill('execute true'), 'handoff true']);
    },
  ));

test('an idle latch is swept from the store', () =>
  withGateway(ok, { idleMs: 200 }, async ({ route, store }) => {
    expect(await route(EDITED, 's')).toBe(HANDOFF);
    await eventually('the sweep', async () => (await store.buckets('gateway-latches')).length === 0);
    expect(await route(ASK, 's')).toBe(PLAN);
  }));

test('a latch expires by its last use, with or without a sweep, and a sweep spares those in use', () =>
  withGateway(ok, {}, async ({ store }) => {
    const latches = new Latches(store, 3_600_000);
    const { now } = Date;
    const phaseAt = async (minutes, session, edit = false) => {
      Date.now = () => now() + minutes * 60_000;
      const progress = { task: { id: 't', at: 0, isLater: false }, hasEdited: () => edit };
      const turn = await latches
        .begin({ token: 'ann', session }, { id: '', hasTools: false }, progress)
        .then(confirm);
      await turn.end(true);
      return turn.phase;
    };
    try {
      for (const session of ['busy', 'idle', 'back']) await phaseAt(0, session, true);
      expect(await phaseAt(40, 'busy')).toBe('execute');
      expect(await phaseAt(80, 'idle')).toBe('plan');
      expect(await phaseAt(80, 'back', true)).toBe('handoff');
      await latches.sweep(new AbortController().signal);
      expect(await store.buckets('gateway-latches')).toHaveLength(2);
      expect([await phaseAt(80, 'busy'), await phaseAt(80, 'back')]).toEqual(['execute', 'execute']);
    } finally {
      Date.now = now;
    }
  }));

test("a request to another API, under any of the agents' names, belongs to the same conversation", () =>
  withGateway(ok, {}, async ({ route, post, spend }) => {
    await route(EDITED, 's');
    const input = { model: 'belay/handoff', input: 'Fix it.' };
    const responses = [
      await post('/responses', { ...input, prompt_cache_key: 's' }),
      await post('/responses', { ...input, prompt_cache_key: 'other' }, { session_id: 's' }),
      await post('/messages', { model: 'belay/handoff', messages: ASK }, { 'x-session-affinity': 's' }),
    ];
    expect(responses.map(({ headers }) => headers.get('x-belay-phase'))).toEqual(Array(3).fill('execute'));
    expect((await spend()).conversations).toMatchObject([{ session: 's', calls: 4 }]);
  }));

test('a side request goes to the efficient model with nothing added, and leaves the handoff alone', () =>
  withGateway(ok, {}, async ({ route }, { requests }) => {
    const summary = [...EDITED, { role: 'user', content: 'Summarize the work above.' }];
    expect([await route(summary, 's'), await route(summary)]).toEqual(Array(2).fill('side mock/small'));
    expect(JSON.stringify(requests)).not.toMatch(/PLAN FIRST|CARRY ON/);
    expect(await route(EDITED, 's')).toBe(HANDOFF);
  }));

test('the latch, the spend and a reservation outlive a killed service', async () => {
  const model = await startModel((_, { index }) => (index === 1 ? new Promise(() => {}) : 'ok'));
  const more = `
tokens: { agent: { tokenEnv: AGENT_KEY, role: runner, usdPerDay: 0.2 } }
gateway: { models: { 'gpt-*': capable } }`;
  const env = { AGENT_KEY: keyOf('agent') };
  const service = await startService({ files: { 'belay.yaml': model.yaml + more }, env });
  try {
    const { route, spend } = clientsOf(service.url, service.token);
    const agent = clientsOf(service.url, env.AGENT_KEY);
    const dear = { model: 'gpt-5', max_tokens: 10_000 };
    expect(await route(EDITED, 's')).toBe(HANDOFF);
    const cut = agent.chat(dear).catch(() => 'cut');
    await eventually('the upstream call', () => model.requests.length === 2);
    await service.restart();
    expect(await route(ASK, 's')).toBe(EXECUTE);
    expect((await spend()).conversations).toMatchObject([
      { token: 'admin', session: 's', calls: 2, tokens: { input: model.bill['mock/small'].input } },
    ]);
    expect([await cut, (await agent.spend()).caps[0].usedUsd]).toEqual(['cut', expect.closeTo(0.15, 2)]);
    await expect(agent.chat(dear)).rejects.toMatchObject({ status: 402 });
  } finally {
    await Promise.all([service.stop(), model.close()]);
  }
});
