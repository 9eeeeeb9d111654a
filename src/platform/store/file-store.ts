import { mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { open, readdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { draftBeside, syncFolder, writeAtomic } from '../atomic-file.js';
import { codeOf } from '../error-code.js';
import { type Bucket, checkedKey, storageFailure, type Store, storeOn } from './store.js';

/**
 * A file or a folder of this size is read in less time than a trip to the thread pool takes. The answer still waits
 * for the next turn, so that a loop over many lets other work in.
 */
const SMALL_BYTES = 4096;

export function fileStore(root: string): Store {
  return storeOn({
    shared: false,
    open: (area, id) => fileBucket(join(root, area, id)),
    ids: (area) => namesIn(join(root, area)),
    close: () => Promise.resolve(),
  });
}

function fileBucket(dir: string): Bucket {
  const pathOf = (key: string): string => join(dir, checkedKey(key));
  return {
    read: (key) => read(pathOf(key)).catch(absent),
    stream: async (key) => (await open(pathOf(key)).catch(absent))?.createReadStream(),
    write: async (key, data) => void (await publish(pathOf(key), data, { exclusive: false })),
    create: (key, data) => publish(pathOf(key), data, { exclusive: true }),
    list: (folder) => namesIn(pathOf(folder)),
    remove: (key) => rm(pathOf(key)).catch(absent),
    async bytes() {
      const names = (await readdir(dir, { recursive: true }).catch(absent)) ?? [];
      const stats = await Promise.all(names.map((name) => stat(join(dir, name)).catch(absent)));
      return stats.reduce((sum, entry) => sum + (entry?.isFile() ? entry.size : 0), 0);
    },
    async drop() {
      // Out of sight first, so that an interrupted removal leaves no half of a run.
      const bin = draftBeside(dir);
      await rename(dir, bin).catch(absent);
      await rm(bin, { recursive: true, force: true });
    },
  };
}

async function publish(
  path: string,
  data: string | Uint8Array | Readable,
  options: { exclusive: boolean },
): Promise<boolean> {
  const folder = dirname(path);
  try {
    const firstMade = mkdirSync(folder, { recursive: true });
    if (!(await writeAtomic(path, data, options))) return false;
    await syncFolders(folder, firstMade === undefined ? folder : dirname(firstMade));
    return true;
  } catch (error) {
    throw storageFailure('write', error);
  }
}

async function syncFolders(folder: string, top: string): Promise<void> {
  await Promise.all([syncFolder(folder), ...(folder === top ? [] : [syncFolders(dirname(folder), top)])]);
}

/** The journal mostly asks for what is not there, and an error for that is dear. */
async function read(path: string): Promise<Buffer | undefined> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats || stats.size > SMALL_BYTES) return stats && readFile(path);
  return nextTurn(readFileSync(path));
}

async function namesIn(folder: string): Promise<string[]> {
  return ((await list(folder).catch(absent)) ?? []).filter((name) => !name.startsWith('.')).sort();
}

async function list(folder: string): Promise<string[]> {
  const stats = statSync(folder, { throwIfNoEntry: false });
  if (stats && stats.size > SMALL_BYTES) return readdir(folder);
  return nextTurn(stats ? readdirSync(folder) : []);
}

function absent(error: unknown): undefined {
  if (codeOf(error) === 'ENOENT') return undefined;
  throw storageFailure('read', error);
}
