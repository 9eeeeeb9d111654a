import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../platform/error-code.js';
import { isRunning } from '../../platform/processes.js';
import { repeat } from '../../platform/waiting.js';
import { diskFault } from '../home/disk.js';
import { enableAutoVacuum } from './auto-vacuum.js';
import { prepareEmbedded, type TemporalTarget } from './connection.js';
import { confirmDatabase, prepareDatabase } from './database.js';
import { throughLoader } from './loader.js';
import {
  comesUp,
  endTemporal,
  LOOPBACK,
  type Ports,
  recordedTemporal,
  spawnTemporal,
  startFailure,
  type TemporalProcess,
} from './process.js';

const USUAL_PORTS: Ports = { port: 7233, uiPort: 8233 };
const ANY_PORTS: Ports = { port: 0, uiPort: 0 };
const ATTEMPTS = 5;
const RETRY_PAUSE_MS = 200;
const WATCH_MS = 500;

interface Options {
  home: string;
  findCli: () => Promise<string>;
  /** Leaves the usual ports to others. */
  anyPort: boolean;
  /** Work for this process to do while a server starts. */
  meanwhile?: () => void;
  log: (line: string) => void;
}

interface Embedded {
  target: TemporalTarget;
  /** Rejects if the server dies and cannot be started again. */
  done: Promise<void>;
  stop(): Promise<void>;
}

/** Runs this home's Temporal server and keeps it running. The caller holds the home's lock. */
export async function startEmbedded(options: Options): Promise<Embedded> {
  const server = (await adoptLeftover(options)) ?? (await startFresh(options));
  confirmDatabase(options.home);
  const stopping = new AbortController();
  const done = keepRunning(server, options, stopping.signal);
  return {
    target: embeddedTarget(server),
    done,
    async stop() {
      stopping.abort();
      await Promise.allSettled([done]);
      await endTemporal(options.home);
    },
  };
}

export function embeddedTarget({ port, uiPort }: Ports): TemporalTarget {
  return { address: `${LOOPBACK}:${port}`, namespace: 'default', uiUrl: `http://${LOOPBACK}:${uiPort}` };
}

async function adoptLeftover({ home, log }: Options): Promise<TemporalProcess | undefined> {
  const leftover = recordedTemporal(home);
  if (!leftover || !(await comesUp(home, leftover))) return undefined;
  try {
    await prepareEmbedded(embeddedTarget(leftover));
    return leftover;
  } catch {
    log(`The Temporal server left from before (pid ${leftover.pid}) does not answer. Replacing it.`);
    return undefined;
  }
}

async function startFresh(options: Options): Promise<TemporalProcess> {
  const { home, findCli, anyPort, log } = options;
  // After a crash the old ports come first: a separate worker or a browser tab may still look there.
  const first = recordedTemporal(home) ?? (anyPort ? ANY_PORTS : USUAL_PORTS);
  const cli = await findCli();
  await endTemporal(home);
  await enableAutoVacuum(home, log);
  return launch(options, cli, (attempt) => freePorts(attempt === 0 ? first : ANY_PORTS));
}

async function keepRunning(first: TemporalProcess, options: Options, stopping: AbortSignal): Promise<void> {
  const ports = { port: first.port, uiPort: first.uiPort };
  let server = first;
  async function revive(): Promise<void> {
    // On a full disk it could not start, and its failure would end the service with all that it holds in memory.
    if (isRunning(server) || diskFault(options.home)) return;
    options.log('The embedded Temporal server has died. Starting it again.');
    server = await launch(options, await options.findCli(), () => Promise.resolve(ports));
  }
  await repeat(revive, { everyMs: WATCH_MS, signal: stopping });
}

/** A port that was free a moment ago may be taken before the server binds it, hence the attempts. */
async function launch(
  { home, meanwhile }: Options,
  cli: string,
  portsFor: (attempt: number) => Promise<Ports>,
): Promise<TemporalProcess> {
  await endTemporal(home);
  for (let attempt = 0; ; attempt++) {
    prepareDatabase(home);
    // A system may refuse to run a program through its loader, so only the first attempt does that.
    const words = attempt === 0 ? throughLoader(cli) : [cli];
    const server = await spawnTemporal(home, words, await portsFor(attempt));
    try {
      meanwhile?.();
      if (!(await comesUp(home, server))) throw startFailure(home);
      await prepareEmbedded(embeddedTarget(server));
      return server;
    } catch (error) {
      const exited = !isRunning(server);
      await endTemporal(home);
      if (!exited || attempt + 1 === ATTEMPTS) throw error;
    }
    await sleep(RETRY_PAUSE_MS * attempt);
  }
}

async function freePorts(wanted: Ports): Promise<Ports> {
  const [port, uiPort] = await Promise.all([freePort(wanted.port), freePort(wanted.uiPort)]);
  return { port, uiPort };
}

async function freePort(wanted: number): Promise<number> {
  const probe = createServer((socket) => socket.destroy()).listen(wanted, LOOPBACK);
  try {
    await once(probe, 'listening');
  } catch (error) {
    if (wanted !== 0 && hasCode(error, 'EADDRINUSE')) return freePort(0);
    throw error;
  }
  const address = probe.address();
  await once(probe.close(), 'close');
  if (address === null || typeof address === 'string') throw new Error('A TCP socket has no port.');
  return address.port;
}
