// When a worker looks for activities that nobody is running: after it finds another worker lost,
// after its own connection to Temporal has broken, and now and then, since a busy server can lose a task on its way.
import type { Client } from '@temporalio/client';
import type { Attempts } from '../../../activities/attempts.js';
import { sweep } from '../../../activities/hand-back.js';
import type { LostWorker, WorkerLease } from '../../platform/journal/workers.js';
import { repeat } from '../../platform/waiting.js';
import type { CommandQueue } from '../../worker/calls/command-queue.js';
import type { WatchedConnection } from '../temporal/connection.js';

const ROUND_MS = 1000;
const FIRST_PAUSE_MS = 1500;
/**
 * The pauses between sweeps double. Temporal's list of workflows lags, so one sweep is not enough,
 * and for a minute it goes on answering the polls of a worker that has fallen silent.
 */
const SWEEPS = { dead: 3, silent: 7 };

/** The pause between routine sweeps keeps them to a fiftieth of the time, however many runs there are. */
const ROUTINE = { leastMs: 10_000, mostMs: 300_000, timesItsLength: 50 };

interface RecoveryOptions {
  client: Client;
  connection: WatchedConnection;
  queue: string;
  lease: WorkerLease;
  attempts: Attempts;
  commands: CommandQueue;
}

interface Case {
  worker: LostWorker;
  sweeps: number;
  dueAtMs: number;
}

/** Returns once the lease is taken, if the store answers, and goes on until `signal`. */
export async function startRecovery(options: RecoveryOptions, signal: AbortSignal): Promise<void> {
  const { client, connection, queue, lease, attempts, commands } = options;
  const cases = new Map<string, Case>();
  let sweeping: Promise<void> | undefined;
  let routineAtMs = performance.now() + ROUTINE.leastMs;

  function open(worker: LostWorker): void {
    cases.set(worker.identity, { worker, sweeps: 0, dueAtMs: 0 });
  }

  async function sweepFor(due: Case[]): Promise<void> {
    const lost = new Set(due.map(({ worker }) => worker.identity));
    if (lost.delete(lease.identity)) attempts.doubtResults();
    const startMs = performance.now();
    routineAtMs = startMs + ROUTINE.leastMs;
    await sweep(client, queue, {
      lost,
      isAbandoned: attempts.lacks,
      prepare: (run) => commands.countRunning(run),
    });
    const pauseMs = Math.max(ROUTINE.leastMs, ROUTINE.timesItsLength * (performance.now() - startMs));
    routineAtMs =
      startMs + (attempts.missedAtMs >= startMs ? FIRST_PAUSE_MS : Math.min(pauseMs, ROUTINE.mostMs));
    for (const each of due) {
      const { identity, dead } = each.worker;
      each.dueAtMs = performance.now() + FIRST_PAUSE_MS * 2 ** each.sweeps++;
      if (each.sweeps < (dead ? SWEEPS.dead : SWEEPS.silent) || cases.get(identity) !== each) continue;
      await each.worker.forget();
      cases.delete(identity);
    }
  }

  async function round(): Promise<void> {
    const lost = await lease.renew(commands.backlog()).catch(() => undefined);
    for (const worker of lost ?? []) if (!cases.has(worker.identity)) open(worker);
    const suspects = new Set([lease.identity, ...(lost ?? []).map(({ identity }) => identity)]);
    const due = [...cases.values()].filter(({ worker, dueAtMs }) => {
      if (lost && !suspects.has(worker.identity)) cases.delete(worker.identity);
      return suspects.has(worker.identity) && dueAtMs <= performance.now();
    });
    // A sweep that fails is made again in the next round.
    if (due.length === 0 && performance.now() < routineAtMs) return;
    sweeping ??= Promise.allSettled([sweepFor(due)]).then(() => (sweeping = undefined));
  }

  connection.onBreak(
    () => open({ identity: lease.identity, dead: true, forget: () => Promise.resolve() }),
    signal,
  );
  await round();
  void repeat(round, { everyMs: ROUND_MS, signal, ref: false });
  void attempts.watch(signal);
}
