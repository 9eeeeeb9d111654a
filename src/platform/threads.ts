// Work whose cost a user or a model decides moves to another thread, which can be stopped at any point.
// Threads start when they are needed and end when they are idle. thread.ts is their side.
import { on } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Worker, workerData } from 'node:worker_threads';
import { LIMITS } from '../core/limits.js';
import { Meter, NotQuick } from '../core/plan/condition-cost.js';
import { CallFailure } from '../core/run/call.js';
import { hasCode } from './error-code.js';
import { type Job, type Lent, movable, type Report, settle, unpack } from './thread-messages.js';

const ENTRY = new URL('thread.js', import.meta.url);
const OWN_THREAD = 'belay';
const SLICE_MS = 10;
const IDLE_MS = 30_000;
/** A thread keeps its garbage while it is idle, so one that has grown past this ends with its job. */
const KEPT_BYTES = 128 * 2 ** 20;
/** Up to this much text is read, parsed and copied in a few milliseconds. */
export const QUICK_BYTES = 256 * 1024;

/** The latest comes last. Each has the timer that ends it. */
const idle = new Map<Worker, NodeJS.Timeout>();

interface Options {
  /** The subject of the error at a limit, such as "The condition". */
  what: string;
  /** Its caller's signal always has a timeout, so it needs none of its own. */
  untimed?: boolean;
}

/** In `threaded` work that is still on the event loop: gives that up, to begin again on a thread. */
export function needThread(): void {
  if (workerData !== OWN_THREAD) throw new NotQuick();
}

/** For conditions in `threaded` work. On the event loop it soon runs out, and then acts as `needThread` does. */
export function meterHere(): Meter {
  return new Meter({ isQuick: workerData !== OWN_THREAD });
}

/** For a long loop of short steps, which needs no thread. Awaited at each step, it lets other work in now and then. */
export function pacer(): () => Promise<void> {
  let sinceMs = performance.now();
  return async () => {
    if (performance.now() - sinceMs < SLICE_MS) return;
    await nextTurn();
    sinceMs = performance.now();
  };
}

/**
 * Wraps a function that its module exports: `threaded(import.meta.url, { name }, …)`. It is called here first, so
 * small work pays for no thread. If it calls `needThread`, it is called afresh on one, and an abort stops that.
 * Arguments and results are copied, except that an argument made of functions is lent: they run here, and the
 * thread gets each one's settled result, never a promise.
 * Each function has its own queue, so one kind of work delays no other.
 */
export function threaded<A extends unknown[], R>(
  module: string,
  named: Record<string, (...args: A) => R>,
  options: Options,
): (signal: AbortSignal | undefined, ...args: A) => Promise<Awaited<R>> {
  const [[name, work] = ['', undefined]] = Object.entries(named);
  const waiting = new Set<() => void>();
  let running = 0;

  function takeTurn(signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        waiting.delete(enter);
        reject(cancelled());
      };
      const enter = (): void => {
        waiting.delete(enter);
        signal?.removeEventListener('abort', leave);
        running++;
        resolve();
      };
      if (signal?.aborted) return leave();
      if (running < LIMITS.threads) return enter();
      waiting.add(enter);
      signal?.addEventListener('abort', leave, { once: true });
    });
  }

  return async (signal, ...args): Promise<Awaited<R>> => {
    try {
      if (work) return await work(...args);
    } catch (error) {
      if (!(error instanceof NotQuick)) throw error;
    }
    await takeTurn(signal);
    try {
      // The thread has called the same function, so this is its result.
      return (await runJob({ module, name }, args, { ...options, signal })) as Awaited<R>;
    } finally {
      running--;
      const [next] = waiting;
      next?.();
    }
  };
}

async function runJob(
  target: Pick<Job, 'module' | 'name'>,
  args: unknown[],
  { what, untimed, signal }: Options & { signal?: AbortSignal },
): Promise<unknown> {
  const thread = takeThread();
  const pastLimit = (limit: string): Error =>
    new CallFailure('limit_exceeded', `${what} needs more than the limit of ${limit}.`);
  const late = (): boolean => thread.emit('error', pastLimit(`${LIMITS.threadSeconds} s`));
  const timer = untimed ? undefined : setTimeout(late, LIMITS.threadSeconds * 1000);
  let isReusable = false;
  try {
    const lent = args.map((arg) => (isLent(arg) ? arg : undefined));
    const job: Job = {
      ...target,
      args: args.map((arg, at) => (lent[at] ? undefined : arg)),
      lent: lent.map((each) => each && Object.keys(each)),
      answered: new Int32Array(new SharedArrayBuffer(4)),
    };
    thread.postMessage(job);
    const reports: AsyncIterable<Report[]> = on(thread, 'message', { signal });
    for await (const [report] of reports) {
      if (report?.kind === 'call') {
        const { at, key } = report;
        // A port hands over a thousand messages in a row, so quick answers would keep all else waiting.
        await nextTurn();
        const answer = await settle(() => lent[at]?.[key]?.(...report.args));
        thread.postMessage(answer, movable(answer));
        Atomics.store(job.answered, 0, 1);
        Atomics.notify(job.answered, 0);
      } else if (report) {
        isReusable = report.heldBytes < KEPT_BYTES;
        return unpack(report);
      }
    }
    return undefined;
  } catch (error) {
    if (signal?.aborted) throw cancelled();
    throw hasCode(error, 'ERR_WORKER_OUT_OF_MEMORY')
      ? pastLimit(`${LIMITS.threadMegabytes} MB of memory`)
      : error;
  } finally {
    clearTimeout(timer);
    if (isReusable && idle.size < LIMITS.threads) rest(thread);
    else void thread.terminate();
  }
}

function cancelled(): Error {
  return new CallFailure('cancelled', 'The call was cancelled.');
}

function isLent(arg: unknown): arg is Lent {
  if (typeof arg !== 'object' || arg === null || Array.isArray(arg) || ArrayBuffer.isView(arg)) return false;
  const values = Object.values(arg);
  return values.length > 0 && values.every((value) => typeof value === 'function');
}

function takeThread(): Worker {
  const rested = [...idle.keys()].at(-1);
  if (rested) {
    clearTimeout(idle.get(rested));
    idle.delete(rested);
    rested.ref();
    return rested;
  }
  const resourceLimits = { maxOldGenerationSizeMb: LIMITS.threadMegabytes };
  const thread = new Worker(ENTRY, { resourceLimits, execArgv: [], workerData: OWN_THREAD });
  // A job hears of its thread's error itself. With no job, an error must not end the process.
  return thread.on('error', () => idle.delete(thread));
}

function rest(thread: Worker): void {
  const end = (): void => {
    idle.delete(thread);
    void thread.terminate();
  };
  thread.unref();
  idle.set(thread, setTimeout(end, IDLE_MS).unref());
}
