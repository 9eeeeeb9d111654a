import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { DailyCaps } from '../../../src/models/gateway/daily-cap.js';
import { lineOf, Spend } from '../../../src/models/gateway/spend.js';
import { openStore } from '../../../src/platform/store/open.js';
import { startPostgres, withPostgres } from '../../support/postgres.js';

const home = mkdtempSync(join(tmpdir(), 'belay-caps-'));
afterAll(() => rmSync(home, { recursive: true }));
afterEach(() => jest.restoreAllMocks());

/** Only output is priced, so that a call can cost exactly one dollar. */
const models = { worstPrice: () => ({ input: 0, output: 1e9 }), microUsd: () => 2e6, tier: () => [] };
const REQUEST = { messages: [], tools: [], maxOutputTokens: 1000 };

function capsHold(urlOf) {
  let stores;
  beforeAll(async () => {
    const env = { BELAY_STORE_URL: await urlOf() };
    stores = [await openStore(home, env), await openStore(home, env)];
  });
  afterAll(() => Promise.all(stores.map((store) => store.close())));
  const open = (at = 0) => new DailyCaps(stores[at % 2], new Spend(stores[at % 2]), models);
  const reserve = (caps, token) => caps.reserve(token, { name: 'p/m' }, REQUEST);

  test('processes that race take no more than the cap, and see what the others give back', async () => {
    const token = { name: 'racing', usdPerDay: 11 };
    const all = [open(0), open(1), open(2)];
    const tries = await Promise.allSettled(
      Array.from({ length: 18 }, (_, at) => reserve(all[at % 3], token)),
    );
    expect(tries.flatMap(({ reason }) => reason?.status ?? [])).toEqual(Array(7).fill(402));
    const [unknown, ...known] = tries.flatMap(({ value }) => value ?? []);
    await Promise.all([unknown(null), ...known.map((settle) => settle(250_000))]);
    for (const caps of [...all, open()])
      expect(await caps.allowance(token)).toMatchObject({ usedUsd: 3.5, leftUsd: 7.5 });
  });

  test("a day begins with the token's earlier calls, ends at midnight UTC, and is swept two days on", async () => {
    const [token, caps] = [{ name: 'daily', usdPerDay: 3 }, open()];
    const at = (time) => jest.spyOn(Date, 'now').mockReturnValue(Date.parse(time));
    at('2020-01-01T23:59:59Z');
    await new Spend(stores[0]).record({ token: 'daily', session: null }, [lineOf(models, 'p/m', null)]);
    const settle = await reserve(caps, token);
    await expect(reserve(caps, token)).rejects.toThrow('Wait until 2020-01-02T00:00:00.000Z');
    at('2020-01-02T00:00:00Z');
    await reserve(caps, token);
    await settle(0);
    expect(await caps.allowance(token)).toMatchObject({ usedUsd: 1 });
    const { length } = await stores[0].buckets('gateway-days');
    at('2020-01-03T00:00:00Z');
    await caps.sweep(new AbortController().signal);
    expect(await stores[0].buckets('gateway-days')).toHaveLength(length - 1);
  });
}

describe('on the file store', () => capsHold(() => undefined));

withPostgres('on PostgreSQL', () => {
  let server;
  beforeAll(async () => (server = await startPostgres()));
  afterAll(() => server.remove());
  describe('shared by several processes', () => capsHold(() => server.database()));
});
