import fc from 'fast-check';
import picomatch from 'picomatch';
import { globMatcher } from '../../src/platform/glob.js';

test('a glob with many stars does not backtrack', () => {
  const matches = globMatcher(`${'*a'.repeat(20)}*b`);
  expect([matches('a'.repeat(255)), matches(`${'a'.repeat(254)}b`)]).toEqual([false, true]);
});

test('a glob with many choices matches what picomatch matches', () => {
  const joined = (pieces, minLength, maxLength) =>
    fc.array(fc.constantFrom(...pieces), { minLength, maxLength }).map((parts) => parts.join(''));
  const slashed = (part, minLength) =>
    fc.array(part, { minLength, maxLength: 4 }).map((parts) => parts.join('/'));
  const part = joined(['*', '*', '*a', 'a*', '?', 'b', '.*', '*.b', '[ab]', '[^a]', '{a,b*}'], 1, 3);
  const globs = fc.tuple(fc.constantFrom('', '', '!'), slashed(fc.oneof(part, part, fc.constant('**')), 2));
  const paths = slashed(joined(['a', 'b', '.a', '.b', 'a.'], 1, 3), 1);
  const agree = ([sign, rest], some) => {
    const glob = sign + rest;
    const [ours, theirs] = [globMatcher(glob), picomatch(glob, { dot: true, noextglob: true })];
    expect(some.filter((path) => ours(path))).toEqual(some.filter((path) => theirs(path)));
  };
  fc.assert(fc.property(globs, fc.array(paths, { minLength: 30, maxLength: 30 }), agree), {
    seed: 1,
    numRuns: 300,
  });
});
