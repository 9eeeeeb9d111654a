// Rules out most files of a search before they are split into lines.
import { RE2JS } from 're2js';
import { LARGEST_PATTERN } from './lines.js';

/** An escape, a class, a count or any other character. */
const TOKEN = /\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\\\]])*\]|\{[\d,]+\}|\(\?:|./gs;
/** Escapes of several characters, and groups with flags or names. */
const UNREAD = /\\[QxpP\d]|\(\?(?!:)/;
const REPEAT = /^([*+?]|\{.+)$/;
/** These would mean something else in a text of many lines. */
const OF_ONE_LINE = /\\[Az]|\(\?\w*-/;
const SHORTEST_WORD = 3;

/** A test of many lines at once, which is false only if none of them matches. */
export function sieveOf(pattern: RE2JS): (lines: string) => boolean {
  const source = pattern.pattern();
  const words = UNREAD.test(source) ? [] : wordsOf(source.match(TOKEN) ?? []);
  const matches = wholeTextTest(pattern);
  if (shortest(words) < SHORTEST_WORD) return matches;
  // JavaScript's own engine is several times faster, and has nothing to backtrack over here.
  const any = new RegExp(words.join('|'), pattern.flags() & RE2JS.CASE_INSENSITIVE ? 'iu' : '');
  return (lines) => any.test(lines) && matches(lines);
}

function wholeTextTest(pattern: RE2JS): (lines: string) => boolean {
  const source = pattern.pattern();
  if (pattern.programSize() > LARGEST_PATTERN || OF_ONE_LINE.test(source)) return () => true;
  if (!/(?<!\[)\^|\\\[\^|\$/.test(source)) return (lines) => pattern.test(lines);
  const anchored = RE2JS.compile(source, pattern.flags() | RE2JS.MULTILINE);
  return (lines) => anchored.test(lines.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n'));
}

/** Words of which every match holds one, or none if that is not known. It takes the tokens up to its group's end. */
function wordsOf(tokens: string[]): string[] {
  const branches: string[][] = [];
  let [best, word]: [string[], string] = [[], ''];
  const consider = (words: string[]): void => {
    if (shortest(words) > shortest(best)) best = words;
  };
  for (;;) {
    const token = tokens.shift() ?? ')';
    const inner = token.startsWith('(') ? wordsOf(tokens) : [];
    const isRepeated = REPEAT.test(tokens[0] ?? '');
    if (/^\w$/.test(token) && !isRepeated) {
      word += token;
      continue;
    }
    consider([word]);
    word = '';
    if (!isRepeated) consider(inner);
    if (token !== '|' && token !== ')') continue;
    branches.push(best);
    best = [];
    if (token === ')') return branches.every(({ length }) => length > 0) ? branches.flat() : [];
  }
}

function shortest(words: string[]): number {
  return words.length === 0 ? 0 : Math.min(...words.map(({ length }) => length));
}
