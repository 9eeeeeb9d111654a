import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BelayClient } from '../../../src/client/client.js';
import { freePort } from '../../support/ports.js';
import { startPostgres } from '../../support/postgres.js';
import { BELAY, eventually, makeWorkspace } from '../../support/service.js';

const TOKEN = 'c'.repeat(48);

/**
 * Processes with homes of their own, which share only Temporal and PostgreSQL, and the workers a work directory.
 * Temporal is not yet started.
 */
export async function makeCluster(config = {}) {
  const [postgres, port] = await Promise.all([startPostgres(), freePort()]);
  const place = await makeWorkspace({
    env: {
      TEMPORAL_ADDRESS: `127.0.0.1:${port}`,
      BELAY_STORE_URL: await postgres.database(),
      BELAY_TOKEN: TOKEN,
      BELAY_HOST_SILENCE: '3s',
    },
  });
  const { dir, env } = place;
  // No process has this folder until a test makes it.
  const remote = join(dir, '..', 'remote');
  writeFileSync(join(dir, 'belay.yaml'), JSON.stringify({ ...config, workspaces: ['.', remote, env.HOME] }));
  const running = new Set();

  function launch(program, args, extra = {}) {
    const child = spawn(program, args, { cwd: dir, env: { ...env, ...extra } });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    const exit = once(child, 'exit').then(() => running.delete(kill));
    const kill = () => (child.kill('SIGKILL'), exit);
    running.add(kill);
    const says = (pattern) =>
      eventually(`${args[0]} to say ${pattern}`, () => {
        if (!running.has(kill)) throw new Error(`${args[0]} ended:\n${output}`);
        return pattern.exec(output);
      });
    return { kill, says };
  }

  function belay(name, args, extra = {}) {
    const home = join(place.home, '..', `home-${name}`);
    mkdirSync(home, { recursive: true });
    return { home, ...launch(process.execPath, [BELAY, ...args], { BELAY_HOME: home, ...extra }) };
  }

  return {
    dir,
    remote,
    userHome: env.HOME,
    postgres,
    cli: place.cli,
    storeUrl: env.BELAY_STORE_URL,
    address: env.TEMPORAL_ADDRESS,
    startTemporal: () =>
      launch(env.BELAY_TEMPORAL_CLI, [
        'server',
        'start-dev',
        '--headless',
        '--ip',
        '127.0.0.1',
        '-p',
        String(port),
      ]),
    worker: (name, ...args) => belay(name, ['worker', ...args], { BELAY_WORK_DIR: join(dir, '..', 'work') }),
    /** It has a work directory of its own, and no sandbox. */
    loneWorker: (name) => belay(name, ['worker'], { BELAY_SANDBOX: 'off' }),
    api(name) {
      const api = belay(name, ['api']);
      const connect = async () =>
        new BelayClient({ url: (await api.says(/ready at (\S+)/))[1], token: TOKEN });
      return { ...api, connect };
    },
    async stop() {
      await Promise.all([...running].map((kill) => kill()));
      await Promise.all([postgres.remove(), place.stop()]);
    },
  };
}
