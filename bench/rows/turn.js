import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startCountingModel } from '../counting-model.js';
import { compare, interleave, range } from '../measure.js';
import { startService } from '../service.js';

const FILES = 200;
const LINES = 100;

/** For each kind of turn: the nth call, and what its result must hold. */
const KINDS = {
  read_file: (n) => ({ name: 'read_file', args: { path: `src/f${n}.js` }, shows: `value${n}_${LINES - 1}` }),
  calc: (n) => ({ name: 'calc', args: { expression: `${n} + 1000` }, shows: `${n + 1000}` }),
  'a command that reads': (n) => ({
    name: 'bash',
    args: { command: `head -n 5 src/f${n}.js` },
    shows: `value${n}_4`,
  }),
  // Unlike 0.1.0, Belay takes snapshots around this one.
  'a command that writes': (n) => ({
    name: 'bash',
    args: { command: `echo ${n} $$ | tee out.txt` },
    shows: `${n} `,
  }),
};

/** A repository of source files of about 3 kB. */
function fill(workspace) {
  mkdirSync(join(workspace, 'src'));
  for (const n of range(FILES)) {
    const lines = range(LINES).map((line) => `export const value${n}_${line} = "${line}";\n`);
    writeFileSync(join(workspace, `src/f${n}.js`), lines.join(''));
  }
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com', ...args], {
      cwd: workspace,
    });
  git('init', '-q');
  git('add', '.');
  git('commit', '-qm', 'Start');
}

/** The model answers at once, so the time is Belay's own. `BENCH_TURN` picks the kinds whose name holds it. */
async function turn({ site, builds, quick }) {
  const turns = quick ? 15 : 50;
  let script;
  const model = await startCountingModel((body) => script(body));
  site.defer(model.close);
  const services = await Promise.all(builds.map((build) => startService(build, model.config)));
  for (const { workspace } of services) fill(workspace);

  async function talk(service, callOf, size) {
    let made = 0;
    script = ({ messages }) => {
      const result = messages.findLast(({ role }) => role === 'tool')?.content;
      if (made > 0) assert.ok(result.includes(callOf(made - 1).shows), result);
      return made + 1 < size ? { calls: [{ id: `c${made}`, ...callOf(made++) }] } : { text: 'done' };
    };
    const tools = ['read_file', 'write_file', 'search', 'bash', 'calc'];
    const step = { id: 'agent', type: 'agent', prompt: 'Look around.', tools, maxTurns: 2 * size };
    const run = await service.run({ budget: { usd: 1000 }, steps: [step] });
    assert.equal(run.usage.modelCalls, size);
  }

  const pids = services.flatMap((service) => service.pids);
  for (const [kind, callOf] of Object.entries(KINDS)) {
    if (!kind.includes(process.env.BENCH_TURN ?? '')) continue;
    console.log(`  An agent of ${turns} turns, each with ${kind}`);
    for (const service of services) await talk(service, callOf, 5);
    const sides = Object.fromEntries(services.map((one) => [one.name, () => talk(one, callOf, turns)]));
    const results = await interleave(sides, { rounds: quick ? 1 : 3, pids });
    for (const [name, { wallMs, cpuMs }] of Object.entries(results))
      console.log(
        `  ${name}, a turn: ${(wallMs / turns).toFixed(1)} ms, CPU ${(cpuMs / turns).toFixed(1)} ms`,
      );
    for (const { name } of builds.slice(1)) compare(results, site.name, name, 0.5);
  }
}

export const rows = { turn };
