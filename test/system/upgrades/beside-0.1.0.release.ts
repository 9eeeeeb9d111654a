// Until a run of 0.1.0 is handed over, each of its calls may reach a worker of either build.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MockActivityEnvironment } from '@temporalio/testing';
import { createActivities } from '../../../activities/index.js';
import { buildRelease } from '../../../scripts/release-build.js';
import { DEFAULT_HANDOFF } from '../../../src/models/handoff.js';
import { Journal } from '../../../src/platform/journal/journal.js';
import { fileStore } from '../../../src/platform/store/file-store.js';
import { storeGrant } from '../../../src/tools/permissions/grant.js';
import { permissionsOf } from '../../../src/tools/permissions/schema.js';
import { wholeTranscripts } from '../../../src/worker/agent/transcript.js';
import { ADD, strictModels } from '../../models/wire.js';
import { PROVIDERS } from '../../support/strict/server.js';
import { RELEASE_0_1_0 } from './fixture.js';

const root = mkdtempSync(join(tmpdir(), 'belay-test-'));
const store = fileStore(root);
afterAll(() => rmSync(root, { recursive: true, force: true }));

let said;
const strict = strictModels(() => said);
const ADDING = { reasoning: 'Hm.', text: 'Adding.', calls: [{ name: 'add', args: '{"a": 1.10}' }] };

const old = {};
beforeAll(async () => {
  const dist = join(await buildRelease(RELEASE_0_1_0), '../../..');
  for (const path of ['activities/index', 'src/models/index', 'src/store/file-store', 'src/store/journal'])
    Object.assign(old, await import(join(dist, `${path}.js`)));
}, 600_000);

/** An agent's conversation in the calls of 0.1.0. A turn names the builds that quote it and that send it. */
async function converse(id, model) {
  const config = {
    providers: strict.providers,
    models: { capable: [model], efficient: [model] },
    catalog: {},
  };
  const oldStore = old.fileStore(root);
  const workers = {
    new: createActivities({
      store,
      journal: new Journal(store, 'here'),
      attempts: { onNews() {} },
      models: strict.open(model),
      handoff: DEFAULT_HANDOFF,
    }),
    old: old.createActivities({
      store: oldStore,
      journal: new old.Journal(oldStore, 'here'),
      models: old.openModels({ config, env: strict.env }),
      handoff: DEFAULT_HANDOFF,
    }),
  };
  const permissions = permissionsOf();
  const tools = [{ ...ADD, effect: 'read', origin: 'custom' }];
  const run = {
    id,
    workspace: root,
    tools: null,
    grant: await storeGrant(store.run(id), { permissions, tools }),
  };
  const make = (build, call) =>
    new MockActivityEnvironment().run(workers[build][call.kind], { ...call, run });

  const step = { id: 'a', type: 'agent', prompt: 'Add.' };
  const brief = { for: 'agent', step, scope: { inputs: { output: {} }, steps: [] }, deps: [], outline: [] };
  let news = [{ of: 'brief', brief }];
  let head = null;
  let turns = 0;
  return async (quoter, sender, reply, more = {}) => {
    said = reply;
    const quote = await make(quoter, { kind: 'quote', head, news, tier: 'capable', passed: [], ...more });
    const replied = await make(sender, { kind: 'model', position: `a/${++turns}`, quote, attempt: 0 });
    expect(replied).toMatchObject({ kind: 'replied' });
    head = replied.head;
    const results = replied.next.uses?.map((use) => ({ id: use.id, output: { output: `sum ${turns}` } }));
    news = results ? [{ of: 'results', results }] : [];
    return { ...replied, quote, asked: strict.requests.at(-1) };
  };
}

test.each(Object.keys(PROVIDERS))(
  'workers of both builds take turns in a conversation with %s',
  async (name) => {
    const turn = await converse(name, `${name}/${PROVIDERS[name].big}`);
    const first = await turn('new', 'new', ADDING);
    expect(first.next.uses[0].args).toEqual({ output: { a: 1.1 } });
    expect(first.quote.outputTokens).toBeLessThanOrEqual(8192);

    const { asked } = await turn('old', 'old', ADDING);
    expect(asked.last).toBe('sum 1');
    expect(JSON.stringify(asked.body)).toContain('Adding.');
    expect(JSON.stringify(asked.body)).not.toContain('$belay');

    await turn('old', 'new', ADDING);
    await turn('new', 'old', ADDING);
    const summarised = await turn('new', 'new', 'Four sums.', { overflowed: 'refused' });
    expect(summarised.quote.task).toBe('summary');
    const last = await turn('old', 'old', 'Done.');
    expect(last.next).toMatchObject({ to: 'finish', output: { output: 'Done.' } });

    const replies = (await wholeTranscripts(store.run(name), [last.head])).filter(({ parts }) => parts);
    expect(replies).toHaveLength(5);
    expect(replies[0].prefix).toEqual(expect.any(String));
    expect(replies[0]).not.toHaveProperty('calls');
  },
);
