import { fileSettingsOf } from '../../../src/core/plan/isolation.js';
import { validatePlan } from '../../../src/core/plan/validate.js';

function found(step, plan = {}) {
  const steps = [{ id: 'fix', type: 'agent', prompt: 'Fix it.', ...step }];
  const { errors, warnings } = validatePlan({ steps, ...plan }, { tools: new Map() });
  return [...errors, ...warnings].map(({ code, path }) => `${code} ${path.replace('steps[0].', '')}`);
}

test.each([
  [
    { isolate: true, attempts: ['efficient', 'capable'], protect: ['test/**', '!test/new/**', 'a..b', '~x'] },
    [],
  ],
  [{ isolate: false, model: 'capable' }, []],
  [{ isolate: false, attempts: ['efficient'] }, ['invalid_value isolate']],
  [{ isolate: 'no', protect: 'test/**' }, ['invalid_value isolate']],
  [{ model: 'capable', attempts: ['efficient'] }, ['invalid_value model']],
  [{ protect: ['!test/**'] }, ['invalid_value protect']],
  [{ protect: [] }, ['invalid_value protect']],
  [{ readonly: true, isolate: true, protect: ['a'] }, ['no_effect isolate', 'no_effect protect']],
  [{ readonly: true, attempts: ['efficient', 'capable'] }, []],
])('a step with %j gets %j', (step, expected) => {
  expect(found(step)).toEqual(expected);
});

test.each(['/etc/**', '!/etc', '~/notes', '..', '../lib/**', 'a/../../b', '{a,../b}/**', '!'])(
  'the glob %s is refused at its place',
  (glob) => expect(found({ protect: ['test/**', glob] })).toEqual(['invalid_value protect[1]']),
);

test('apply needs a copy of the run, not of a step', () => {
  expect(found({ isolate: true }, { apply: 'never' })).toEqual(['no_effect apply']);
  expect(found({}, { isolate: true, apply: 'never' })).toEqual([]);
});

test("a plan that is marked as a model's may add safeguards, but not lift them", () => {
  const careful = { snapshots: true, isolate: true, apply: 'never' };
  expect(fileSettingsOf({ origin: 'model', ...careful })).toEqual(careful);
  const careless = { origin: 'model', snapshots: false, isolate: true, apply: 'auto' };
  expect(fileSettingsOf(careless)).toEqual({ isolate: true });
  expect(found({}, careless)).toEqual(['no_effect snapshots', 'no_effect apply']);
});
