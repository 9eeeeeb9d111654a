import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { admit } from '../../../src/api/runs/admit.js';
import { filesSpecOf } from '../../../src/api/runs/files/spec.js';
import { localPlanRules } from '../../../src/service/wiring/plan-rules.js';
import { bash } from '../../core/plan/plans.js';

const dir = realpathSync(mkdtempSync(join(tmpdir(), 'belay-model-request-')));
afterAll(() => rmSync(dir, { recursive: true }));

const budget = { usd: 2, maxSteps: 2, onUnavailable: 'stop' };
const config = { dir, workspaces: [dir], flows: dir, budget, isolate: true, apply: 'ask' };
const steps = [bash('a')];
writeFileSync(
  join(dir, 'own.json'),
  JSON.stringify({ steps, budget: { usd: 9 }, isolate: true, apply: 'auto' }),
);

const refused = (request) =>
  admit(request, config, localPlanRules()).then(
    () => [],
    ({ errors }) => errors.map(({ path }) => path),
  );

test.each([
  ['isolate', { goal: 'x', isolate: false }],
  ['isolate', { flow: 'own', isolate: false }],
  ['isolate', { plan: { steps, isolate: false } }],
  ['apply', { goal: 'x', apply: 'auto' }],
  ['snapshots', { plan: { steps, snapshots: false } }],
  ['queue', { goal: 'x', queue: 'other' }],
  ['budget.usd', { flow: 'own', budget: { usd: 10 } }],
  ['budget.usd', { plan: { flow: { steps, Budget: { usd: 3 } } } }],
  ['budget.onUnavailable', { goal: 'x', budget: { onUnavailable: 'wait' } }],
  ['steps', { plan: { steps: [bash('a'), bash('b'), bash('c')] } }],
  ['maxParallel', { plan: { steps, maxParallel: 100 } }],
  ['concurrency', { plan: { steps, concurrency: { key: 'k' } } }],
])('%s is refused to a model and not to a person in %j', async (path, request) => {
  expect(await refused({ ...request, origin: 'model' })).toEqual([path]);
  expect(await refused(request)).toEqual([]);
});

test.each([
  { flow: 'own', budget: { usd: 9 }, apply: 'auto' },
  { plan: { steps, budget: { usd: 1 }, isolate: true, apply: 'never' }, review: true },
])('a model may ask for what holds anyway, or for less: %j', async (request) => {
  expect(await refused({ ...request, origin: 'model' })).toEqual([]);
});

test("the config's isolation holds for a model's plan, as it does not for a person's", () => {
  const plan = { steps };
  expect(filesSpecOf({ plan, origin: 'model' }, plan, config)).toEqual({ isolate: { apply: 'ask' } });
  expect(filesSpecOf({ plan }, plan, config)).toBeUndefined();
});
