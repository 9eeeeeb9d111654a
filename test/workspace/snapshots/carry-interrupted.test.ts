import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { forgetCalls, readList, writeList } from '../../../src/worker/files/call-list.js';
import { intentOf } from '../../../src/worker/files/site.js';
import { mountSmallDisk, withSmallDisk } from '../../support/small-disk.js';
import { lines, openRig } from './carry-rig.js';

const BEFORE = { a: lines('abcdefg'), 'b/c': '1', d: '2', 'gone/e': '3', z: lines('abcdefg') };
const AFTER = { a: lines('Rbcdefg'), b: '4', 'd/x': '5', z: lines('Rbcdefg') };

const KILL_EVERY = Number(process.env.CARRY_KILL_EVERY ?? 4);

let rig, child, changes, whole;

beforeAll(async () => {
  rig = await openRig();
  child = join(rig.root, 'child.mjs');
  const entryPoints = [fileURLToPath(new URL('carry-child.ts', import.meta.url))];
  buildSync({ entryPoints, outfile: child, bundle: true, platform: 'node', format: 'esm' });
  changes = await rig.changesOf(BEFORE, AFTER);
  whole = inChild(rig.scene(BEFORE), {});
});
afterAll(() => rig.remove());

function jobOf({ folder, intent }, { onConflict = 'abort', ...job }) {
  return JSON.stringify({ repo: rig.repo.dir, folder, changes, options: { onConflict, intent }, ...job });
}

function inChild(scene, job) {
  const { stdout, stderr, signal } = spawnSync(process.execPath, [child, jobOf(scene, job)]);
  expect([String(stderr), signal]).toEqual(['', job.killAt ? 'SIGKILL' : null]);
  return signal ? undefined : JSON.parse(String(stdout));
}

const numberOf = (call, calls = whole.calls) => calls.indexOf(call) + 1;

function killedAfter(call) {
  const scene = rig.scene(BEFORE);
  inChild(scene, { killAt: numberOf(call) });
  return scene;
}

test('a second call finishes what a kill interrupted', async () => {
  expect(whole.outcome.written).toHaveLength(7);
  expect(whole.calls.length).toBeGreaterThan(20);
  for (const [index, call] of whole.calls.entries()) {
    if (index % KILL_EVERY !== 0) continue;
    const scene = rig.scene(BEFORE);
    inChild(scene, { killAt: index + 1 });
    expect([call, await scene.carry(changes), scene.read()]).toEqual([call, whole.outcome, AFTER]);
  }
});

test('a prune finishes a write that a kill interrupted, and begins none', async () => {
  const site = { repo: rig.repo, deps: { workDir: join(rig.root, 'work') }, owner: 'pruned' };
  const calls = join(rig.root, 'calls.json');
  const carrying = { changes, onConflict: 'abort', keepFolder: '' };
  const untouched = rig.scene(BEFORE);
  const intent = intentOf(site, 'begun');
  mkdirSync(dirname(intent), { recursive: true });
  const killed = { ...rig.scene(BEFORE), intent };
  inChild(killed, { killAt: numberOf('renameSync a') });
  for (const [name, { folder }] of Object.entries({ begun: killed, untouched })) {
    const call = {
      run: 'r',
      owner: site.owner,
      name,
      step: null,
      by: 'apply',
      untilMs: 0,
      changes: [],
      carrying,
    };
    await writeList(calls, { atMs: 0, open: [call] });
    await forgetCalls(site, { dir: folder, calls });
    expect(readList(calls).open).toEqual([]);
  }
  expect([killed.read(), untouched.read()]).toEqual([AFTER, BEFORE]);
});

test('edits made after a kill are kept, in a written file and in one still to be written', async () => {
  const scene = killedAfter('renameSync a');
  scene.write({ a: lines('Ubcdefg'), z: lines('abcdefU') });
  const { written, conflicts } = await scene.carry(changes);
  expect(scene.read()).toEqual({ ...AFTER, a: lines('Ubcdefg'), z: lines('RbcdefU') });
  expect(conflicts).toEqual([]);
  expect(written[0]).toEqual(whole.outcome.written[0]);
  expect(written.at(-1)).toEqual((await rig.changesOf({ z: lines('abcdefU') }, { z: lines('RbcdefU') }))[0]);
});

test('a file whose write was begun but not made is merged again', async () => {
  const scene = rig.scene(BEFORE);
  inChild(scene, { killAt: numberOf('renameSync a') - 1 });
  scene.write({ a: lines('abcdefU') });
  await scene.carry(changes);
  expect(scene.read()).toEqual({ ...AFTER, a: lines('RbcdefU') });
});

