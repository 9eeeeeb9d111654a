import { linesOf } from '../../support/runs.js';
import { followReadme, type Reader } from './readme.js';

let reader: Reader;
beforeAll(async () => {
  reader = await followReadme('deploy');
});
afterAll(() => reader?.stop());

test('two deploys take turns, and the bad one is rolled back and paged once, through three kills', async () => {
  expect((await reader.next()).code).toBe(0);
  await reader.next();
  expect((await reader.next()).stderr).not.toContain('kill:');
  expect((await reader.next()).stderr).not.toContain('kill:');

  const ids = linesOf(reader, 'answers').map((line) => line.split(' ')[1]);
  const [good, bad] = await Promise.all(ids.slice(0, 2).map(reader.status));
  expect([good.status, bad.status]).toEqual(['completed', 'failed']);
  for (const { gates } of [good, bad])
    expect(gates).toMatchObject([{ kind: 'approval', approvals: [{ by: 'ana' }, { by: 'bo' }] }]);
  expect(bad.steps.filter(({ undone }) => undone).map(({ id }) => id)).toEqual([
    'roll[0]/push',
    'roll[1]/push',
  ]);
  expect(reader.unread()).toEqual([]);
}, 240_000);
