import { lstat } from 'node:fs/promises';
import { join } from 'node:path';
import { type Bucket, digest } from '../../platform/store/store.js';
import type { LogReader } from './logs.js';
import { readRange, sizeOf } from './printed.js';

const COPY_MS = 1000;
const PIECE_BYTES = 256 * 1024;
const STREAMS = ['out', 'err'];

/**
 * Copies what a command prints to its run's bucket until it has ended, for processes that lack its spool.
 * A piece is named `START-COMMAND-STREAM.FROM.TO`, so pieces sort in reading order and those of rival copiers may overlap.
 */
export async function shareLogs<T>(
  bucket: Bucket,
  step: string | null,
  folder: string,
  running: Promise<T>,
): Promise<T> {
  const copied = new Map<string, number>();
  async function copy(): Promise<void> {
    const claim = await lstat(join(folder, 'claim')).catch(() => undefined);
    if (!claim) return;
    const command = `${folderOf(step)}/${padded(Math.round(claim.mtimeMs))}-${digest(folder, 8)}`;
    for (const [index, stream] of STREAMS.entries()) {
      const file = join(folder, stream);
      const size = sizeOf(file);
      for (let from = copied.get(stream) ?? 0; from < size; from += PIECE_BYTES) {
        const to = Math.min(size, from + PIECE_BYTES);
        await bucket.write(`${command}-${index}.${padded(from)}.${padded(to)}`, readRange(file, from, to));
        copied.set(stream, to);
      }
    }
  }

  let copying: Promise<unknown> | undefined;
  const timer = setInterval(() => {
    // What fails now is copied by a later round.
    copying ??= Promise.allSettled([copy()]).then(() => (copying = undefined));
  }, COPY_MS).unref();
  const result = await running.finally(() => clearInterval(timer));
  await copying;
  await copy();
  return result;
}

/** Leaves out the commands that began before `sinceMs`. */
export function sharedLogReader(bucket: Bucket, step: string | null, sinceMs = 0): LogReader {
  const offsets = new Map<string, number>();
  return async function* () {
    for (const name of await bucket.list(folderOf(step))) {
      const [stream = '', from, to] = name.split('.');
      const at = offsets.get(stream) ?? 0;
      if (at < Number(from) || at >= Number(to) || parseInt(stream, 10) < sinceMs) continue;
      const piece = await bucket.read(`${folderOf(step)}/${name}`);
      if (piece) yield { stream, bytes: piece.subarray(at - Number(from)) };
      offsets.set(stream, Number(to));
    }
  };
}

/** The last `bytes` of each stream of the step's newest command that has printed anything. */
export async function sharedTails(bucket: Bucket, step: string, bytes: number): Promise<Buffer[]> {
  const names = await bucket.list(folderOf(step));
  const command = names.at(-1)?.replace(/-\d\.\d+\.\d+$/, '');
  return Promise.all(
    STREAMS.map(async (_stream, index) => {
      let tail = Buffer.alloc(0);
      let at = Infinity;
      for (const name of names.filter((each) => each.startsWith(`${command}-${index}.`)).reverse()) {
        if (tail.length >= bytes) break;
        const from = Number(name.split('.')[1]);
        const piece = await bucket.read(`${folderOf(step)}/${name}`);
        if (piece) tail = Buffer.concat([piece.subarray(0, at - from), tail]);
        at = from;
      }
      return tail.subarray(-bytes);
    }),
  );
}

function folderOf(step: string | null): string {
  return `logs/${digest(step ?? '', 12)}`;
}

function padded(count: number): string {
  return String(count).padStart(14, '0');
}
