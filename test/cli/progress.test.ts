import { describeStop } from '../../src/cli/describe-run.js';
import { checklist } from '../../src/cli/watch/checklist.js';
import { afterBackoffs, callText, subjectOf } from '../../src/core/view/activity.js';
import { RunFold } from '../../src/core/view/fold.js';
import { lastLines } from '../../src/core/view/last-lines.js';

const steps = [
  { id: 'edit', type: 'agent', prompt: 'Edit' },
  { id: 'more', type: 'agent', prompt: 'More' },
  { id: 'build', type: 'bash', command: 'make\n  all' },
  { id: 'lint', type: 'bash', command: 'lint' },
  { id: 'ship', type: 'bash', command: 'ship', deps: ['edit', 'build'] },
];
const started = (step) => ({ type: 'step.started', step, try: 1 });

function viewAfter(...events) {
  const fold = new RunFold();
  const outlines = steps.map(({ id, type, deps = [] }) => ({ id, type, deps }));
  [
    { type: 'run.started', id: 'r', goal: null, flow: 'f', workspace: '/w' },
    { type: 'plan.adopted', revision: 1, steps: outlines, kept: [], definition: { steps, maxParallel: 2 } },
    { type: 'phase.changed', phase: 'executing' },
    ...events,
  ].forEach((event, index) => fold.add({ ...event, seq: index + 1, at: '2030-01-01T00:00:00.000Z' }));
  return fold.view();
}
const standing = (...events) =>
  viewAfter(...events).steps.map(({ doing, waitsFor }) => doing?.what ?? waitsFor);

test('a revision that sets no maxParallel keeps the one in force', () => {
  const outlines = steps.map(({ id, type, deps = [] }) => ({ id, type, deps }));
  const revised = { type: 'plan.adopted', revision: 2, steps: outlines, kept: [], definition: { steps } };
  expect(standing(revised, started('edit'), started('build'))[3]).toBe('a slot (maxParallel is 2)');
});

test('each step says what it does, or what it waits for', () => {
  expect(standing({ type: 'snapshot.started' })).toEqual([
    ...Array(4).fill('the first snapshot'),
    'edit, build',
  ]);
  const working = [
    started('edit'),
    started('build'),
    { type: 'tool.started', agent: 'edit', tool: 'bash', about: 'npm test' },
  ];
  expect(standing(...working)).toEqual([
    'bash npm test',
    'the write lock, which edit holds',
    'make all',
    'a slot (maxParallel is 2)',
    'edit, build',
  ]);
  const quota = {
    type: 'model.backing_off',
    agent: 'edit',
    model: 'm',
    limited: true,
    until: '2030-01-01T09:30:00.000Z',
  };
  for (const [event, expected] of [
    [{ type: 'tool.called', agent: 'edit', tool: 'bash', errorType: null }, 'thinking'],
    [{ type: 'check.started', step: 'edit', command: 'tsc' }, 'check tsc'],
    [{ type: 'gate.opened', gate: 'g', step: 'edit' }, 'gate g'],
    [quota, 'the quota of m, at 09:30:00 UTC'],
  ])
    expect(standing(...working, event)[0]).toBe(expected);
});

test('once its backoff is over, a step no longer waits for another try', () => {
  const until = '2030-01-01T09:30:00.000Z';
  const run = viewAfter(started('edit'), { type: 'model.backing_off', agent: 'edit', model: 'm', until });
  const [before, after] = [-1, 0].map((ms) => afterBackoffs(run, Date.parse(until) + ms).steps[0]);
  expect(before.waitsFor).toBe('another try of m, at 09:30:00 UTC');
  expect([after.waitsFor, after.doing]).toEqual([undefined, { what: 'thinking', since: until }]);
});

test("a step's line names its outside agent", () => {
  const outlines = [{ id: 'fix', type: 'agent', deps: [] }];
  const definition = { steps: [{ id: 'fix', type: 'agent', agent: 'opencode' }] };
  const run = viewAfter(
    { type: 'plan.adopted', revision: 1, steps: outlines, kept: [], definition },
    started('fix'),
  );
  expect(checklist(run, { columns: 80, rows: 24 })[2].text).toMatch(/fix +running .*\(opencode\) thinking$/);
});

test('a loop that waits to start after a retry shows no round', () => {
  const error = { type: 'max_iterations', message: 'm' };
  const failed = [
    { ...started('build'), round: 4 },
    { type: 'step.failed', step: 'build', error },
  ];
  const roundAfter = (...events) => viewAfter(...failed, ...events).steps[2].round;
  const retried = { type: 'run.retried', steps: ['build'] };
  expect([roundAfter(), roundAfter(retried), roundAfter(retried, { ...started('build'), round: 5 })]).toEqual(
    [4, undefined, 5],
  );
});

