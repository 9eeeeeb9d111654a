import { blobsOf } from '../../../src/workspace/snapshots/change.js';
import { compose } from '../../../src/workspace/snapshots/merge.js';
import { lines, openRig } from './carry-rig.js';

let rig;
beforeAll(async () => (rig = await openRig()));
afterAll(() => rig.remove());

const none = undefined;

async function history(calls, path = 'f') {
  const changes = [];
  for (const [before, after] of calls)
    changes.push({ path, before: await rig.versionOf(before), after: await rig.versionOf(after) });
  return changes;
}

test('gives one sorted change for each path, without those that came to nothing, and loads no blob', async () => {
  const changes = [
    ...(await history([['1', '2']], 'b')),
    ...(await history([[none, 'x']], 'scratch')),
    ...(await history([['old', none]], 'a')),
    ...(await history([['2', '3']], 'b')),
    ...(await history([['x', none]], 'scratch')),
  ];
  const composed = await compose(rig.repo, changes, () => Promise.reject(new Error('Nothing is needed.')));
  expect(composed).toEqual(await rig.changesOf({ a: 'old', b: '1' }, { b: '3' }));
});

const executable = (text) => ({ text, bits: 0o755 });

// prettier-ignore
test.each([
  ['other lines', [[lines('abcdefg'), lines('Abcdefg')], [lines('AbcUefg'), lines('AbcUefG')]], lines('abcUefg'), false],
  ['two edits', [[lines('abcdefg'), lines('Abcdefg')], [lines('AbUdefg'), lines('AbUdefG')], [lines('AbUdVfG'), lines('XbUdVfG')]], lines('abUdVfg'), false],
  ['a mode', [['1', '2'], [executable('2'), executable('3')]], executable('1'), false],
  ['a change taken back', [['\u00001', '\u00002'], ['\u00001', '\u00003']], '\u00001', false],
  ['the same line, and another', [[lines('abcdefg'), lines('Abcdefg')], [lines('UbcVefg'), lines('UbcVefG')]], lines('abcVefg'), true],
  ['a binary file', [['\u00001', '\u00002'], ['\u0000U', '\u00003']], '\u00001', true],
  ['a file that the run added', [[none, lines('abc')], [lines('abU'), lines('AbU')]], none, true],
  ['a file that the run added and deleted', [[none, 'R'], ['U', none]], 'U', true],
  ['a deletion', [['1', '2'], [none, '3']], none, true],
  ['a file made anew', [['1', none], ['U', '3']], 'U', true],
])("leaves out the user's edit between two calls: %s", async (_, calls, before, collided) => {
  const [expected] = await history([[before, calls.at(-1)[1]]]);
  expect(await compose(rig.repo, await history(calls), async () => {})).toEqual([
    collided ? { ...expected, collided } : expected,
  ]);
});

test('asks once for the blobs that it reads, in a repository that has none', async () => {
  const calls = [
    [lines('abcde'), lines('Abcde')],
    [lines('AbcdU'), lines('XbcdU')],
  ];
  const changes = [...(await history(calls, 'a')), ...(await history(calls, 'b'))];
  const bare = await openRig();
  const asked = [];
  const composed = await compose(bare.repo, changes, async (oids) => {
    asked.push(oids);
    for (const oid of oids) await bare.repo.writeBlob(await rig.repo.readBlob(oid));
  });
  expect(asked).toEqual([blobsOf(changes).slice(0, 3)]);
  expect(String(await bare.repo.readBlob(composed[1].before.oid))).toBe(lines('abcdU'));
  bare.remove();
});
