import assert from 'node:assert/strict';
import { compare, eachBuild, interleave, range, show, timed } from '../measure.js';
import { langGraphSides } from '../peers/langgraph.js';
import { startBareTemporal } from '../peers/temporal.js';
import { bashChain, bashFan, calcChain, calcList } from '../plans.js';
import { startService } from '../service.js';

const BARE = 'bare Temporal';

function commands(title, fullSize, target, shapeOf) {
  return async ({ site, builds, quick }) => {
    const size = quick ? fullSize / 5 : fullSize;
    const { plan, workflow, steps, runs = 1 } = shapeOf(size);
    console.log(`  ${title.replace('N', size)}`);
    const services = await Promise.all(builds.map((build) => startService(build)));
    const bare = await startBareTemporal(site, services[0]);
    await Promise.all([...services.map((service) => service.run(bashChain(5))), bare('commandChain', 5)]);
    const many = (run) => () => Promise.all(range(runs).map(async () => assert.equal(await run(), 'done')));
    const sides = { [BARE]: many(() => bare(workflow, steps)) };
    for (const { name, run } of services) sides[name] = many(async () => (await run(plan(steps))).output);
    const pids = services.flatMap((service) => service.pids);
    const results = await interleave(sides, { rounds: quick ? 1 : 3, pids });
    for (const { name } of builds) compare(results, name, BARE, name === site.name ? target : undefined);
  };
}

async function calc({ site, builds, quick }) {
  const steps = quick ? 20 : 100;
  console.log(`  A chain of ${steps} calc steps`);
  const services = await Promise.all(builds.map((build) => startService(build)));
  const bare = await startBareTemporal(site, services[0]);
  const counters = {
    ...Object.fromEntries(
      services.map(({ name, run }) => [name, async () => (await run(calcChain(steps))).output]),
    ),
    [BARE]: () => bare('countRegular', steps),
    [`${BARE}, local activities`]: () => bare('countLocal', steps),
    ...(await langGraphSides(site, steps)),
  };
  const sides = Object.fromEntries(
    Object.entries(counters).map(([name, count]) => [name, async () => assert.equal(await count(), steps)]),
  );
  for (const warmUp of Object.values(sides)) await warmUp();
  const pids = services.flatMap((service) => service.pids);
  const results = await interleave(sides, { rounds: quick ? 1 : 5, pids });
  const targets = { [BARE]: 0.35, 'LangGraph, flat graph': 1.5 };
  for (const name of Object.keys(sides).slice(1)) compare(results, 'Belay', name, targets[name]);
}

/** One run on each build, since 0.1.0 needs two minutes for it. */
async function items({ builds, quick }) {
  const count = quick ? 500 : 5000;
  console.log(`  A forEach of ${count} calc items`);
  async function measure(site) {
    const service = await startService(site);
    await service.run(calcList(20));
    const { value: run, ...times } = await timed(service.pids, () => service.run(calcList(count)));
    assert.deepEqual(
      await service.client.output(run.id),
      range(count).map((n) => 2 * n),
    );
    show(site.name, times);
    return { CPU: times.cpuMs, wall: times.wallMs };
  }
  await eachBuild(builds, measure, { CPU: 0.1 });
}

const chain = { plan: bashChain, workflow: 'commandChain' };

export const rows = {
  chain: commands('A chain of N bash steps', 100, 1.15, (steps) => ({ ...chain, steps })),
  fan: commands('N bash steps at once', 200, 1.25, (steps) => ({
    plan: bashFan,
    workflow: 'commandFan',
    steps,
  })),
  runs: commands('N runs at once, of 5 bash steps each', 100, 1.25, (runs) => ({ ...chain, steps: 5, runs })),
  calc,
  items,
};
