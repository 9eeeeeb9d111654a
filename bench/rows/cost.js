// Temporal Cloud bills by the action. The server counts actions too, in its metric of that name.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../test/support/ports.js';
import { startCountingModel } from '../counting-model.js';
import { ratio } from '../measure.js';
import { bashChain, bashFan, calcChain } from '../plans.js';
import { startService } from '../service.js';

const SETTLE_MS = 3000;

/** A service on a server of its own. `count(name, plan)` runs the plan, and prints and gives its actions. */
async function startCounted(site, config) {
  const { findTemporalCli } = await site.load('src/service/temporal/cli.js');
  const { serverArguments } = await site.load('src/service/temporal/process.js');
  const cli = await findTemporalCli({ env: process.env, log: console.error });
  const [port, metricsPort] = [await freePort(), await freePort()];
  const flags = [...serverArguments({ port, uiPort: 0 }), '--headless', '--metrics-port', `${metricsPort}`];
  const server = spawn(cli, flags, { cwd: site.folder('temporal'), stdio: ['ignore', 'pipe', 'ignore'] });
  const exited = once(server, 'exit');
  site.defer(() => server.kill('SIGKILL') && exited);
  await once(server.stdout, 'data');
  const service = await startService(site, config, [], { TEMPORAL_ADDRESS: `127.0.0.1:${port}` });

  async function actions() {
    await sleep(SETTLE_MS);
    const text = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
    const byType = {};
    for (const [, labels, count] of text.matchAll(/^action\{(.*namespace="default".*)\} (\S+)$/gm)) {
      const [, type] = /action_type="(\w+)"/.exec(labels);
      byType[type] = (byType[type] ?? 0) + Number(count);
    }
    return byType;
  }
  return async (name, plan) => {
    const before = await actions();
    await service.run(plan);
    const made = Object.entries(await actions())
      .map(([type, count]) => [type, count - (before[type] ?? 0)])
      .filter(([, count]) => count > 0);
    const total = made.reduce((sum, [, count]) => sum + count, 0);
    console.log(
      `  ${site.name}, ${name}: ${total} actions (${made.map((each) => each.join(' ')).join(', ')})`,
    );
    return total;
  };
}

async function actions({ builds }) {
  let left;
  const call = () => ({ id: `c${left}`, name: 'bash', args: { command: 'echo done' } });
  const model = await startCountingModel(() => (--left > 0 ? { calls: [call()] } : { text: 'done' }));
  builds[0].defer(model.close);
  const agent = { id: 'agent', type: 'agent', prompt: 'Count down.', tools: ['bash'], maxTurns: 20 };
  for (const site of builds) {
    const count = await startCounted(site, model.config);
    await count('one command', bashChain(1));
    await count('a chain of 100 commands', bashChain(100));
    await count('100 commands at once', bashFan(100));
    await count('a chain of 100 calc steps', calcChain(100));
    left = 20;
    await count('an agent of 20 turns', { budget: { usd: 1000 }, steps: [agent] });
  }
}

/** Counts do not depend on the machine's load, so the builds run side by side. */
async function hour({ builds, quick }) {
  const seconds = quick ? 60 : 3600;
  const step = { id: 'wait', type: 'bash', command: `sleep ${seconds}`, timeout: '2h' };
  const plan = { budget: { duration: '2h' }, steps: [step] };
  const [ours] = await Promise.all(
    builds.map(async (site) => (await startCounted(site))(`a command of ${seconds} s`, plan)),
  );
  ratio('of 200', ours / 200, 1);
}

export const rows = { actions, hour: Object.assign(hour, { onRequest: true }) };
