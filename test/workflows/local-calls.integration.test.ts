import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../support/eventually.js';
import { approval, bash, settled, story, workflow } from '../support/runs.js';
import { startService, type TestService } from '../support/service.js';

let belay: TestService;
beforeAll(async () => void (belay = await startService()));
afterAll(() => belay.stop());

const calc = (id: string, expression: string) => ({ id, type: 'tool', tool: 'calc', args: { expression } });

/** The history's calls and the ends of its workflow tasks, a letter each: `l` local, `R` regular, `|` a task. */
async function shapeOf(id: string) {
  const { events } = JSON.parse(await workflow(belay, 'show', id, '-o', 'json'));
  const letters = { MARKER_RECORDED: 'l', ACTIVITY_TASK_SCHEDULED: 'R', WORKFLOW_TASK_COMPLETED: '|' };
  return events.map(({ eventType }) => letters[eventType.replace('EVENT_TYPE_', '')] ?? '').join('');
}

test('a chain of pure calls takes a few batches, beside commands too, and replays to the same state', async () => {
  const chain = Array.from({ length: 130 }, (_, n) => calc(`s${n}`, n ? `{{s${n - 1}}} + 1` : '1'));
  const last = { ...calc('last', '{{s129}} * 2'), deps: ['gate'] };
  const beside = [
    bash('c0', 'true'),
    bash('c1', 'true', { deps: ['c0'], when: 'true' }),
    bash('c2', 'true', { deps: ['s60'] }),
  ];
  const gate = approval('gate', { deps: ['s129', 'c1', 'c2'] });
  await settled(belay.client, 'chain', [...chain, ...beside, gate, last]);
  expect((await shapeOf('chain')).replaceAll('|', '').length).toBeLessThan(65);

  const state = () => workflow(belay, 'query', 'chain', '--type', '__belay_state', '-o', 'json');
  const before = await state();
  await belay.restart();
  expect(await state()).toBe(before);
  await belay.client.decide('chain', 'gate', { decision: 'approve' });
  await story(belay.client, 'chain');
  expect(await belay.client.output('chain')).toBe(260);
});

test('commands are regular activities, and pure calls that start beside one share another', async () => {
  await settled(belay.client, 'mixed', [bash('a', 'true'), calc('b', '1'), calc('c', '2'), calc('d', '3')]);
  expect(await shapeOf('mixed')).toMatch(/^\|RR\|/);
  expect(await belay.client.output('mixed')).toBe(3);
});

test('each item of a batched list has its own result, and its own failure', async () => {
  const forEach = Array.from({ length: 300 }, (_, n) => (n === 200 ? '(' : n));
  await settled(belay.client, 'list', [{ ...calc('twice', '{{item}} * 2'), forEach }]);
  const { steps, error } = await belay.client.get('list');
  expect(error.message).toMatch(/1 of 300 items failed. twice\[200\]/);
  expect(steps.find(({ id }) => id === 'twice[299]')).toMatchObject({ status: 'completed', output: 598 });
  expect((await shapeOf('list')).replaceAll('|', '').length).toBeLessThan(100);
});

test('a loop of pure calls that would not end by itself hears a cancel', async () => {
  const spin = { id: 'spin', type: 'value', expr: 'iteration', until: 'false', maxIterations: 100_000 };
  await belay.client.start({ id: 'spin', plan: { steps: [spin] } });
  await eventually('a second round', async () => (await belay.client.get('spin')).steps[0].round > 1);
  await belay.client.cancel('spin');
  await story(belay.client, 'spin');
  expect((await belay.client.get('spin')).status).toBe('cancelled');
});

test('a local call that fails is made again as a regular activity, whose error counts', async () => {
  const read = { id: 'read', type: 'tool', tool: 'numbers', args: { text: '{{big}}' }, deps: ['gate'] };
  await settled(belay.client, 'lost', [bash('big', 'seq 5000'), approval('gate', { deps: ['big'] }), read]);
  const store = join(belay.home, 'store');
  for (const path of readdirSync(store, { recursive: true, encoding: 'utf8' })) {
    if (/blobs\/./.test(path)) rmSync(join(store, path));
  }
  await belay.client.decide('lost', 'gate', { decision: 'approve' });
  await story(belay.client, 'lost');
  expect((await belay.client.get('lost')).error).toMatchObject({ type: 'storage_failed', step: 'read' });
  // After the batch come the call alone and its stop, and then the archive, which is local.
  expect(await shapeOf('lost')).toMatch(/l(R\|+){2}l$/);
});
