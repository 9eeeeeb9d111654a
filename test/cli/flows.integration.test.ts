import { approval, bash, eventsOf, workflow } from '../support/runs.js';
import { eventually, startService, type TestService } from '../support/service.js';

const VIEWER = 'a-token-that-may-only-look';
const wait = (id: string, event: string, more = {}) => ({ id, type: 'wait', event, ...more });
const group = (id: string, steps: object[], more = {}) => ({ id, type: 'group', steps, ...more });
const files = {
  'belay.yaml': JSON.stringify({
    tokens: { watcher: { tokenEnv: 'VIEWER', role: 'viewer' } },
    flows: 'flows',
  }),
  'flows/smoke.json': JSON.stringify({
    inputs: { host: { type: 'string' } },
    steps: [bash('get', 'echo {{inputs.host}}; test {{inputs.host}} != b')],
  }),
  'flows/roll.json': JSON.stringify({
    steps: [
      group('poll', [bash('ask', 'echo {{iteration}}')], {
        until: 'steps.ask.output == "2"',
        every: '300ms',
      }),
      group(
        'roll',
        [
          bash('push', 'true', { undo: 'true' }),
          { id: 'smoke', type: 'flow', flow: 'smoke', deps: ['push'], inputs: { host: '{{item}}' } },
        ],
        { deps: ['poll'], forEach: ['a', 'b', 'c'], maxParallel: 1, failFast: true },
      ),
    ],
    finally: [bash('page', 'true')],
  }),
  'flows/broken.yaml': 'steps:\n  - { id: a, type: merge, deps: [gone] }\n',
  'flows/caller.yaml': 'steps: [{ id: call, type: flow, flow: broken }]\n',
};

let service: TestService;
beforeAll(async () => {
  service = await startService({ files, env: { VIEWER } });
});
afterAll(() => service?.stop());

async function asleep(id: string, steps: object[], more = {}) {
  await service.client.start({ id, plan: { steps, ...more } });
  await eventually('a wait', async () => (await service.client.get(id)).steps.some(({ sleep }) => sleep));
}

async function request(path: string, { body = undefined, headers = {}, method = 'POST' }: RequestInit = {}) {
  const authorization = `Bearer ${service.token}`;
  const response = await fetch(service.url + path, { method, body, headers: { authorization, ...headers } });
  return { status: response.status, text: await response.text() };
}

async function post(path: string, init?: RequestInit) {
  const { status, text } = await request(`/v1/runs/${path}`, init);
  return { ...JSON.parse(text), status };
}

