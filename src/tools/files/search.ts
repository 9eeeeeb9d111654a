import { closeSync, readSync } from 'node:fs';
import { z } from 'zod';
import type { Json } from '../../core/json.js';
import { LIMITS } from '../../core/limits.js';
import { CallFailure } from '../../core/run/call.js';
import { needThread, threaded } from '../../platform/threads.js';
import type { Tool } from '../tool.js';
import { compilePattern, type Match, matchingLines, showMatches } from './lines.js';
import { forThread, type LentGuard, listingFields, pageOf, shownPage, type Walking } from './listing.js';
import { atPath, looksBinary, pathAccess } from './place.js';
import { sieveOf } from './sieve.js';
import type * as Walk from './walk.js';

const SEARCHED_LINE_CHARS = 1_000_000;
const READ_BYTES = 256 * 1024;
const SHOWN_MATCHES = 100;

const input = z.strictObject({
  pattern: z.string().min(1).max(1000).describe('RE2 syntax.'),
  literal: z.boolean().optional(),
  ignoreCase: z.boolean().optional(),
  context: z.int().min(0).max(50).optional().describe('Lines around each match.'),
  ...listingFields,
});
type Input = z.infer<typeof input>;
type FileMatch = Match & { path: string };

export const searchTool: Tool<Input> = {
  name: 'search',
  description:
    'Finds the lines that match in a file or under a folder, with their numbers. Skips what git ignores.',
  input,
  effect: 'read',
  access: pathAccess(false),
  run: (args, context) =>
    atPath(args, context, (root) => searchOnThread(context.signal, root, args, ...forThread(context))),
};

const searchOnThread = threaded(import.meta.url, { search }, { what: 'The search', untimed: true });

export async function search(root: string, args: Input, site: Walking, guard: LentGuard): Promise<Json> {
  needThread();
  const matches = matchesIn(await import('./walk.js'), root, args, site, guard);
  if (!site.whole)
    return shownPage(matches, { limit: SHOWN_MATCHES, ...args }, { show: byFile, none: 'No line matches' });
  return pageOf(matches, args).map(({ path, line, text, before, after }) => ({
    path,
    line,
    text,
    ...(args.context !== undefined && { before, after }),
  }));
}

function byFile(matches: FileMatch[]): string {
  return [...new Set(matches.map(({ path }) => path))]
    .map((name) => `${name}\n${showMatches(matches.filter(({ path }) => path === name))}`)
    .join('\n\n');
}

function* matchesIn(
  { openFound, walk }: typeof Walk,
  root: string,
  args: Input,
  site: Walking,
  guard: LentGuard,
): Generator<FileMatch> {
  const { whole } = site;
  const pattern = compilePattern(args, 'for plain text set "literal"', whole);
  const mayMatch = sieveOf(pattern);
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  let chars = 0;
  for (const { name, path, guarded } of walk(root, args, site)) {
    const file = openFound(path);
    if (file === undefined) continue;
    try {
      if (!isWorthReading(file, buffer, mayMatch) || !guard.mayRead([guarded])[0]) continue;
      const lines = whole ? wholeLinesOf(file, buffer, name) : linesOf(file, buffer, SEARCHED_LINE_CHARS);
      for (const match of matchingLines(lines, pattern, { context: args.context, whole })) {
        chars += [...match.before, match.text, ...match.after].reduce((sum, { length }) => sum + length, 0);
        if (whole && chars > LIMITS.outputBytes) throw tooMuch('The matching lines are');
        yield { path: name, ...match };
      }
    } finally {
      closeSync(file);
    }
  }
}

/** False for a binary file, and for one in which no line can match. Most files end here, never split into lines. */
function isWorthReading(file: number, buffer: Buffer, mayMatch: (lines: string) => boolean): boolean {
  try {
    for (let position = 0; ;) {
      const size = readSync(file, buffer, 0, buffer.length, position);
      if (size === 0 || (position === 0 && looksBinary(buffer.subarray(0, size)))) return false;
      const end = size < buffer.length ? size : buffer.lastIndexOf('\n') + 1;
      if (end === 0 || mayMatch(buffer.toString('utf8', 0, end))) return true;
      position += end;
    }
  } catch {
    // Since the walk saw it, it has become a folder or a pipe.
    return false;
  }
}

function tooMuch(what: string): CallFailure {
  const limit = `an output's limit of ${LIMITS.outputBytes / 2 ** 20} MB`;
  return new CallFailure(
    'limit_exceeded',
    `${what} longer than ${limit}. Narrow the search with "path" or "glob".`,
  );
}

function* wholeLinesOf(file: number, buffer: Buffer, name: string): Generator<string[]> {
  let passed = 0;
  for (const batch of linesOf(file, buffer, LIMITS.outputBytes + 1)) {
    // Only a batch's first line can be longer than one read.
    if ((batch[0]?.length ?? 0) > LIMITS.outputBytes) throw tooMuch(`Line ${passed + 1} of ${name} is`);
    passed += batch.length;
    yield batch;
  }
}

function* linesOf(file: number, buffer: Buffer, mostChars: number): Generator<string[]> {
  const decoder = new TextDecoder();
  let rest = '';
  for (;;) {
    const bytesRead = readSync(file, buffer, 0, buffer.length, null);
    if (bytesRead === 0) break;
    const [first = '', ...others] = decoder
      .decode(buffer.subarray(0, bytesRead), { stream: true })
      .split('\n');
    const lines = [rest.length < mostChars ? rest + first : rest, ...others];
    rest = lines.pop() ?? '';
    yield lines.map((line) => (line.endsWith('\r') ? line.slice(0, -1) : line));
  }
  if (rest) yield [rest];
}
