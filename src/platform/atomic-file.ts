// A file is written as a draft beside its place and then given its name, so a reader finds all of it or none.
import { randomBytes } from 'node:crypto';
import { closeSync, fsync, linkSync, openSync, renameSync, rmSync, writeFile, writeFileSync } from 'node:fs';
import { unlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { hasCode } from './error-code.js';

const syncToDisk = promisify(fsync);
const append = promisify(writeFile);

/** Up to this much is written in about a millisecond. */
export const SMALL_FILE_BYTES = 1024 * 1024;

interface Options {
  /** The first writer wins: a file that exists is kept, and the write gives false. Default false. */
  exclusive?: boolean;
  /** Before the umask. Default 0o600. */
  mode?: number;
}

interface DurableOptions extends Options {
  /** Is given the written draft, to set its owner or mode. */
  adjust?: (descriptor: number) => void;
  /** An abort before the draft has its name leaves the old file, and rejects. */
  signal?: AbortSignal;
}

/** For small files. Only with `flush` does the content reach the disk before the name does. */
export function writeAtomicSync(
  path: string,
  text: string | Uint8Array,
  { exclusive = false, mode = 0o600, flush = false }: Options & { flush?: boolean } = {},
): boolean {
  const draft = draftBeside(path);
  let draftRemains = true;
  try {
    writeFileSync(draft, text, { flag: 'wx', mode, flush });
    const written = publish(draft, path, exclusive);
    draftRemains = exclusive;
    return written;
  } finally {
    if (draftRemains) rmSync(draft, { force: true });
  }
}

/**
 * The content reaches the disk before the name does; `syncFolder` makes the name last too. Only what waits for
 * the disk or is large is asynchronous: for the rest, the trip to the thread pool would cost more than the call.
 */
export async function writeAtomic(
  path: string,
  data: string | Uint8Array | Readable,
  { exclusive = false, mode = 0o600, adjust, signal }: DurableOptions = {},
): Promise<boolean> {
  const draft = draftBeside(path);
  let draftRemains = true;
  try {
    await withSynced(openSync(draft, 'wx', mode), async (descriptor) => {
      if (data instanceof Readable) for await (const chunk of chunksOf(data)) await append(descriptor, chunk);
      else if (data.length > SMALL_FILE_BYTES) await append(descriptor, data);
      else writeFileSync(descriptor, data);
      adjust?.(descriptor);
    });
    signal?.throwIfAborted();
    const written = publish(draft, path, exclusive);
    draftRemains = exclusive;
    return written;
  } finally {
    if (draftRemains) await unlink(draft).catch(() => undefined);
  }
}

/** Makes the names in a folder survive a power cut. */
export function syncFolder(folder: string): Promise<void> {
  return withSynced(openSync(folder, 'r'));
}

/** A hidden name in the same folder, and so on the same file system. */
export function draftBeside(path: string): string {
  return join(dirname(path), `.belay-${randomBytes(8).toString('hex')}.tmp`);
}

function publish(draft: string, path: string, exclusive: boolean): boolean {
  try {
    (exclusive ? linkSync : renameSync)(draft, path);
    return true;
  } catch (error) {
    if (exclusive && hasCode(error, 'EEXIST')) return false;
    throw error;
  }
}

async function withSynced(descriptor: number, write?: (descriptor: number) => Promise<void>): Promise<void> {
  try {
    await write?.(descriptor);
    await syncToDisk(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function chunksOf(stream: Readable): AsyncIterable<string | Uint8Array> {
  return stream;
}
