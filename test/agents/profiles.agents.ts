import { eventsOf } from '../support/runs.js';
import { GOAL, startStage } from './stage.js';

const SHELLS = {
  codex: (cmd) => ({ name: 'exec_command', args: { cmd } }),
  claude: (command) => ({ name: 'Bash', args: { command } }),
};

let stage, script;
beforeAll(async () => (stage = await startStage(() => script.shift())));
afterAll(() => stage.stop());

test.each(['codex', 'claude'])(
  '%s fixes a test, and is resumed to act on a review',
  async (agent) => {
    const { service, model, turns, gateOf } = stage;
    const { client } = service;
    const run = (command) => ({ calls: [SHELLS[agent](command)] });
    script = [run("sed -i 's/a - b/a + b/' add.js"), 'Fixed.', run('echo Adds. > README'), 'Described.'];
    const spent = model.usd();
    await client.start({ id: agent, agent, ...GOAL });
    // Only Claude asks before it acts, and so meets the rule.
    if (agent === 'claude') {
      const { id, subject } = await gateOf(agent);
      expect(subject.command).toContain('sed -i');
      await client.decide(agent, id, { decision: 'approve' });
    }
    await client.decide(agent, (await gateOf(agent)).id, { decision: 'reject', comment: 'Add a README.' });
    const second = await gateOf(agent);
    expect(turns.at(-2)).toMatchObject({ turn: 2 });
    expect(await client.diff(agent)).toMatch(/\+Adds\..*\+exports.add = \(a, b\) => a \+ b/s);
    const { items } = await client.transcript(agent, 'agent');
    expect(items.flatMap(({ calls }) => calls ?? []).map(({ args }) => JSON.stringify(args))).toEqual([
      expect.stringContaining('sed -i'),
      expect.stringContaining('echo Adds.'),
    ]);
    await client.decide(agent, second.id, { decision: 'reject' });
    const turnsTaken = (await eventsOf(client, agent)).filter(({ task }) => task === 'turn');
    expect(turnsTaken.map(({ model }) => model.slice(5))).toEqual(['big', 'small', 'small', 'small']);
    expect((await client.transcript(agent, 'agent')).items.at(-1).text).toBe('Described.');
    expect((await client.get(agent)).usage.usd).toBeCloseTo(model.usd() - spent, 4);
    expect(model.rejected).toEqual([]);
  },
  300_000,
);
