// The only code that writes a run's changes into a folder, or takes them out. It plans, records the plan, writes
// every new file as a draft, and only then gives the drafts their names, so most failures change nothing at all.
import { createHash } from 'node:crypto';
import { renameSync, statSync, unlinkSync } from 'node:fs';
import { withBlobs } from './blobs.js';
import { type Carried, Intent } from './carry-intent.js';
import { foldName, type OnConflict, type Plan, planCarry, type Write } from './carry-plan.js';
import {
  blobsOf,
  type FileChange,
  FilesFailure,
  isSameVersion,
  pathOnDisk,
  pathText,
  type RawPath,
  reversed,
} from './change.js';
import * as disk from './disk.js';
import type { Repository } from './repository.js';

/** How often to plan again because a file changed between the plan and its turn. */
const MAX_ROUNDS = 5;
const GROUP = { files: 32, bytes: 2 ** 20 };

interface CarryOptions {
  /**
   * `abort`: change nothing. `skip`: write the rest. `overwrite`: a colliding file takes the incoming version, and
   * is then no conflict. `mark`: colliding text gets conflict markers, and is both written and a conflict.
   */
  onConflict: OnConflict;
  dryRun?: boolean;
  /** A file outside the folder that names this one operation. A second call finishes it, or repeats its result. */
  intent: string;
  /** A folder inside that stays though it is emptied, such as a workspace below its root. */
  keepFolder?: RawPath;
  /** Pins both versions of each written file for this owner, so that pruning another can't take the way back. */
  owner?: string;
}

interface Operation {
  repo: Repository;
  folder: string;
  intent: Intent;
}

/**
 * Makes the changes, one for each path, by a three-way merge with what is in the folder. `written` goes from
 * what was on disk to what is there now, so carrying its reverse undoes it. A failure leaves the folder as it was.
 */
export async function carry(
  repo: Repository,
  folder: string,
  changes: FileChange[],
  options: CarryOptions,
): Promise<Carried> {
  const { onConflict, dryRun = false, intent: intentFile } = options;
  const intent = await Intent.open(intentFile);
  if (intent.result && !dryRun) return intent.result;
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new FilesFailure(`The folder ${folder} is not there.`);
  }
  if (dryRun) return resultOf(await planCarry(repo, folder, changes, onConflict), onConflict);
  const operation = { repo, folder, intent };
  try {
    if (intent.isRollingBack) await rollBack(operation);
    return await goForward(operation, changes, options);
  } catch (error) {
    const cause =
      error instanceof FilesFailure
        ? error.message
        : `Could not record the changes to ${folder} in ${intentFile}: ${disk.reasonOf(error)}.`;
    await rollBack(operation).catch((second: unknown) => {
      throw new FilesFailure(
        `${cause} Some files may have been changed, and putting them back failed too: ${disk.reasonOf(second)}`,
      );
    });
    throw new FilesFailure(`${cause} No file was changed.`, { cause: error });
  }
}

function resultOf({ writes, conflicts }: Plan, onConflict: OnConflict): Carried {
  const made = onConflict === 'abort' && conflicts.length > 0 ? [] : writes;
  return {
    written: made
      .map(({ path, before, after }) => ({ path, before, after }))
      .sort((one, other) => (one.path < other.path ? -1 : 1)),
    conflicts: [...conflicts, ...made.filter(({ marked }) => marked).map(({ path }) => path)].sort(),
  };
}

