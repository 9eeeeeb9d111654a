// What a model's git commands would throw away in the user's own folder, apart from what this run wrote.
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import type { Discard, FileState, Stake } from '../../tools/shell/discards.js';
import { pathFrom } from '../../tools/shell/folders.js';
import { realPath, within } from '../../workspace/sandbox/paths.js';
import { FilesFailure, pathText, type RawPath, toRawPath } from '../../workspace/snapshots/change.js';
import { Repository } from '../../workspace/snapshots/repository.js';
import { findRoot } from '../../workspace/snapshots/root.js';
import { uncommittedPaths } from '../../workspace/snapshots/snapshot.js';
import { mayHaveRef, unindexedPaths } from '../../workspace/snapshots/unsaved.js';
import type { CallContext } from './context.js';

const NAMED_FILES = 5;

/** A stake in one repository. `folder` is where the command runs, if that is known. */
type Placed = Stake & { root: string; folder?: string };
type FilesStake = Placed & { of: 'files' };

/** A sentence for whoever decides, or undefined if there is nothing to lose. `discards` have absolute folders. */
export async function describeLoss(context: CallContext, discards: Discard[]): Promise<string | undefined> {
  const top = await findRoot(context.call.folder);
  const stakes = discards.flatMap((discard) => placeStakes(discard, top));
  try {
    const files = await filesAtStake(
      context,
      top,
      stakes.filter((stake) => stake.of === 'files'),
    );
    const losses = [...nameFiles(files), ...new Set(stakes.flatMap(nameRefs))];
    return losses.length > 0 ? `This may discard ${losses.join('; and ')}.` : undefined;
  } catch (error) {
    if (!(error instanceof FilesFailure)) throw error;
    return `This may discard uncommitted work, and Belay cannot tell which. ${error.message}`;
  }
}

/** A folder outside the workspace's repository is left out: the sandbox keeps it safe, and leaving the sandbox asks. */
function placeStakes({ folders, stakes }: Discard, top: string): Placed[] {
  return (folders?.map((each) => realPath(each)) ?? [undefined]).flatMap((folder) => {
    const root = within(top, folder ?? top) ? repositoryAround(folder ?? top) : undefined;
    return root === undefined ? [] : stakes.map((stake) => ({ ...stake, root, folder }));
  });
}

/** The one that git would find. Unlike a snapshot's root, it may ignore the folder. */
function repositoryAround(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return folder === '/' ? undefined : repositoryAround(dirname(folder));
}

/** Relative to the workspace. */
async function filesAtStake(context: CallContext, top: string, stakes: FilesStake[]): Promise<string[]> {
  if (stakes.length === 0) return [];
  const { deps, call } = context;
  await mkdir(deps.workDir, { recursive: true, mode: 0o700 });
  // A repository of its own, so that the look waits for no snapshot's lock.
  const scratch = await mkdtemp(join(deps.workDir, 'look-'));
  const rawTop = toRawPath(top);
  const found = new Set<RawPath>();
  try {
    const repo = await Repository.open(scratch);
    for (const root of new Set(stakes.map((stake) => stake.root))) {
      const here = stakes.filter((stake) => stake.root === root);
      const ignoredToo = here.some(({ states }) => states.includes('ignored'));
      for (const { path, how } of await unsavedIn(repo, root, ignoredToo)) {
        const absolute = join(toRawPath(root), path);
        if (
          within(rawTop, absolute) &&
          here.some((stake) => stake.states.includes(how) && covers(stake, absolute))
        )
          found.add(absolute.slice(rawTop.length + 1));
      }
    }
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
  if (found.size === 0) return [];
  const own = await context.ownPaths?.();
  const hidden = deps.excluded(top);
  return [...found]
    .filter((path) => !own?.has(path) && !hidden.some((each) => within(each, path)))
    .map((path) => relative(call.folder, join(top, pathText(path))) + (path.endsWith('/') ? '/' : '') || '.');
}

async function unsavedIn(
  repo: Repository,
  root: string,
  ignoredToo: boolean,
): Promise<{ path: RawPath; how: FileState }[]> {
  const uncommitted = await uncommittedPaths(repo, root);
  const known = new Set(uncommitted.map(({ path }) => path));
  const others = ignoredToo ? await unindexedPaths(repo, root) : [];
  return [
    ...uncommitted,
    ...others.filter((path) => !known.has(path)).map((path) => ({ path, how: 'ignored' as const })),
  ];
}

function covers({ folder, paths }: FilesStake, absolute: RawPath): boolean {
  if (folder === undefined || paths === null) return true;
  return paths.some((path) => {
    const written = pathFrom(folder, path);
    // Git does not follow a link that is the last part of a path.
    const named = toRawPath(join(realPath(dirname(written)), basename(written)));
    return within(named, absolute) || within(absolute.replace(/\/$/, ''), named);
  });
}

function nameFiles(files: string[]): string[] {
  if (files.length === 0) return [];
  const more = files.length > NAMED_FILES ? ` and ${files.length - NAMED_FILES} more` : '';
  return [
    `uncommitted work that this run did not write, in ${files.slice(0, NAMED_FILES).join(', ')}${more}`,
  ];
}

function nameRefs(stake: Placed): string[] {
  const { root } = stake;
  switch (stake.of) {
    case 'files':
      return [];
    case 'commits':
      return ['commits of the current branch'];
    case 'stashes':
      return mayHaveRef(root, 'refs/stash') ? ['stashed changes'] : [];
    case 'branches':
      if (stake.names === null) return ['branches'];
      return stake.names
        .filter((name) => mayHaveRef(root, `refs/heads/${name}`))
        .map((name) => `the branch ${name}`);
  }
}
