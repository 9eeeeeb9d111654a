import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { eachBuild, median, range, ratio, show, timed } from '../measure.js';
import { bashChain, COMMAND } from '../plans.js';
import { startService } from '../service.js';

const NO_LIMIT = { BELAY_MAX_COMMANDS: '100000' };
const QUIET_MS = 45_000;

const fanOut = (size, command) => ({
  maxParallel: size,
  steps: [{ id: 'each', type: 'bash', forEach: range(size), command }],
});

async function until(holds) {
  while (!(await holds())) await sleep(50);
}

async function ended({ client }, id) {
  for (;;) {
    const run = await client.get(id, { wait: '1m' });
    if (run.endedAt) return run;
  }
}

/** The time spent asleep is longer than the pause between two heartbeats. */
function asleep(runs, fullSize) {
  return async ({ site, quick }) => {
    const size = quick ? fullSize / 5 : fullSize;
    const service = await startService(site, {}, [], NO_LIMIT);
    const { client, pids, workspace } = service;
    const plan = fanOut(size, 'true > "$BELAY_RUN-{{item}}.began"; exec sleep 600');
    let ids;
    const began = () => readdirSync(workspace).filter((name) => name.endsWith('.began')).length;
    async function begin() {
      ids = await Promise.all(range(runs).map(async () => (await client.start({ plan })).id));
      await until(() => began() === runs * size);
    }
    show(`${runs} × ${size} commands begin`, await timed(pids, begin));
    await sleep(5000);
    const quiet = await timed(pids, () => sleep(quick ? QUIET_MS / 5 : QUIET_MS));
    show('they sleep', quiet);
    ratio('cores', quiet.cpuMs / quiet.wallMs, 0.1);
    async function cancel(id) {
      await client.cancel(id);
      assert.equal((await ended(service, id)).status, 'cancelled');
    }
    const ending = await timed(pids, () => Promise.all(ids.map(cancel)));
    show('a cancel ends them', ending);
    ratio('of 15 s', ending.wallMs / 15_000, 1);
  };
}

/** One-step runs follow each other, half a second apart, from the fan-out's start to its end. */
async function fairness({ builds, quick }) {
  const size = quick ? 400 : 2000;
  await eachBuild(builds, async (site) => {
    const service = await startService(site);
    async function timeOne() {
      const startMs = performance.now();
      await service.run(bashChain(1));
      return performance.now() - startMs;
    }
    await service.run(bashChain(20));
    const [quiet, beside] = [[], []];
    for (; quiet.length < 11; await sleep(100)) quiet.push(await timeOne());
    let over = false;
    const fan = timed(service.pids, () => service.run(fanOut(size, COMMAND))).finally(() => (over = true));
    for (await sleep(500); !over; await sleep(500)) beside.push(await timeOne());
    show(`${site.name}, a fan-out of ${size}`, await fan);
    const [calm, usual, worst] = [median(quiet), median(beside), Math.max(...beside)];
    console.log(
      `  One step: ${calm.toFixed(0)} ms alone, ${usual.toFixed(0)} beside it, worst of ${beside.length} ${worst.toFixed(0)}`,
    );
    ratio('beside it / alone', usual / calm, 4);
    return { 'one step beside it': usual };
  });
}

/** The command ends while the service is dead, so all the time from "ready" to its step's end is Belay's. */
async function recovery({ builds, quick }) {
  await eachBuild(builds, async (site) => {
    const service = await startService(site);
    const [fromReady, fromLaunch] = [[], []];
    for (const round of range(quick ? 3 : 9)) {
      const command = `true > began-${round}; until [ -e go-${round} ]; do sleep 0.05; done`;
      const { id } = await service.client.start({ plan: { steps: [{ id: 'a', type: 'bash', command }] } });
      await until(() => readdirSync(service.workspace).includes(`began-${round}`));
      await sleep(500 + 150 * round);
      await service.kill();
      writeFileSync(join(service.workspace, `go-${round}`), '');
      const launchMs = Date.now();
      await service.restart();
      const readyMs = Date.now();
      assert.equal((await ended(service, id)).status, 'completed');
      fromReady.push(Date.now() - readyMs);
      fromLaunch.push(Date.now() - launchMs);
    }
    console.log(
      `  ${site.name}: the run has completed ${median(fromReady)} ms after "ready" (${fromReady.join(' ')}), ${median(fromLaunch)} after the launch`,
    );
    ratio('of 0.5 s', median(fromReady) / 500, 1);
    return { 'from ready': median(fromReady), 'from the launch': median(fromLaunch) };
  });
}

export const rows = { asleep: asleep(1, 1000), 'asleep-runs': asleep(20, 50), fairness, recovery };
