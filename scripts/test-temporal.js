import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../test/support/ports.js';

/** What differs from the embedded server. */
const FOR_TESTS = [
  ['--headless'],
  // No test kills this server, so nothing needs to reach the disk.
  ['--sqlite-pragma', 'synchronous=OFF'],
  // A new namespace and its search attributes are of no use until every cache of the server has them.
  ['--dynamic-config-value', 'system.namespaceCacheRefreshInterval="500ms"'],
].flat();

/** Starts the Temporal server on which test services each get a namespace. The checkout must be built. */
export async function startSharedTemporal(cli) {
  const { serverArguments } = await import('../dist/src/service/temporal/process.js');
  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'belay-test-temporal-'));
  const server = spawn(cli, [...serverArguments({ port, uiPort: 0 }), ...FOR_TESTS], {
    cwd: folder,
    // Every test file waits for this server, so one thread is too few.
    env: { ...process.env, GOMAXPROCS: String(availableParallelism()) },
  });
  const ended = once(server, 'close').finally(() => rmSync(folder, { recursive: true, force: true }));
  let log = '';
  server.stderr.on('data', (chunk) => (log = (log + chunk).slice(-2000)));
  // The server prints its address once it listens.
  const listens = await Promise.race([once(server.stdout, 'data').then(() => true), ended.then(() => false)]);
  if (!listens) throw new Error(`The tests' Temporal server did not start:\n${log}`);
  return {
    address: `127.0.0.1:${port}`,
    async stop() {
      server.kill('SIGKILL');
      await ended;
    },
  };
}
