import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isRunning } from '../../src/platform/processes.js';
import { readSupervisor } from '../../src/workspace/command/marks.js';
import { Spool } from '../../src/workspace/command/spool.js';
import { eventsOf } from '../support/runs.js';
import { eventually } from '../support/service.js';
import { BROKEN, GOAL, startStage } from './stage.js';

const CAP = 0.15;
const call = (name, args) => ({ calls: [{ name, args }] });
const bash = (command) => call('bash', { command, description: 'A command' });

test('opencode fixes a test in a copy, through a kill and a budget gate, and its diff is applied once', async () => {
  const afterGate = [
    call('read', { filePath: 'add.js' }),
    call('edit', { filePath: 'add.js', oldString: 'a - b', newString: 'a + b' }),
    'Fixed the sign.',
  ];
  let isRaised = false;
  const { model, service, turns, git, until, gateOf, stop } = await startStage((_info, turn) => {
    if (isRaised) return afterGate.shift();
    return bash(['node test.js', 'echo begun >> notes.txt; sleep 600'][turn] ?? `echo look ${turn}`);
  });
  try {
    const { client } = service;
    await client.start({
      id: 'fix',
      agent: 'opencode',
      strategy: 'direct',
      ...GOAL,
      budget: { usd: CAP, onExhausted: 'ask' },
    });
    await until('fix', 'the long command', ({ steps }) => steps[0]?.doing?.what.includes('sleep 600'));
    await eventually('its first effect', () => findNotes(service));
    expect(turns[1].last).toContain('AssertionError');

    await service.kill();
    for (const folder of await new Spool(join(service.home, 'spool')).folders('fix')) {
      const claim = readSupervisor(folder);
      if (typeof claim === 'object' && isRunning(claim.supervisor))
        for (const { pid } of [claim.supervisor, claim.job]) process.kill(-pid, 'SIGKILL');
    }
    await service.restart();

    const budget = await gateOf('fix');
    expect(budget.kind).toBe('budget');
    expect(turns[2]).toMatchObject({ last: expect.stringContaining('is unknown'), turn: 2 });
    expect(model.usd()).toBeLessThanOrEqual(CAP);
    isRaised = true;
    await client.decide('fix', budget.id, { decision: 'approve', edit: { usd: 1 } });

    const changes = await gateOf('fix');
    expect(changes.kind).toBe('changes');
    expect(readFileSync(join(service.dir, 'add.js'), 'utf8')).toBe(BROKEN);
    await client.decide('fix', changes.id, { decision: 'approve' });
    const events = await eventsOf(client, 'fix');
    const run = await client.get('fix');
    expect(run).toMatchObject({ status: 'completed', output: 'Fixed the sign.' });
    expect(run.usage.usd).toBeCloseTo(model.usd(), 4);
    expect(events.filter(({ type }) => type === 'files.applied')).toHaveLength(1);
    expect(git('status', '--short')).toBe(' M add.js\n?? notes.txt\n');
    expect(git('diff')).toContain('+exports.add = (a, b) => a + b;');
    expect(readFileSync(join(service.dir, 'notes.txt'), 'utf8')).toBe('begun\n');
    expect(model.rejected).toEqual([]);
  } finally {
    await stop();
  }
}, 300_000);

function findNotes({ home }) {
  return spawnSync('find', [join(home, 'work'), '-name', 'notes.txt', '-size', '+0']).stdout.length > 0;
}
