import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { orExit, say } from '../../scripts/checkout.js';
import { describe, summarise } from './report.js';
import { makeSite } from './site.js';
import { runTrial } from './trial.js';

const USAGE = 'Usage: npm run chaos -- [--kills N] [--seed S] [--files] [--json] [--dist FOLDER]';

function readOptions() {
  const { values } = parseArgs({
    options: {
      kills: { type: 'string', default: '200' },
      seed: { type: 'string', default: '1' },
      files: { type: 'boolean', default: false },
      json: { type: 'boolean', default: false },
      dist: { type: 'string' },
    },
  });
  if (!/^[1-9]\d*$/.test(values.kills))
    throw new Error(`--kills is "${values.kills}". Give a whole number from 1.`);
  const dist = values.dist && resolve(process.env.INIT_CWD ?? '.', values.dist);
  if (dist && !existsSync(join(dist, 'build-id'))) throw new Error(`${dist} is not a build of Belay.`);
  if (!existsSync('/proc/self/cwd') || spawnSync('flock', ['--version']).error) {
    throw new Error('The chaos trial needs Linux, with /proc and flock.');
  }
  return { ...values, kills: Number(values.kills), dist };
}

let options;
try {
  options = readOptions();
} catch (error) {
  say(`${error.message}\n${USAGE}`);
  process.exit(2);
}

const { kills, seed, files: filesOnly, json, dist } = options;
const site = await orExit(() => makeSite(dist));
const interrupt = new AbortController();
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupt.abort());

const startedAtMs = Date.now();
const record = await orExit(() =>
  runTrial(site, { kills, seed, filesOnly, log: say, signal: interrupt.signal }),
);
const summary = summarise(record, {
  seed,
  build: readFileSync(site.built('build-id'), 'utf8').trim(),
  seconds: Math.round((Date.now() - startedAtMs) / 1000),
});
console.log(json ? JSON.stringify(summary, null, 2) : describe(summary));
if (summary.passed) rmSync(site.root, { recursive: true, force: true });
else say(`The logs, ledgers and home are kept in ${site.root}`);
process.exitCode = summary.passed ? 0 : 1;
