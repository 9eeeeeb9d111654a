import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isRunning, type ProcessId, processStart, signalGroup } from '../../platform/processes.js';
import { poll } from '../../platform/waiting.js';
import { block, readExit, readSupervisor, type Supervised } from './marks.js';
import type { Spool } from './spool.js';

const GRACE_MS = 2000;
const POLL_MS = 25;

/** Ends whatever a run still has running on this machine. */
export async function endCommands(spool: Spool, run: string): Promise<void> {
  await Promise.all((await spool.folders(run)).map(endCommand));
}

/** Ends the folder's command, or keeps it from starting. */
export async function endCommand(folder: string): Promise<void> {
  block(folder);
  const supervised = readSupervisor(folder);
  if (typeof supervised !== 'object' || readExit(folder)) return;
  await (isRunning(supervised.supervisor) ? cancel(folder, supervised) : endRemains(supervised));
  await awaitEnd(supervised.supervisor);
}

/** Asks the command to stop, then makes it. Its supervisor records the end. */
export async function cancel(folder: string, { supervisor, job }: Supervised): Promise<void> {
  // On a full disk the exit status alone shows that the command was interrupted.
  await writeFile(join(folder, 'cancelled'), '').catch(() => undefined);
  signalGroupOf(job, 'SIGTERM');
  await awaitEnd(supervisor);
  signalGroupOf(job, 'SIGKILL');
}

/** Ends what a dead supervisor left behind, so that a probe or a repeat never meets a running copy. */
export async function endRemains({ supervisor, job }: Supervised): Promise<void> {
  signalGroupOf(job, 'SIGKILL');
  signalGroupOf(supervisor, 'SIGKILL');
  await awaitEnd(job);
}

/** A group outlives its leader, and its number is not reused meanwhile: another process there means it is gone. */
function signalGroupOf(leader: ProcessId, signal: NodeJS.Signals): void {
  const start = processStart(leader.pid);
  if (leader.pid > 1 && (start === undefined || start === leader.start)) signalGroup(leader.pid, signal);
}

async function awaitEnd(target: ProcessId): Promise<void> {
  await poll(() => !isRunning(target), { everyMs: POLL_MS, forMs: GRACE_MS });
}
