import type { FileHandle } from 'node:fs/promises';
import { z } from 'zod';
import { LIMITS } from '../../core/limits.js';
import { CallFailure } from '../../core/run/call.js';
import type { BuiltInContext, Tool } from '../tool.js';
import { compilePattern, type Match, matchingLines, showMatches } from './lines.js';
import { listingFields, pageOf, shownPage } from './listing.js';
import { atPath, isBinary, openRegular, pathAccess } from './place.js';
import type { Found } from './walk.js';

const SEARCHED_LINE_CHARS = 1_000_000;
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
    atPath(args, context, async (root) => {
      const { walk } = await import('./walk.js');
      const matches = matchesIn(walk(root, args, context), args, context);
      if (!context.whole)
        return shownPage(
          matches,
          { limit: SHOWN_MATCHES, ...args },
          { show: byFile, none: 'No line matches' },
        );
      return (await pageOf(matches, args)).map(({ path, line, text, before, after }) => ({
        path,
        line,
        text,
        ...(args.context !== undefined && { before, after }),
      }));
    }),
};

function byFile(matches: FileMatch[]): string {
  return [...new Set(matches.map(({ path }) => path))]
    .map((name) => `${name}\n${showMatches(matches.filter(({ path }) => path === name))}`)
    .join('\n\n');
}

async function* matchesIn(
  files: AsyncIterable<Found>,
  args: Input,
  { signal, whole }: BuiltInContext,
): AsyncGenerator<FileMatch> {
  const pattern = compilePattern(args, 'for plain text set "literal"', whole);
  let chars = 0;
  for await (const { name, path } of files) {
    const file = await openRegular(path, name).catch(() => undefined);
    if (!file) continue;
    try {
      if (await isBinary(file)) continue;
      const lines = whole ? wholeLinesOf(file, name) : linesOf(file, SEARCHED_LINE_CHARS);
      for await (const match of matchingLines(lines, pattern, { context: args.context, whole, signal })) {
        chars += [...match.before, match.text, ...match.after].reduce((sum, { length }) => sum + length, 0);
        if (whole && chars > LIMITS.outputBytes) throw tooMuch('The matching lines are');
        yield { path: name, ...match };
      }
    } finally {
      await file.close();
    }
  }
}

function tooMuch(what: string): CallFailure {
  const limit = `an output's limit of ${LIMITS.outputBytes / 2 ** 20} MB`;
  return new CallFailure(
    'limit_exceeded',
    `${what} longer than ${limit}. Narrow the search with "path" or "glob".`,
  );
}

async function* wholeLinesOf(file: FileHandle, name: string): AsyncGenerator<string[]> {
  let passed = 0;
  for await (const batch of linesOf(file, LIMITS.outputBytes + 1)) {
    // Only a batch's first line can be longer than one read.
    if ((batch[0]?.length ?? 0) > LIMITS.outputBytes) throw tooMuch(`Line ${passed + 1} of ${name} is`);
    passed += batch.length;
    yield batch;
  }
}

async function* linesOf(file: FileHandle, mostChars: number): AsyncGenerator<string[]> {
  const decoder = new TextDecoder();
  const buffer = Buffer.allocUnsafe(64 * 1024);
  let rest = '';
  for (;;) {
    const { bytesRead } = await file.read(buffer, 0, buffer.length, null);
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
