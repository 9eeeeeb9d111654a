// Where files meet loops, reloads, `finally` and concurrency keys.
import { approval, bash, workflow } from '../../support/runs.js';
import { inRepository, openGate } from './scene.js';

export function crossingCases(stage) {
  const settled = (id) => stage.client.get(id, { wait: '60s' });

  test('a fork goes on in the round of its moment, and a restore to the loop keeps every round', async () => {
    const scene = inRepository(stage, 'rounds', []);
    const steps = [
      bash('first', 'touch first', { when: 'iteration == 1' }),
      bash('a', 'echo a{{iteration}} >> log'),
      bash('b', 'tail -n 1 >> log; seq 2000', { deps: ['a'], stdin: '{{previous}}' }),
    ];
    const loop = { id: 'loop', type: 'group', until: 'iteration == 2', steps };
    await scene.start({ plan: { snapshots: true, steps: [loop] } });
    await scene.settled();
    expect(await stage.client.restore('rounds', { to: 'loop', dryRun: true })).toMatchObject({
      restored: [],
    });
    await stage.client.fork('rounds', { after: 'loop/a', id: 'rounds-fork' });
    expect(openGate(await settled('rounds-fork'))?.subject.diff).toMatch(/a2\n\+2000$/m);
    await stage.client.cancel('rounds-fork');
  });

  test('a reload asks before it applies once the flow says so, and a fork knows what was applied', async () => {
    const scene = inRepository(stage, 'reloaded', []);
    const plan = (apply, command) => ({
      isolate: true,
      apply,
      steps: [bash('a', 'echo a >> log'), bash('b', command, { deps: ['a'] })],
      finally: [bash('report', 'echo {{run.status}} >> report')],
    });
    await scene.start({ plan: plan('auto', 'false') });
    await scene.settled();
    await stage.client.retry('reloaded', { plan: plan('ask', 'echo $BELAY_RUN >> log') });
    expect([openGate(await scene.settled())?.kind, scene.names()]).toEqual(['changes', ['a.txt', 'b.txt']]);
    expect((await scene.decide('approve')).files).toMatchObject({ applied: true, unapplied: true });
    expect(await stage.client.restore('reloaded', { dryRun: true })).toMatchObject({ notes: [] });

    scene.put('log', 'a\n');
    await stage.client.fork('reloaded', { after: 'a', id: 'reloaded-fork' });
    expect(openGate(await settled('reloaded-fork')).subject).toMatchObject({ conflicts: [] });
    await stage.client.cancel('reloaded-fork');
  });

  test('an apply brings back just what a restore took, and nothing once that is undone', async () => {
    const scene = inRepository(stage, 'again', []);
    const steps = [bash('a', 'echo a >> log'), bash('b', 'echo b >> log', { deps: ['a'] })];
    await scene.start({ plan: { isolate: true, apply: 'auto', steps } });
    await scene.settled();
    await stage.client.restore('again', { to: 'a' });
    expect(await stage.client.apply('again', {})).toMatchObject({ applied: ['log'], conflicts: [] });
    await stage.client.restore('again', {});
    await stage.client.restore('again', { undo: true });
    await stage.client.retry('again', { rerun: ['b'] });
    expect([(await scene.settled()).status, scene.read('log')]).toEqual(['completed', 'a\nb\nb\n']);
  });

  test('a prune spares the copy of a run that was terminated in a call, until it is applied', async () => {
    const scene = inRepository(stage, 'cut', []);
    await scene.start({ steps: [bash('a', 'touch made; echo ready; sleep 60')], isolate: true });
    for await (const piece of stage.client.logs('cut', 'a', { follow: true }))
      if (piece.includes('ready')) break;
    await workflow(stage.service, 'terminate', 'cut');
    const spared = async () => (await stage.client.prune({ olderThan: '1ms', dryRun: true })).spared ?? [];
    expect(await spared()).toContain('cut');
    expect(await stage.client.apply('cut', {})).toMatchObject({ applied: ['made'] });
    expect(await spared()).not.toContain('cut');
  });

  test('a prune leaves a run whose files a queued fork has yet to copy', async () => {
    const scene = inRepository(stage, 'source', []);
    const concurrency = { key: 'source' };
    await scene.start({ plan: { concurrency, snapshots: true, steps: [bash('a', 'touch a')] } });
    await scene.settled();
    await stage.client.start({ id: 'holder', plan: { concurrency, steps: [approval('hold')] } });
    await settled('holder');
    await stage.client.fork('source', { after: 'a', id: 'queued' });
    const pruned = async () =>
      (await stage.client.prune({ olderThan: '1ms', dryRun: true })).runs.map(({ id }) => id);
    expect(await pruned()).not.toContain('source');
    await stage.client.cancel('holder');
    expect(await settled('queued')).toMatchObject({ status: 'completed' });
    expect(await pruned()).toContain('source');
  });
}
