import { execFileSync } from 'node:child_process';
import { chmodSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { filesOf, linesOf } from '../../src/console/review/patch.js';

const ODD = 'né "x"\n\\ b.txt';

describe("a patch of git's", () => {
  let patch;
  const file = (name) => filesOf(patch).find(({ path }) => path === name);

  beforeAll(() => {
    const dir = mkdtempSync(join(tmpdir(), 'belay-patch-'));
    const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };
    const git = (...args) => execFileSync('git', args, { cwd: dir, env, encoding: 'utf8', stdio: 'pipe' });
    const write = (files) =>
      Object.keys(files).forEach((name) => writeFileSync(join(dir, name), files[name]));
    const tree = () => git('add', '-A') + git('write-tree').trim();
    git('init');
    write({ 'run.sh': 'true\n', 'a b.sql': 'one\n-- limit 10;\nthree', gone: 'x\n' });
    const before = tree();
    chmodSync(join(dir, 'run.sh'), 0o755);
    rmSync(join(dir, 'gone'));
    symlinkSync('run.sh', join(dir, 'link'));
    write({
      'a b.sql': 'one\n-- limit 25;\nthree',
      empty: '',
      image: '\0\x01',
      [ODD]: 'a\rdiff --git a/forged b/forged\n',
    });
    patch = git('diff-tree', '-r', '--patch', '--binary', before, tree());
    rmSync(dir, { recursive: true });
  });

  test('is split into its files, whatever they are called or hold', () => {
    expect(filesOf(patch).map(({ path, change }) => [path, change])).toEqual([
      ['a b.sql', 'modified'],
      ['empty', 'added'],
      ['gone', 'deleted'],
      ['image', 'added'],
      ['link', 'added'],
      [ODD, 'added'],
      ['run.sh', 'modified'],
    ]);
  });

  test('says what its hunks do not show', () => {
    expect(file('run.sh')).toMatchObject({ notes: ['It is now executable.'], hunks: '' });
    expect(file('empty')).toMatchObject({ notes: ['An empty file.'], hunks: '' });
    expect(file('image')).toMatchObject({ binary: true, hunks: '' });
    expect(file('link')).toMatchObject({
      notes: [expect.stringContaining('link')],
      hunks: '@@ -0,0 +1 @@\n+run.sh',
    });
  });

  test('has its lines numbered on both sides, and the changed words marked', () => {
    const lines = linesOf(file('a b.sql').hunks);
    expect(lines.map(({ kind, before, after }) => [kind, before, after])).toEqual([
      ['hunk', undefined, undefined],
      [undefined, 1, 1],
      ['removed', 2, undefined],
      ['added', undefined, 2],
      [undefined, 3, 3],
      ['muted', undefined, undefined],
    ]);
    expect(
      lines.flatMap(({ text, differs }) => (differs ? text.slice(differs.from, differs.to) : [])),
    ).toEqual(['10', '25']);
  });
});
