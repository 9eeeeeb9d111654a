import { lstatSync } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { digest } from '../../platform/store/store.js';
import { readRange, sizeOf } from './printed.js';
import type { Spool } from './spool.js';

const PIECE_BYTES = 256 * 1024;

export interface Printed {
  /** Names one of the two streams of one command. */
  stream: string;
  bytes: Buffer;
}

/** Gives what has been printed since it was last called. */
export type LogReader = () => AsyncGenerator<Printed>;

/** Leaves out the commands that began before `sinceMs`. */
export function commandLogReader(spool: Spool, run: string, step: string | null, sinceMs = 0): LogReader {
  const offsets = new Map<string, number>();
  // A loop leaves a folder for each round, and those that are read to their end are not looked at again.
  const done = new Set<string>();
  return async function* () {
    const open = (await spool.folders(run, step ?? '')).filter((folder) => !done.has(folder));
    for (const folder of await inOrderOfStart(open, sinceMs)) {
      if (lstatSync(join(folder, 'exit'), { throwIfNoEntry: false })) done.add(folder);
      for (const name of ['out', 'err']) {
        const [file, stream] = [join(folder, name), `${digest(basename(folder), 16)}-${name}`];
        const size = sizeOf(file);
        for (let at = offsets.get(stream) ?? 0; at < size;) {
          let piece = readRange(file, at, Math.min(size, at + PIECE_BYTES));
          // A cut at a line's end splits no script's path, so every reader gets the same text.
          if (at + PIECE_BYTES < size) piece = piece.subarray(0, piece.lastIndexOf('\n') + 1 || undefined);
          if (piece.length === 0) break;
          offsets.set(stream, (at += piece.length));
          yield { stream, bytes: withoutScriptPath(piece, folder) };
        }
      }
    }
  };
}

/** The last `bytes` of each stream of the step's newest command. The one that was written to last comes last. */
export async function commandTails(
  spool: Spool,
  run: string,
  step: string,
  bytes: number,
): Promise<Buffer[]> {
  const folder = (await inOrderOfStart(await spool.folders(run, step))).at(-1);
  if (folder === undefined) return [];
  const streams = await Promise.all(
    [join(folder, 'out'), join(folder, 'err')].map(async (file) => {
      const { size = 0, mtimeMs = 0 } = (await lstat(file).catch(() => undefined)) ?? {};
      return { file, size, mtimeMs };
    }),
  );
  return streams
    .filter(({ size }) => size > 0)
    .sort((a, b) => a.mtimeMs - b.mtimeMs)
    .map(({ file, size }) => withoutScriptPath(readRange(file, Math.max(0, size - bytes), size), folder));
}

/** Bash begins its errors with the script's path. Latin-1 leaves every other byte as it is. */
function withoutScriptPath(piece: Buffer, folder: string): Buffer {
  const prefix = Buffer.from(`${join(folder, 'script')}: `);
  if (!piece.includes(prefix)) return piece;
  return Buffer.from(piece.toString('latin1').replaceAll(prefix.toString('latin1'), ''), 'latin1');
}

async function inOrderOfStart(folders: string[], sinceMs = 0): Promise<string[]> {
  const started = await Promise.all(
    folders.map(async (folder) => {
      const claim = await lstat(join(folder, 'claim')).catch(() => undefined);
      return { folder, atMs: claim?.mtimeMs ?? Number.MAX_SAFE_INTEGER };
    }),
  );
  return started
    .filter(({ atMs }) => atMs >= sinceMs)
    .sort((a, b) => a.atMs - b.atMs)
    .map(({ folder }) => folder);
}
