import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileStore } from '../../../src/platform/store/file-store.js';
import { putOutput } from '../../../src/platform/store/outputs.js';
import { Excerpts } from '../../../src/worker/agent/excerpt.js';
import { readStoredOutput } from '../../../src/worker/agent/read-output.js';
import { screenOf } from '../../../src/worker/calls/screen.js';

const root = mkdtempSync(join(tmpdir(), 'belay-test-'));
const bucket = fileStore(root).run('run');
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** What a model is shown of `text` in `room` characters, and its read_output. */
async function show(text, room) {
  const excerpts = new Excerpts(bucket, room);
  const shown = await excerpts.of(await putOutput(bucket, text));
  await excerpts.store();
  const named = JSON.parse(/read_output (\{.*?\})/.exec(shown)[1]);
  const read = async (args) => (await readStoredOutput(bucket, { id: named.id, ...args }, room)).text;
  return { shown, named, read };
}

test.each([
  ['colours', '\x1b[1;31mred\x1b[0m\x1b(B\x1b[?25l\r\nnext\x07', 'red\nnext'],
  ['a link', '\x1b]8;;file:///a\x1b\\a.ts\x1b]8;;\x07', 'a.ts'],
  ['a warning between two bars', '1%\r100%\nwarning: old\n1%\r50%\r100%', '100%\nwarning: old\n100%'],
  ['an erased line', 'working hard\x1b[2K\x1b[1Gdone', 'done'],
  ['a spinner', 'a |\b/\b-\bok', 'a ok'],
  ['lines that are redrawn', 'top\na 1\nb 1\n\x1b[2A\x1b[Ka 2\n\x1b[Kb 2\n', 'top\na 2\nb 2\n'],
  ['lines that are erased', 'top\na\nb\n\x1b[2F\x1b[Jend', 'top\nend'],
  ['a cleared screen', 'before\n\x1b[2J\x1b[Hafter', 'before\nafter'],
  ['a warning that is drawn over', '1%\rwarning: old\r\x1b[K100%', '100%\n[Drawn over:]\nwarning: old'],
  ['a cursor sent far away', 'a\x1b[999999999B\x1b[999999999A\x1b[999999999C', 'a\n'],
])('the screen resolves %s', (_name, printed, shown) => expect(screenOf(printed)).toBe(shown));

test('a failure in the middle of a long output is kept, and can be searched for and read', async () => {
  const passed = (from) =>
    Array.from({ length: 900 }, (_, n) => `\x1b[32m✓\x1b[0m handles Error: case number ${from + n} well`);
  const lines = [...passed(0), '\x1b[31m✕ adds\x1b[0m', 'Expected: 3', 'Received: 4', ...passed(900)];
  const { shown, named, read } = await show(lines.join('\n'), 30_000);
  expect(shown.length).toBeLessThanOrEqual(30_000);
  expect(shown).not.toContain('\x1b');
  expect(shown).toContain('failures:]\n901:✕ adds\n902-Expected: 3\n903-Received: 4\n');
  expect(shown).toContain(`number ${named.line - 2} well\n[Lines ${named.line}-`);
  expect(await read({ pattern: 'Rec.*4' })).toMatch(/^900-.*\n902-Expected: 3\n903:Received: 4\n904-/s);
  expect(await read({ line: '902', limit: 1 })).toBe('Expected: 3\n[Go on at line 903 of 1803.]');
  const [, next] = /at line (\d+)\.\]$/.exec(await read({ pattern: 'case' }));
  expect(await read({ pattern: 'case', line: next })).toMatch(new RegExp(`^${next}:`));
});

test.each([
  ['short lines', 'a line\n'.repeat(300)],
  ['one long line', '0123456789'.repeat(300)],
])('all of a small output of %s can be read by following the notes', async (_name, text) => {
  const { shown, read } = await show(text, 800);
  expect(shown.length).toBeLessThanOrEqual(800);
  let [whole, next] = ['', {}];
  while (next) {
    const page = await read(next);
    const note = /\[Go on at (line) (\d+).*\]$|\n\[Go on at (offset) (\d+).*\]$/.exec(page);
    whole += page.slice(0, note?.index);
    next = note && { [note[1] ?? note[3]]: note[2] ?? note[4] };
  }
  expect(whole).toBe(text);
});

test('read_output says what is wrong with a call', async () => {
  const { read } = await show(`${'a'.repeat(5000)}!`, 800);
  expect(await read({ pattern: '(a+)+$' })).toBe('No line matches.');
  expect(await read({ pattern: '(' })).toContain('RE2 syntax');
  expect(await read({ line: 9 })).toContain('ends at line 1');
  expect(await read({ line: 'x' })).toMatch(/do not fit.*line/s);
  expect(await read({ id: '0'.repeat(32) })).toContain('no such output');
});

test('a reader without read_output is not told of it', () => {
  expect(new Excerpts(bucket, 800, false).text('a\n'.repeat(900))).toMatch(/are left out\.\]/);
});
