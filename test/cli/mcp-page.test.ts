import { readPage } from '../../src/cli/mcp/page.js';

test('the pages of a text add up to it, and none splits a character', async () => {
  const pieces = ['a', '😀'.repeat(15_000), '😀'.repeat(10_000), 'z'];
  const pages: string[] = [];
  for (let offset: string | undefined = '0'; offset !== undefined;) {
    const [text, foot] = (await readPage(pieces, Number(offset))).split('\n');
    pages.push(text);
    offset = /call again with offset (\d+)/.exec(foot)?.[1];
  }
  expect(pages.map((page) => page.isWellFormed())).toEqual([true, true, true]);
  expect(pages.join('')).toBe(pieces.join(''));
  expect(await readPage(pieces, 'end')).toMatch(/^(😀)+z\n\[Characters 30003 to 50002 of 50002\./u);
});

test('a short text comes as it is, and an offset past it says so', async () => {
  expect(await readPage(['a', 'b'], 'end')).toBe('ab');
  expect(await readPage(['a', 'b'], 5)).toContain('only 2 characters');
});
