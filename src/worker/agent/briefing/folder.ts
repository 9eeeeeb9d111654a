// The files of a workspace and the state of its repository, in a few lines. Git is read as snapshots read it.
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { locate } from '../../../tools/permissions/locate.js';
import type { Policy } from '../../../tools/permissions/policy.js';
import { onDisk } from '../../../workspace/sandbox/paths.js';
import { isSameVersion, pathText, type RawPath, toRawPath } from '../../../workspace/snapshots/change.js';
import { readRows } from '../../../workspace/snapshots/git.js';
import { ignoreArguments } from '../../../workspace/snapshots/ignore-rules.js';
import { committedVersions, uncommittedPaths } from '../../../workspace/snapshots/uncommitted.js';
import { findUserGit, makeView, readHead, type UserGit } from '../../../workspace/snapshots/user-git.js';
import { readChangeRecords, selectRecords } from '../../files/records.js';
import type { Site } from '../../files/site.js';

const LISTED_ENTRIES = 60;
const LISTED_CHANGES = 20;
const DEEPEST = 6;
/** A folder is shown if one of its first files may be read. */
const FILES_TRIED = 20;
const LIST_BYTES = 64 * 2 ** 20;
const NAME_CHARS = 200;

export interface Folder {
  /** The repository around the workspace, or the workspace. */
  root: string;
  /** It also knows the workspace, and the copy that stands in the root's place. */
  policy: Policy;
  /** Absent if the run's changes are not recorded. */
  site?: Site;
}

/** As deep as fits in a short list. A folder that is not opened shows how many files it holds. */
export async function listFiles(folder: Folder): Promise<string> {
  const paths = await pathsIn(folder);
  let entries = groupAt(paths, 1);
  for (let depth = 2; depth <= DEEPEST; depth++) {
    const deeper = groupAt(paths, depth);
    if (deeper.size > LISTED_ENTRIES) break;
    entries = deeper;
  }
  const names = [...entries.keys()].sort();
  return shortList(names, LISTED_ENTRIES, (name) => {
    const files = entries.get(name) ?? [];
    if (!files.slice(0, FILES_TRIED).some((path) => mayName(folder, path))) return undefined;
    return files[0] === name ? plain(name) : `${plain(name)} (${files.length})`;
  });
}

/** From the workspace. Without git's rules nothing tells work from clutter, so a plain folder is not gone into. */
async function pathsIn(folder: Folder): Promise<string[]> {
  const { workspace, copy } = folder.policy;
  const user = gitOf(folder);
  if (!user) {
    const entries = await readdir(onDisk(workspace, copy), { withFileTypes: true });
    return entries.map((entry) => entry.name + (entry.isDirectory() ? '/' : ''));
  }
  const rows = await withScratch(async (dir) => {
    const view = await makeView(dir, user);
    const args = [...(await ignoreArguments(dir, user)), ...view.listFiles, '-co', '--exclude-standard'];
    return readRows(await view.git(args, { maxBytes: LIST_BYTES }));
  });
  const way = relative(folder.root, workspace);
  const prefix = way === '' ? '' : toRawPath(`${way}/`);
  return [...new Set(rows)]
    .filter((row) => row.startsWith(prefix))
    .map((row) => pathText(row.slice(prefix.length)));
}

function groupAt(paths: string[], depth: number): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const path of paths) {
    const parts = path.split('/');
    const name = parts.length > depth ? `${parts.slice(0, depth).join('/')}/` : path;
    const group = groups.get(name);
    if (group) group.push(path);
    else groups.set(name, [path]);
  }
  return groups;
}

/** Undefined in a plain folder. The lists are absent if the repository cannot be read. */
export async function gitStateOf(
  folder: Folder,
): Promise<{ root: string; branch?: string | null; users?: string; runs?: string } | undefined> {
  const { root, policy } = folder;
  const user = gitOf(folder);
  if (!user) return undefined;
  const name = readHead(user)?.branch;
  const branch = name && plain(pathText(name));
  const owners = await ownersOfChanges(folder).catch(() => undefined);
  const list = (paths: RawPath[]): string =>
    shortList(paths, LISTED_CHANGES, (raw) => {
      const path = relative(policy.workspace, join(root, pathText(raw)));
      return mayName(folder, path) ? plain(path) : undefined;
    });
  return { root, branch, users: owners && list(owners.users), runs: owners && list(owners.runs) };
}

/** A file that this run has changed is the user's too if it differed from its commit before that. */
async function ownersOfChanges({ root, policy, site }: Folder): Promise<Record<'users' | 'runs', RawPath[]>> {
  const dir = onDisk(root, policy.copy);
  const paths = [...new Set((await uncommittedPaths({ withScratch }, dir)).map(({ path }) => path))].sort();
  if (!site || paths.length === 0) return { users: paths, runs: [] };
  const records = selectRecords(
    await readChangeRecords(site.bucket),
    site.run.files?.copy ? 'copy' : 'folder',
  );
  const latestFirst = records.flatMap(({ changes }) => changes).reverse();
  const atFirst = new Map(latestFirst.map(({ path, before }) => [path, before]));
  const runs = paths.filter((path) => atFirst.has(path));
  if (runs.length === 0) return { users: paths, runs };
  const committed = await site.repo.locked(() => committedVersions(site.repo, dir, runs));
  const users = paths.filter((path) => {
    const before = atFirst.get(path);
    return before === undefined || !isSameVersion(before, committed.get(path) ?? null);
  });
  return { users, runs };
}

function gitOf({ root, policy }: Folder): UserGit | undefined {
  return findUserGit(toRawPath(onDisk(root, policy.copy)));
}

async function withScratch<T>(work: (dir: string) => Promise<T>): Promise<T> {
  const dir = await mkdtemp(join(tmpdir(), 'belay-git-'));
  return work(dir).finally(() => rm(dir, { recursive: true, force: true }));
}

/** Only its name is shown, so a link is not followed. */
function mayName({ policy }: Folder, path: string): boolean {
  const absolute = join(policy.workspace, path);
  return policy.mayRead(locate(absolute, policy, onDisk(absolute, policy.copy)));
}

/** `show` gives undefined for what is not to be named. */
function shortList(items: string[], most: number, show: (item: string) => string | undefined): string {
  const shown: string[] = [];
  for (const [index, item] of items.entries()) {
    if (shown.length === most) return `${shown.join(', ')}, and ${items.length - index} more`;
    const text = show(item);
    if (text !== undefined) shown.push(text);
  }
  return shown.join(', ');
}

/** No name can pass for two, or for a line of the prompt. */
function plain(name: string): string {
  return /[\s,"\p{Cc}]/u.test(name) || name.length > NAME_CHARS
    ? JSON.stringify(name.slice(0, NAME_CHARS))
    : name;
}
