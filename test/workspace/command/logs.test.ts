import {
  appendFileSync,
  existsSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileStore } from '../../../src/platform/store/file-store.js';
import { logReader, logTail, spooledLogs } from '../../../src/workspace/command/logs.js';
import { addNote, takeNotes } from '../../../src/workspace/command/notes.js';
import { sharedLogs, shareLogs } from '../../../src/workspace/command/shared-logs.js';
import { Spool } from '../../../src/workspace/command/spool.js';
import { eventually } from '../../support/eventually.js';

let root, spool, bucket, folder;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'belay-logs-'));
  spool = new Spool(join(root, 'spool'));
  bucket = fileStore(join(root, 'store')).run('run');
  folder = spool.folder('run', 'step', 'key.0');
  spool.make(folder);
  symlinkSync('1 1 1 1', join(folder, 'claim'));
});
afterEach(() => rmSync(root, { recursive: true }));

const print = (stream, text) => appendFileSync(join(folder, stream), text);

async function textOf(read) {
  const pieces = [];
  for await (const { bytes } of read()) pieces.push(bytes);
  return Buffer.concat(pieces).toString();
}

describe.each([
  ['the spool', () => spooledLogs(spool, 'run', 'step')],
  ['the store', () => sharedLogs(bucket, 'step')],
])('a log in %s', (_place, source) => {
  const copy = () => shareLogs(bucket, 'step', folder, Promise.resolve());

  test('has its two streams in the order in which they grew', async () => {
    const about = { position: 'step/1/work', role: 'work', command: 'make', cwd: '/' };
    addNote(folder, about);
    const turns = () => readFileSync(join(folder, 'notes'), 'utf8').split('"stream"').length - 1;
    async function command() {
      await null;
      print('out', 'one\n');
      for (const [index, [stream, text]] of [
        ['err', 'two\n'],
        ['out', 'three\n'],
        ['err', 'four\n'],
      ].entries()) {
        print(stream, text);
        await eventually('the turn to be noted', () => turns() > index);
      }
      return { status: 3, why: 'ended' };
    }
    await shareLogs(bucket, 'step', folder, takeNotes(folder, command()));
    expect(await textOf(logReader(source()))).toBe('one\ntwo\nthree\nfour\n');
    const [log] = await source()();
    expect(await logTail(log, 13)).toMatchObject({
      about,
      ending: { status: 3 },
      bytes: 19,
      skippedBytes: 8,
    });
    expect((await logTail(log, 13)).pieces.map(({ text }) => text).join('')).toBe('three\nfour\n');
  });

  test('keeps an error behind a burst whose end reached its file later', async () => {
    const burst = 'line\n'.repeat(20_000);
    print('err', 'failed\n');
    print('out', burst);
    utimesSync(join(folder, 'err'), 1000, 1000);
    utimesSync(join(folder, 'out'), 1000, 1000.02);
    const ended = Promise.resolve({ status: 1, why: 'ended' });
    await shareLogs(bucket, 'step', folder, takeNotes(folder, ended));
    expect(await textOf(logReader(source()))).toBe(`${burst}failed\n`);
  });

  test('has no line or character torn by the other stream', async () => {
    const bytes = Buffer.from('one\ncafé\n');
    const notes = () => existsSync(join(folder, 'notes')) && readFileSync(join(folder, 'notes'), 'utf8');
    async function command() {
      await null;
      print('out', bytes.subarray(0, -2));
      print('err', 'two\n');
      await eventually('the turn to be noted', notes);
      print('out', bytes.subarray(-2));
      return { status: 0, why: 'ended' };
    }
    await shareLogs(bucket, 'step', folder, takeNotes(folder, command()));
    expect(await textOf(logReader(source()))).toBe('one\ntwo\ncafé\n');
  });

  test('with no notes, or a broken one, has standard output first, and a reader gets each byte once', async () => {
    const read = logReader(source());
    print('err', 'warning\n');
    print('out', 'one\n');
    await copy();
    expect(await textOf(read)).toBe('one\nwarning\n');
    print('notes', '{"stream":"err","si');
    print('out', 'two\n');
    await copy();
    expect(await textOf(read)).toBe('two\n');
  });
});
