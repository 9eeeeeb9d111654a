// A run's changes and its diff, from the store alone.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Changes, DiffQuery } from '../../../core/api/files.js';
import type { PageQuery } from '../../../core/api/listings.js';
import { RequestError } from '../../../core/api/request-error.js';
import type { RunView } from '../../../core/view/schema.js';
import type { Bucket } from '../../../platform/store/store.js';
import { loadGrant } from '../../../tools/permissions/grant.js';
import { escapedIn } from '../../../worker/files/apply.js';
import {
  among,
  changedFiles,
  gitChangeOf,
  shownPatch,
  shownPath,
  totalOf,
  type Viewpoint,
  withoutHidden,
} from '../../../worker/files/describe.js';
import {
  type ChangeRecord,
  loadBlobs,
  netChanges,
  ORIGIN,
  readChangeRecords,
  selectRecords,
  START,
} from '../../../worker/files/records.js';
import { FilesFailure } from '../../../workspace/snapshots/change.js';
import { Repository } from '../../../workspace/snapshots/repository.js';
import { readCursor, writeCursor } from '../cursor.js';
import type { RunsDeps } from '../deps.js';
import { stepIn } from '../read.js';

const FILES_PER_PAGE = 1000;

interface Recorded {
  run: RunView;
  bucket: Bucket;
  prefix: string;
  all: ChangeRecord[];
  /** Those that were asked for. */
  records: ChangeRecord[];
}

export async function changesOf(
  deps: RunsDeps,
  id: string,
  { step, cursor, limit = FILES_PER_PAGE }: PageQuery & { step?: string },
): Promise<Changes> {
  const recorded = await recordedOf(deps, id, step);
  const { run, bucket, all, records } = recorded;
  const after = cursor === undefined ? '' : readCursor(cursor).toString('latin1');
  const { changes, files } =
    records.length === 0
      ? { changes: [], files: [] }
      : await withRepository(deps, recorded, async (from) => {
          const net = await netChanges({ bucket, repo: from.repo }, records);
          return { changes: net, files: await changedFiles(from, net) };
        });
  const first = changes.filter(({ path }) => path <= after).length;
  const last = changes[first + limit] && changes[first + limit - 1];
  const leftOut = (await START.read(bucket))?.leftOut ?? [];
  return {
    items: files.slice(first, first + limit),
    next: last ? writeCursor(Buffer.from(last.path, 'latin1')) : null,
    total: totalOf(files),
    git: gitChangeOf(records.filter(({ place }) => place === 'folder')),
    leftOut: leftOut.map(({ path, why }) => ({ path: shownPath(recorded, path), why })),
    escaped: run.files?.isolated ? escapedIn(recorded, all) : [],
  };
}

export async function diffOf(deps: RunsDeps, id: string, { step, path, staged }: DiffQuery): Promise<Buffer> {
  const recorded = await recordedOf(deps, id, step);
  const { bucket, records } = recorded;
  if (records.length === 0) return Buffer.alloc(0);
  return withRepository(deps, recorded, async (from) => {
    const source = { bucket, repo: from.repo };
    if (!staged)
      return shownPatch(
        from,
        await netChanges(source, records, among(from, path === undefined ? undefined : [path])),
      );
    const oid = records.find(({ git }) => git)?.git?.before.staged;
    if (!oid) return Buffer.alloc(0);
    await loadBlobs(source, records, [oid]);
    return withoutHidden(from, await from.repo.readBlob(oid));
  });
}

/** A step that is still at work in a copy of its own shows that copy. */
async function recordedOf(
  { timelines, store }: RunsDeps,
  id: string,
  step: string | undefined,
): Promise<Recorded> {
  const run = (await timelines.of(id).read()).log.view();
  if (step !== undefined) stepIn(run, step);
  const bucket = store.run(id);
  const [origin, all] = await Promise.all([ORIGIN.read(bucket), readChangeRecords(bucket)]);
  const isOwn = (record: ChangeRecord): boolean =>
    step === undefined ||
    record.step === step ||
    ['[', '#', '/'].some((mark) => record.step?.startsWith(step + mark));
  const soFar =
    step === undefined ? [] : all.filter((record) => record.place === 'step' && record.step === step);
  // A run's copy may have records before the run has said that it is open.
  const isolated = run.files?.isolated === true || run.forkedFrom !== undefined;
  const records = soFar.length > 0 ? soFar : selectRecords(all, isolated ? 'copy' : 'folder', isOwn);
  return { run, bucket, all, records, prefix: origin?.prefix ?? '' };
}

/** Lends an empty repository, for the records' packs. */
async function withRepository<T>(
  { config }: RunsDeps,
  { run, bucket, prefix }: Recorded,
  work: (from: Viewpoint) => Promise<T>,
): Promise<T> {
  const grants = await Promise.all(
    (await bucket.list('grants')).map((name) => loadGrant(bucket, `grants/${name}`)),
  );
  const deny = [config, ...grants].flatMap(({ permissions }) => permissions.deny);
  const dir = await mkdtemp(join(tmpdir(), 'belay-diff-'));
  try {
    return await work({ repo: await Repository.open(dir), workspace: run.workspace, prefix, deny });
  } catch (error) {
    if (error instanceof FilesFailure)
      throw new RequestError('unavailable', `The changes cannot be shown. ${error.message}`);
    throw error;
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}
