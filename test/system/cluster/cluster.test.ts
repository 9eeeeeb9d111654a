import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { processStart } from '../../../src/platform/processes.js';
import { openStore } from '../../../src/platform/store/open.js';
import { eventually } from '../../support/eventually.js';
import { withPostgres } from '../../support/postgres.js';
import { approval, bash, story } from '../../support/runs.js';
import { startModel } from '../../support/scripted-model.js';
import { gone, hold, startTrial } from '../durability/trial.js';
import { makeCluster } from './cluster.js';

const COMMAND = `echo began >> ledger; echo working; ${hold()}; echo ended >> ledger; echo result`;
const KEYED = { concurrency: { key: 'hosts' } };

async function joined(pieces) {
  let text = '';
  for await (const piece of pieces) text += piece;
  return text;
}

withPostgres('two API processes and two workers', () => {
  let cluster, model, store, firstApi, firstWorker, secondWorker, first, second;
  const runs = {};
  const jobs = {};

  beforeAll(async () => {
    model = await startModel(() => 'Done.');
    cluster = await makeCluster(model.config);
    const apis = [cluster.api('api-1'), cluster.api('api-2')];
    [firstApi, firstWorker] = [apis[0], cluster.worker('worker-1')];
    await firstWorker.says(/Cannot reach Temporal.*Waiting/);
    cluster.startTemporal();
    [first, second] = await Promise.all(apis.map((api) => api.connect()));
    store = await openStore('', { BELAY_STORE_URL: cluster.storeUrl });
  });
  afterAll(() => Promise.all([store?.close(), cluster?.stop(), model?.close()]));

  /** Started through the first API, and read through the second. */
  function start(id, steps, request = {}) {
    const client = {
      start: (body) => first.start(body),
      get: (...args) => second.get(...args),
      decide: (...args) => second.decide(...args),
    };
    return startTrial({ client, dir: cluster.dir, home: firstWorker.home }, steps, { id, ...request });
  }

  /** A run in a folder with one file, which runs of the same `folder` share. */
  async function startIn(folder, id, steps, request = {}) {
    const dir = join(cluster.dir, folder);
    if (mkdirSync(dir, { recursive: true })) writeFileSync(join(dir, 'a.txt'), 'mine\n');
    await second.start({ id, workspace: dir, plan: { steps }, ...request });
    return settled(id);
  }
  const settled = (id) => second.get(id, { wait: '90s' });
  const approve = (id, gate) => second.decide(id, gate, { decision: 'approve' }).then(() => settled(id));
  const filesIn = (folder) =>
    Object.fromEntries(
      readdirSync(join(cluster.dir, folder)).map((name) => [
        name,
        readFileSync(join(cluster.dir, folder, name), 'utf8'),
      ]),
    );

  test('an isolated run keeps its copy in the work directory, where the API does not look', async () => {
    const steps = [
      bash('a', 'echo run >> a.txt'),
      approval('go', { deps: ['a'] }),
      bash('b', 'cp a.txt b.txt', { deps: ['go'] }),
    ];
    for (const id of ['shared', 'unshared']) await startIn(id, id, steps, { isolate: true, apply: 'auto' });
    expect(await second.diff('shared')).toContain('+run');
    expect(filesIn('shared')).toEqual({ 'a.txt': 'mine\n' });
    expect([firstApi, firstWorker].map(({ home }) => existsSync(join(home, 'work')))).toEqual([false, false]);
  });

  test('a running command can be followed from an API that lacks its spool', async () => {
    const steps = {
      late: { probe: 'exit 1' },
      repeated: { effect: 'idempotent' },
      cancelled: {},
      terminated: {},
    };
    await Promise.all(
      Object.entries(steps).map(async ([id, fields]) => {
        const after = bash('b', 'echo after >> ledger', { deps: ['a'] });
        const plan = id === 'terminated' ? KEYED : {};
        runs[id] = await start(id, [bash('a', COMMAND, fields), after], { plan });
        await runs[id].reached();
        jobs[id] = (await runs[id].running()).job.pid;
      }),
    );
    let seen;
    for await (seen of second.logs('late', 'a', { follow: true })) break;
    expect(seen).toBe('working\n');
  });

  test('a queue takes a run to its own workers, in a workspace that the API has not seen', async () => {
    const plan = { steps: [bash('a', 'echo here > mark; seq 200000; sleep 1; echo warned >&2')] };
    const request = { id: 'pinned', plan, workspace: cluster.remote };
    await expect(first.start(request)).rejects.toMatchObject({ status: 422 });
    await expect(first.start({ ...request, queue: 'far', workspace: '/' })).rejects.toMatchObject({
      status: 422,
    });
    await first.start({ ...request, queue: 'far' });
    mkdirSync(cluster.remote);
    const pinned = cluster.worker('worker-far', '--queue', 'far');
    secondWorker = cluster.worker('worker-2');
    await eventually('the run to end', async () => (await second.get('pinned', { wait: '5s' })).endedAt);
    const numbers = Array.from({ length: 200_000 }, (_, n) => n + 1).join('\n');
    expect(await second.output('pinned', 'a')).toBe(numbers);
    expect(await joined(second.logs('pinned', 'a'))).toBe(`${numbers}\nwarned\n`);
    expect(readFileSync(join(cluster.remote, 'mark'), 'utf8')).toBe('here\n');
    expect([pinned, secondWorker].map(({ home }) => existsSync(join(home, 'spool')))).toEqual([true, false]);
    await pinned.kill();
  });

  test('with an API and a worker killed, their calls become doubts, whatever the probe or the effect', async () => {
    await secondWorker.says(/ready/);
    await Promise.all([firstApi.kill(), firstWorker.kill()]);
    first = second;
    for (const run of Object.values(runs)) {
      const { gates } = await run.settled();
      expect(gates).toMatchObject([{ kind: 'doubt', message: expect.stringContaining('no longer answers') }]);
      expect(run.lines()).toEqual(['began']);
    }
  });

  test('another worker goes on in that copy, and applies it', async () => {
    expect(await approve('shared', 'go')).toMatchObject({ status: 'completed', files: { unapplied: false } });
    expect(filesIn('shared')).toEqual({ 'a.txt': 'mine\nrun\n', 'b.txt': 'mine\nrun\n' });
  });

  test('a host that comes back stops what was cancelled, terminated or repeated meanwhile', async () => {
    const next = await start('next', [bash('a', 'true')], { plan: KEYED });
    const connection = await Connection.connect({ address: cluster.address });
    await new Client({ connection }).workflow.getHandle('terminated').terminate();
    await connection.close();
    await Promise.all([second.cancel('cancelled'), runs.repeated.decide('approve', { outcome: 'retry' })]);
    await eventually('the repeat', () => runs.repeated.lines().length === 2);
    for (const id of ['cancelled', 'terminated']) {
      await eventually(`${id} to end`, async () => (await second.get(id)).status === 'cancelled');
    }
    // Before it skips a run, the key looks at its holder.
    const plan = { concurrency: { ...KEYED.concurrency, policy: 'skip' } };
    const skipped = await start('skipped', [bash('a', 'true')], { plan });
    expect((await skipped.settled()).error.message).toContain('since terminated held the key');

    firstWorker = cluster.worker('worker-1');
    expect(await next.settled()).toMatchObject({ status: 'completed' });
    expect(processStart(jobs.terminated)).toBeUndefined();
    await Promise.all([jobs.cancelled, jobs.terminated, jobs.repeated].map(gone));
    runs.repeated.release();
    expect(await runs.repeated.settled()).toMatchObject({ status: 'completed' });
    expect(runs.repeated.lines()).toEqual(['began', 'began', 'ended', 'after']);
  });

  test('a result that comes late is recorded by its host, and used instead of a repeat', async () => {
    runs.late.release();
    await eventually('the result', async () =>
      (await store.run('late').list('journal')).some((name) => name.endsWith('.result')),
    );
    await runs.late.decide('approve', { outcome: 'retry' });
    expect(await runs.late.settled()).toMatchObject({ status: 'completed' });
    expect(runs.late.lines()).toEqual(['began', 'ended', 'after']);
    expect(await second.output('late', 'a')).toBe('working\nresult');
    expect(await joined(second.logs('late', 'a'))).toBe('working\nresult\n');
  });

  test('a step that ends while the store is away completes once, and doctor tells the outage', async () => {
    const run = await start('outage', [bash('a', COMMAND)]);
    await run.reached();
    await cluster.postgres.stop();
    run.release();
    const [{ stdout }] = await Promise.all([cluster.cli(['doctor']), sleep(2000)]);
    await cluster.postgres.start();
    expect(stdout).toMatch(/store.*cannot reach its store/);
    expect(await run.settled()).toMatchObject({ status: 'completed', gates: [] });
    expect(run.lines()).toEqual(['began', 'ended']);
  });

  test('two workers apply several runs to one folder at once, and each run keeps its own changes', async () => {
    const ids = ['w', 'x', 'y', 'z'];
    const request = { isolate: true, apply: 'auto' };
    await Promise.all(ids.map((id) => startIn('crowd', id, [bash('a', `echo ${id} > ${id}`)], request)));
    expect(await second.restore('x')).toMatchObject({ restored: ['x'], conflicts: [] });
    expect(filesIn('crowd')).toEqual({ 'a.txt': 'mine\n', w: 'w\n', y: 'y\n', z: 'z\n' });
  });

  test('with no worker, changes can be read, and a restore is refused for good', async () => {
    await Promise.all([firstWorker.kill(), secondWorker.kill()]);
    const applied = filesIn('shared');
    expect((await second.changes('shared')).items.map(({ path }) => path)).toEqual(['a.txt', 'b.txt']);
    expect(await second.diff('shared', { step: 'a' })).toContain('+run');
    await expect(second.restore('shared')).rejects.toMatchObject({
      status: 503,
      message: expect.stringContaining('nothing has changed'),
    });

    cluster.loneWorker('worker-lone');
    expect(await second.restore('shared', { dryRun: true })).toMatchObject({ restored: ['a.txt', 'b.txt'] });
    expect([filesIn('shared'), (await second.get('shared')).files.restored]).toEqual([applied, false]);
  });

  test('a worker with another work directory says so, and leaves the folder alone', async () => {
    const error = { type: 'files_failed', message: expect.stringContaining('must share BELAY_WORK_DIR') };
    expect(await approve('unshared', 'go')).toMatchObject({ status: 'failed', error });
    await expect(second.apply('unshared')).rejects.toMatchObject({ status: 409, message: error.message });
    expect(filesIn('unshared')).toEqual({ 'a.txt': 'mine\n' });
  });

  test('without the sandbox an isolated run warns, and what it wrote to the real folder can be restored', async () => {
    const command = `echo copy > b.txt; echo lost > ${join(cluster.dir, 'open/a.txt')}`;
    const { gates, files } = await startIn('open', 'open', [bash('a', command)], { isolate: true });
    expect(files.warnings).toEqual([expect.stringContaining('without the sandbox')]);
    expect(gates).toMatchObject([
      { kind: 'changes', subject: { files: [{ path: 'b.txt' }], escaped: ['a.txt'] } },
    ]);
    expect(filesIn('open')).toEqual({ 'a.txt': 'lost\n' });
    await approve('open', gates[0].id);
    expect(await second.changes('open')).toMatchObject({ items: [{ path: 'b.txt' }], escaped: ['a.txt'] });
    expect(await second.restore('open')).toMatchObject({ restored: ['a.txt', 'b.txt'], conflicts: [] });
    expect(filesIn('open')).toEqual({ 'a.txt': 'mine\n' });
  });

  test('in a home folder an agent works with a warning, and a run that needs snapshots does not start', async () => {
    const why = expect.stringContaining('is a home folder');
    const start = (id, step, request = {}) =>
      second
        .start({ id, workspace: cluster.userHome, plan: { steps: [step] }, ...request })
        .then(() => settled(id));
    expect(await start('warned', { id: 'a', type: 'agent', prompt: 'Say so.' })).toMatchObject({
      status: 'completed',
      files: { warnings: [why] },
    });
    const types = (await story(second, 'warned')).map(({ type }) => type);
    expect(types.slice(0, types.indexOf('step.completed'))).toContain('files.warning');

    const touch = bash('a', 'touch touched');
    await expect(start('refused', touch, { snapshots: true })).rejects.toMatchObject({
      status: 422,
      message: why,
    });
    expect(await start('failed', touch, { isolate: true })).toMatchObject({
      status: 'failed',
      error: { type: 'files_failed', message: why },
    });
    expect((await story(second, 'failed')).map(({ type }) => type)).not.toContain('step.started');
    expect(existsSync(join(cluster.userHome, 'touched'))).toBe(false);
  });
});
