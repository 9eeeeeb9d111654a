import { broken, failed } from './activities.js';
import { use } from './models.js';
import { ask, bash, callOf, decide, end, eventsOf, running, say, start, statuses } from './moves.js';
import { checked } from './scenarios.js';

const SNAPSHOT = 'files: take the first snapshot';
const REVIEW = 'files: sum up the changes';
const APPLY = 'files: apply the changes';
const DONE = { to: 'finish', output: { output: 'done' } };
const agent = (id, more = {}) => ({ id, type: 'agent', prompt: 'work', ...more });
const isolated = (apply = 'ask') => ({ files: { isolate: { apply } } });
const gateOf = (world) => world.openGates()[0];

function opened(world) {
  end(world, SNAPSHOT);
  return world;
}

function write(world, id, tool = 'edit') {
  say(world, id, { to: 'use_tools', uses: [use(`use ${world.events.length}`, tool)] });
  end(world, `${id}: ${tool}`);
}

function approve(world, edit?) {
  const { id } = gateOf(world);
  decide(world, { gate: id, decision: 'approve', edit });
  if (edit) end(world, `${id}: check the edit`);
}

describe('the first snapshot', () => {
  test('a flow of commands takes none', () => {
    const world = start([bash('a')]);
    end(world, 'a: bash');
    expect([world.view().status, world.view().files]).toEqual(['completed', undefined]);
  });

  test('a run that requires it does not start without it, and a retry tries again', () => {
    const world = start([bash('a')], { files: { snapshots: true } });
    end(world, SNAPSHOT, failed('files_failed'));
    expect([world.view().error.type, statuses(world)]).toEqual(['files_failed', { a: 'skipped' }]);
    world.retry();
    expect(running(world)).toEqual([SNAPSHOT]);
  });

  test('one that no step waited for is taken again if a termination cut it short', () => {
    const world = start([{ id: 'a', type: 'approval' }]);
    world.terminate();
    world.retry({ plan: checked({ steps: [agent('b')] }) });
    expect(running(world)).toEqual([SNAPSHOT, 'b: prepare the request']);
    world.terminate();
    world.retry({ plan: checked({ steps: [agent('b', { isolate: true })] }) });
    expect(running(world)).toEqual([SNAPSHOT]);
  });
});

