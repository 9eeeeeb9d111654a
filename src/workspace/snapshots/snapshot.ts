// A snapshot is a git tree with the folder's `files`, a record `about` them, and a patch of what was `staged`.
import { constants } from 'node:fs';
import { open, readlink, realpath } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { z } from 'zod';
import {
  type FileChange,
  FilesFailure,
  type FileVersion,
  pathOnDisk,
  pathText,
  type RawPath,
  toRawPath,
} from './change.js';
import { FolderIndex, type LeftOut } from './folder-index.js';
import { modeBitsSchema, readFolderState, remember, writeFolderState } from './folder-state.js';
import { distrustFolder, excluding, forgetDistrust, makeGitDir } from './git.js';
import { fileVersion, LIMITS, lookInto, megabytes, usualBits } from './held-files.js';
import { type Difference, diffLooseTrees } from './loose.js';
import { readTree, writeTree } from './objects.js';
import type { Repository } from './repository.js';
import { asFolders, coveredBy, ifDamaged, type ScanTarget } from './scan.js';
import { findUserGit, indexStamp, isPlainPath, makeView, readHead } from './user-git.js';

export { committedVersions, type UncommittedPath, uncommittedPaths } from './uncommitted.js';

const aboutSchema = z.object({
  leftOut: z.array(z.object({ path: z.string(), why: z.enum(['ignored', 'too_large', 'unreadable']) })),
  exclude: z.array(z.string()),
  /** Files that were held or are tracked, and are known not to be there though their folder is left out. */
  absent: z.array(z.string()),
  modeBits: modeBitsSchema,
  git: z
    .object({ branch: z.string().nullable(), commit: z.string().nullable(), staged: z.string().nullable() })
    .nullable(),
});

type Stored = z.infer<typeof aboutSchema> & { tree: string };

/** `git.staged` is the blob of a patch from HEAD to the index. It is null if nothing is staged, or none can be made. */
export type Snapshot = Pick<Stored, 'tree' | 'leftOut' | 'git'>;

interface SnapshotOptions {
  /** Files and folders that are never looked at. */
  exclude: RawPath[];
  /** Calls `seedFolder` with this snapshot first. */
  like?: string;
}

/** The same files give the same id. Until it is pinned with `keep`, the next `release` may remove it. */
export async function takeSnapshot(
  repo: Repository,
  folder: string,
  options: SnapshotOptions,
): Promise<string> {
  const real = await realpath(folder).catch(() => {
    throw new FilesFailure(`The folder ${folder} does not exist.`);
  });
  distrustFolder(real);
  if (options.like) await seedFolder(repo, real, options.like);
  const exclude = [...new Set(options.exclude.map((path) => path.replace(/\/$/, '')))]
    .filter(isPlainPath)
    .sort();
  const index = new FolderIndex(repo, real, exclude, readFolderState(repo.dirFor(real)));
  const { tree, leftOut, absent, modeBits } = await index.update();
  const git = await readGitState(index);
  const about = JSON.stringify({ leftOut, exclude, absent, modeBits, git } satisfies z.infer<
    typeof aboutSchema
  >);
  const snapshot = await writeTree(repo.dir, [
    { mode: '100644', name: 'about', oid: await repo.writeBlob(about) },
    { mode: '40000', name: 'files', oid: tree },
    ...(git?.staged ? [{ mode: '100644', name: 'staged', oid: git.staged }] : []),
  ]);
  index.commit({ snapshot, tree, absent, modeBits });
  return snapshot;
}

/** For a new copy: its snapshots go on from one of its source, and so hold what that holds even if it is ignored. */
export async function seedFolder(repo: Repository, copy: string, snapshot: string): Promise<void> {
  const folder = await realpath(copy);
  const dir = repo.dirFor(folder);
  if (readFolderState(dir)) return;
  const { tree, exclude, absent, modeBits } = await readStored(repo, snapshot);
  makeGitDir(dir, { flush: true });
  writeFolderState(dir, { folder, snapshot, tree, exclude, absent, modeBits, recent: [], answers: {} });
}

async function readGitState({ repo, folder, exclude, answers }: ScanTarget): Promise<Snapshot['git']> {
  const user = findUserGit(toRawPath(folder));
  const head = user && readHead(user);
  if (!head) {
    // The patch that it names would not outlast a release.
    delete answers.staged;
    return null;
  }
  const stamp = indexStamp(user);
  const [staged = null] = await remember(
    answers,
    'staged',
    JSON.stringify([stamp, head.commit, exclude]),
    async () => {
      if (stamp === undefined) return [];
      const diff = ['diff', '--cached', '--binary', '--no-renames', '--diff-filter=u', ...excluding(exclude)];
      const patch = await repo
        .withScratch(async (dir) => (await makeView(dir, user)).git(diff, { maxBytes: LIMITS.heldFileBytes }))
        .catch(ifDamaged(undefined));
      return patch?.length ? [await repo.writeBlob(patch)] : [];
    },
  );
  return { branch: head.branch && pathText(head.branch), commit: head.commit, staged };
}

