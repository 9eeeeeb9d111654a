import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { startModel } from '../support/scripted-model.js';
import { eventually, startService } from '../support/service.js';
import './programs.js';

export const BROKEN = 'exports.add = (a, b) => a - b;\n';
export const GOAL = { goal: 'Make `node test.js` pass.', accept: ['node test.js'], isolate: true };

/** A service on a repository with a failing test. The script gets no request for a title. */
export async function startStage(script) {
  const turns = [];
  const model = await startModel(({ messages }, info) =>
    info.tools.length === 0 || JSON.stringify(messages).includes('generate a very short title')
      ? 'A title'
      : script(info, turns.push(info) - 1),
  );
  const service = await startService({
    files: {
      'belay.yaml': `${model.yaml}permissions: { ask: ['bash(sed*)'] }`,
      'add.js': BROKEN,
      'test.js': "require('node:assert').equal(require('./add.js').add(2, 2), 4);\n",
    },
  });
  const git = (...args) => execFileSync('git', args, { cwd: service.dir }).toString();
  git('init', '-q');
  git('add', '.');
  git('-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'Begin');

  /** Waits until `find` finds something in the run. It throws if the run ends first. */
  const until = (id, what, find) =>
    eventually(`${what} of ${id}`, async () => {
      const run = await service.client.get(id);
      if (run.endedAt) throw new Error(`The run has ended: ${run.error?.message}`);
      return find(run) || sleep(300, false);
    });
  const gateOf = (id) => until(id, 'a gate', ({ gates }) => gates.find(({ status }) => status === 'open'));
  return {
    model,
    service,
    turns,
    git,
    until,
    gateOf,
    stop: () => Promise.all([service.stop(), model.close()]),
  };
}
