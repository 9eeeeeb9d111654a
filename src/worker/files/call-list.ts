// The file that lists a folder's open calls, and what becomes of a write that a dead worker left in it.
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { z } from 'zod';
import { writeAtomic } from '../../platform/atomic-file.js';
import { checked } from '../../platform/store/records.js';
import { carry } from '../../workspace/snapshots/carry.js';
import { type FileChange, fileChangeSchema, FilesFailure } from '../../workspace/snapshots/change.js';
import type { Repository } from '../../workspace/snapshots/repository.js';
import { timedChangeSchema } from './records.js';
import { intentOf, type Site } from './site.js';

const openCallSchema = z.object({
  run: z.string(),
  owner: z.string(),
  name: z.string(),
  step: z.string().nullable(),
  by: z.enum(['command', 'tool', 'merge', 'apply', 'restore']),
  /** It cannot be running any later. */
  untilMs: z.number(),
  /** The spool folder of a background process, which tells when it has ended. */
  spooled: z.string().optional(),
  /** It writes these and no others, and no snapshot is needed to tell what it did. */
  paths: z.array(z.string()).optional(),
  /** What a merge, an apply or a restore is to write. It is open only while its worker holds the lock. */
  carrying: z
    .object({
      changes: z.array(fileChangeSchema),
      onConflict: z.enum(['abort', 'skip', 'overwrite']),
      keepFolder: z.string(),
    })
    .optional(),
  /** A file tool's one path as it was, ignored or not. */
  saved: fileChangeSchema.shape.before.optional(),
  /** It can write only below this folder, whose name ends in a slash. */
  within: z.string().optional(),
  line: z.string().optional(),
  /** The snapshots at its start and its end. */
  before: z.string().optional(),
  after: z.string().optional(),
  changes: z.array(timedChangeSchema),
});

const listSchema = z.object({
  latest: z.string().optional(),
  atMs: z.number(),
  open: z.array(openCallSchema),
});

export type OpenCall = z.infer<typeof openCallSchema>;
export type CallList = z.infer<typeof listSchema>;

export function readList(file: string): CallList {
  if (!existsSync(file)) return { atMs: 0, open: [] };
  return checked(JSON.parse(readFileSync(file, 'utf8')), listSchema, `The file ${file}`);
}

export async function writeList(file: string, list: CallList): Promise<void> {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  await writeAtomic(file, JSON.stringify(list));
}

/** Sees a call's merge, apply or restore through, and gives what it wrote: nothing if that had to be rolled back. */
export async function finishWrite(
  { repo, deps }: { repo: Repository; deps: Pick<Site['deps'], 'workDir'> },
  folder: string,
  { owner, name, carrying }: OpenCall,
): Promise<FileChange[]> {
  if (!carrying) return [];
  const { changes, ...options } = carrying;
  const intent = intentOf({ deps, owner }, name);
  try {
    return (await carry(repo, folder, changes, { ...options, intent, owner })).written;
  } catch (error) {
    if (error instanceof FilesFailure) return [];
    throw error;
  }
}

/** Takes a pruned run's calls off a folder's list. A write that had begun is finished first, so that no half of it stays. */
export async function forgetCalls(
  site: Parameters<typeof finishWrite>[0] & { owner: string },
  { dir, calls: file }: { dir: string; calls: string },
): Promise<void> {
  const list = readList(file);
  const own = list.open.filter(({ owner }) => owner === site.owner);
  for (const call of own) if (existsSync(intentOf(site, call.name))) await finishWrite(site, dir, call);
  if (own.length > 0)
    await writeList(file, { ...list, open: list.open.filter((call) => !own.includes(call)) });
}
