// Fills the draft of a copy, and sets it to a snapshot.
import { lstat, mkdir, rm } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { within } from '../sandbox/paths.js';
import { carry } from '../snapshots/carry.js';
import { pathOnDisk, pathText, type RawPath, toRawPath } from '../snapshots/change.js';
import { git } from '../snapshots/git.js';
import type { Repository } from '../snapshots/repository.js';
import {
  changesBetween,
  droppedBetween,
  forgetFolder,
  readSnapshot,
  type Snapshot,
  takeSnapshot,
} from '../snapshots/snapshot.js';
import { locateGit, type Origin, readRefs, tipsOf } from './git-directory.js';
import { findNotes, type Notes, writeNotes } from './notes.js';
import {
  adoptRepository,
  type Copied,
  copyGitDirectory,
  mayBeGit,
  unlessDamaged,
  withPlainConfig,
} from './own-git.js';
import { allEnded, changedSince, copyAttributes, copyTree, findIn, isPresent, markTime } from './tree.js';

/** What says that a merge, a rebase or the like is under way. */
const UNDER_WAY =
  'MERGE_HEAD MERGE_MSG MERGE_MODE AUTO_MERGE CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD rebase-merge rebase-apply sequencer'.split(
    ' ',
  );

interface Order {
  /** A real path. */
  source: string;
  at: string;
  exclude: RawPath[];
  /** Real paths of Belay's own inside the source, which are left out like `exclude`. */
  own: string[];
}

type Head = NonNullable<Snapshot['git']>;

export function treeIn(draft: string): string {
  return join(draft, 'tree');
}

/** Leaves the files in `treeIn(draft)`, and the notes beside them. */
export async function fillDraft(repo: Repository, draft: string, order: Order): Promise<void> {
  const { source, at } = order;
  const [tree, began] = [treeIn(draft), join(draft, 'began')];
  const given = order.exclude.map((path) => path.replace(/\/$/, ''));
  const own = order.own.map((path) => toRawPath(relative(source, path)));
  const exclude = [...given, ...own.filter((path) => !given.some((other) => within(other, path)))];
  const earlier = await findNotes(source);
  const hidden = exclude.map((path) => join(source, pathText(path)));
  const origin: Origin = { root: source, hidden, isCopy: earlier !== undefined };
  await mkdir(tree);
  await markTime(began);

  const original = await locateGit(origin, source);
  const hasGit = await mayBeGit(source);
  const copied: Copied = new Map();
  const seen = repo.locked(async () => {
    const id = await takeSnapshot(repo, source, { exclude, like: at });
    return { id, ...(await readSnapshot(repo, id)) };
  });
  await allEnded([
    seen,
    copyTree(source, tree, hasGit ? ['.git', ...exclude] : exclude),
    ...(original ? [copyGitDirectory(origin, original, join(tree, '.git'), copied)] : []),
  ]);
  const [moved, dotGits] = await Promise.all([
    changedSince(source, began, exclude),
    findIn(tree, ['-name', '.git', '-prune']),
  ]);
  const { gitDirs, withoutGit } = await adoptRepositories(origin, tree, dotGits, copied);

  // The source's snapshot describes the draft too, unless the source changed meanwhile. That spares hashing the draft.
  const leftOut = new Set((await seen).leftOut.map(({ path }) => path));
  const gitMoved = original && (await lstat(original.own)).ctimeMs > (await lstat(began)).mtimeMs;
  const isSteady = !gitMoved && moved.every((path) => coveringPath(leftOut, path) !== undefined);
  const wanted = await readSnapshot(repo, at);
  const found = await setFiles(repo, draft, { at, exclude, known: isSteady ? (await seen).id : undefined });

  const repositories: Notes['repositories'] = [];
  for (const [folder, dir] of gitDirs) {
    const tips = await withPlainConfig(dir, async () => {
      const before = tipsOf(await readRefs(dir));
      if (folder !== '.' || !wanted.git) return before;
      await setHead(repo, dir, (gitMoved ? found : await seen).git, wanted.git);
      return wanted.git.commit === null ? before : [...before, wanted.git.commit];
    }).catch(unlessDamaged);
    const inherited = earlier ? earlier.repositories.find((one) => one.folder === folder)?.inherited : tips;
    repositories.push({ folder, inherited: inherited ?? [] });
  }
  await copyAttributes(source, tree);
  const present: RawPath[] = [];
  for (const path of new Set([...found.leftOut, ...wanted.leftOut].map((one) => one.path)))
    if (await isPresent(tree, path)) present.push(path);
  await writeNotes(draft, { repositories, leftOut: present, withoutGit });
  // This fails if another process has cleared the draft away, and what is here now is only a part.
  await rm(began);
}

