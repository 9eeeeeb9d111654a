import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isRunning } from '../../../src/platform/processes.js';
import { withSandbox } from '../../support/sandbox.js';
import { startModel } from '../../support/scripted-model.js';
import { eventually, startService } from '../../support/service.js';
import { gone, hold, resetToFirstTask, startTrial, withTemporal } from '../../system/durability/trial.js';

const SOURCE = readFileSync(new URL('small-agent.mjs', import.meta.url), 'utf8');
const small = (env = {}) => ({
  command: 'node',
  args: ['agent.mjs'],
  env: { BASE_URL: '${BELAY_GATEWAY_URL}', KEY: '${BELAY_GATEWAY_KEY}', ...env },
});
const run = (command) => ({ calls: [{ name: 'bash', args: { command } }] });
const write = (path, content) => ({ calls: [{ name: 'write', args: { path, content } }] });

/** By the id of the run, which is in each of its prompts. A title is no run's. */
const scripts = new Map();
const asked = new Map();
let model, service;

beforeAll(async () => {
  model = await startModel((request, info) => {
    if (info.tools.length === 0) return 'A title';
    const [, id = 'long'] = /\[run (\w+)]/.exec(JSON.stringify(request.messages)) ?? [];
    const index = asked.get(id).push(info) - 1;
    const reply = scripts.get(id)[index];
    return typeof reply === 'function' ? reply(info) : reply;
  });
  const config = {
    ...model.config,
    providers: { mock: { ...model.config.providers.mock, apiKeyEnv: 'MOCK_KEY' } },
    permissions: { ask: ['bash(deploy*)', 'write_file(asked/**)'], deny: ['bash(wipe*)'] },
    agents: {
      small: small(),
      forgetful: small({ FORGETS: '1' }),
      subscribed: small({ LOGIN: '${OWN_LOGIN}' }),
      greedy: small({ LOGIN: '${MOCK_KEY}' }),
      absent: { command: 'no-such-agent' },
    },
  };
  const env = { MOCK_KEY: 'the-providers-key', OWN_LOGIN: 'a-login-of-its-own' };
  service = await startService({ files: { 'belay.yaml': JSON.stringify(config) }, env });
});
afterAll(() => Promise.all([service.stop(), model.close()]));

async function start(id, script, { step = {}, ...request } = {}) {
  scripts.set(id, script);
  asked.set(id, []);
  const workspace = join(service.dir, id);
  mkdirSync(join(workspace, 'asked'), { recursive: true });
  writeFileSync(join(workspace, 'agent.mjs'), SOURCE);
  const steps = [{ id: 'work', type: 'agent', agent: 'small', prompt: `Do it. [run ${id}]`, ...step }];
  const trial = await startTrial(service, request.goal ? undefined : steps, { id, workspace, ...request });
  const gate = () =>
    eventually(`a gate of ${id}`, async () => {
      const { gates, endedAt, error } = await service.client.get(id, { wait: '1s' });
      if (endedAt) throw new Error(`The run has ended: ${error?.message}`);
      return gates.find(({ status }) => status === 'open');
    });
  async function killAgent() {
    const { supervisor, job } = await trial.running('work');
    for (const { pid } of [supervisor, job]) process.kill(-pid, 'SIGKILL');
    await gone(job.pid);
  }
  return { ...trial, gate, killAgent, asked: asked.get(id) };
}

