// Waits, and how groups, loops and `finally` go on after a retry, a fork, a cancel or a kill.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { eventually, startService } from '../../support/service.js';
import { counted, start } from '../retry/retried-runs.js';
import { awaitFile, bash, byId, finish, group, value } from './flow-runs.js';

let asked = 0;
const PAGES = new Map([
  ['/orders?size=2', { orders: [1, 2], next: 'p+2==' }],
  ['/orders?size=2&cursor=p%2B2%3D%3D', { orders: [3], next: null }],
]);
let paged = 0;
const web = createServer(({ url }, response) => {
  const isFirst = (url === '/' ? ++asked : ++paged) === 1;
  if (isFirst) response.writeHead(429, { 'retry-after': '1' }).end();
  else if (url === '/') response.end('served');
  else response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(PAGES.get(url)));
});
let service, site;
beforeAll(async () => {
  await once(web.listen(0, '127.0.0.1'), 'listening');
  site = `http://127.0.0.1:${web.address().port}`;
  const config = { permissions: { allow: [`http(${site}/*)`] } };
  service = await startService({ files: { 'belay.yaml': JSON.stringify(config), 'flows/.keep': '' } });
});
afterAll(async () => {
  web.close().closeAllConnections();
  await service?.stop();
});

const wait = (id, more) => ({ id, type: 'wait', ...more });
const register = (name, plan) =>
  writeFileSync(join(service.dir, 'flows', `${name}.json`), JSON.stringify(plan));
const note = (id, text, more = {}) => bash(id, `echo ${text} >> log`, more);

/** How long each sleep was set for, by the run's own clock. */
const sleepsOf = (events) =>
  events
    .filter(({ type }) => type === 'step.sleeping')
    .map(({ step, at, until }) => [step, Date.parse(until) - Date.parse(at)]);

