import fc from 'fast-check';
import { RE2JS } from 're2js';
import { sieveOf } from '../../src/tools/files/sieve.js';

const joined = (pieces, maxLength) =>
  fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength }).map((parts) => parts.join(''));
const PIECES = String.raw`ask ask bee (ask|bee) (?:ask) (bee|) ( ) | * + ? {0} {0,2} {1} { . ^ $ [ask] [^b] []ask] [[:alpha:]ask] [\]ask] \b \w \( \[ \x61 \141 \pL \Qask\E (?i) (?P<ask>s)`;

function compiled(source, flags) {
  try {
    return RE2JS.compile(source, flags);
  } catch {
    return fc.pre(false);
  }
}

test('the sieve keeps every text in which a line matches', () => {
  const line = joined(['ask', 'as', 'k', 'A\u017F\u212A', 'bee', 'be', ' ', '(', '[', ']', '{'], 4);
  const texts = fc.array(fc.array(line, { minLength: 1, maxLength: 2 }), { minLength: 20, maxLength: 20 });
  const keeps = (source, flags, some) => {
    const pattern = compiled(source, flags);
    const mayMatch = sieveOf(pattern);
    const matching = some.filter((lines) => lines.some((each) => pattern.test(each)));
    expect(matching.filter((lines) => !mayMatch(lines.join('\r\n')))).toEqual([]);
  };
  const flags = fc.constantFrom(0, RE2JS.CASE_INSENSITIVE);
  fc.assert(fc.property(joined(PIECES.split(' '), 5), flags, texts, keeps), { seed: 1, numRuns: 1000 });
});

test('the sieve drops a text in which none does', () => {
  const mayMatch = sieveOf(RE2JS.compile('(needle|pin)_[0-9]+$'));
  expect(['hay\n', 'pin_x\n', 'hay\npin_7\nhay'].map(mayMatch)).toEqual([false, false, true]);
});
