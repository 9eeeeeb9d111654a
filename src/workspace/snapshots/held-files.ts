// Which files a snapshot can hold, and what it keeps of them besides their bytes.
import { accessSync, constants, lstatSync, type Stats } from 'node:fs';
import { hasCode } from '../../platform/error-code.js';
import { FilesFailure, type FileVersion, pathOnDisk, type RawPath } from './change.js';
import { isPlainPath } from './user-git.js';

const MB = 2 ** 20;

export const LIMITS = {
  /** A larger file is left out. */
  fileBytes: 25 * MB,
  /** A file that is held already, or that a file tool is about to change, may be this large. */
  heldFileBytes: 250 * MB,
  /** A folder with more than this has no snapshots. */
  files: 200_000,
  bytes: 2048 * MB,
};

/** Fewer files with the same mode bits are listed one by one. */
const COMMON_FROM_FILES = 1000;

export function megabytes(bytes: number): string {
  return `${Math.ceil(bytes / MB).toLocaleString('en')} MB`;
}

export function checkFolderSize(folder: string, { files, bytes }: { files: number; bytes: number }): void {
  if (files <= LIMITS.files && bytes <= LIMITS.bytes) return;
  const [has, most] =
    files > LIMITS.files
      ? [files, LIMITS.files].map((count) => `${count.toLocaleString('en')} files`)
      : [bytes, LIMITS.bytes].map(megabytes);
  throw new FilesFailure(
    `${folder} has ${has} that git does not ignore, and a snapshot holds at most ${most}. ` +
      'Name data and generated folders in a .gitignore, or set `snapshots: false`.',
  );
}

/** A pipe, a socket, a device and whatever lies beyond a link are `absent`. */
type Found = Stats | 'absent' | 'folder' | 'too_large' | 'unreadable';

/** Gives a function that tells what is at a path. It looks at each folder on the way only once. */
export function lookInto(root: string): (path: RawPath, maxBytes: number) => Found {
  const folders = new Map<RawPath, Found>([['', 'folder']]);
  function look(path: RawPath, maxBytes: number): Found {
    const parent = path.slice(0, Math.max(0, path.lastIndexOf('/')));
    const above = folders.get(parent) ?? look(parent, Infinity);
    folders.set(parent, above);
    if (above !== 'folder') return above === 'unreadable' ? above : 'absent';
    try {
      const file = pathOnDisk(root, path);
      const stats = lstatSync(file);
      if (stats.isDirectory()) return 'folder';
      // Git refuses to store a link of this name, and any path with `.GIT` in it.
      if (!isPlainPath(path) || (stats.isSymbolicLink() && /(^|\/)\.gitmodules$/i.test(path)))
        return 'unreadable';
      if (stats.isSymbolicLink()) return stats;
      if (!stats.isFile()) return 'absent';
      accessSync(file, constants.R_OK);
      return stats.size > maxBytes ? 'too_large' : stats;
    } catch (error) {
      return hasCode(error, 'ENOENT', 'ENOTDIR') ? 'absent' : 'unreadable';
    }
  }
  return look;
}

/** The mode bits of a file, given those that a folder's files have when they are not executable. */
export function usualBits(usual: number, executable: boolean): number {
  return executable ? usual | 0o100 | ((usual & 0o044) >> 2) : usual;
}

/** Under another umask than 022, nearly every file of a folder has the same unusual bits. */
export function commonestBits(files: Stats[]): number {
  const counts = new Map([[0o644, COMMON_FROM_FILES]]);
  for (const { mode } of files) {
    if (!(mode & 0o100)) counts.set(mode & 0o7777, (counts.get(mode & 0o7777) ?? 0) + 1);
  }
  return [...counts].reduce((most, each) => (each[1] > most[1] ? each : most))[0];
}

/** Null for any other mode than a file's or a link's. */
export function fileVersion(mode: string | undefined, oid: string, permissions?: number): FileVersion | null {
  if (mode === '120000') return { mode, oid };
  if (mode !== '100644' && mode !== '100755') return null;
  const isUsual = permissions === undefined || permissions === usualBits(0o644, mode === '100755');
  return isUsual ? { mode, oid } : { mode, oid, permissions };
}
