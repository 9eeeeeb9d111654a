import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isRunning } from '../../../src/platform/processes.js';
import { approval, bash } from '../../support/runs.js';
import { eventually, startService } from '../../support/service.js';
import { historiesOf, hold, startTrial, withTemporal } from './trial.js';

let service;
beforeAll(async () => {
  service = await startService();
});
afterAll(() => service.stop());

/** Runs of one key, which share a folder and so a ledger. */
function keyed(key, defaults = {}) {
  const workspace = join(service.dir, key);
  mkdirSync(workspace, { recursive: true });
  return (name, steps = [work(name)], { request = {}, ...concurrency } = {}) =>
    startTrial(service, steps, {
      id: `${key}-${name}`,
      workspace,
      plan: { concurrency: { key, ...defaults, ...concurrency } },
      ...request,
    });
}

const work = (name, more = {}) => bash('work', `echo ${name} >> ledger`, more);
const holding = (name) => bash('work', `echo ${name} >> ledger; ${hold(name)}; echo ${name} done >> ledger`);
const viewOf = (run, holds) =>
  eventually(`${run.id} to change`, async () => {
    const view = await service.client.get(run.id);
    return holds(view) && view;
  });
const queued = (run, place = 1) => viewOf(run, (view) => view.queued?.place === place);
const temporal = (id, use) => withTemporal(service, ({ workflow }) => use(workflow.getHandle(id)));
const terminate = (id) => temporal(id, (handle) => handle.terminate());
const keyEnds = (key) => temporal(`concurrency:${key}`, (handle) => handle.result());

/** To the workflow task that `pick` chooses among those of the latest execution. */
function reset(workflowId, pick) {
  return withTemporal(service, async ({ workflow, workflowService }) => {
    const { events } = await workflow.getHandle(workflowId).fetchHistory();
    await workflowService.resetWorkflowExecution({
      namespace: service.namespace,
      workflowExecution: { workflowId },
      workflowTaskFinishEventId: pick(events.filter((each) => each.workflowTaskCompletedEventAttributes))
        .eventId,
      requestId: crypto.randomUUID(),
    });
  });
}

