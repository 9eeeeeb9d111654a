import { linesOf } from '../../support/runs.js';
import { followReadme, type Reader } from './readme.js';

let reader: Reader;
beforeAll(async () => {
  reader = await followReadme('issue-to-pr');
});
afterAll(() => reader?.stop());

test('an issue becomes one pull request, after a failed review and an approval, and its title stays text', async () => {
  expect((await reader.next()).code).toBe(0);
  await reader.next();
  expect(linesOf(reader, 'forge/pulls')).toEqual([]);
  await reader.next();

  const run = await reader.status(linesOf(reader, 'answers')[0].split(' ')[1]);
  expect(run.gates.map(({ kind }) => kind)).toEqual(['approval']);
  const [, usd, calls] = /^Cost: (\S+) USD for (\d+) model calls\.$/.exec(
    linesOf(reader, 'forge/pulls').at(-1),
  );
  expect(Number(usd)).toBeGreaterThan(0);
  expect([Number(usd), Number(calls)]).toEqual([run.usage.usd, 8]);
  expect(JSON.stringify(run)).not.toContain('an-example-token');
  expect(reader.unread()).toEqual([]);
});
