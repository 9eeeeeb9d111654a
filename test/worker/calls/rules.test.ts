import fc from 'fast-check';
import { globMatches } from '../../../src/core/text.js';
import { namesHost, pathTouches, urlTouches, urlWithin } from '../../../src/tools/permissions/rules.js';
import { permissionsSchema } from '../../../src/tools/permissions/schema.js';

test('a glob matches as its regular expression does', () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
  const agrees = (glob, word) =>
    globMatches(glob, word) === RegExp(`^${glob.replaceAll('*', '.*')}$`, 's').test(word);
  fc.assert(fc.property(text('a', 'b', '*'), text('a', 'b', '\n'), agrees), { seed: 1, numRuns: 3000 });
});

test.each(['', 'bash(', 'bash()', 'bash (ls)', '(ls)', 'files__read(x)'])('"%s" is no rule', (rule) => {
  expect(permissionsSchema.safeParse({ deny: [rule] }).error.issues).toMatchObject([{ path: ['deny', 0] }]);
});

test.each([
  ['.env*', 'a/b/.env.local', true],
  ['.env*', 'a.env', false],
  ['secrets', 'a/secrets/key', true],
  ['./config/', 'config/a', true],
  ['config/a', 'b/config/a', false],
  ['**/config/a', 'config/a', true],
  ['/w/a*', 'ab', true],
])('%s on the path %s: %s', (pattern, relative, wanted) => {
  expect(pathTouches(pattern, { relative, absolute: `/w/${relative}` })).toBe(wanted);
});

test('no other part of a URL can pose as its host', () => {
  const covers = (url) => urlWithin('https://*.a.test/*', new URL(url));
  const urls = ['https://X.a.test', 'https://b.test/.a.test/', 'https://x.a.test@b.test/'];
  expect(urls.map(covers)).toEqual([true, false, false]);
  expect(urlTouches('a.test/admin*', new URL('http://A.test.:81/%61dmin'))).toBe(true);
  expect(namesHost('http://a.test*', new URL('http://a.test.b.test/'))).toBe(false);
});