describe('an isolated run', () => {
  test('a conflict applies nothing, and opens the gate even under auto', () => {
    const world = opened(start([bash('a')], isolated('auto')));
    end(world, 'a: bash');
    end(world, REVIEW);
    const { hash } = callOf(world, APPLY).input;
    end(world, APPLY, world.disk.review(hash, true));
    expect(gateOf(world)).toMatchObject({ kind: 'changes', subject: { hash, conflicts: ['file 1'] } });
    approve(world);
    end(world, APPLY);
    expect(world.view()).toMatchObject({ status: 'completed', files: { unapplied: false } });
  });

  test("a goal's one agent hears a request for changes in the same conversation", () => {
    const world = opened(start([], { goal: 'a goal', oneAgent: true, ...isolated() }));
    write(world, 'a');
    say(world, 'a', DONE);
    end(world, REVIEW);
    decide(world, { gate: gateOf(world).id, decision: 'reject', comment: 'add a test' });
    expect(callOf(world, 'a: prepare the request').input).toMatchObject({
      head: expect.any(String),
      pending: [{ of: 'steering', text: expect.stringContaining('add a test') }],
    });
    write(world, 'a');
    say(world, 'a', DONE);
    end(world, REVIEW);
    approve(world);
    end(world, APPLY);
    expect(eventsOf(world, 'files.applied')).toMatchObject([{ paths: ['file 1', 'file 2'] }]);
  });

  test('steering closes the gate, and the planner is asked', () => {
    const world = start([], { goal: 'a goal', ...isolated() });
    for (const label of ['plan', SNAPSHOT, 'plan']) end(world, label);
    say(world, 'planner', { to: 'propose', plan: checked({ steps: [bash('a')] }) });
    end(world, 'a: bash');
    say(world, 'answer', DONE);
    end(world, REVIEW);
    world.steer('wait');
    world.turn();
    expect(world.view()).toMatchObject({ phase: 'planning', gates: [{ kind: 'changes', status: 'closed' }] });
  });

  test('a gate that expires leaves the changes in the copy', () => {
    const world = opened(start([bash('a')], isolated()));
    end(world, 'a: bash');
    end(world, REVIEW);
    world.nowMs = world.wakeAtMs;
    world.turn();
    expect(world.view()).toMatchObject({ stopReason: 'rejected', files: { unapplied: true } });
    // The error outlasts a later `belay apply`, so it tells only what the run did.
    expect(world.view().error.message).toMatch(/^The changes were not approved, so the run left them/);
  });

  test('an apply that gets through a cancel is told, whatever an undo then writes in the copy', () => {
    const world = opened(start([bash('a', { undo: 'undo a {{a}}' })], isolated('auto')));
    end(world, 'a: bash');
    end(world, REVIEW);
    const applied = world.disk.answer(callOf(world, APPLY).input, world.dice);
    world.cancel();
    world.turn();
    end(world, APPLY, applied);
    end(world, 'a: undo');
    expect(world.view()).toMatchObject({ status: 'cancelled', files: { applied: true, unapplied: true } });
  });

  test('a retry after a restore says that the copy still has the work', () => {
    const world = opened(start([bash('a'), bash('b', { deps: ['a'] })], isolated('auto')));
    for (const label of ['a: bash', 'b: bash', REVIEW, APPLY]) end(world, label);
    world.restore(['a']);
    world.retry({ rerun: ['b'] });
    expect(gateOf(world).subject.steps).toEqual([
      { id: 'a', why: expect.stringContaining('still has them') },
    ]);
  });
});

describe('an isolated step', () => {
  test('works beside others, and gets a conflict back', () => {
    const world = opened(start([agent('a', { isolate: true }), agent('b', { isolate: true }), agent('c')]));
    expect(running(world)).toHaveLength(3);
    write(world, 'a');
    say(world, 'a', DONE);
    end(world, 'a: merge its copy', failed('conflict'));
    expect(callOf(world, 'a: prepare the request').input.pending).toMatchObject([
      { error: { type: 'conflict' } },
    ]);
    say(world, 'a', DONE);
    end(world, 'a: merge its copy');
    expect(world.disk.folder).toMatchObject([{ step: 'a' }]);
  });

  test('is complete if its merge gets through a cancel', () => {
    const world = opened(start([agent('a', { isolate: true })]));
    say(world, 'a', DONE);
    world.cancel();
    world.turn();
    end(world, 'a: merge its copy', { kind: 'passed' });
    expect([world.view().status, statuses(world)]).toEqual(['cancelled', { a: 'completed' }]);
  });

  function failedAttempt(act, others = []) {
    const world = opened(
      start([agent('a', { attempts: ['efficient', 'capable'], accept: ['check'] }), ...others]),
    );
    act(world);
    say(world, 'a', DONE);
    end(world, 'a: check 1', failed('check_failed'));
    end(world, 'a: discard its copy');
    return world;
  }

  test('a failed attempt leaves nothing, and the next has the next model', () => {
    const world = failedAttempt((world) => write(world, 'a'));
    expect(ask(world, 'a').label).toBe('a: big');
    write(world, 'a');
    say(world, 'a', DONE);
    end(world, 'a: check 1');
    end(world, 'a: merge its copy');
    expect(world.view()).toMatchObject({ status: 'completed', files: { touched: ['file 2'] } });
  });

  test('the next attempt asks after a call that nobody heard the end of', () => {
    const world = failedAttempt((world) => {
      say(world, 'a', { to: 'use_tools', uses: [use('1', 'send')] });
      end(world, 'a: send', broken('internal'));
      end(world, 'a: send (stop)', broken('internal'));
    });
    expect([gateOf(world).subject.about, running(world)]).toEqual(['attempt', []]);
    approve(world);
    expect(running(world)).toEqual(['a: prepare the request']);
  });

  test('no attempt begins in a run that is stopping', () => {
    const world = failedAttempt((world) => write(world, 'a', 'send'), [bash('b'), bash('c')]);
    end(world, 'b: bash', failed('command_failed'));
    approve(world);
    expect(running(world)).toEqual(['c: bash']);
  });
});

