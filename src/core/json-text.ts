// JSON text as the world writes it, to and from values whose numbers are exact (see exact-number.ts).
// Use these for whatever holds a user's values and enters or leaves Belay. Inside, plain JSON.stringify is right.
import { escapeKey, jsonSpelling, NUMBER_KEY, readNumber } from './exact-number.js';
import type { Json } from './json.js';

/** The media type of a body that holds numbers as Belay does, which keeps even a spelling that JSON lacks. */
export const EXACT_JSON = 'application/vnd.belay+json';

// A quote within a string is escaped, so neither of these can match there.
const HELD_NUMBER = /\{\s*"\$belay\.number": ?"([\w.+-]+)"\s*\}/g;
const HELD_KEY = /(?<=[{,\s]")\$(?=\$+belay\.number":)/g;

const parse: (text: string) => Json = JSON.parse;

/** `JSON.parse`, with every number's digits kept. It throws the same errors. */
export function readJson(text: string): Json {
  const plain = parse(text);
  const held = holdNumbers(text);
  return held === undefined ? plain : parse(held);
}

/** `JSON.stringify`, with every number's digits written out. */
export function writeJson(value: unknown, spaces?: number): string {
  return releaseNumbers(JSON.stringify(value ?? null, null, spaces));
}

/** Mends the text that `JSON.stringify` made of a value, where a library does the stringifying. */
export function releaseNumbers(text: string): string {
  if (!text.includes(NUMBER_KEY)) return text;
  return text
    .replace(HELD_NUMBER, (held, digits: string) =>
      readNumber(digits) === undefined ? held : jsonSpelling(digits),
    )
    .replace(HELD_KEY, '');
}

/** What a user's program gave, as `JSON.stringify` sees it, except that a bigint is a number. */
export function fromNative(value: unknown): Json {
  const hold = (_key: string, part: unknown): unknown => {
    if (typeof part === 'bigint') return readNumber(part.toString());
    if (typeof part !== 'object' || part === null) return part;
    if (Object.keys(part).every((key) => escapeKey(key) === key)) return part;
    return Object.fromEntries(Object.entries(part).map(([key, inner]) => [escapeKey(key), inner]));
  };
  return parse(JSON.stringify(value ?? null, hold));
}

/** Rewrites valid JSON so that `JSON.parse` loses nothing. Undefined if it would lose nothing as it is. */
function holdNumbers(text: string): string | undefined {
  const pieces: string[] = [];
  let copied = 0;
  const token = /"|-?\d[\d.eE+-]*/g;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [found] = match;
    if (found === '"') token.lastIndex = endOfString(text, match.index);
    const held = found === '"' ? heldKey(text, match.index, token.lastIndex) : heldNumber(found);
    if (held === undefined) continue;
    pieces.push(text.slice(copied, match.index), held);
    copied = token.lastIndex;
  }
  return pieces.length === 0 ? undefined : pieces.join('') + text.slice(copied);
}

function heldNumber(written: string): string | undefined {
  return String(Number(written)) === written ? undefined : `{"${NUMBER_KEY}":"${written}"}`;
}

function heldKey(text: string, start: number, end: number): string | undefined {
  if (text[start + 1] !== '$' && text[start + 1] !== '\\') return undefined;
  const colon = /\s*:/y;
  colon.lastIndex = end;
  const key = colon.test(text) ? parse(text.slice(start, end)) : undefined;
  return typeof key === 'string' && escapeKey(key) !== key ? JSON.stringify(escapeKey(key)) : undefined;
}

/**
 * Where the string that opens at `start` ends, or else where the text does. By hand, since a pattern for a whole
 * string overflows the stack on a long one.
 */
export function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); ; quote = text.indexOf('"', quote + 1)) {
    if (quote < 0) return text.length;
    let slashes = 0;
    while (text[quote - slashes - 1] === '\\') slashes++;
    if (slashes % 2 === 0) return quote + 1;
  }
}
