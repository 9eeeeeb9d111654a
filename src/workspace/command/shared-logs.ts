import { lstat } from 'node:fs/promises';
import { join } from 'node:path';
import { type Bucket, digest } from '../../platform/store/store.js';
import { type CommandLog, type LogFile, type LogSource, sizesIn } from './logs.js';
import { readRange } from './printed.js';

const COPY_MS = 1000;
const PIECE_BYTES = 256 * 1024;
/** A piece's name has its file's place in this list. */
const FILES: LogFile[] = ['out', 'err', 'notes'];

interface Piece {
  key: string;
  from: number;
  to: number;
}

/**
 * Copies a command's files to its run's bucket until it has ended, for processes that lack its spool.
 * A piece is named `START-COMMAND-FILE.FROM.TO`, so pieces sort in reading order and those of rival copiers may overlap.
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
    const sizes = sizesIn(folder);
    for (const [index, file] of FILES.entries()) {
      for (let from = copied.get(file) ?? 0; from < sizes[file]; from += PIECE_BYTES) {
        const to = Math.min(sizes[file], from + PIECE_BYTES);
        const piece = readRange(join(folder, file), from, to);
        await bucket.write(`${command}-${index}.${padded(from)}.${padded(to)}`, piece);
        copied.set(file, to);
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

export function sharedLogs(bucket: Bucket, step: string | null): LogSource {
  return async () => {
    const commands = new Map<string, Record<LogFile, Piece[]>>();
    for (const name of await bucket.list(folderOf(step))) {
      const [, command = '', index, from, to] = /^(.*)-(\d)\.(\d+)\.(\d+)$/.exec(name) ?? [];
      const file = FILES[Number(index)];
      if (!file) continue;
      const files = commands.get(command) ?? { out: [], err: [], notes: [] };
      commands.set(command, files);
      const piece = { key: `${folderOf(step)}/${name}`, from: Number(from), to: Number(to) };
      if (piece.from <= sizeOf(files[file]) && piece.to > sizeOf(files[file])) files[file].push(piece);
    }
    return [...commands].map(([name, files]) => logOf(bucket, name, files));
  };
}

function logOf(bucket: Bucket, name: string, files: Record<LogFile, Piece[]>): CommandLog {
  // The streams are read in turns, so one piece is asked for many times running.
  const latest = new Map<LogFile, { key: string; bytes: Buffer | undefined }>();
  return {
    name,
    startMs: parseInt(name, 10),
    sizes: () => ({ out: sizeOf(files.out), err: sizeOf(files.err), notes: sizeOf(files.notes) }),
    async read(file, start, end) {
      const parts: Buffer[] = [];
      let at = start;
      for (const { key, from, to } of files[file]) {
        if (to <= at || at >= end) continue;
        if (latest.get(file)?.key !== key) latest.set(file, { key, bytes: await bucket.read(key) });
        const bytes = latest.get(file)?.bytes;
        if (!bytes) break;
        parts.push(bytes.subarray(at - from, end - from));
        at = to;
      }
      return Buffer.concat(parts);
    },
  };
}

function sizeOf(pieces: Piece[]): number {
  return pieces.at(-1)?.to ?? 0;
}

function folderOf(step: string | null): string {
  return `logs/${digest(step ?? '', 12)}`;
}

function padded(count: number): string {
  return String(count).padStart(14, '0');
}
