// What the file tools remember of a file's content: which version a model has seen, and which two versions an
// interrupted change lay between.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { BuiltInContext, Note } from '../tool.js';
import { fileFailure, openRegular, readBytes } from './place.js';
import { replaceFile } from './replace.js';

/** A larger file is known by its size and time, so that reading one page of it stays cheap. */
const HASHED_BYTES = 16_000_000;
const ABSENT = 'absent';

function versionOfText(text: string | Buffer): string {
  return createHash('sha256').update(text).digest('hex');
}

export async function versionOf(path: string, name: string): Promise<string> {
  if (!existsSync(path)) return ABSENT;
  const file = await openRegular(path, name);
  try {
    const { size, mtimeMs } = await file.stat();
    return size > HASHED_BYTES ? `${size}@${mtimeMs}` : versionOfText(await readBytes(file, 0, size));
  } finally {
    await file.close();
  }
}

/** Refuses to put `text` in the place of content that the model has not seen. */
export async function requireSeen(seen: Note, path: string, name: string, text: string): Promise<void> {
  const now = await versionOf(path, name);
  // Nothing is lost by these. The last is also what a write finds when it is repeated after a crash.
  if ([ABSENT, versionOfText(''), versionOfText(text)].includes(now)) return;
  const last = await seen.read();
  if (last === now) return;
  const why = last === undefined ? 'exists, and you have not read it' : 'has changed since you last read it';
  throw fileFailure(name, `${why}, so nothing was written. Read it with read_file, then write it`);
}

/** Makes a change that must not happen twice, and leaves what `hasChanged` needs. `before` is null for a new file. */
export async function changeOnce(
  path: string,
  { before, after }: { before: Buffer | null; after: Buffer },
  { intent, seen, signal }: BuiltInContext,
): Promise<void> {
  const [from, to] = [before ? versionOfText(before) : ABSENT, versionOfText(after)];
  await intent?.write(`${from} ${to}`);
  await replaceFile(path, after, signal);
  // Changing one part of a file does not show the model the rest.
  if (seen && (!before || (await seen.read()) === from)) await seen.write(to);
}

/** Whether the file is as an interrupted `changeOnce` would leave it, or as it found it. Undefined if neither. */
export async function hasChanged(intent: string, path: string, name: string): Promise<boolean | undefined> {
  const [from, to] = intent.split(' ');
  const now = await versionOf(path, name);
  return now === to || (now === from ? false : undefined);
}

export function noteWritten(seen: Note, text: string): Promise<void> {
  return seen.write(versionOfText(text));
}
