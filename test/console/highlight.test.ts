import { tokensOf } from '../../src/console/review/highlight.js';

test('a line keeps its text, and a changed part is cut out of the colours', () => {
  const line = 'const label = "<b>old</b>"; // why';
  const tokens = tokensOf(line, 'src/a.TS', { from: 18, to: 21 });
  expect(tokens.map(({ text }) => text).join('')).toBe(line);
  expect(tokens[0]).toMatchObject({ text: 'const', kind: 'hljs-keyword' });
  expect(tokens.filter(({ differs }) => differs)).toEqual([
    { text: 'old', kind: 'hljs-string', differs: true },
  ]);
});

test.each([
  ['const a', 'Makefile'],
  ['const a', 'a.constructor'],
  [`const ${'a'.repeat(400)}`, 'a.js'],
])('a line of no known language, or a long one, stays plain', (line, path) => {
  expect(tokensOf(line, path)).toEqual([{ text: line, differs: false }]);
});