/** A round that a kill ended and one that met a newly saved file are followed up in the same way. */
async function goForward(
  operation: Operation,
  changes: FileChange[],
  { onConflict, keepFolder, owner }: CarryOptions,
): Promise<Carried> {
  const { repo, folder, intent } = operation;
  for (let round = 1; ; round++) {
    const made = await takeStock(operation);
    const madePaths = new Set(made.map(({ path }) => path));
    const rest = changes.filter(({ path }) => !madePaths.has(path));
    const { writes, conflicts } = await planCarry(repo, folder, rest, onConflict);
    const all = [...made, ...writes];
    const result = resultOf({ writes: all, conflicts }, onConflict);
    if (onConflict === 'abort' && conflicts.length > 0) {
      await rollBack(operation);
      return result;
    }
    if (owner !== undefined) await pin(repo, owner, blobsOf(writes));
    await intent.plan(made, writes);
    const changed = await makeWrites(operation, writes, () => intent.beginWrite());
    if (changed === undefined) {
      const emptied = all
        .flatMap(({ path, after }) => (after ? [] : disk.parentsOf(path)))
        .filter((path) => path !== keepFolder);
      await disk.removeEmptyFolders(folder, emptied);
      await disk.syncParents(folder, all);
      await intent.finish(result);
      return result;
    }
    if (round === MAX_ROUNDS) throw keepsChanging(folder, changed);
  }
}

/** In parts, since a function takes only so many arguments. */
async function pin(repo: Repository, owner: string, oids: string[]): Promise<void> {
  while (oids.length > 0) await repo.keep(owner, ...oids.splice(0, 10_000));
}

/** Takes out what was written by the same merge, so that an edit made since then stays. */
async function rollBack(operation: Operation): Promise<void> {
  const { repo, folder, intent } = operation;
  for (let round = 1; intent.writes.length > 0; round++) {
    const made = await takeStock(operation);
    if (made.length === 0) break;
    intent.beginRollback();
    const owners = new Map(made.map(({ path, owner }) => [path, owner]));
    const { writes } = await planCarry(repo, folder, made.map(reversed), 'skip');
    const owned = writes.map((write) => ({ ...write, owner: write.owner ?? owners.get(write.path) }));
    const changed = await makeWrites(operation, owned).catch(async (error: unknown) => {
      await removeDrafts(operation);
      throw error;
    });
    if (changed === undefined) break;
    if (round === MAX_ROUNDS) throw keepsChanging(folder, changed);
  }
  const begun = intent.writes.slice(0, intent.begun);
  await undoFolders(folder, begun);
  await disk.syncParents(folder, begun);
  await intent.forget();
}

function keepsChanging(folder: string, path: RawPath): FilesFailure {
  return new FilesFailure(
    `${pathText(path)} in ${folder} keeps changing. Stop what writes to it, and try again.`,
  );
}

/** Finds which of the planned writes were made, though their files may have been edited since, and tidies up. */
async function takeStock(operation: Operation): Promise<Write[]> {
  const { folder, intent } = operation;
  const last = intent.isRollingBack ? undefined : intent.writes[intent.begun - 1];
  if (last && (await isUnmade(operation, last))) {
    await undoFolders(folder, [last]);
    intent.retractWrite();
  }
  await removeDrafts(operation);
  const begun = intent.writes.slice(0, intent.begun);
  const newNames = new Set(begun.filter(({ after }) => after).map(({ path }) => foldName(path)));
  const made: Write[] = [];
  for (const [index, write] of (intent.mayHaveLostMarks ? intent.writes : begun).entries()) {
    const { version } = await disk.naming(folder, write.path, () => disk.look(folder, write.path));
    const isAt = (side: Write['after']): boolean => version !== undefined && isSameVersion(version, side);
    // Where case is ignored, the old name of a renamed file finds the new one.
    const isRenamed = !write.after && newNames.has(foldName(write.path));
    if (isAt(write.after) || (index < begun.length && (isRenamed || !isAt(write.before)))) made.push(write);
  }
  return made;
}

async function isUnmade(operation: Operation, { path, after }: Write): Promise<boolean> {
  if (after) return draftsOf(operation, path).length > 0;
  return (await disk.look(operation.folder, path)).version !== null;
}

