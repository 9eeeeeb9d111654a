// What an isolated run's copy holds for the user's folder, and how it gets there.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { z } from 'zod';
import { type Applied, appliedSchema } from '../../core/api/files.js';
import { canonical } from '../../core/json.js';
import type { Review } from '../../core/run/files/contract.js';
import { branchSchema } from '../../core/view/files.js';
import { LISTED_PATHS } from '../../core/view/fold-files.js';
import { digest, StorageFailure } from '../../platform/store/store.js';
import { loadGrant } from '../../tools/permissions/grant.js';
import { addBranches, newBranches } from '../../workspace/copies/branches.js';
import { ignoredChanges } from '../../workspace/copies/inspect.js';
import { blobsOf, fileChangeSchema, FilesFailure } from '../../workspace/snapshots/change.js';
import { dropCopy } from './copies.js';
import { changedFiles, shownPatch, shownPaths, totalOf } from './describe.js';
import { OpenCalls } from './open-calls.js';
import { type ChangeRecord, loadBlobs, netChanges, readChangeRecords, recordAt } from './records.js';
import { takenBackSince } from './restore.js';
import { type Site, snapshotOf, UNSHARED } from './site.js';
import { writeChanges } from './write.js';

/** A gate's subject travels in the run's events. */
const DIFF_BYTES = 12_000;

const pendingSchema = z.object({
  changes: z.array(fileChangeSchema),
  branches: z.array(branchSchema),
  ignored: z.array(z.string()),
  /** The time of the copy's last record that it takes in. */
  throughMs: z.number(),
  /** The restores whose changes it brings back, or an earlier apply has. */
  restores: z.array(z.string()).optional(),
  /** Of the copy, if that has been made. */
  snapshot: z.string().optional(),
});
export type Pending = z.infer<typeof pendingSchema>;

/** By its hash, so that an approval applies what was shown whatever has happened to the copy since. */
const PENDING = recordAt('pending', pendingSchema);
/** The latest apply. */
const APPLIED = recordAt(
  'applied',
  pendingSchema
    .pick({ throughMs: true, restores: true })
    .extend({ name: z.string(), applied: appliedSchema }),
);

/**
 * All that has happened in the copy since it was last applied, edits by hand included, and what has been restored
 * since. Undefined if there is neither.
 */
export async function sumUp(site: Site): Promise<{ pending: Pending; hash: string } | undefined> {
  const { repo, bucket, copy, folder, run } = site;
  if (site.elsewhere) throw new FilesFailure(UNSHARED);
  return repo.locked(async () => {
    const isMade = existsSync(copy.dir);
    const calls = new OpenCalls(site, copy);
    const name = `look ${randomUUID()}`;
    if (isMade) await calls.open({ name, step: null, by: 'command', untilMs: Date.now() + 60_000 });
    for (const open of isMade ? calls.own() : []) await calls.close(open);
    const last = await APPLIED.read(bucket);
    const sinceMs = last?.throughMs ?? 0;
    const all = await readChangeRecords(bucket);
    const fresh = all.filter(({ place, atMs }) => place === 'copy' && atMs > sinceMs);
    const { restores, takenBack } = await takenBackSince(site, all, last?.restores);
    const records = [...takenBack, ...fresh];
    const snapshot = isMade ? calls.latest : undefined;
    if (records.length === 0 && snapshot === undefined) return undefined;
    const changes = (await netChanges(site, records)).map(({ path, before, after }) => ({
      path,
      before,
      after,
    }));
    const branches = isMade
      ? await newBranches(repo, { copy: copy.dir, target: folder.dir, name: run.id })
      : [];
    const ignored = snapshot === undefined ? [] : await ignoredChanges(repo, copy.dir, snapshot);
    const pending = {
      changes,
      branches,
      ignored,
      throughMs: fresh.at(-1)?.atMs ?? sinceMs,
      restores,
      snapshot,
    };
    const hash = digest(canonical([changes, branches.map(({ repository, tip }) => [repository, tip])]));
    await PENDING.write(bucket, pending, hash);
    return { pending, hash };
  });
}

export function isEmpty({ changes, branches }: Pending): boolean {
  return changes.length === 0 && branches.length === 0;
}