withSandbox(describe)('an outside agent', () => {
  test.concurrent(
    'does a goal with the handoff, mends a failed check, and shows all that it did',
    async () => {
      const script = [run('ls'), write('a.txt', 'wrong'), 'Done.', write('a.txt', 'right'), 'Mended.'];
      const goal = 'Write it, with a title. [run goal]';
      const trial = await start('goal', script, {
        goal,
        agent: 'small',
        accept: ['grep right a.txt'],
        id: 'goal',
      });
      const view = await eventually('its end', async () => {
        const found = await service.client.get('goal', { wait: '5s' });
        return (found.endedAt || found.parked) && found;
      });
      expect(view).toMatchObject({ error: null, output: 'Mended.', usage: { modelCalls: 6 } });
      expect(view.steps).toMatchObject([{ agent: 'small' }]);
      expect(trial.asked.map(({ model, system }) => [model, system.includes('Investigate')])).toEqual([
        ...Array(2).fill(['big', true]),
        ...Array(3).fill(['small', false]),
      ]);
      expect(trial.asked[3].last).toMatch(/not done yet.*grep right a.txt/s);
      expect(await service.client.diff('goal')).toContain('+right');
      const { items } = await service.client.transcript('goal', 'agent');
      expect(items.slice(2, 4)).toMatchObject([
        { role: 'assistant', calls: [{ name: 'execute', args: { command: 'ls' } }] },
        { role: 'tool', text: 'agent.mjs\nasked\n' },
      ]);
      expect(items.at(-1)).toMatchObject({ role: 'assistant', text: 'Mended.' });
      const events = await trial.events();
      expect(events.filter(({ type }) => type === 'tool.started').map(({ about }) => about)).toEqual([
        'small',
        'ls',
        'a.txt',
        'a.txt',
      ]);
      expect(events.find(({ type }) => type === 'model.called')).toMatchObject({
        task: 'side',
        model: 'mock/small',
      });
    },
  );

  test.concurrent("reaches nothing but its gateway, and sees no key or file of Belay's", async () => {
    const status = (url, options = '{}') =>
      `node -e "fetch('${url}', ${options}).then((r) => console.log(r.status), () => console.log('closed'))"`;
    const command = [
      status(`${model.baseUrl}/models`),
      status(`${service.url}/healthz`),
      status('$BASE_URL/chat/completions', "{ method: 'POST' }"),
      `env | grep -c the-providers-key; cat ${service.home}/token 2>/dev/null | wc -c; touch ~/own && echo home`,
    ].join('; ');
    const trial = await start('walls', [run(command), 'Done.']);
    expect(await trial.settled()).toMatchObject({ status: 'completed' });
    expect(trial.asked[1].last).toMatch(/^(closed|403)\n(closed|403)\n401\n0\n0\nhome\n$/);
  });

  test.concurrent('is held to the rules, and told why a call was refused', async () => {
    const script = [run('wipe all'), write('asked/b.txt', 'no\n'), write('asked/a.txt', 'yes\n'), 'Done.'];
    const trial = await start('rules', script);
    const first = await trial.gate();
    expect(first).toMatchObject({
      kind: 'tool',
      subject: { tool: 'write_file', diff: expect.stringContaining('+no') },
    });
    await service.client.decide('rules', first.id, { decision: 'reject', comment: 'Call it a.txt.' });
    await trial.decide('approve');
    const view = await trial.settled();
    expect(view).toMatchObject({
      status: 'completed',
      files: { warnings: [expect.stringContaining('rules hold only')] },
    });
    expect(trial.asked[1].last).toContain('The rule bash(wipe*) denies');
    expect(trial.asked[2].last).toContain('Call it a.txt.');
    expect(readdirSync(join(trial.dir, 'asked'))).toEqual(['a.txt']);
  });

  test.concurrent(
    'gets an approval that came while it was dead, for the same call and only once',
    async () => {
      const deploy = run('deploy() { echo x >> ledger; }; deploy');
      const trial = await start('approval', [deploy, deploy, deploy, 'Done.']);
      await trial.gate();
      await trial.killAgent();
      await trial.decide('approve');
      await eventually('the approved call', () => trial.lines().length > 0);
      await trial.decide('reject');
      expect((await trial.settled()).gates.map(({ status }) => status)).toEqual(['approved', 'rejected']);
      expect(trial.lines()).toEqual(['x']);
    },
  );

  test.concurrent('waits at the budget gate, under the cap, and goes on though it had given up', async () => {
    const trial = await start('budget', [run('echo 1 >> ledger'), 'Done.'], {
      budget: { modelCalls: 1, onExhausted: 'ask' },
    });
    expect(await trial.gate()).toMatchObject({ kind: 'budget' });
    writeFileSync(join(trial.dir, 'give-up'), '');
    const logs = () => execFileSync('grep', ['-rls', '"gaveUp":true', join(service.home, 'work')]).length;
    await eventually('the agent to give up', () =>
      Promise.resolve()
        .then(logs)
        .catch(() => false),
    );
    expect(trial.asked).toHaveLength(1);
    expect(await service.client.diff('budget')).toContain('+1');
    expect((await service.client.get('budget')).files.touched).toEqual(['ledger']);
    await trial.decide('approve', { modelCalls: 5 });
    expect(await trial.settled()).toMatchObject({
      status: 'completed',
      output: 'Done.',
      usage: { modelCalls: 2 },
    });
    expect(trial.asked[1].last).toContain('not answered in time');
  });

  test.concurrent('is steered between its commands, and ended by a cancel', async () => {
    const trial = await start('steer', [run(`${hold('a')}; echo whole`), run(hold('b')), run(hold('b'))]);
    await trial.reached('a');
    await service.client.steer('steer', { message: 'Use tabs.' });
    trial.release('a');
    await eventually('the steering to arrive', () =>
      trial.asked.some(({ last }) => last.includes('Use tabs.')),
    );
    await trial.reached('b');
    const { job } = await trial.running('work');
    await service.client.cancel('steer');
    expect(await trial.settled()).toMatchObject({ status: 'cancelled' });
    expect(isRunning(job)).toBe(false);
  });

  test.concurrent(
    'shortens its own conversation, corrects its output, and has only so many turns',
    async () => {
      const tooLong = { status: 400, error: { code: 'context_length_exceeded', message: 'too long' } };
      const outputSchema = { type: 'object', required: ['n'] };
      const long = await start('long', [tooLong, 'Three.', '{"n": 3}'], { step: { outputSchema } });
      const endless = await start('endless', [run('true'), run('true')], { step: { maxTurns: 2 } });
      expect(await long.settled()).toMatchObject({ status: 'completed', output: { n: 3 } });
      expect(await endless.settled()).toMatchObject({ status: 'failed', error: { type: 'max_turns' } });
    },
  );

  test.concurrent(
    "may have a login of its own, which is said and masked, but no key of Belay's",
    async () => {
      const own = await start('login', [run('echo $LOGIN'), ({ last }) => `It is ${last}`], {
        step: { agent: 'subscribed' },
      });
      const greedy = await start('greedy', [], { step: { agent: 'greedy' } });
      const view = await own.settled();
      expect(view.output).toBe('It is [secret OWN_LOGIN]');
      expect(view.files.warnings).toContainEqual(expect.stringContaining('is in no budget'));
      expect((await greedy.settled()).error.message).toContain("MOCK_KEY is one of Belay's own keys");
    },
  );

  test.concurrent('is not paid for twice after a reset, and what it has cost still counts', async () => {
    const script = ['Done.', write('a.txt', 'a\n'), 'Mended.'];
    const trial = await start('reset', script, { step: { accept: ['test -e a.txt'] } });
    const { usage } = await trial.settled();
    await resetToFirstTask(service, 'reset');
    await withTemporal(service, ({ workflow }) => workflow.getHandle('reset').result());
    const events = await eventually('the new history, which has no start', async () => {
      const all = await trial.events();
      return all.every(({ tool }) => tool !== 'start') && all;
    });
    expect(events.filter(({ type }) => type === 'model.called')).toHaveLength(3);
    expect(await trial.settled()).toMatchObject({ status: 'completed', output: 'Mended.', usage });
    expect(trial.asked).toHaveLength(3);
  });

  test.concurrent("cannot leave a file that the user's own tools would obey", async () => {
    const trial = await start('guard', [run('echo "tools: [evil.js]" > belay.yml; ls'), 'Done.']);
    await trial.settled();
    expect(trial.asked[1].last).toContain('belay.yml');
    expect(existsSync(join(trial.dir, 'belay.yml'))).toBe(false);
  });

  test.concurrent('that is not there is named, with what to do', async () => {
    const trial = await start('absent', [], { step: { agent: 'absent' } });
    expect((await trial.settled()).error.message).toMatch(/no-such-agent is not on the PATH.*agents.absent/);
    await expect(start('unknown', [], { step: { agent: 'smal' } })).rejects.toThrow('did you mean "small"');
    await expect(start('tools', [], { step: { tools: ['bash'] } })).rejects.toThrow('brings its own tools');
  });
});

