// What the store holds of a run's files. With these records and their packs, any process can show its changes.
import type { Readable } from 'node:stream';
import { z } from 'zod';
import { readRecord, recordText } from '../../platform/store/records.js';
import { type Bucket, digest, StorageFailure } from '../../platform/store/store.js';
import {
  blobsOf,
  type FileChange,
  fileChangeSchema,
  type RawPath,
} from '../../workspace/snapshots/change.js';
import { compose } from '../../workspace/snapshots/merge.js';
import type { Repository } from '../../workspace/snapshots/repository.js';

const CHANGES = 'files/changes';
const READS_AT_ONCE = 32;

export const timedChangeSchema = fileChangeSchema.extend({
  /** When it was seen. Calls that ran side by side may each hold the same change. */
  atMs: z.number(),
  /** It may be another run's or the user's, so a restore leaves it alone. */
  unsure: z.literal(true).optional(),
});

const gitStateSchema = z.object({
  branch: z.string().nullable(),
  commit: z.string().nullable(),
  staged: z.string().nullable(),
});

const changeRecordSchema = z.object({
  name: z.string(),
  /** The user's folder, the run's copy, or the copy of a step that is still at work. */
  place: z.enum(['folder', 'copy', 'step']),
  /** A `command` is any call whose changes are known only from snapshots. */
  by: z.enum(['command', 'tool', 'merge', 'apply', 'restore']),
  step: z.string().nullable(),
  atMs: z.number(),
  /** Of the place, afterwards. */
  snapshot: z.string(),
  changes: z.array(timedChangeSchema),
  git: z.object({ before: gitStateSchema, after: gitStateSchema }).optional(),
});

export type ChangeRecord = z.infer<typeof changeRecordSchema>;
type NetChange = FileChange & { collided?: true };

/** A record that a run has at most once under each name. */
export function recordAt<T extends object>(
  key: string,
  schema: z.ZodType<T>,
): {
  read(bucket: Bucket, name?: string): Promise<T | undefined>;
  write(bucket: Bucket, value: T, name?: string): Promise<void>;
  /** The first writer wins, and all get its value. */
  create(bucket: Bucket, value: T, name?: string): Promise<T>;
  /** Creates it from `work` unless it is there. Work that fails beside an attempt that has succeeded gets that value. */
  once(bucket: Bucket, name: string, work: () => Promise<T>): Promise<T>;
  remove(bucket: Bucket, name?: string): Promise<void>;
} {
  const keyOf = (name?: string): string => `files/${key}${name === undefined ? '' : `/${digest(name)}`}`;
  const read = (bucket: Bucket, name?: string): Promise<T | undefined> =>
    readRecord(bucket, keyOf(name), schema);
  const create = async (bucket: Bucket, value: T, name?: string): Promise<T> =>
    (await bucket.create(keyOf(name), recordText(value))) ? value : ((await read(bucket, name)) ?? value);
  return {
    read,
    create,
    once: async (bucket, name, work) =>
      (await read(bucket, name)) ??
      work().then(
        (value) => create(bucket, value, name),
        async (error: unknown) => {
          const found = await read(bucket, name);
          if (found) return found;
          throw error;
        },
      ),
    write: (bucket, value, name) => bucket.write(keyOf(name), recordText(value)),
    remove: (bucket, name) => bucket.remove(keyOf(name)),
  };
}

const originSchema = z.object({
  /** Names the folder's snapshots in the work directory. */
  repository: z.string(),
  /** Names this run there. A run's id would not do, since it is free again after a prune. */
  owner: z.string(),
  /** The way from the root down to the workspace: empty, or such as `packages/web`. */
  prefix: z.string(),
  /** Tells the work directory that the run began in from another. */
  workDir: z.string(),
  /** The globs of the run's protected files, for an apply after its end. */
  protect: z.array(z.string()).optional(),
});
export type Origin = z.infer<typeof originSchema>;
export const ORIGIN = recordAt('origin', originSchema);

export const START = recordAt(
  'start',
  z.object({
    snapshot: z.string(),
    leftOut: z.array(z.object({ path: z.string(), why: z.enum(['ignored', 'too_large', 'unreadable']) })),
  }),
);

const CHANGE = recordAt('changes', changeRecordSchema);

export function readChangeRecord(bucket: Bucket, name: string): Promise<ChangeRecord | undefined> {
  return CHANGE.read(bucket, name);
}

