// What takes a process of its own: a kill, a user who is not root, and a small disk.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { makeCopy } from '../../../src/workspace/copies/copy.js';
import { mountSmallDisk, withSmallDisk } from '../../support/small-disk.js';
import { drafted, sh, site } from './site.js';

const PROGRAM = `
  import { makeCopy, removeCopy } from './src/workspace/copies/copy.js';
  import { Repository } from './src/workspace/snapshots/repository.js';
  import { takeSnapshot } from './src/workspace/snapshots/snapshot.js';
  const [target, source, dir, given] = process.argv.slice(2);
  if (source) {
    const repo = await Repository.open(dir);
    const at = given ?? (await repo.locked(() => takeSnapshot(repo, source, { exclude: [] })));
    await makeCopy(repo, { source, target, at, exclude: [] });
  } else await removeCopy(target);
`;

const folder = mkdtempSync(join(tmpdir(), 'belay-copier-'));
const program = join(folder, 'copier.mjs');
beforeAll(async () => {
  const stdin = { contents: PROGRAM, resolveDir: process.cwd() };
  await build({ stdin, outfile: program, bundle: true, platform: 'node', format: 'esm' });
});
afterAll(() => rmSync(folder, { recursive: true }));

test('a kill leaves no copy, and the next call clears the draft away', async () => {
  const { user, repo, snapshot, place } = await site('repo user');
  const [target, at] = [place(), await snapshot()];
  await repo.locked(async () => {
    const child = spawn(process.execPath, [program, target, user, repo.dir, at]);
    const ended = once(child, 'exit');
    await drafted(target, 'first').finally(() => child.kill('SIGKILL'));
    await ended;
  });
  expect(existsSync(target)).toBe(false);
  await makeCopy(repo, { source: user, target, at, exclude: [] });
  expect(sh(target, 'git status --porcelain -b')).toBe('## main');
  expect(readdirSync(dirname(target))).toEqual(['.files.belay-notes', 'files']);
});

test('unreadable files fail no copy, and closed folders no removal', async () => {
  const { top, user, place } = await site(`
    repo user; cd user; mkdir closed fixed; touch closed/a fixed/b secret; chmod 0 closed secret; chmod 555 fixed .`);
  const isRoot = process.getuid?.() === 0;
  if (isRoot) sh(top, `chown -R 65534 .; chmod -R a+rX ${folder}`);
  // Node itself may lie where only root can run it, so it gives up root once it has started.
  const asNobody = isRoot ? ['--import', 'data:text/javascript,process.setuid(65534)'] : [];
  const run = (...args) => execFileSync(process.execPath, [...asNobody, program, ...args], { cwd: top });
  const target = place();
  run(target, user, join(top, 'other-snapshots'));
  expect(['first', 'fixed/b', 'secret'].map((path) => existsSync(join(target, path)))).toEqual([
    true,
    true,
    false,
  ]);
  run(target);
  expect(readdirSync(dirname(target))).toEqual([]);
});

withSmallDisk('on a small disk', () => {
  test('a copy that does not fit fails, and leaves nothing', async () => {
    const { user, repo } = await site('mkdir user; head -c 2000000 /dev/urandom > user/socket');
    const disk = await mountSmallDisk(1);
    try {
      const { stderr } = await disk.run([
        process.execPath,
        program,
        join(disk.path, 'files'),
        user,
        repo.dir,
      ]);
      expect(stderr).toMatch(/FilesFailure: .* could not be copied to .*: the disk is full/);
      expect((await disk.run(['ls', '-A', disk.path])).stdout).toBe('');
    } finally {
      await disk.remove();
    }
  });
});
