import { once } from 'node:events';
import { isRunning, processStart } from '../../../src/platform/processes.js';
import { bash } from '../../support/runs.js';
import { eventually, startService } from '../../support/service.js';
import { withTemporal } from '../../support/temporal.js';
import { sharedOutage } from './outage.js';
import { gone, hold, startTrial } from './trial.js';

let service;
beforeAll(async () => (service = await startService()));
afterAll(() => service.stop());

const start = (steps) => startTrial(service, steps);
const APPEND_LATE = `echo start >> starts; ${hold()}; echo x >> ledger; echo done`;
const APPEND_EARLY = `echo start >> starts; echo x >> ledger; ${hold()}; echo done`;

describe('when the service is killed, and for a while only an API runs', () => {
  let api;
  const across = sharedOutage({
    async begin() {
      await service.kill();
      api = await service.serve({ BELAY_PORT: new URL(service.url).port }, ['api']);
    },
    async end() {
      api.child.kill('SIGKILL');
      await once(api.child, 'exit');
      await service.restart();
    },
  });

  for (const [when, command] of [
    ['before', APPEND_LATE],
    ['after', APPEND_EARLY],
  ]) {
    across(`a command that is ${when} its effect is joined, not started again`, async (outage) => {
      const run = await start([bash('a', command)]);
      await run.reached();
      await outage();
      await attempt(run, ({ attempt, lastStartedTime }) => attempt > 1 && lastStartedTime);
      run.release();
      expect(await run.settled()).toMatchObject({ status: 'completed', output: 'done', gates: [] });
      expect([run.lines('starts'), run.lines()]).toEqual([['start'], ['x']]);
    });
  }

  across('the result of a command that ends meanwhile is collected', async (outage) => {
    const run = await start([bash('a', APPEND_LATE), bash('b', 'echo {{a}} too')]);
    await run.reached();
    const { supervisor } = await run.running();
    await outage(async () => {
      run.release();
      await gone(supervisor.pid);
    });
    expect(await run.settled()).toMatchObject({ status: 'completed', output: 'done too', gates: [] });
    expect([run.lines('starts'), run.lines()]).toEqual([['start'], ['x']]);
  });

  describe('and the supervisor too', () => {
    async function orphan(run, outage) {
      await run.reached();
      const { supervisor, job } = await run.running();
      await outage(() => process.kill(supervisor.pid, 'SIGKILL'));
      await gone(job.pid);
      run.release();
    }
    const probe = 'test -s ledger';

    across('a probe that finds the effect settles it', async (outage) => {
      const run = await start([bash('a', APPEND_EARLY, { probe })]);
      await orphan(run, outage);
      expect(await run.settled()).toMatchObject({ status: 'completed', gates: [] });
      expect([run.lines('starts'), run.lines()]).toEqual([['start'], ['x']]);
    });

    across('a probe that finds no effect lets the command run again', async (outage) => {
      const run = await start([bash('a', APPEND_LATE, { probe })]);
      await orphan(run, outage);
      expect(await run.settled()).toMatchObject({ status: 'completed', output: 'done', gates: [] });
      expect([run.lines('starts'), run.lines()]).toEqual([['start', 'start'], ['x']]);
    });

    across('without a probe a person is asked', async (outage) => {
      const run = await start([bash('a', APPEND_EARLY)]);
      await orphan(run, outage);
      expect((await run.settled()).gates).toMatchObject([{ kind: 'doubt', status: 'open', expiresAt: null }]);
      expect(run.lines()).toEqual(['x']);
    });
  });

  across('a timeout ends its command with no worker alive', async (outage) => {
    await outage.lastCall();
    const run = await start([
      bash('a', `sleep 999 & echo $! > child; ${hold()}`, unboxed({ timeout: '4s' })),
    ]);
    await run.reached();
    await outage(async () => {
      await gone(Number(run.lines('child')[0]));
      expect((await service.client.get(run.id)).steps).toMatchObject([{ status: 'running' }]);
    });
    expect(await run.settled()).toMatchObject({ status: 'failed', error: { type: 'timeout' } });
  });

  for (const [when, moment] of [
    ['with no worker alive', () => {}],
    ['between two attempts', (run) => failAttempt(run)],
  ]) {
    across(`a cancel ${when} ends the command and undoes the rest`, async (outage) => {
      const run = await start([undoable('a'), bash('b', APPEND_LATE, { deps: ['a'] })]);
      await run.reached();
      const { job } = await run.running();
      await outage(async () => {
        await moment(run);
        expect((await service.client.cancel(run.id)).endedAt).toBeNull();
      });
      expect(await run.settled()).toMatchObject({ status: 'cancelled', gates: [] });
      expect(isRunning(job)).toBe(false);
      expect([run.lines('starts'), run.lines()]).toEqual([['start'], ['do a', 'undo a']]);
    });
  }

  for (const [ending, status, end] of [
    ['finishes', 'completed', (run) => run.release()],
    ['is cancelled', 'cancelled', (run) => service.client.cancel(run.id)],
  ]) {
    across(`a joined command that ${ending} leaves nothing in its process group`, async (outage) => {
      const run = await start([bash('a', `sleep 999 & echo $! > child; ${hold()}`, unboxed())]);
      await run.reached();
      await outage();
      const child = Number(run.lines('child')[0]);
      expect(processStart(child)).toBeDefined();
      await end(run);
      expect(await run.settled()).toMatchObject({ status });
      await gone(child);
    });
  }

  across('undo goes on where it was, and repeats nothing', async (outage) => {
    const slow = { deps: ['a'], undo: `echo undo b >> ledger; ${hold()}` };
    const steps = [undoable('a'), undoable('b', slow), undoable('c', { deps: ['b'] })];
    const run = await start([...steps, bash('d', 'exit 3', { deps: ['c'] })]);
    await run.reached();
    await outage();
    run.release();
    expect(await run.settled()).toMatchObject({ status: 'failed', stopReason: 'step_failed' });
    expect(run.lines()).toEqual(['do a', 'do b', 'do c', 'undo c', 'undo b', 'undo a']);
  });

  across('an approval given meanwhile is applied', async (outage) => {
    const run = await start([
      { id: 'ask', type: 'approval', message: 'Go?' },
      undoable('a', { deps: ['ask'] }),
    ]);
    await run.settled();
    await outage(async () => expect(await run.decide('approve')).toMatchObject({ applied: false }));
    await run.events();
    expect(await run.settled()).toMatchObject({ status: 'completed' });
    expect(run.lines()).toEqual(['do a']);
  });

  across('the command of a workflow that is terminated meanwhile is ended when noticed', async (outage) => {
    const run = await start([bash('a', APPEND_LATE)]);
    await run.reached();
    const { job } = await run.running();
    await outage(() => withTemporal(service, ({ workflow }) => workflow.getHandle(run.id).terminate()));
    expect(await run.settled()).toMatchObject({ status: 'cancelled' });
    await gone(job.pid);
    expect(run.lines()).toEqual([]);
  });
});

function undoable(id, fields = {}) {
  return bash(id, `echo do ${id} >> ledger`, { undo: `echo undo ${id} >> ledger`, ...fields });
}

/** In a sandbox, `$!` would not be a pid of this machine. */
function unboxed(fields = {}) {
  return { sandbox: false, ...fields };
}

function attempt(run, holds) {
  return withTemporal(service, ({ workflow }) =>
    eventually('another attempt', async () =>
      (await workflow.getHandle(run.id).describe()).raw.pendingActivities.some(holds),
    ),
  );
}

function failAttempt({ id: workflowId }) {
  return withTemporal(service, async ({ workflow, activity }) => {
    const [{ activityId }] = (await workflow.getHandle(workflowId).describe()).raw.pendingActivities;
    await activity.fail({ workflowId, activityId }, new Error('Its worker is gone.'));
  });
}