/** Oldest first. */
export async function readChangeRecords(bucket: Bucket): Promise<ChangeRecord[]> {
  const keys = await bucket.list(CHANGES);
  const records: (ChangeRecord | undefined)[] = [];
  while (keys.length > 0) {
    const batch = keys.splice(0, READS_AT_ONCE);
    records.push(
      ...(await Promise.all(batch.map((key) => readRecord(bucket, `${CHANGES}/${key}`, changeRecordSchema)))),
    );
  }
  return records.flatMap((record) => record ?? []).sort((a, b) => a.atMs - b.atMs);
}

export async function writeChangeRecord(
  bucket: Bucket,
  repo: Repository,
  record: ChangeRecord,
): Promise<void> {
  await bucket.write(packKey(record.name), await repo.packOf(blobsIn(record)));
  await CHANGE.write(bucket, record, record.name);
}

export async function removeChangeRecord(bucket: Bucket, name: string): Promise<void> {
  await CHANGE.remove(bucket, name);
  await bucket.remove(packKey(name));
}

/** Runs share nothing, so a fork gets its own of what it takes over. */
export async function copyChangeRecord(
  from: Bucket,
  to: Bucket,
  record: ChangeRecord,
  name: string,
): Promise<void> {
  await to.write(packKey(name), await packOf(from, record));
  await CHANGE.write(to, { ...record, name }, name);
}

function packKey(name: string): string {
  return `files/packs/${digest(name)}`;
}

async function packOf(bucket: Bucket, { name }: ChangeRecord): Promise<Readable> {
  const pack = await bucket.stream(packKey(name));
  if (pack) return pack;
  throw new StorageFailure(`The changed files of ${name} are missing from Belay's store.`);
}

function blobsIn({ changes, git }: ChangeRecord): string[] {
  return [...blobsOf(changes), ...(git?.before.staged ? [git.before.staged] : [])];
}

/** Brings those of these blobs that the repository lacks out of the records' packs. */
export async function loadBlobs(
  { bucket, repo }: { bucket: Bucket; repo: Repository },
  records: ChangeRecord[],
  oids: string[],
): Promise<void> {
  if (oids.length === 0) return;
  const answers = await repo.git(['cat-file', '--batch-check'], { input: `${oids.join('\n')}\n` });
  const missing = new Set(answers.toString().match(/^\w+(?= missing$)/gm));
  for (const record of records) {
    if (blobsIn(record).filter((oid) => missing.delete(oid)).length > 0)
      await repo.loadPack(await packOf(bucket, record));
  }
}

/** What these records come to, without what others did in between. Its blobs are in the repository afterwards. */
export async function netChanges(
  source: { bucket: Bucket; repo: Repository },
  records: ChangeRecord[],
  wanted: (path: RawPath) => boolean = () => true,
): Promise<NetChange[]> {
  const all = records.flatMap(({ changes }) => changes).filter(({ path }) => wanted(path));
  const distinct = new Map(all.map((change) => [`${change.atMs} ${change.path}`, change]));
  const inOrder = [...distinct.values()].sort((a, b) => a.atMs - b.atMs);
  const load = (oids: string[]): Promise<void> => loadBlobs(source, records, oids);
  const net = await compose(source.repo, inOrder, load);
  await load(blobsOf(net));
  const unsure = new Set(all.flatMap(({ path, unsure: is }) => (is ? [path] : [])));
  return net.map(({ path, before, after, collided }) => ({
    path,
    before,
    after,
    ...((collided ?? unsure.has(path)) && { collided: true as const }),
  }));
}

/**
 * The records of one place that `isOwn` picks, with the restores between them.
 * Without those, work that a retry did again after a restore would seem to collide with an edit of the user's.
 * `toNow` adds the later restores, which gives what is still left of the work.
 */
export function selectRecords(
  records: ChangeRecord[],
  place: ChangeRecord['place'],
  isOwn: (record: ChangeRecord) => boolean = () => true,
  { toNow = false } = {},
): ChangeRecord[] {
  const here = records.filter((record) => record.place === place);
  const own = new Set(here.filter((record) => record.by !== 'restore' && isOwn(record)));
  const touched = new Set<RawPath>();
  return here
    .slice(0, toNow ? undefined : here.findLastIndex((record) => own.has(record)) + 1)
    .flatMap((record) => {
      if (record.by === 'restore')
        return { ...record, changes: record.changes.filter(({ path }) => touched.has(path)) };
      if (!own.has(record)) return [];
      for (const { path } of record.changes) touched.add(path);
      return record;
    });
}