describe('runs that share a key', () => {
  test.concurrent(
    'go in order of arrival, and those that are cancelled or terminated leave the queue',
    async () => {
      const start = keyed('order');
      const a = await start('a', [work('a'), approval('ok', { deps: ['work'] })]);
      const [b, c, d, e] = [await start('b'), await start('c'), await start('d'), await start('e')];
      expect(await a.settled()).toMatchObject({ parked: true, holds: 'order' });
      const shown = { key: 'order', holders: ['order-a'], place: 4 };
      expect(await queued(e, 4)).toMatchObject({
        status: 'running',
        parked: false,
        queued: shown,
        steps: [{ waitsFor: 'the key "order"' }],
      });
      expect((await service.client.list({ q: e.id })).items).toMatchObject([{ queued: shown }]);
      const { stdout } = await service.cli(['status', e.id]);
      expect(stdout).toMatch(/Waits for +the key "order", held by order-a \(place 4 in the queue\)/);
      const detailsOf = async (id) =>
        (await temporal(id, (handle) => handle.query('__temporal_workflow_metadata'))).currentDetails;
      expect(await detailsOf(e.id)).toContain('Waits for the key "order", held by order-a');
      expect(await detailsOf('concurrency:order')).toMatch(/Held by\s+1\. \*\*order-a[^]*4\. \*\*order-e/);

      await service.client.cancel(b.id);
      await terminate(c.id);
      await queued(e, 2);
      await service.client.retry(b.id);
      await queued(b, 3);
      await a.decide('approve');
      await keyEnds('order');
      expect(d.lines()).toEqual(['a', 'd', 'e', 'b']);
    },
  );

  test.concurrent('are skipped while the key is held, and not for a holder that was terminated', async () => {
    const start = keyed('skip', { policy: 'skip' });
    const a = await start('a', [approval('ok')]);
    await a.settled();
    const b = await start('b');
    expect(await b.settled()).toMatchObject({
      status: 'cancelled',
      stopReason: 'skipped',
      error: { message: 'The run was skipped, since skip-a held the key "skip".' },
    });
    await terminate(a.id);
    await service.client.retry(b.id);
    expect(await b.settled()).toMatchObject({ status: 'completed' });
  });

  test.concurrent('cancel the previous one, and start after its undo', async () => {
    const start = keyed('newest', { policy: 'cancel_previous' });
    const undo = `${hold('undo')}; echo undo a >> ledger`;
    const a = await start('a', [work('a', { undo }), approval('ok', { deps: ['work'] })]);
    await a.settled();
    const b = await start('b');
    await a.reached('undo');
    const c = await start('c');
    expect(await b.settled()).toMatchObject({ status: 'cancelled', interventions: [{ by: 'run:newest-c' }] });
    await queued(c);
    a.release('undo');
    await c.settled();
    expect(c.lines()).toEqual(['a', 'undo a', 'c']);
    expect((await a.settled()).error.message).toContain('cancelled by run newest-b');
  });

  test.concurrent(
    "wait for a terminated holder's command to end, and its retry goes to the back",
    async () => {
      const start = keyed('terminated');
      const slowToDie = `trap 'sleep 0.3; echo a ended >> ledger; exit 1' TERM; ${hold('a')}`;
      const a = await start('a', [bash('work', slowToDie, { effect: 'idempotent' })]);
      await a.reached('a');
      const { job } = await a.running();
      const b = await start('b', [holding('b')]);
      await queued(b);
      await terminate(a.id);
      await b.reached('b');
      expect([isRunning(job), b.lines()]).toEqual([false, ['a ended', 'b']]);
      await service.client.retry(a.id);
      expect((await queued(a)).queued.holders).toEqual([b.id]);
      for (const name of ['a', 'b']) a.release(name);
      expect(await a.settled()).toMatchObject({ status: 'completed' });
    },
  );

  test.concurrent('copy the files as they are at their turn, and use no working time before it', async () => {
    const start = keyed('copy');
    const a = await start('a', [bash('work', `${hold('a')}; echo new > version`)]);
    writeFileSync(join(a.dir, 'version'), 'old\n');
    const b = await start('b', [bash('read', 'cat version')], { request: { isolate: true } });
    await queued(b);
    const { clock } = await temporal(b.id, (handle) => handle.query('__belay_state'));
    expect(clock.sinceMs).toBe(null);
    a.release('a');
    expect(await b.settled()).toMatchObject({ status: 'completed', output: 'new' });

    const c = await start('c', [approval('ok')]);
    await c.settled();
    const fork = await service.client.fork(b.id, { after: 'read' });
    await queued(fork);
    const plan = { steps: [bash('read', 'cat version')], concurrency: { key: 'another' } };
    await service.client.retry(b.id, { plan });
    expect(await b.events()).toContainEqual(
      expect.objectContaining({ type: 'run.dequeued', key: 'another' }),
    );
    await c.decide('approve');
    await keyEnds('copy');
  });

  test.concurrent('keep their turns through resets of the holder, a waiter and the key', async () => {
    const start = keyed('reset');
    const a = await start('a', [holding('a')]);
    await a.reached('a');
    const b = await start('b');
    const c = await start('c');
    await queued(c, 2);
    await reset(a.id, (tasks) => tasks.at(-1));
    await reset(b.id, (tasks) => tasks[0]);
    await reset('concurrency:reset', (tasks) => tasks[0]);
    await queued(b);
    expect(a.lines()).toEqual(['a']);
    a.release('a');
    await c.settled();
    expect(a.lines()).toEqual(['a', 'a done', 'b', 'c']);
  });

  test.concurrent(
    'queue again when one that has let go is reset to a moment at which it held the key',
    async () => {
      const start = keyed('revived');
      const a = await start('a', [approval('ok'), work('a', { deps: ['ok'] })]);
      await a.settled();
      await terminate(a.id);
      const b = await start('b', [holding('b')]);
      await b.reached('b');
      await reset(a.id, (tasks) => tasks.at(-1));
      await queued(a);
      b.release('b');
      await a.decide('approve');
      await viewOf(a, ({ status }) => status === 'completed');
      expect(a.lines()).toEqual(['b', 'b done', 'a']);
    },
  );
});

test('a key and its queue last through a kill, and through roll-overs of the runs and the key', async () => {
  const start = keyed('kill');
  const a = await start('a', [holding('a'), bash('more', 'echo more >> ledger', { deps: ['work'] })]);
  await a.reached('a');
  const b = await start('b');
  await queued(b);
  await service.kill();
  await temporal('concurrency:kill', async (handle) => {
    for (let sent = 0; sent < 500; sent += 50)
      await Promise.all(Array.from({ length: 50 }, () => handle.signal('leave', 'nobody')));
  });
  service.env.BELAY_TEST_ROLL_AFTER_CALLS = '1';
  await service.restart();
  const steps = ['c1', 'c2'].map((id) =>
    bash(id, `echo ${id} >> ledger`, { deps: id === 'c2' ? ['c1'] : [] }),
  );
  const [c, d] = [await start('c', steps), await start('d')];
  await queued(d, 3);
  a.release('a');
  await d.settled();
  expect(d.lines()).toEqual(['a', 'a done', 'more', 'b', 'c1', 'c2', 'd']);
  for (const id of [c.id, 'concurrency:kill'])
    expect((await historiesOf(service, id)).length).toBeGreaterThan(1);
});
