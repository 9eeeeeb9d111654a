import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCountingModel } from '../counting-model.js';
import { compare, interleave, range } from '../measure.js';
import { startService } from '../service.js';

const AGENTS = 6;
const TURNS = 10;
const GIT_ENV = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };

/** Each turn but the last, which answers, makes a file: by turns with `write_file` and with a command. */
function replyTo({ messages }) {
  const [, agent] = /Fill the folder (\w+)\./.exec(JSON.stringify(messages));
  const turn = messages.filter(({ role }) => role === 'assistant').length;
  if (turn === TURNS - 1) return { text: 'Done.' };
  const path = `${agent}/${turn}.txt`;
  const call =
    turn % 2 === 0
      ? { name: 'write_file', args: { path, content: `${path}\n` } }
      : { name: 'bash', args: { command: `echo ${path} > ${path}` } };
  return { calls: [{ id: `call_${turn}`, ...call }] };
}

function fillRepository(dir) {
  for (const folder of range(20)) {
    mkdirSync(join(dir, `src/d${folder}`), { recursive: true });
    for (const file of range(50)) {
      const path = `src/d${folder}/f${file}.txt`;
      writeFileSync(join(dir, path), `${path}\n`.repeat(200));
    }
  }
  const git = (...args) => execFileSync('git', args, { cwd: dir, env: GIT_ENV });
  git('init', '-qb', 'main');
  git('add', '-A');
  git('-c', 'user.name=Bench', '-c', 'user.email=bench@example.org', 'commit', '-qm', 'First');
}

async function isolation({ site, quick }) {
  const model = await startCountingModel((body) => sleep(quick ? 500 : 5000, replyTo(body)));
  site.defer(model.close);
  const service = await startService(site, { ...model.config, permissions: { approval: 'auto' } });
  // A repository for each side, so that each pays for its first snapshot.
  const side = (count) => {
    const workspace = join(service.workspace, `with-${count}`);
    fillRepository(workspace);
    const ids = range(count).map((n) => `agent${n}`);
    const steps = ids.map((id) => ({ id, type: 'agent', isolate: true, prompt: `Fill the folder ${id}.` }));
    return async () => {
      await service.run({ steps, maxParallel: count }, { workspace, budget: { usd: 100 } });
      const short = ids.find((id) => readdirSync(join(workspace, id)).length !== TURNS - 1);
      if (short) throw new Error(`Not all files of ${short} were merged.`);
    };
  };
  const [one, all] = ['1 isolated agent', `${AGENTS} isolated agents`];
  const results = await interleave(
    { [one]: side(1), [all]: side(AGENTS) },
    { rounds: 1, pids: service.pids },
  );
  compare(results, all, one, 1.5);
}

export const rows = { isolation };
