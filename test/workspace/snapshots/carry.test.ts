import { execFileSync } from 'node:child_process';
import { chownSync, existsSync, linkSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { reversed } from '../../../src/workspace/snapshots/change.js';
import { unless } from '../../support/optional.js';
import { EMPTY, lines, openRig, readTree, writeTree } from './carry-rig.js';

let rig;
beforeAll(async () => (rig = await openRig()));
afterAll(() => rig.remove());

const file = (text, bits) => ({ text, bits });
const link = (target) => ({ link: target });
const paths = (changes) => changes.map(({ path }) => path);
const undo = (scene, { written }) =>
  scene.carry(written.map(reversed), 'abort', { intent: `${scene.intent}-undo` });

const ODD = 'a "b"\n\\\xff*/-\xc3\xa9 ';

// Each row has the changes' before and after, then the folder's.
// prettier-ignore
test.each([
  ['additions, edits and deletions', { a: '1', 'd/e/b': '2' }, { a: '\0\xff', [ODD]: '' }, { a: '1', 'd/e/b': '2' }, { a: '\0\xff', [ODD]: '' }],
  ['lines with CRLF and no last newline', { f: 'a\r\nb\r\nc\r\nd' }, { f: 'A\r\nb\r\nc\r\nd' }, { f: 'a\r\nb\r\nc\r\n\xe9' }, { f: 'A\r\nb\r\nc\r\n\xe9' }],
  ['a mode onto new binary content', { f: '\x001' }, { f: file('\x001', 0o755) }, { f: file('\x002', 0o640) }, { f: file('\x002', 0o750) }],
  ['content onto a new mode', { f: '1' }, { f: '2' }, { f: file('1', 0o500) }, { f: file('2', 0o500) }],
  ['the loss of the executable bit', { f: file('1', 0o755) }, { f: '1' }, { f: file('1', 0o744) }, { f: '1' }],
  ['a private file', {}, { f: file('key', 0o600) }, {}, { f: file('key', 0o600) }],
  ['links', { a: link('x'), b: 'text', c: link('y') }, { a: link('z'), b: link('a'), c: 'text' }, { a: link('x'), b: 'text', c: link('y') }, { a: link('z'), b: link('a'), c: 'text' }],
  ['a file to a folder and back', { a: '1', 'b/c/d': '2' }, { 'a/x/y': '3', b: '4' }, { a: '1', 'b/c/d': '2' }, { 'a/x/y': '3', b: '4' }],
  ['a link to a folder and back', { a: link('..'), 'b/c': '2' }, { 'a/x': '3', b: link('..') }, { a: link('..'), 'b/c': '2' }, { 'a/x': '3', b: link('..') }],
  ["a deletion beside the user's file", { 'd/a': '1' }, {}, { 'd/a': '1', 'd/mine': 'U', e: EMPTY }, { 'd/mine': 'U', e: EMPTY }],
  ['a change of case', { readme: '1' }, { README: '1' }, { readme: '1' }, { README: '1' }],
  ['an ignored file', { 'a.log': '1' }, { 'a.log': '2' }, { '.gitignore': '*', 'a.log': '1' }, { '.gitignore': '*', 'a.log': '2' }],
])('carries %s, once, and can undo it', async (_, before, after, folder, expected) => {
  const scene = rig.scene(folder);
  const changes = await rig.changesOf(before, after);
  const result = await scene.carry(changes);
  expect([result.conflicts, scene.read()]).toEqual([[], expected]);
  expect(await scene.carry(changes, 'abort', { intent: `${scene.intent}-again` })).toEqual({ written: [], conflicts: [] });
  await undo(scene, result);
  expect(scene.read()).toEqual(folder);
});

const MARKED = `<<<<<<< yours\nU\n=======\nR\n>>>>>>> others'\n`;

// Each row has the changes' before and after, the folder, and what `overwrite` and `mark` make of it, if anything.
// prettier-ignore
describe.each([
  ['the same lines', { f: lines('abcde') }, { f: lines('RbcdE') }, { f: file(lines('Ubcde'), 0o600) }, { f: file(lines('RbcdE'), 0o600) }, { f: file(MARKED + lines('bcdE'), 0o600) }],
  ['a binary file', { f: lines('\0bcde') }, { f: lines('\0Rcde') }, { f: lines('\0bcdU') }, { f: lines('\0Rcde') }, null],
  ['a link', { f: link('a') }, { f: link('r') }, { f: link('u') }, { f: link('r') }, null],
  ['a file that became a link', { f: 'a' }, { f: 'r' }, { f: link('a') }, { f: 'r' }, null],
  ['an edit of a deleted file', { f: 'a' }, { f: 'r' }, {}, { f: 'r' }, null],
  ['the deletion of an edited file', { f: 'a' }, {}, { f: 'u' }, {}, null],
  ['a file added on both sides', {}, { f: 'R\n' }, { f: 'U\n' }, { f: 'R\n' }, { f: MARKED }],
  ['a folder in the way', {}, { f: 'r' }, { 'f/deep/mine': 'u' }, null, null],
  ['a file in the way', {}, { 'f/x': 'r' }, { f: 'u' }, null, null],
  ['a write through a link', {}, { 'f/x': 'r' }, { f: link('real'), 'real/y': 'u' }, null, null],
  ['a deletion through a link', { 'f/x': 'a' }, {}, { f: link('real'), 'real/x': 'a' }, null, null],
])('a conflict over %s', (_, before, after, folder, overwritten, marked) => {
  test.each([
    ['abort', null],
    ['skip', null],
    ['overwrite', overwritten],
    ['mark', marked],
  ])('under %s', async (mode, expected) => {
    const scene = rig.scene(folder);
    const changes = await rig.changesOf(before, { ...after, other: 'new' });
    const result = await scene.carry(changes, mode);
    expect(result.conflicts).toEqual(mode === 'overwrite' && expected ? [] : [changes[0].path]);
    expect(scene.read()).toEqual(mode === 'abort' ? folder : { ...(expected ?? folder), other: 'new' });
    expect(existsSync(scene.intent)).toBe(mode !== 'abort');
    if (!expected) return expect(paths(result.written)).toEqual(mode === 'abort' ? [] : ['other']);
    await undo(scene, result);
    expect(scene.read()).toEqual(folder);
  });
});

test('writes nothing outside the folder or in a git directory, even when told to overwrite', async () => {
  const scene = rig.scene({ '.git/config': 'mine' });
  const unsafe = [
    '../x',
    join(scene.home, 'x'),
    '.git/config',
    'a/.GIT/x',
    'a/.git',
    './x',
    'a//x',
    '',
    'x\0',
  ];
  // As `latin1` writes them, these are two dots.
  unsafe.push('\u012e\u012e/x', 'up/x');
  const incoming = { ...Object.fromEntries(unsafe.map((path) => [path, 'r'])), up: link('..') };
  const { conflicts } = await scene.carry(await rig.changesOf({}, incoming), 'overwrite');
  expect(conflicts).toEqual(unsafe.sort());
  expect(readTree(scene.home)).toEqual({
    'folder/.git/config': 'mine',
    'folder/up': link('..'),
    'intents/one': expect.anything(),
  });
});

test('leaves a special file alone', async () => {
  const scene = rig.scene({});
  execFileSync('mkfifo', [join(scene.folder, 'f')]);
  const result = await scene.carry(await rig.changesOf({ f: 'a' }, { f: 'r' }), 'overwrite');
  expect(result).toEqual({ written: [], conflicts: ['f'] });
  expect(statSync(join(scene.folder, 'f')).isFIFO()).toBe(true);
});

test("keeps a folder that would become a file while it holds a file of the user's", async () => {
  const scene = rig.scene({ 'd/a': '1', 'd/mine': 'u', 'e/hollow': EMPTY });
  const changes = await rig.changesOf({ 'd/a': '1' }, { d: 'r', e: 'r' });
  expect((await scene.carry(changes, 'overwrite')).conflicts).toEqual(['d']);
  expect(scene.read()).toEqual({ 'd/mine': 'u', e: 'r' });
});

test('removes neither the folder itself nor the one that it is told to keep', async () => {
  const tree = { 'packages/new/src/a': '1' };
  const changes = await rig.changesOf(tree, {});
  const [whole, part] = [rig.scene(tree), rig.scene(tree)];
  await whole.carry(changes);
  await part.carry(changes, 'abort', { keepFolder: 'packages/new' });
  expect([whole.read(), part.read()]).toEqual([{}, { 'packages/new': EMPTY }]);
});

test('replaces a file without writing into it', async () => {
  const scene = rig.scene({ f: '1' });
  linkSync(join(scene.folder, 'f'), join(scene.home, 'twin'));
  await scene.carry(await rig.changesOf({ f: '1' }, { f: '2' }));
  expect([scene.read(), readFileSync(join(scene.home, 'twin'), 'utf8')]).toEqual([{ f: '2' }, '1']);
});

unless(process.getuid() !== 0 && 'only root can give a file away.', test)(
  "keeps a file's owner",
  async () => {
    const scene = rig.scene({ f: '1' });
    chownSync(join(scene.folder, 'f'), 1234, 5678);
    await scene.carry(await rig.changesOf({ f: '1' }, { f: '2' }));
    expect(statSync(join(scene.folder, 'f'))).toMatchObject({ uid: 1234, gid: 5678, size: 1 });
  },
);

test('a dry run gives the same answer, and changes and records nothing', async () => {
  const folder = { a: lines('abcU'), b: 'u' };
  const scene = rig.scene(folder);
  const changes = await rig.changesOf({ a: lines('abcd'), b: '1' }, { a: lines('Rbcd'), b: '2' });
  const foreseen = await scene.carry(changes, 'skip', { dryRun: true });
  expect([scene.read(), existsSync(scene.intent)]).toEqual([folder, false]);
  expect([paths(foreseen.written), foreseen.conflicts]).toEqual([['a'], ['b']]);
  expect(await scene.carry(changes, 'skip')).toEqual(foreseen);
});

test("an overwritten file can be brought back after another run's snapshots are pruned", async () => {
  const scene = rig.scene({ f: 'only here' });
  const result = await scene.carry(await rig.changesOf({ f: '1' }, { f: '2' }), 'overwrite', {
    owner: 'one',
  });
  await rig.repo.release('another');
  await undo(scene, result);
  expect(scene.read()).toEqual({ f: 'only here' });
});

test('a finished operation gives its result again, whatever the user has done since', async () => {
  const scene = rig.scene({ f: '1' });
  const changes = await rig.changesOf({ f: '1' }, { f: '2' });
  const result = await scene.carry(changes);
  writeTree(scene.folder, { f: '1' });
  expect([await scene.carry(changes), scene.read()]).toEqual([result, { f: '1' }]);
});

test('puts everything back when the last file cannot be written, and names it', async () => {
  const folder = { a: file('1', 0o600), 'b/c': '2', 'b/hollow': EMPTY, d: '3', e: EMPTY };
  const scene = rig.scene(folder);
  const long = `z/${'z'.repeat(300)}/z`;
  const before = { a: '1', 'b/c': '2', d: '3' };
  const changes = await rig.changesOf(before, { a: 'r', b: 'r', 'd/x': 'r', 'e/x': 'r', [long]: 'r' });
  await expect(scene.carry(changes)).rejects.toMatchObject({
    name: 'FilesFailure',
    message: expect.stringMatching(/^Could not change z\/z+\/z in .*name too long.*No file was changed\.$/),
  });
  expect([scene.read(), existsSync(scene.intent)]).toEqual([folder, false]);
});

test('changes nothing when content is missing from the repository', async () => {
  const scene = rig.scene({ a: '1' });
  const lost = { path: 'b', before: null, after: { mode: '100644', oid: 'f'.repeat(40) } };
  const changes = [...(await rig.changesOf({ a: '1' }, {})), lost];
  await expect(scene.carry(changes)).rejects.toThrow(/saved content f+ is not in/);
  expect(scene.read()).toEqual({ a: '1' });
});
