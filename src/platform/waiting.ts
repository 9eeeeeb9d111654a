import { setTimeout as sleep } from 'node:timers/promises';

interface Pace {
  /** The pause between the end of one round and the start of the next. */
  everyMs: number;
  /** False lets the process exit during a pause. Default true. */
  ref?: boolean;
}

interface Limits {
  /** No pause begins after this long. Default: no limit. */
  forMs?: number;
  /** An abort cuts a pause short, and no round begins after it. */
  signal?: AbortSignal;
}

type Look<T> = () => T | undefined | false | Promise<T | undefined | false>;

/** Looks at once, and again after each pause, until it finds anything but undefined or false. Undefined at a limit. */
export function poll<T>(look: Look<T>, options: Pace & { forMs?: never; signal?: never }): Promise<T>;
export function poll<T>(look: Look<T>, options: Pace & Limits): Promise<T | undefined>;
export async function poll<T>(look: Look<T>, options: Pace & Limits): Promise<T | undefined> {
  const { everyMs, forMs = Infinity, signal, ref } = options;
  const deadlineMs = performance.now() + forMs;
  while (!signal?.aborted) {
    const found = await look();
    if (found !== undefined && found !== false) return found;
    if (performance.now() >= deadlineMs) break;
    await pause(everyMs, { signal, ref });
  }
  return undefined;
}

/** Does `work` at once, and again after each pause, until the abort or until it throws. */
export async function repeat(
  work: () => Promise<void>,
  options: Pace & { signal: AbortSignal },
): Promise<void> {
  await poll(() => work().then(() => false), options);
}

/** How long to follow something that grows. */
export interface Following {
  /** Whether more may come. */
  more: () => boolean;
  signal: AbortSignal;
}

/** Yields what each round of `readNew` finds. The last round begins after `more()` is false, so it misses nothing. */
export async function* follow<T>(
  readNew: () => AsyncIterable<T>,
  { everyMs, more, signal }: Following & { everyMs: number },
): AsyncGenerator<T> {
  while (!signal.aborted) {
    const again = more();
    yield* readNew();
    if (!again) return;
    await pause(everyMs, { signal });
  }
}

/** Sleeps, but no longer than until the abort. It never rejects. */
export function pause(ms: number, options: { signal?: AbortSignal; ref?: boolean }): Promise<void> {
  return sleep(ms, undefined, options).catch(() => undefined);
}

/**
 * A pause for many who poll. It grows with their number, so that together they look at most 200 times a second.
 * An abort during it cuts it short, and it lets the process exit.
 */
export function sharedPace(leastMs: number): (signal?: AbortSignal) => Promise<void> {
  let pausing = 0;
  return async (signal) => {
    const ms = Math.max(leastMs, 5 * ++pausing);
    await (signal?.aborted ? pause(leastMs, { ref: false }) : pause(ms, { signal, ref: false }));
    pausing--;
  };
}

/** Settles as `work` does, or gives undefined after `ms`. The work itself goes on. */
export async function waitAtMost<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  const settled = new AbortController();
  try {
    return await Promise.race([work, pause(ms, { signal: settled.signal }).then(() => undefined)]);
  } finally {
    settled.abort();
  }
}

/** Waits for `work`, which must not reject, but no longer than until the abort. The work itself goes on. */
export function untilAborted(signal: AbortSignal, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      signal.removeEventListener('abort', end);
      resolve();
    };
    signal.addEventListener('abort', end);
    if (signal.aborted) end();
    else void work.then(end);
  });
}

/** Gives `work` a signal that aborts after `ms`, or with any of the others. */
export async function withTimeout<T>(
  ms: number,
  others: (AbortSignal | undefined)[],
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const limit = new AbortController();
  const abort = (): void => limit.abort();
  const timer = ms === Infinity ? undefined : setTimeout(abort, ms);
  for (const signal of others) signal?.addEventListener('abort', abort);
  if (others.some((signal) => signal?.aborted)) abort();
  try {
    return await work(limit.signal);
  } finally {
    clearTimeout(timer);
    for (const signal of others) signal?.removeEventListener('abort', abort);
  }
}
