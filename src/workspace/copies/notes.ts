// What is known of a copy's making. It lies beside the copy, where a model cannot reach it.
import { readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { z } from 'zod';
import { hasCode } from '../../platform/error-code.js';
import { FilesFailure } from '../snapshots/change.js';
import { markTime } from './tree.js';

const notesSchema = z.object({
  /** Each repository's folder (`.` for the root), with the commits that came from the user and not from a copy. */
  repositories: z.array(z.object({ folder: z.string(), inherited: z.array(z.string()) })),
  /** What the copy began with that snapshots do not hold. */
  leftOut: z.array(z.string()),
  /** The folders whose git directory was not copied, since nothing showed that it is theirs. */
  withoutGit: z.array(z.string()),
});

export type Notes = z.infer<typeof notesSchema>;

/** The notes, the drafts and the remains of a copy all have names that begin with this. */
export function besideCopy(copy: string): string {
  return join(dirname(copy), `.${basename(copy)}.belay-`);
}

export function notesFolder(copy: string): string {
  return `${besideCopy(copy)}notes`;
}

/** A file from the moment at which the copy was finished. */
export function madeMark(copy: string): string {
  return join(notesFolder(copy), 'made');
}

export async function writeNotes(folder: string, notes: Notes): Promise<void> {
  await writeFile(join(folder, 'notes.json'), JSON.stringify(notes));
  await markTime(join(folder, 'made'));
}

/** Undefined if the folder is not a copy. */
export async function findNotes(folder: string): Promise<Notes | undefined> {
  try {
    return notesSchema.parse(JSON.parse(await readFile(join(notesFolder(folder), 'notes.json'), 'utf8')));
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENAMETOOLONG')) return undefined;
    throw error;
  }
}

export async function readNotes(copy: string): Promise<Notes> {
  const notes = await findNotes(copy);
  if (notes) return notes;
  throw new FilesFailure(`There is no private copy at ${copy}. It may have been pruned.`);
}
