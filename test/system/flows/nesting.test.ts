// What references and conditions read inside groups, loops and called flows. Workers fill them in, so no simulation sees it.
import { createHmac } from 'node:crypto';
import { linesOf } from '../../support/runs.js';
import { startService } from '../../support/service.js';
import { openGates, start } from '../retry/retried-runs.js';
import { bash, begin, finish, group, value } from './flow-runs.js';

const FLOWS = {
  greet: {
    inputs: { who: { type: 'string' }, times: { type: 'integer', default: 2, maximum: 3 } },
    env: { WHO: '{{inputs.who}}' },
    steps: [bash('say', 'echo "$WHO ${OUTER-unset}"'), value('twice', 'inputs.times * 2')],
    output: { said: '{{say}}', twice: '{{twice}}' },
  },
  execute: { inputs: { script: { type: 'string' } }, steps: [bash('it', 'bash -c {{inputs.script}}')] },
  exported: {
    inputs: { script: { type: 'string' } },
    env: { SCRIPT: '{{inputs.script}}' },
    steps: [bash('it', 'bash -c "$SCRIPT"')],
  },
  tidy: {
    inputs: { script: { type: 'string' } },
    steps: [value('nothing', 'null')],
    finally: [bash('it', 'bash -c {{inputs.script}}')],
  },
  relay: {
    inputs: { text: { type: 'string' } },
    steps: [{ id: 'on', type: 'flow', flow: 'execute', inputs: { script: '{{inputs.text}}' } }],
  },
};

const HOOK_SECRET = 'the-secret-of-the-trigger';

let service;
beforeAll(async () => {
  const files = Object.entries(FLOWS).map(([name, flow]) => [`flows/${name}.json`, JSON.stringify(flow)]);
  const hook = {
    verify: 'github',
    secretEnv: 'HOOK_SECRET',
    flow: 'relay',
    inputs: { text: '{{body.script}}' },
  };
  // With `ask`, each command that is not a person's own opens a gate.
  const config = JSON.stringify({ permissions: { approval: 'ask' }, triggers: { hook } });
  service = await startService({
    files: { ...Object.fromEntries(files), 'belay.yaml': config },
    env: { HOOK_SECRET },
  });
});
afterAll(() => service?.stop());

const call = (id, flow, inputs, more = {}) => ({ id, type: 'flow', flow, inputs, ...more });

async function outputOf(plan, request = {}) {
  const { run } = await finish(service, plan, request);
  expect(run.error).toBeNull();
  return run.output;
}

test.concurrent(
  'an inner step reads the nearest item and round, and the steps of every list around it',
  async () => {
    const cell = value('cell', '[steps.top.output, steps.row.output, item, index, iteration]');
    const cells = group('cells', [cell], { forEach: '{{item.cells}}', when: 'item != "skip"' });
    const rows = group('rows', [bash('row', 'echo {{index}}:{{item.name}}:{{iteration}}'), cells], {
      forEach: [
        { name: 'a', cells: ['x', 'skip'] },
        { name: 'b', cells: ['y', 'z'] },
      ],
      until: 'iteration > index',
    });
    expect(await outputOf({ steps: [value('top', '"T"'), rows] })).toEqual([
      [['T', '0:a:1', 'x', 0, 1], null],
      [
        ['T', '1:b:2', 'y', 0, 2],
        ['T', '1:b:2', 'z', 1, 2],
      ],
    ]);
  },
);

test.concurrent('previous is null at first, and then the last round of the nearest loop', async () => {
  const inner = bash('inner', 'echo {{previous}}+{{iteration}}', { until: 'iteration == 2' });
  const steps = [inner, value('all', '(previous == null ? [] : previous) + [steps.inner.output]')];
  const outer = group('outer', steps, { until: 'size(steps.all.output) == 2' });
  expect(await outputOf({ steps: [outer] })).toEqual(['null+1+2', 'null+1+2']);
});

test.concurrent('a previous round that is too large to travel whole is read whole', async () => {
  const grow = bash('grow', 'cat; head -c 30000 /dev/zero | tr "\\0" x', {
    stdin: '{{previous}}',
    until: 'size(steps.grow.output) > 60000',
  });
  expect(await outputOf({ steps: [grow, value('size', 'size(steps.grow.output)')] })).toBe(60_004);
});

