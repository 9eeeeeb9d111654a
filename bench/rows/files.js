import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { compare, interleave, median, megabytes, range, show, timed } from '../measure.js';

const MOST_GROWTH_BYTES = 10e6;
const MERGED_FILES = 150;
const run = promisify(execFile);

/** Fifty files to a folder, and twenty folders to a package. */
const nameOf = (n) => `packages/p${Math.floor(n / 1000)}/m${Math.floor(n / 50) % 20}/file${n}.js`;

async function makeProject(folder, files) {
  for (const n of range(files)) {
    const file = join(folder, nameOf(n));
    if (n % 50 === 0) mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `export const value${n} = ${n};\n`.repeat(40));
  }
  mkdirSync(join(folder, 'node_modules'));
  writeFileSync(join(folder, 'node_modules', 'index.js'), '');
  writeFileSync(join(folder, '.gitignore'), 'node_modules\n');
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };
  const settings = ['-c', 'user.name=Bench', '-c', 'user.email=bench@example.com', '-c', 'gc.auto=0'];
  const git = (...args) => run('git', [...settings, ...args], { cwd: folder, env });
  // Git reads a file again and again while it is no older than the index.
  await sleep(1000);
  await git('init', '--quiet');
  await git('add', '--all');
  await git('commit', '--quiet', '--message=Begin');
  return git;
}

/** The blocks that it takes, which for small files is far more than their sizes. */
async function diskBytes(folder) {
  return 1024 * parseInt((await run('du', ['-sk', folder])).stdout);
}

async function snapshots({ site, quick }) {
  const { Repository } = await site.load('src/workspace/snapshots/repository.js');
  const { changesBetween, takeSnapshot } = await site.load('src/workspace/snapshots/snapshot.js');
  const [files, edits] = quick ? [5000, 20] : [50_000, 200];
  const folder = site.folder('project');
  const git = await makeProject(folder, files);
  const repo = await Repository.open(site.folder('snapshots'));
  const take = () =>
    repo.locked(async () => {
      const id = await takeSnapshot(repo, folder, { exclude: [] });
      await repo.keep('bench', id);
      return id;
    });
  let edited = 0;
  const edit = () => appendFileSync(join(folder, nameOf((++edited * 7919) % files)), '// An edit.\n');

  const first = await timed([], take);
  show(`first snapshot of ${files} files`, first, megabytes(await diskBytes(repo.dir)));
  const sides = {
    'git status': () => git('status', '--porcelain'),
    'one file changed': () => (edit(), take()),
    'nothing changed': take,
  };
  compare(await interleave(sides, { rounds: 9 }), 'one file changed', 'git status', 3);

  const before = await diskBytes(repo.dir);
  const { value: last, ...times } = await timed([], async () => {
    for (let left = edits; left > 1; left--) await sides['one file changed']();
    return sides['one file changed']();
  });
  assert.equal((await changesBetween(repo, first.value, last)).length, edited);
  const added = (await diskBytes(repo.dir)) - before;
  const verdict = added < MOST_GROWTH_BYTES ? 'met' : 'missed';
  show(`${edits} snapshots of small edits`, times, `add ${megabytes(added)} (target 10 MB: ${verdict})`);
}

/** What a worker does for the merge of a step's copy, to the removal of that copy. */
async function merge({ site, quick }) {
  const { fileStore } = await site.load('src/platform/store/file-store.js');
  const { workingDir } = await site.load('src/worker/files/copies.js');
  const { makeFilesCall } = await site.load('src/worker/files/files-call.js');
  const { siteOf } = await site.load('src/worker/files/site.js');
  const workspace = site.folder('project');
  await makeProject(workspace, 1000);
  const store = fileStore(site.folder('store'));
  const deps = { store, workDir: site.folder('work'), excluded: () => [], hasWorkspace: () => true };
  const context = { id: 'bench', workspace, files: { snapshots: 'wanted' } };
  const samples = [];
  for (const round of range(quick ? 1 : 5)) {
    const copy = { name: `copy ${round}` };
    const dir = await workingDir(await siteOf(deps, context), copy);
    for (const n of range(MERGED_FILES)) appendFileSync(join(dir, nameOf(6 * n + round)), '// An edit.\n');
    const call = { do: 'merge', run: context, position: `files/${round}`, step: 'a', copy };
    samples.push(await timed([], () => makeFilesCall(deps, call)));
    assert.equal(samples.at(-1).value.traces.changed[0].count, MERGED_FILES);
  }
  const [wallMs, cpuMs] = ['wallMs', 'cpuMs'].map((key) => median(samples.map((sample) => sample[key])));
  show(`merge of ${MERGED_FILES} changed files`, { wallMs, cpuMs });
}

export const rows = { snapshots, merge };
