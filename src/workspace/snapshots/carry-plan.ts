// Works out what carrying changes into a folder would write there, and changes nothing in it.
import { z } from 'zod';
import { blobSizes } from './blobs.js';
import {
  blobsOf,
  type FileChange,
  fileChangeSchema,
  isSameVersion,
  pathText,
  type RawPath,
} from './change.js';
import { foldersToClear, type Found, look, naming, parentsOf } from './disk.js';
import { mergeChange, replaceVersion } from './merge.js';
import type { Repository } from './repository.js';

/** A merge of text waits a dozen times for the event loop, which in a busy worker is most of its time. */
const PLANNED_AT_ONCE = 8;

export type OnConflict = 'abort' | 'skip' | 'overwrite' | 'mark';

/** From the version that is on disk to the one that takes its place. */
export const writeSchema = fileChangeSchema.extend({
  owner: z.object({ uid: z.int(), gid: z.int() }).optional(),
  /** The folders that it needs and that are not there, outermost first. */
  makes: z.array(z.string()),
  /** The folders that are in its place and will be empty, innermost first. */
  clears: z.array(z.string()),
  /** It has conflict markers. */
  marked: z.boolean(),
});

export type Write = z.infer<typeof writeSchema>;

export interface Plan {
  /** In the order in which to make them: deletions first, since they make room. */
  writes: Write[];
  /** Those that are left as they are. */
  conflicts: RawPath[];
}

/** Equal for two names that some file system takes for one. */
export function foldName(path: RawPath): string {
  return pathText(path)
    .normalize()
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .toLowerCase();
}

function isSafePath(path: RawPath): boolean {
  const parts = foldName(path).split('/');
  const isBytes = !path.includes('\0') && !/[\u0100-\uffff]/.test(path);
  return isBytes && parts.every((part) => !['', '.', '..', '.git'].includes(part));
}

export async function planCarry(
  repo: Repository,
  folder: string,
  changes: FileChange[],
  onConflict: OnConflict,
): Promise<Plan> {
  const stored = await blobSizes(repo, blobsOf(changes));
  const incoming = new Set(changes.filter(({ after }) => after).map(({ path }) => path));
  const writes = new Map<RawPath, Write>();
  const deletedInodes = new Map<string, bigint | undefined>();
  const isGoing = (path: RawPath): boolean => writes.get(path)?.after === null;

  /** Where case is ignored, a file that is renamed from `readme` to `README` is found under both names. */
  async function lookAfterDeletions(path: RawPath): Promise<Found> {
    const found = await look(folder, path);
    const isDeleted = found.stats && found.stats.ino === deletedInodes.get(foldName(path));
    return isDeleted ? { folders: found.folders, version: null } : found;
  }

  /** Gives false for a conflict. */
  async function planChange(change: FileChange): Promise<boolean> {
    const { path } = change;
    if (!isSafePath(path)) return false;
    if (isSameVersion(change.before, change.after)) return true;
    const { version: before, content, stats, folders, obstacle } = await lookAfterDeletions(path);
    if (before === undefined) return false;
    // Behind a link the file may live on, unless the changes themselves put that link in its folder's place.
    if (obstacle && !change.after) return !obstacle.isLink || incoming.has(obstacle.path);
    if (obstacle && !isGoing(obstacle.path)) return false;
    if (isSameVersion(before, change.after)) return true;
    if (parentsOf(path).some((parent) => writes.get(parent)?.after)) return false;
    const clears = stats?.isDirectory() ? await foldersToClear(folder, path, isGoing) : [];
    if (!clears) return false;

    if (before && content && !stored.has(before.oid)) await repo.writeBlob(content);
    const merge = await mergeChange(repo, before, change, onConflict === 'mark' ? 'marked' : undefined);
    const overwrites = merge.collided && onConflict === 'overwrite';
    const after = overwrites ? replaceVersion(before, change.after) : merge.version;
    if (after === undefined) return false;
    const marked = merge.collided && !overwrites;
    if (isSameVersion(before, after)) return !marked;
    const owner = before && stats ? { uid: Number(stats.uid), gid: Number(stats.gid) } : undefined;
    const makes = parentsOf(path).slice(folders.length);
    writes.set(path, { path, before, after, owner, makes, clears, marked });
    if (!after) deletedInodes.set(foldName(path), stats?.ino);
    return true;
  }

  const sorted = changes.toSorted((one, other) => (one.path < other.path ? -1 : 1));
  const ordered = [...sorted.filter(({ after }) => !after), ...sorted.filter(({ after }) => after)];
  const conflicts: RawPath[] = [];
  for (const group of independentGroups(ordered)) {
    const plans = group.map(async (change) =>
      (await naming(folder, change.path, () => planChange(change))) ? [] : [change.path],
    );
    // Whatever fails, no merge is under way when this ends.
    await Promise.allSettled(plans);
    conflicts.push(...(await Promise.all(plans)).flat());
  }
  return { writes: ordered.flatMap(({ path }) => writes.get(path) ?? []), conflicts };
}

/** Keeps the order. No change in a group is below another, and none makes room for another. */
function* independentGroups(changes: FileChange[]): Generator<FileChange[]> {
  let group: FileChange[] = [];
  for (const change of changes) {
    const dependsOn = ({ path, after }: FileChange): boolean => !after || change.path.startsWith(`${path}/`);
    if (group.length === PLANNED_AT_ONCE || group.some(dependsOn)) {
      yield group;
      group = [];
    }
    group.push(change);
  }
  yield group;
}
