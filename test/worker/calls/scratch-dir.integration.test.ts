import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { runErrand } from '../../../dist/src/worker/files/errand.js';
import { inheritScratchDir, SCRATCH_DIR, scratchDirOf } from '../../../dist/src/worker/files/scratch-dir.js';
import { bash, fate, MODEL, use, within } from './within.js';

const output = (outcome) => outcome.output?.output ?? outcome.error?.message ?? outcome.message;

/** A run whose plan names its scratch folder, and a way to make its calls. */
async function runOf(rig, id = 'run') {
  const { grant } = await rig.run;
  await rig.store.run(id).write(grant, await rig.store.run('run').read(grant));
  const call = (action, fields) => rig.attempt(action, { run: { id, scratchDir: true }, ...fields });
  return { dir: await scratchDirOf(rig.deps, { id }), call };
}

for (const home of ['home', 'workspace/.home']) {
  within(
    `commands and file tools share the scratch folder, from a copy too, with the home in ${home}`,
    { home, sandbox: true, alone: true },
    async (rig) => {
      const { dir, call } = await runOf(rig);
      expect(existsSync(dir)).toBe(false);
      const inCopy = { ...MODEL, copy: { dir: rig.copy, root: rig.dir } };
      expect(fate(await call(use('write_file', { path: `${dir}/a`, content: 'one\n' }), inCopy))).toBe(
        'done',
      );
      expect(output(await call(bash('cat a; echo two >b', { cwd: dir }), inCopy))).toBe('one');
      expect(output(await call(`echo three >${dir}/c; cat ${dir}/b`, MODEL))).toBe('two');
      expect(output(await call(use('list_files', { path: dir }), MODEL))).toHaveLength(3);
      expect(readdirSync(dir)).toEqual(['a', 'b', 'c']);
      expect(fate(await call(`sh -c 'echo >${dir}/d'`, { readonly: true }))).not.toBe('done');
    },
  );
}

within('no other run reaches it, and a link in it opens nothing', { sandbox: true }, async (rig) => {
  const [own, other] = [await runOf(rig), await runOf(rig, 'other')];
  await own.call(`echo private >${own.dir}/a`);
  expect(output(await other.call(`cat ${own.dir}/a`))).toContain('No such file');
  expect(fate(await other.call(use('read_file', { path: `${own.dir}/a` })))).toBe('denied');
  symlinkSync(own.dir, join(other.dir, 'link'));
  expect(fate(await other.call(use('read_file', { path: `${other.dir}/link/a` })))).toBe('denied');
});

within('a run that does not name it has none', {}, async (rig) => {
  await rig.call('true');
  expect(existsSync(join(rig.deps.workDir, 'scratch'))).toBe(false);
});

within(
  "a fork begins with a copy of its parent's, and a prune removes only the run's own",
  {},
  async (rig) => {
    const parent = await runOf(rig);
    await parent.call(`echo parent >${parent.dir}/a`);
    await inheritScratchDir(rig.store.run('run'), rig.store.run('fork'));
    const fork = await runOf(rig, 'fork');
    await Promise.all(['b', 'c'].map((name) => fork.call(`cp ${fork.dir}/a ${fork.dir}/${name}`)));
    expect([readdirSync(parent.dir), readdirSync(fork.dir)]).toEqual([['a'], ['a', 'b', 'c']]);

    await inheritScratchDir(rig.store.run('run'), rig.store.run('late'));
    const { name } = await SCRATCH_DIR.read(rig.store.run('run'));
    expect(await runErrand(rig.deps, { do: 'drop_scratch', name })).toBeGreaterThan(0);
    expect(readdirSync(join(rig.deps.workDir, 'scratch'))).toHaveLength(1);
    expect(readFileSync(join(fork.dir, 'a'), 'utf8')).toBe('parent\n');
    const late = await runOf(rig, 'late');
    expect(output(await late.call(`ls ${late.dir} | wc -l`))).toBe('0');
  },
);

within('a worker with another work directory refuses only the calls that name it', {}, async (rig) => {
  const { dir, call } = await runOf(rig);
  mkdirSync((rig.deps.workDir = join(rig.home, 'other')));
  expect(await scratchDirOf(rig.deps, { id: 'run' })).toBe(dir);
  expect(output(await call(`touch ${dir}/a`))).toContain('must share BELAY_WORK_DIR');
  expect(fate(await call('touch a'))).toBe('done');
});
