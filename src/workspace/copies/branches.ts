// Brings the commits that were made in a copy to another folder, as new branches.
import { createReadStream } from 'node:fs';
import { lchown, lstat, mkdir, mkdtemp, readdir, realpath, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { errorMessage } from '../../core/text.js';
import type { Branch } from '../../core/view/files.js';
import { syncFolder, writeAtomic } from '../../platform/atomic-file.js';
import { entryAt, realPath, within } from '../sandbox/paths.js';
import { FilesFailure } from '../snapshots/change.js';
import { git, type GitOptions } from '../snapshots/git.js';
import type { Repository } from '../snapshots/repository.js';
import { linesOf, locateGit, OBJECT_ID, type Ref, tipsOf } from './git-directory.js';
import { type GitView, openView } from './git-view.js';
import { findNotes, readNotes } from './notes.js';
import { unlessDamaged } from './own-git.js';

const HEADS = 'refs/heads/';
const COMMITS_SHOWN = 20;
const SUBJECT_LENGTH = 200;
/** With a number after it, a part of a branch's name must still fit in a file's name. */
const NAME_PART_BYTES = 200;

interface Folders {
  copy: string;
  target: string;
}

/** One repository, as the copy has it and as the target does. */
interface Pair {
  folder: string;
  inherited: string[];
  ours: GitView;
  theirs: GitView;
  /** Runs git with the objects of both, and with the target's idea of where history ends. */
  both: (args: string[], options?: GitOptions) => ReturnType<typeof git>;
}

/** The copy's branches, and its detached HEAD, with commits that were made in a copy and that the target lacks. */
export async function newBranches(
  _repo: Repository,
  { name, ...folders }: Folders & { name: string },
): Promise<Branch[]> {
  const found: Branch[] = [];
  async function collect(pair: Pair): Promise<void> {
    const { ours, theirs } = pair;
    const known = await commitsAmong(pair, [...pair.inherited, ...tipsOf(theirs)]);
    const others = ours.refs.filter((ref) => ref.name.startsWith(HEADS) && ref.name !== ours.current);
    const heads: Ref[] = [...(ours.head === undefined ? [] : [{ name: 'HEAD', tip: ours.head }]), ...others];
    const tips = await commitsAmong(
      pair,
      heads.map(({ tip }) => tip),
    );
    for (const { name: ref, tip } of heads.filter((head) => tips.has(head.tip) && !known.has(head.tip))) {
      const commits = await commitsUpTo(pair, tip, known);
      if (commits.length === 0) continue;
      const own = ref.slice(HEADS.length);
      const keepsName = ref !== 'HEAD' && own === validName(own) && !obstacleTo(theirs, own);
      found.push({
        name: keepsName ? own : validName(ref === 'HEAD' ? `belay/${name}` : `belay/${name}-${own}`),
        repository: pair.folder,
        tip,
        commits: commits.slice(0, COMMITS_SHOWN),
        count: commits.length,
      });
    }
  }
  await forEachPair(folders, collect, { onlyMoved: true });
  return found;
}

/** Gives the branches with the names that they got. The target's git directory gains objects and refs, and no more. */
export async function addBranches(
  _repo: Repository,
  folders: Folders,
  branches: Branch[],
): Promise<Branch[]> {
  if (branches.length === 0) return [];
  const made = new Map<Branch, string>();
  await forEachPair(folders, async (pair) => {
    const here = branches.filter(({ repository }) => repository === pair.folder);
    if (here.length === 0) return;
    const tips = here.map(({ tip }) => tip);
    const present = await commitsAmong(pair, tips);
    const lost = here.find(({ tip }) => !present.has(tip));
    if (lost) throw new FilesFailure(`the copy no longer has the commit ${lost.tip} of ${lost.name}.`);
    await bringObjects(pair, tips);
    for (const branch of here) made.set(branch, await createBranch(pair.theirs, branch));
  });
  return branches.map((branch) => {
    const name = made.get(branch);
    if (name !== undefined) return { ...branch, name };
    const folder = join(folders.target, branch.repository);
    throw new FilesFailure(
      `${branch.name} cannot be added: ${folder} or its copy is no longer a repository.`,
    );
  });
}

/** `onlyMoved` passes over a repository in which the copy has no tip but those that it inherited. */
async function forEachPair(
  folders: Folders,
  work: (pair: Pair) => Promise<void>,
  { onlyMoved = false } = {},
): Promise<void> {
  const { repositories } = await readNotes(folders.copy);
  const [copy, target] = [await realpath(folders.copy), await realpath(folders.target)];
  const isCopy = (await findNotes(target)) !== undefined;
  for (const { folder, inherited } of repositories) {
    const from = await locateGit({ root: copy, hidden: [], isCopy: true }, join(copy, folder));
    const to = await locateGit({ root: target, hidden: [], isCopy }, join(target, folder));
    if (!from || !to) continue;
    const scratch = await mkdtemp(join(tmpdir(), 'belay-branches-'));
    try {
      // What a model did to the copy's git directory must not keep its files from being applied.
      const ours = await openView(join(scratch, 'copy'), from).catch(unlessDamaged);
      const atFirst = new Set(inherited);
      if (!ours || (onlyMoved && tipsOf(ours).every((tip) => atFirst.has(tip)))) continue;
      const theirs = await openView(join(scratch, 'target'), to);
      const env = { GIT_ALTERNATE_OBJECT_DIRECTORIES: join(ours.dir, 'objects'), GIT_ALLOW_PROTOCOL: '' };
      const both: Pair['both'] = (args, options) =>
        git(theirs.dir, args, { ...options, env: { ...env, ...options?.env } });
      await work({ folder, inherited, ours, theirs, both });
    } catch (error) {
      const why = errorMessage(error);
      throw new FilesFailure(`The copy's commits cannot be brought to ${join(target, folder)}: ${why}`, {
        cause: error,
      });
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
}

/** Those that exist and are commits, with the commits that the tags among them stand for. */
async function commitsAmong({ both }: Pair, ids: string[]): Promise<Set<string>> {
  const input = ids.flatMap((id) => (OBJECT_ID.test(id) ? `${id}^{commit}\n` : [])).join('');
  const { output } = await both(['cat-file', '--batch-check=%(objectname)'], { input });
  return new Set(linesOf(output).filter((line) => OBJECT_ID.test(line)));
}

function revisions(tips: string[], known: Set<string>): string {
  return [...tips, ...[...known].map((id) => `^${id}`)].map((line) => `${line}\n`).join('');
}

/** Newest first. None if some of its history is missing, since such a branch would damage the target. */
async function commitsUpTo({ both }: Pair, tip: string, known: Set<string>): Promise<Branch['commits']> {
  const { output, code } = await both(['rev-list', '--topo-order', '--format=%H %s', '--stdin'], {
    input: revisions([tip], known),
    accepts: (status) => status === 0 || status === 128,
  });
  const rows = code === 0 ? linesOf(output).filter((line) => !line.startsWith('commit ')) : [];
  return rows.map((row) => ({
    id: row.slice(0, tip.length),
    subject: row.slice(tip.length + 1, tip.length + 1 + SUBJECT_LENGTH),
  }));
}

async function bringObjects(pair: Pair, tips: string[]): Promise<void> {
  const { theirs, both } = pair;
  const packs = join(theirs.dir, 'new');
  await mkdir(packs);
  // Git takes objects for promised only if there is a remote to have promised them. It never contacts this one.
  const promised = {
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: 'remote.none.promisor',
    GIT_CONFIG_VALUE_0: 'true',
  };
  const missing = `--missing=${theirs.isPartial ? 'allow-promisor' : 'error'}`;
  await both(['pack-objects', '--quiet', '--revs', '--non-empty', missing, join(packs, 'pack')], {
    input: revisions(tips, await commitsAmong(pair, tipsOf(theirs))),
    env: theirs.isPartial ? promised : {},
  });
  const pack = (await readdir(packs)).find((name) => name.endsWith('.pack'));
  if (pack === undefined) return;
  // Every object must be sound and match its name. Where the target has all its objects, what they refer to must be there.
  if (theirs.isPartial || theirs.borrows)
    await both(['index-pack', '--verify', '--fsck-objects', join(packs, pack)]);
  else await git(theirs.dir, ['index-pack', '--verify', '--strict', join(packs, pack)]);

  const folder = await folderIn(theirs, 'objects/pack');
  // Git sees a pack once it has its index.
  for (const name of [pack, pack.replace(/pack$/, 'idx')]) {
    await addFile(theirs, join(folder, name), createReadStream(join(packs, name)), 0o444);
    if (!entryAt(join(theirs.dir, 'objects/pack', name)))
      await symlink(join(packs, name), join(theirs.dir, 'objects/pack', name));
  }
  await syncFolder(folder);
}

/** A folder of the target's git directory to write in. It is made if need be, and never reached through a link. */
async function folderIn(view: GitView, path: string): Promise<string> {
  const folder = join(view.original.common, path);
  if (realPath(folder) !== folder) throw new FilesFailure(`the way to ${folder} leads through a link.`);
  const first = await mkdir(folder, { recursive: true });
  for (let made = folder; first !== undefined && within(first, made); made = dirname(made))
    await giveToOwner(view, made);
  return folder;
}

/** False if there is such a file already. */
async function addFile(
  view: GitView,
  file: string,
  content: string | Readable,
  mode: number,
): Promise<boolean> {
  const isNew = await writeAtomic(file, content, { exclusive: true, mode });
  if (isNew) await giveToOwner(view, file);
  return isNew;
}

/** A worker that runs as root must leave nothing that the user cannot remove. */
async function giveToOwner({ original }: GitView, path: string): Promise<void> {
  const { uid, gid } = await lstat(original.common);
  if (process.getuid?.() === 0) await lchown(path, uid, gid).catch(() => undefined);
}

async function createBranch(view: GitView, { name: wanted, tip }: Branch): Promise<string> {
  const parts = validName(wanted).split('/');
  const numbers = parts.map(() => 1);
  for (;;) {
    const name = parts.map((part, at) => (numbers[at] === 1 ? part : `${part}-${numbers[at]}`)).join('/');
    if (view.refs.some((ref) => ref.name === HEADS + name && ref.tip === tip)) return name;
    const obstacle = obstacleTo(view, name);
    if (!obstacle && (await createRef(view, HEADS + name, tip))) {
      view.refs.push({ name: HEADS + name, tip });
      return name;
    }
    const at = (obstacle || parts.length) - 1;
    numbers[at] = (numbers[at] ?? 1) + 1;
  }
}

/** False if the name is taken after all. */
async function createRef(view: GitView, ref: string, tip: string): Promise<boolean> {
  if (view.hasReftable) {
    await rm(join(view.dir, 'reftable'), { recursive: true, force: true });
    await symlink(await folderIn(view, 'reftable'), join(view.dir, 'reftable'));
    await git(view.dir, ['update-ref', '--no-deref', ref, tip, '']);
    return true;
  }
  // Git would take a lock, and a kill would leave that in the user's way.
  await folderIn(view, dirname(ref));
  return addFile(view, join(view.original.common, ref), `${tip}\n`, 0o666);
}

/**
 * How many of a name's parts lead up to the one that is taken, or 0 if it is free. A branch cannot lie below another,
 * must not hide a tag or a remote's branch, must not give an unborn HEAD a commit, and may be on a disk that ignores case.
 */
function obstacleTo({ refs, current = '' }: GitView, name: string): number {
  const taken = [current, ...refs.map((ref) => ref.name)].map((ref) => ref.toLowerCase());
  const parts = name.toLowerCase().split('/');
  const short = parts.join('/');
  const above = parts.findIndex((_, at) => taken.includes(HEADS + parts.slice(0, at + 1).join('/')));
  if (above >= 0) return above + 1;
  const hidden = [short, `refs/${short}`, `refs/tags/${short}`, `refs/remotes/${short}`];
  return taken.some((ref) => hidden.includes(ref) || ref.startsWith(`${HEADS}${short}/`)) ? parts.length : 0;
}

function validName(text: string): string {
  const parts = text.split('/').map((part) =>
    Buffer.from(part)
      .toString('utf8', 0, NAME_PART_BYTES)
      .replace(/(?:[\p{C}\ufffd\s~^:?*[\\]|@\{|\.{2,})+/gu, '-')
      .replace(/^\.|\.$|\.(?=lock$)/g, '-'),
  );
  return parts
    .map((part) => part || '-')
    .join('/')
    .replace(/^(?=-|HEAD$|@$)/, 'belay/');
}
