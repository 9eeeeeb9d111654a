import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { compare, interleave, show, timed } from '../measure.js';
import { calcChain, bashChain } from '../plans.js';
import { makeWorkspace, recordOf, startService } from '../service.js';

const GOAL = 'Compute average of [1,2,3,4]';
/** A service saves what V8 has compiled when it is 8 s old. */
const UNTIL_CACHED_MS = 9000;

async function cli({ site, quick }) {
  const cwd = site.folder('cli');
  const yaml = (plan) => `steps:\n${plan.steps.map((step) => `  - ${JSON.stringify(step)}\n`).join('')}`;
  writeFileSync(join(cwd, 'bash.yaml'), yaml(bashChain(5)));
  writeFileSync(join(cwd, 'calc.yaml'), yaml(calcChain(5)));
  const env = { PATH: process.env.PATH, HOME: cwd };
  const node = (args) => () => promisify(execFile)(process.execPath, args, { cwd, env });
  const sides = {
    'node -e 0': node(['-e', '0']),
    'belay --help': node([site.belay, '--help']),
    'belay validate, bash steps': node([site.belay, 'validate', 'bash.yaml']),
    'belay validate, calc steps': node([site.belay, 'validate', 'calc.yaml']),
  };
  const results = await interleave(sides, { rounds: quick ? 3 : 11 });
  for (const name of Object.keys(sides).slice(1)) compare(results, name, 'node -e 0', 4);
}

async function serve({ site }) {
  const pids = [];
  show(
    'belay serve, on a fresh home',
    await timed(pids, async () => pids.push(...(await startService(site)).pids)),
  );
}

/** A home whose service is started by `belay run`. Its processes are added to `pids`, since they are detached. */
async function openHome(site, pids) {
  const { workspace: cwd, home, env } = await makeWorkspace(site);
  const belay = (...args) => promisify(execFile)(process.execPath, [site.belay, ...args], { cwd, env });
  const stop = () => belay('stop');
  site.defer(stop);
  async function run() {
    assert.match((await belay('run', GOAL)).stdout, /^2\.5$/m);
    pids.push(...['service.json', 'temporal.json'].map((name) => recordOf(home, name).pid));
  }
  return { run, stop };
}

async function goal({ builds, quick }) {
  const pids = [];
  const openHomes = () => Promise.all(builds.map((site) => openHome(site, pids)));
  async function measure(what, act, options, target) {
    const names = builds.map(({ name }) => `${name}, ${what}`);
    const sides = Object.fromEntries(names.map((name, build) => [name, () => act(build)]));
    const results = await interleave(sides, { pids, ...options });
    if (names.length > 1) compare(results, ...names, target);
  }
  const used = await openHomes();
  await measure('first start', (build) => used[build].run(), { rounds: 1 });
  await sleep(UNTIL_CACHED_MS);
  await measure('warm', (build) => used[build].run(), { rounds: quick ? 5 : 11 }, 0.6);
  await Promise.all(used.map(({ stop }) => stop()));
  pids.length = 0;

  let home;
  async function stopHome() {
    await home.stop();
    pids.length = 0;
  }
  const cold = { rounds: quick ? 1 : 5, after: stopHome };
  await measure('cold, used home', (build) => (home = used[build]).run(), cold, 0.6);
  const runAfresh = async (build) => (home = await openHome(builds[build], pids)).run();
  await measure('cold, fresh home', runAfresh, cold, 0.6);
}

export const rows = { cli, serve, goal };
