import { spawnSync } from 'node:child_process';
import { followReadme, type Reader } from './readme.js';

let reader: Reader;
beforeAll(async () => {
  reader = await followReadme('three-fixes');
});
afterAll(() => reader?.stop());

test('three agents fix three things beside the user, through a failed attempt, a kill and a request for changes', async () => {
  const testsPass = () => spawnSync(process.execPath, ['--test'], { cwd: reader.dir }).status === 0;
  expect((await reader.next()).code).toBe(0);
  await reader.next();
  expect(testsPass()).toBe(false);
  await reader.next();
  expect(testsPass()).toBe(true);

  const { status, steps, gates } = await reader.status('fix');
  expect([status, gates.map((gate) => `${gate.kind} ${gate.status}`)]).toEqual([
    'completed',
    ['changes rejected', 'changes approved'],
  ]);
  const agents = steps.slice(0, 3);
  expect(agents.map(({ checks }) => checks.map(({ passed }) => passed))).toEqual([
    [true],
    [true],
    [false, true],
  ]);
  const lastStart = Math.max(...agents.map(({ startedAt }) => Date.parse(startedAt)));
  expect(agents.filter(({ endedAt }) => Date.parse(endedAt) <= lastStart)).toEqual([]);
  expect(reader.unread()).toEqual([]);
});