describe('waiting', () => {
  test.concurrent('durations are filled in from inputs, outputs, items and rounds', async () => {
    const plan = {
      inputs: { ms: { type: 'integer', default: 30 } },
      steps: [
        value('pause', '"40ms"'),
        wait('each', { forEach: [10], duration: '{{item}}ms', deps: ['pause'] }),
        value('poll', 'iteration', { deps: ['each'], until: 'iteration == 3', every: '{{iteration}}1ms' }),
        bash('flaky', `${counted('tries')}; test $(grep -c . tries) = 3`, {
          deps: ['poll'],
          retries: 2,
          backoff: '{{inputs.ms}}ms',
        }),
        bash('slow', 'sleep 100', { deps: ['flaky'], timeout: '{{pause}}', required: false }),
      ],
    };
    const { events, steps } = await finish(service, plan);
    expect(sleepsOf(await events())).toEqual([
      ['each[0]', 10],
      ['poll', 11],
      ['poll', 21],
      ['flaky', 30],
      ['flaky', 60],
    ]);
    expect(steps.slow.error.type).toBe('timeout');
  });

  test.concurrent('a setting that is filled in with nonsense fails its step before any work', async () => {
    const bad = { required: false, retries: 1 };
    const it = await finish(service, {
      steps: [
        value('soon', '"soon!"'),
        ...['duration', 'time', 'event'].map((key) => wait(key, { [key]: '{{soon}}', required: false })),
        ...['timeout', 'backoff'].map((key) => note(key, key, { [key]: '{{soon}}', ...bad })),
        note('every', 'every', { every: '{{soon}}', until: 'true', ...bad }),
      ],
    });
    for (const { id, error } of it.run.steps.slice(1))
      expect(error.message).toMatch(new RegExp(`${id}.*soon!.*expected`));
    expect(it.has('log')).toBe(false);
  });

  test.concurrent('a wait for a time ends at that time, or at once if it has passed', async () => {
    const { events, steps } = await finish(service, {
      steps: [
        wait('past', { time: '2001-01-01T09:00:00+01:00' }),
        bash('when', 'node -p "new Date(Date.now() + 2000).toISOString()"', { deps: ['past'] }),
        wait('soon', { time: '{{when}}' }),
      ],
    });
    expect(Date.parse(steps.soon.endedAt)).toBeGreaterThanOrEqual(Date.parse(steps.when.output));
    expect(sleepsOf(await events()).map(([step]) => step)).not.toContain('past');
  });

  test.concurrent(
    'a loop pages by the cursor of the round before, and heeds Retry-After with no backoff',
    async () => {
      const args = { url: `${site}/orders`, query: { size: 2, cursor: '{{previous.next}}' } };
      const steps = [
        { id: 'page', type: 'tool', tool: 'http', args, retries: 1 },
        value('seen', '(previous == null ? [] : previous.orders) + steps.page.output.body.orders'),
      ];
      const output = { next: '{{page.body.next}}', orders: '{{seen}}' };
      const pages = {
        id: 'pages',
        type: 'group',
        until: 'steps.page.output.body.next == null',
        steps,
        output,
      };
      const last = [bash('tell', 'echo {{run.status}} {{run.error.message}}')];
      const { run, events } = await finish(service, { steps: [pages], finally: last });
      expect([run.error, run.output]).toEqual([null, { next: null, orders: [1, 2, 3] }]);
      expect(byId(run).tell.output).toBe('completed null');
      expect(sleepsOf(await events())).toEqual([['pages/page', 1000]]);
    },
  );

  test.concurrent("a server's Retry-After wins over backoff", async () => {
    const get = {
      id: 'get',
      type: 'tool',
      tool: 'http',
      args: { url: `${site}/` },
      retries: 1,
      backoff: '1h',
    };
    const { run, events } = await finish(service, { steps: [get] });
    expect([run.output.body, asked]).toEqual(['served', 2]);
    expect(sleepsOf(await events())).toEqual([['get', 1000]]);
  });

  test.concurrent(
    'early events are taken in order, one in each round, and a repeated id counts once',
    async () => {
      const steps = [wait('news', { event: 'news' }), note('use', '{{news.n}}')];
      const loop = group('loop', steps, { deps: ['hold'], until: 'steps.news.output.n == 3' });
      const it = await start(service, { plan: { steps: [bash('hold', awaitFile('go')), loop] } });
      const send = (n, id) => service.client.send(it.id, { name: 'news', data: { n }, id });
      expect(await send(1, 'first')).toMatchObject({ repeated: false, takenBy: null });
      expect(await send(9, 'first')).toMatchObject({ repeated: true });
      await send(2, 'second');
      it.write('go');
      await it.until('it waited', (run) => byId(run)['loop/news'].sleep);
      expect(await send(9, 'second')).toMatchObject({ repeated: true });
      expect(await send(3, 'third')).toMatchObject({ takenBy: 'loop/news' });
      expect((await it.ended()).status).toBe('completed');
      expect(it.lines('log')).toEqual(['1', '2', '3']);
    },
  );

  test.concurrent('a wait for an event fails at its timeout, and a retry waits again', async () => {
    const steps = [
      bash('limit', 'cat limit 2> /dev/null || echo 50ms'),
      wait('w', { event: 'go', timeout: '{{limit}}' }),
    ];
    const it = await start(service, { plan: { steps } });
    expect((await it.ended()).error).toMatchObject({ type: 'timeout', step: 'w' });
    it.write('limit', '1h');
    await service.client.retry(it.id, { rerun: ['limit'] });
    await service.client.send(it.id, { name: 'go', data: 7 });
    expect(await it.ended()).toMatchObject({ status: 'completed', output: 7 });
  });

  test.concurrent('an event that was taken, and one that was not yet, are kept across a retry', async () => {
    const steps = [
      wait('first', { event: 'a', accept: ['test -e mended'] }),
      wait('second', { event: 'b', deps: ['first'] }),
    ];
    const it = await start(service, { plan: { steps, output: '{{first}} {{second}}' } });
    for (const name of ['b', 'a']) await service.client.send(it.id, { name, data: name.toUpperCase() });
    expect((await it.ended()).error).toMatchObject({ type: 'check_failed' });
    it.write('mended');
    expect(await it.retry()).toMatchObject({ status: 'completed', output: 'A B' });
  });
});

