import { reloadFiles } from '../../../../src/api/runs/files/spec.js';

const copy = (apply) => ({ isolate: { apply, protect: ['test'] } });

test.each([
  ['a stricter apply holds', copy('auto'), { apply: 'auto' }, {}, copy('ask')],
  ['a looser one does not', copy('ask'), {}, { apply: 'auto' }, copy('ask')],
  [
    "an unchanged one leaves the request's",
    copy('auto'),
    { apply: 'never' },
    { apply: 'never' },
    copy('auto'),
  ],
  ['the copy stays', copy('ask'), { isolate: true }, {}, copy('ask')],
  ['snapshots begin', undefined, {}, { snapshots: true }, { snapshots: true }],
  ['snapshots are no longer off', { snapshots: false }, { snapshots: false }, {}, {}],
  ['snapshots go on', { snapshots: true }, { snapshots: true }, { snapshots: false }, { snapshots: true }],
  ["the request's refusal of a copy stands", undefined, { isolate: true }, { isolate: true }, undefined],
])('after a reload, %s', (_what, current, before, after, files) => {
  expect(reloadFiles(current, before, after)).toEqual({ files, problems: [] });
});

test("a reload that asks for a copy is refused where the run works in the user's folder", () => {
  expect(reloadFiles(undefined, {}, { isolate: true }).problems).toMatchObject([{ path: 'isolate' }]);
});
