import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { orExit, root, say } from './checkout.js';
import { build } from './compile.js';
import { frugalTemporal } from './frugal-temporal.js';
import { install } from './install.js';

/** Sets the checkout up, then runs jest and takes its exit status. */
export async function runJest(sets, args, env = {}) {
  await spawnJest(sets, args, { ...env, ...(await setUpCheckout()) });
}

/** Installs and builds what is missing, and gives the variables that tell the tests where it is. */
export async function setUpCheckout() {
  await orExit(install);
  await orExit(build);
  // Found once here, so that test files running side by side don't each fetch a copy.
  const { findTemporalCli } = await import('../dist/src/service/temporal/cli.js');
  const temporalCli = await orExit(() => findTemporalCli({ env: process.env, log: say }));
  const { throughLoader } = await import('../dist/src/service/temporal/loader.js');
  return { BELAY_TEMPORAL_CLI: frugalTemporal(throughLoader(temporalCli)) };
}

/** Runs those sets of jest.config.js on the checkout as it is, and takes its exit status. `wrapper` starts jest. */
export async function spawnJest(sets, args, env = {}, wrapper = []) {
  const nodeOptions = `${process.env.NODE_OPTIONS ?? ''} --experimental-vm-modules --disable-warning=ExperimentalWarning`;
  const words = [join(root, 'node_modules/jest/bin/jest.js'), ...args, '--selectProjects', ...sets];
  const [program, ...rest] = [...wrapper, process.execPath, ...words];
  const jest = spawn(program, rest, {
    cwd: root,
    stdio: 'inherit',
    env: { ...process.env, ...env, NODE_OPTIONS: nodeOptions },
  });
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => jest.kill(signal));
  const [status] = await once(jest, 'exit');
  process.exitCode = status ?? 1;
}
