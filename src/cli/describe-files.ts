// How changed files are shown. A file's name is the run's text, and may hold anything.
import type { Changes, GitChange } from '../core/api/files.js';
import type { EventOf } from '../core/view/events.js';
import type { Branch, ChangedFile, ChangesSubject } from '../core/view/files.js';
import { inert, inertJson } from '../platform/inert-text.js';
import type { Context } from './context.js';
import type { Colour } from './output.js';
import { indent, oneLine, plural, table } from './text.js';

const MARKS = { added: 'A', modified: 'M', deleted: 'D' } as const;
const NAMED_IN_A_LINE = 5;

/** A name on one line. One that could pass for something else is in quotes. */
export function fileName(path: string): string {
  return inert(path) === path && !/^["\s]|\s$|[^\S ]/.test(path) ? path : inertJson(path);
}

/** `count` is how many there are, if `paths` are only the first. */
export function someNames(paths: string[], count = paths.length): string {
  const named = paths.slice(0, NAMED_IN_A_LINE);
  return named.map(fileName).join(', ') + (count > named.length ? ` and ${count - named.length} more` : '');
}

/** What a call did. It names no file if it only committed, staged or switched branches. */
export function changedText({ paths, count }: EventOf<'files.changed'>): string {
  return `changed ${count === 0 ? "git's HEAD or index" : someNames(paths, count)}`;
}

/** A heading with one path a line below it. No lines if there is no path. */
export function pathList(heading: string, paths: string[], most = Infinity): string[] {
  if (paths.length === 0) return [];
  const rest = paths.length > most ? [`  … and ${paths.length - most} more`] : [];
  return [heading, ...paths.slice(0, most).map((path) => `  ${fileName(path)}`), ...rest];
}

export function totalText({ files, added, removed }: Changes['total']): string {
  return `${plural(files, 'file')} (+${added} -${removed})`;
}

/** One line a file. `count` is how many there are, if these are only the first. */
export function statLines(files: ChangedFile[], count = files.length): string[] {
  const rows = files.map(({ path, change, added, removed, binary, hidden }) => [
    `  ${MARKS[change]} ${fileName(path)}`,
    hidden ? 'hidden by a read_file rule' : binary ? 'binary' : `+${added} -${removed}`,
  ]);
  const rest = count > files.length ? [`  … and ${count - files.length} more`] : [];
  return [...(rows.length > 0 ? table(rows).split('\n') : []), ...rest];
}

export function branchLines(branches: Branch[]): string[] {
  return branches.flatMap(({ name, repository, commits, count }) => [
    `Branch ${oneLine(name)}${repository === '.' ? '' : ` in ${fileName(repository)}`}, with ${plural(count, 'new commit')}:`,
    ...commits.map(({ id, subject }) => `  ${id.slice(0, 7)} ${oneLine(subject)}`),
    ...(count > commits.length ? [`  … and ${count - commits.length} more`] : []),
  ]);
}

/** What a run did to the user's repository, which no restore takes back, and the commands that do. */
export function gitLines(context: Context, run: string, git: GitChange | null): string[] {
  if (!git) return [];
  const head = ({ branch, commit }: GitChange['before']): string =>
    `${oneLine(branch ?? 'no branch')} (${commit?.slice(0, 7) ?? 'no commit'})`;
  const restage = `${context.hint('diff', [run], ['--staged'])} | git apply --cached`;
  return [
    ...(git.command === null
      ? []
      : [
          `The run moved HEAD from ${head(git.before)} to ${head(git.after)}. To return:`,
          indent(git.command),
        ]),
    ...(git.unstaged
      ? [
          'What was staged before the run no longer is. To stage it again, at the top of the repository:',
          indent(restage),
        ]
      : []),
  ];
}

export function escapedLines(paths: string[]): string[] {
  return pathList('Changed in your own folder, during calls outside the sandbox:', paths);
}

export function ignoredLines(paths: string[]): string[] {
  return pathList('Changed in the copy, but ignored by git, and so not applied:', paths);
}

/** Everything that a `changes` gate would apply, and what it would not. */
export function changesLines(subject: ChangesSubject): string[] {
  const { files, total, diff, truncated } = subject;
  return [
    ...statLines(files, total.files),
    ...branchLines(subject.branches),
    ...pathList('Your own edits collide with these:', subject.conflicts),
    ...ignoredLines(subject.ignored),
    ...escapedLines(subject.escaped),
    ...(diff === '' ? [] : ['', ...patchLines(diff)]),
    ...(truncated ? ['', 'That is only the beginning of the diff.'] : []),
  ];
}

/** A patch's lines for a person. A carriage return shows, since it may be all that has changed. */
export function patchLines(patch: string): string[] {
  return patch
    .replace(/\n$/, '')
    .split('\n')
    .map((line) => line.replaceAll('\r', '^M'));
}

export function patchColour(line: string): Colour | undefined {
  if (line.startsWith('diff --git ')) return 'bold';
  if (line.startsWith('@@')) return 'cyan';
  if (line.startsWith('+')) return 'green';
  return line.startsWith('-') ? 'red' : undefined;
}
