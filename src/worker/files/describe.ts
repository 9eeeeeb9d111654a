// Changes as people see them: by paths from the workspace, and without what `read_file` rules deny.
import { isAbsolute, join, posix, relative } from 'node:path';
import type { GitChange } from '../../core/api/files.js';
import type { Changed, Touched } from '../../core/run/files/contract.js';
import type { ChangedFile, ChangesSubject } from '../../core/view/files.js';
import { LISTED_PATHS } from '../../core/view/fold-files.js';
import { readRule } from '../../tools/permissions/verdict.js';
import { oneLineLiteral } from '../../tools/shell/quoting.js';
import { type FileChange, pathText, type RawPath } from '../../workspace/snapshots/change.js';
import { patchOf, statsOf } from '../../workspace/snapshots/patch.js';
import type { Repository } from '../../workspace/snapshots/repository.js';
import type { ChangeRecord } from './records.js';

export interface Viewpoint {
  repo: Repository;
  workspace: string;
  prefix: string;
  /** The deny rules of the config, and of the run's start. */
  deny: string[];
}

export function shownPath({ prefix }: { prefix: string }, path: RawPath): string {
  return posix.relative(`/${prefix}`, `/${pathText(path)}`) + (path.endsWith('/') ? '/' : '');
}

export function shownPaths(from: { prefix: string }, paths: RawPath[], most = LISTED_PATHS): string[] {
  return paths.slice(0, most).map((path) => shownPath(from, path));
}

function touchedBy(from: { prefix: string }, changes: { path: RawPath }[]): Touched {
  const paths = [...new Set(changes.map(({ path }) => path))];
  return { paths: shownPaths(from, paths), count: paths.length };
}

/** A record as its run is told of it. `fromCopy`: its call worked in a copy. */
export function changedBy(from: { prefix: string }, record: ChangeRecord, fromCopy = false): Changed {
  const escaped = (fromCopy && record.place === 'folder') || undefined;
  return { ...touchedBy(from, record.changes), snapshot: record.name, escaped };
}

/** Tells whether a path is one of these files, or lies in one of these folders. With none named, all are. */
export function among(
  { workspace, prefix }: Pick<Viewpoint, 'workspace' | 'prefix'>,
  named: string[] | undefined,
): (path: RawPath) => boolean {
  const starts = named?.map((name) =>
    posix.join('/', prefix, isAbsolute(name) ? relative(workspace, name) : name, '/'),
  );
  return (path) => starts?.some((start) => `/${pathText(path)}/`.startsWith(start)) ?? true;
}

function isHidden(from: Omit<Viewpoint, 'repo'>, path: RawPath): boolean {
  if (from.deny.length === 0) return false;
  const way = shownPath(from, path);
  // A rule is written from the workspace. Elsewhere in its repository, it is read from the top.
  const spelling = {
    absolute: join(from.workspace, way),
    relative: way.startsWith('../') ? pathText(path) : way,
  };
  return (
    readRule(from.deny, { written: spelling, resolved: spelling, onDisk: spelling.absolute }) !== undefined
  );
}

export async function changedFiles(from: Viewpoint, changes: FileChange[]): Promise<ChangedFile[]> {
  const stats = await statsOf(from.repo, changes);
  return changes.map(({ path, before, after }, index) => ({
    path: shownPath(from, path),
    change: !before ? 'added' : after ? 'modified' : 'deleted',
    ...(stats[index] ?? { added: 0, removed: 0, binary: false }),
    ...(isHidden(from, path) && { hidden: true as const }),
  }));
}

export function totalOf(files: ChangedFile[]): ChangesSubject['total'] {
  const sum = (key: 'added' | 'removed'): number => files.reduce((total, file) => total + file[key], 0);
  return { files: files.length, added: sum('added'), removed: sum('removed') };
}

/** A whole patch of git's, less the files that are hidden. */
export async function withoutHidden(from: Viewpoint, patch: Buffer): Promise<Buffer> {
  const listed = await from.repo.git(['apply', '--numstat', '-z'], { input: patch });
  const paths = listed
    .toString('latin1')
    .split('\0')
    .map((line) => line.replace(/^\S+\t\S+\t/, ''));
  const parts = patch.toString('latin1').split(/^(?=diff --git )/m);
  const hidden = paths.slice(0, parts.length).filter((path) => isHidden(from, path));
  const shown = parts.filter((_part, index) => !hidden.includes(paths[index] ?? ''));
  return Buffer.concat([hiddenLines(from, hidden), Buffer.from(shown.join(''), 'latin1')]);
}

/** `git apply` passes over the lines before a patch, so hidden files are named there. */
function hiddenLines(from: Viewpoint, paths: RawPath[]): Buffer {
  const names = shownPaths(from, paths, Infinity).map((path) => JSON.stringify(path));
  return Buffer.from(names.map((name) => `# ${name} has changed too. A read_file rule hides it.\n`).join(''));
}

export async function shownPatch(from: Viewpoint, changes: FileChange[]): Promise<Buffer> {
  const hidden = changes.map(({ path }) => path).filter((path) => isHidden(from, path));
  const patch = await patchOf(
    from.repo,
    changes.filter(({ path }) => !isHidden(from, path)),
  );
  return Buffer.concat([hiddenLines(from, hidden), patch]);
}

/** What these calls did to HEAD and to the index, and the command that takes the first back and keeps the files. */
export function gitChangeOf(records: ChangeRecord[]): GitChange | null {
  const moves = records.flatMap(({ git }) => git ?? []);
  const [first, last] = [moves[0]?.before, moves.at(-1)?.after];
  if (!first || !last) return null;
  const word = (text: string): string => (/^[\w./-]+$/.test(text) ? text : oneLineLiteral(text));
  const ref = first.branch === null ? null : word(`refs/heads/${first.branch}`);
  // Each move of the branch that the user was on. Any other branch stays where the run left it.
  const tip = moves.findLast(({ after }) => after.branch === first.branch)?.after.commit ?? first.commit;
  const commands: string[] = [];
  if (first.branch !== last.branch && ref) commands.push(`git symbolic-ref HEAD ${ref}`);
  if (first.commit === null) commands.push(...(tip === null ? [] : ['git update-ref -d HEAD']));
  else if (!ref && (last.branch !== null || last.commit !== first.commit))
    commands.push(`git update-ref --no-deref HEAD ${first.commit}`, 'git reset --quiet');
  else if (commands.length > 0 || tip !== first.commit) commands.push(`git reset --quiet ${first.commit}`);
  const unstaged = first.staged !== null && first.staged !== last.staged;
  if (commands.length === 0 && !unstaged) return null;
  return {
    before: { branch: first.branch, commit: first.commit },
    after: { branch: last.branch, commit: last.commit },
    command: commands.join(' && ') || null,
    unstaged,
  };
}