test('a colliding edit after a kill rolls the rest back, and every edit stays', async () => {
  const scene = killedAfter('renameSync d/x');
  scene.write({ a: lines('RbcdefU'), z: lines('Ubcdefg') });
  expect(await scene.carry(changes)).toEqual({ written: [], conflicts: ['z'] });
  expect(scene.read()).toEqual({ ...BEFORE, a: lines('abcdefU'), z: lines('Ubcdefg') });
  expect(existsSync(scene.intent)).toBe(false);
});

test('a rollback does not take back what the user did, though the changes do the same', async () => {
  const scene = killedAfter('unlinkSync b/c');
  scene.write({ a: AFTER.a, z: 'U' });
  rmSync(join(scene.folder, 'd'));
  await scene.carry(changes);
  expect(scene.read()).toEqual({ a: AFTER.a, 'b/c': '1', 'gone/e': '3', z: 'U' });
});

test('a rollback that is killed is finished too', async () => {
  const collided = () => {
    const scene = killedAfter('renameSync d/x');
    scene.write({ z: 'U' });
    return scene;
  };
  const { calls } = inChild(collided(), {});
  for (const call of ['unlinkSync d/x', 'mkdirSync b']) {
    const scene = collided();
    inChild(scene, { killAt: numberOf(call, calls) });
    expect(await scene.carry(changes)).toEqual({ written: [], conflicts: ['z'] });
    expect(scene.read()).toEqual({ ...BEFORE, z: 'U' });
  }
});

test('markers are written once, and are still reported after a kill', async () => {
  const tree = { ...BEFORE, a: lines('Ubcdefg') };
  const uninterrupted = rig.scene(tree);
  const { outcome, calls } = inChild(uninterrupted, { onConflict: 'mark' });
  const scene = rig.scene(tree);
  inChild(scene, { onConflict: 'mark', killAt: numberOf('renameSync a', calls) });
  expect(outcome.conflicts).toEqual(['a']);
  expect([await scene.carry(changes, 'mark'), scene.read()]).toEqual([outcome, uninterrupted.read()]);
});

test.each([
  ['while other files are written', 'renameSync a', 0, lines('abcdefU'), { ...AFTER, z: lines('RbcdefU') }],
  ['at the last moment', 'renameSync z', -1, lines('abcdefUV'), { ...AFTER, z: lines('RbcdefUV') }],
  ['that collides', 'renameSync z', -1, 'U', { ...BEFORE, z: 'U' }],
])('a save %s is not lost', (_, call, offset, text, expected) => {
  const scene = rig.scene(BEFORE);
  inChild(scene, { save: { at: numberOf(call) + offset, path: 'z', text } });
  expect(scene.read()).toEqual(expected);
});

test('a read-only folder puts back what was already deleted', () => {
  const scene = rig.scene(BEFORE);
  // No folder is read-only to root.
  const uid = process.getuid() === 0 ? 65534 : undefined;
  if (uid) execFileSync('chown', ['-R', String(uid), rig.root]);
  chmodSync(join(scene.folder, 'gone'), 0o555);
  const { outcome } = inChild(scene, { uid });
  chmodSync(join(scene.folder, 'gone'), 0o755);
  if (uid) execFileSync('chown', ['-R', '0', rig.root]);
  expect(outcome.error).toBe(
    `FilesFailure: Could not change gone/e in ${scene.folder}: permission denied (EACCES). No file was changed.`,
  );
  expect(scene.read()).toEqual(BEFORE);
});

withSmallDisk('on a disk that fills up', () => {
  test('no file is changed, and no draft is left', async () => {
    const disk = await mountSmallDisk(1);
    try {
      const scene = rig.scene(BEFORE);
      await disk.run(['cp', '-a', `${scene.folder}/.`, disk.path]);
      const tooLarge = await rig.changesOf(BEFORE, { ...AFTER, large: 'x'.repeat(2 ** 21) });
      const job = jobOf({ ...scene, folder: disk.path }, { changes: tooLarge });
      const { stdout } = await disk.run([process.execPath, child, job]);
      expect(JSON.parse(stdout).outcome.error).toMatch(/Could not change large in .*: the disk is full\./);
      expect(await disk.run(['diff', '-r', scene.folder, disk.path])).toMatchObject({ code: 0, stdout: '' });
    } finally {
      await disk.remove();
    }
  });
});