describe('an event', () => {
  test('is taken or kept, counts once, and keeps its data exactly', async () => {
    const later = ['b', 'c', 'd', 'e'].map((id) => wait(id, id, { deps: ['a'] }));
    await asleep('events', [wait('a', 'ci:done'), ...later], {
      output: ['{{a}}', '{{b}}', '{{c}}', '{{d}}', '{{e}}'],
    });
    const kept = { status: 200, applied: true, repeated: false, takenBy: null };
    expect(await post('events/signals/b?id=1')).toEqual(kept);
    const again = { body: '"other"', headers: { 'idempotency-key': '1' } };
    expect(await post('events/signals/b', again)).toEqual({ ...kept, repeated: true });
    expect(await post('events/signals/c', { body: '' })).toEqual(kept);
    await service.client.send('events', { name: 'd', data: false });
    await service.client.send('events', { name: 'e', data: '', id: 'é/1 &' });
    const body = '{"n":12345678901234567890,"price":3.10}';
    expect(await post('events/signals/ci:done?id=1', { body })).toEqual({ ...kept, takenBy: 'a' });

    const received = (await eventsOf(service.client, 'events')).filter(
      ({ type }) => type === 'event.received',
    );
    expect(received).toMatchObject(
      ['1', undefined, undefined, 'é/1 &', '1'].map((id) => ({ by: 'admin', ...(id && { id }) })),
    );
    expect((await request('/v1/runs/events/output', { method: 'GET' })).text).toBe(
      `[${body},null,null,false,""]`,
    );
    expect(await post('events/signals/ci:done?id=1', { body })).toEqual({ ...kept, repeated: true });
    expect(await post('events/signals/ci:done?id=2')).toMatchObject({
      status: 409,
      detail: expect.stringMatching(/has ended/),
    });
  });

  test('that is wrong is refused, and one that no worker takes up is recorded', async () => {
    await service.client.start({ id: 'unserved', queue: 'nobody', plan: { steps: [wait('a', 'go')] } });
    const refused = await Promise.all([
      post('nobody/signals/go'),
      post('unserved/signals/two%20words'),
      post('unserved/signals/go', { body: 'green' }),
      post('unserved/signals/go', { body: JSON.stringify('x'.repeat(300_000)) }),
      post('unserved/signals/go?id='),
      post('unserved/signals/go?id=1', { headers: { 'idempotency-key': '2' } }),
      post('unserved/signals/go', { headers: { authorization: `Bearer ${VIEWER}` } }),
    ]);
    expect(refused.map(({ status }) => status)).toEqual([404, 422, 400, 422, 422, 422, 403]);
    expect(await post('unserved/signals/go')).toEqual({
      status: 202,
      applied: false,
      repeated: false,
      takenBy: null,
    });
  });

  test('is sent from the command line, which says how to send text', async () => {
    await asleep('typed', [wait('a', 'go')]);
    const wrong = await service.cli(['send', 'typed', 'go', 'green']);
    expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining(`'"green"'`) });
    const sent = await service.cli(['send', 'typed', 'go', '[1.50]', '--id', 'x']);
    expect(sent).toMatchObject({ code: 0, stdout: expect.stringContaining('The step a took the event go.') });
    expect(await eventsOf(service.client, 'typed')).toContainEqual(
      expect.objectContaining({ name: 'go', id: 'x' }),
    );
    expect((await request('/v1/runs/typed/output', { method: 'GET' })).text).toBe('[1.50]');
  });
});

