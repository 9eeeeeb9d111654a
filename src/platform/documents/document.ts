import { isUtf8 } from 'node:buffer';
import { readFile, stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { RequestError } from '../../core/api/request-error.js';
import { LIMITS } from '../../core/limits.js';
import { checkBounds, TOO_LARGE } from '../../core/plan/bounds.js';
import { formatPath, parsePath, type Path } from '../../core/plan/path.js';
import type { Problem } from '../../core/plan/schema.js';
import { type Parsed, positionsIn, type Spot, Unreadable } from './source.js';

const READ_FAILURES = new Map([
  ['ENOENT', 'there is no such file'],
  ['ENOTDIR', 'there is no such file'],
  ['EACCES', 'no permission to read the file'],
]);
const MOST_DOUBTS = 100;

export interface Document {
  value: unknown;
  /** Adds line and column, and sorts by them. A path to something missing gets the place of its parent. */
  locate: (problems: Problem[]) => Problem[];
  /** How the number or boolean at a path is spelled in the file. */
  written: (path: Path) => string | undefined;
  /** Values that were read, but probably not as they were meant. They have line and column. */
  warnings: Problem[];
}

/** Reads JSON or TOML by the file's extension, and anything else as YAML. Throws a RequestError if it can't. */
export async function readDocument(path: string, onText?: (text: string) => void): Promise<Document> {
  let text = '';
  try {
    const decoded = decode(await readBytes(path));
    text = decoded.text;
    onText?.(text);
    if (decoded.fault) throw new Unreadable(decoded.fault.message, decoded.fault.offset, 'bad_encoding');
    const { value, spot } = (await parserFor(path)).parse(text);
    if (value === null) throw new Unreadable('the file is empty', 0, 'empty_file');
    const locate = (problems: Problem[]): Problem[] => {
      if (problems.length === 0) return problems;
      const position = positionsIn(text);
      return problems
        .map((problem) => ({ ...problem, ...position(spotAt(spot, parsePath(problem.path)).offset) }))
        .sort((a, b) => a.line - b.line || a.column - b.column);
    };
    const excess = checkBounds(value);
    if (excess) throw refusal(path, locate([excess]));
    return { value, locate, written: (at) => spotAt(spot, at).text, warnings: locate(doubtsIn(spot)) };
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    const { code, offset } = error;
    const position = positionsIn(text)(offset);
    const line = text.split('\n', position.line).at(-1) ?? '';
    const message = error.message + (code === 'syntax_error' ? pasteHint(line) : '');
    throw refusal(path, [{ code, path: '', message, ...position }]);
  }
}

function doubtsIn(root: Spot): Problem[] {
  const doubts: Problem[] = [];
  const at: (string | number)[] = [];
  function visit({ doubt, children }: Spot): void {
    if (doubt && doubts.length < MOST_DOUBTS)
      doubts.push({ code: 'misread_text', path: formatPath(at), message: `${formatPath(at)} ${doubt}` });
    for (const [key, child] of children ?? []) {
      at.push(key);
      visit(child);
      at.pop();
    }
  }
  visit(root);
  return doubts;
}

/** Names what copying from a web page or a chat leaves behind, which a parser's own message doesn't. */
function pasteHint(line: string): string {
  if (line.startsWith('```')) return '; remove the Markdown fence (```) around the content';
  return /[\u00A0\u202F]/.test(line) ? '; this line has a no-break space: replace it with a plain one' : '';
}

/** The message names the file; the problems say what is wrong in it, and where. */
export function refusal(path: string, problems: Problem[]): RequestError {
  const [first, ...rest] = problems;
  const place = [path, first?.line, first?.column].filter((part) => part !== undefined).join(':');
  const more = rest.length > 0 ? ` (and ${rest.length} more)` : '';
  return new RequestError('invalid', `${place}: ${first?.message ?? 'not valid'}${more}`, problems);
}

async function readBytes(path: string): Promise<Buffer> {
  const failed = (error: NodeJS.ErrnoException): never => {
    throw new Unreadable(READ_FAILURES.get(error.code ?? '') ?? error.message, 0, 'unreadable_file');
  };
  const info = await stat(path).catch(failed);
  if (!info.isFile()) {
    throw new Unreadable(`this is ${info.isDirectory() ? 'a folder, ' : ''}not a file`, 0, 'unreadable_file');
  }
  if (info.size > LIMITS.requestBytes) throw new Unreadable(TOO_LARGE, 0, 'limit_exceeded');
  return readFile(path).catch(failed);
}

/** Each parser is loaded on first use, to keep the command line quick. */
function parserFor(path: string): Promise<{ parse: (text: string) => Parsed }> {
  const extension = extname(path).toLowerCase();
  if (extension === '.json') return import('./json.js');
  return extension === '.toml' ? import('./toml.js') : import('./yaml.js');
}

function spotAt(root: Spot, path: Path): Spot {
  let spot = root;
  for (const key of path) {
    const child = spot.children?.get(key);
    if (!child) break;
    spot = child;
  }
  return spot;
}

interface Decoded {
  /** Without a byte order mark, and with `\n` for every line ending. */
  text: string;
  /** The first place where the bytes are not text. */
  fault?: { offset: number; message: string };
}

/** Reads UTF-8 or UTF-16. Older encodings can't be told apart, and a wrong guess would change a command. */
export function decode(bytes: Buffer): Decoded {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\r\n|\r\n?/g, '\n');
  const nul = text.indexOf('\0');
  if (nul >= 0) {
    return { text, fault: { offset: nul, message: 'the file is binary or UTF-32; save it as UTF-8 text' } };
  }
  if (encoding === 'utf-8' && !isUtf8(bytes)) {
    const message = 'this character is not UTF-8 (the file may be Latin-1 or Windows-1252); save it as UTF-8';
    return { text, fault: { offset: text.indexOf('\uFFFD'), message } };
  }
  return { text };
}

function encodingOf([first, second]: Buffer): string {
  if (first === 0xff && second === 0xfe) return 'utf-16le';
  if (first === 0xfe && second === 0xff) return 'utf-16be';
  // Without a mark, UTF-16 shows in the zero half of the first character.
  if (first && second === 0) return 'utf-16le';
  return first === 0 && second ? 'utf-16be' : 'utf-8';
}
