import { carry } from '../../workspace/snapshots/carry.js';
import { type FileChange, FilesFailure, type RawPath, toRawPath } from '../../workspace/snapshots/change.js';
import { OpenCalls, type Opening } from './open-calls.js';
import type { ChangeRecord } from './records.js';
import { intentOf, type Place, type Site } from './site.js';

interface Writing extends Pick<Opening, 'name' | 'step' | 'by'> {
  onConflict: 'abort' | 'skip' | 'overwrite';
  dryRun?: boolean;
}

/**
 * Merges changes into a place, and records that as the run's doing: a step's merge, an apply or a restore.
 * Under the same name it goes on after a crash. The caller holds the repository's lock.
 */
export async function writeChanges(
  site: Site,
  place: Place,
  changes: FileChange[],
  { onConflict, dryRun, ...call }: Writing,
): Promise<{ written: FileChange[]; conflicts: RawPath[]; record?: ChangeRecord }> {
  const how = { onConflict, keepFolder: toRawPath(site.prefix) };
  const options = { ...how, dryRun, intent: intentOf(site, call.name), owner: site.owner };
  if (dryRun) return carry(site.repo, place.dir, changes, options);
  const calls = new OpenCalls(site, place);
  const paths = changes.map(({ path }) => path);
  await calls.open({ ...call, paths, carrying: { changes, ...how }, untilMs: Number.MAX_SAFE_INTEGER });
  const result = await carry(site.repo, place.dir, changes, options).catch(async (error: unknown) => {
    if (error instanceof FilesFailure) await calls.close(call.name, { written: [] });
    throw error;
  });
  return { ...result, record: await calls.close(call.name, result) };
}
