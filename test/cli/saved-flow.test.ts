import { parse } from 'yaml';
import { withInputs } from '../../src/cli/flow-inputs.js';
import { mermaid } from '../../src/cli/mermaid.js';
import { asAsked, flowText, standalone } from '../../src/cli/saved-flow.js';
import { validatePlan } from '../../src/core/plan/validate.js';
import { localPlanRules } from '../../src/service/wiring/plan-rules.js';

const bash = (id, more = {}) => ({ id, type: 'bash', command: 'true', ...more });
const report = { id: 'report', type: 'merge', deps: ['good', 'bad'] };

function saved(first, kept, added) {
  const second = [...first.filter(({ id }) => kept.includes(id)), ...added];
  const revisions = [
    { kept: [], plan: { steps: first } },
    { kept, plan: { steps: second } },
  ];
  const flow = parse(flowText(standalone(revisions)));
  expect(validatePlan(flow, localPlanRules()).errors).toEqual([]);
  return flow.steps;
}

test('a frozen step no longer waits for a dropped one', () => {
  const steps = saved([bash('good'), bash('bad'), report], ['good', 'report'], [bash('fix')]);
  expect(steps).toEqual([bash('good'), { ...report, deps: ['good'] }, bash('fix')]);
});

test('a step written anew after a frozen one makes no cycle', () => {
  const again = bash('bad', { deps: ['report'] });
  const steps = saved([bash('good'), bash('bad'), report], ['good', 'report'], [again]);
  expect(steps).toEqual([bash('good'), { ...report, deps: ['good'] }, again]);
});

test('a dropped step that a frozen one reads comes back, free to fail', () => {
  const fallback = bash('fallback', { when: 'steps.bad.status == "failed"' });
  const steps = saved([bash('bad'), fallback], ['fallback'], []);
  expect(steps).toEqual([bash('bad', { required: false }), fallback]);
});

test("a group's steps get the goal and the inputs too", () => {
  const inner = [bash('read', { command: 'cat notes.txt' }), { id: 'sum', type: 'agent', prompt: 'Sum up.' }];
  const goal = 'Read notes.txt';
  const { plan } = withInputs(asAsked({ steps: [{ id: 'g', type: 'group', steps: inner }] }, { goal }), goal);
  expect(parse(flowText(plan)).steps[0].steps).toMatchObject([
    { command: 'cat {{inputs.file}}' },
    { prompt: 'Sum up.\n\nThis step serves the goal: Read {{inputs.file}}' },
  ]);
});

test('ids and descriptions stay text in a chart', () => {
  const description = '"]\nclick <b> %%{x}%% direction LR';
  expect(mermaid([{ id: 'end', type: 'bash', description, deps: [] }])).toBe(
    'flowchart TD\n  s1["end<br>#34;#93; click #60;b#62; #37;#37;#123;x#125;#37;#37; direction#32;LR<br>bash"]\n',
  );
});
