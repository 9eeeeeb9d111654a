import { join } from 'node:path';
import { reversed } from '../../../src/workspace/snapshots/change.js';
import { patchOf, statsOf } from '../../../src/workspace/snapshots/patch.js';
import { changesBetween } from '../../../src/workspace/snapshots/snapshot.js';
import { makeRig } from './snapshot-rig.js';

test('git apply turns the files before into the files after', async () => {
  const { repo, base, sh, take } =
    await makeRig(`mkdir folder; echo old | tee file folder/x gone to-link run > $'odd\\n\\xff "name'
    printf '\\0\\1' > binary; printf 'a\\r\\nb' > crlf; ln -s file link; cp -a . ../copy`);
  const before = await take();
  sh(`rm -r file folder gone to-link; mkdir file; echo new | tee -- file/x folder -dash odd* > 'with space'; touch empty
    printf '\\0\\2' > binary; printf 'a\\r\\n\\xff' > crlf; ln -sfn folder link; ln -s run to-link; chmod +x run`);
  const after = await take();
  sh('cd ../copy; git apply', await patchOf(repo, await changesBetween(repo, before, after)));
  expect(await take([], join(base, 'copy'))).toBe(after);
});

test('stats come in the order of the changes, and no attribute hides a text', async () => {
  const { repo, sh, take } = await makeRig('seq 3 > text; touch run');
  const before = await take();
  sh(`echo '* -diff' > .gitattributes; seq 2 5 > text; printf '\\0' > binary; chmod +x run`);
  const changes = await changesBetween(repo, before, await take());
  const [, binary, run, text] = changes;
  expect(await statsOf(repo, [text, binary, run, reversed(text)])).toEqual([
    { added: 2, removed: 1, binary: false },
    { added: 0, removed: 0, binary: true },
    { added: 0, removed: 0, binary: false },
    { added: 1, removed: 2, binary: false },
  ]);
  expect((await patchOf(repo, changes)).toString()).toContain('+4\n+5\n');
  expect([await statsOf(repo, []), (await patchOf(repo, [])).length]).toEqual([[], 0]);
});
