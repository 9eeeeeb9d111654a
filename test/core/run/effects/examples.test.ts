// Short histories of the kinds that random ones seldom meet, played move by move.
import { failed } from '../activities.js';
import { bash, callOf, decide, end, eventsOf, running, statuses } from '../moves.js';
import { checked } from '../scenarios.js';
import { World } from '../world.js';

const start = (steps) => new World({ plan: { steps } });
const shown = (world, id) => world.view().steps.find((step) => step.id === id);
const happened = (output) => ({
  kind: 'done',
  output: { output },
  journal: { entry: output, effect: 'once' },
});
const timedOut = failed('timeout', { unsettled: true });

function approve(world, id, comment?) {
  end(world, `${id}: prepare`);
  decide(world, { gate: world.openGates().find(({ step }) => step === id).id, decision: 'approve', comment });
}

function answer(world, kind, outcome) {
  decide(world, {
    gate: world.openGates().find((gate) => gate.kind === kind).id,
    decision: 'approve',
    edit: { outcome },
  });
  const judging = [...world.flying.values()].find(({ input }) => input.kind === 'judge');
  end(world, judging.label, { kind: 'valid', edit: { of: kind, outcome, output: { output: null } } });
}

test('a running step keeps the answer that released it, while the approval is asked again for another', () => {
  const world = start([
    { id: 'ok', type: 'approval' },
    bash('make', { undo: 'unmake' }),
    bash('use', { deps: ['ok', 'make'] }),
    bash('tag', { command: 'tag {{ok.comment}}', undo: 'untag {{ok.comment}}', retries: 1 }),
  ]);
  approve(world, 'ok', 'v1');
  end(world, 'make: bash');
  end(world, 'use: bash');
  end(world, 'tag: bash', failed('command_failed'));
  end(world, 'tag: bash', failed('command_failed'));
  end(world, 'make: undo');
  world.retry();
  answer(world, 'stale', 'rerun');
  expect(statuses(world)).toMatchObject({ ok: 'running', tag: 'running' });

  end(world, 'tag: bash', failed('command_failed'));
  const comment = (label) => callOf(world, label).input.scope.steps[0].output.output.comment;
  expect(comment('tag: bash')).toBe('v1');
  approve(world, 'ok', 'v2');
  end(world, 'tag: bash');
  end(world, 'make: bash', failed('command_failed'));
  expect(comment('tag: undo')).toBe('v1');
});

test('through a reload, the second repeat of a value does not pass for the first', () => {
  const steps = [bash('mail', { forEach: ['x', 'x'] })];
  const world = start(steps);
  end(world, 'mail: prepare');
  end(world, 'mail[0]: bash', failed('command_failed'));
  end(world, 'mail[1]: bash', happened('second'));
  world.retry({ plan: checked({ steps }) });
  end(world, 'mail: prepare');
  expect(running(world)).toEqual(['mail[0] (x): bash']);
  expect(shown(world, 'mail[1]')).toMatchObject({ status: 'completed', output: 'second' });
});

test('a step that was undone while the flow lacked it runs again when it comes back', () => {
  const steps = [bash('make', { undo: 'unmake' }), bash('last')];
  const world = start(steps);
  end(world, 'make: bash');
  world.terminate();
  world.retry({ plan: checked({ steps: steps.slice(1) }) });
  end(world, 'last: settle the interrupted call', failed('cancelled', { absent: true }));
  end(world, 'last: bash', failed('command_failed'));
  end(world, 'make: undo');
  world.retry({ plan: checked({ steps }) });
  expect(running(world)).toEqual(['make: bash', 'last: bash']);
});

test('work that read a merge is stale once the merge reports something else', () => {
  const merge = (...deps) => ({ id: 'all', type: 'merge', deps });
  const send = bash('send', { command: 'send {{all}}' });
  const world = start([bash('a'), merge('a'), send]);
  end(world, 'a: bash');
  end(world, 'all: merge', happened('a'));
  end(world, 'send: bash');
  world.retry({ plan: checked({ steps: [bash('a'), bash('b'), merge('a', 'b'), send] }) });
  end(world, 'b: bash');
  end(world, 'all: merge', happened('a and b'));
  expect(world.view().status).toBe('completed');
  expect(shown(world, 'send').stale).toBe(true);
});

test('work that read a list is stale once the list is in another order, though no item ran again', () => {
  const flow = (...forEach) => [bash('each', { forEach }), bash('send', { command: 'send {{each}}' })];
  const world = start(flow('x', 'y'));
  for (const label of ['each: prepare', 'each[0]: bash', 'each[1]: bash']) end(world, label);
  end(world, 'each: gather', { kind: 'done', output: { output: ['x', 'y'] } });
  end(world, 'send: bash');
  world.retry({ plan: checked({ steps: flow('y', 'x') }) });
  end(world, 'each: prepare');
  end(world, 'each: gather', { kind: 'done', output: { output: ['y', 'x'] } });
  expect(world.view().status).toBe('completed');
  expect(shown(world, 'send').stale).toBe(true);
});

