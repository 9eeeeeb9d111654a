import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { diffLooseTrees, packLooseBlobs } from '../../../src/workspace/snapshots/loose.js';
import { Repository } from '../../../src/workspace/snapshots/repository.js';
import { readSnapshot } from '../../../src/workspace/snapshots/snapshot.js';
import { makeRig } from './snapshot-rig.js';

const NONE = { mode: '000000', oid: '0'.repeat(40) };

test('loose trees differ as git says that they do, in its order', async () => {
  const { repo, sh, take } = await makeRig(
    'mkdir -p a/b same gone/deep; touch a/b/c a.b a0 was-file same/x gone/deep/y run "with space"; ln -s a link',
  );
  const treeNow = async () => (await readSnapshot(repo, await take())).tree;
  const from = await treeNow();
  sh(`rm -r a/b was-file gone link; mkdir -p was-file/in; chmod +x run
    for f in a/b a.b a0 was-file/in/z link "with space" $'\\xff\\n'; do echo new > "$f"; done`);
  const to = await treeNow();
  for (const trees of [
    [from, to],
    [to, from],
  ]) {
    const rows = diffLooseTrees(repo.dir, ...trees).map(
      ({ path, was = NONE, is = NONE }) => `:${was.mode} ${is.mode} ${was.oid} ${is.oid}\0${path}\0`,
    );
    const gits = (await repo.git(['diff-tree', '-r', '-z', ...trees])).toString('latin1');
    expect(rows).toHaveLength(11);
    expect(rows.join('')).toBe(gits.replace(/ [ADMT]\0/g, '\0'));
  }
});

test('changes in many folders are left to git', async () => {
  const { repo, sh, take, changed } = await makeRig();
  const first = await take();
  sh('mkdir $(seq 70); touch $(seq -f %g/file 70)');
  const snapshots = [first, await take()];
  const trees = await Promise.all(snapshots.map(async (id) => (await readSnapshot(repo, id)).tree));
  expect(diffLooseTrees(repo.dir, ...trees)).toBeUndefined();
  expect(await changed(...snapshots)).toHaveLength(70);
});

test('git reads a pack of small loose blobs, and is left to pack any other', async () => {
  const { repo, base } = await makeRig();
  const contents = [0, 15, 16, 2047, 2048, 100_000].map((bytes) => randomBytes(bytes));
  const oids = await Promise.all(contents.map((content) => repo.writeBlob(content)));
  const other = await Repository.open(join(base, 'other'));
  await other.loadPack(packLooseBlobs(repo.dir, [...oids, oids[0]]));
  for (const [index, oid] of oids.entries())
    expect((await other.readBlob(oid)).equals(contents[index])).toBe(true);
  const large = await repo.writeBlob(Buffer.alloc(1e6));
  expect([packLooseBlobs(repo.dir, [large]), packLooseBlobs(other.dir, oids)]).toEqual([
    undefined,
    undefined,
  ]);
});
