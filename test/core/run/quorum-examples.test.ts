import { failed } from './activities.js';
import { bash, decide, end, eventsOf, running, start, statuses } from './moves.js';
import { STARTER } from './quorum.js';

const fields = { reason: { type: 'string' }, hosts: { type: 'integer', default: 1 } };

function atGate(rules, more = []) {
  const world = start([{ id: 'ok', type: 'approval', ...rules }, ...more]);
  end(world, 'ok: prepare');
  return world;
}

function approve(world, by, edit?, gate = 'ok') {
  decide(world, { gate, decision: 'approve', by, edit });
  while (running(world).includes(`${gate}: check the answers`)) end(world, `${gate}: check the answers`);
}

const ignored = (world) => eventsOf(world, 'decision.ignored').map(({ why }) => why);
const outputOf = (world) => world.view().steps[0].output;
const names = (world) => world.openGates()[0].approvals.map(({ by }) => by);

test('a plain approval has the output that it always had', () => {
  const world = atGate({});
  approve(world, STARTER);
  expect(outputOf(world)).toEqual({ decision: 'approve', by: STARTER, comment: null });
});

test('a quorum takes different, named people other than the starter, across a roll-over', () => {
  const world = atGate({ quorum: 2, selfApproval: false });
  for (const by of [STARTER, undefined, ' ', 'ann', 'ann']) approve(world, by);
  expect(ignored(world)).toEqual([
    'not_an_approver',
    'not_an_approver',
    'not_an_approver',
    'already_counted',
  ]);
  expect(eventsOf(world, 'decision.ignored')[0].message).toContain('sam started this run');
  world.roll();
  expect(names(world)).toEqual(['ann']);
  approve(world, 'bob');
  expect(outputOf(world)).toEqual({
    decision: 'approve',
    by: 'bob',
    comment: null,
    approvals: ['ann', 'bob'].map((by) => ({ by, comment: null })),
  });
});

test.each(['ann', 'bob', STARTER])('one rejection, by %s, rejects, and a retry counts from nothing', (by) => {
  const world = atGate({ quorum: 2, selfApproval: false, fields });
  approve(world, 'ann', { reason: 'x' });
  decide(world, { gate: 'ok', decision: 'reject', by });
  expect(world.view().stopReason).toBe('rejected');
  world.retry();
  end(world, 'ok: prepare');
  expect(world.openGates()).toMatchObject([{ id: 'ok.2', approvals: [] }]);
  expect(world.openGates()[0].answers).toBeUndefined();
});

test('the first approval fixes the answers, and only those release the step', () => {
  const world = atGate({ quorum: 2, fields });
  approve(world, 'ann');
  approve(world, 'ann', { reason: 'x' });
  for (const edit of [undefined, { reason: 'y' }, { reason: 'x', hosts: 2 }]) approve(world, 'bob', edit);
  expect(ignored(world)).toEqual(['invalid_edit', 'other_answers', 'other_answers', 'other_answers']);
  approve(world, 'bob', { hosts: 1, reason: 'x' });
  expect(outputOf(world).fields).toEqual({ reason: 'x', hosts: 1 });
});

test('approvals that stand in line are judged against those before them', () => {
  const world = atGate({ quorum: 2, fields });
  for (const [by, reason] of [
    ['ann', 'x'],
    ['ann', 'x'],
    ['bob', 'y'],
  ])
    world.signal({ gate: 'ok', decision: 'approve', by, edit: { reason } });
  approve(world, 'cy', { reason: 'z' });
  expect(ignored(world)).toEqual(['already_counted', 'other_answers', 'other_answers']);
  expect(names(world)).toEqual(['ann']);
});

test('a gate that expires says who had approved', () => {
  const world = atGate({ quorum: 2, timeout: '1m' });
  approve(world, 'ann');
  world.nowMs += 60_000;
  world.turn();
  expect(world.view().error.message).toContain('expired with too few approvals (1 of 2: ann)');
});

test('a quorum that only the starter could complete fails at once', () => {
  const world = atGate({ quorum: 2, selfApproval: false, approvers: ['ann', STARTER] });
  expect(world.view().error.message).toContain('sam started the run, which leaves only ann');
});

test('work that used the answers is stale once they are given otherwise', () => {
  const world = atGate({ fields }, [
    bash('use', { command: 'work {{ok.fields.reason}}' }),
    bash('last', { deps: ['use'] }),
  ]);
  approve(world, 'ann', { reason: 'x' });
  end(world, 'use: bash');
  end(world, 'last: bash', failed('command_failed'));
  world.retry({ rerun: ['ok'] });
  end(world, 'ok: prepare');
  approve(world, 'ann', { reason: 'y' }, 'ok.2');
  expect(statuses(world).ok).toBe('completed');
  expect(world.openGates()).toMatchObject([{ kind: 'stale', subject: { steps: [{ id: 'use' }] } }]);
});
