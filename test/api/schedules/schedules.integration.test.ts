import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { BelayClient } from '../../../src/client/client.js';
import { eventually, startService, type TestService } from '../../support/service.js';

const RUNNER = 'runner-0123456789abcdef';
const YEARLY = '0 3 1 1 *';
const flow = (step: object, rest = {}) => JSON.stringify({ steps: [{ id: 'one', ...step }], ...rest });
const files = {
  'belay.yaml': JSON.stringify({
    tokens: { ci: { tokenEnv: 'CI_TOKEN', role: 'runner' } },
    webhooks: [
      { urlEnv: 'HOOK_URL', secretEnv: 'HOOK_SECRET', events: ['schedule.refused'] },
      { urlEnv: 'HOOK_URL', format: 'slack', events: ['schedule.refused'] },
    ],
  }),
  'flows/say.json': flow(
    { type: 'bash', command: 'echo {{inputs.word}}' },
    { inputs: { word: { type: 'string' } } },
  ),
  'flows/gated.json': flow({ type: 'approval' }),
  'flows/fragile.json': flow({ type: 'merge' }),
};

const posts = [];
const receiver = createServer(async (request, response) => {
  posts.push(await json(request));
  response.end();
});

let service: TestService;
beforeAll(async () => {
  await new Promise((resolve) => receiver.listen(0, '127.0.0.1', resolve));
  const hook = { HOOK_URL: `http://127.0.0.1:${receiver.address().port}`, HOOK_SECRET: 'a'.repeat(32) };
  // On the shared server, the schedules would go on firing after this file has ended.
  service = await startService({
    temporal: 'embedded',
    files,
    env: { CI_TOKEN: RUNNER, BELAY_IDLE_EXIT: '1s', ...hook },
  });
});
afterAll(async () => {
  await service?.stop();
  receiver.close();
});

const schedules = () => service.client.schedules;
const gated = (id: string, rest = {}) =>
  schedules().create({ id, cron: YEARLY, run: { flow: 'gated' }, ...rest });
const statuses = async (id: string) => (await schedules().get(id)).recent.map(({ status }) => status);
const reaches = (id: string, ...wanted: string[]) =>
  eventually(`${id} to be ${wanted}`, async () => `${await statuses(id)}` === `${wanted}`);

/** Fires, and returns once the run is there and a new second has begun, so that the next firing has its own id. */
async function fire(id: string) {
  await schedules().trigger(id);
  await reaches(id, 'running');
  const [{ run, at }] = (await schedules().get(id)).recent;
  await eventually('the next second', () => Date.now() > Date.parse(at) + 1000);
  return run;
}

test.concurrent(
  'the clock starts a run with its inputs, until the schedule is paused and removed',
  async () => {
    const cli = (...args: string[]) => service.cli(['schedule', ...args]);
    expect(await cli('add', 'tick', '--flow', 'say', '-i', 'word=hi', '--cron', '@every 2s')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Schedule tick: active'),
      stderr: '',
    });
    const { run } = await eventually('a run', async () =>
      (await schedules().get('tick')).recent.find(({ status }) => status === 'completed'),
    );
    expect(await service.client.output(run)).toBe('hi');
    expect((await cli('pause', 'tick')).stdout).toContain(run);
    expect((await cli('list')).stdout).toMatch(/tick +@every 2s +UTC +paused/);
    expect((await schedules().resume('tick')).nextTimes).not.toEqual([]);
    expect((await cli('remove', 'tick')).code).toBe(0);
    await expect(schedules().get('tick')).rejects.toMatchObject({ status: 404 });
  },
);

test.concurrent('times are in the zone, a repeat is safe, and other settings conflict', async () => {
  const first = await gated('tokyo', { timeZone: 'Asia/Tokyo' });
  expect(first.nextTimes[0]).toMatch(/-12-31T18:00:00/);
  expect(await gated('tokyo', { timeZone: 'Asia/Tokyo' })).toEqual(first);
  await expect(gated('tokyo')).rejects.toMatchObject({ status: 409 });
  expect((await schedules().list()).items.filter(({ id }) => id === 'tokyo')).toHaveLength(1);
});

