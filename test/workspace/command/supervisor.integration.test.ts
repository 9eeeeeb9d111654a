import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { supervise } from '../../../dist/src/workspace/command/supervise.js';
import { eventually } from '../../support/eventually.js';

const root = mkdtempSync(join(tmpdir(), 'belay-test-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

// At this level of compatibility a here-string is no pipe, so the supervisor makes its pipes as an old bash does.
describe.each([
  ['pipes', {}],
  ['named pipes', { BASH_COMPAT: '50' }],
])('a supervisor with %s', (_name, variables) => {
  function start(script, timeoutMs = 100_000) {
    const folder = mkdtempSync(join(root, 'command-'));
    const env = { PATH: process.env.PATH, LANG: 'C.UTF-8', ...variables };
    const launch = { script, stdin: '', cwd: folder, env, secrets: [], timeoutMs };
    const argv = (path) => ['bash', path];
    const exit = supervise(folder, () => ({ ...launch, argv }), new AbortController().signal);
    return { folder, exit, read: (name) => readFileSync(join(folder, name)) };
  }

  const ALL = Buffer.from(Array.from({ length: 255 }, (_, n) => n + 1));
  test.each([
    ['nothing', Buffer.alloc(0)],
    ['every byte but NUL', ALL],
    ['the bytes that bash uses itself', Buffer.from('\x01\x7f\x01\x01\x7f')],
    ['spaces and a backslash at its ends', Buffer.from(' \\\n%s \t\n\n')],
    ['half a character', Buffer.from('é€').subarray(0, -1)],
    ['a NUL first', Buffer.from('\0a\0')],
    ['a NUL later', Buffer.from('ab\0\0c')],
    ...[47, 48].map((n) => [`${n} bytes and a NUL`, Buffer.concat([Buffer.alloc(n, ALL), Buffer.alloc(1)])]),
  ])('keeps an output of %s exactly', async (_what, bytes) => {
    const file = join(mkdtempSync(join(root, 'bytes-')), 'bytes');
    writeFileSync(file, bytes);
    const { exit, read } = start(`cat '${file}'; cat '${file}' >/dev/stderr; exit 3`);
    expect(await exit).toEqual({ status: 3, why: 'ended', short: { out: false, err: false } });
    expect([read('out'), read('err')]).toEqual([bytes, bytes]);
  });

  test('shows half a line while the command runs, and leaves only its records', async () => {
    const { folder, exit, read } = start(
      'printf half; until rm go 2>/dev/null; do sleep 0.05; done; echo way',
    );
    await eventually(
      'the output',
      () => readdirSync(folder).includes('out') && String(read('out')) === 'half',
    );
    writeFileSync(join(folder, 'go'), '');
    await exit;
    expect(String(read('out'))).toBe('halfway\n');
    expect(readdirSync(folder).sort()).toEqual(['claim', 'err', 'exit', 'out']);
  });

  test('times out after a part of a second', async () => {
    expect(await start('sleep 100', 150).exit).toMatchObject({ status: 143, why: 'timeout' });
  });
});
