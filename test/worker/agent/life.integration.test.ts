// The whole life of a conversation, through a real service and each provider's strict mock.
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../../support/eventually.js';
import { story } from '../../support/runs.js';
import { startService } from '../../support/service.js';
import { continues, PROVIDERS, startStrictModels } from '../../support/strict/server.js';
import { call, isSummary, sh } from './stage.js';

/** FULL_LIFE=1 gives every provider thirty turns. Otherwise the strictest has thirteen, and turns.test.ts has the rest. */
const IS_FULL = Boolean(process.env.FULL_LIFE);
const PATIENCE_MS = IS_FULL ? 600_000 : 120_000;
const NAMES = IS_FULL ? Object.keys(PROVIDERS) : ['anthropic'];
const modelOf = (provider, size) => `${provider}/${PROVIDERS[provider][size]}`;
/** A run reaches its own provider by failing over from those before it. The last one fails over to this. */
const SPARE = 'anthropic/claude-sonnet-5-5';
const tierOf = (size) => NAMES.map((name) => modelOf(name, size));

const use = (...calls) => ({ reasoning: 'First this.', text: 'On it.', afterthought: 'Then that.', calls });
const sums = (count, from) =>
  Array.from({ length: count }, (_, n) => ({
    reasoning: n % 2 ? '' : 'Hm.',
    calls: [call('calc', { expression: `${from}+${n}` })],
  }));
const padding = (from, count = 6) => sums(IS_FULL ? count : 0, from);
/** Two of these fill the capable model's window, so that the older results are trimmed. */
const flood = (from) => use(sh(`seq ${from} 30000`), sh(`seq ${from} 40000`));
const write = (path) => use(call('write_file', { path, content: 'x' }));

let isKilled = false;
const HANG = async ({ signal }) => {
  if (!isKilled) await once(signal, 'abort');
  return { status: 500 };
};
const TOO_LONG = ({ provider }) => ({ status: 400, error: PROVIDERS[provider].format.tooLong(2e6, 1e6) });
const GONE = { status: 404, error: 'The model was not found.' };

/** Thirteen turns, and what befalls the conversation between them. */
const LIFE = [
  use(sh('seq 1 20000'), call('calc', { expression: '1+1' })),
  ({ body }) =>
    use(call('read_output', { id: /\b[0-9a-f]{32}\b/.exec(JSON.stringify(body))[0], offset: 99_000 })),
  ...padding(10),
  write('wrong'),
  flood(1),
  HANG,
  ...padding(30),
  { reasoning: 'That will do.', text: 'Done.' },
  'Really.',
  flood(2),
  ...sums(1, 40),
  TOO_LONG,
  'A summary.',
  ...sums(1, 50),
  { status: 401 },
  ...sums(1, 60),
  ...padding(70, 5),
  GONE,
  ...sums(1, 80),
  write('right'),
  { reasoning: 'Now it will.', text: 'Mended.' },
];

const lives = Object.fromEntries(NAMES.map((name) => [name, []]));
let strict, service;

function script(asked) {
  const own = /<run (\w+)>/.exec(JSON.stringify(asked.body))[1];
  const life = lives[own];
  if (asked.provider !== own && life.length <= LIFE.indexOf(GONE)) return GONE;
  const reply = LIFE[life.push(asked) - 1];
  return typeof reply === 'function' ? reply(asked) : reply;
}

beforeAll(async () => {
  strict = await startStrictModels(script);
  const config = {
    providers: strict.providers,
    models: { capable: [...tierOf('big'), SPARE], efficient: tierOf('small') },
    catalog: Object.fromEntries(tierOf('big').map((name) => [name, { contextTokens: 70_000 }])),
    handoff: { note: 'YOUR TURN' },
    permissions: { approval: 'auto' },
  };
  const env = { ...strict.env, BELAY_MODEL_BACKOFF: '20ms' };
  service = await startService({ files: { 'belay.yaml': JSON.stringify(config) }, env });
  const { client } = service;
  for (const id of NAMES) {
    const workspace = join(service.dir, id);
    mkdirSync(workspace);
    const steps = [
      { id: 'a', type: 'agent', model: 'handoff', prompt: 'Mend it.', accept: ['test -e right'] },
    ];
    await client.start({ id, workspace, context: `<run ${id}>`, plan: { steps }, budget: { tokens: 5e6 } });
  }
  await eventually('every run to wait for a reply', () => {
    expect(strict.rejected).toEqual([]);
    return NAMES.every((name) => lives[name].length > LIFE.indexOf(HANG));
  });
  await service.kill();
  isKilled = true;
  await service.restart();
}, PATIENCE_MS);

afterAll(async () => {
  await service?.stop();
  await strict.close();
});

test.concurrent.each(NAMES)(
  '%s refuses nothing in the life of a conversation',
  async (name) => {
    const { client } = service;
    await story(client, name);
    expect(await client.get(name)).toMatchObject({ stopReason: 'model_unavailable' });
    await client.retry(name, {});
    const types = (await story(client, name)).map(({ type }) => type);
    const run = await client.get(name);
    expect(strict.rejected).toEqual([]);
    expect(run).toMatchObject({ status: 'completed', steps: [{ output: 'Mended.' }] });

    const life = lives[name];
    expect(life.filter((asked) => asked.echo && !isSummary(asked))).toHaveLength(IS_FULL ? 30 : 13);
    expect(life[2].last).toContain('19999\n20000');
    expect(JSON.stringify(life[LIFE.indexOf('Really.') + 2].body)).toContain('Removed to make room');
    // Each request holds the last one and its reply unchanged, except where one of these begins.
    const beginnings = life.filter((asked, at) => at === 0 || !continues(life[at - 1], asked));
    const [big, small] = [modelOf(name, 'big'), modelOf(name, 'small')];
    const fallback = tierOf('big')[NAMES.indexOf(name) + 1] ?? SPARE;
    expect(beginnings.map((asked) => [life.indexOf(asked), `${asked.provider}/${asked.model}`])).toEqual([
      [0, big],
      [3 + padding(0).length, small],
      [LIFE.indexOf('Really.') + 1, big],
      [LIFE.indexOf('Really.') + 2, big],
      [LIFE.indexOf('A summary.'), big],
      [LIFE.indexOf('A summary.') + 1, big],
      [LIFE.indexOf(GONE) + 1, fallback],
    ]);
    expect(types).toEqual(
      expect.arrayContaining(['model.handed_off', 'model.escalated', 'model.failed_over']),
    );
  },
  PATIENCE_MS,
);