test('an undo that is still in doubt is not forgotten when the run completes without its step', () => {
  const world = start([bash('make', { undo: 'unmake', required: false }), bash('last')]);
  end(world, 'make: bash', happened('made'));
  end(world, 'last: bash', failed('command_failed'));
  end(world, 'make: undo', failed('command_failed'));
  world.retry();
  decide(world, { gate: world.openGates()[0].id, decision: 'reject' });
  end(world, 'last: bash');
  expect(world.view().status).toBe('completed');
  world.retry({ rerun: ['last'] });
  expect(world.openGates()).toMatchObject([{ step: 'make', subject: { about: 'undo' } }]);
});

test('work is stale when the run completes without knowing whether what it rests on was undone', () => {
  const make = bash('make', { undo: 'unmake', required: false });
  const world = start([make, bash('use', { deps: ['make'] }), bash('last')]);
  for (const label of ['make: bash', 'use: bash']) end(world, label);
  end(world, 'last: bash', failed('command_failed'));
  end(world, 'make: undo', failed('command_failed'));
  world.retry();
  decide(world, { gate: world.openGates()[0].id, decision: 'reject' });
  end(world, 'last: bash');
  expect(world.view().status).toBe('completed');
  expect(shown(world, 'use').stale).toBe(true);
});

test('what rests on stale work waits for the answer, even once that work can no longer run again', () => {
  const world = start([
    bash('name'),
    bash('maybe', { when: 'true' }),
    bash('make', { deps: ['name', 'maybe'] }),
    { id: 'all', type: 'merge', deps: ['make'] },
    bash('send', { command: 'send {{all}}' }),
  ]);
  for (const label of [
    'name: bash',
    'maybe: prepare',
    'maybe: bash',
    'make: bash',
    'all: merge',
    'send: bash',
  ])
    end(world, label);
  world.retry({ rerun: ['name', 'maybe', 'send'] });
  end(world, 'name: bash');
  end(world, 'maybe: prepare', { kind: 'skipped' });
  expect(running(world)).toEqual([]);
  answer(world, 'stale', 'keep');
  expect(running(world)).toEqual(['all: merge']);
});

describe('a step with two executions', () => {
  function rerun(secondTry) {
    const world = start([bash('make', { undo: 'unmake' }), bash('last', { deps: ['make'] })]);
    end(world, 'make: bash', happened('first'));
    world.terminate();
    world.retry({ rerun: ['make'] });
    end(world, 'make: bash', secondTry);
    return world;
  }

  test('is stale if the undo of the first ran after the second, which was interrupted', () => {
    const world = rerun(timedOut);
    end(world, 'make: undo');
    world.retry();
    end(world, 'make: settle the interrupted call', happened('second'));
    expect(world.openGates()).toMatchObject([{ kind: 'stale', subject: { steps: [{ id: 'make' }] } }]);
  });

  test('shows that the undo of the second failed, though that of the first succeeded', () => {
    const world = rerun(happened('second'));
    world.cancel();
    world.turn();
    end(world, 'last: settle the interrupted call', failed('cancelled', { absent: true }));
    end(world, 'make: undo', failed('command_failed'));
    end(world, 'make: undo');
    expect(eventsOf(world, 'undo.completed')).toMatchObject([{ step: 'make', earlier: true }]);
    expect(shown(world, 'make').undoFailed).toBe(true);
    expect(shown(world, 'make').undone).toBeUndefined();
  });
});

test('work that read a merge is stale once the merge is skipped', () => {
  const flow = (id) => [
    bash(id),
    { id: 'all', type: 'merge', deps: [id], when: 'true' },
    bash('send', { command: 'send {{all}}' }),
  ];
  const world = start(flow('a'));
  for (const label of ['a: bash', 'all: prepare', 'all: merge', 'send: bash']) end(world, label);
  world.retry({ plan: checked({ steps: flow('b') }) });
  end(world, 'b: bash');
  end(world, 'all: prepare', { kind: 'skipped' });
  expect(shown(world, 'send')).toMatchObject({ status: 'completed', stale: true });
});

test('work that read a merge of an unknown list is stale once the list is known', () => {
  const world = start([
    bash('each', { forEach: ['x'] }),
    { id: 'all', type: 'merge', deps: ['each'] },
    bash('send', { command: 'send {{all}}' }),
    bash('use', { command: 'use {{each}}' }),
  ]);
  end(world, 'each: prepare');
  end(world, 'each[0]: bash', { ...happened('lost'), output: { output: null, unknown: true } });
  end(world, 'all: merge', happened('unknown'));
  end(world, 'send: bash', happened('sent'));
  answer(world, 'doubt', 'happened');
  for (const label of ['each: prepare', 'each: gather']) end(world, label);
  end(world, 'all: merge', happened('known'));
  end(world, 'use: bash');
  expect(shown(world, 'send')).toMatchObject({ status: 'completed', stale: true });
});

test('completed work is kept once its failed undo is waived, though that doubt was first rejected', () => {
  const world = start([
    bash('put', { undo: 'unput', effect: 'idempotent' }),
    bash('last', { deps: ['put'] }),
  ]);
  end(world, 'put: bash', { ...happened('put'), journal: { entry: 'put', effect: 'idempotent' } });
  end(world, 'last: bash', failed('command_failed'));
  end(world, 'put: undo', failed('command_failed'));
  world.retry();
  decide(world, { gate: world.openGates()[0].id, decision: 'reject' });
  world.retry();
  answer(world, 'doubt', 'keep');
  expect(running(world)).toEqual(['last: bash']);
});
