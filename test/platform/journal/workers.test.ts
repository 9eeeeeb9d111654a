import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { WorkerLease, workersOf } from '../../../src/platform/journal/workers.js';
import { fileStore } from '../../../src/platform/store/file-store.js';
import { eventually } from '../../support/eventually.js';

const root = mkdtempSync(join(tmpdir(), 'belay-test-'));
const store = fileStore(root);
afterAll(() => rmSync(root, { recursive: true }));

const IDLE = { limit: 4, runs: [] };

test('a worker of this host is lost as soon as its process is gone, and until it is forgotten', async () => {
  const [dead, next] = [0, 1].map(() => new WorkerLease(store, 'dead', 'here'));
  dead.process = { ...dead.process, pid: spawnSync('true').pid };
  await dead.renew(IDLE);
  const lost = await next.renew(IDLE);
  expect(lost).toMatchObject([{ identity: dead.identity, dead: true }]);
  await lost[0].forget();
  expect(await next.renew(IDLE)).toEqual([]);
});

test('a worker of another host is lost only when it falls silent, and is found again when it speaks', async () => {
  const [far, near] = ['there', 'here'].map((host) => new WorkerLease(store, 'silent', host));
  await far.renew(IDLE);
  expect(await near.renew(IDLE)).toEqual([]);
  const lost = await eventually('the silence', async () => (await near.renew(IDLE))[0]);
  expect(lost).toMatchObject({ identity: far.identity, dead: false });
  await far.renew(IDLE);
  expect(await near.renew(IDLE)).toEqual([]);
});

test("an API reads a queue's latest backlog", async () => {
  const lease = new WorkerLease(store, 'busy', 'here');
  const backlog = { limit: 4, runs: [{ run: 'r', steps: ['a', 'b'] }] };
  for (const each of [IDLE, backlog]) await lease.renew(each);
  expect(await workersOf(store, 'busy')).toMatchObject([{ seemsLost: false, backlog }]);
  expect(await workersOf(store, 'other')).toEqual([]);
});
