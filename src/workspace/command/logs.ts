import { lstat } from 'node:fs/promises';
import { join } from 'node:path';
import { follow, type Following } from '../../platform/waiting.js';
import { readRange, sizeOf } from './printed.js';
import type { Spool } from './spool.js';

const POLL_MS = 100;
const PIECE_BYTES = 256 * 1024;

/** What a step's commands have printed on this machine, oldest command first, for as long as `more()`. */
export function commandLogs(
  spool: Spool,
  run: string,
  step: string,
  following: Following,
): AsyncGenerator<Buffer> {
  const offsets = new Map<string, number>();
  async function* readNew(): AsyncGenerator<Buffer> {
    for (const folder of await inOrderOfStart(await spool.folders(run, step))) {
      for (const file of [join(folder, 'out'), join(folder, 'err')]) {
        const size = sizeOf(file);
        for (let at = offsets.get(file) ?? 0; at < size; at += PIECE_BYTES) {
          yield withoutScriptPath(readRange(file, at, Math.min(size, at + PIECE_BYTES)), folder);
        }
        offsets.set(file, size);
      }
    }
  }
  return follow(readNew, { ...following, everyMs: POLL_MS });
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

async function inOrderOfStart(folders: string[]): Promise<string[]> {
  const started = await Promise.all(
    folders.map(async (folder) => {
      const claim = await lstat(join(folder, 'claim')).catch(() => undefined);
      return { folder, atMs: claim?.mtimeMs ?? Number.MAX_SAFE_INTEGER };
    }),
  );
  return started.sort((a, b) => a.atMs - b.atMs).map(({ folder }) => folder);
}
