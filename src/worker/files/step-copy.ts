// The end of a step's copy: it is merged into the run's files, takes those in where they conflict, or is discarded.
import { existsSync } from 'node:fs';
import { CallFailure } from '../../core/run/call.js';
import type { FilesCall, StepCopy, Traces } from '../../core/run/files/contract.js';
import { addBranches, newBranches } from '../../workspace/copies/branches.js';
import { ignoredChanges } from '../../workspace/copies/inspect.js';
import { carry } from '../../workspace/snapshots/carry.js';
import { type FileChange, type RawPath, toRawPath } from '../../workspace/snapshots/change.js';
import { changesBetween } from '../../workspace/snapshots/snapshot.js';
import { checkProtected, dropCopy, noteProtected, runPlace, STEP_COPY } from './copies.js';
import { changedBy, shownPaths } from './describe.js';
import { removeChangeRecord, writeChangeRecord } from './records.js';
import { copyDirIn, intentOf, type Site, snapshotOf, UNSHARED } from './site.js';
import { writeChanges } from './write.js';

const MARKER = /^(<{7}|>{7})( |\r?$)/gm;

/** Throws the failure that goes back to the agent, if there is one. */
export async function mergeStepCopy(
  site: Site,
  { step, position }: FilesCall,
  copy: StepCopy,
): Promise<Traces> {
  const { repo, bucket, run } = site;
  const dir = copyDirIn(site.dir, copy.name);
  const begun = await STEP_COPY.read(bucket, copy.name);
  if (begun && site.elsewhere) throw new CallFailure('files_failed', UNSHARED);
  if (!begun || !existsSync(dir)) return {};
  const place = await runPlace(site);
  return repo.locked(async () => {
    // Another attempt may have had the lock first.
    const kept = await STEP_COPY.read(bucket, copy.name);
    if (!kept || !existsSync(dir)) return {};
    if (kept.conflict?.position === position) throw new CallFailure('conflict', kept.conflict.message);
    if (kept.takingIn) return takeIn(site, copy, { position, base: kept.base, theirs: kept.takingIn });
    await checkProtected(site, copy);
    const snapshot = await snapshotOf(site, dir);
    const changes = await changesBetween(repo, kept.base, snapshot);
    await checkResolved(
      site,
      changes.filter(({ path }) => kept.marked?.includes(path)),
    );
    const name = `merge ${copy.name} ${position}`;
    const { conflicts, record } = await writeChanges(site, place, changes, {
      name,
      step,
      by: 'merge',
      onConflict: 'abort',
    });
    if (conflicts.length > 0) {
      const takingIn = await snapshotOf(site, place.dir);
      await STEP_COPY.write(bucket, { ...kept, takingIn }, copy.name);
      return takeIn(site, copy, { position, base: kept.base, theirs: takingIn, met: conflicts });
    }
    const between = { copy: dir, target: place.dir };
    const made = await addBranches(
      repo,
      between,
      await newBranches(repo, { ...between, name: `${run.id}-${step ?? ''}` }),
    );
    const ignored = shownPaths(site, await ignoredChanges(repo, dir, snapshot));
    const warnings = [
      ...made.map(({ name: branch }) => `The commits of step ${step ?? ''} are on the branch ${branch}.`),
      ...(ignored.length > 0
        ? [
            `Step ${step ?? ''} changed ignored paths in its copy, which were not merged: ${ignored.join(', ')}.`,
          ]
        : []),
    ];
    return { changed: record && [changedBy(site, record)], warnings };
  });
}

/** Merges what has happened to the run's files into the step's copy, and tells its agent. */
async function takeIn(
  site: Site,
  copy: StepCopy,
  { position, base, theirs, met = [] }: { position: string; base: string; theirs: string; met?: RawPath[] },
): Promise<never> {
  const { repo, bucket } = site;
  const options = {
    onConflict: 'mark' as const,
    keepFolder: toRawPath(site.prefix),
    intent: intentOf(site, `take in ${copy.name} ${base} ${theirs}`),
  };
  const changes = await changesBetween(repo, base, theirs);
  const { conflicts, written } = await carry(repo, copyDirIn(site.dir, copy.name), changes, options);
  const isWritten = (path: RawPath): boolean => written.some((change) => change.path === path);
  const marked = conflicts.filter(isWritten);
  const others = [...new Set([...conflicts, ...met])].filter((path) => !marked.includes(path));
  await noteProtected(site, copy);
  const list = (paths: RawPath[]): string => shownPaths(site, paths).join(', ');
  const message = [
    'Others have changed the same files as you. Their work is now merged into your folder, and yours is not yet in theirs.',
    marked.length > 0 &&
      `These have conflict markers. Resolve them, and keep what both sides meant: ${list(marked)}`,
    others.length > 0 &&
      `These could not be merged, so they are as you left them, and will replace what the others made: ${list(others)}`,
  ]
    .filter(Boolean)
    .join('\n');
  await STEP_COPY.write(bucket, { base: theirs, marked, conflict: { position, message } }, copy.name);
  throw new CallFailure('conflict', message);
}

/** A file may have such lines of its own, so only more of them than before count. */
async function checkResolved(site: Site, changes: FileChange[]): Promise<void> {
  const markersIn = async (version: FileChange['after']): Promise<number> =>
    version ? ((await site.repo.readBlob(version.oid)).toString('latin1').match(MARKER)?.length ?? 0) : 0;
  const left: RawPath[] = [];
  for (const { path, before, after } of changes)
    if ((await markersIn(after)) > (await markersIn(before))) left.push(path);
  if (left.length > 0)
    throw new CallFailure(
      'conflict',
      `These files still have conflict markers: ${shownPaths(site, left).join(', ')}`,
    );
}

/** The next attempt begins from a discarded copy's record, so only a merged one loses that. */
export async function endStepCopy(
  site: Site,
  { name }: StepCopy,
  { merged }: { merged: boolean },
): Promise<void> {
  await removeChangeRecord(site.bucket, soFar(name));
  await dropCopy(site, copyDirIn(site.dir, name));
  if (merged) await STEP_COPY.remove(site.bucket, name);
}

/** Lets whoever decides a gate see what the step has done so far. */
export async function showStepCopy(site: Site, { name }: StepCopy, step: string | null): Promise<void> {
  const { repo, bucket } = site;
  const dir = copyDirIn(site.dir, name);
  const kept = await STEP_COPY.read(bucket, name);
  if (!kept || !existsSync(dir)) return;
  await repo.locked(async () => {
    const [snapshot, atMs] = [await snapshotOf(site, dir), Date.now()];
    const changes = (await changesBetween(repo, kept.base, snapshot)).map((change) => ({ ...change, atMs }));
    await writeChangeRecord(bucket, repo, {
      name: soFar(name),
      place: 'step',
      by: 'command',
      step,
      atMs,
      snapshot,
      changes,
    });
  });
}

function soFar(copy: string): string {
  return `so far ${copy}`;
}
