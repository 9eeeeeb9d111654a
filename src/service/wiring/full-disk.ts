import type { Runs } from '../../api/runs/contract.js';
import { repeat } from '../../platform/waiting.js';
import { diskFault, fullDiskError, keepReserve, refuseFullDisk, spendReserve } from '../home/disk.js';
import type { Setup } from './setup.js';

const WATCH_MS = 5000;

/** While the home's disk is full, the service is not ready and takes no new work, and its live runs say why they wait. */
export function mindingDisk(home: string, runs: Runs): Runs {
  const withRoom =
    <Args extends unknown[], Result>(act: (...args: Args) => Promise<Result>) =>
    async (...args: Args): Promise<Result> => {
      refuseFullDisk(home);
      return act(...args);
    };
  return {
    ...runs,
    start: withRoom(runs.start.bind(runs)),
    retry: withRoom(runs.retry.bind(runs)),
    fork: withRoom(runs.fork.bind(runs)),
    ready: async () => !diskFault(home) && runs.ready(),
    async get(id, options) {
      const run = await runs.get(id, options);
      const fault = run.endedAt === null ? fullDiskError(home) : undefined;
      return fault ? { ...run, notices: [{ type: 'disk_full', message: fault.message }] } : run;
    },
    prune(request) {
      spendReserve(home);
      return runs.prune(request);
    },
  };
}

/** Keeps the reserve, and logs when the disk fills up and when it has room again. */
export async function watchDisk({ home, log, lifetime: { signal } }: Setup): Promise<void> {
  let wasFull = false;
  async function look(): Promise<void> {
    await keepReserve(home);
    const fault = fullDiskError(home);
    if (wasFull !== (fault !== undefined)) log(fault?.message ?? "The home's disk has room again.");
    wasFull = fault !== undefined;
  }
  await repeat(look, { everyMs: WATCH_MS, signal, ref: false });
}
