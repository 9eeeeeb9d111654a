import { coversHost, normalHost } from '../../src/core/hosts.js';
import { validatePlan } from '../../src/core/plan/validate.js';

test.each([
  [' Registry.Example. ', 'registry.example'],
  ['https://user:word@Registry.example/a/b?c', 'registry.example'],
  ['http://localhost:4873/', 'localhost:4873'],
  ['example.org/simple', 'example.org'],
  ['*.Example.org:0443', '*.example.org:443'],
  ['bücher.example', 'xn--bcher-kva.example'],
  ['0x7f.1:80', '127.0.0.1:80'],
  ['0:0:0:0:0:0:0:1', '[::1]'],
  ['[::1]:8080', '[::1]:8080'],
])('%s is the entry %s', (written, normal) => expect(normalHost(written)).toBe(normal));

test.each([
  '',
  '*',
  '*.',
  'a.*.org',
  '*.0.0.1',
  'a b',
  'a,b',
  'a:0',
  'a:70000',
  'a:b',
  '10.0.0.0/8',
  '{{x}}',
])('"%s" is no host', (written) => expect(normalHost(written)).toBeUndefined());

test('an entry covers the ports of the web unless it names one, and a wildcard only what lies below it', () => {
  const covers = (host) => coversHost(['a.test', '*.b.test', 'c.test:22'], host);
  const covered = ['a.test:80', 'a.test:443', 'x.y.b.test', '*.x.b.test', 'c.test:22'];
  const others = ['a.test:22', 'x.a.test', '*.a.test', 'b.test', 'xb.test', 'c.test'];
  expect([...covered, ...others].filter(covers)).toEqual(covered);
});

test('a flow is told which of its hosts is wrong', () => {
  const steps = [{ id: 'a', type: 'bash', command: 'true', network: ['a.test', 'a.*.test'] }];
  expect(validatePlan({ steps }, {}).errors).toMatchObject([
    { path: 'steps[0].network[1]', message: expect.stringContaining('expected a host such as') },
  ]);
});

test('a flow may give one host alone, or a boolean as people type it', () => {
  const read = (network) => {
    const { checked, errors } = validatePlan(
      { steps: [{ id: 'a', type: 'bash', command: 'true', network }] },
      {},
    );
    return checked ? checked.plan.steps[0].network : errors[0].message;
  };
  expect(['yes', 'Off', 'a.test', 'ture'].map(read)).toEqual([
    true,
    false,
    ['a.test'],
    'expected true, false or a list of hosts as text, found "ture"',
  ]);
});
