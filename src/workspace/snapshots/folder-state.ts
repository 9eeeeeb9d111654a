// What one snapshot of a folder hands on to the next, so that the next looks only at what has changed.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { writeAtomicSync } from '../../platform/atomic-file.js';

const paths = z.array(z.string());
const numbersByPath = z.array(z.tuple([z.string(), z.number()]));

/** Answers that took a process, each with a `key` that changes when the answer may. */
const answersSchema = z.record(z.string(), z.object({ key: z.string(), values: paths }));

export const modeBitsSchema = z.object({
  /** Those of a file that is not executable and is not among the `others`. */
  usual: z.int(),
  others: numbersByPath,
});

const folderStateSchema = z.object({
  folder: z.string(),
  snapshot: z.string(),
  /** The name of the index file, which holds the files of `tree`. A new copy has none yet. */
  index: z.string().optional(),
  tree: z.string(),
  exclude: paths,
  absent: paths,
  modeBits: modeBitsSchema,
  /** Git tells times apart by whole seconds. These files were changed in the second of the scan, at this ctime. */
  recent: numbersByPath,
  answers: answersSchema,
});

export type Answers = z.infer<typeof answersSchema>;
export type FolderState = z.infer<typeof folderStateSchema>;

export function readFolderState(dir: string): FolderState | undefined {
  try {
    return folderStateSchema.parse(JSON.parse(readFileSync(join(dir, 'state.json'), 'utf8')));
  } catch {
    // There is none yet, or a power cut has torn it. The next snapshot then looks at every file.
    return undefined;
  }
}

export function writeFolderState(dir: string, state: FolderState): void {
  writeAtomicSync(join(dir, 'state.json'), JSON.stringify(state));
}

export async function remember(
  answers: Answers,
  question: string,
  key: string,
  ask: () => Promise<string[]>,
): Promise<string[]> {
  const known = answers[question];
  const answer = known?.key === key ? known : { key, values: await ask() };
  answers[question] = answer;
  return answer.values;
}
