import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { eventually, makeWorkspace } from '../support/service.js';
import { startProjectModel } from './model.js';
import { PROJECT_FILES } from './project-files.js';

export const CHECKOUT = dirname(fileURLToPath(new URL('../../package.json', import.meta.url)));
/** An install from git also installs the build's packages, and builds. */
export const INSTALL_TIMEOUT_MS = 480_000;

type Env = Record<string, string | undefined>;
export type Project = Awaited<ReturnType<typeof makeProject>>;

async function run(program: string, args: string[], cwd: string, env: Env) {
  const child = spawn(program, args, { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'exit'),
  ]);
  return { code, stdout, stderr };
}

/** Runs npm with the registry and the cache of whoever runs the tests, and gives its standard output. */
export async function npm(args: string[], cwd: string) {
  const flags = ['--loglevel=warn', '--no-audit', '--no-fund', '--prefer-offline'];
  const { code, stdout, stderr } = await run('npm', [...args, ...flags], cwd, process.env);
  if (code !== 0) throw new Error(`npm ${args.join(' ')} failed in ${cwd}:\n${stdout}${stderr}`);
  return stdout;
}

/** Somebody's project outside the checkout, with a fresh home and nothing installed yet. */
export async function makeProject() {
  const model = await startProjectModel();
  const files = { ...PROJECT_FILES, 'belay.yaml': model.yaml };
  const { dir, home, env, info, stop } = await makeWorkspace({ files });
  const bin = join(dir, 'node_modules/.bin/belay');
  return {
    dir,
    home,
    bin,
    env,
    model,
    stop: () => Promise.all([stop(), model.close()]),
    installed: join(dir, 'node_modules/belay'),
    install: (spec: string) => npm(['install', '--engine-strict', spec], dir),
    belay: (args: string[], overrides: Env = {}) => run(bin, args, dir, { ...env, ...overrides }),
    node: (args: string[]) => run(process.execPath, args, dir, env),

    /** Starts the installed `belay serve`, which `stop` ends. */
    async serve(): Promise<{ url: string; token: string }> {
      const child = spawn(bin, ['serve'], { cwd: dir, env, stdio: ['ignore', 'pipe', 'pipe'] });
      let output = '';
      for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
      await once(child, 'spawn');
      await eventually('the installed service to start', () => {
        if (child.exitCode !== null) throw new Error(`belay serve ended:\n${output}`);
        return existsSync(join(home, 'service.json'));
      });
      return { url: info().url, token: readFileSync(join(home, 'token'), 'utf8').trim() };
    },
  };
}
