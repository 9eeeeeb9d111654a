// The tool with which a model pages through, or searches, an output that it was shown only in part.
import { z } from 'zod';
import { rounded } from '../../core/exact-number.js';
import type { JsonObject } from '../../core/json.js';
import { CallFailure } from '../../core/run/call.js';
import type { ToolSpec } from '../../models/contract.js';
import { blobKey } from '../../platform/store/outputs.js';
import type { Bucket } from '../../platform/store/store.js';
import { needThread, QUICK_BYTES, threaded } from '../../platform/threads.js';
import { compilePattern, type Match, matchingLines, showMatches } from '../../tools/files/lines.js';
import { lineCount, NOTICE_CHARS, withWholeCharacters } from './excerpt.js';

const SEARCH_MS = 20_000;
const CONTEXT_LINES = 3;

export const READ_OUTPUT: ToolSpec = {
  name: 'read_output',
  description: 'Reads or searches an output that was shortened, by the id in its notice.',
  inputSchema: {
    type: 'object',
    properties: {
      id: { type: 'string' },
      pattern: { type: 'string', description: 'RE2 syntax.' },
      line: { type: 'integer', description: 'Where to start.' },
      limit: { type: 'integer', description: 'In lines.' },
      offset: { type: 'integer', description: 'Where to start, in characters.' },
    },
    required: ['id'],
  },
};

const count = z.coerce.number().int().min(0).nullish();
const input = z.object({
  id: z.string().regex(/^[0-9a-f]{32}$/, 'copy the id from the notice'),
  pattern: z.string().max(1000).nullish(),
  line: count,
  limit: count,
  offset: count,
});

interface Answer {
  text: string;
  isError?: true;
}

/** Answers a call in about `chars` characters at most. */
export async function readStoredOutput(bucket: Bucket, args: JsonObject, chars: number): Promise<Answer> {
  const { data, error } = input.safeParse(rounded(args));
  if (!data) return refusal(`The arguments do not fit read_output:\n${z.prettifyError(error)}`);
  const signal = data.pattern ? AbortSignal.timeout(SEARCH_MS) : undefined;
  try {
    return await readAnywhere(signal, bucket, data, chars - NOTICE_CHARS);
  } catch (cause) {
    if (!(cause instanceof CallFailure)) throw cause;
    return refusal(
      signal?.aborted ? 'The search took too long. Use a simpler pattern, or a later "line".' : cause.message,
    );
  }
}

function refusal(text: string): Answer {
  return { text, isError: true };
}

const readAnywhere = threaded(import.meta.url, { readPart }, { what: 'Reading the output' });

export async function readPart(bucket: Bucket, wanted: z.infer<typeof input>, room: number): Promise<Answer> {
  const { id, pattern, line, limit, offset } = wanted;
  if (pattern) needThread();
  const bytes = await bucket.read(blobKey(id));
  if (!bytes) return refusal('There is no such output. Copy the id from the notice.');
  if (bytes.length > QUICK_BYTES) needThread();
  const text = bytes.toString();
  const start = offset || startOfLine(text, line ?? 1);
  if (start >= text.length)
    return refusal(`The output ends at line ${lineCount(text)}, offset ${text.length}.`);
  return {
    text: pattern ? matchesOf(text, start, pattern, room) : pageOf(text, start, limit || Infinity, room),
  };
}

/** The text's length if it has no such line. */
function startOfLine(text: string, line: number): number {
  let start = 0;
  for (let n = 1; n < line && start < text.length; n++) start = text.indexOf('\n', start) + 1 || text.length;
  return start;
}

/** A page ends after a whole line, if one fits. */
function pageOf(text: string, start: number, limit: number, room: number): string {
  const rest = text.slice(start, start + room);
  const fits = start + room >= text.length ? rest.length : rest.lastIndexOf('\n') + 1 || rest.length;
  const page = rest.slice(0, Math.min(fits, startOfLine(rest, limit + 1)));
  const end = start + page.length;
  if (end === text.length) return withWholeCharacters(page);
  const next = page.endsWith('\n')
    ? `[Go on at line ${lineCount(text.slice(0, end))} of ${lineCount(text)}.]`
    : `\n[Go on at offset ${end} of ${text.length}.]`;
  return withWholeCharacters(page) + next;
}

function matchesOf(text: string, start: number, pattern: string, room: number): string {
  const compiled = compilePattern({ pattern }, 'put a backslash before a special character');
  const skipped = lineCount(text.slice(0, start)) - 1;
  const lines = text.slice(start).split('\n');
  const found: Match[] = [];
  let used = 0;
  for (const match of matchingLines([lines], compiled, { context: CONTEXT_LINES })) {
    const line = match.line + skipped;
    used += showMatches([{ ...match, line }]).length + '\n--\n'.length;
    if (used > room && found.length > 0)
      return `${showMatches(found)}\n[More lines match. Go on with the same pattern at line ${line}.]`;
    found.push({ ...match, line });
  }
  return showMatches(found) || 'No line matches.';
}
