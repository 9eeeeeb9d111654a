import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { withLock } from '../../../src/workspace/snapshots/lock.js';
import { Repository } from '../../../src/workspace/snapshots/repository.js';
import { inProcess, makeRig } from './snapshot-rig.js';

test('processes that open it at once take turns, as do the callers in each', async () => {
  const { base, folder, sh } = await makeRig('printf 0 > count');
  const script = `const fs = require('fs/promises'), file = folder + '/count';
    await Promise.all(Array.from({ length: 20 }, () => repo.locked(async () => {
      await fs.writeFile(file, String(Number(await fs.readFile(file)) + 1));
    })));`;
  const place = { repo: { dir: join(base, 'new/repo') }, folder };
  await Promise.all([1, 2, 3].map(async () => text((await inProcess(place, script)).stdout)));
  expect(sh('cat count')).toBe('60');
});

test('work that fails gives the lock up', async () => {
  const { repo } = await makeRig();
  await expect(repo.locked(() => Promise.reject(new Error('no')))).rejects.toThrow('no');
  expect(await repo.locked(async () => 'next')).toBe('next');
});

test('a holder in another container is succeeded only when it has fallen silent', async () => {
  const lock = join((await makeRig()).base, 'lock');
  mkdirSync(lock);
  const beat = () =>
    writeFileSync(join(lock, 'other'), JSON.stringify({ pid: 1, start: '1', space: 'elsewhere' }));
  beat();
  let beats = 0;
  const heartbeat = setInterval(() => (++beats < 50 ? beat() : clearInterval(heartbeat)), 10);
  expect(await withLock(lock, async () => beats, 200)).toBe(50);
});

test('a kill during a snapshot leaves nothing that blocks or spoils the next', async () => {
  const rig = await makeRig('for n in {1..30}; do echo 0 > $n; done');
  for (const delayMs of [0, 15, 40, 90]) {
    const child = await inProcess(
      rig,
      `await repo.locked(async () => { console.log('holding'); for (;;) {
      for (let n = 1; n <= 30; n++) require('fs').writeFileSync(folder + '/' + n, String(Math.random()));
      await takeSnapshot(repo, folder, { exclude: [] }); } });`,
    );
    await once(child.stdout, 'data');
    await sleep(delayMs);
    child.kill('SIGKILL');
    const id = await rig.repo.locked(() => rig.take());
    rig.sh(`cp -a . ../${delayMs}`);
    expect(id).toBe(await rig.take([], join(rig.base, String(delayMs))));
    await rig.repo.git(['rev-list', '--objects', id]);
  }
});

test.each([': > $index', 'printf %0200d 0 > $index', 'rm $index', ': > $dir/state.json'])(
  'what a power cut has torn is made anew: %s',
  async (damage) => {
    const { repo, folder, sh, take } = await makeRig('echo one > a');
    const id = await take();
    sh(`dir=${repo.dirFor(folder)}; index=$(echo $dir/index-*); ${damage}`);
    expect(await take()).toBe(id);
  },
);

test('release frees what only that owner needs, and everything after the last', async () => {
  const { repo, folder, sh, take, content, held } = await makeRig('for n in {1..250}; do echo $n > $n; done');
  writeFileSync(join(folder, 'packed'), randomBytes(100_000));
  await repo.keep('run/1', await take());
  writeFileSync(join(folder, 'packed'), randomBytes(100_000));
  await repo.keep('run/1', await take());
  sh('rm packed');
  const [kept, blob] = [await take(), await repo.writeBlob('saved')];
  await repo.keep('../run 2', kept, blob);
  sh('echo latest > 1');
  const latest = await take();

  expect(await repo.release('run/1')).toBeGreaterThan(200_000);
  expect(await repo.release('nobody')).toBe(0);
  for (const id of [kept, latest]) await repo.git(['rev-list', '--objects', id]);
  expect([await content(kept, '1'), (await repo.readBlob(blob)).toString()]).toEqual(['1\n', 'saved']);
  expect(await take()).toBe(latest);

  await repo.release('../run 2');
  expect(sh(`find ${repo.dir}/objects -type f`)).toBe('');
  expect(readdirSync(join(repo.dir, 'folders'))).toEqual([]);
  expect(await held(await take())).toHaveLength(250);
});

test('a pack takes blobs to another repository, and a broken stream stores nothing', async () => {
  const { repo, base } = await makeRig();
  const oids = [await repo.writeBlob('text'), await repo.writeBlob(Readable.from(['in ', 'parts']))];
  const other = await Repository.open(join(base, 'other'));
  await other.loadPack(Readable.from([await repo.packOf(oids)]));
  await other.loadPack(await repo.packOf([]));
  expect((await Promise.all(oids.map((oid) => other.readBlob(oid)))).map(String)).toEqual([
    'text',
    'in parts',
  ]);
  async function* broken() {
    yield 'half';
    throw new Error('cut off');
  }
  await expect(repo.writeBlob(Readable.from(broken()))).rejects.toThrow('cut off');
});
