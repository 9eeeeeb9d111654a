// What a call of edit_file does to a text. The tool and the permission gate's diff both go by this.
import { z } from 'zod';
import { numbered, withoutNumbers } from './lines.js';
import { fileFailure, pathSchema } from './place.js';
import { isCrlf, MAX_CHANGED_BYTES, toCrlf, toLf } from './replace.js';

const SHOWN_MATCHES = 5;
const NEAREST_LINES = 12;
const COMPARED_CHARS = 200;
const COMPARED_LINES = 50_000;

const edit = z.strictObject({ old: z.string().min(1), new: z.string(), replaceAll: z.boolean().optional() });
type Edit = z.infer<typeof edit>;

export const editInput = z
  .strictObject({
    path: pathSchema,
    ...edit.partial().shape,
    edits: z.array(edit).max(100).optional().describe('In place of old and new: made in order, all or none.'),
  })
  .superRefine(({ edits = [], ...one }, context) => {
    for (const key of edits.length > 0
      ? (['old', 'new', 'replaceAll'] as const)
      : (['old', 'new'] as const)) {
      const isWrong = edits.length > 0 ? Boolean(one[key]) : one[key] === undefined;
      const message = 'give either "old" and "new", or a list of them in "edits"';
      if (isWrong) context.addIssue({ code: 'custom', path: [key], message });
    }
  });
export type EditInput = z.infer<typeof editInput>;

export function editsOf({ edits = [], old = '', new: inserted = '', replaceAll }: EditInput): Edit[] {
  return edits.length > 0 ? edits : [{ old, new: inserted, replaceAll }];
}

/** The text after every edit, the line of the first, and how many passages were replaced. Throws if one does not apply. */
export function applyEdits(before: string, args: EditInput): { text: string; line: number; count: number } {
  const edits = editsOf(args);
  let [text, line, count] = [before, 0, 0];
  for (const [index, one] of edits.entries()) {
    const plain = toLf(text);
    const found = matchesOf(plain, one);
    const fault = faultOf(plain, one, found);
    if (fault !== undefined) {
      const failure = fileFailure(args.path, fault.reason);
      const after = index > 0 ? ', in the text as the edits before it leave it' : '';
      if (edits.length > 1)
        failure.message = `No edit was made. Edit ${index + 1} of ${edits.length} fails${after}: ${failure.message}`;
      if (fault.nearest) failure.message += ` The nearest text is:\n${fault.nearest}`;
      throw failure;
    }
    line ||= lineAt(plain, found[0] ?? 0);
    count += found.length;
    text = replaced(text, found, one);
  }
  return { text, line, count };
}

/** Where a passage must be unique, matches that overlap count too. */
function matchesOf(plain: string, { old, replaceAll }: Edit): number[] {
  const wanted = toLf(old);
  const step = replaceAll ? wanted.length : 1;
  const found: number[] = [];
  for (let at = plain.indexOf(wanted); at >= 0; at = plain.indexOf(wanted, at + step)) {
    if (found.push(at) > SHOWN_MATCHES && !replaceAll) break;
  }
  return found;
}

function faultOf(
  plain: string,
  one: Edit,
  found: number[],
): { reason: string; nearest?: string } | undefined {
  if (found.length === 0) return whyAbsent(plain, one);
  if (found.length === 1) return undefined;
  if (one.replaceAll) {
    const grows = found.length * (one.new.length - one.old.length);
    return plain.length + grows > MAX_CHANGED_BYTES ? { reason: 'would grow past 16 MB' } : undefined;
  }
  const lines = found.slice(0, SHOWN_MATCHES).map((start) => lineAt(plain, start));
  const where = `lines ${lines.join(', ')}${found.length > SHOWN_MATCHES ? ' and more' : ''}`;
  return {
    reason: `contains the text of "old" more than once (${where}). Include more of the text around it, or set "replaceAll"`,
  };
}

function whyAbsent(plain: string, one: Edit): { reason: string; nearest?: string } {
  const wanted = toLf(one.old);
  const bare = withoutNumbers(wanted);
  if (bare !== wanted && (wanted.includes('→') || plain.includes(bare))) {
    return {
      reason:
        'does not contain "old", which has line numbers in it. They are not part of the file: leave them out of "old" and "new"',
    };
  }
  const squeeze = (part: string): string => part.replace(/\s+/g, '');
  const hint = squeeze(plain).includes(squeeze(wanted)) ? ', though it does with other spacing' : '';
  const nearest = nearestTo(wanted, plain);
  const advice = nearest ? 'Copy the text exactly' : 'Read the file and copy the text exactly';
  return { reason: `does not contain "old"${hint}. ${advice}`, nearest };
}

/** The run of lines that shares the most words with `wanted`, line for line. It is shown from near its first difference. */
function nearestTo(wanted: string, plain: string): string | undefined {
  const wordsOf = (line: string): Set<string> => new Set(line.slice(0, COMPARED_CHARS).match(/\w+|\S/g));
  const lines = plain.split('\n', COMPARED_LINES);
  const sought = wanted.replace(/^\n+|\n$/g, '').split('\n');
  const [have, want] = [lines.map(wordsOf), sought.slice(0, NEAREST_LINES).map(wordsOf)];
  const likeness = (a: Set<string>, b = new Set<string>()): number =>
    a.size + b.size === 0 ? 1 : (2 * [...a].filter((word) => b.has(word)).length) / (a.size + b.size);
  let [start, best] = [-1, want.length / 2];
  for (let at = 0; at < have.length; at++) {
    const score = want.reduce((sum, words, n) => sum + likeness(words, have[at + n]), 0);
    if (score > best) [start, best] = [at, score];
  }
  if (start < 0) return undefined;
  const differs = sought.findIndex((line, n) => !lines[start + n]?.includes(line));
  const from = start + (differs < NEAREST_LINES ? 0 : differs - 2);
  const shown = lines.slice(from, Math.min(from + NEAREST_LINES, start + sought.length));
  return shown.map((line, n) => numbered(from + n + 1, line.slice(0, COMPARED_CHARS))).join('\n');
}

/**
 * `found` are positions with every line break read as LF. New lines end as the line where the edit starts does,
 * or as the file's do if that line has no end.
 */
function replaced(text: string, found: number[], { old, new: inserted }: Edit): string {
  const [length, withCrlf, endsInCrlf] = [toLf(old).length, toCrlf(inserted), isCrlf(text)];
  let [passed, nextCrlf] = [0, text.indexOf('\r\n')];
  const inText = (position: number): number => {
    for (; nextCrlf >= 0 && nextCrlf < position + passed; passed++)
      nextCrlf = text.indexOf('\r\n', nextCrlf + 2);
    return position + passed;
  };
  let [result, done, lineEnd] = ['', 0, text.indexOf('\n')];
  for (const at of found) {
    const start = inText(at);
    if (lineEnd >= 0 && lineEnd < start) lineEnd = text.indexOf('\n', start);
    const crlf = lineEnd < 0 ? endsInCrlf : text[lineEnd - 1] === '\r';
    const from = start === 0 && text.startsWith('\uFEFF') && !inserted.startsWith('\uFEFF') ? 1 : start;
    result += text.slice(done, from) + (crlf ? withCrlf : inserted);
    done = inText(at + length);
  }
  return result + text.slice(done);
}

function lineAt(text: string, position: number): number {
  return text.slice(0, position).split('\n').length;
}
