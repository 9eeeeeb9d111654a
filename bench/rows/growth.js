import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { startCountingModel } from '../counting-model.js';
import { interleave, load, megabytes, memoryBytes, range, ratio, show, timed } from '../measure.js';
import { calcChain } from '../plans.js';
import { startService } from '../service.js';

const MOST_GROWTH = 12;
const HEAP_PROBE = ['--expose-gc', `--import=${new URL('../heap-probe.js', import.meta.url).href}`];
const AT_ONCE = 10;

/** `measure(size)` gives the times and `bytes`, a number for each thing that may grow. */
async function tenfold(unit, size, measure) {
  const results = [];
  for (const each of [size, 10 * size]) {
    const result = await measure(each);
    const sizes = Object.entries(result.bytes).map(([what, bytes]) => `${what} ${megabytes(bytes)}`);
    show(`${each} ${unit}`, result, sizes.join(', '));
    results.push(result);
  }
  const [few, many] = results;
  for (const what in few.bytes) ratio(what, many.bytes[what] / few.bytes[what], MOST_GROWTH);
  return { few, many };
}

/** Each size has a service of its own, since a process does not give memory back. */
async function steps({ site, quick }) {
  const { few, many } = await tenfold('calc steps', quick ? 50 : 500, async (size) => {
    const service = await startService(site);
    await service.run(calcChain(20));
    const idle = memoryBytes(service.pid, 'VmRSS');
    const { value: run, ...times } = await timed(service.pids, () => service.run(calcChain(size)));
    assert.equal(run.output, size);
    const peak = memoryBytes(service.pid, 'VmHWM');
    const history = await service.historyBytes(run.id);
    await site.tidy();
    return { ...times, bytes: { history, 'peak memory': peak, 'memory above idle': peak - idle } };
  });
  ratio(`CPU ${(many.cpuMs / few.cpuMs).toFixed(2)}x, wall`, many.wallMs / few.wallMs, MOST_GROWTH);
}

function folderBytes(folder) {
  const sizes = readdirSync(folder, { recursive: true }).map((name) => statSync(join(folder, name)));
  return sizes.reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);
}

async function turns({ site, quick }) {
  let left;
  const model = await startCountingModel(() =>
    --left > 0
      ? { calls: [{ id: `c${left}`, name: 'calc', args: { expression: `${left} + 1` } }] }
      : { text: 'done' },
  );
  site.defer(model.close);
  const service = await startService(site, model.config);
  const store = join(service.home, 'store');
  async function talk(size) {
    left = size;
    const step = { id: 'agent', type: 'agent', prompt: 'Count down.', tools: ['calc'], maxTurns: size };
    const run = await service.run({ budget: { usd: 1000 }, steps: [step] });
    assert.equal(run.usage.modelCalls, size);
    return run;
  }
  await talk(2);
  await tenfold('agent turns', quick ? 4 : 20, async (size) => {
    const before = folderBytes(store);
    const { value: run, ...times } = await timed(service.pids, () => talk(size));
    return {
      ...times,
      bytes: { history: await service.historyBytes(run.id), store: folderBytes(store) - before },
    };
  });
}

/** Starts runs until `total` wait at a gate. */
async function park(service, from, total) {
  const plan = { steps: [{ id: 'gate', type: 'approval' }] };
  let next = from;
  async function work() {
    while (next++ < total) await service.client.start({ plan });
  }
  await Promise.all(range(AT_ONCE).map(work));
  while ((await service.temporal.workflow.count('BelayStatus = "waiting"')).count < total) await sleep(250);
}

/** What the main thread and the workflows' thread hold after a full collection. */
async function liveHeap({ pid, home }) {
  const reports = () =>
    readdirSync(home)
      .filter((name) => name.startsWith('heap-'))
      .sort();
  for (const name of reports()) rmSync(join(home, name));
  process.kill(pid, 'SIGUSR2');
  await sleep(3000);
  return reports()
    .map((name) => `${name.slice(5)} ${megabytes(Number(readFileSync(join(home, name), 'utf8')))}`)
    .join(', ');
}