/** A draft waits in the innermost of its file's folders that exists, and so on the same file system. */
function draftIn(parent: RawPath | undefined, { intent }: Operation, path: RawPath): RawPath {
  const hash = createHash('sha256').update(`${intent.file}\0${path}`).digest('hex');
  return `${parent === undefined ? '' : `${parent}/`}.belay-${hash.slice(0, 16)}.tmp`;
}

function draftsOf(operation: Operation, path: RawPath): RawPath[] {
  return [undefined, ...disk.parentsOf(path)]
    .map((parent) => draftIn(parent, operation, path))
    .filter((draft) => disk.locate(operation.folder, draft).stats);
}

async function removeDrafts(operation: Operation): Promise<void> {
  const { folder, intent } = operation;
  for (const { path } of intent.writes) {
    await disk.breathe();
    await disk.naming(folder, path, () => {
      for (const draft of draftsOf(operation, path)) unlinkSync(pathOnDisk(folder, draft));
    });
  }
}

async function undoFolders(folder: string, writes: Write[]): Promise<void> {
  await disk.removeEmptyFolders(
    folder,
    writes.flatMap(({ makes }) => makes),
  );
  disk.makeFolders(
    folder,
    writes.flatMap(({ clears }) => clears.toReversed()),
  );
}

/** Stops at a path that is no longer as the plan found it, and gives that path. */
async function makeWrites(
  operation: Operation,
  writes: Write[],
  begin?: () => void,
): Promise<RawPath | undefined> {
  const { repo, folder } = operation;
  const drafts = new Map<RawPath, RawPath>();
  const files = writes.flatMap(({ path, after, owner }) =>
    after ? { path, after, owner, oid: after.oid } : [],
  );
  await inGroups(withBlobs(repo, files), ([{ path, after, owner }, content]) =>
    disk.naming(folder, path, () => {
      const draft = draftIn(disk.locate(folder, path).folders.at(-1), operation, path);
      drafts.set(path, draft);
      return disk.createFile(pathOnDisk(folder, draft), after, content, owner);
    }),
  );
  for (const write of writes) {
    const { path } = write;
    if (!(await disk.naming(folder, path, () => makeWrite(folder, write, drafts.get(path), begin))))
      return path;
  }
  return undefined;
}

/** Files that are flushed together share the disk's commits. Whatever fails, no write is under way when this ends. */
async function inGroups<T>(
  blobs: AsyncIterable<[T, Buffer]>,
  write: (blob: [T, Buffer]) => Promise<void>,
): Promise<void> {
  let [group, bytes] = [new Array<[T, Buffer]>(), 0];
  async function writeGroup(): Promise<void> {
    for (const end of await Promise.allSettled(group.map(write)))
      if (end.status === 'rejected') throw end.reason;
    [group, bytes] = [[], 0];
  }
  for await (const blob of blobs) {
    bytes += blob[1].length;
    if (group.push(blob) >= GROUP.files || bytes >= GROUP.bytes) await writeGroup();
  }
  await writeGroup();
}

async function makeWrite(
  folder: string,
  write: Write,
  draft?: RawPath,
  begin?: () => void,
): Promise<boolean> {
  const { path, before, makes, clears } = write;
  const found = await disk.look(folder, path);
  if (found.version === undefined || !isSameVersion(found.version, before)) return false;
  if (found.version?.permissions !== before?.permissions) return false;
  if (draft !== undefined && !disk.locate(folder, draft).stats) return false;
  // From here on nothing waits, so that a save has only the time between two system calls to get lost in.
  begin?.();
  for (const emptied of clears) disk.removeIfEmpty(folder, emptied);
  disk.makeFolders(folder, makes);
  const { folders, stats } = disk.locate(folder, path);
  if (folders.length < disk.parentsOf(path).length) return false;
  if (!disk.isUntouched(before ? found.stats : undefined, stats)) return false;
  if (draft === undefined) unlinkSync(pathOnDisk(folder, path));
  else renameSync(pathOnDisk(folder, draft), pathOnDisk(folder, path));
  return true;
}
