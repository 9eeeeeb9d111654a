// A copy is whole or absent. Each process that wants it fills a draft of its own, with the files and the notes in it.
// The first draft to take the notes' name wins, and anyone may then move its files to the copy's place.
import { createHash, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, realpath, rename } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { errorMessage } from '../../core/text.js';
import { hasCode } from '../../platform/error-code.js';
import { realPath, within } from '../sandbox/paths.js';
import { FilesFailure, type RawPath } from '../snapshots/change.js';
import type { Repository } from '../snapshots/repository.js';
import { fillDraft, treeIn } from './draft.js';
import { besideCopy, findNotes, notesFolder } from './notes.js';
import { isDiskFull, removeTree } from './tree.js';

interface CopyRequest {
  /** A root: the user's, or another copy. */
  source: string;
  target: string;
  /** The snapshot whose files, branch, commit and staged content the copy gets. */
  at: string;
  exclude: RawPath[];
}

const HOST = createHash('sha256').update(hostname()).digest('hex').slice(0, 8);
const underWay = new Map<string, Promise<void>>();

/**
 * Makes the copy unless it exists. The caller does not hold the repository's lock. `withoutGit` has the folders whose
 * `.git` leads to a repository that does not name them in turn, and which was therefore not copied.
 */
export async function makeCopy(repo: Repository, request: CopyRequest): Promise<{ withoutGit: string[] }> {
  const { source, target } = request;
  const making = underWay.get(target) ?? makeOnce(repo, request).finally(() => underWay.delete(target));
  underWay.set(target, making);
  await making.catch((error: unknown) => {
    const message = errorMessage(error);
    const why = isDiskFull(error)
      ? 'the disk is full. Free some space, or set BELAY_WORK_DIR to another disk.'
      : message;
    throw new FilesFailure(`${source} could not be copied to ${target}: ${why}`, { cause: error });
  });
  return { withoutGit: (await findNotes(target))?.withoutGit ?? [] };
}

async function makeOnce(
  repo: Repository,
  { source: given, target, at, exclude }: CopyRequest,
): Promise<void> {
  const hadNotes = existsSync(notesFolder(target));
  if (await publish(target)) return;
  if (hadNotes) await discard(target, notesFolder(target));
  await clearBeside(target, isAbandoned);

  const source = await realpath(given);
  const own = [dirname(target), repo.dir]
    .map((path) => realPath(path))
    .filter((path) => within(source, path));
  const draft = join(realPath(dirname(target)), nameBeside(target, `draft-${HOST}-${process.pid}`));
  try {
    await mkdir(draft, { recursive: true, mode: 0o700 });
    await fillDraft(repo, draft, { source, at, exclude, own });
    await rename(draft, notesFolder(target));
  } catch (error) {
    await removeTree(draft);
    // Another process may have won, and cleared this draft away.
    if (!existsSync(notesFolder(target))) throw error;
  }
  if (!(await publish(target))) throw new FilesFailure('it was removed while it was being made.');
  await clearBeside(target, (kind) => kind !== 'notes');
}

/** Moves the winning draft's files to their place, if they are not there yet. Tells whether the copy exists. */
async function publish(target: string): Promise<boolean> {
  if (!existsSync(target)) await renameIfPresent(treeIn(notesFolder(target)), target);
  return existsSync(target);
}

/** Removes a copy with its notes and drafts. It leaves its place in one step, so that no half of it is ever used. */
export async function removeCopy(dir: string): Promise<void> {
  await renameIfPresent(dir, join(dirname(dir), nameBeside(dir, 'removed')));
  await clearBeside(dir, () => true);
}

function nameBeside(target: string, kind: string): string {
  return `${besideCopy(target).split('/').at(-1)}${kind}-${randomBytes(6).toString('hex')}`;
}

async function clearBeside(target: string, isDue: (kind: string) => boolean): Promise<void> {
  const [parent, prefix] = [dirname(target), besideCopy(target)];
  for (const name of existsSync(parent) ? await readdir(parent) : []) {
    const path = join(parent, name);
    if (path.startsWith(prefix) && isDue(path.slice(prefix.length))) await discard(target, path);
  }
}

/** The new name keeps a process that still works on a draft from publishing what is left of it. */
async function discard(target: string, path: string): Promise<void> {
  const removed = join(dirname(target), nameBeside(target, 'removed'));
  await renameIfPresent(path, removed);
  await removeTree(removed);
}

/** Another machine's draft may be alive, so it stays until the copy exists. */
function isAbandoned(name: string): boolean {
  const [kind, host, pid] = name.split('-');
  if (kind !== 'draft' || host !== HOST) return kind === 'removed';
  try {
    return Number(pid) === process.pid || !process.kill(Number(pid), 0);
  } catch (error) {
    return hasCode(error, 'ESRCH');
  }
}

async function renameIfPresent(from: string, to: string): Promise<void> {
  await rename(from, to).catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT')) throw error;
  });
}
