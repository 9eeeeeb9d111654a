// Gives each repository in a new copy a git directory that points nowhere else.
import { lstat, mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { basename, join, relative, resolve } from 'node:path';
import { entryAt, realPath, within } from '../sandbox/paths.js';
import { pathOnDisk, pathText, type RawPath, toRawPath } from '../snapshots/change.js';
import { git, GitFailure } from '../snapshots/git.js';
import {
  copyRegular,
  type GitDirectory,
  isInside,
  linesOf,
  locateGit,
  type Origin,
  readRefs,
  settingsIn,
  textOf,
  writePlainConfig,
} from './git-directory.js';
import {
  copyAttributes,
  copyEntries,
  copyTree,
  findIn,
  isDiskFull,
  isPresent,
  namesIn,
  removeTree,
} from './tree.js';

/** What a linked worktree has in common with its main repository, apart from the objects. */
const SHARED =
  'config packed-refs reftable hooks shallow description remotes branches rr-cache lfs common'.split(' ');
/** Folders that both have a part of, and the main worktree's part of them. */
const SPLIT = ['refs', 'logs', 'info'];
const MAIN_ONLY = ['logs/HEAD', 'info/sparse-checkout', 'refs/bisect', 'refs/worktree', 'refs/rewritten'];
const POINTERS = ['worktrees', 'commondir', 'gitdir', 'locked', 'gc.pid', 'objects/info/http-alternates'];
const CONFIGS = ['config', 'config.worktree'];

/** The git directories that a copy has so far, by the real paths of their originals. */
export type Copied = Map<string, string>;

/** A `.git` that git would not follow or use, such as an empty folder that marks a project, is copied like any file. */
export async function mayBeGit(root: string, folder: RawPath = '.'): Promise<boolean> {
  const dotGit = pathOnDisk(root, `${folder}/.git`);
  const entry = await lstat(dotGit).catch(() => undefined);
  if (entry?.isDirectory()) return isPresent(root, `${folder}/.git/HEAD`);
  if (!entry?.isFile()) return entry !== undefined;
  return (await readFile(dotGit, 'latin1').catch(() => '')).startsWith('gitdir:');
}

/** Makes `to` a whole git directory, whether the original is one or belongs to a linked worktree. */
export async function copyGitDirectory(
  origin: Origin,
  { own, common }: GitDirectory,
  to: string,
  copied: Copied,
): Promise<void> {
  const hidden = origin.hidden.flatMap((path) => (within(own, path) ? toRawPath(relative(own, path)) : []));
  await mkdir(to);
  if (own === common) await copyTree(own, to, ['objects', 'worktrees', ...hidden]);
  else {
    const others = (await namesIn(common)).filter((name) => ![...SHARED, ...SPLIT].includes(name));
    await copyTree(common, to, [...others, ...MAIN_ONLY]);
    // Or the next copy could write through a link.
    await removeLinks(origin, common, to);
    await copyTree(own, to, [...SHARED, 'objects', ...hidden]);
  }
  // Objects come after the refs that need them, since the user may commit meanwhile, or git may pack them anew.
  const packedAt = (): number | undefined => entryAt(join(common, 'objects/pack'))?.ctimeMs;
  const before = packedAt();
  await copyEntries(common, ['objects'], to);
  if (packedAt() !== before && entryAt(join(to, 'objects'))?.isDirectory())
    await copyEntries(join(common, 'objects'), ['pack'], join(to, 'objects'));
  await cutLoose(origin, { own, common }, to, copied);
  if (own !== common && entryAt(join(own, 'reftable'))) await takeTableHead(own, to).catch(unlessDamaged);
  await copyAttributes(own, to);
}

/** Where refs are kept in reftables, a linked worktree's HEAD is in a table of its own, which only git can read. */
async function takeTableHead(own: string, dir: string): Promise<void> {
  const [table, aside] = [join(dir, 'reftable'), join(dir, 'reftable.lock')];
  await withPlainConfig(dir, async () => {
    await rename(table, aside);
    await copyRegular(join(own, 'reftable'), table);
    const { current, head } = await readRefs(dir).finally(async () => {
      await removeTree(table);
      await rename(aside, table);
    });
    if (current !== undefined) await git(dir, ['symbolic-ref', 'HEAD', current]);
    else if (head !== undefined) await git(dir, ['update-ref', '--no-deref', 'HEAD', head]);
  });
}

/** Mends the `.git` that came with a folder below the root, and gives its git directory. One that leads astray is removed. */
export async function adoptRepository(
  origin: Origin,
  draft: string,
  path: RawPath,
  copied: Copied,
): Promise<string | undefined> {
  const isText = toRawPath(pathText(path)) === path;
  const [folder, dotGit] = [join(draft, pathText(path)), join(draft, pathText(path), '.git')];
  const original = isText ? await locateGit(origin, join(origin.root, pathText(path))) : undefined;
  if (original?.own === join(origin.root, pathText(path), '.git') && entryAt(dotGit)?.isDirectory()) {
    await cutLoose(origin, original, dotGit, copied);
    return dotGit;
  }
  await rm(pathOnDisk(draft, `${path}/.git`), { recursive: true, force: true });
  if (!original) return undefined;
  const module = copied.get(original.own);
  if (module === undefined || basename(module) === '.git') {
    await copyGitDirectory(origin, original, dotGit, copied);
    return dotGit;
  }
  // Relative both ways, so that they hold wherever the copy is mounted.
  await writeFile(dotGit, `gitdir: ${relative(folder, module)}\n`);
  await configure(join(module, 'config'), 'core.worktree', relative(module, folder));
  return module;
}

/** Removes whatever leads out of a copied git directory, and out of those of its submodules. */
async function cutLoose(origin: Origin, original: GitDirectory, dir: string, copied: Copied): Promise<void> {
  const { own, common } = original;
  const objects = join(common, 'objects');
  const lenders = entryAt(objects)?.isSymbolicLink()
    ? [realPath(objects)]
    : linesOf(await textOf(join(objects, 'info/alternates')))
        .filter((line) => !line.startsWith('#'))
        .map((line) => realPath(resolve(objects, line)));
  await removeLinks(origin, own, dir);
  for (const name of [...POINTERS, 'objects/info/alternates'])
    await rm(join(dir, name), { recursive: true, force: true });
  for (const name of ['refs', 'objects/pack']) await mkdir(join(dir, name), { recursive: true });
  for (const file of CONFIGS.map((name) => join(dir, name))) {
    const settings = await settingsIn(file);
    if (settings.has('core.worktree')) await configure(file, '--unset-all', 'core.worktree');
    if (own !== common && settings.has('core.bare'))
      await configure(file, '--replace-all', 'core.bare', 'false');
  }
  const allowed = lenders.filter((path) => !origin.hidden.some((hidden) => within(hidden, path)));
  if (allowed.length > 0 && !origin.isCopy) await takeBorrowed(dir, allowed).catch(unlessDamaged);
  copied.set(own, dir);
  for (const path of await modulesIn(dir, 'modules')) {
    const module = join(own, path);
    await cutLoose(origin, { own: module, common: module }, join(dir, path), copied);
  }
}

/** A link becomes what it leads to if that is the model's to read anyway. Stale locks and special files go too. */
async function removeLinks(origin: Origin, original: string, dir: string): Promise<void> {
  const odd = ['!', '-type', 'd', '(', '!', '-type', 'f', '-o', '-name', '*.lock', ')'];
  for (const path of await findIn(dir, odd)) {
    const isLink = entryAt(join(dir, pathText(path)))?.isSymbolicLink();
    // Git only runs hooks, and they are often links to scripts in the working tree.
    if (isLink && /^(modules\/.+\/)?hooks(\/[^/]+)?$/.test(path) && !/\/(refs|logs)\//.test(path)) continue;
    await rm(pathOnDisk(dir, path));
    const real = realPath(join(original, pathText(path)));
    const mayRead = isInside(origin, real) || within(original, real);
    if (isLink && mayRead && !origin.hidden.some((hidden) => within(real, hidden)))
      await copyRegular(real, join(dir, pathText(path)));
  }
}

/** A submodule's name may hold slashes, so its git directory lies at any depth. */
async function modulesIn(dir: string, path: string): Promise<string[]> {
  if (!entryAt(join(dir, path))?.isDirectory()) return [];
  if (entryAt(join(dir, path, 'HEAD'))?.isFile()) return [path];
  const names = await readdir(join(dir, path));
  return (await Promise.all(names.map((name) => modulesIn(dir, join(path, name))))).flat();
}

/** Another repository's objects are never copied whole: only those that this one's refs, logs and index reach. */
async function takeBorrowed(dir: string, lenders: string[]): Promise<void> {
  const quoted = lenders.map((path) => `"${path.replace(/["\\]/g, '\\$&')}"`);
  const reached = ['--all', '--reflog', '--indexed-objects', '--missing=allow-any'];
  await withPlainConfig(dir, () =>
    git(dir, ['pack-objects', '--quiet', '--non-empty', ...reached, join(dir, 'objects/pack/pack')], {
      env: { GIT_ALTERNATE_OBJECT_DIRECTORIES: quoted.join(':') },
    }),
  );
  // They may describe objects that have not come along.
  for (const name of ['commit-graph', 'commit-graphs']) await removeTree(join(dir, 'objects/info', name));
}

async function configure(file: string, ...args: string[]): Promise<void> {
  await git('/dev/null', ['config', '--file', file, ...args]).catch(unlessDamaged);
}

/** Lets git work on a draft's git directory while its config, which may name programs to run, is out of the way. */
export async function withPlainConfig<T>(dir: string, work: () => Promise<T>): Promise<T> {
  const config = join(dir, 'config');
  const aside = join(dir, 'config.lock');
  const [settings, exists] = [await settingsIn(config), entryAt(config) !== undefined];
  if (exists) await rename(config, aside);
  await writePlainConfig(config, settings);
  try {
    return await work();
  } finally {
    await rm(config);
    if (exists) await rename(aside, config);
  }
}

/** A repository that git cannot read is copied as it is. */
export function unlessDamaged(error: unknown): undefined {
  if (!(error instanceof GitFailure) || isDiskFull(error)) throw error;
}
