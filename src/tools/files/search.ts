import type { FileHandle } from 'node:fs/promises';
import { RE2JS } from 're2js';
import { z } from 'zod';
import { LIMITS } from '../../core/limits.js';
import { CallFailure } from '../../core/run/call.js';
import type { BuiltInContext, Tool } from '../tool.js';
import { listingFields, pageOf } from './listing.js';
import { atPath, isBinary, openRegular, pathAccess } from './place.js';
import type { Found } from './walk.js';

const SHOWN_CHARS = 300;
const SEARCHED_LINE_CHARS = 1_000_000;

const input = z.strictObject({
  pattern: z.string().min(1).max(1000).describe('A regular expression without lookaround or backreferences.'),
  literal: z.boolean().optional().describe('Take the pattern as plain text.'),
  ignoreCase: z.boolean().optional(),
  ...listingFields,
});
type Input = z.infer<typeof input>;
type Match = { path: string; line: number; text: string };

export const searchTool: Tool<Input> = {
  name: 'search',
  description:
    'Finds the lines that match a pattern in a file, or in all text files under a folder. Returns a list of ' +
    '{path, line, text}, empty if nothing matches. Leaves out .git and what .gitignore excludes. ' +
    'For a common pattern, give a limit. Use read_file with an offset to see the lines around a match.',
  input,
  effect: 'read',
  access: pathAccess(false),
  run: (args, context) =>
    atPath(args, context, async (root) => {
      const { walk } = await import('./walk.js');
      return pageOf(matchesIn(walk(root, args, context), compile(args), context), args);
    }),
};

function compile({ pattern, literal, ignoreCase }: Input): RE2JS {
  try {
    return RE2JS.compile(literal ? RE2JS.quote(pattern) : pattern, ignoreCase ? RE2JS.CASE_INSENSITIVE : 0);
  } catch (error) {
    const why = error instanceof Error ? error.message : String(error);
    const advice =
      'Patterns use RE2 syntax, without lookaround or backreferences; for plain text set "literal".';
    throw new CallFailure('invalid_arguments', `search: ${why}. ${advice}`);
  }
}

async function* matchesIn(
  files: AsyncIterable<Found>,
  pattern: RE2JS,
  { signal, whole }: BuiltInContext,
): AsyncGenerator<Match> {
  let chars = 0;
  for await (const { name, path } of files) {
    const file = await openRegular(path, name).catch(() => undefined);
    if (!file) continue;
    try {
      if (await isBinary(file)) continue;
      let line = 0;
      for await (const batch of linesOf(file, whole ? LIMITS.outputBytes + 1 : SEARCHED_LINE_CHARS)) {
        signal.throwIfAborted();
        for (const text of batch) {
          line++;
          if (whole && text.length > LIMITS.outputBytes) throw tooMuch(`Line ${line} of ${name} is`);
          if (!pattern.test(text)) continue;
          if (whole && (chars += text.length) > LIMITS.outputBytes) throw tooMuch('The matching lines are');
          yield { path: name, line, text: whole ? text : excerpt(text, pattern) };
        }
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

function excerpt(text: string, pattern: RE2JS): string {
  if (text.length <= SHOWN_CHARS) return text;
  const matcher = pattern.matcher(text);
  const start = matcher.find() ? Math.max(0, matcher.start() - SHOWN_CHARS / 3) : 0;
  const end = start + SHOWN_CHARS;
  // The copy mends a character cut in half, and lets go of the long line.
  const part = Buffer.from(text.slice(start, end)).toString();
  return `${start > 0 ? '…' : ''}${part}${end < text.length ? '…' : ''}`;
}
