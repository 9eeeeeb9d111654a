import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import type { Tool } from '../tool.js';
import { atPath, fileFailure, openRegular, pathAccess, pathSchema } from './place.js';
import { isCrlf, replaceFile, toCrlf, withWriteLock } from './replace.js';

const MAX_BYTES = 16_000_000;
const SHOWN_MATCHES = 5;

const input = z.strictObject({
  path: pathSchema.describe('The file, relative to the workspace.'),
  old: z.string().min(1).describe('The exact text to replace, with its indentation. It must occur once.'),
  new: z.string().describe('What takes its place. Empty to delete it.'),
});
type Input = z.infer<typeof input>;

export const editFileTool: Tool<Input> = {
  name: 'edit_file',
  description:
    'Replaces one passage of a UTF-8 file and leaves every other byte as it is. Read the file first and copy `old` ' +
    'exactly, with enough of the lines around it to be unique. Both texts are literal, and \\n also matches CRLF.',
  input,
  effect: 'once',
  access: pathAccess(true),
  run: (args, { signal, ...site }) =>
    atPath(args, site, (path) =>
      withWriteLock(path, async () => {
        const text = await readText(path, args.path);
        const { start, end } = onlyMatch(text, args);
        await replaceFile(path, splice(text, start, end, args.new), signal);
        return { path: args.path, line: lineAt(text, start) };
      }),
    ),
  probe: (args, site) =>
    atPath(args, site, async (path) => {
      const text = toLf(await readText(path, args.path));
      if (!text.includes(toLf(args.new))) return false;
      return text.includes(toLf(args.old)) ? undefined : true;
    }).catch(() => undefined),
};

async function readText(path: string, name: string): Promise<string> {
  const file = await openRegular(path, name);
  try {
    if ((await file.stat()).size > MAX_BYTES) {
      throw fileFailure(name, 'is larger than the 16 MB that edit_file takes. Use a command');
    }
    const bytes = await file.readFile();
    if (isUtf8(bytes) && !bytes.includes(0)) return bytes.toString();
    throw fileFailure(name, 'is not UTF-8 text, and an edit could damage it. Use a command');
  } finally {
    await file.close();
  }
}

/** Matches with every line break read as LF, and gives positions in the text as it is. */
function onlyMatch(text: string, { path, old }: Input): { start: number; end: number } {
  const [plain, wanted] = [toLf(text), toLf(old)];
  const found: number[] = [];
  for (let at = plain.indexOf(wanted); at >= 0; at = plain.indexOf(wanted, at + 1)) {
    if (found.push(at) > SHOWN_MATCHES) break;
  }
  const [at] = found;
  if (at === undefined) {
    const squeeze = (part: string): string => part.replace(/\s+/g, '');
    const hint = squeeze(plain).includes(squeeze(wanted)) ? ', though it does with other spacing' : '';
    throw fileFailure(path, `does not contain "old"${hint}. Read the file and copy the text exactly`);
  }
  if (found.length > 1) {
    const lines = found.slice(0, SHOWN_MATCHES).map((start) => lineAt(plain, start));
    const where = `lines ${lines.join(', ')}${found.length > SHOWN_MATCHES ? ' and more' : ''}`;
    throw fileFailure(
      path,
      `contains the text of "old" more than once (${where}). Include more of the text around it`,
    );
  }
  const start = advance(text, 0, at);
  return { start, end: advance(text, start, wanted.length) };
}

/** Moves on by `steps` characters, of which CRLF is one. */
function advance(text: string, from: number, steps: number): number {
  let end = from + steps;
  for (let at = text.indexOf('\r\n', from); at >= 0 && at < end; at = text.indexOf('\r\n', at + 2)) end++;
  return end;
}

/** New lines end as the line where the edit starts does, or as the file's do if that line has no end. */
function splice(text: string, start: number, end: number, inserted: string): string {
  const lineEnd = text.indexOf('\n', start);
  const crlf = lineEnd < 0 ? isCrlf(text) : text[lineEnd - 1] === '\r';
  const from = start === 0 && text.startsWith('\uFEFF') && !inserted.startsWith('\uFEFF') ? 1 : start;
  return text.slice(0, from) + (crlf ? toCrlf(inserted) : inserted) + text.slice(end);
}

function toLf(text: string): string {
  return text.replaceAll('\r\n', '\n');
}

function lineAt(text: string, position: number): number {
  return text.slice(0, position).split('\n').length;
}