async function readStored(repo: Repository, id: string): Promise<Stored> {
  const entries = await readTree(repo.dir, id).catch(ifDamaged(undefined));
  const [about, tree] = [entries?.get('about'), entries?.get('files')];
  if (!about || !tree) throw new FilesFailure(`The snapshot ${id} is not in ${repo.dir}.`);
  return { tree, ...aboutSchema.parse(JSON.parse((await repo.readBlob(about)).toString())) };
}

export async function readSnapshot(repo: Repository, id: string): Promise<Snapshot> {
  const { tree, leftOut, git } = await readStored(repo, id);
  return { tree, leftOut, git };
}

/** In the order of their paths. A file that one of the two left out is no change, since nobody knows what it was. */
export async function changesBetween(repo: Repository, from: string, to: string): Promise<FileChange[]> {
  if (from === to) return [];
  const [one, other] = await Promise.all([readStored(repo, from), readStored(repo, to)]);
  const [wasUnknown, isUnknown] = [unknownTo(one), unknownTo(other)];
  const changes = await differences(repo, one, other);
  return changes.filter(
    ({ path, before, after }) => (before ?? !wasUnknown(path)) && (after ?? !isUnknown(path)),
  );
}

/** The files that `from` holds and `to` leaves out, as too large or unreadable. `changesBetween` omits them. */
export async function droppedBetween(
  repo: Repository,
  from: string,
  to: string,
): Promise<(LeftOut & { before: FileVersion })[]> {
  const [one, other] = await Promise.all([readStored(repo, from), readStored(repo, to)]);
  const reasons = new Map(
    other.leftOut.filter(({ why }) => why !== 'ignored').map(({ path, why }) => [path, why]),
  );
  if (reasons.size === 0) return [];
  return (await differences(repo, one, other)).flatMap(({ path, before }) => {
    const why = reasons.get(path);
    return before && why ? [{ path, why, before }] : [];
  });
}

function unknownTo({ leftOut, exclude, absent }: Stored): (path: RawPath) => boolean {
  const isLeftOut = coveredBy([...leftOut.map(({ path }) => path), ...asFolders(exclude)]);
  const known = new Set(absent);
  return (path) => isLeftOut(path) && !known.has(path);
}

async function differences(repo: Repository, one: Stored, other: Stored): Promise<FileChange[]> {
  if (one.tree === other.tree) return [];
  const [before, after] = [versionsIn(one), versionsIn(other)];
  const found =
    diffLooseTrees(repo.dir, one.tree, other.tree) ?? (await diffTrees(repo, one.tree, other.tree));
  return found
    .map(({ path, was, is }) => ({ path, before: before(path, was), after: after(path, is) }))
    .filter((change) => change.before ?? change.after);
}

async function diffTrees(repo: Repository, from: string, to: string): Promise<Difference[]> {
  const rows = (await repo.git(['diff-tree', '-r', '-z', from, to])).toString('latin1');
  return [...rows.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]*)\0/g)].map(
    ([, was = '', is = '', old = '', now = '', path = '']) => ({
      path,
      was: { mode: was, oid: old },
      is: { mode: is, oid: now },
    }),
  );
}

function versionsIn({ modeBits }: Stored): (path: RawPath, entry: Difference['is']) => FileVersion | null {
  const others = new Map(modeBits.others);
  return (path, entry) =>
    entry
      ? fileVersion(
          entry.mode,
          entry.oid,
          others.get(path) ?? usualBits(modeBits.usual, entry.mode === '100755'),
        )
      : null;
}

/** Stores one file, whatever the ignore rules say. Null if there is none, or if a link leads to its folder. */
export async function saveFile(repo: Repository, folder: string, path: RawPath): Promise<FileVersion | null> {
  const refuse = (why: string): FilesFailure =>
    new FilesFailure(`${pathText(path)} cannot be saved: ${why}.`);
  if (!isPlainPath(path)) throw refuse(`it is in a git directory, or not in ${folder}`);
  const found = lookInto(folder)(path, LIMITS.heldFileBytes);
  if (found === 'too_large') throw refuse(`it is larger than ${megabytes(LIMITS.heldFileBytes)}`);
  if (found === 'unreadable') throw refuse('it cannot be read');
  if (typeof found === 'string') return null;
  const file = pathOnDisk(folder, path);
  if (found.isSymbolicLink())
    return fileVersion('120000', await repo.writeBlob(await readlink(file, 'buffer')));
  const handle = await open(file, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    if ((await handle.stat()).ino !== found.ino) throw refuse('it was replaced while it was read');
    const oid = await repo.writeBlob(await handle.readFile());
    return fileVersion(found.mode & 0o100 ? '100755' : '100644', oid, found.mode & 0o7777);
  } finally {
    await handle.close();
  }
}

/** Drops the index of a copy that is gone, or is about to be made anew. Its snapshots stay. */
export async function forgetFolder(repo: Repository, folder: string): Promise<void> {
  const parent = await realpath(dirname(folder)).catch(() => dirname(folder));
  const real = await realpath(folder).catch(() => join(parent, basename(folder)));
  forgetDistrust(real);
  await repo.forget(repo.dirFor(real));
}
