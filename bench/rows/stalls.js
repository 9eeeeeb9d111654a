import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { compare, interleave, range, show, timed } from '../measure.js';
import { startService } from '../service.js';

const MOST_WAIT_MS = 250;
const PROBE_MS = 10;

function makeFiles(root, { files, perFolder, textOf }) {
  for (const n of range(files)) {
    const folder = join(root, `f${Math.floor(n / perFolder)}`);
    if (n % perFolder === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file${n}.js`), textOf(n));
  }
}

const toolStep = (tool, args) => ({ id: 'use', type: 'tool', tool, args });
const after = (command, step) => [
  { id: 'big', type: 'bash', command },
  { id: 'use', deps: ['big'], ...step },
];
const bash = (command, more) => ({ type: 'bash', command, ...more });
const ROWS = `seq 1500000 | sed 's/.*/{"id":&,"name":"row number &"},/;1s/^/[/;$s/,$/]/'`;
const PAIRS = 'steps.big.output.all(a, steps.big.output.exists_one(b, a == b))';

/** For each load, its steps and the type of error with which its run must end, if any. */
const loadsOf = (files) => ({
  'a quadratic condition, 5,000 numbers': [
    after('echo "[$(seq -s, 5000)]"', bash('true', { when: PAIRS })),
    'bad_condition',
  ],
  [`list_files, ${files} in one folder`]: [[toolStep('list_files', { path: 'many', offset: files })]],
  'the glob *a*a*a*a*a*a*b': [[toolStep('list_files', { path: 'long', glob: '*a*a*a*a*a*a*b' })]],
  '63 MB into stdin': [after('yes größer | head -c 63000000', bash('wc -c', { stdin: '{{big}}' }))],
  'one field of 60 MB of JSON': [after(ROWS, bash('echo {{big[7].name}}'))],
  'a value made of 60 MB of JSON': [after(ROWS, { type: 'value', expr: 'size(json(steps.big.output))' })],
  'a command of 1 MB': [[{ id: 'use', ...bash(': a b c;\n'.repeat(110_000)) }]],
  'calc with long fractions': [[toolStep('calc', { expression: `0${'+(3^600)^6/(7^350)^6*0'.repeat(80)}` })]],
});

/** Heartbeats and requests share the service's event loop, so the slowest answer shows how long either can wait. */
async function slowestAnswerMs(url, work) {
  let [isOver, slowest] = [false, 0];
  const ended = work().finally(() => (isOver = true));
  ended.catch(() => undefined);
  while (!isOver) {
    const start = performance.now();
    await (await fetch(`${url}/healthz`)).text();
    slowest = Math.max(slowest, performance.now() - start);
    await sleep(PROBE_MS);
  }
  await ended;
  return slowest;
}

async function stalls({ site, quick }) {
  const { workspace, client, url, pids, run } = await startService(site);
  const files = quick ? 10_000 : 100_000;
  makeFiles(join(workspace, 'many'), { files, perFolder: files, textOf: () => '' });
  mkdirSync(join(workspace, 'long'));
  for (const n of range(100)) writeFileSync(join(workspace, 'long', 'a'.repeat(150 + n)), '');
  // A fresh build saves its compiled code once, 8 s after its start. That is no part of any load.
  await slowestAnswerMs(url, () => run({ steps: [{ id: 'warm', ...bash('sleep 9') }] }));

  async function measure(name, work) {
    const result = await timed(pids, () => slowestAnswerMs(url, work));
    const verdict = `target ${MOST_WAIT_MS} ms: ${result.value < MOST_WAIT_MS ? 'met' : 'missed'}`;
    show(name, result, `slowest answer ${result.value.toFixed(0)} ms (${verdict})`);
  }
  for (const [name, [steps, failure]] of Object.entries(loadsOf(files))) {
    await measure(name, async () => {
      let view = await client.start({ plan: { steps } });
      while (view.status === 'running') view = await client.get(view.id, { wait: '1m' });
      assert.equal(view.error?.type, failure, view.error?.message);
    });
  }
  const chain = range(5000).map((n) => ({ id: `s${n}`, ...bash(n ? `echo {{s${n - 1}}} | wc` : 'ls') }));
  await measure('validating 5,000 steps', () => client.validate({ steps: chain }));
}

async function search({ site, quick }) {
  const { workspace, pids, run } = await startService(site);
  const files = quick ? 20_000 : 200_000;
  const textOf = (n) => `export const value${n} = ${n};\n`.repeat(40) + (n === files - 1 ? 'needle_7\n' : '');
  makeFiles(workspace, { files, perFolder: 50, textOf });
  for (const [pattern, ignoreCase] of [['needle_7'], ['(needle|pin)_[0-9]+', true]]) {
    console.log(`  ${pattern}${ignoreCase ? ', in any case,' : ''} in ${files} files`);
    const sides = {
      'grep -r': () => promisify(execFile)('grep', [ignoreCase ? '-rnEi' : '-rnE', pattern, workspace]),
      'a run with search': async () => {
        const { output } = await run({ steps: [toolStep('search', { pattern, ignoreCase })] });
        assert.equal(output.length, 1);
      },
    };
    compare(await interleave(sides, { rounds: 3, pids }), 'a run with search', 'grep -r', 3);
  }
}

export const rows = { stalls, search };
