import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  lstatSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { makeBench } from './use.js';

const FLOW = { whole: true };

describe('read_file', () => {
  test.each(['', 'no end', '\uFEFFé\r\n\r\n', 'a\n\n'])('gives a flow %j exactly', async (text) => {
    const { call } = await makeBench({ files: { f: text } });
    expect(await call('read_file', { path: 'f' }, FLOW)).toBe(text);
  });

  test.each([
    ['', '[The file is empty.]'],
    ['a\r\n\r\n\tb', '1→a\n2→\n3→\tb'],
  ])('gives a model %j with line numbers', async (text, shown) => {
    const { call } = await makeBench({ files: { f: text } });
    expect(await call('read_file', { path: 'f' })).toBe(shown);
  });

  test('gives all of a file to one who follows its notes, huge lines included', async () => {
    const text = `${'line é\n'.repeat(50_000)}x${'😀'.repeat(20_000)}\nlast`;
    const { call } = await makeBench({ files: { f: text } });
    let [whole, next] = ['', {}];
    while (next) {
      const page = await call('read_file', { path: 'f', ...next });
      expect(page.length).toBeLessThan(30_000);
      const note = /\n\[Cut .* offset (\d+)(?: and skipBytes (\d+))?\.\]$/.exec(page);
      whole += page.slice(0, note?.index).replace(/^\d+→/gm, '') + (note && !note[2] ? '\n' : '');
      next = note && { offset: Number(note[1]), skipBytes: Number(note[2] ?? 0) };
    }
    expect(whole).toBe(text);
    expect(await call('read_file', { path: 'f', limit: 1e6 }, FLOW)).toBe(text);
    expect(await call('read_file', { path: 'f', offset: 2, limit: 1 })).toMatch(
      /^2→line é\n\[Cut after line 2;/,
    );
  });

  test('says why it cannot read something', async () => {
    const { call, dir } = await makeBench({ files: { bin: 'a\0b', 'sub/f': 'a\n' } });
    execFileSync('mkfifo', [join(dir, 'pipe')]);
    symlinkSync('loop', join(dir, 'loop'));
    const reasons = {
      bin: 'binary',
      sub: 'is a folder',
      pipe: 'is a pipe',
      gone: 'not exist',
      'caf\uFFFD': 'probably not UTF-8',
      loop: 'loop of',
    };
    for (const [path, why] of Object.entries(reasons))
      await expect(call('read_file', { path })).rejects.toThrow(why);
    await expect(call('read_file', { path: 'sub/f', offset: 9 })).rejects.toThrow('ends at line 1');
  });
});

describe('writing', () => {
  test('tells the gate where a dangling link leads, and refuses a link made after that', async () => {
    const { toolbox, dir, root, context } = await makeBench();
    const tool = await toolbox.get('write_file');
    symlinkSync('../out', join(dir, 'link'));
    expect(tool.access({ path: 'link/new' }, dir)).toMatchObject({
      path: join(root, 'out/new'),
      writes: true,
    });
    const input = { path: 'later', content: 'x' };
    tool.access(input, dir);
    symlinkSync('../out', join(dir, 'later'));
    await expect(tool.run(input, context)).rejects.toMatchObject({ type: 'denied' });
  });

  test('creates folders, and keeps mode, line endings, BOM and links', async () => {
    const { call, dir } = await makeBench({ files: { f: '\uFEFFa\r\n' } });
    chmodSync(join(dir, 'f'), 0o751);
    symlinkSync('f', join(dir, 'link'));
    await call('write_file', { path: 'link', content: 'b\nc\n' });
    expect(readFileSync(join(dir, 'f'), 'utf8')).toBe('\uFEFFb\r\nc\r\n');
    expect(statSync(join(dir, 'f')).mode & 0o777).toBe(0o751);
    expect(lstatSync(join(dir, 'link')).isSymbolicLink()).toBe(true);
    expect(await call('write_file', { path: 'x/y', content: 'é' }, FLOW)).toEqual({
      path: 'x/y',
      bytes: 2,
      created: true,
    });
    expect(readdirSync(dir).sort()).toEqual(['f', 'link', 'x']);
  });

  test.each([
    ['a b', 'b', "$& $' $1", "a $& $' $1"],
    ['\uFEFFa\r\nb\r\nc\r\n', 'a\nb', 'x\ny\nz', '\uFEFFx\r\ny\r\nz\r\nc\r\n'],
    ['\uFEFFa', '\uFEFFa', 'b', '\uFEFFb'],
    ['a\r\nb\r\nc', '\nb\n', '\n', 'a\r\nc'],
    ['a\r\nb\nc\r\n', 'b', 'x\ny', 'a\r\nx\ny\nc\r\n'],
  ])('edits %j, replacing %j by %j', async (before, old, replacement, after) => {
    const { call, dir } = await makeBench({ files: { f: before } });
    await call('edit_file', { path: 'f', old, new: replacement });
    expect(readFileSync(join(dir, 'f'), 'utf8')).toBe(after);
  });

  test.each([
    ['aaa', 'aa', 'more than once'],
    ['a\nb\na', 'a', 'lines 1, 3'],
    ['if  (a)', 'if (a)', 'other spacing'],
    ['a\nb', '1→a\n2→b', 'has line numbers in it'],
    ['a\nb', '1:a\n2-b', 'has line numbers in it'],
    [
      'x\nlet sum = a + b;\nreturn sum;\n',
      'const sum = a + b;\nreturn sum;',
      ':\n2→let sum = a + b;\n3→return sum;',
    ],
    [Buffer.from('caf\xe9', 'latin1'), 'caf', 'not UTF-8'],
  ])('refuses to edit %j at %j', async (before, old, why) => {
    const { call, dir } = await makeBench({ files: { f: before } });
    await expect(call('edit_file', { path: 'f', old, new: 'x' })).rejects.toThrow(why);
    expect(readFileSync(join(dir, 'f'))).toEqual(Buffer.from(before));
  });

  test('makes several edits in order, and shows a model the changed lines', async () => {
    const { call, dir } = await makeBench({
      files: { f: '\uFEFFa a\r\n2\r\n3\r\n4\r\n5\r\n6\r\n7\r\n8\r\na\r\n' },
    });
    const edits = [
      { old: 'a', new: 'b\nc', replaceAll: true },
      { old: 'c b\nc', new: 'd' },
    ];
    expect(await call('edit_file', { path: 'f', edits })).toBe(
      'Edited f in 4 places.\n1→\uFEFFb\n2→d\n3→2\n4→3\n…\n8→7\n9→8\n10→b\n11→c',
    );
    expect(readFileSync(join(dir, 'f'), 'utf8')).toBe(
      '\uFEFFb\r\nd\r\n2\r\n3\r\n4\r\n5\r\n6\r\n7\r\n8\r\nb\r\nc\r\n',
    );
    expect(await call('edit_file', { path: 'f', old: '7', new: 'x' }, FLOW)).toEqual({ path: 'f', line: 8 });
  });

  test('makes none of several edits if one fails, and names that one', async () => {
    const { call, dir } = await makeBench({ files: { f: 'a b' } });
    const edits = ['a', 'b'].map((old) => ({ old, new: 'b' }));
    await expect(call('edit_file', { path: 'f', edits })).rejects.toThrow(/Edit 2 of 2 .* more than once/);
    await expect(call('edit_file', { path: 'f', edits, old: 'a', new: 'c' })).rejects.toThrow('give either');
    await expect(call('edit_file', { path: 'f', old: 'a' })).rejects.toThrow('give either');
    expect(readFileSync(join(dir, 'f'), 'utf8')).toBe('a b');
  });

  test.each([
    ['write_file', { content: 'a\n', append: true }, 'a\r\na\r\n'],
    ['edit_file', { old: 'a', new: 'aa', replaceAll: true }, 'aa\r\n'],
  ])('can tell whether %s with %j happened, though the text cannot', async (name, given, after) => {
    const { call, toolbox, context, dir } = await makeBench({ files: { f: 'a\r\n' } });
    const [tool, args, file] = [await toolbox.get(name), { path: 'f', ...given }, join(dir, 'f')];
    let noted;
    const intent = { read: async () => noted, write: async (text) => void (noted = text) };
    const happened = () => tool.probe(args, { ...context, intent });
    expect(tool.effectOf?.(args) ?? tool.effect).toBe('once');
    expect(await happened()).toBe(false);
    await call(name, args, { intent });
    expect([readFileSync(file, 'utf8'), await happened()]).toEqual([after, true]);
    writeFileSync(file, 'a\r\n');
    expect(await happened()).toBe(false);
    writeFileSync(file, 'another');
    expect(await happened()).toBeUndefined();
  });

  test('loses none of several edits at once, and can tell whether one happened', async () => {
    const { call, toolbox, context } = await makeBench({ files: { f: 'abcdef' } });
    await Promise.all(
      [...'abcde'].map((old) => call('edit_file', { path: 'f', old, new: old.toUpperCase() })),
    );
    expect(await call('read_file', { path: 'f' }, FLOW)).toBe('ABCDEf');
    const { probe } = await toolbox.get('edit_file');
    const answers = ['aA', 'fF', 'fE'].map(([old, to]) => probe({ path: 'f', old, new: to }, context));
    expect(await Promise.all(answers)).toEqual([true, false, undefined]);
  });
});

describe('listing and searching', () => {
  let call;
  beforeAll(async () => {
    const names = [
      'a.ts',
      'a.log',
      '.env',
      '.git/x',
      'dist/b.js',
      'src/c.ts',
      'src/c.log',
      'src/keep.log',
      '../out/d',
    ];
    const files = Object.fromEntries(names.map((name) => [name, 'one\r\nNeedle (1)\r\n']));
    const ignores = { '.gitignore': '*.log\ndist/\n.gitignore', 'src/.gitignore': '!keep.log' };
    const bench = await makeBench({ files: { ...files, ...ignores, bin: '\0Needle' } });
    const links = { folder: '../out', file: '../out/d', alias: '.env' };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, join(bench.dir, name));
    execFileSync('mkfifo', [join(bench.dir, 'pipe')]);
    call = (name, args, reader = FLOW) =>
      bench.call(name, args, { ...reader, guard: { mayRead: (path) => !path.endsWith('.env') } });
  });

  test.each([
    [{}, ['a.ts', 'bin', 'src/c.ts', 'src/keep.log']],
    [{ depth: 1 }, ['a.ts', 'bin', 'src/']],
    [{ path: 'src' }, ['src/c.ts', 'src/keep.log']],
    [{ path: 'dist' }, ['dist/b.js']],
    [{ glob: '*.ts' }, ['a.ts', 'src/c.ts']],
    [{ glob: 'src/*.log', includeIgnored: true }, ['src/c.log', 'src/keep.log']],
    [{ offset: 2, limit: 2 }, ['bin', 'src/c.ts']],
  ])('lists %j', async (args, expected) => {
    expect(await call('list_files', args)).toEqual(expected);
  });

  test('searches only the text files that may be read', async () => {
    const found = ['a.ts', 'src/c.ts', 'src/keep.log'].map((path) => ({ path, line: 2, text: 'Needle (1)' }));
    expect(await call('search', { pattern: 'need.*\\)$', ignoreCase: true })).toEqual(found);
    expect(await call('search', { pattern: 'e (1', literal: true, path: 'a.ts' })).toEqual([found[0]]);
    expect(await call('search', { pattern: 'Needle', path: '.env' })).toEqual([]);
    await expect(call('search', { pattern: '(?=a)' })).rejects.toMatchObject({ type: 'invalid_arguments' });
  });

  test('bounds its work and its result, and never cuts a list silently', async () => {
    const { call } = await makeBench({
      files: { long: `${'a'.repeat(100_000)}!`, many: 'x\n'.repeat(1001) },
    });
    expect(await call('search', { pattern: '(a+)+$' })).toMatch(/^No line matches/);
    await expect(call('search', { pattern: '.{1000}'.repeat(9) })).rejects.toThrow('repeats too much');
    expect(await call('search', { pattern: '!' })).toBe(`long\n1:…${'a'.repeat(100)}!`);
    expect(await call('search', { pattern: 'x' })).toMatch(/\n100:x\n\[There are more.*"offset": 101\.\]$/);
    await expect(call('search', { pattern: 'x' }, FLOW)).rejects.toMatchObject({ type: 'limit_exceeded' });
    expect(await call('search', { pattern: 'x', limit: 5000 }, FLOW)).toHaveLength(1001);
  });

  test.each(['^hit$', '^HIT|^hit', String.raw`\Ahit\z`, '(?-m)^hit$', 'h[^x]t'])(
    'a look at the whole file misses no line that matches %s',
    async (pattern) => {
      const filler = `${'-'.repeat(256 * 1024 - 2)}\n`;
      const files = { a: '\uFEFFhit\n', b: 'x\r\nhit\r\n', c: 'x\nhit', d: `${filler}hit\n`, e: 'h\nt\n' };
      const { call } = await makeBench({ files });
      const found = await call('search', { pattern }, FLOW);
      expect(found.map(({ path, line }) => path + line)).toEqual(['a1', 'b2', 'c2', 'd2']);
    },
  );

  test('gives a model text, with the lines around a match if it asks', async () => {
    const { call } = await makeBench({ files: { f: 'x\nx\nb\nc\nd\nx', g: 'a\nx' } });
    const args = { pattern: 'x', context: 1 };
    expect(await call('search', args)).toBe('f\n1:x\n2:x\n3-b\n--\n5-d\n6:x\n\ng\n1-a\n2:x');
    expect((await call('search', args, FLOW))[3]).toEqual({
      path: 'g',
      line: 2,
      text: 'x',
      before: ['a'],
      after: [],
    });
    expect(await call('list_files', {})).toBe('f\ng');
  });
});