test.concurrent('an inner step hides an outer one of the same id, only inside its group', async () => {
  const steps = [
    value('name', '"outer"'),
    group('g', [value('name', '"inner"'), bash('use', 'echo {{name}}')]),
    bash('after', 'echo {{g}} {{name}}'),
  ];
  expect(await outputOf({ steps })).toBe('inner outer');
});

test.concurrent("a step's id wins over run, index, iteration and previous", async () => {
  const named = ['run', 'index', 'iteration', 'previous'].map((id) => value(id, `{"id": "my ${id}"}`));
  const use = bash('use', 'echo {{run.id}}, {{index.id}}, {{iteration.id}}, {{previous.id}}, {{item}}', {
    when: 'steps.run.output.id == "my run"',
  });
  const around = group('g', [use], { forEach: ['x'], until: 'true' });
  expect(await outputOf({ steps: [...named, around] })).toEqual([
    'my run, my index, my iteration, my previous, x',
  ]);
});

test.concurrent('run is the same in a reference, a condition, a group and finally', async () => {
  const inner = [value('cel', '[run.id, run.dir, run.usage.modelCalls]')];
  const it = await finish(service, {
    steps: [
      group('g', inner, { output: { cel: '{{cel}}', text: '{{run.id}} {{run.dir}} {{run.usage.usd}}' } }),
    ],
    finally: [bash('last', 'echo {{run.id}} {{run.status}} {{run.stopReason}} {{run.error}} > last')],
  });
  const { cel, text } = it.run.output;
  expect(cel).toEqual([it.id, expect.stringContaining(service.home), 0]);
  expect(text).toBe(`${it.id} ${cel[1]} 0`);
  expect(it.read('last')).toBe(`${it.id} completed completed null\n`);
});

test.concurrent('join: any runs after the branch that was taken, and reads the other as null', async () => {
  const steps = [
    value('left', '"L"', { when: 'item == "left"' }),
    value('right', '"R"', { when: 'item == "right"' }),
    bash('both', 'echo {{left}} {{right}}', { join: 'any' }),
  ];
  const output = await outputOf({ steps: [group('g', steps, { forEach: ['left', 'right', 'neither'] })] });
  expect(output).toEqual(['L null', 'null R', null]);
});

test.concurrent('a value keeps its type and its digits, and a bad one fails its step', async () => {
  const { id, steps } = await finish(service, {
    steps: [
      bash('text', `echo '{"id": 1311768467463790321, "tags": ["a", "b"]}'`),
      value('good', '{"next": steps.text.output.id + 1, "tags": steps.text.output.tags.map(t, t + "!")}'),
      bash('use', 'echo {{good.next}} {{good.tags}}'),
      value('bad', 'steps.text.output.nothing', { required: false }),
    ],
  });
  expect(await service.client.output(id, 'use')).toBe('1311768467463790322 ["a!","b!"]');
  expect(steps.bad).toMatchObject({
    status: 'failed',
    error: { message: expect.stringContaining('nothing') },
  });
});

test.concurrent('forEach takes the lines of a text, without the empty ones and the line ends', async () => {
  const steps = [
    bash('list', String.raw`printf 'a b\r\n\r\n007\n\n$(id) *\n'`),
    value('each', '[index, item]', { forEach: { lines: '{{list}}' } }),
    bash('nothing', 'true'),
    group('none', [bash('never', 'exit 1')], { forEach: { lines: '{{nothing}}' } }),
  ];
  expect(await outputOf({ steps, output: ['{{each}}', '{{none}}'] })).toEqual([
    [
      [0, 'a b'],
      [1, '007'],
      [2, '$(id) *'],
    ],
    [],
  ]);
});