test('a call is shown with its item, and with its other references as written', () => {
  const expanded = { type: 'step.expanded', step: 'ship', items: 1, values: ['$&b'] };
  const definition = {
    steps: [{ id: 'ship', type: 'bash', command: 'ship {{ item }} {{build}} \\{{item}}' }],
  };
  const adopted = {
    type: 'plan.adopted',
    revision: 1,
    steps: [{ id: 'ship', type: 'bash', deps: [] }],
    kept: [],
    definition,
  };
  expect(standing(adopted, expanded, started('ship[0]'))[1]).toBe('ship $&b {{build}} \\{{item}}');
  const get = { tool: 'http', args: { url: 'http://{{item.host}}/' } };
  expect(callText(get, '{"host":"a"}')).toBe('http http://a/');
  expect(callText(get, '{"host":"a","cut…')).toBe('http http://{{item.host}}/');
});

test("a call's subject is one short line, whatever its arguments hold", () => {
  expect(subjectOf({ content: 'long', path: 'a.txt' })).toBe('a.txt');
  expect(subjectOf({ command: `a\n\x1b\u202e${'😀'.repeat(9000)}` })).toMatch(/^a (😀){58}…$/u);
});

test("a command's last lines are as last drawn, and take only the checklist's spare rows", () => {
  const lines = lastLines('old\n\x1b]0;t\x07\x1b[1;31mred\x1b[0m\r\n\n10%\r\x1b[K20%\x1b[1G30%\r', 2);
  expect(lines).toEqual(['red', '30%']);
  const drawn = (rows) =>
    checklist(viewAfter(started('build')), { columns: 80, rows }, { of: ({ doing }) => (doing ? lines : []) })
      .map(({ text }) => text)
      .join('\n');
  expect(drawn(24)).toMatch(/^In \/w\n[^]*make all\n +│ red\n +│ 30%\n/m);
  expect(drawn(9)).toMatch(/^Run r[^]*make all\n +│ 30%\n/);
});

test('an ending tells a failed check once, with the end of its output', () => {
  const output = Array.from({ length: 99 }, (_, n) => `line ${n}`).join('\n');
  const error = { type: 'check_failed', step: 'edit', message: `The check \`t\` failed:\n${output}` };
  const check = {
    type: 'check.ended',
    step: 'edit',
    check: { command: 't', passed: false, exitCode: 1, output },
  };
  const failed = [
    { type: 'step.failed', step: 'edit', error },
    { type: 'run.failed', stopReason: 'check_failed', error },
  ];
  const told = describeStop(viewAfter(started('edit'), check, check, ...failed));
  expect(told).toMatch(/Error: The check `t` failed\. \[check_failed\]\n +…\n +line 87\n/);
  expect(told.match(/line 98/g)).toHaveLength(1);
});

test('a loop takes one line of the checklist, however many rounds it has had', () => {
  const loop = { id: 'build', type: 'bash', deps: [], until: 'false', maxIterations: 10_000 };
  const rounds = Array.from({ length: 9999 }, (_, index) => [
    { ...started('build'), round: index + 1 },
    { type: 'step.round_ended', step: 'build', round: index + 1, output: 'red' },
    { type: 'step.round_started', step: 'build', round: index + 2 },
  ]);
  const adopted = { type: 'plan.adopted', revision: 1, steps: [loop], kept: [], definition: { steps } };
  const run = viewAfter(adopted, ...rounds.flat(), { ...started('build'), round: 10_000 });
  const [, , ...lines] = checklist(run, { columns: 80, rows: 24 }).map(({ text }) => text);
  expect(lines.slice(0, -1)).toEqual([
    expect.stringMatching(/▸ build +running .*\(round 10000 of 10000\) make all$/),
  ]);
});

test('a run sleeps only while no step works, even one that makes no call', () => {
  const outlines = [
    { id: 'nap', type: 'wait', deps: [] },
    { id: 'sum', type: 'value', deps: [] },
  ];
  const sleep = { step: 'nap', before: 'wait', until: '2030-01-01T09:30:00.000Z' };
  const events = [
    { type: 'plan.adopted', revision: 1, steps: outlines, kept: [], definition: {} },
    started('nap'),
    { type: 'step.sleeping', ...sleep },
    started('sum'),
  ];
  expect(viewAfter(...events).sleeping).toBeUndefined();
  expect(viewAfter(...events, { type: 'step.completed', step: 'sum', output: 1 }).sleeping).toEqual({
    ...sleep,
    others: 0,
  });
});