/** Two services, so that the two inboxes can be asked in turn. */
async function gates({ site, quick }) {
  const total = quick ? 200 : 2000;
  const [few, many] = await Promise.all([startService(site), startService(site, {}, HEAP_PROBE)]);
  await park(few, 0, 20);
  let parked = 0;
  for (const count of [20, total / 4, total / 2, total]) {
    await park(many, parked, count);
    parked = count;
    const resident = megabytes(memoryBytes(many.pid, 'VmRSS'));
    console.log(`  ${count} runs wait: ${resident} resident, live heap ${await liveHeap(many)}, ${load()}`);
  }
  const inbox = (service) => async () =>
    assert.equal((await service.client.inbox({ limit: 20 })).items.length, 20);
  const sides = { 'inbox of 20': inbox(few), [`inbox of ${total}`]: inbox(many) };
  const [short, long] = Object.values(
    await interleave(sides, { rounds: 9, pids: [...few.pids, ...many.pids] }),
  );
  ratio('the first page of the inbox, wall', long.wallMs / short.wallMs, 3);
}

/** Adds up the numbers of its rounds, and waits for an approval in each of the rounds `stops`. */
function summingLoop(stops) {
  const steps = [
    { id: 'sum', type: 'value', expr: '(iteration == 1 ? 0 : previous) + iteration' },
    { id: 'stop', type: 'approval', deps: ['sum'], when: `iteration in ${JSON.stringify(stops)}` },
  ];
  const maxIterations = stops.at(-1);
  const until = `iteration == ${maxIterations}`;
  return { steps: [{ id: 'loop', type: 'group', steps, output: '{{sum}}', until, maxIterations }] };
}

/** The input of a run's latest execution, which is all that the one before it handed over. */
async function carriedBytes({ temporal }, workflowId) {
  const request = { namespace: 'default', execution: { workflowId }, maximumPageSize: 1 };
  const { history } = await temporal.workflowService.getWorkflowExecutionHistory(request);
  const { input, continuedExecutionRunId } = history.events[0].workflowExecutionStartedEventAttributes;
  assert.ok(continuedExecutionRunId, 'The run has not continued as new.');
  const { data } = input.payloads[0];
  assert.ok(JSON.parse(Buffer.from(data)).state, 'The state has grown so large that it went to the store.');
  return data.length;
}

/** Only Temporal is asked how far the loop is, so the API holds nothing of a round until `belay status` runs. */
async function rounds({ site, quick }) {
  const stops = quick ? [1000, 2000] : [1000, 10_000];
  const service = await startService(site, {}, HEAP_PROBE);
  const { client, temporal, pids, workspace: cwd, env } = service;
  const { id } = await client.start({ plan: summingLoop(stops) });
  const status = () => promisify(execFile)(process.execPath, [site.belay, 'status', id], { cwd, env });
  async function reachStop() {
    const handle = temporal.workflow.getHandle(id);
    for (; ; await sleep(1000)) {
      const { memo, closeTime } = await handle.describe();
      if (memo.summary.status === 'waiting') return;
      assert.equal(closeTime, undefined, 'The run has ended early.');
    }
  }
  const carried = [];
  for (const round of stops) {
    show(`up to round ${round}`, await timed(pids, reachStop));
    carried.push(await carriedBytes(service, id));
    const resident = megabytes(memoryBytes(service.pid, 'VmRSS'));
    console.log(
      `  ${carried.at(-1)} bytes carried, ${resident} resident, live heap ${await liveHeap(service)}`,
    );
    show('belay status, first', await timed(pids, status));
    await interleave({ 'belay status, again': status }, { rounds: 5, pids });
    const { gates, seq } = await client.get(id);
    console.log(`  with its ${seq} events read: live heap ${await liveHeap(service)}`);
    await client.decide(id, gates.at(-1).id, { decision: 'approve' });
  }
  const last = stops.at(-1);
  assert.equal((await client.get(id, { wait: '1m' })).output, (last * (last + 1)) / 2);
  ratio('bytes carried', carried[1] / carried[0], 1.1);
}

export const rows = { steps, turns, gates, rounds };
