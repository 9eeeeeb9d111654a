import { LIMITS } from '../../core/limits.js';
import { asText } from '../../core/plan/references.js';
import type { Output, RunError } from '../../core/view/schema.js';
import { blobKey, readBlob } from '../../platform/store/outputs.js';
import { type Bucket, digest } from '../../platform/store/store.js';
import { needThread, QUICK_BYTES, threaded } from '../../platform/threads.js';
import { type Match, showMatches } from '../../tools/files/lines.js';
import { wholeMessage } from '../calls/command-output.js';
import { isDrawn, screenOf } from '../calls/screen.js';

export const NOTICE_CHARS = 250;
const LEAST_CHARS = 600;
/** What test runners, compilers and runtimes print of a failure, and then of a warning. */
const ALARMS = [
  /\b(?:FAIL|FAILED|FAILURE|ERROR|ERR!|not ok|panic|panicked|Traceback)(?!\w)|(?:Error|Exception)(?::| \[)|\berror(?::|\[| TS\d)|[✕✖✗●]/,
  /\bfail(?:ed|ing|ure)\b|\bwarn(?:ing)?\b/i,
];
const PASSED = /^\s*(?:[✓✔√]|ok |PASS)/;
const ALARM_CHARS = 200;
const LINES_AFTER_ALARM = 4;
const MOST_ALARMS = 30;

/** Shows outputs to a model within a share of its window. What is left out can be fetched once `store` has been called. */
export class Excerpts {
  /** Whether anything was left out that `read_output` can fetch. */
  clipped = false;
  private readonly unstored = new Map<string, string>();

  /** Without `canFetch` the reader has no `read_output`, and is not told of it. */
  constructor(
    private readonly bucket: Bucket,
    private readonly roomChars: number,
    private readonly canFetch = true,
  ) {}

  /** `among` outputs share the room. Unless `exact`, text that was written for a terminal is shown as one would show it. */
  async of(output: Output, among = 1, { exact = false } = {}): Promise<string> {
    if (output.unknown) return '[The work happened, but its output is unknown.]';
    const cut = output.cut ? '\n[The output passed the size limit, and the rest was not kept.]' : '';
    const room = { chars: this.share(among) - cut.length, canFetch: this.canFetch };
    return this.note(await excerptAnywhere(undefined, this.bucket, output, room, exact)) + cut;
  }

  text(text: string, among = 1): string {
    return this.note(fit(text, { chars: this.share(among), canFetch: this.canFetch }));
  }

  /** An error's message, with all that its command printed in the place of the last lines. */
  async error(error: RunError, among = 1): Promise<string> {
    return this.of({ output: await wholeMessage(this.bucket, error) }, among, { exact: true });
  }

  async store(): Promise<void> {
    await Promise.all([...this.unstored].map(([id, text]) => this.bucket.write(blobKey(id), text)));
  }

  share(among: number): number {
    return Math.max(LEAST_CHARS, Math.min(LIMITS.modelOutputChars, Math.floor(this.roomChars / among)));
  }

  private note({ shown, id, unstored }: Excerpt): string {
    if (id !== undefined) this.clipped = true;
    if (id !== undefined && unstored !== undefined) this.unstored.set(id, unstored);
    return shown;
  }
}

interface Room {
  chars: number;
  canFetch: boolean;
}

/** With `id`, the whole text can be fetched. `unstored` is that text, if the store lacks it. */
interface Excerpt {
  shown: string;
  id?: string;
  unstored?: string;
}

const excerptAnywhere = threaded(import.meta.url, { excerptOf }, { what: 'Shortening an output' });

export async function excerptOf(
  bucket: Bucket,
  { output, blob }: Output,
  room: Room,
  exact: boolean,
): Promise<Excerpt> {
  if ((blob?.bytes ?? asText(output).length) > QUICK_BYTES) needThread();
  const stored = blob ? await readBlob(bucket, blob) : asText(output);
  const text = !exact && isDrawn(stored) ? screenOf(stored) : stored;
  return fit(text, room, text === stored ? blob?.id : undefined);
}

function fit(text: string, { chars, canFetch }: Room, storedAs?: string): Excerpt {
  if (text.length <= chars) return { shown: text };
  if (!canFetch) return { shown: shorten(text, chars) };
  const id = storedAs ?? digest(text);
  return { shown: shorten(text, chars, id), id, unstored: storedAs === undefined ? text : undefined };
}

/** The first and the last lines, and those between them that look like failures, in at most `chars` characters. */
function shorten(text: string, chars: number, id?: string): string {
  const room = chars - NOTICE_CHARS;
  const third = Math.floor(room / 3);
  const alarms = alarmsIn(text, third, third);
  const half = Math.floor((room - (alarms.length > 0 ? third : 0)) / 2);
  // A cut moves to the end of a line, if one is near.
  const [lastBreak, nextBreak] = [text.lastIndexOf('\n', half), text.indexOf('\n', text.length - half)];
  const from = lastBreak > half / 2 ? lastBreak + 1 : half;
  const to = nextBreak >= 0 && nextBreak < text.length - half / 2 ? nextBreak + 1 : text.length - half;
  const [first, last] = [lineCount(text.slice(0, from)), lineCount(text.slice(0, to - 1))];
  const byLines = from === lastBreak + 1;
  const what = byLines ? `Lines ${first}-${last} of ${lineCount(text)}` : `${to - from} characters`;
  const where = byLines ? `"line": ${first}` : `"offset": ${from}`;
  const how = id
    ? ` Read them with read_output {"id": "${id}", ${where}}, or search with its "pattern".`
    : '';
  const among = alarms.filter(({ line, after }) => line + after.length >= first && line <= last);
  const notice =
    among.length > 0
      ? `[${what} are left out.${how} These look like failures:]\n${showMatches(among)}\n[The end:]`
      : `[${what} are left out.${how}]`;
  const head = text.slice(0, byLines ? from - 1 : from);
  return [head, notice, text.slice(to)].map(withWholeCharacters).join('\n');
}

/** Those further than `margin` from both ends that fit in `room`: failures before warnings, and the earliest first. */
function alarmsIn(text: string, margin: number, room: number): Match[] {
  const lines = text.split('\n').map((line) => line.slice(0, ALARM_CHARS));
  const [first, last] = [lineCount(text.slice(0, margin / 2)), lineCount(text.slice(0, -margin / 2))];
  const found = new Map<number, Match>();
  let left = room;
  for (const alarm of ALARMS) {
    for (let line = first; line <= last && found.size < MOST_ALARMS; line++) {
      const shown = lines[line - 1] ?? '';
      if (found.has(line) || !alarm.test(shown) || PASSED.test(shown)) continue;
      const after = alarm === ALARMS[0] ? lines.slice(line, line + LINES_AFTER_ALARM) : [];
      const match = { line, text: shown, before: [], after };
      const size = (): number => showMatches([match]).length + '\n--\n'.length;
      while (size() > left && after.length > 0) after.pop();
      if (size() > left) break;
      left -= size();
      found.set(line, match);
    }
  }
  return [...found.values()].sort((a, b) => a.line - b.line);
}

/** The head and the tail, in at most `chars` characters. */
export function clipMiddle(text: string, chars: number): string {
  if (text.length <= chars) return text;
  const half = Math.max(1, Math.floor((chars - 200) / 2));
  const [head, tail] = [text.slice(0, half), text.slice(-half)].map(withWholeCharacters);
  return `${head}\n[${text.length - 2 * half} characters are left out.]\n${tail}`;
}

/** The number of the line in which the text ends. */
export function lineCount(text: string): number {
  let count = 1;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

/** Providers refuse half of a surrogate pair. */
export function withWholeCharacters(piece: string): string {
  return piece.replace(/\p{Surrogate}/gu, '');
}
