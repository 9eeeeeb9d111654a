import { constants, readlinkSync, realpathSync } from 'node:fs';
import { type FileHandle, open, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { CallFailure } from '../../core/run/call.js';
import { codeOf } from '../../platform/error-code.js';
import type { MountedCopy } from '../../workspace/copies/mounted.js';
import { asSeen, onDisk, realPath } from '../../workspace/sandbox/paths.js';
import type { Access, Site } from '../tool.js';

const MAX_LINKS = 40;
const SNIFFED_BYTES = 8000;
const REASONS = new Map([
  ['ENOENT', 'does not exist. Paths are relative to the workspace; list_files shows what is there'],
  ['ENOTDIR', 'lies under something that is not a folder'],
  ['EEXIST', 'lies under something that is not a folder'],
  ['EACCES', 'is closed to this user by its permissions'],
  ['EROFS', 'is on a read-only file system'],
  ['ENOSPC', 'cannot be written: the disk is full'],
  ['ENAMETOOLONG', 'is too long a name'],
]);
/** A listing shows each byte of a name that is not UTF-8 as U+FFFD, and no path leads back to that file. */
const NOT_UTF8 = 'cannot be found: its real name is probably not UTF-8. Rename it with a command';

export const pathSchema = z
  .string()
  .min(1)
  .max(4096)
  .refine((path) => !path.includes('\0'), 'a path cannot contain a NUL character')
  .refine(
    (path) => !/^~(\/|$)/.test(path),
    'no shell expands the ~ in a path; write the path out, or ./~ for a folder of that name',
  );

/** Where each call's path led when the gate judged it. */
const judged = new WeakMap<object, string>();

export function pathAccess(
  writes: boolean,
): (input: { path?: string }, workspace: string, copy?: MountedCopy) => Access {
  return (input, workspace, copy) => {
    const written = asSeen(resolve(workspace, input.path ?? '.'), copy);
    const path = followLinks(written, copy);
    judged.set(input, path);
    return { kind: 'path', path, written, writes };
  };
}

/** Acts on the real path of a call, as it is on the disk, and explains the file system's errors. */
export async function atPath<T>(
  input: { path?: string },
  { workspace, copy }: Site,
  act: (path: string) => Promise<T>,
): Promise<T> {
  const { path: name = '.' } = input;
  const path = followLinks(asSeen(resolve(workspace, name), copy), copy);
  if ((judged.get(input) ?? path) !== path) {
    throw new CallFailure('denied', `${name} became a link to another place after the call was permitted.`);
  }
  try {
    return await act(onDisk(path, copy));
  } catch (error) {
    const code = codeOf(error);
    const reason = code === 'ENOENT' && name.includes('\uFFFD') ? NOT_UTF8 : REASONS.get(code ?? '');
    throw reason === undefined ? error : fileFailure(name, reason);
  }
}

/** Resolves every link in an absolute path, also one whose target does not exist yet. */
export function followLinks(path: string, copy?: MountedCopy): string {
  if (!copy) return followOnDisk(path);
  // The disk must agree that no link is left: there, an absolute one leads into the real folder.
  for (let next = path, hops = 0; hops <= MAX_LINKS; hops++) {
    const seen = realPath(next, copy);
    const real = followOnDisk(onDisk(seen, copy), path);
    if (real === onDisk(seen, copy)) return seen;
    next = asSeen(real, copy);
  }
  throw fileFailure(path, 'is a loop of links');
}

function followOnDisk(path: string, name?: string, hops = 0): string {
  if (hops > MAX_LINKS) throw fileFailure(name ?? path, 'is a loop of links');
  try {
    return realpathSync.native(path);
  } catch {
    const here = join(followOnDisk(dirname(path), name, hops), basename(path));
    const target = linkTarget(here);
    return target === undefined ? here : followOnDisk(resolve(dirname(here), target), name, hops + 1);
  }
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

/** Opens a regular file for reading. Opening a FIFO or a device could block, or have an effect. */
export async function openRegular(path: string, name: string): Promise<FileHandle> {
  const found = await stat(path);
  if (found.isDirectory()) throw fileFailure(name, 'is a folder. Use list_files to see what it holds');
  if (!found.isFile()) throw fileFailure(name, 'is a pipe, a socket or a device, not a regular file');
  return open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
}

export async function readBytes(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

export async function isBinary(file: FileHandle): Promise<boolean> {
  return looksBinary(await readBytes(file, 0, SNIFFED_BYTES));
}

/** Git's test: a NUL byte near the start. */
export function looksBinary(start: Buffer): boolean {
  const at = start.indexOf(0);
  return at >= 0 && at < SNIFFED_BYTES;
}

export function fileFailure(name: string, reason: string): CallFailure {
  return new CallFailure('tool_failed', `${name} ${reason}.`);
}
