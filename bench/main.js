// Measures Belay against its baselines. docs/performance.md gives the method.
import { existsSync, readdirSync } from 'node:fs';
import { availableParallelism, constants, cpus } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { orExit, say } from '../scripts/checkout.js';
import { NotMeasured } from './measure.js';
import { makeSite } from './site.js';

const USAGE =
  'Usage: npm run bench -- [DATA_DIR] [--only NAME]... [--quick] [--dist FOLDER] [--beside FOLDER]';

/**
 * Each module in rows/ exports `rows`: for each name, an async function of `{ site, builds, data, quick }`.
 * `builds` has `site`, and after it the site of `--beside`, for the rows that compare two builds.
 * A row with `onRequest` runs only when `--only` names it.
 */
async function loadRows() {
  const files = readdirSync(join(import.meta.dirname, 'rows')).filter((name) => name.endsWith('.js'));
  const modules = await Promise.all(files.map((name) => import(`./rows/${name}`)));
  return Object.assign({}, ...modules.map(({ rows }) => rows));
}

function readOptions(rows) {
  const known = Object.keys(rows);
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      only: { type: 'string', multiple: true },
      quick: { type: 'boolean', default: false },
      dist: { type: 'string' },
      beside: { type: 'string' },
    },
  });
  if (positionals.length > 1) throw new Error('Give one data folder at most.');
  const [data, dist, beside] = [positionals[0], values.dist, values.beside].map(
    (path) => path && resolve(process.env.INIT_CWD ?? '.', path),
  );
  if (data && !existsSync(data)) throw new Error(`The data folder ${data} does not exist.`);
  const noBuild = [dist, beside].find((folder) => folder && !existsSync(join(folder, 'build-id')));
  if (noBuild) throw new Error(`${noBuild} is not a build of Belay.`);
  const names =
    values.only?.flatMap((list) => list.split(',')) ?? known.filter((name) => !rows[name].onRequest);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`There is no row "${unknown}". The rows: ${known.join(', ')}.`);
  if (!existsSync('/proc/self/stat')) throw new Error('The benchmark needs Linux, with /proc.');
  return { data, dist, beside, names, quick: values.quick };
}

const rows = await loadRows();
let options;
try {
  options = readOptions(rows);
} catch (error) {
  say(`${error.message}\n${USAGE}`);
  process.exit(2);
}

const { data, dist, beside, names, quick } = options;
const site = await orExit(() => makeSite('Belay', dist));
const builds = beside ? [site, await orExit(() => makeSite('the other build', beside))] : [site];
const onAll = (act) => Promise.all(builds.map((build) => build[act]()));
let leaving;
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  process.on(signal, () => {
    leaving ??= onAll('remove').finally(() => process.exit(128 + constants.signals[signal]));
  });
}
console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.version}`);
if (quick) console.log('With --quick the work is smaller than the targets mean.');

for (const name of names) {
  console.log(`\n[${name}]`);
  try {
    await rows[name]({ site, builds, data, quick });
  } catch (error) {
    await leaving;
    console.log(`  not measured: ${error instanceof NotMeasured ? error.message : error.stack}`);
    if (!(error instanceof NotMeasured)) process.exitCode = 1;
  }
  await onAll('tidy');
  await leaving;
}
await onAll('remove');
process.exit();