test.concurrent.each([
  ['words', { cron: 'every day' }, /cron: "every day" cannot be used/],
  ['minute', { cron: '61 * * * *' }, /cron: .*minute/i],
  ['seconds', { cron: '0 0 3 * * *' }, /does not have five fields/],
  ['never', { cron: '0 0 30 2 *' }, /never comes/],
  ['zone', { timeZone: 'Mars/Olympus' }, /no time zone "Mars\/Olympus"/],
  ['window', { catchUp: '2s' }, /catchUp: .*at least 10s/],
  ['flow', { run: { flow: 'gatd' } }, /no flow "gatd"/],
  ['input', { run: { flow: 'say' } }, /word/],
])('a schedule with a bad setting is refused and not kept: %s', async (id, rest, why) => {
  await expect(gated(id, rest)).rejects.toMatchObject({ status: 422, message: expect.stringMatching(why) });
  await expect(schedules().get(id)).rejects.toMatchObject({ status: 404 });
});

test.concurrent(
  'a flow that broke since is refused at the firing, and show and the webhooks say why',
  async () => {
    await gated('broken', { run: { flow: 'fragile' } });
    writeFileSync(join(service.dir, 'flows/fragile.json'), flow({ type: 'merge', deps: ['ghost'] }));
    await schedules().trigger('broken');
    await reaches('broken', 'refused');
    expect((await service.cli(['schedule', 'show', 'broken'])).stdout).toMatch(/refused .*ghost/);
    await eventually('both webhooks', () => posts.length === 2);
    expect(posts.find(({ type }) => type)).toMatchObject({
      type: 'schedule.refused',
      data: { schedule: 'broken', run: { flow: 'fragile' }, error: expect.stringContaining('ghost') },
    });
    expect(posts.find(({ text }) => text).text).toBe('Schedule broken could not start its run');
  },
);

test.concurrent('a change keeps the firings and the pause, and a bad one changes nothing', async () => {
  const run = { flow: 'say', inputs: { word: 'old' }, workItem: 'T-1' };
  await schedules().create({ id: 'moves', cron: YEARLY, paused: true, run });
  await schedules().trigger('moves');
  await reaches('moves', 'completed');
  const flags = ['--cron', '30 2 * * *', '--time-zone', 'Europe/Paris', '--catch-up', '2h', '-i', 'word=new'];
  expect(await service.cli(['schedule', 'update', 'moves', ...flags])).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/warning: on \d{4}-03-\d\d the clocks in Europe\/Paris jump over 02:30/),
  });
  const changed = await schedules().get('moves');
  expect(changed).toMatchObject({
    cron: '30 2 * * *',
    paused: true,
    recent: [{ status: 'completed' }],
    run: { ...run, inputs: { word: 'new' } },
  });
  const stored = await service.temporal(['schedule', 'describe', '-s', 'moves', '-o', 'json']);
  expect(JSON.parse(stored.stdout).schedule.policies.catchupWindow).toBe('7200s');
  for (const change of [{ cron: '0 0 30 2 *' }, { cron: '61 * * * *' }, { run: { flow: 'gatd' } }])
    await expect(schedules().update('moves', change)).rejects.toMatchObject({ status: 422 });
  expect(await schedules().get('moves')).toEqual(changed);
  await expect(schedules().update('absent', { overlap: 'skip' })).rejects.toMatchObject({ status: 404 });

  await schedules().trigger('moves');
  await reaches('moves', 'completed', 'completed');
  expect(await service.client.output((await schedules().get('moves')).recent[0].run)).toBe('new');
});

const NEW_YORK = ['America/New_York', '2024-11-03T08:00:00Z'];
const PARIS = ['Europe/Paris', '2024-10-27T04:00:00Z'];

