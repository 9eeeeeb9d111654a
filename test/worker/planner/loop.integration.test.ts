import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../../support/eventually.js';
import { bash, linesOf } from '../../support/runs.js';
import { withSandbox } from '../../support/sandbox.js';
import { calc, call, startStage, submit } from './stage.js';

let stage;
beforeAll(async () => {
  stage = await startStage();
});
afterAll(() => stage.stop());

const sum = (expression) => submit([calc('sum', expression)], { output: '{{sum}}' });
const failing = (code) => submit([bash('try', `echo broken-${code} >&2; exit ${code}`)]);
const chain = submit([calc('a', '1 + 1'), calc('b', '2 + 2', { deps: ['a'] })], { output: '{{b}}' });
const done = (output) => ({ status: 'completed', error: null, output });
const stopped = (stopReason, words) => ({
  status: 'failed',
  stopReason,
  error: { message: expect.stringContaining(words) },
});

describe('planning', () => {
  test.concurrent('an invalid plan goes back with all its errors, and none of it runs', async () => {
    const bad = submit([bash('a', 'touch ran'), calc('b', '1', { tool: 'refund' }), bash('c', 'echo {{z}}')]);
    const { run, heard, dir } = await stage.play({ planner: [bad, sum('1 + 2')] });
    expect(run).toMatchObject({ ...done(3), usage: { modelCalls: 2 } });
    expect(heard.planner[1].last).toMatch(/steps\[1\].*refund[^]*steps\[2\].*z/);
    expect(existsSync(join(dir, 'ran'))).toBe(false);
  });

  test.concurrent.each([
    ['is cut off', '{"steps": [{"id": "a", "type": "merge"}, {"id": "b', 'no complete plan'],
    ['is empty', '{}', 'steps'],
    ['has too many steps', chain, 'maxSteps is 1'],
  ])('a plan that %s goes back twice, and each call is billed', async (_, reply, words) => {
    const { run, heard } = await stage.play({ planner: [reply] }, { budget: { maxSteps: 1 } });
    expect(run).toMatchObject({ ...stopped('invalid_plan', words), steps: [], usage: { modelCalls: 3 } });
    expect(heard.planner[2].last).toContain(words);
    const input = heard.planner.reduce((total, { inputTokens }) => total + inputTokens, 0);
    expect(run.usage.usd).toBeGreaterThan((input * 3) / 1e6);
  });

  test.concurrent('the planner may look around, and may change nothing', async () => {
    const scene = await stage.start({
      planner: [
        call('ask_user', { question: 'Which file?' }),
        call('read_file', { path: 'note.txt' }),
        call('bash', { command: 'cat note.txt' }),
        call('bash', { command: 'touch by-bash' }),
        call('write_file', { path: 'by-tool', content: 'x' }),
        call('answer', { answer: 'It says heron.' }),
      ],
    });
    writeFileSync(join(scene.dir, 'note.txt'), 'heron');
    await scene.decide('approve', { comment: 'note.txt' });
    expect(await scene.settled()).toMatchObject(done('It says heron.'));
    expect(scene.heard.planner.slice(2).map(({ last }) => last)).toEqual([
      expect.stringContaining('heron'),
      expect.stringContaining('heron'),
      expect.stringMatching(/read-?only|was thrown away/i),
      expect.stringContaining('no tool "write_file"'),
    ]);
    expect(['by-bash', 'by-tool'].filter((name) => existsSync(join(scene.dir, name)))).toEqual([]);
  });

  test.concurrent('a goal that needs no plan costs one call', async () => {
    const { run } = await stage.play({ planner: [call('answer', { answer: 'Paris' })] });
    expect(run).toMatchObject({ ...done('Paris'), steps: [], usage: { modelCalls: 1 } });
  });

  test.concurrent("a question waits at a gate, and the planner hears the person's answer", async () => {
    const scene = await stage.start({ planner: [call('ask_user', { question: 'Which?' }), sum('6 * 7')] });
    expect(await scene.gate()).toMatchObject({ kind: 'question', message: 'Which?' });
    await scene.decide('approve', { comment: 'Six and seven' });
    expect(await scene.settled()).toMatchObject(done(42));
    expect(scene.heard.planner[1].last).toContain('Six and seven');
  });

  test.concurrent('planOnly gives a plan that runs later with no model call', async () => {
    const notThePlanners = { isolate: true, flow: { apply: 'never', snapshots: false } };
    const plan = submit([bash('a', 'echo once >> ledger')], notThePlanners);
    const scene = await stage.play({ planner: [plan] }, { planOnly: true });
    expect(scene.run).toMatchObject(done({ origin: 'model', steps: [{ id: 'a' }] }));
    for (const key of ['isolate', 'apply', 'snapshots']) expect(scene.run.output).not.toHaveProperty(key);
    expect(linesOf(scene, 'ledger')).toEqual([]);
    const { id } = await stage.client.start({ plan: scene.run.output, workspace: scene.dir });
    const again = await stage.client.get(id, { wait: '90s' });
    expect(again).toMatchObject({ status: 'completed', usage: { modelCalls: 0 } });
    expect(linesOf(scene, 'ledger')).toEqual(['once']);
  });

  test.concurrent('the answer is written from the results, and names a step that failed', async () => {
    const plan = submit([calc('a', '111 * 3'), bash('extra', 'exit 4', { required: false })]);
    const { run, heard } = await stage.play({ planner: [plan], answer: ['All went well.'] });
    expect(run).toMatchObject(done(expect.stringMatching(/^All went well\.\n\nStep extra failed: .*4/)));
    expect(heard.answer).toMatchObject([{ model: 'small', last: expect.stringContaining('333') }]);
  });
});

