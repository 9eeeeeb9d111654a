import { isUtf8 } from 'node:buffer';
import type { FileHandle } from 'node:fs/promises';
import { z } from 'zod';
import { LIMITS } from '../../core/limits.js';
import type { Tool } from '../tool.js';
import { numbered } from './lines.js';
import { atPath, fileFailure, isBinary, openRegular, pathAccess, pathSchema, readBytes } from './place.js';
import { toLf } from './replace.js';
import { versionOf } from './versions.js';

/** A page and its note fit in what a model is shown of an output. */
const PAGE_BYTES = 28_000;
const LARGE_BYTES = 4_000_000;
const CHUNK_BYTES = 256 * 1024;
const NEWLINE = 0x0a;

const input = z.strictObject({
  path: pathSchema,
  offset: z.int().min(1).optional().describe('The first line.'),
  limit: z.int().min(1).optional().describe('In lines.'),
  skipBytes: z.int().min(0).optional(),
});
type Input = z.infer<typeof input>;

/** Where to begin, and the size of the file, in bytes. */
interface Extent {
  start: number;
  size: number;
}

export const readFileTool: Tool<Input> = {
  name: 'read_file',
  description:
    'Reads a text file, 28 kB at a time. Each line begins with its number and →, which are not in the file.',
  input,
  effect: 'read',
  access: pathAccess(false),
  run: (args, { signal, whole, seen, ...site }) =>
    atPath(args, site, async (path) => {
      // Taken first: a change during the read then counts as unseen.
      const version = seen && (await versionOf(path, args.path));
      const file = await openRegular(path, args.path);
      try {
        const { size } = await file.stat();
        if (await isBinary(file)) {
          const reason = `is binary or UTF-16 (${size} bytes), not UTF-8 text. Inspect it with a command`;
          throw fileFailure(args.path, reason);
        }
        const start = (await startOfLine(file, args.path, args.offset ?? 1, signal)) + (args.skipBytes ?? 0);
        const text = await (whole ? readWhole : readPage)(file, args, { start, size });
        if (version) await seen?.write(version);
        return text;
      } finally {
        await file.close();
      }
    }),
};

/** All the lines that were asked for, and nothing else. */
async function readWhole(
  file: FileHandle,
  { path, limit = Infinity }: Input,
  { start }: Extent,
): Promise<string> {
  for (const room of [CHUNK_BYTES, LARGE_BYTES, LIMITS.outputBytes]) {
    const bytes = await readBytes(file, start, room + 1);
    const { end, lines } = pageEnd(bytes, room, limit);
    if (end < bytes.length && lines < limit) continue;
    if (isUtf8(bytes.subarray(0, end))) return bytes.toString('utf8', 0, end);
    throw fileFailure(path, 'is not UTF-8, so its text would be changed. Convert or copy it with a command');
  }
  const advice = 'Read a part with "offset" and "limit", or copy it with a command';
  throw fileFailure(
    path,
    `is larger than an output's limit of ${LIMITS.outputBytes / 2 ** 20} MB. ${advice}`,
  );
}

async function readPage(file: FileHandle, args: Input, { start, size }: Extent): Promise<string> {
  const { offset = 1, limit, skipBytes = 0 } = args;
  const bytes = await readBytes(file, start, PAGE_BYTES + 1);
  if (bytes.length === 0)
    return size === 0 ? '[The file is empty.]' : `[The file ends before line ${offset}.]`;
  const { end, lines } = pageEnd(bytes, PAGE_BYTES, Math.min(limit ?? Infinity, linesThatFit(bytes, offset)));
  const page = bytes.subarray(0, end);

  const notes = isUtf8(page) ? [] : ['Bytes that are not UTF-8 are shown as \uFFFD.'];
  if (end < bytes.length) {
    const [where, next] =
      lines > 0
        ? [`after line ${offset + lines - 1}`, `offset ${offset + lines}`]
        : [`within line ${offset}`, `offset ${offset} and skipBytes ${skipBytes + end}`];
    notes.push(`Cut ${where}; ${size - start - end} bytes remain. To go on, call read_file with ${next}.`);
  }
  const shown = toLf(page.toString()).replace(/\n$/, '').split('\n');
  const text = shown.map((line, n) => numbered(offset + n, line)).join('\n');
  return text + (notes.length > 0 ? `\n[${notes.join(' ')}]` : '');
}

/** How many lines fit in a page with their numbers. The first always counts. */
function linesThatFit(bytes: Buffer, first: number): number {
  let [lines, numbers] = [0, 0];
  for (let at = bytes.indexOf(NEWLINE); at >= 0; at = bytes.indexOf(NEWLINE, at + 1), lines++) {
    numbers += numbered(first + lines, '').length;
    if (lines > 0 && at + numbers > PAGE_BYTES) return lines;
  }
  return bytes.length + numbers > PAGE_BYTES ? Math.max(1, lines) : Infinity;
}

async function startOfLine(
  file: FileHandle,
  name: string,
  wanted: number,
  signal: AbortSignal,
): Promise<number> {
  let [line, start] = [1, 0];
  for (let position = 0; line < wanted; position += CHUNK_BYTES) {
    signal.throwIfAborted();
    const chunk = await readBytes(file, position, CHUNK_BYTES);
    for (let at = chunk.indexOf(NEWLINE); at >= 0 && line < wanted; at = chunk.indexOf(NEWLINE, at + 1)) {
      [line, start] = [line + 1, position + at + 1];
    }
    if (line < wanted && chunk.length < CHUNK_BYTES) {
      const last = start === position + chunk.length ? line - 1 : line;
      throw fileFailure(name, `ends at line ${last}, so offset ${wanted} is past its end`);
    }
  }
  return start;
}

/** A page ends after a whole line, or, if not even one fits, after a whole character. */
function pageEnd(bytes: Buffer, room: number, limit: number): { end: number; lines: number } {
  let [end, lines] = [0, 0];
  for (let at = bytes.indexOf(NEWLINE); at >= 0 && at < room; at = bytes.indexOf(NEWLINE, end)) {
    end = at + 1;
    if (++lines === limit) return { end, lines };
  }
  if (bytes.length <= room) return { end: bytes.length, lines };
  if (lines > 0) return { end, lines };
  end = room;
  while (end > room - 3 && (bytes.readUInt8(end) & 0xc0) === 0x80) end--;
  return { end, lines };
}
