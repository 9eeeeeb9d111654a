import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../../support/eventually.js';
import { bash, story } from '../../support/runs.js';
import { withSandbox } from '../../support/sandbox.js';
import { agent, overwrite } from '../agent/stage.js';
import { inRepository, lines, openGate, run } from './scene.js';

export function ownFolderCases(stage) {
  const flow = (...steps) => ({ plan: { snapshots: true, steps } });
  const until = (name) => `while [ ! -e ${name} ]; do sleep 0.05; done`;

  withSandbox(test)(
    'uncommitted work that a model throws away is asked about, listed and restorable',
    async () => {
      const scene = inRepository(stage, 'botch', [
        overwrite('a.txt', 'oops\n'),
        run('git checkout -- .'),
        'Recovered.',
      ]);
      scene.put('a.txt', lines({ 1: 'mine' }));
      scene.put('b.txt', lines({ 2: 'mine too' }));
      await scene.start({ steps: [agent('a')] });
      expect(openGate(await scene.settled())).toMatchObject({
        kind: 'tool',
        message: expect.stringContaining('b.txt'),
      });
      const ended = await scene.decide('approve');
      expect(ended).toMatchObject({ status: 'completed', files: { touched: ['a.txt', 'b.txt'] } });
      expect([scene.read('b.txt'), await scene.changed()]).toEqual([
        lines(),
        ['modified a.txt', 'modified b.txt'],
      ]);

      expect(await stage.client.restore('botch', {})).toMatchObject({
        restored: ['a.txt', 'b.txt'],
        conflicts: [],
      });
      expect([scene.read('a.txt'), scene.read('b.txt')]).toEqual([
        lines({ 1: 'mine' }),
        lines({ 2: 'mine too' }),
      ]);
      expect((await story(stage.client, 'botch')).at(-1)).toMatchObject({
        type: 'run.restored',
        by: expect.any(String),
      });
      await stage.client.restore('botch', { undo: true });
      expect(scene.read('b.txt')).toBe(lines());
      expect(await stage.client.get('botch')).toMatchObject({
        status: 'completed',
        files: { restored: false },
        interventions: [{ type: 'restore' }, { type: 'undo_restore' }],
      });
    },
  );

  withSandbox(test)('a model may take back its own edit of a clean file unasked', async () => {
    const scene = inRepository(stage, 'own', [
      overwrite('a.txt', 'oops\n'),
      run('git checkout -- a.txt'),
      'Done.',
    ]);
    scene.put('b.txt', 'mine\n');
    await scene.start({ steps: [agent('a')] });
    expect(await scene.settled()).toMatchObject({ status: 'completed', gates: [] });
    expect(await scene.changed()).toEqual([]);
  });

  test("what the user does between calls and afterwards is not the run's, and stays", async () => {
    const files = { 'a.txt': lines(), 'b.txt': lines(), '.gitignore': '.env\n' };
    const scene = inRepository(
      stage,
      'between',
      [
        run("sed -i 's/line 1$/first/' a.txt b.txt"),
        () => {
          scene.put('a.txt', lines({ 1: 'first', 5: 'mine' }));
          scene.put('notes.txt', 'mine\n');
          return run("sed -i 's/line 10/last/' a.txt; : > .gitignore");
        },
        overwrite('.env', 'KEY=lost\n'),
        'Done.',
      ],
      files,
    );
    scene.put('.env', 'KEY=mine\n');
    await scene.start({ steps: [agent('a')] });
    await scene.settled();
    expect(await scene.changed()).toEqual([
      'modified .env',
      'modified .gitignore',
      'modified a.txt',
      'modified b.txt',
    ]);
    const patch = await stage.client.diff('between', { path: 'a.txt' });
    expect(patch.match(/^[-+]\w.*/gm)).toEqual(['-line 1', '+first', '-line 10', '+last']);
    writeFileSync(join(scene.dir, '../between.patch'), await stage.client.diff('between', {}));
    scene.git('apply', '--check', '--reverse', '../between.patch');

    scene.put('b.txt', lines({ 1: 'mine, later' }));
    const expected = { restored: ['.env', '.gitignore', 'a.txt'], conflicts: ['b.txt'] };
    expect(await stage.client.restore('between', { dryRun: true })).toMatchObject(expected);
    expect(scene.read('.env')).toBe('KEY=lost\n');
    expect(await stage.client.restore('between', {})).toMatchObject(expected);
    expect(['.env', 'a.txt', 'b.txt', 'notes.txt'].map(scene.read)).toEqual([
      'KEY=mine\n',
      lines({ 5: 'mine' }),
      lines({ 1: 'mine, later' }),
      'mine\n',
    ]);
    await stage.client.restore('between', { force: true, paths: ['b.txt'] });
    expect(scene.read('b.txt')).toBe(lines());
  });

  test('a restore can stop at a step, says how to return the branch, and makes the rest stale for a retry', async () => {
    const scene = inRepository(stage, 'steps', []);
    scene.put('b.txt', 'staged\n');
    scene.git('add', 'b.txt');
    const first = scene.git('rev-parse', 'HEAD');
    await scene.start(
      flow(
        bash('one', 'echo 1 > one'),
        bash('two', 'echo 2 > two; git checkout -qb work; git add two; git commit -qm Two', {
          deps: ['one'],
        }),
        bash('three', 'test -e go', { deps: ['two'] }),
      ),
    );
    await scene.settled();
    expect([await scene.changed('one'), await scene.changed('two')]).toEqual([['added one'], ['added two']]);
    expect(await stage.client.diff('steps', { staged: true })).toContain('+staged');
    const { restored, git } = await stage.client.restore('steps', { to: 'one' });
    expect([restored, scene.git('branch', '--show-current'), git.unstaged]).toEqual([
      ['two'],
      'work\n',
      true,
    ]);
    scene.git('-c', `alias.back=!${git.command}`, 'back');
    expect([scene.git('branch', '--show-current'), scene.git('rev-parse', 'HEAD')]).toEqual([
      'main\n',
      first,
    ]);
    scene.git('branch', '-D', 'work');

    scene.put('go', '');
    await stage.client.retry('steps', {});
    expect(openGate(await scene.settled()).message).toContain('two: its changes to files were restored');
    expect(await scene.decide('approve', { edit: { outcome: 'rerun' } })).toMatchObject({
      status: 'completed',
    });
    expect((await story(stage.client, 'steps')).filter(({ type }) => type === 'run.restored')).toHaveLength(
      1,
    );
    expect(await stage.client.restore('steps', {})).toMatchObject({
      restored: ['one', 'two'],
      conflicts: [],
    });
  });

  test('two runs in one folder each have their own changes, and neither is restored under the other', async () => {
    const scene = inRepository(stage, 'slow', [], { '.gitignore': 'go\n' });
    await scene.start(flow(bash('wait', `echo 1 > slow.txt; ${until('go')}`)));
    await eventually('the first run to write', () => existsSync(join(scene.dir, 'slow.txt')));
    await stage.client.start({
      id: 'quick',
      workspace: scene.dir,
      ...flow(bash('now', 'echo 2 > quick.txt')),
    });
    await stage.client.get('quick', { wait: '60s' });
    await expect(stage.client.restore('quick', {})).rejects.toThrow('Run slow is writing in that folder');
    await expect(stage.client.restore('slow', {})).rejects.toThrow('Only a run that has ended');
    scene.put('go', '');
    await scene.settled();
    expect(await scene.changed()).toEqual(['added slow.txt']);
    expect(await stage.client.restore('quick', {})).toMatchObject({ restored: ['quick.txt'] });
    expect(scene.names()).toEqual(['.gitignore', 'go', 'slow.txt']);
  });

  test('in a package of a monorepo, paths start at the workspace and a denied file is only named', async () => {
    const scene = inRepository(stage, 'mono', [], { 'web/app.js': 'old\n', 'web/prod.key': 'old\n' });
    await scene.start({
      ...flow(bash('edit', 'for f in *; do echo new > $f; done')),
      workspace: join(scene.dir, 'web'),
    });
    await scene.settled();
    const { items } = await stage.client.changes('mono', {});
    expect(items).toEqual([
      { path: 'app.js', change: 'modified', added: 1, removed: 1, binary: false },
      { path: 'prod.key', change: 'modified', added: 1, removed: 1, binary: false, hidden: true },
    ]);
    const page = await stage.client.changes('mono', { limit: 1 });
    expect((await stage.client.changes('mono', { cursor: page.next })).items).toEqual([items[1]]);
    const patch = await stage.client.diff('mono', {});
    expect([patch.match(/^diff.*/gm), patch.includes('"prod.key"')]).toEqual([
      ['diff --git a/web/app.js b/web/app.js'],
      true,
    ]);
    await stage.client.restore('mono', { paths: ['prod.key'] });
    expect([scene.read('web/app.js'), scene.read('web/prod.key')]).toEqual(['new\n', 'old\n']);
  });

  test('a file that two steps wrote can be restored in two goes', async () => {
    const scene = inRepository(stage, 'twice', []);
    await scene.start(flow(bash('one', 'echo 1 > log'), bash('two', 'echo 2 >> log', { deps: ['one'] })));
    await scene.settled();
    await stage.client.restore('twice', { to: 'one' });
    expect(scene.read('log')).toBe('1\n');
    expect(await stage.client.restore('twice', {})).toMatchObject({ restored: ['log'], conflicts: [] });
    expect([scene.names(), await scene.changed()]).toEqual([['a.txt', 'b.txt'], ['added log']]);
  });

  test('a flow that no model writes in takes no snapshots', async () => {
    const scene = inRepository(stage, 'plain', []);
    await scene.start({ steps: [bash('one', 'echo 1 > one')] });
    expect((await scene.settled()).files).toBeUndefined();
    expect(await scene.changed()).toEqual([]);
    await expect(stage.client.restore('plain', {})).rejects.toThrow('took no snapshots');
    await expect(stage.client.fork('plain', { after: 'one' })).rejects.toThrow('took no snapshots');
  });

  test("a command's changes outlive a kill, and what the user wrote after its end is left alone", async () => {
    const scene = inRepository(stage, 'killed', [], { 'a.txt': 'mine\n', '.gitignore': 'go\ndone\n' });
    await scene.start(flow(bash('edit', `echo lost > a.txt; ${until('go')}; touch done`)));
    await eventually('the command to write', () => scene.read('a.txt') === 'lost\n');
    await stage.service.kill();
    scene.put('go', '');
    await eventually('the command to end', () => existsSync(join(scene.dir, 'done')));
    const endedAtMs = Date.now();
    await eventually('a later moment', () => Date.now() > endedAtMs + 3000);
    scene.put('later.txt', 'mine\n');
    await stage.service.restart();
    await scene.settled();
    expect(await stage.client.restore('killed', {})).toMatchObject({
      restored: ['a.txt'],
      conflicts: ['later.txt'],
    });
    expect(readFileSync(join(scene.dir, 'a.txt'), 'utf8')).toBe('mine\n');
  });
}
