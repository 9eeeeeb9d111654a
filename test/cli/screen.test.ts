import { width } from '../../src/cli/text.js';
import { checklist } from '../../src/cli/watch/checklist.js';
import { readAnswer } from '../../src/cli/watch/prompt.js';
import type { EventBody } from '../../src/core/view/events.js';
import { RunFold } from '../../src/core/view/fold.js';
import { inert, inertJson } from '../../src/platform/inert-text.js';

function thousandSteps() {
  const steps = Array.from({ length: 1000 }, (_, index) => ({
    id: `s${index}`,
    type: 'bash' as const,
    deps: [],
    description: '漢字\n\x1b[2J'.repeat(30),
  }));
  const events: EventBody[] = [
    {
      type: 'run.started',
      id: 'r',
      goal: 'count',
      flow: null,
      workItem: null,
      workspace: '/',
      queue: 'belay',
      budget: {},
    },
    { type: 'plan.adopted', revision: 1, rationale: null, author: 'person', steps, kept: [], definition: {} },
    ...steps.slice(0, 501).map(({ id }) => ({ type: 'step.started' as const, step: id, try: 1 })),
    ...steps.slice(1, 501).map(({ id }) => ({ type: 'step.completed' as const, step: id, output: '' })),
  ];
  const fold = new RunFold();
  events.forEach((event, index) => fold.add({ ...event, seq: index + 1, at: '2030-01-01T00:00:00.000Z' }));
  return fold.view();
}

test.each([
  [80, 24],
  [30, 6],
  [5, 2],
])('a checklist of 1,000 steps fits %d columns and %d rows', (columns, rows) => {
  const lines = checklist(thousandSteps(), { columns, rows }).map(({ text }) => text);
  expect(lines).toHaveLength(rows);
  expect(lines.filter((line) => width(line) > columns || /\p{Cc}/u.test(line))).toEqual([]);
  expect(lines.at(-1)).toContain('50%');
});

test('a long checklist shows what runs and what comes next, and counts the rest', () => {
  const text = checklist(thousandSteps(), { columns: 80, rows: 10 })
    .map((line) => line.text)
    .join('\n');
  expect(text).toMatch(/▸ s0 +running[^]*· s501 +pending[^]*994 more: 497 completed, 497 pending/);
});

test('control characters are spelled out, and JSON keeps its meaning', () => {
  const text = 'a\x1b[1m\x9b\r\u202eb\r\n\tc';
  expect(inert(text)).toBe('a\\u001b[1m\\u009b\\u000d\\u202eb\n\tc');
  expect(inertJson(text)).toMatch(/^[ -~]+$/);
  expect(JSON.parse(inertJson(text))).toBe(text);
});

test.each([
  ['approval', 'Yes, fine', { decision: 'approve', comment: 'fine' }],
  ['approval', 'yikes', undefined],
  ['budget', 'y', undefined],
  ['budget', 'usd=2.5 duration=2h', { decision: 'approve', edit: { usd: 2.5, duration: '2h' } }],
  ['doubt', 'n', undefined],
  ['doubt', 'h', { decision: 'approve', edit: { outcome: 'happened' } }],
  [
    'failed_undo',
    'k it is there',
    { decision: 'approve', comment: 'it is there', edit: { outcome: 'keep' } },
  ],
  ['unknown_output', '/srv/pr 7', { decision: 'approve', edit: { output: '/srv/pr 7' } }],
  ['unknown_output', '/fail', { decision: 'reject' }],
  ['unknown_output', '', undefined],
  ['stale', 'r', { decision: 'approve', edit: { outcome: 'rerun' } }],
  ['stale', 'n', undefined],
  ['stale', 'stop', { decision: 'reject' }],
  ['question', 'no thanks', { decision: 'approve', comment: 'no thanks' }],
] as const)('at a gate of the kind %s, %j means %j', (kind, line, answer) => {
  expect(readAnswer(kind, line)).toEqual(answer);
});
