/** No vowels, so no words; nothing that is mistaken for another character. */
const ALPHABET = '23456789bcdfghjkmnpqrstvwxz';
const LENGTH = 10;

export function runIdFrom(randomBelow: (limit: number) => number): string {
  return Array.from({ length: LENGTH }, () => ALPHABET[randomBelow(ALPHABET.length)]).join('');
}