withSandbox(describe)("a model's plan gains nothing", () => {
  test.concurrent("by dropping the run's checks or raising its budget", async () => {
    const plan = submit([calc('a', '1')], { accept: [], budget: { usd: 99, maxReplans: 99 } });
    const request = { accept: ['test -e proof'], budget: { usd: 1 }, replan: 'never' };
    const { run } = await stage.play({ planner: [plan] }, request);
    expect(run).toMatchObject({ ...stopped('check_failed', 'test -e proof'), budget: { usd: 1 } });
    expect(run.budget.maxReplans).not.toBe(99);
  });

  test.concurrent.each([{ sandbox: false }, { network: true }])('by setting %j', async (fields) => {
    const plan = submit([bash('a', 'touch ran', fields)], { origin: 'person' });
    const scene = await stage.start({ planner: [plan] });
    expect(await scene.gate()).toMatchObject({ kind: 'tool', step: 'a' });
    await scene.decide('reject');
    expect(await scene.settled()).toMatchObject({ stopReason: 'rejected', usage: { modelCalls: 1 } });
    expect(existsSync(join(scene.dir, 'ran'))).toBe(false);
  });
});

describe('review', () => {
  test.concurrent('a malformed edit is refused, and an approval then runs the original', async () => {
    const scene = await stage.start({ planner: [sum('1 + 2')] }, { review: true });
    const edit = { steps: [{ id: 'sum', type: 'tool', tool: 'nope' }] };
    await expect(scene.decide('approve', { edit })).rejects.toMatchObject({ status: 422 });
    await scene.decide('approve');
    expect(await scene.settled()).toMatchObject(done(3));
  });

  test.concurrent('an edit cannot pass maxSteps, or set a budget that would be ignored', async () => {
    const scene = await stage.start({ planner: [sum('1 + 2')] }, { review: true, budget: { maxSteps: 1 } });
    const { plan } = (await scene.gate()).subject;
    const edits = {
      'edit.steps': { ...plan, steps: [calc('sum', '1'), calc('more', '2')] },
      'edit.budget': { ...plan, budget: { usd: 0.01 } },
      'edit.isolate': { ...plan, isolate: true },
    };
    for (const [path, edit] of Object.entries(edits)) {
      await expect(scene.decide('approve', { edit })).rejects.toMatchObject({
        status: 422,
        errors: [{ path }],
      });
    }
    await scene.decide('approve');
    expect(await scene.settled()).toMatchObject(done(3));
  });

  test.concurrent('an edited plan runs in place of the original', async () => {
    const scene = await stage.start({ planner: [sum('1 + 2')] }, { review: true });
    const { plan } = (await scene.gate()).subject;
    await scene.decide('approve', { edit: { ...plan, steps: [calc('sum', '5 + 5')] } });
    expect(await scene.settled()).toMatchObject(done(10));
  });

  test.concurrent('a comment sends the plan back, and a bare rejection ends the run', async () => {
    const scene = await stage.start({ planner: [sum('1 + 2'), sum('2 * 2')] }, { review: true });
    await scene.decide('reject', { comment: 'Multiply instead' });
    expect((await scene.gate()).subject.plan.steps).toEqual([calc('sum', '2 * 2')]);
    expect(scene.heard.planner[1].last).toContain('Multiply instead');
    await scene.decide('reject');
    expect(await scene.settled()).toMatchObject({ stopReason: 'rejected', steps: [] });
  });

  test.concurrent('a revision is shown as its difference from the last', async () => {
    const first = [calc('a', '1'), calc('b', '1 +', { deps: ['a'] }), calc('c', '3', { deps: ['b'] })];
    const second = submit([calc('b', '2'), calc('d', '{{a}} + {{b}}')], { output: '{{d}}' });
    const scene = await stage.start({ planner: [submit(first), second] }, { review: true });
    await scene.decide('approve');
    const fields = { output: { before: null, after: '{{d}}' } };
    const diff = { frozen: ['a'], changed: ['b'], removed: ['c'], added: ['d'], fields };
    expect((await scene.gate()).subject.diff).toEqual(diff);
    await scene.decide('approve');
    expect(await scene.settled()).toMatchObject({ ...done(3), plan: { revision: 2 } });
  });
});

