import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isRunning } from '../../../src/platform/processes.js';
import { findTemporalCli } from '../../../src/service/temporal/cli.js';
import { bash } from '../../support/runs.js';
import { eventually, startService } from '../../support/service.js';
import { sharedOutage } from './outage.js';
import { gone, hold, startTrial } from './trial.js';

/** Long enough for the worker to find Temporal away, and for a result to be refused. */
const TEMPORAL_AWAY_MS = 5000;

const folder = mkdtempSync(join(tmpdir(), 'belay-test-'));
const barrier = join(folder, 'barrier');
let service;

beforeAll(async () => {
  // The service starts a dead Temporal again at once, so the test holds the new one back.
  const cli = await findTemporalCli({ env: process.env, log: () => {} });
  const wait = `while [ "$1" = server ] && [ -e '${barrier}' ]; do sleep 0.1; done`;
  writeFileSync(join(folder, 'temporal'), `#!/bin/sh\n${wait}\nexec '${cli}' "$@"\n`, { mode: 0o755 });
  service = await startService({
    temporal: 'embedded',
    env: { BELAY_TEMPORAL_CLI: join(folder, 'temporal') },
  });
});
afterAll(async () => {
  rmSync(barrier, { force: true });
  await service.stop();
  rmSync(folder, { recursive: true });
});

const temporalPid = () => JSON.parse(readFileSync(join(service.home, 'temporal.json'), 'utf8')).pid;

describe('when Temporal is killed and stays away', () => {
  nothingIsLost({
    async begin() {
      writeFileSync(barrier, '');
      process.kill(temporalPid(), 'SIGKILL');
    },
    async end() {
      await sleep(TEMPORAL_AWAY_MS);
      rmSync(barrier);
      await eventually('Temporal', async () => (await fetch(`${service.url}/readyz`)).ok);
    },
  });
});

describe('when the service gets SIGTERM', () => {
  // It exits while the commands are still held, so it waits for none of them.
  nothingIsLost({
    async begin() {
      const pids = [service.info().pid, temporalPid()];
      process.kill(pids[0], 'SIGTERM');
      await Promise.all(pids.map(gone));
      expect(existsSync(join(service.home, 'service.json'))).toBe(false);
    },
    end: () => service.restart(),
  });
});

function nothingIsLost(steps) {
  const across = sharedOutage(steps);
  const flow = [
    bash('a', `echo start >> ledger; ${hold()}; echo end >> ledger; echo 1`),
    bash('b', 'echo {{a}}2'),
  ];

  across('a long command goes on, and is not started again', async (outage) => {
    const run = await startTrial(service, flow);
    await run.reached();
    const { job } = await run.running();
    await outage();
    expect(isRunning(job)).toBe(true);
    run.release();
    expect(await run.settled()).toMatchObject({ status: 'completed', output: '12', gates: [] });
    expect(run.lines()).toEqual(['start', 'end']);
  });

  across('a command that ends meanwhile keeps its result', async (outage) => {
    const run = await startTrial(service, flow);
    await run.reached();
    const { supervisor } = await run.running();
    await outage(async () => {
      run.release();
      await gone(supervisor.pid);
    });
    expect(await run.settled()).toMatchObject({ status: 'completed', output: '12', gates: [] });
    expect(run.lines()).toEqual(['start', 'end']);
  });

  across('a parked run can be approved afterwards', async (outage) => {
    const run = await startTrial(service, [{ id: 'ask', type: 'approval', message: 'Go?' }]);
    await run.settled();
    await outage();
    await run.decide('approve');
    expect((await run.events()).at(-1)).toMatchObject({ type: 'run.completed' });
  });
}
