// Reads git's patches for display. A patch may be cut short anywhere.

export interface DiffLine {
  kind?: 'added' | 'removed' | 'hunk' | 'muted';
  /** With its sign. */
  text: string;
  before?: number;
  after?: number;
  /** The part of `text` that differs from the line that it replaces, or that replaces it. */
  differs?: { from: number; to: number };
}

export interface FilePatch {
  /** From the top of the repository. */
  path: string;
  change: 'added' | 'modified' | 'deleted';
  binary: boolean;
  /** What the hunks do not show, in sentences. */
  notes: string[];
  hunks: string;
}

const KINDS: Record<string, DiffLine['kind']> = { '+': 'added', '-': 'removed', '@': 'hunk', '\\': 'muted' };
const ESCAPES: Record<string, string> = { a: '\x07', b: '\b', t: '\t', n: '\n', v: '\v', f: '\f', r: '\r' };
const EMPTY_BLOB = 'e69de29';
const LINK = '120000';
const EXECUTABLE = '100755';

/** Lines are numbered from the first hunk header that has numbers. */
export function linesOf(patch: string): DiffLine[] {
  let next: { before: number; after: number } | undefined;
  const lines = patch
    .replace(/\n$/, '')
    .split('\n')
    .map((text): DiffLine => {
      const kind = KINDS[text.charAt(0)];
      const [, before, after] = /^@@ -(\d+)\S* \+(\d+)/.exec(text) ?? [];
      if (before !== undefined) next = { before: Number(before), after: Number(after) };
      if (!next || kind === 'hunk' || kind === 'muted') return { kind, text };
      return {
        kind,
        text,
        before: kind === 'added' ? undefined : next.before++,
        after: kind === 'removed' ? undefined : next.after++,
      };
    });
  // Only where as many lines come as go is it clear which replaces which.
  const signs = lines.map(({ text, before, after }) => ((before ?? after) ? text.charAt(0) || ' ' : ' '));
  for (const { index, 1: gone = '', 2: come = '' } of signs.join('').matchAll(/(-+)(\+*)/g)) {
    if (gone.length !== come.length) continue;
    for (let at = index; at < index + gone.length; at++) markDifference(lines[at], lines[at + gone.length]);
  }
  return lines;
}

function markDifference(old: DiffLine | undefined, fresh: DiffLine | undefined): void {
  if (!old || !fresh) return;
  const wordsOf = ({ text }: DiffLine): string[] => text.slice(1).match(/[\p{L}\p{M}\p{N}_]+|./gsu) ?? [];
  const [a, b] = [wordsOf(old), wordsOf(fresh)];
  const shorter = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const [start, end] = [a.slice(0, head).join(''), a.slice(a.length - tail).join('')];
  if ((start + end).trim() === '') return;
  for (const line of [old, fresh])
    line.differs = { from: 1 + start.length, to: line.text.length - end.length };
}

/** A file that became a link, or the reverse, comes twice: deleted, then added. */
export function filesOf(patch: string): FilePatch[] {
  // A pattern's `^` would also match after a carriage return, which a file's content can hold.
  const [, ...sections] = `\n${patch}`.split('\ndiff --git ');
  return sections.map((section) => {
    const start = section.indexOf('\n@@ ');
    const [names = '', ...header] = (start < 0 ? section : section.slice(0, start)).split('\n');
    const field = (name: string): string | undefined =>
      header.find((line) => line.startsWith(name))?.slice(name.length);
    const [added, deleted] = [field('new file mode '), field('deleted file mode ')];
    const mode = added ?? deleted ?? field('index ')?.split(' ')[1];
    const binary = (field('GIT binary patch') ?? field('Binary files ')) !== undefined;
    const notes = [
      field('new mode ') && `It is ${field('new mode ') === EXECUTABLE ? 'now' : 'no longer'} executable.`,
      added === EXECUTABLE && 'It is executable.',
      mode === LINK && 'A symbolic link. The diff shows where it points.',
      (added ?? deleted) && field('index ')?.includes(EMPTY_BLOB) && start < 0 && 'An empty file.',
    ];
    const hunks = start < 0 ? '' : section.slice(start + 1);
    return {
      // Without renames both names are the same.
      path: unquote(names.slice(0, (names.length - 1) / 2)).slice('a/'.length),
      change: added ? 'added' : deleted ? 'deleted' : 'modified',
      binary,
      notes: notes.filter((note) => typeof note === 'string'),
      hunks: mode === LINK ? hunks.replace(/\n\\ No newline[^\n]*/g, '') : hunks,
    };
  });
}

/** Git quotes an unusual name as C does, with bytes in octal. */
function unquote(name: string): string {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, octal?: string, letter: string = '') => {
    if (octal === undefined) return ESCAPES[letter] ?? letter;
    const bytes = Uint8Array.from(octal.slice(1).split('\\'), (digits) => parseInt(digits, 8));
    return new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes);
  });
}
