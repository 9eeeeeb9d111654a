import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { compare, interleave, range } from '../measure.js';

const FILES_PER_FOLDER = 50;
const run = promisify(execFile);

/** A packed repository of small files, with one uncommitted edit. */
async function makeRepository(root, files) {
  for (const index of range(files)) {
    const number = Math.floor(index / FILES_PER_FOLDER);
    const folder = join(root, `part-${number % 20}`, `folder-${number}`);
    if (index % FILES_PER_FOLDER === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file-${index}.js`), `export const value = ${index};\n`.repeat(40));
  }
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null' };
  const settings = [
    'user.name=bench',
    'user.email=bench@example.com',
    'gc.auto=0',
    'core.bigFileThreshold=1',
  ];
  const git = (...args) =>
    run('git', [...settings.flatMap((one) => ['-c', one]), ...args], { cwd: root, env });
  await git('init', '--quiet');
  for (const part of range(20)) await git('add', `part-${part}`);
  await git('commit', '--quiet', '--message=files');
  await git('gc', '--quiet');
  writeFileSync(join(root, 'part-0/folder-0/file-0.js'), 'edited\n');
}

async function copy({ site, quick }) {
  const { makeCopy, removeCopy } = await site.load('src/workspace/copies/copy.js');
  const { Repository } = await site.load('src/workspace/snapshots/repository.js');
  const { takeSnapshot } = await site.load('src/workspace/snapshots/snapshot.js');
  const [source, copies] = [site.folder('source'), site.folder('copies')];
  for (const folder of [source, copies]) site.defer(() => removeCopy(folder));
  const files = quick ? 2000 : 50_000;
  await makeRepository(source, files);
  const repo = await Repository.open(site.folder('snapshots'));
  const at = await repo.locked(() => takeSnapshot(repo, source, { exclude: [] }));
  await run('sync');

  let count = 0;
  const [ours, theirs] = [`a private copy, ${files} files`, 'cp -a --reflink=auto'];
  const sides = {
    [theirs]: () => run('cp', ['-a', '--reflink=auto', source, join(copies, `${count++}`)]),
    [ours]: () => makeCopy(repo, { source, target: join(copies, `${count++}`, 'files'), at, exclude: [] }),
  };
  compare(await interleave(sides, { rounds: 3 }), ours, theirs, 1.2);
}

export const rows = { copy };