describe('a retry after a restore', () => {
  const STEPS = [bash('a'), bash('b', { deps: ['a'] }), bash('c', { deps: ['b'] })];

  test('asks about the restored step and what rests on it', () => {
    const world = opened(start(STEPS, { files: { snapshots: true } }));
    end(world, 'a: bash');
    end(world, 'b: bash');
    end(world, 'c: bash', failed('command_failed'));
    world.restore(['a']);
    world.retry();
    expect(gateOf(world).subject.steps).toEqual([
      { id: 'a', why: 'its changes to files were restored' },
      { id: 'b', why: 'it rests on a, which was restored' },
    ]);
  });

  test('asks about a restored call that turns out to have happened', () => {
    const world = opened(start(STEPS, { files: { snapshots: true } }));
    end(world, 'a: bash', failed('timeout', { unsettled: true }));
    world.restore(['a']);
    world.retry();
    const journal = { entry: 'a/1/work', effect: 'once' };
    end(world, 'a: settle the interrupted call', { kind: 'done', output: { output: 'done' }, journal });
    expect(gateOf(world).subject.steps).toEqual([{ id: 'a', why: 'its changes to files were restored' }]);
  });
});

describe('a fork', () => {
  test('keeps finished work, asks its approval again, and asks before it repeats an effect', () => {
    const steps = [bash('a'), { id: 'go', type: 'approval', deps: ['a'] }, bash('b', { deps: ['go'] })];
    const world = opened(start(steps, { files: { snapshots: true } }));
    end(world, 'a: bash');
    end(world, 'go: prepare');
    approve(world);
    end(world, 'b: bash');
    const fork = opened(world.fork('go'));
    expect(gateOf(fork)).toMatchObject({ kind: 'stale', subject: { steps: [{ id: 'b' }] } });
    approve(fork, { outcome: 'rerun' });
    end(fork, 'go: prepare');
    approve(fork);
    expect([statuses(fork), running(fork)]).toEqual([
      { a: 'completed', go: 'completed', b: 'running' },
      ['b: bash'],
    ]);
  });

  test('of a fork has all that this began with, and knows what its parent had begun', () => {
    const steps = [bash('b', { deps: ['a'] }), bash('a'), bash('c', { deps: ['b'] })];
    const world = opened(start(steps, { files: { snapshots: true } }));
    for (const id of 'abc') end(world, `${id}: bash`);
    const second = opened(opened(world.fork('b')).fork('b'));
    expect(statuses(second)).toEqual({ a: 'completed', b: 'completed', c: 'pending' });
    expect(gateOf(second).subject.steps).toMatchObject([{ id: 'c' }]);
  });

  test('does not show work as stale for an undo of files that it still has', () => {
    const steps = [
      bash('plan', { undo: 'undo plan {{plan}}' }),
      bash('b', { deps: ['plan'] }),
      bash('c', { deps: ['b'] }),
    ];
    const world = opened(start(steps, { files: { snapshots: true } }));
    end(world, 'plan: bash');
    end(world, 'b: bash');
    end(world, 'c: bash', failed('denied'));
    end(world, 'plan: undo');
    const stale = (run) =>
      run
        .view()
        .steps.filter((step) => step.stale)
        .map(({ id }) => id);
    const fork = opened(world.fork('b'));
    expect([stale(world), stale(fork), running(fork)]).toEqual([['b'], [], ['c: bash']]);
  });
});
