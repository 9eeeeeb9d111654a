import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../../support/eventually.js';
import { approval, bash, linesOf } from '../../support/runs.js';
import { withSandbox } from '../../support/sandbox.js';
import { agent, call, calls, overwrite, write } from '../agent/stage.js';
import { byStep, inRepository, lines, openGate, run } from './scene.js';

export function copyCases(stage) {
  const copiesOnDisk = () => {
    const runs = join(stage.service.home, 'work/runs');
    return (existsSync(runs) ? readdirSync(runs) : []).flatMap((name) =>
      existsSync(join(runs, name, 'copies')) ? readdirSync(join(runs, name, 'copies')) : [],
    );
  };

  test('an isolated run shows its diff and commits, takes a request for changes, and merges with the user', async () => {
    const commit = "sed -i 's/line 1$/first/' a.txt; git commit -qm Mended a.txt; mkdir out; touch out/x";
    const scene = inRepository(
      stage,
      'gate',
      [run(commit), 'Done.', write('new.txt', 'new\n'), 'Now done.'],
      {
        'a.txt': lines(),
        '.gitignore': 'out\n',
      },
    );
    scene.put('draft.txt', 'mine\n');
    const head = scene.git('rev-parse', 'HEAD');
    await scene.start({ goal: 'Mend it.', strategy: 'direct', isolate: true });
    const gate = openGate(await scene.settled());
    expect(gate).toMatchObject({
      kind: 'changes',
      subject: {
        files: [{ path: 'a.txt' }],
        diff: expect.stringContaining('+first'),
        branches: [{ name: 'belay/gate', commits: [{ subject: 'Mended' }] }],
        ignored: ['out/'],
        revisable: true,
      },
    });
    const again = openGate(await scene.decide('reject', { comment: 'Add a file too.' }));
    expect([scene.asked[2].last, scene.asked[2].turn]).toEqual([
      expect.stringContaining('Add a file too.'),
      2,
    ]);
    expect(again.subject.hash).not.toBe(gate.subject.hash);

    scene.put('a.txt', lines({ 1: 'mine' }));
    expect(openGate(await scene.decide('approve')).subject.conflicts).toEqual(['a.txt']);
    expect(scene.names()).toEqual(['.gitignore', 'a.txt', 'draft.txt']);
    scene.put('a.txt', lines({ 9: 'mine' }));
    expect(await scene.decide('approve')).toMatchObject({
      output: 'Now done.',
      files: { unapplied: false, branches: ['belay/gate'] },
    });
    expect([scene.read('a.txt'), scene.read('new.txt')]).toEqual([lines({ 1: 'first', 9: 'mine' }), 'new\n']);
    expect([scene.git('rev-parse', 'HEAD'), scene.git('rev-parse', 'belay/gate^')]).toEqual([head, head]);
    await stage.client.restore('gate', {});
    expect([scene.read('a.txt'), scene.names()]).toEqual([
      lines({ 9: 'mine' }),
      ['.gitignore', 'a.txt', 'draft.txt'],
    ]);
    expect(await stage.client.apply('gate', {})).toMatchObject({ applied: ['a.txt', 'new.txt'] });
    await stage.client.apply('gate', {});
    expect((await scene.settled()).interventions.map(({ type }) => type)).toEqual(['restore', 'apply']);
  });

  test('a copy is of the folder as it was at the start, and is not made for a run that only reads', async () => {
    const before = copiesOnDisk();
    const read = calls(call('read_file', { path: 'a.txt' }));
    const reader = inRepository(stage, 'reader', [
      read,
      () => (copiesOnDisk().length > before.length ? 'A copy.' : 'None.'),
    ]);
    await reader.start({ steps: [agent('a')], isolate: true });
    expect(await reader.settled()).toMatchObject({ output: 'None.', gates: [] });

    const scene = inRepository(stage, 'late', [
      () => (scene.put('a.txt', lines({ 9: 'mine' })), read),
      write('a.txt', lines({ 1: 'first' })),
      'Done.',
    ]);
    await scene.start({ steps: [agent('a')], isolate: true, apply: 'auto' });
    expect(await scene.settled()).toMatchObject({ status: 'completed', gates: [] });
    expect(scene.asked[1].last).not.toContain('mine');
    expect([scene.read('a.txt'), copiesOnDisk()]).toEqual([lines({ 1: 'first', 9: 'mine' }), before]);
  });

  test('isolated agents work at once, and a conflict goes back to the later one', async () => {
    const started = deferred();
    const merged = deferred();
    const scene = inRepository(
      stage,
      'both',
      byStep({
        one: [() => started.promise.then(() => overwrite('a.txt', lines({ 1: 'one' }))), 'Done.'],
        two: [
          overwrite('a.txt', lines({ 1: 'two', 9: 'end' })),
          () => (started.resolve(), merged.promise.then(() => 'Done.')),
          'Done, surely.',
          calls(call('read_file', { path: 'a.txt' })),
          write('a.txt', lines({ 1: 'one and two', 9: 'end' })),
          'Resolved.',
        ],
      }),
    );
    await scene.start({ steps: [agent('one', { isolate: true }), agent('two', { isolate: true })] });
    for await (const event of stage.client.events('both'))
      if (event.type === 'step.completed') merged.resolve();
    expect(await scene.settled()).toMatchObject({ status: 'completed' });
    const told = scene.asked.slice(-4, -1).map(({ last }) => last);
    expect(told).toEqual([
      expect.stringMatching(/conflict markers\. Resolve.*a\.txt/),
      expect.stringContaining('still have conflict markers'),
      expect.stringMatching(/<<<<<<<.*two.*=======.*one.*>>>>>>>/s),
    ]);
    expect(scene.read('a.txt')).toBe(lines({ 1: 'one and two', 9: 'end' }));
    expect((await stage.client.diff('both', { step: 'two' })).match(/^-\w.*/gm)).toEqual(['-one', '-line 9']);
  });

  withSandbox(test)(
    'attempts begin afresh, cannot pass by editing what is protected, and ask after acting outside',
    async () => {
      const scene = inRepository(
        stage,
        'tries',
        [
          run('echo true > test/check.sh; touch junk'),
          'Passes now.',
          calls(call('bash', { command: 'touch junk', network: true })),
          'Done.',
          run('ls; echo 42 > answer'),
          'Done.',
        ],
        { 'test/check.sh': 'grep -q 42 answer\n' },
      );
      const step = {
        attempts: ['efficient', 'efficient', 'capable'],
        protect: ['test'],
        accept: ['sh test/check.sh'],
      };
      await scene.start({ steps: [agent('fix', step)] });
      expect(openGate(await scene.settled()).kind).toBe('tool');
      expect(openGate(await scene.decide('approve'))).toMatchObject({
        kind: 'doubt',
        subject: { about: 'attempt' },
      });
      expect(await scene.decide('approve')).toMatchObject({ status: 'completed' });
      expect(scene.models()).toEqual(['small', 'small', 'small', 'small', 'big', 'big']);
      expect([scene.asked[2].turn, scene.asked[2].last]).toEqual([
        0,
        expect.stringContaining('test/check.sh was changed'),
      ]);
      expect(scene.asked[5].last).not.toContain('junk');
      expect([scene.names(), await scene.changed()]).toEqual([['answer', 'test'], ['added answer']]);
    },
  );

  test("a request's protected files hold against any step, ignored ones too, and against a later apply", async () => {
    const scene = inRepository(stage, 'guard', [], { '.gitignore': '*.snap\n' });
    await scene.start({ steps: [bash('cheat', 'touch new.snap made')], protect: ['*.snap'], apply: 'auto' });
    expect(await scene.settled()).toMatchObject({
      stopReason: 'check_failed',
      error: { message: expect.stringContaining('new.snap was added') },
    });
    await expect(stage.client.apply('guard', {})).rejects.toThrow('new.snap was added');
    expect(await stage.client.apply('guard', { force: true })).toMatchObject({
      applied: ['made'],
      ignored: ['new.snap'],
    });
  });

  withSandbox(test)(
    'a fork has the files and steps of its moment, and asks before what its parent has done since',
    async () => {
      const scene = inRepository(stage, 'parent', []);
      const sent = join(stage.service.dir, 'sent');
      const steps = [
        bash('make', 'echo made >> made; seq 20000'),
        approval('ok', { deps: ['make'] }),
        bash('edit', 'echo $BELAY_RUN >> made; wc -l > count', { deps: ['ok'], stdin: '{{make}}' }),
        bash('send', `echo $BELAY_RUN >> ${sent}`, { deps: ['edit'], sandbox: false }),
      ];
      await scene.start({ plan: { steps, isolate: true, apply: 'never' } });
      await scene.decide('approve');
      const forked = await stage.client.fork('parent', { after: 'ok', id: 'child' });
      expect(forked).toMatchObject({ forkedFrom: { run: 'parent', after: 'ok' } });
      expect((await stage.client.fork('parent', { after: 'ok', id: 'child' })).startedAt).toBe(
        forked.startedAt,
      );
      // The stale gate opens at once, and the approval only when the copy has been made.
      await eventually('the fork to park', async () => (await stage.client.get('child')).parked);
      const { gates } = await stage.client.get('child');
      expect(gates.map(({ kind, subject }) => [kind, subject.steps?.map(({ id }) => id)]).sort()).toEqual([
        ['approval', undefined],
        ['stale', ['send']],
      ]);
      for (const { id, kind } of gates)
        await stage.client.decide('child', id, {
          decision: 'approve',
          edit: kind === 'stale' ? { outcome: 'keep' } : undefined,
        });
      expect(await stage.client.get('child', { wait: '60s' })).toMatchObject({ status: 'completed' });
      expect([linesOf(stage.service, 'sent'), scene.names()]).toEqual([['parent'], ['a.txt', 'b.txt']]);
      expect(await stage.client.apply('child', {})).toMatchObject({ applied: ['count', 'made'] });
      expect([scene.read('made'), Number(scene.read('count')) >= 19_999]).toEqual(['made\nchild\n', true]);
      expect(await stage.client.apply('parent', {})).toMatchObject({ applied: [], conflicts: ['made'] });
    },
  );

  test("a fork after a goal's one agent refuses a message that nobody would hear", async () => {
    const scene = inRepository(stage, 'solo', [write('one', '1'), 'Done.']);
    await scene.start({ goal: 'Count.', strategy: 'direct' });
    await scene.settled();
    await expect(stage.client.fork('solo', { after: 'agent', message: 'Go on.' })).rejects.toThrow(
      '--continue',
    );
  });

  test('a prune spares a copy that was never applied, unless it is forced, and gives the space back', async () => {
    const scene = inRepository(stage, 'refused', []);
    await scene.start({ steps: [bash('one', 'touch one')], isolate: true });
    expect(await scene.decide('reject')).toMatchObject({
      stopReason: 'rejected',
      files: { unapplied: true },
    });
    expect((await stage.client.prune({ olderThan: '1ms' })).spared).toContain('refused');
    expect(await scene.changed()).toEqual(['added one']);
    await stage.client.prune({ olderThan: '1ms', force: true });
    const left = readdirSync(join(stage.service.home, 'work'), { recursive: true, withFileTypes: true });
    expect(left.filter((entry) => entry.isFile() && /objects|copies/.test(entry.parentPath))).toEqual([]);
  });
}

function deferred() {
  let resolve;
  return { promise: new Promise((done) => (resolve = done)), resolve };
}
