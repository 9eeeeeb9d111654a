import { ABSENT } from '../../../src/core/run/call.js';
import { failed } from './activities.js';
import { bash, callOf, decide, end, eventsOf, refuse, running, say, start, statuses } from './moves.js';
import { checked } from './scenarios.js';

const A = bash('a');
const B = bash('b', { deps: ['a'] });
const plan = (...steps) => ({ to: 'propose', plan: checked({ steps }) });
const failure = (type, message) => failed(type, { error: { type, message } });

function goal(request = {}) {
  const world = start([], { goal: 'a goal', ...request });
  end(world, 'plan');
  return world;
}

/** The model's plan has completed `a` and failed at `b`, and the planner is asked again. */
function failedAtB(request?) {
  const world = goal(request);
  say(world, 'planner', plan(A, B));
  end(world, 'a: bash');
  end(world, 'b: bash', failure('command_failed', 'the first error'));
  return world;
}

test('the same failing plan twice stops the run as no_progress, with the latest error', () => {
  const world = failedAtB();
  say(world, 'planner', plan(A, B));
  end(world, 'b: bash', failure('command_failed', 'the second error'));
  const error = { step: 'b', message: expect.stringContaining('the second error') };
  expect(world.view()).toMatchObject({ stopReason: 'no_progress', error });
});

test('a replanner that always errs stops the run as max_replans, with the latest error', () => {
  const world = failedAtB({ budget: { maxReplans: 2 } });
  for (const message of ['a cycle', 'no such tool'])
    say(world, 'planner', { to: 'fail', error: { type: 'invalid_plan', message } });
  const error = { message: expect.stringContaining('no such tool') };
  expect(world.view()).toMatchObject({ stopReason: 'max_replans', error, usage: { modelCalls: 3 } });
});

test('a completed step that the new plan lists again runs once, and its output is used', () => {
  const world = failedAtB();
  say(world, 'planner', plan(A, bash('c', { command: 'use {{a}}' })));
  expect(running(world)).toEqual(['c: bash']);
  expect(callOf(world, 'c: bash').input.scope.steps).toMatchObject([
    { id: 'a', output: { output: 'a/1/work' } },
  ]);
  expect(statuses(world)).toEqual({ a: 'completed', b: 'failed', c: 'running' });
});

test.each([
  [
    'budget_exhausted',
    { modelCalls: 1, onExhausted: 'stop' },
    (world) => end(world, 'planner: prepare the request'),
  ],
  ['model_unavailable', {}, (world) => refuse(world, 'planner', 'fatal', 'none')],
])(
  'after %s in a replan, a retry goes on with the planner and not the failed step',
  (reason, budget, stop) => {
    const world = failedAtB({ budget });
    stop(world);
    expect(world.view().stopReason).toBe(reason);
    const { head } = world.state.conversations['@planner'];
    world.retry({ budget: { modelCalls: 9 } });
    expect([...world.flying.values()]).toMatchObject([
      { conversation: '@planner', input: { head, pending: [] } },
    ]);
    expect(statuses(world).b).toBe('failed');
    say(world, 'planner', plan(bash('c')));
    expect(running(world)).toEqual(['c: bash']);
  },
);

test('an interrupted once step is settled under a new id, two revisions later', () => {
  const world = goal();
  say(world, 'planner', plan(bash('publish')));
  end(world, 'publish: bash', failed('timeout', { unsettled: true }));
  say(world, 'planner', plan(bash('other', { effect: 'read' })));
  end(world, 'other: bash', failed('command_failed'));
  say(world, 'planner', plan(bash('again', { command: 'work publish' })));
  expect(running(world)).toEqual(['again: settle the interrupted call']);
  expect(callOf(world, running(world)[0]).input.resumes).toBe('publish/1/work');
});

test('an interrupted once step that the planner changes is settled as it was before it runs as it is', () => {
  const world = goal();
  say(world, 'planner', plan(bash('publish')));
  end(world, 'publish: bash', failed('timeout', { unsettled: true }));
  say(world, 'planner', plan(bash('publish', { command: 'something else' })));
  expect([...world.flying.values()]).toMatchObject([
    { input: { resolveOnly: true, resumes: 'publish/1/work', action: { command: 'work publish' } } },
  ]);
  end(world, 'publish: settle the interrupted call', ABSENT);
  expect(callOf(world, 'publish: bash').input.action.command).toBe('something else');
});

test('a revision that only drops its undo neither repeats a once call nor leaves it standing', () => {
  const world = goal();
  say(world, 'planner', plan(bash('publish', { accept: ['check'], undo: 'unpublish' })));
  end(world, 'publish: bash');
  end(world, 'publish: check 1', failed('check_failed'));
  say(world, 'planner', plan(bash('publish', { accept: ['another check'] })));
  world.cancel();
  end(world, 'publish: check 1');
  expect(callOf(world, 'publish: undo').input.action.command).toBe('unpublish');
});

test('steering that the planner cannot act on is reported, and the plan goes on', () => {
  const world = goal({ budget: { maxReplans: 0 } });
  say(world, 'planner', plan(A, B));
  world.steer('skip b');
  end(world, 'a: bash');
  say(world, 'planner', { to: 'fail', error: { type: 'invalid_plan', message: 'a cycle' } });
  expect(eventsOf(world, 'steering.ignored')).toMatchObject([{ message: expect.stringContaining('skip b') }]);
  expect(running(world)).toEqual(['b: bash']);
});

test('a question that a cancel closed is asked again by a retry', () => {
  const world = goal();
  say(world, 'planner', { to: 'ask', question: 'Which version?' });
  world.cancel();
  world.turn();
  world.retry();
  const [gate] = world.openGates();
  expect(gate).toMatchObject({ kind: 'question', message: 'Which version?' });
  decide(world, { gate: gate.id, decision: 'approve', comment: '2.0' });
  expect(callOf(world, 'planner: prepare the request').input.pending[0].text).toContain('2.0');
});

test('steering for a goal that is then planned by rules is reported as not acted on', () => {
  const world = start([A], { goal: 'a goal' });
  world.steer('be quick');
  end(world, 'plan', { kind: 'ready' });
  end(world, 'planner: prepare the request', failed('internal'));
  world.retry();
  end(world, 'plan', { kind: 'planned', plan: checked({ steps: [A] }), author: 'offline_planner' });
  expect(eventsOf(world, 'steering.ignored')).toMatchObject([
    { message: expect.stringContaining('be quick') },
  ]);
});

describe('a goal that cannot be reached', () => {
  const error = { type: 'blocked', message: 'No such API.' };

  test.each([goal, failedAtB])('fails with the reason of a planner that is blocked (%p)', (begin) => {
    const world = begin();
    say(world, 'planner', { to: 'fail', error });
    expect(world.view()).toMatchObject({ status: 'failed', stopReason: 'blocked', error });
  });

  test("fails with an agent's reason, if the planner has only words for it", () => {
    const world = goal();
    say(world, 'planner', plan({ id: 'a', type: 'agent', prompt: 'work' }));
    say(world, 'a', { to: 'fail', error });
    say(world, 'planner', { to: 'finish', output: { output: 'It cannot be done.' } });
    expect(world.view()).toMatchObject({ status: 'failed', stopReason: 'blocked', error });
  });
});

test('the writer of the answer is not told of a failure that a revision has superseded', () => {
  const world = failedAtB();
  say(world, 'planner', plan(bash('c')));
  end(world, 'c: bash');
  const { steps } = callOf(world, 'answer: prepare the request').input.pending[0].task;
  expect(steps.map(({ id }) => id)).toEqual(['a', 'c']);
});