// The clocks went back at 06:00 UTC in New York, and at 01:00 UTC in Paris.
test.concurrent.each([
  ['fires once', '30 1 * * *', NEW_YORK, 4, ['repeated_hour', 'completed']],
  ['fires the second time if it missed the first', '30 1 * * *', NEW_YORK, 2, ['completed']],
  [
    'is like any other for an hourly schedule',
    '30 * * * *',
    NEW_YORK,
    3,
    ['completed', 'completed', 'completed'],
  ],
  ['fires once in Europe', '30 2 * * *', PARIS, 6, ['completed']],
  ['does not double the hour before it', '30 1 * * *', PARIS, 6, ['repeated_hour', 'completed']],
])('an hour that a clock change repeats %s', async (name, cron, [timeZone, end], hours, wanted) => {
  const id = name.replaceAll(' ', '-');
  const run = { flow: 'say', inputs: { word: 'hi' } };
  await schedules().create({ id, cron, timeZone, paused: true, run });
  const period = [
    '--start-time',
    new Date(Date.parse(end) - hours * 3_600_000).toISOString(),
    '--end-time',
    end,
  ];
  await service.temporal(['schedule', 'backfill', '-s', id, '--overlap-policy', 'BufferAll', ...period]);
  await reaches(id, ...wanted);
  const [{ run: last, status }] = (await schedules().get(id)).recent;
  expect(await service.client.get(last).then(Boolean, () => false)).toBe(status === 'completed');
});

test.concurrent('a firing has no activity open while it waits, and sees its run terminated', async () => {
  await gated('quiet');
  const run = await fire('quiet');
  const { stdout } = await service.temporal(['workflow', 'describe', '-w', `schedule:${run}`, '-o', 'json']);
  const { pendingActivities = [], pendingChildren } = JSON.parse(stdout);
  expect([pendingActivities, pendingChildren]).toMatchObject([[], [{ workflowId: run }]]);
  expect((await service.client.list({ q: run })).items).toMatchObject([
    { id: run, startedBy: 'schedule:quiet' },
  ]);
  await service.temporal(['workflow', 'terminate', '-w', run]);
  await reaches('quiet', 'failed');
});

test.concurrent('skip leaves a time out while the run waits', async () => {
  await gated('skips');
  await fire('skips');
  await schedules().trigger('skips');
  await eventually('the skip', async () => (await schedules().get('skips')).skipped === 1);
  expect(await statuses('skips')).toEqual(['running']);
});

test.concurrent('buffer_one starts the next run when the last has ended', async () => {
  await gated('buffers', { overlap: 'buffer_one' });
  const run = await fire('buffers');
  expect(await schedules().trigger('buffers')).toEqual({ outcome: 'queued', firing: null });
  await service.client.decide(run, 'one', { decision: 'approve' });
  await reaches('buffers', 'running', 'completed');
});

test.concurrent('cancel_other cancels the run itself', async () => {
  await gated('cancels', { overlap: 'cancel_other' });
  const run = await fire('cancels');
  await schedules().trigger('cancels');
  await reaches('cancels', 'running', 'cancelled');
  expect((await service.client.get(run)).status).toBe('cancelled');
});

test.concurrent('a runner makes and changes only schedules whose run it could start', async () => {
  const runner = new BelayClient({ url: service.url, token: RUNNER }).schedules;
  const inline = { id: 'inline', cron: YEARLY, run: { plan: { steps: [{ id: 'm', type: 'merge' }] } } };
  await expect(runner.create(inline)).rejects.toMatchObject({ status: 403 });
  await schedules().create(inline);
  for (const method of ['pause', 'resume', 'trigger', 'delete'])
    await expect(runner[method]('inline')).rejects.toMatchObject({ status: 403 });
  await runner.create({ id: 'own', cron: YEARLY, run: { flow: 'gated' } });
  await expect(runner.update('inline', { run: { flow: 'gated' } })).rejects.toMatchObject({ status: 403 });
  await expect(runner.update('own', { run: inline.run })).rejects.toMatchObject({ status: 403 });
  expect(await runner.update('own', { overlap: 'allow_all' })).toMatchObject({ overlap: 'allow_all' });
  expect(await runner.delete('own')).toEqual({ id: 'own' });
});

test('a firing outlives a killed service, and a background service stays for a schedule and says so', async () => {
  await gated('lasts');
  const run = await fire('lasts');
  await service.kill();
  expect((await service.cli(['schedule', 'show', 'lasts'])).stderr).toContain(
    'keep this running: belay serve',
  );
  const { pid, url } = service.info();
  await new Promise((resolve) => setTimeout(resolve, 4000));
  const client = new BelayClient({ url, token: service.token });
  await client.decide(run, 'one', { decision: 'approve' });
  await eventually(
    'the end',
    async () => (await client.schedules.get('lasts')).recent[0].status === 'completed',
  );
  expect(service.info().pid).toBe(pid);
});
