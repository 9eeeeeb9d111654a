// Looks at and changes single paths of a folder, never through a link. What must not be parted from the check
// before it is synchronous.
import * as fs from 'node:fs';
import { open } from 'node:fs/promises';
import { promisify } from 'node:util';
import { codeOf, hasCode, isOutOfSpace } from '../../platform/error-code.js';
import { pacer } from '../../platform/threads.js';
import { hashBlob } from './blobs.js';
import { FilesFailure, type FileVersion, pathOnDisk, pathText, type RawPath } from './change.js';
import { permissionsOf, regularFile } from './merge.js';
import { SMALL_BYTES } from './objects.js';

/** A larger file is never replaced, since it would have to be saved first. */
const MAX_FILE_BYTES = 256 * 1024 * 1024;

/** On a busy worker a turn of the event loop is long, so one for each file would stall a merge for minutes. */
export const breathe: () => Promise<void> = pacer();

export interface Owner {
  uid: number;
  gid: number;
}

export interface Place {
  /** The parents that are folders, outermost first, up to the first that is not. */
  folders: RawPath[];
  /** That first one, if something else has its name. */
  obstacle?: { path: RawPath; isLink: boolean };
  /** Of what is at the path itself. */
  stats?: fs.BigIntStats;
}

export interface Found extends Place {
  /** Null for a folder too. Undefined for what can't be saved: a special, unreadable or huge file. */
  version: FileVersion | null | undefined;
  content?: Buffer;
}

/** Outermost first. */
export function parentsOf(path: RawPath): RawPath[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/** Turns an error of the file system into one for the user. */
export async function naming<T>(folder: string, path: RawPath, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (codeOf(error) === undefined) throw error;
    throw new FilesFailure(`Could not change ${pathText(path)} in ${folder}: ${reasonOf(error)}.`);
  }
}

export function reasonOf(error: unknown): string {
  if (isOutOfSpace(error)) return 'the disk is full';
  if (hasCode(error, 'EACCES', 'EPERM', 'EROFS')) return `permission denied (${codeOf(error)})`;
  return error instanceof Error ? error.message : String(error);
}

function statsOf(folder: string, path: RawPath): fs.BigIntStats | undefined {
  try {
    return fs.lstatSync(pathOnDisk(folder, path), { bigint: true, throwIfNoEntry: false });
  } catch (error) {
    if (hasCode(error, 'ENAMETOOLONG')) return undefined;
    throw error;
  }
}

export function locate(folder: string, path: RawPath): Place {
  const folders: RawPath[] = [];
  for (const parent of parentsOf(path)) {
    const stats = statsOf(folder, parent);
    if (!stats) return { folders };
    if (!stats.isDirectory()) return { folders, obstacle: { path: parent, isLink: stats.isSymbolicLink() } };
    folders.push(parent);
  }
  return { folders, stats: statsOf(folder, path) };
}

export async function look(folder: string, path: RawPath): Promise<Found> {
  await breathe();
  const place = locate(folder, path);
  const { stats } = place;
  if (!stats || stats.isDirectory()) return { ...place, version: null };
  const file = pathOnDisk(folder, path);
  try {
    if (stats.isSymbolicLink()) {
      const content = fs.readlinkSync(file, 'buffer');
      return { ...place, content, version: { mode: '120000', oid: await hashBlob(content) } };
    }
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) return { ...place, version: undefined };
    const content = await readContent(file, stats.size <= SMALL_BYTES);
    return { ...place, content, version: regularFile(await hashBlob(content), Number(stats.mode) & 0o7777) };
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return { folders: place.folders, version: null };
    if (hasCode(error, 'EACCES', 'EPERM', 'ELOOP', 'EINVAL')) return { ...place, version: undefined };
    throw error;
  }
}

async function readContent(file: Buffer, isSmall: boolean): Promise<Buffer> {
  const descriptor = fs.openSync(file, fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
  try {
    return isSmall ? fs.readFileSync(descriptor) : await promisify(fs.readFile)(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

export function isUntouched(then: fs.BigIntStats | undefined, now: fs.BigIntStats | undefined): boolean {
  return (['ino', 'size', 'mode', 'mtimeNs', 'ctimeNs'] as const).every((key) => then?.[key] === now?.[key]);
}

/** The folder and those in it, innermost first, if they hold no files but those that are going. */
export async function foldersToClear(
  folder: string,
  path: RawPath,
  isGoing: (path: RawPath) => boolean,
): Promise<RawPath[] | undefined> {
  const folders: RawPath[] = [];
  for (const name of await fs.promises.readdir(pathOnDisk(folder, path), 'latin1')) {
    const entry = `${path}/${name}`;
    if (isGoing(entry)) continue;
    if (!statsOf(folder, entry)?.isDirectory()) return undefined;
    const inner = await foldersToClear(folder, entry, isGoing);
    if (!inner) return undefined;
    folders.push(...inner);
  }
  return [...folders, path];
}

export function removeIfEmpty(folder: string, path: RawPath): void {
  try {
    if (locate(folder, path).stats?.isDirectory()) fs.rmdirSync(pathOnDisk(folder, path));
  } catch (error) {
    if (!hasCode(error, 'ENOTEMPTY', 'EEXIST')) throw error;
  }
}

/** Innermost first. One that holds anything stays, and so does one that can't be removed. */
export async function removeEmptyFolders(folder: string, paths: RawPath[]): Promise<void> {
  for (const path of [...new Set(paths)].sort().reverse()) {
    await breathe()
      .then(() => removeIfEmpty(folder, path))
      .catch(() => undefined);
  }
}

/** Makes those that are missing, outermost first, as far as nothing is in the way. */
export function makeFolders(folder: string, paths: RawPath[]): void {
  for (const path of paths) {
    const { folders, stats } = locate(folder, path);
    if (!stats && folders.length === parentsOf(path).length) fs.mkdirSync(pathOnDisk(folder, path));
  }
}

/** A new file, which has reached the disk when this returns. */
export async function createFile(
  file: Buffer,
  version: FileVersion,
  content: Buffer,
  owner: Owner | undefined,
): Promise<void> {
  if (version.mode === '120000') {
    fs.symlinkSync(content, file);
    giveTo(file, owner);
    return;
  }
  const descriptor = fs.openSync(file, 'wx', 0o600);
  try {
    if (content.length <= SMALL_BYTES) fs.writeFileSync(descriptor, content);
    else await promisify(fs.writeFile)(descriptor, content);
    giveTo(file, owner);
    fs.fchmodSync(descriptor, permissionsOf(version));
    await promisify(fs.fsync)(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Only root may give a file away. Others may still choose among their groups. */
function giveTo(file: Buffer, owner: Owner | undefined): void {
  if (!owner) return;
  try {
    fs.lchownSync(file, -1, owner.gid);
    fs.lchownSync(file, owner.uid, -1);
  } catch (error) {
    if (!hasCode(error, 'EPERM', 'EINVAL', 'ENOTSUP')) throw error;
  }
}

/** Makes the names in the folders around these files survive a power cut. */
export async function syncParents(folder: string, files: { path: RawPath }[]): Promise<void> {
  for (const parent of new Set(files.flatMap(({ path }) => ['', ...parentsOf(path)]))) {
    const handle = await open(pathOnDisk(folder, parent), fs.constants.O_DIRECTORY).catch(() => undefined);
    try {
      await handle?.sync();
    } finally {
      await handle?.close();
    }
  }
}
