import { constants, fchmodSync, fchownSync, type Stats, statSync } from 'node:fs';
import { access, mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { writeAtomic } from '../../platform/atomic-file.js';
import { hasCode } from '../../platform/error-code.js';
import { fileFailure, openRegular } from './place.js';

export const MAX_CHANGED_BYTES = 16_000_000;
const lastChanges = new Map<string, Promise<unknown>>();

/** Changes to one file are made one at a time, so that parallel steps do not lose each other's edits. */
export async function withWriteLock<T>(path: string, change: () => Promise<T>): Promise<T> {
  const mine = (lastChanges.get(path) ?? Promise.resolve()).then(change, change);
  lastChanges.set(path, mine);
  try {
    return await mine;
  } finally {
    if (lastChanges.get(path) === mine) lastChanges.delete(path);
  }
}

/** All of a file that is to be changed in part. */
export async function readToChange(path: string, name: string): Promise<Buffer> {
  const file = await openRegular(path, name);
  try {
    if ((await file.stat()).size <= MAX_CHANGED_BYTES) return await file.readFile();
    throw fileFailure(name, 'is larger than the 16 MB that an edit or an append takes. Use a command');
  } finally {
    await file.close();
  }
}

/** A reader, or a crash, finds the old content or the new and nothing between. Mode and owner are kept. */
export async function replaceFile(path: string, text: string | Buffer, signal: AbortSignal): Promise<void> {
  const old = statSync(path, { throwIfNoEntry: false });
  // A rename would replace a read-only file without complaint.
  if (old) await access(path, constants.W_OK);
  else await mkdir(dirname(path), { recursive: true });
  if (old) await writeAtomic(path, text, { signal, adjust: (draft) => copyOwnerAndMode(old, draft) });
  else await writeAtomic(path, text, { signal, mode: 0o666 });
}

function copyOwnerAndMode({ uid, gid, mode }: Stats, descriptor: number): void {
  try {
    fchownSync(descriptor, uid, gid);
  } catch (error) {
    if (!hasCode(error, 'EPERM', 'EINVAL')) throw error;
  }
  fchmodSync(descriptor, mode & 0o7777);
}

/** Whether the text has line breaks, and all of them are CRLF. */
export function isCrlf(text: string): boolean {
  return text.includes('\r\n') && !/(?<!\r)\n/.test(text);
}

export function toCrlf(text: string): string {
  return text.replace(/\r?\n/g, '\r\n');
}

export function toLf(text: string): string {
  return text.replaceAll('\r\n', '\n');
}
