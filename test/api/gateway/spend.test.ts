import { eventually } from '../../support/eventually.js';
import { PRICES } from '../../support/scripted-model.js';
import { ASK, EDITED, startGateway, withGateway } from './stage.js';

const ok = () => 'Quite all right.';

test("spend matches the provider's bill, across APIs and calls at once, beside the capable model's price", () =>
  withGateway(ok, {}, async (one, model) => {
    const two = await startGateway(model.config, { root: one.root });
    await one.route(ASK, 's');
    await Promise.all(Array.from({ length: 12 }, (_, at) => [one, two][at % 2].route(EDITED, 's')));
    await two.close();
    const report = await one.spend();
    const lines = Object.entries(model.bill).map(([name, { calls, input, output, usd }]) => ({
      model: name,
      calls,
      tokens: { input, output },
      usd: expect.closeTo(usd, 4),
      capableUsd: (input * PRICES.big.input + output * PRICES.big.output) / 1e6,
    }));
    expect(report).toMatchObject({
      calls: 13,
      models: lines,
      conversations: [{ token: 'ann', session: 's', models: lines }],
    });
    expect(report.usd).toBeLessThan(report.capableUsd / 2);
  }));

test("a token reads its own spend, and an admin everyone's", () =>
  withGateway(ok, {}, async ({ route, spend, as }) => {
    await route(ASK, 's');
    await route(ASK);
    await as('bob').route(ASK, 's');
    const names = ({ conversations }) =>
      conversations.map(({ token, session }) => `${token} ${session}`).sort();
    expect(names(await spend())).toEqual(['ann null', 'ann s']);
    expect(names(await as('view').spend())).toEqual([]);
    expect(names(await as('admin').spend({ session: 's' }))).toEqual(['ann s', 'bob s']);
    expect(names(await as('admin').spend({ token: 'bob' }))).toEqual(['bob s']);
    expect(await as('admin').spend({ limit: 1, offset: 1 })).toMatchObject({
      calls: 3,
      conversationCount: 3,
      conversations: [{ session: null }],
    });
    expect((await spend({ token: 'bob' })).error.message).toContain('needs the role admin');
  }));

test('an unknown price is unknown, and so is a total that includes it', () =>
  withGateway(
    ok,
    { config: (given) => ({ ...given, catalog: { 'mock/big': given.catalog['mock/big'] } }) },
    async ({ route, spend }) => {
      await route(ASK, 's');
      await route(EDITED, 's');
      const known = expect.any(Number);
      expect(await spend()).toMatchObject({
        usd: null,
        capableUsd: known,
        models: [{ usd: known }, { usd: null, capableUsd: known }],
      });
    },
  ));

describe('usdPerDay', () => {
  /** At most 0.15 dollars of output, and a little input. */
  const DEAR = { model: 'belay/capable', messages: ASK, max_tokens: 10_000 };

  test('of parallel calls through two APIs, only those that fit are sent, and each gives back what it did not cost', () => {
    let answer;
    const held = new Promise((resolve) => (answer = resolve));
    const options = { usdPerDay: { ann: 0.5 } };
    return withGateway(
      () => held,
      options,
      async (one, model) => {
        const two = await startGateway(model.config, { root: one.root, ...options });
        const statuses = [];
        const calls = Array.from({ length: 8 }, async (_, at) => {
          statuses.push((await [one, two][at % 2].post('/chat/completions', DEAR)).status);
        });
        await eventually('the refusals', () => statuses.length === 5);
        answer('ok');
        await Promise.all(calls);
        await two.close();
        expect(statuses).toEqual([...Array(5).fill(402), ...Array(3).fill(200)]);
        const { usd, caps } = await one.spend();
        const resetsAt = expect.stringMatching(/T00:00:00.000Z$/);
        expect(caps).toEqual([
          { token: 'ann', usdPerDay: 0.5, usedUsd: usd, leftUsd: expect.closeTo(0.5 - usd, 6), resetsAt },
        ]);
        expect([(await one.as('bob').spend()).caps, (await one.as('admin').spend()).caps]).toEqual([
          [],
          caps,
        ]);
      },
    );
  });

  test('each attempt is reserved: a refused one costs nothing, and a broken one its most', () =>
    withGateway(
      (_, { index }) => (index === 0 ? { status: 429 } : { text: 'Half', cut: true }),
      { usdPerDay: { ann: 0.2 } },
      async ({ post, spend }, { requests }) => {
        const response = await post('/chat/completions', DEAR);
        expect([response.status, requests.length]).toEqual([402, 2]);
        expect((await response.json()).error.message).toMatch(
          /"ann" has \$0\.04\d+ left of its \$0\.2 a day/,
        );
        expect(await spend()).toMatchObject({
          uncountedCalls: 1,
          caps: [{ usedUsd: expect.closeTo(0.15, 2) }],
        });
      },
    ));

  test('a model with no price is refused to a token with a cap, and to no other', () =>
    withGateway(
      ok,
      { usdPerDay: { ann: 5 }, config: (given) => ({ ...given, catalog: {} }) },
      async ({ post, as }) => {
        const refused = await post('/chat/completions', DEAR);
        expect([refused.status, (await refused.json()).error.code]).toEqual([402, 'unknown_price']);
        expect((await as('bob').post('/chat/completions', DEAR)).status).toBe(200);
      },
    ));

  test('a handoff that is refused for its cost is not used up', () =>
    withGateway(ok, { usdPerDay: { ann: 0.005 } }, async ({ post }) => {
      const ask = (max_tokens) =>
        post(
          '/chat/completions',
          { model: 'belay/handoff', messages: EDITED, max_tokens },
          { session_id: 's' },
        );
      expect((await ask(10_000)).status).toBe(402);
      expect((await ask(100)).headers.get('x-belay-phase')).toBe('handoff');
    }));
});
