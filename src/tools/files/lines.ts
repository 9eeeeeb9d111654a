// Lines as a model is shown them, and the search for those that match its pattern, in a file or in a stored output.
import { RE2JS } from 're2js';
import { CallFailure } from '../../core/run/call.js';
import { errorMessage } from '../../core/text.js';

const SHOWN_CHARS = 300;
/** Matching takes at most the line's length times the pattern's size. This bounds that product for a model. */
const STEPS_A_LINE = 10_000_000;
export const LARGEST_PATTERN = 5000;

/** The arrow is rare in code, and cannot be mistaken for indentation as a tab could. */
export function numbered(line: number, text: string): string {
  return `${line}→${text}`;
}

/** Takes off what `numbered` and `showMatches` put in front of lines. */
export function withoutNumbers(text: string): string {
  return text.replace(/^ {0,8}\d+[→:-]/gm, '');
}

export interface Match {
  line: number;
  text: string;
  before: string[];
  after: string[];
}

interface Wanted {
  pattern: string;
  literal?: boolean;
  ignoreCase?: boolean;
}

/** With `whole`, the pattern may be of any size, and sees and gives whole lines. */
export function compilePattern(
  { pattern, literal, ignoreCase }: Wanted,
  advice: string,
  whole = false,
): RE2JS {
  let why = 'the pattern repeats too much';
  try {
    const flags = ignoreCase ? RE2JS.CASE_INSENSITIVE : 0;
    const compiled = RE2JS.compile(literal ? RE2JS.quote(pattern) : pattern, flags);
    if (whole || compiled.programSize() <= LARGEST_PATTERN) return compiled;
  } catch (error) {
    why = errorMessage(error);
  }
  const syntax = 'Patterns use RE2 syntax, without lookaround or backreferences';
  throw new CallFailure('invalid_arguments', `search: ${why}. ${syntax}; ${advice}.`);
}

/** Each line that matches, with `context` lines on either side. It may take long, so it is for a thread. */
export function* matchingLines(
  batches: Iterable<string[]>,
  pattern: RE2JS,
  { context = 0, whole = false }: { context?: number; whole?: boolean },
): Generator<Match> {
  const size = pattern.programSize();
  const recent: string[] = [];
  const waiting: Match[] = [];
  let line = 0;
  for (const batch of batches) {
    for (const full of batch) {
      line++;
      const text = whole ? full : full.slice(0, STEPS_A_LINE / size);
      const matches = pattern.test(text);
      if (!matches && context === 0) continue;
      const shown = whole ? text : excerpt(text, matches ? pattern : undefined);
      for (const earlier of waiting) earlier.after.push(shown);
      if (matches) waiting.push({ line, text: shown, before: [...recent], after: [] });
      if (recent.push(shown) > context) recent.shift();
      if (waiting[0]?.after.length === context) yield* waiting.splice(0, 1);
    }
  }
  yield* waiting;
}

function excerpt(text: string, pattern?: RE2JS): string {
  if (text.length <= SHOWN_CHARS) return text;
  const matcher = pattern?.matcher(text);
  const start = matcher?.find() ? Math.max(0, matcher.start() - SHOWN_CHARS / 3) : 0;
  const end = start + SHOWN_CHARS;
  // The copy mends a character cut in half, and lets go of the long line.
  const part = Buffer.from(text.slice(start, end)).toString();
  return `${start > 0 ? '…' : ''}${part}${end < text.length ? '…' : ''}`;
}

/** As grep shows them: `12:a match`, `13-a line beside it`, and `--` for a gap between such lines. */
export function showMatches(matches: Match[]): string {
  const lines = new Map<number, string>();
  for (const { line, text, before, after } of matches) {
    for (const [n, beside] of [...before, text, ...after].entries()) {
      const at = line - before.length + n;
      if (at === line || !lines.has(at)) lines.set(at, `${at}${at === line ? ':' : '-'}${beside}`);
    }
  }
  const hasContext = lines.size > matches.length;
  return [...lines]
    .map(([at, text], n) => (hasContext && n > 0 && !lines.has(at - 1) ? `--\n${text}` : text))
    .join('\n');
}
