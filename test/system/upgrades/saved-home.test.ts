import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BelayClient } from '../../../src/client/client.js';
import { STATE_VERSION } from '../../../src/core/run/call.js';
import { withSandbox } from '../../support/sandbox.js';
import { eventually, makeWorkspace } from '../../support/service.js';
import { resetToFirstTask, withTemporal } from '../durability/trial.js';
import { apiBreaks } from './contract.js';
import { savedFixtures } from './fixture.js';
import { gatewayPhase, startSetting } from './setting.js';
import { filesIn, folderIn } from './site.js';

const isExpiring = ({ expiresAt }) => expiresAt !== null && Date.parse(expiresAt) <= Date.now() + 60_000;

describe.each(savedFixtures())('the home that $name left', (fixture) => {
  const { workspace, site, runs, restoreHome, openapi } = fixture;
  let freeSite;
  let service;
  let setting;
  let endpoint;
  let client;
  let output;
  beforeAll(async () => {
    setting = await startSetting(workspace, site);
    service = await makeWorkspace({ files: setting.files, env: setting.env });
    restoreHome(service.home);
    freeSite = await fixture.restoreSite(service.home);
    ({ output } = await service.serve());
    endpoint = { url: service.info().url, token: readFileSync(join(service.home, 'token'), 'utf8') };
    client = new BelayClient(endpoint);
    await eventually('the index to show each run after its hand-over', async () => {
      const query = 'WorkflowType = "run" AND ExecutionStatus != "ContinuedAsNew"';
      const { stdout } = await service.temporal(['workflow', 'list', '--query', query, '-o', 'json']);
      const settled = JSON.parse(stdout).filter(
        ({ closeTime, memo }) => closeTime || memo.fields.version === STATE_VERSION,
      );
      return Object.keys(runs).every((id) => settled.some(({ execution }) => execution.workflowId === id));
    });
    // An agent goes on once its gate has expired, and what that costs must not change under a test.
    for (const { id } of (await client.list({ limit: 1000 })).items)
      if (runs[id]?.approval && isExpiring((await client.get(id)).gates.at(-1))) await ending(id);
  });
  afterAll(() => service.stop().finally(() => Promise.all([setting.close(), freeSite?.()])));

  async function ending(id) {
    const numbers = [];
    for await (const { seq } of client.events(id)) numbers.push(seq);
    expect(numbers).toEqual(numbers.map((_, index) => index + 1));
    return client.get(id);
  }

  /** Most gates last a week, so in an older fixture they expire, and a retry opens them again. */
  async function openGate(id, view) {
    const open = (run) => run.gates.find((gate) => gate.status === 'open');
    const run = await client.get(id);
    if (!isExpiring(run.gates.at(-1))) {
      expect(run).toMatchObject(view);
      return open(run);
    }
    const { gates, status } = await ending(id);
    expect(gates.at(-1)).toMatchObject({ status: 'expired' });
    await client.retry(id, status === 'completed' ? { rerun: [gates.at(-1).step] } : {});
    return open(await client.get(id, { wait: '100s' }));
  }

  test('lists its runs', async () => {
    const { items } = await client.list({ limit: 1000 });
    expect(items.map((run) => run.id).sort()).toEqual(Object.keys(runs).sort());
  });

  test('names only whom it recorded, and shows inputs and costs', async () => {
    const { items } = await client.list({ limit: 1000 });
    const views = await Promise.all(items.map(({ id }) => client.get(id)));
    for (const [index, { id, startedBy, inputs, usage }] of views.entries()) {
      const starter = runs[id].view.startedBy ?? null;
      expect({ startedBy, inputs }).toEqual({ startedBy: starter, inputs: expect.any(Object) });
      expect(inputs).not.toBeNull();
      expect(items[index].startedBy).toBe(starter);
      expect(usage).toMatchObject(items[index].usage);
    }
    const by = runs.cancelled.view.startedBy ?? null;
    expect((await client.get('cancelled')).interventions).toMatchObject([{ type: 'cancel', by }]);
    const { total } = await client.usage();
    expect(total.runs.tokens).toBe(views.reduce((sum, { usage }) => sum + usage.tokens, 0));
    expect(total.runs.tokens).toBeGreaterThan(0);
    expect(total.gateway.modelCalls).toBe(1);
  });

  for (const [id, { view, approval }] of Object.entries(runs)) {
    if (!approval) {
      test(`reads the ended run ${id}`, async () => {
        const run = await ending(id);
        expect(run).toMatchObject(view);
        for (const step of run.steps.filter((each) => each.truncated)) {
          expect(Buffer.byteLength(await client.output(id, step.id))).toBe(step.blob.bytes);
        }
      });
    } else {
      // These gates showed a sandboxed command, and an approval releases no other.
      const define = id.endsWith('tool-gate') ? withSandbox(test) : test;
      define(`completes the parked run ${id} once it is approved`, async () => {
        const { by, edit, comment, files = {} } = approval;
        const gate = await openGate(id, view);
        const finished = (await client.get(id)).steps.filter(({ status }) => status === 'completed');
        const approver = by ? setting.clientOf(endpoint.url, by) : client;
        await approver.decide(id, gate.id, { decision: 'approve', edit, comment });
        const run = await ending(id);
        expect(run).toMatchObject({ status: 'completed', output: expect.stringMatching(approval.output) });
        for (const { id, tries } of finished)
          expect(run.steps.find((step) => step.id === id)).toMatchObject({ id, tries });
        expect(filesIn(run.workspace, Object.keys(files))).toEqual(files);
      });
    }
  }

  if (site) {
    const filesOf = (id) => filesIn(folderIn(site, id), ['notes', 'new']);

    test('takes back a restore', async () => {
      expect(filesOf('restored')).toEqual({ notes: 'begun\na\n', new: null });
      expect(await client.diff('restored')).toMatch(/^\+new$.*^\+a$/ms);
      expect(await client.restore('restored', { undo: true })).toMatchObject({ restored: ['new'] });
      expect(filesOf('restored')).toEqual({ notes: 'begun\na\n', new: 'new\n' });
    });

    test('takes back an apply', async () => {
      expect(filesOf('applied').notes).toBe('begun\na\n');
      await client.restore('applied');
      expect(filesOf('applied').notes).toBe('begun\n');
    });

    test("applies an ended run's copy", async () => {
      expect(await client.apply('unapplied')).toMatchObject({ applied: ['notes'], conflicts: [] });
      expect(filesOf('unapplied').notes).toBe('begun\na\nb\n');
    });

    test("shows a step's commands from the spool", async () => {
      expect((await client.commands('completed', 'a')).items).toMatchObject([
        { command: 'echo $RANDOM$RANDOM', role: 'work', exitCode: 0, log: [{ stream: 'out' }] },
        { command: 'true', role: 'check', exitCode: 0 },
      ]);
    });

    test("knows a trigger's delivery by its receipt", async () => {
      // Without the receipt, an event that the trigger does not want would get a 204.
      const id = Object.keys(runs).find((each) => each.startsWith('push-'));
      expect(await setting.deliver(endpoint.url, 'Another Hook')).toEqual({ status: 200, id });
    });
  }

  test('keeps all that the saved OpenAPI document describes', async () => {
    expect(apiBreaks(openapi, await client.openApi())).toEqual([]);
  });

  test('keeps its schedule, which fires again', async () => {
    expect(await client.schedules.get('saved')).toMatchObject({
      paused: true,
      recent: [{ status: 'completed' }],
    });
    const { firing } = await client.schedules.trigger('saved');
    expect(await ending(firing.run)).toMatchObject({ output: 'scheduled' });
  });

  test("keeps the gateway's latch and spend", async () => {
    const token = setting.secrets[fixture.gatewayToken] ?? endpoint.token;
    expect(await gatewayPhase({ ...endpoint, token }, { edited: false })).toBe('execute');
    const headers = { authorization: `Bearer ${token}` };
    const spend = await fetch(`${endpoint.url}/gateway/v1/spend?session=saved`, { headers });
    expect(await spend.json()).toMatchObject({ calls: 2 });
  });

  test('finds the old results in the journal after a reset', async () => {
    await resetToFirstTask(service, 'completed');
    expect(await ending('completed')).toMatchObject({ output: runs.completed.view.output });
  });

  test('retries a failed run from its archived state', async () => {
    await client.retry('failed-with-undo');
    expect((await ending('failed-with-undo')).steps).toMatchObject([
      { tries: 2, undo: { status: 'completed' } },
      { tries: 2, undo: { status: 'completed' } },
      { status: 'failed' },
    ]);
  });

  test('holds a run whose state has an unknown version, and says why', () =>
    withTemporal(service, async ({ workflow }) => {
      const args = [{ state: { version: STATE_VERSION + 1 } }];
      const handle = await workflow.start('run', { workflowId: 'newer', taskQueue: 'belay', args });
      const refusal = await eventually('the refusal', async () =>
        (await handle.fetchHistory()).events.find((event) => event.workflowTaskFailedEventAttributes),
      );
      const { message } = refusal.workflowTaskFailedEventAttributes.failure;
      expect(message).toMatch(`Run newer has state version ${STATE_VERSION + 1}`);
      expect((await handle.describe()).status.name).toBe('RUNNING');
      await eventually('the log line', () => output().includes(message));
    }));
});