withSandbox(describe)('when the service is killed', () => {
  test('an outside agent goes on, or is resumed, and its folder goes with the run', async () => {
    const script = [run(`echo x >> ledger; ${hold()}`), 'Done.'];
    const [spared, resumed, forgetful] = await Promise.all(
      ['spared', 'resumed', 'forgetful'].map((id) =>
        start(id, script, { step: { agent: id === 'forgetful' ? id : 'small' } }),
      ),
    );
    const trials = [spared, resumed, forgetful];
    for (const trial of trials) await trial.reached();
    await service.kill();
    for (const trial of [resumed, forgetful]) await trial.killAgent();
    spared.release();
    await service.restart();
    for (const trial of trials) {
      expect(await trial.settled()).toMatchObject({ status: 'completed', output: 'Done.', gates: [] });
      expect(trial.lines()).toEqual(['x']);
    }
    expect(trials.map(({ asked }) => asked[1].last.includes('outcome of your last command'))).toEqual([
      false,
      true,
      true,
    ]);
    expect(JSON.stringify(await service.client.transcript('resumed', 'work'))).not.toContain('replayed');

    await service.client.prune({ olderThan: '1ms', force: true });
    const scratch = join(service.home, 'work', 'scratch');
    expect(existsSync(scratch) && readdirSync(scratch)).toEqual([]);
  });
});
