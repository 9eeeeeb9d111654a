import { fork } from '../../../src/core/run/fork.js';
import { failed } from './activities.js';
import { bash, callOf, decide, end, eventsOf, running } from './moves.js';
import { World } from './world.js';

const start = (steps) => new World({ plan: { steps } });
const asks = (token, memory, more = {}) => ({
  kind: 'asks',
  token,
  message: token,
  subject: { token },
  ...(memory && { memory: { calls: [], hosts: [], ...memory }, remembers: 'it' }),
  ...more,
});
const gateOf = (world, step) => world.view().gates.findLast((gate) => gate.step === step);
const approve = (world, step, more = {}) =>
  decide(world, { gate: gateOf(world, step).id, decision: 'approve', by: 'ada', ...more });

test('a remembered approval lets go the calls that wait for the same, and no others', () => {
  const questions = {
    first: { calls: ['key'], hosts: ['*.a.test'] },
    same: { calls: ['key'], hosts: ['*.a.test'] },
    host: { hosts: ['x.a.test'] },
    more: { hosts: ['x.a.test', 'b.test'] },
    other: { calls: ['other'], hosts: ['x.a.test'] },
    discards: undefined,
  };
  const world = new World({
    plan: { maxParallel: 9, steps: [...Object.keys(questions), 'late'].map((id) => bash(id)) },
  });
  for (const [id, memory] of Object.entries(questions)) end(world, `${id}: bash`, asks(id, memory));
  approve(world, 'first', { remember: true });
  end(world, 'late: bash', asks('late', questions.host));

  expect(running(world).sort()).toEqual(['first: bash', 'host: bash', 'late: bash', 'same: bash']);
  expect(world.openGates().map(({ step }) => step)).toEqual(['more', 'other', 'discards']);
  expect(gateOf(world, 'first')).toMatchObject({ status: 'approved', remember: true });
  expect(gateOf(world, 'same')).toMatchObject({ status: 'approved', decidedBy: 'ada' });
  expect(callOf(world, 'same: bash').input.approved).toBeUndefined();
  expect(callOf(world, 'same: bash').input.run.remembered).toEqual(questions.first);
});

test('it lasts through a roll-over and a retry, and a fork starts without it', () => {
  const world = start([bash('a'), bash('b', { deps: ['a'] })]);
  end(world, 'a: bash', asks('a', { hosts: ['a.test'] }));
  approve(world, 'a', { remember: true });
  end(world, 'a: bash');
  world.roll();
  world.turn();
  end(world, 'b: bash', failed('command_failed'));
  world.retry();
  expect(callOf(world, 'b: bash').input.run.remembered.hosts).toEqual(['a.test']);
  const { state, events, nowMs } = world;
  expect(fork(state, { spec: state.spec, events, moment: state.seq }, nowMs).remembered).toBeUndefined();
});

test('what cannot be remembered decides nothing, and says why', () => {
  const world = start([bash('a'), bash('b'), { id: 'c', type: 'approval' }]);
  end(world, 'a: bash', asks('a', { calls: ['key'] }));
  end(world, 'b: bash', asks('b'));
  end(world, 'c: prepare');
  approve(world, 'a', { remember: 'yes' });
  approve(world, 'a', { remember: true, decision: 'reject' });
  approve(world, 'a', { remember: true, edit: { command: 'ls' } });
  approve(world, 'b', { remember: true });
  approve(world, 'c', { remember: true });
  expect(eventsOf(world, 'decision.ignored').map(({ message }) => message)).toEqual(
    [/true or false/, /Only an approval/, /with an edit/, /each time/, /Only a tool gate/].map((pattern) =>
      expect.stringMatching(pattern),
    ),
  );
  expect([world.openGates().length, world.state.remembered]).toEqual([3, undefined]);
});

test('the checks that a gate showed are approved for that try only', () => {
  const world = start([bash('a', { accept: ['check'], retries: 1 })]);
  expect(callOf(world, 'a: bash').input.checks).toEqual(['check']);
  end(world, 'a: bash', asks('a', undefined, { checks: ['shown'] }));
  approve(world, 'a');
  end(world, 'a: bash');
  expect(callOf(world, 'a: check 1').input.approved).toEqual(['shown']);
  end(world, 'a: check 1', failed('check_failed'));
  expect(callOf(world, 'a: check 1').input.approved).toBeUndefined();
});
