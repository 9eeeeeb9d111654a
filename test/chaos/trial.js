import { existsSync } from 'node:fs';
import { loadavg } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { makeAimer } from './aim.js';
import { auditLedger, auditRun, readLedger } from './audit.js';
import { makeCluster } from './cluster.js';
import { auditCalls, startChaosModel } from './model.js';
import { recoveryMs } from './recovery.js';
import { filesIn, listOf } from './repository.js';
import { play, roundsOf, supervisorFinder } from './rounds.js';
import { killNow } from './site.js';
import { startSupply } from './supply.js';

/** A run that stands still this long, with every process up, counts as lost. */
const PATIENCE_MS = 120_000;
/** The next round waits for most of the runs that the last one hit, and for any that has stood still this long. */
const STRAGGLING_MS = 20_000;
const LINGER_MS = 5000;
const MISSES_IN_A_ROW = 10;

/** Kills until there have been `kills`, lets the runs end, and audits them. Leaves no process behind. */
export async function runTrial(site, { kills, seed, filesOnly, log, signal }) {
  const record = { violations: [], rounds: [], runs: 0, effects: 0, probes: 0, queued: 0, rollOvers: 0 };
  const violation = (kind, message) => {
    record.violations.push({ kind, message });
    log(`VIOLATION ${kind}: ${message}`);
  };
  async function within(ms, done) {
    for (const deadline = Date.now() + ms; !done() && Date.now() < deadline;)
      await sleep(50, null, { signal });
    return done();
  }

  const cluster = await makeCluster(site, { log, violation });
  const { parts } = cluster;
  const model = await startChaosModel(site, () => parts.worker.lastPid);
  const over = new AbortController();
  async function allUp(some = Object.values(parts)) {
    if (await within(PATIENCE_MS, () => some.every((part) => part.readyAtMs))) return;
    const down = some.filter((part) => !part.readyAtMs);
    throw new Error(down.map((part) => `${part.name} did not come up: ${part.lastWords}`).join('\n'));
  }

  try {
    parts.temporal.start();
    await allUp([parts.temporal]);
    for (const half of [parts.api, parts.worker]) half.start();
    await allUp();
    const { BelayClient } = await site.load('src/client/client.js');
    // With no patience the client leaves reconnecting to the supply, so its back-off is not in the timing.
    const client = new BelayClient({ ...cluster.endpoint, patienceMs: -1 });
    const supply = startSupply({
      client,
      secondPerson: new BelayClient({ ...cluster.endpoint, token: cluster.secondToken, patienceMs: -1 }),
      model,
      site,
      seed,
      filesOnly,
      violation,
      signal: AbortSignal.any([signal, over.signal]),
    });
    const findSupervisor = await supervisorFinder(site, supply, seed);
    const freeze = await makeAimer(site);

    let made = 0;
    let stragglers = [];
    const isStill = ({ run, outage }) => run.live && recoveryMs(run, outage) === undefined;
    const isOverdue = (each) => Date.now() - each.outage.restartAtMs > STRAGGLING_MS && isStill(each);
    for (const round of roundsOf(seed, { filesOnly })) {
      if (made >= kills || record.violations.length > 0) break;
      await within(PATIENCE_MS, () => round.aim || supply.live().length > 0);
      const outage = await play(round, { parts, findSupervisor, supply, freeze });
      // A run that waits for its key makes no progress of its own.
      const working = supply.live().filter((run) => run.events.at(-1)?.type !== 'run.queued');
      const hit = outage.restarted.length > 0 ? working.map((run) => ({ run, outage })) : [];
      stragglers = [...stragglers, ...hit].filter(isStill);
      await allUp();
      const goesOn = await within(
        PATIENCE_MS,
        () => 2 * hit.filter(isStill).length <= hit.length && !stragglers.some(isOverdue),
      );
      record.rounds.push({ ...outage, hit, load: loadavg()[0] });
      made += outage.kills.length;
      const who = outage.kills.map(({ name, starting }) => (starting ? `${name} (starting)` : name));
      if (outage.missed) log(`Missed: ${JSON.stringify(round.aim)}`);
      const where = outage.inside ? `, inside ${outage.inside}` : '';
      if (who.length > 0)
        log(`${made}/${kills} ${who.join(', ')}${where}: ${timesOf(hit).join(' ') || '-'} ms`);
      if (record.rounds.length - record.rounds.findLastIndex(({ missed }) => !missed) > MISSES_IN_A_ROW)
        violation('not_exercised', 'The aimed rounds keep missing.');
      if (!goesOn) break;
    }
    if (made < kills && record.violations.length === 0) violation('lost_run', 'A run stood still.');

    supply.close();
    await within(PATIENCE_MS, supply.drained);
    for (const run of supply.runs) await auditOne(run, { site, client, supply, record, violation, signal });
    const views = supply.runs.flatMap((run) => run.view ?? []);
    for (const [kind, message] of model.audit(views)) violation(kind, message);
    record.rollOvers = await cluster.countRollOvers();
    if (record.rollOvers === 0) violation('not_exercised', 'No run continued as new.');
    if (record.queued === 0 && !filesOnly) violation('not_exercised', 'No run waited for its key.');
    // A failed trial keeps its runs, to be looked at.
    if (record.violations.length === 0) {
      await supply.persist(() => client.prune({ olderThan: '1ms', force: true }));
      const work = join(site.home, 'work');
      const left = (existsSync(work) ? filesIn(work) : []).filter((path) => /^runs\/|\/objects\//.test(path));
      if (left.length > 0)
        violation('leftover_file', `After a prune, the work directory has ${listOf(left)}`);
    }

    await cluster.stop();
    await within(LINGER_MS, () => site.processes().length === 0);
    for (const { pid, program, cwd } of site.processes()) {
      violation('leftover_process', `${program} (pid ${pid}) still runs in ${cwd}`);
    }
  } catch (error) {
    violation('unfinished', signal.aborted ? 'The trial was interrupted.' : error.message);
  } finally {
    over.abort();
    await cluster.stop();
    await model.close();
    for (const { pid } of site.processes()) killNow(pid);
  }
  const rounds = record.rounds.map(({ hit, ...round }) => ({ ...round, timesMs: timesOf(hit) }));
  return { ...record, rounds, failedStarts: cluster.failedStarts() };
}

function timesOf(hit) {
  return hit.flatMap(({ run, outage }) => recoveryMs(run, outage) ?? []);
}

async function auditOne(run, { site, client, supply, record, violation, signal }) {
  const report = (problems) => {
    for (const [kind, message] of problems) violation(kind, `${run.id}: ${message}`);
  };
  const ledger = readLedger(site, run);
  record.runs++;
  record.effects += ledger.filter((line) => line.what === 'effect').length;
  record.probes += ledger.filter((line) => line.what === 'probe').length;
  if (run.events.some(({ type }) => type === 'run.queued')) record.queued++;
  report(auditLedger(run, ledger));

  const view = await supply.persist(() => client.get(run.id)).catch((error) => ({ error }));
  if (!view.endedAt) return report([['lost_run', view.error?.message ?? `it is still ${view.status}`]]);
  if (!run.done) report([['lost_run', 'what its owner asked for after its end was never done']]);
  run.view = view;
  report(auditCalls(run));
  const reread = [];
  const patience = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
  for await (const event of client.events(run.id, { signal: patience })) reread.push(event);
  report(auditRun(run, view, reread));
}