test.concurrent(
  "a flow's env reaches commands, checks, undo and finally, and the nearest one wins",
  async () => {
    const note = (what) => `echo "${what} $A $B" >> seen`;
    const inner = bash('inner', note('work'), {
      env: { B: '{{item}}' },
      accept: [note('check')],
      undo: note('undo'),
    });
    const plan = {
      inputs: { a: { type: 'string' } },
      env: { A: '{{inputs.a}}', B: 'flow' },
      steps: [group('g', [inner], { forEach: ['item'] }), bash('fail', 'exit 1', { deps: ['g'] })],
      finally: [bash('last', note('finally'))],
    };
    expect(linesOf(await finish(service, plan, { inputs: { a: '$(id)' } }), 'seen')).toEqual([
      'work $(id) item',
      'check $(id) item',
      'undo $(id) item',
      'finally $(id) flow',
    ]);
  },
);

test.concurrent(
  "a called flow has its own inputs and env, and an input's rules hold when it is called",
  async () => {
    const plan = {
      inputs: { who: { type: 'string', default: 'caller' } },
      env: { OUTER: 'set' },
      steps: [
        call('each', 'greet', { who: '{{item}} of {{inputs.who}}' }, { forEach: ['a', 'b'] }),
        value('many', '4'),
        call('bad', 'greet', { who: 'x', times: '{{many}}' }, { required: false }),
      ],
    };
    const { steps } = await finish(service, plan);
    expect(steps.each.output).toEqual([
      { said: 'a of caller unset', twice: 4 },
      { said: 'b of caller unset', twice: 4 },
    ]);
    expect(steps.bad).toMatchObject({
      status: 'failed',
      error: { message: expect.stringContaining('times') },
    });
    expect(steps['bad/say'].tries).toBe(0);
  },
);

describe('a script that comes', () => {
  const SCRIPT = 'touch ran';
  const printed = bash('printed', `echo ${SCRIPT}`);
  const sent = { id: 'sent', type: 'wait', event: 'go' };
  const execute = (script, more = {}) => bash('it', `bash -c ${script}`, more);

  test.concurrent.each([
    ['from an event', [sent, execute('{{sent.script}}')]],
    ['from an event, through an input', [sent, call('c', 'execute', { script: '{{sent.script}}' })]],
    ['from an output, through an input', [printed, call('c', 'execute', { script: '{{printed}}' })]],
    ["from an output, to a called flow's finally", [printed, call('c', 'tidy', { script: '{{printed}}' })]],
    ['from an output, through two flows', [printed, call('c', 'relay', { text: '{{printed}}' })]],
    [
      'from an item, through an input',
      [printed, call('c', 'execute', { script: '{{item}}' }, { forEach: ['{{printed}}'] })],
    ],
    ['from an output, through a value', [printed, value('v', 'steps.printed.output'), execute('{{v}}')]],
    [
      "from an output, through a called flow's env",
      [printed, call('c', 'exported', { script: '{{printed}}' })],
    ],
    [
      'from the previous round',
      [
        group('g', [execute('{{previous}}', { when: 'iteration == 2' }), printed], {
          until: 'iteration == 2',
        }),
      ],
    ],
  ])('%s waits for a person', async (_how, steps) => {
    const it = await start(service, { plan: { steps } });
    if (steps.includes(sent)) await service.client.send(it.id, { name: 'go', data: { script: SCRIPT } });
    expect(openGates(await it.rest()).map(({ kind }) => kind)).toEqual(['tool']);
    expect(it.has('ran')).toBe(false);
  });

  test.concurrent("from a trigger's delivery, through an input, waits for a person", async () => {
    const body = JSON.stringify({ script: SCRIPT });
    const signature = createHmac('sha256', HOOK_SECRET).update(body).digest('hex');
    const headers = { 'x-github-event': 'push', 'x-hub-signature-256': `sha256=${signature}` };
    const answer = await fetch(`${service.url}/v1/triggers/hook`, { method: 'POST', headers, body });
    const run = await service.client.get((await answer.json()).id, { wait: '90s' });
    expect(openGates(run)).toMatchObject([{ kind: 'tool', step: 'on/it' }]);
  });

  test.concurrent("from the run's own inputs keeps the flow's trust through two flows", async () => {
    const plan = { inputs: { s: { type: 'string' } }, steps: [call('c', 'relay', { text: '{{inputs.s}}' })] };
    const it = await begin(service, { plan, inputs: { s: SCRIPT } });
    expect((await service.client.get(it.id, { wait: '90s' })).status).toBe('completed');
    expect(it.has('ran')).toBe(true);
  });
});