export async function readPending({ bucket }: Site, hash: string): Promise<Pending> {
  const pending = await PENDING.read(bucket, hash);
  if (pending) return pending;
  throw new StorageFailure(`The changes ${hash} are missing from Belay's store.`);
}

/** Merges the changes into the user's folder and adds the branches, or does neither. */
export function applyPending(
  site: Site,
  pending: Pending,
  { name, dryRun }: { name: string; dryRun?: boolean },
): Promise<Applied> {
  const { repo, bucket, copy, folder } = site;
  const { changes, throughMs, restores } = pending;
  if (site.elsewhere) return Promise.reject(new FilesFailure(UNSHARED));
  return repo.locked(async () => {
    // The copy, which its branches come from, may be gone by the time that a second attempt has the lock.
    const earlier = await APPLIED.read(bucket);
    if (!dryRun && earlier?.name === name) return earlier.applied;
    await loadBlobs(site, await readChangeRecords(bucket), blobsOf(changes));
    const writing = { name, step: null, by: 'apply' as const, onConflict: 'abort' as const, dryRun };
    const between = { copy: copy.dir, target: folder.dir };
    // New refs do no harm and cannot be rolled back with the files, so a repository that refuses them is found out first.
    if (pending.branches.length > 0 && !dryRun) {
      const { conflicts: foreseen } = await writeChanges(site, folder, changes, { ...writing, dryRun: true });
      if (foreseen.length === 0) await addBranches(repo, between, pending.branches);
    }
    const { written, conflicts } =
      changes.length > 0
        ? await writeChanges(site, folder, changes, writing)
        : { written: [], conflicts: [] };
    const all = (paths: string[]): string[] => shownPaths(site, paths, Infinity);
    const ignored = shownPaths(site, pending.ignored);
    if (conflicts.length > 0) return { applied: [], conflicts: all(conflicts), branches: [], ignored };
    const branches = dryRun ? pending.branches : await addBranches(repo, between, pending.branches);
    const applied = { applied: all(written.map(({ path }) => path)), conflicts: [], branches, ignored };
    if (!dryRun) await APPLIED.write(bucket, { throughMs, restores, name, applied });
    return applied;
  });
}

/** A copy that holds nothing but what was applied is of no more use. A retry makes it again. */
export async function dropAppliedCopy(site: Site, { ignored, snapshot }: Pending): Promise<void> {
  const { repo, copy } = site;
  if (ignored.length > 0) return;
  const isSpent = (): Promise<boolean> =>
    existsSync(copy.dir)
      ? snapshotOf(site, copy.dir).then((now) => now === snapshot)
      : Promise.resolve(false);
  // Another attempt may remove it under this one's snapshot, and the changes are applied either way.
  const spent = await repo.locked(isSpent).catch((error: unknown) => {
    if (existsSync(copy.dir) && !(error instanceof FilesFailure)) throw error;
    return false;
  });
  if (spent) await dropCopy(site, copy.dir);
}

/** What the gate shows. */
export async function reviewOf(
  site: Site,
  hash: string,
  pending: Pending,
  conflicts: string[],
): Promise<Review> {
  const { repo, bucket, run, prefix, deps } = site;
  const deny = [...deps.permissions.deny, ...(await loadGrant(bucket, run.grant)).permissions.deny];
  const from = { repo, prefix, deny, workspace: run.workspace };
  const files = await changedFiles(from, pending.changes);
  const patch = await shownPatch(from, pending.changes);
  const truncated = patch.length > DIFF_BYTES;
  return {
    hash,
    total: totalOf(files),
    files: files.slice(0, LISTED_PATHS),
    diff: patch.subarray(0, truncated ? patch.lastIndexOf('\n', DIFF_BYTES) + 1 : undefined).toString(),
    truncated,
    branches: pending.branches,
    ignored: shownPaths(site, pending.ignored),
    escaped: escapedIn(site, await readChangeRecords(bucket)),
    conflicts: conflicts.slice(0, LISTED_PATHS),
  };
}

/** What changed in the user's folder during an isolated run's calls. */
export function escapedIn(from: { prefix: string }, records: ChangeRecord[]): string[] {
  const escaped = records.filter(({ place, by }) => place === 'folder' && by === 'command');
  return shownPaths(from, [...new Set(escaped.flatMap(({ changes }) => changes.map(({ path }) => path)))]);
}