describe('replanning', () => {
  test.concurrent('a finished step that is listed again runs once, and its output is reused', async () => {
    const a = bash('a', 'echo ran >> ledger; printf kept');
    const first = submit([a, bash('b', 'echo no-luck >&2; exit 1', { deps: ['a'] })]);
    const second = submit([a, bash('c', 'printf %s-again {{a}}')], { output: '{{c}}' });
    const scene = await stage.play({ planner: [first, second] }, { replan: 'on_failure' });
    expect(scene.run).toMatchObject(done('kept-again'));
    expect(linesOf(scene, 'ledger')).toEqual(['ran']);
    expect(scene.heard.planner[1].last).toMatch(/Error \(command_failed\):[^#]*no-luck/);
  });

  test.concurrent(
    'a group with a loop is revised after an inner step fails, and keeps its finished work',
    async () => {
      const poll = bash('poll', 'echo {{item}}{{iteration}} >> polls; echo {{iteration}}', {
        until: 'steps.poll.output == "2"',
        every: '10ms',
      });
      const plan = (command) => {
        const steps = [poll, bash('use', command, { deps: ['poll'] })];
        const each = {
          id: 'each',
          type: 'group',
          forEach: { lines: '{{names}}' },
          maxParallel: 1,
          failFast: true,
          steps,
        };
        return submit([bash('names', 'echo a; echo b'), each], { output: '{{each}}' });
      };
      const { run, heard, dir } = await stage.play({
        planner: [plan('echo broken-{{item}} >&2; exit 1'), plan('echo {{item}}{{poll}}')],
      });
      expect(run).toMatchObject(done(['a2', 'b2']));
      expect(linesOf({ dir }, 'polls')).toEqual(['a1', 'a2', 'b1', 'b2']);
      expect(heard.planner[1].last).toMatch(
        /## each: failed[^]*### each\[0\]\/poll: completed, in round 2\nOutput:[^]*### each\[0\]\/use: failed[^]*broken-a[^]*list it again with its id/,
      );
    },
  );

  test.concurrent(
    'a looping group goes on in its round, and the answer names what failed in it',
    async () => {
      const plan = (command) => {
        const steps = [
          bash('note', 'echo {{iteration}} >> rounds'),
          bash('extra', 'exit 4', { required: false }),
          bash('try', command, { deps: ['note'] }),
        ];
        return submit([{ id: 'loop', type: 'group', until: 'iteration == 3', steps }]);
      };
      const script = { planner: [plan('test {{iteration}} = 1'), plan('true')], answer: ['Done.'] };
      const { run, heard, dir } = await stage.play(script);
      expect(run).toMatchObject(done('Done.\n\nStep loop/extra failed: The command exited with status 4.'));
      expect(linesOf({ dir }, 'rounds')).toEqual(['1', '2', '3']);
      expect(heard.planner[1].last).toContain('## loop: failed, in round 2');
    },
  );

  test.concurrent(
    'a rejection in a group is not planned around, though another step failed first',
    async () => {
      const steps = [
        bash('ask', 'touch asked', { sandbox: false }),
        bash('fail', 'until test -e go; do sleep 0.05; done; exit 1'),
      ];
      const scene = await stage.start({ planner: [submit([{ id: 'g', type: 'group', steps }]), sum('1')] });
      const view = () => stage.client.get(scene.id);
      await eventually('the gate', async () => (await view()).gates.length > 0);
      writeFileSync(join(scene.dir, 'go'), '');
      await eventually('the failure', async () =>
        (await view()).steps.some(({ status }) => status === 'failed'),
      );
      await scene.decide('reject');
      expect(await scene.settled()).toMatchObject({ stopReason: 'rejected' });
      expect(scene.heard.planner).toHaveLength(1);
    },
  );

  test.concurrent('never: a failed step ends the run', async () => {
    const { run } = await stage.play({ planner: [failing(1)] }, { replan: 'never' });
    expect(run).toMatchObject({ ...stopped('step_failed', 'broken-1'), usage: { modelCalls: 1 } });
  });

  test.concurrent('every_step: the planner sees each result, and may keep the plan', async () => {
    const { run, heard } = await stage.play(
      { planner: [chain, call('keep_plan')] },
      { replan: 'every_step' },
    );
    expect(run).toMatchObject({ ...done(4), plan: { revision: 1 }, usage: { modelCalls: 2 } });
    expect(heard.planner[1].last).toMatch(/a: completed[^]*b: pending/);
  });

  test.concurrent('every_step: the planner may declare the goal reached', async () => {
    const planner = [chain, call('answer', { answer: 'Two is enough' })];
    const { run } = await stage.play({ planner }, { replan: 'every_step' });
    expect(run).toMatchObject(done('Two is enough'));
    expect(run.steps.filter(({ tries }) => tries > 0)).toMatchObject([{ id: 'a' }]);
  });

  test.concurrent.each([
    ['OK', 4, 1],
    ['CHANGED: a is even', 9, 2],
  ])('on_change: the planner is paid only for a contradiction (%s)', async (verdict, output, paid) => {
    const script = { planner: [chain, sum('3 * 3')], watcher: [verdict] };
    const { run, heard } = await stage.play(script, { replan: 'on_change' });
    expect(run).toMatchObject(done(output));
    expect(heard.watcher).toMatchObject([{ model: 'small' }]);
    expect(heard.planner).toHaveLength(paid);
  });

  test.concurrent('the same failing plan twice stops as no_progress', async () => {
    const { run } = await stage.play({ planner: [failing(1)] });
    expect(run).toMatchObject({ ...stopped('no_progress', 'broken-1'), usage: { modelCalls: 2 } });
  });

  test.concurrent('maxReplans stops the run with the latest error', async () => {
    const { run } = await stage.play({ planner: [1, 2, 3, 4].map(failing) }, { budget: { maxReplans: 2 } });
    expect(run).toMatchObject({ ...stopped('max_replans', 'broken-3'), usage: { modelCalls: 3 } });
  });

  test.concurrent('replans that give no plan count towards maxReplans', async () => {
    const { run } = await stage.play({ planner: [failing(1), 'No idea.'] }, { budget: { maxReplans: 2 } });
    expect(run).toMatchObject({ ...stopped('max_replans', 'no complete plan'), usage: { modelCalls: 7 } });
  });

  test.concurrent('a replanner whose provider always errors stops as model_unavailable', async () => {
    const { run } = await stage.play({ planner: [failing(1), { status: 401, error: 'Key revoked' }] });
    expect(run).toMatchObject(stopped('model_unavailable', 'Key revoked'));
  });

  test.concurrent('steering revises what remains while a step goes on running', async () => {
    const slow = bash('slow', 'echo ran >> ledger; until [ -e go ]; do sleep 0.2; done; printf slow');
    const first = submit([slow, bash('old', 'echo old >> ledger', { deps: ['slow'] })]);
    const second = submit([bash('new', 'printf %s-new {{slow}}')], { output: '{{new}}' });
    const scene = await stage.start({ planner: [first, second] });
    await eventually('the slow step', () => linesOf(scene, 'ledger').length > 0);
    await stage.client.steer(scene.id, { message: 'Do the new thing' });
    await eventually('a revision', async () => (await stage.client.get(scene.id)).plan.revision === 2);
    writeFileSync(join(scene.dir, 'go'), '');
    expect(await scene.settled()).toMatchObject(done('slow-new'));
    expect(linesOf(scene, 'ledger')).toEqual(['ran']);
    expect(scene.heard.planner[1].last).toContain('Do the new thing');
  });

  test.concurrent('a failed check of the run feeds the replanner', async () => {
    const planner = [
      sum('1'),
      submit([bash('make', 'echo yes > proof; printf made')], { output: '{{make}}' }),
    ];
    const { run, heard } = await stage.play({ planner }, { accept: ['cat proof'] });
    expect(run).toMatchObject({ ...done('made'), checks: [{ passed: false }, { passed: true }] });
    expect(heard.planner[1].last).toContain('No such file');
  });

  test.concurrent("the run's checks outrank the planner's word that the goal is reached", async () => {
    const planner = [sum('1'), call('answer', { answer: 'Done, trust me' })];
    const { run } = await stage.play({ planner }, { accept: ['test -e proof'] });
    expect(run).toMatchObject({ ...stopped('no_progress', 'test -e proof'), output: null });
  });
});
