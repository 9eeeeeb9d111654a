import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isRunning } from '../../../src/platform/processes.js';
import { readSupervisor } from '../../../src/workspace/command/marks.js';
import { Spool } from '../../../src/workspace/command/spool.js';
import { eventually, startService } from '../../support/service.js';
import { bash, hold, startTrial, withTemporal } from './trial.js';

/** One run may take 14 of these places. */
const LIMIT = 16;
const ITEMS = 24;

let service, wide;
beforeAll(async () => (service = await startService({ env: { BELAY_MAX_COMMANDS: `${LIMIT}` } })));
afterAll(() => service.stop());

const begun = () => readdirSync(wide.dir).filter((name) => name.endsWith('.began')).length;
const queuedIn = ({ steps }) => steps.filter(({ waitsFor }) => waitsFor?.includes('BELAY_MAX_COMMANDS'));
const untilQueued = (run, count) =>
  eventually(`${count} queued commands`, async () => {
    const view = await service.client.get(run.id);
    return queuedIn(view).length === count && view;
  });

test('commands past the limit queue, and the run says so', async () => {
  const forEach = Array.from({ length: ITEMS }, (_, n) => n);
  const step = bash('each', 'echo x >> {{item}}.began; exec sleep 999', { forEach });
  wide = await startTrial(service, [step], { plan: { maxParallel: ITEMS } });
  await eventually('the commands to begin', () => begun() === 14);
  const { notices } = await untilQueued(wide, 10);
  expect(notices).toEqual([{ type: 'commands_queued', message: expect.stringContaining('at most 16') }]);
  expect((await service.cli(['status', wide.id])).stdout).toContain('waits for a place at its worker');
});

test('other runs go ahead of them, and a wait for a place is no part of a timeout', async () => {
  const others = await Promise.all([0, 1].map(() => startTrial(service, [bash('held', hold())])));
  await Promise.all(others.map((run) => run.reached()));
  const timed = await startTrial(service, [bash('late', 'echo ran', { timeout: '2s' })]);
  await untilQueued(timed, 1);
  await sleep(2500);
  for (const run of others) run.release();
  expect(await timed.settled()).toMatchObject({ status: 'completed', output: 'ran' });
  await Promise.all(others.map((run) => run.settled()));
});

test('after a kill the next worker takes its tasks over without a timeout, and keeps to the limit', async () => {
  const taskQueue = { name: (await service.client.get(wide.id)).queue };
  await withTemporal(service, async ({ workflow, workflowService, connection, options: { namespace } }) => {
    const handle = workflow.getHandle(wide.id);
    const [{ lastWorkerIdentity: identity }] = (await handle.describe()).raw.pendingActivities;
    await service.kill();
    // As if it had died in a workflow task. A run's would time out in 10 s, which a restart on a busy machine can take.
    await workflow.start('patient', {
      workflowId: 'patient',
      taskQueue: taskQueue.name,
      workflowTaskTimeout: '2m',
    });
    await connection.withDeadline(Date.now() + 60_000, () =>
      workflowService.pollWorkflowTaskQueue({ namespace, identity, taskQueue }),
    );
  });
  await service.restart();
  const pending = await withTemporal(service, ({ workflow }) =>
    eventually('the second attempts', async () => {
      const { pendingActivities } = (await workflow.getHandle(wide.id).describe()).raw;
      return pendingActivities.every(({ attempt }) => attempt > 1) && pendingActivities;
    }),
  );
  expect(pending.map(({ lastFailure }) => lastFailure.applicationFailureInfo?.type)).toEqual(
    Array(ITEMS).fill('handed_over'),
  );
  await untilQueued(wide, 10);
  expect(begun()).toBe(14);
  const failure = await withTemporal(service, async ({ workflow }) => {
    const handle = workflow.getHandle('patient');
    const failed = await eventually('its task to be handed back', async () =>
      (await handle.fetchHistory()).events.find((event) => event.workflowTaskFailedEventAttributes),
    );
    await handle.terminate();
    return failed.workflowTaskFailedEventAttributes.failure;
  });
  expect(failure).toMatchObject({ applicationFailureInfo: { type: 'handed_over' } });
});

test('a cancel ends the running commands, and the queued ones never begin', async () => {
  await service.client.cancel(wide.id);
  expect(await wide.settled()).toMatchObject({ status: 'cancelled', gates: [], notices: [] });
  const claims = (await new Spool(join(service.home, 'spool')).folders(wide.id))
    .map(readSupervisor)
    .filter((claim) => typeof claim === 'object');
  expect(claims.map(({ job }) => isRunning(job))).toEqual(Array(14).fill(false));
  expect(begun()).toBe(14);
});

test('a call that Temporal sent to this worker, and that never arrived, is handed back before it times out', async () => {
  const run = await startTrial(service, [bash('a', `echo x >> ledger; ${hold()}`)]);
  await run.reached();
  await withTemporal(service, async ({ workflow, workflowService, connection, options: { namespace } }) => {
    const pending = async () => (await workflow.getHandle(run.id).describe()).raw.pendingActivities[0];
    const { activityId, lastWorkerIdentity: identity } = await pending();
    const poll = { namespace, identity, taskQueue: { name: (await service.client.get(run.id)).queue } };
    const failure = { applicationFailureInfo: { nextRetryDelay: { nanos: 1e6 } } };
    let polling, stolen;
    // Each failure has the call sent again, until a poll in the worker's name is the one to get it.
    await eventually('the poll to get the call', async () => {
      const { attempt, lastStartedTime } = await pending();
      if (stolen === attempt) return true;
      polling ??= connection
        .withDeadline(Date.now() + 60_000, () => workflowService.pollActivityTaskQueue(poll))
        .then((task) => ([stolen, polling] = [task.attempt, undefined]));
      await sleep(200);
      if (!lastStartedTime || !polling) return false;
      await workflowService.respondActivityTaskFailedById({
        namespace,
        workflowId: run.id,
        activityId,
        failure,
      });
    });
    const next = await eventually('the next attempt', async () => {
      const activity = await pending();
      return activity.attempt > stolen && activity;
    });
    expect(next.lastFailure.applicationFailureInfo.type).toBe('handed_over');
  });
  run.release();
  expect(await run.settled()).toMatchObject({ status: 'completed' });
  expect(run.lines()).toEqual(['x']);
});