describe('going on', () => {
  const rounds = (steps) => group('loop', steps, { until: 'iteration == 3' });
  const failsInRound2 = note('b', 'b{{iteration}}', { deps: ['a'] });
  failsInRound2.command = `test {{iteration}} != 2 -o -e mended && ${failsInRound2.command}`;

  test.concurrent('a retry resumes in the round that failed, with the round before it', async () => {
    const a = bash('a', 'echo a{{iteration}} after {{previous}} >> log');
    const loop = { ...rounds([a, failsInRound2]), output: '{{iteration}}' };
    const it = await start(service, { plan: { steps: [loop] } });
    expect(byId(await it.ended())).toMatchObject({ loop: { round: 2 }, 'loop/b': { status: 'failed' } });
    it.write('mended');
    expect(await it.retry()).toMatchObject({ status: 'completed', output: 3 });
    expect(it.lines('log')).toEqual(['a1 after null', 'b1', 'a2 after 1', 'b2', 'a3 after 2', 'b3']);
  });

  test.concurrent(
    'every round is undone with its own values, and the retry starts from the first',
    async () => {
      const a = bash('a', 'echo made-{{iteration}}-{{item}}', {
        forEach: ['x'],
        undo: 'echo {{a}} {{iteration}} >> undone',
      });
      const it = await start(service, { plan: { steps: [rounds([a, failsInRound2])] } });
      await it.ended();
      expect(it.lines('undone')).toEqual(['made-2-x 2', 'made-1-x 1']);
      it.write('mended');
      // The effect of the first round's `b` stands, so a person says whether it may happen again.
      await it.retry();
      expect((await it.approve({ outcome: 'rerun' })).status).toBe('completed');
      expect(it.lines('log')).toEqual(['b1', 'b1', 'b2', 'b3']);
      expect(it.lines('undone')).toHaveLength(2);
    },
  );

  test.concurrent('a reload takes a mended inner step, and keeps the finished rounds and steps', async () => {
    const flowWith = (b) => ({ steps: [rounds([note('a', 'a{{iteration}}'), b])] });
    register('inner', flowWith(failsInRound2));
    const it = await start(service, { flow: 'inner' });
    await it.ended();
    register('inner', flowWith(note('b', 'B{{iteration}}', { deps: ['a'] })));
    expect((await it.retry({ reload: true })).status).toBe('completed');
    expect(it.lines('log')).toEqual(['a1', 'b1', 'a2', 'B2', 'a3', 'B3']);
  });

  test.concurrent(
    'a mended called flow counts only with a reload, which keeps its finished steps',
    async () => {
      const calledWith = (command) => ({
        inputs: { host: { type: 'string' } },
        steps: [note('a', 'a-{{inputs.host}}'), bash('b', command, { deps: ['a'] })],
      });
      register('called', calledWith('test {{inputs.host}} = x && echo old'));
      const each = { id: 'each', type: 'flow', flow: 'called', forEach: ['x', 'y'], maxParallel: 1 };
      register('caller', { steps: [{ ...each, inputs: { host: '{{item}}' } }] });
      const it = await start(service, { flow: 'caller' });
      await it.ended();
      register('called', calledWith('echo new'));
      expect((await it.retry()).status).toBe('failed');
      expect(await it.retry({ reload: true })).toMatchObject({ status: 'completed', output: ['new', 'new'] });
      expect(it.lines('log')).toEqual(['a-x', 'a-y']);
    },
  );

  test.concurrent('a fork after an inner step has the files and the steps of that moment', async () => {
    const steps = [
      bash('a', 'echo a{{item}} >> log; echo {{run.id}}'),
      note('b', 'b{{item}}', { deps: ['a'] }),
    ];
    const each = group('each', steps, { forEach: [0, 1, 2], maxParallel: 1, output: '{{a}}' });
    const plan = { snapshots: true, steps: [each, bash('all', 'xargs < log', { deps: ['each'] })] };
    const parent = await finish(service, plan);
    const { id } = await service.client.fork(parent.id, { after: 'each[1]/a' });
    const fork = await eventually('the fork to rest', async () => {
      const run = await service.client.get(id);
      return (run.parked || run.endedAt) && run;
    });
    expect(fork.gates.map(({ kind }) => kind)).toEqual(['changes']);
    expect(byId(fork).each.output).toEqual([parent.id, parent.id, id]);
    expect(byId(fork).all.output).toBe('a0 b0 a1 b1 a2 b2');
  });

  test.concurrent('finally runs after the undo of a cancel, and afresh after the retry', async () => {
    const plan = {
      steps: [
        note('make', 'make', { undo: 'echo undo >> log' }),
        bash('hold', `touch held; ${awaitFile('go')}`, { deps: ['make'], effect: 'idempotent' }),
      ],
      finally: [note('last', '{{run.status}} {{run.stopReason}}')],
    };
    const it = await start(service, { plan });
    expect((await it.interruptAt('held')).status).toBe('cancelled');
    it.write('go');
    expect((await it.retry()).status).toBe('completed');
    expect(it.lines('log')).toEqual(['make', 'undo', 'cancelled cancelled', 'make', 'completed completed']);
  });

  test.concurrent('what finally has cleaned up is made again by the retry', async () => {
    const plan = {
      steps: [bash('make', counted('server')), bash('use', 'test -e mended && echo use {{make}} >> log')],
      finally: [note('last', 'remove {{make}}')],
    };
    const it = await start(service, { plan });
    await it.ended();
    it.write('mended');
    expect((await it.retry()).status).toBe('completed');
    expect(it.lines('log')).toEqual(['remove server-1', 'use server-2', 'remove server-2']);
  });
});

// This one has the service to itself, since it kills it.
test('run.dir keeps its files, and a wait its place, through a kill and a retry', async () => {
  const steps = [
    bash('write', 'echo {{iteration}} >> {{run.dir}}/rounds'),
    wait('news', { deps: ['write'], event: 'news', when: 'iteration == 2' }),
  ];
  const read = bash('read', 'test -e mended && xargs < {{run.dir}}/rounds', { deps: ['loop'] });
  const it = await start(service, {
    plan: { steps: [group('loop', steps, { until: 'iteration == 3' }), read] },
  });
  await it.until('it waited', (run) => byId(run)['loop/news'].sleep);
  await service.restart();
  await service.client.send(it.id, { name: 'news' });
  expect((await it.ended()).error.step).toBe('read');
  it.write('mended');
  expect(await it.retry()).toMatchObject({ status: 'completed', output: '1 2 3' });
});
