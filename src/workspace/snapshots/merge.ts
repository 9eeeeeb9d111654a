import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type FileChange, type FileVersion, isSameVersion, type RawPath } from './change.js';
import { git } from './git.js';
import type { Repository } from './repository.js';

/** A larger file is merged like a binary one: not at all. */
const MAX_TEXT_BYTES = 32 * 1024 * 1024;

/** What `git merge-file` puts where lines collide: markers for a model to read, or the incoming lines. */
const COLLIDING_LINES = {
  marked: ['-L', 'yours', '-L', 'before', '-L', "others'"],
  incoming: ['--theirs'],
};

type Version = FileVersion | null;
type Change = Pick<FileChange, 'before' | 'after'>;

export interface Merge {
  collided: boolean;
  /** After a collision there is one only for text, and only if the caller said what to do with the lines. */
  version?: Version;
}

export function permissionsOf({ mode, permissions }: FileVersion): number {
  return permissions ?? (mode === '100755' ? 0o755 : 0o644);
}

export function regularFile(oid: string, permissions: number): FileVersion {
  const version: FileVersion = { mode: permissions & 0o100 ? '100755' : '100644', oid };
  return permissions === permissionsOf(version) ? version : { ...version, permissions };
}

function isRegular(version: Version): version is FileVersion {
  return version !== null && version.mode !== '120000';
}

/** A file keeps its mode bits, unless the change is to whether it is executable. */
function mergePermissions(current: FileVersion, before: Version, after: FileVersion): number {
  const bits = permissionsOf(current);
  if (after.mode === current.mode || after.mode === before?.mode) return bits;
  if (before && bits === permissionsOf(before)) return permissionsOf(after);
  return after.mode === '100755' ? bits | 0o100 | ((bits & 0o044) >> 2) : bits & ~0o111;
}

/** What stands in the place of `current` when `after` replaces it whole. */
export function replaceVersion(current: Version, after: Version): Version {
  if (!isRegular(current) || !isRegular(after)) return after;
  return regularFile(after.oid, mergePermissions(current, null, after));
}

/** Makes a change to a version that need not be the one that it was made to. All three must be in the repository. */
export async function mergeChange(
  repo: Repository,
  current: Version,
  { before, after }: Change,
  lines?: keyof typeof COLLIDING_LINES,
): Promise<Merge> {
  if (isSameVersion(current, after) || isSameVersion(before, after)) {
    return { collided: false, version: current };
  }
  if (!isRegular(current) || !isRegular(after) || before?.mode === '120000') {
    return isSameVersion(current, before) ? { collided: false, version: after } : { collided: true };
  }
  const withContent = (oid: string): Version => regularFile(oid, mergePermissions(current, before, after));
  if (before?.oid === current.oid) return { collided: false, version: withContent(after.oid) };
  if (before && (after.oid === before.oid || after.oid === current.oid)) {
    return { collided: false, version: withContent(current.oid) };
  }
  if (!before && !lines) return { collided: true };
  const merged = await mergeText(repo, { current, before, after }, lines);
  const collided = !before || (merged?.collided ?? true);
  if (!merged || (collided && !lines)) return { collided };
  return { collided, version: withContent(await repo.writeBlob(merged.text)) };
}

/** Gives nothing unless all the versions are text. */
function mergeText(
  repo: Repository,
  versions: Record<'current' | 'before' | 'after', Version>,
  lines: keyof typeof COLLIDING_LINES | undefined,
): Promise<{ text: Buffer; collided: boolean } | undefined> {
  const run = (cwd: string, options: string[]): ReturnType<typeof git> =>
    git(repo.dir, ['merge-file', '--stdout', ...options, 'current', 'before', 'after'], {
      cwd,
      // It counts the conflicts, up to 127.
      accepts: (code) => code >= 0 && code <= 127,
    });
  return repo.withScratch(async (cwd) => {
    for (const [name, version] of Object.entries(versions)) {
      const content = version ? await repo.readBlob(version.oid) : Buffer.alloc(0);
      if (content.length > MAX_TEXT_BYTES || content.includes(0)) return undefined;
      await writeFile(join(cwd, name), content);
    }
    const { output, code } = await run(cwd, COLLIDING_LINES.marked);
    const text =
      code > 0 && lines === 'incoming' ? (await run(cwd, COLLIDING_LINES.incoming)).output : output;
    return { text, collided: code > 0 };
  });
}

/**
 * One net change for each path, from one run's changes in order of time. What the user did to a file between two
 * of them is on both sides of the result, so it is no part of the change. `collided` says that it could not all
 * be told apart from the run's work. `load` is given the blobs that must be in the repository, if any.
 */
export async function compose(
  repo: Repository,
  changes: FileChange[],
  load: (oids: string[]) => Promise<void>,
): Promise<(FileChange & { collided?: true })[]> {
  const histories = new Map<RawPath, FileChange & { edits: Change[] }>();
  for (const { path, before, after } of changes) {
    const history = histories.get(path) ?? { path, before, after: before, edits: [] };
    if (!isSameVersion(history.after, before)) history.edits.push({ before: history.after, after: before });
    histories.set(path, { ...history, after });
  }
  const needed = [...histories.values()]
    .filter(({ edits }) => edits.length > 0)
    .flatMap(({ before, edits }) => [before, ...edits.flatMap((edit) => [edit.before, edit.after])])
    .flatMap((version) => (isRegular(version) ? version.oid : []));
  if (needed.length > 0) await load([...new Set(needed)]);

  const composed: (FileChange & { collided?: true })[] = [];
  for (const { path, before: first, after, edits } of histories.values()) {
    let before = first;
    let collision: Change | undefined;
    for (const edit of edits) {
      // Takes the run's work so far out of the user's version. Colliding lines count as the run's, to hide none.
      const lines = edit.before ? 'incoming' : undefined;
      const merge = await mergeChange(repo, edit.after, { before: edit.before, after: before }, lines);
      if (merge.collided) collision = edit;
      if (merge.version !== undefined) before = merge.version;
      // Nothing of the run's work is left in a file that the user has deleted, or made anew.
      else if (!edit.before || !edit.after) before = edit.after;
    }
    // A run that took its own work back may have taken the user's with it.
    if (collision && isSameVersion(before, after)) before = collision.after;
    if (isSameVersion(before, after)) continue;
    composed.push(collision ? { path, before, after, collided: true } : { path, before, after });
  }
  return composed.sort((one, other) => (one.path < other.path ? -1 : 1));
}
