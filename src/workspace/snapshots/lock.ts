// One lock for all who share a folder. Whether a holder lives is asked of the system where it is a process that
// this one can see. Any other, in another container or on another machine, shows it by touching its file.
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { tryLock } from '../../platform/folder-lock.js';
import { bootId, identify, isRunning } from '../../platform/processes.js';
import { poll } from '../../platform/waiting.js';

const POLL_MS = 25;
const HEARTBEAT_MS = 1000;
const LAPSE_MS = 20_000;
/** A watcher that was held up has not seen anybody's silence, so a long gap between looks counts as this. */
const LONGEST_GAP_MS = 1000;
const PID_NAMESPACE = '/proc/self/ns/pid';

/** `space` names the set of processes in which `pid` has its meaning. */
const holderSchema = z.object({ pid: z.int(), start: z.string(), space: z.string() });
type Holder = z.infer<typeof holderSchema>;

const queues = new Map<string, Promise<unknown>>();
let self: Holder | undefined;

/** Callers in one process take their turns in order. */
export function withLock<T>(lock: string, work: () => Promise<T>, lapseMs = LAPSE_MS): Promise<T> {
  const result = (queues.get(lock) ?? Promise.resolve()).then(() => hold(lock, work, lapseMs));
  const turn: Promise<unknown> = result
    .catch(() => undefined)
    .then(() => queues.get(lock) === turn && queues.delete(lock));
  queues.set(lock, turn);
  return result;
}

async function hold<T>(lock: string, work: () => Promise<T>, lapseMs: number): Promise<T> {
  self ??= {
    ...identify(process.pid),
    space: `${bootId()} ${existsSync(PID_NAMESPACE) ? readlinkSync(PID_NAMESPACE) : ''}`,
  };
  const own = { name: randomUUID(), text: JSON.stringify(self) };
  const lives = watchHolders(self.space, lapseMs);
  const { release } = await poll(
    () => {
      const attempt = tryLock(lock, own, (file) => lives(file) || undefined);
      return attempt.kind === 'taken' && attempt;
    },
    { everyMs: POLL_MS },
  );
  const heartbeat = setInterval(() => {
    utimes(join(lock, own.name), new Date(), new Date()).catch(() => undefined);
  }, HEARTBEAT_MS);
  try {
    return await work();
  } finally {
    clearInterval(heartbeat);
    release();
  }
}

/** Silence is timed by the watcher's clock alone, so the clocks of two machines need not agree. */
function watchHolders(space: string, lapseMs: number): (file: string) => boolean {
  let last = { heartbeat: '', atMs: 0, silentMs: 0 };
  return (file) => {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return false;
    const holder = readHolder(file);
    if (holder?.space === space) return isRunning(holder);
    const heartbeat = `${file} ${stats.mtimeMs}`;
    const atMs = performance.now();
    const gapMs = Math.min(atMs - last.atMs, LONGEST_GAP_MS);
    last = { heartbeat, atMs, silentMs: heartbeat === last.heartbeat ? last.silentMs + gapMs : 0 };
    return last.silentMs < lapseMs;
  };
}

function readHolder(file: string): Holder | undefined {
  try {
    return holderSchema.parse(JSON.parse(readFileSync(file, 'utf8')));
  } catch {
    // It has just been released, or a power cut has left it empty.
    return undefined;
  }
}