describe('groups, loops and waits', () => {
  test('are told once each, under their groups, and their steps can be named', async () => {
    const { code, stderr } = await service.cli(['run', '--flow', 'roll', '--id', 'roll']);
    expect(code).toBe(1);
    const lines = stderr.split('\n');
    expect(lines).toEqual(
      expect.arrayContaining([
        'The plan has 7 steps.',
        '    roll/smoke (flow, after roll/push): smoke',
        '  page (bash, finally): true',
        'poll: round 2 of 10',
        expect.stringMatching(/^poll: waits for its next round, at .* UTC \(in 0\.3s\)$/),
        'roll[1] (b): started',
        "Its logs: belay logs roll 'roll[1]/smoke/get'",
      ]),
    );
    const told = (news: RegExp) =>
      lines.filter((line) => /^(roll|poll)/.test(line) && news.test(line)).map((line) => line.split(':')[0]);
    expect(told(/exited with status/)).toEqual(['roll[1]/smoke/get (b)']);
    expect(told(/skipped/)).toEqual(['roll[2] (c)']);
    expect(told(/stale/)).toEqual(['roll[0] (a)']);
    expect(told(/try 2/)).toEqual([]);

    const [status, logs, graph] = await Promise.all(
      [
        ['status', 'roll'],
        ['logs', 'roll', 'roll', '--follow'],
        ['graph', 'roll'],
      ].map(async (args) => (await service.cli(args)).stdout),
    );
    expect(status).toMatch(/^ {4}↶ roll\[0\] \(a\) +partly undone/m);
    expect(status).toMatch(/^ {4}- roll\[2\] \(c\) +skipped.*\n {2}✓ page +completed .*\(finally\)$/m);
    expect(logs.trim().split('\n').sort()).toEqual(['roll[0]/smoke/get | a', 'roll[1]/smoke/get | b']);
    expect(graph).toContain('group, partly undone"]');
    expect(graph.match(/subgraph/g)).toHaveLength(9);
    expect(graph).toMatch(/subgraph s1\["poll .*round 2 of 10"\][^]*s1 --> s3\n[^]*s3 -\.-> runf/);

    const rerun = (step: string) => service.client.previewRetry('roll', { rerun: [step], reload: true });
    expect((await rerun('poll/ask')).rerun).toContain('poll/ask');
    await expect(rerun('roll/push')).rejects.toThrow('has no step "roll/push"');
  });

  test('a poll that runs out says what it saw, and its run is listed with its failed undo', async () => {
    const poll = bash('poll', `echo '{"state":"{{item}}"}'`, {
      until: 'steps.poll.output.state == "ok"',
      maxIterations: 2,
    });
    const steps = [
      bash('lock', 'true', { undo: 'false' }),
      group('g', [poll], { forEach: ['starting'], deps: ['lock'] }),
    ];
    await service.client.start({ id: 'unwell', plan: { steps } });
    const { stderr } = await service.cli(['follow', 'unwell', '--all']);
    expect(stderr).toContain(`started (round 1 of 2): echo '{"state":"starting"}'`);
    expect(stderr).toContain('"until" is false after round 1: state was "starting"');
    expect(stderr).toMatch(/"until" is still false: .*\n +Last round: state was "starting"\n/);
    await eventually(
      'the list to show it',
      async () => (await service.client.list({ q: 'unwell' })).items[0]?.endedAt,
    );
    expect((await service.cli(['list', '-q', 'unwell'])).stdout).toContain(
      'failed (step_failed, undo failed)',
    );
  });

  test('a run that only sleeps says for what, and a gate names its item', async () => {
    const steps = [
      group('g', [approval('ok'), wait('ci', 'built', { deps: ['ok'] })], { forEach: ['blue'] }),
    ];
    await service.client.start({ id: 'nap', plan: { steps } });
    const { gates } = await service.client.get('nap', { wait: '60s' });
    expect(gates).toMatchObject([{ id: 'g[0]/ok', item: 'blue' }]);
    await service.client.decide('nap', 'g[0]/ok', { decision: 'approve' });
    await eventually(
      'the list to show it',
      async () => (await service.client.list({ q: 'nap' })).items[0]?.sleeping,
    );
    const [status, list, metadata] = await Promise.all([
      service.cli(['status', 'nap']),
      service.cli(['list', '-q', 'nap']),
      workflow(service, 'metadata', 'nap', '-o', 'json'),
    ]);
    for (const { stdout, stderr } of [status, list])
      expect(stdout + stderr).toMatch(
        /running \(sleeping\)[^]*g\[0\]\/ci waits for the event built[^]*belay send nap built/,
      );
    const details = JSON.parse(metadata).queryResult[0].currentDetails.replaceAll('\\', '');
    expect(details).toMatch(/^\*\*sleeping\*\*[^]*\{"name":"built","data":null\}/);
    expect(details.slice(details.indexOf('- ')).split('\n')).toEqual([
      '- ▶ **g** running, 0 of 1 items ended',
      '- \u2003▶ **g[0] (blue)** running',
      '- \u2003\u2003✓ **g[0]/ok** completed',
      '- \u2003\u2003▶ **g[0]/ci** sleeping',
    ]);
  });

  test("a step's logs are followed through its group's later rounds", async () => {
    const steps = [bash('say', 'echo {{iteration}}'), wait('next', 'next', { deps: ['say'] })];
    await asleep('rounds', [group('g', steps, { until: 'iteration == 2' })]);
    let text = '';
    for await (const piece of service.client.logs('rounds', 'g/say', { follow: true })) {
      text += piece;
      await service.client.send('rounds', { name: 'next' });
    }
    expect(text).toBe('1\n2\n');
  });

  test("a called flow's problem has that flow's file and line", async () => {
    await expect(service.client.start({ flow: 'caller' })).rejects.toThrow(
      /flows\/broken\.yaml:2:\d+: there is no step "gone"/,
    );
    expect(await service.cli(['validate', 'flows/caller.yaml', 'flows/roll.json'])).toEqual({
      code: 2,
      stdout: 'flows/roll.json: valid, 7 steps\n',
      stderr: expect.stringMatching(/^flows\/broken\.yaml:2:\d+: there is no step "gone"/),
    });
  });
});
