import { lstatSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../../platform/error-code.js';
import type { ProcessId } from '../../platform/processes.js';

/** Stands in the place of a supervisor's link, so that none can make one. */
const BLOCKED = 'blocked';

export interface Supervised {
  supervisor: ProcessId;
  job: ProcessId;
}

export interface Exit {
  status: number;
  why: 'ended' | 'timeout' | 'cancelled';
  /** The streams that could not be written to their end: the cap, or a full disk. */
  short: { out: boolean; err: boolean };
}

/** Who runs the folder's command, from the link `claim` that supervisor.sh leaves there. */
export function readSupervisor(folder: string): Supervised | typeof BLOCKED | undefined {
  const text = linkText(join(folder, 'claim'));
  if (text === undefined || text === BLOCKED) return text;
  const [pid, start = '', job, jobStart = ''] = text.split(' ');
  return { supervisor: { pid: Number(pid), start }, job: { pid: Number(job), start: jobStart } };
}

export function readExit(folder: string): Exit | undefined {
  const [status, why, out, err] = linkText(join(folder, 'exit'))?.split(' ') ?? [];
  if (status === undefined) return undefined;
  return {
    status: Number(status),
    why: why === 'timeout' || why === 'cancelled' ? why : 'ended',
    short: { out: out === '1', err: err === '1' },
  };
}

/** Makes sure that no supervisor starts here, unless one already has. */
export function block(folder: string): void {
  try {
    symlinkSync(BLOCKED, join(folder, 'claim'));
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}

function linkText(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** When the folder's command ended, if it has. */
export function endedAtMs(folder: string): number | undefined {
  return lstatSync(join(folder, 'exit'), { throwIfNoEntry: false })?.mtimeMs;
}