/** The entry of a list of left-out paths that is this path, or a folder around it. */
export function coveringPath(leftOut: Set<RawPath>, path: RawPath): RawPath | undefined {
  for (let end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1))
    if (leftOut.has(path.slice(0, end + 1))) return path.slice(0, end + 1);
  return [path, `${path}/`].find((one) => leftOut.has(one));
}

async function adoptRepositories(
  origin: Origin,
  tree: string,
  dotGits: RawPath[],
  copied: Copied,
): Promise<{ gitDirs: Map<string, string>; withoutGit: string[] }> {
  const gitDirs = new Map<string, string>();
  const withoutGit: string[] = [];
  // A submodule's git directory lies in that of the repository around it, which therefore comes first.
  for (const path of dotGits.map((one) => dirname(one)).sort((one, other) => one.length - other.length)) {
    if (!(await mayBeGit(tree, path))) continue;
    const dir = path === '.' ? join(tree, '.git') : await adoptRepository(origin, tree, path, copied);
    if (dir === undefined) withoutGit.push(pathText(path));
    else gitDirs.set(pathText(path), dir);
  }
  if (!gitDirs.has('.') && (await mayBeGit(origin.root))) {
    // With no `.git` at all, git would look for a repository in the folders around the copy.
    await git(join(tree, '.git'), ['init', '--quiet', '--template='], { cwd: tree });
    withoutGit.push('.');
  }
  return { gitDirs, withoutGit };
}

/** Gives the draft the files of `at`, and tells what it held before. `known` is a snapshot of that, if there is one. */
async function setFiles(
  repo: Repository,
  draft: string,
  { at, exclude, known }: { at: string; exclude: RawPath[]; known: string | undefined },
): Promise<Snapshot> {
  if (known === at) return readSnapshot(repo, at);
  const tree = treeIn(draft);
  const snapshotDraft = (): Promise<string> => takeSnapshot(repo, tree, { exclude, like: at });
  return repo.locked(async () => {
    try {
      const from = known !== undefined && (await tellsAll(repo, known, at)) ? known : await snapshotDraft();
      const changes = await changesBetween(repo, from, at);
      for (const { path, before } of await droppedBetween(repo, at, from)) {
        await rm(pathOnDisk(tree, path), { recursive: true, force: true });
        changes.push({ path, before: null, after: before });
      }
      if (changes.length > 0)
        await carry(repo, tree, changes, { onConflict: 'overwrite', intent: join(draft, 'intent') });
      return await readSnapshot(repo, from);
    } finally {
      await forgetFolder(repo, tree);
    }
  });
}

/** Not if it has been pruned since the lock was last held, or if other ignore rules may hide files of `at` from it. */
async function tellsAll(repo: Repository, known: string, at: string): Promise<boolean> {
  const changes = await changesBetween(repo, known, at).catch(() => undefined);
  return changes?.every(({ path }) => basename(path) !== '.gitignore') ?? false;
}

/** Puts the branch, the commit and the staged content back, as far as the objects for them still exist. */
async function setHead(repo: Repository, dir: string, found: Head | null, wanted: Head): Promise<void> {
  const { branch, commit, staged } = wanted;
  const hasMoved = found?.branch !== branch || found.commit !== commit;
  if (!hasMoved && found.staged === staged) return;
  const works = async (args: string[], input?: Buffer): Promise<boolean> =>
    (await git(dir, args, { input, accepts: () => true })).code === 0;
  if (commit !== null && !(await works(['cat-file', '-e', commit]))) return;
  if (hasMoved) {
    const ref = branch === null ? 'HEAD' : `refs/heads/${branch}`;
    if (!(await works(['update-ref', '--no-deref', ...(commit === null ? ['-d', ref] : [ref, commit])])))
      return;
    if (branch !== null) await git(dir, ['symbolic-ref', 'HEAD', ref]);
    for (const name of UNDER_WAY) await rm(join(dir, name), { recursive: true, force: true });
  }
  await works(['read-tree', ...(commit === null ? ['--empty'] : ['--reset', '-i', commit])]);
  if (staged !== null) await works(['apply', '--cached', '--whitespace=nowarn'], await repo.readBlob(staged));
}
