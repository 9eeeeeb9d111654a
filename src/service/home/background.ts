import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, fstatSync, openSync, readFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RequestError } from '../../core/api/request-error.js';
import { endProcess } from '../../platform/processes.js';
import { poll } from '../../platform/waiting.js';
import { NO_SANDBOX } from '../../workspace/sandbox/explain.js';
import { endTemporal } from '../temporal/process.js';
import { diskFault, refuseFullDisk } from './disk.js';
import { fingerprint } from './fingerprint.js';
import {
  configFileOf,
  type Invocation,
  liveService,
  prepareHome,
  readToken,
  resolveHome,
  withdrawService,
} from './home.js';
import { homeHolder, lockHome, STOP_GRACE_MS } from './lock.js';

const MAIN = fileURLToPath(new URL('../../cli/main.js', import.meta.url));
/** A first start may have to download the Temporal CLI. */
const START_TIMEOUT_MS = 15 * 60_000;
const POLL_MS = 20;
const LOG_LIMIT_BYTES = 1_000_000;
const EXIT_BAD_INPUT = 2;

/**
 * A command replaces a service only when it first connects. Otherwise two commands with different keys,
 * each reconnecting when it loses its service, would replace each other's for ever.
 */
const homesVisited = new Set<string>();

/** BELAY_URL, else this home's service, else one that is started in the background, whose warning goes to `warn`. */
export async function connectService(
  invocation: Invocation,
  warn?: (line: string) => void,
): Promise<{ url: string; token: string }> {
  const { env } = invocation;
  if (env.BELAY_URL && env.BELAY_TOKEN) return { url: env.BELAY_URL, token: env.BELAY_TOKEN };
  const home = resolveHome(invocation);
  const url = env.BELAY_URL || (await ownService(home, invocation, warn));
  // The home's token is for the home's service, and is not sent to any other address.
  const isOwn = !env.BELAY_URL || liveService(home)?.url === url.replace(/\/$/, '');
  const token = isOwn ? readToken(home, env) : undefined;
  if (!token) throw new RequestError('invalid', `Set BELAY_TOKEN to the token of the service at ${url}.`);
  return { url, token };
}

/** Ends this home's service, and a Temporal server that a killed one left. False if neither was running. */
export async function stopService(invocation: Invocation): Promise<boolean> {
  const home = resolveHome(invocation);
  if (!existsSync(home)) return false;
  const holder = homeHolder(home);
  if (holder) await endProcess(holder, STOP_GRACE_MS);
  // Taking the lock is a write. On a full disk no rival can take it either.
  const lock = diskFault(home) ? undefined : lockHome(home, true);
  // A service that started this instant has made any leftover its own.
  if (lock?.kind === 'held') return holder !== undefined;
  try {
    withdrawService(home);
    return (await endTemporal(home)) || holder !== undefined;
  } finally {
    lock?.release();
  }
}

async function ownService(
  home: string,
  invocation: Invocation,
  warn?: (line: string) => void,
): Promise<string> {
  const { cwd, env } = invocation;
  const file = configFileOf(invocation);
  const found = homesVisited.has(home) ? undefined : liveService(home);
  homesVisited.add(home);
  if (found?.background && found.fingerprint !== fingerprint({ ...found, file, cwd, env })) {
    // On a full disk the old service may hold results in its memory, and no new one could start.
    if (!diskFault(home)) await endProcess(found, STOP_GRACE_MS);
  }

  let starter: Starter | undefined;
  async function findOrStart(): Promise<string | undefined> {
    const service = liveService(home);
    if (service) {
      // A starter that lost the race would otherwise come up by itself if the winner stopped soon.
      if (starter?.child.pid !== service.pid) starter?.child.kill();
      else if (starter.logStartBytes === 0) sandboxWarnings(starter).forEach((line) => warn?.(line));
      return service.url;
    }
    const holder = homeHolder(home);
    if (starter && holder && holder.pid !== starter.child.pid) starter.contested = true;
    if (holder || (starter && starter.child.exitCode === null && starter.child.signalCode === null))
      return undefined;
    refuseFullDisk(home);
    if (starter && !starter.contested) throw startFailure(starter);
    starter = await startDetached(home, { cwd, env, configFile: file ?? undefined });
    return undefined;
  }
  const url = await poll(findOrStart, { everyMs: POLL_MS, forMs: START_TIMEOUT_MS });
  if (url !== undefined) return url;
  throw new RequestError(
    'unavailable',
    `The service of ${home} did not become ready. End it with \`belay stop\`.`,
  );
}

interface Starter {
  child: ChildProcess;
  log: string;
  logStartBytes: number;
  /** Another process held the home meanwhile, so an exit is no sign of a fault. */
  contested: boolean;
}

async function startDetached(home: string, { cwd, env, configFile }: Invocation): Promise<Starter> {
  prepareHome(home);
  const log = join(home, 'service.log');
  if ((statSync(log, { throwIfNoEntry: false })?.size ?? 0) > LOG_LIMIT_BYTES) renameSync(log, `${log}.old`);
  const output = openSync(log, 'a', 0o600);
  try {
    const logStartBytes = fstatSync(output).size;
    const child = spawn(process.execPath, [MAIN, 'serve', '--background'], {
      cwd,
      env: { ...env, BELAY_HOME: home, BELAY_CONFIG: configFile },
      detached: true,
      stdio: ['ignore', output, output],
    });
    child.unref();
    await once(child, 'spawn');
    return { child, log, logStartBytes, contested: false };
  } finally {
    closeSync(output);
  }
}

/** Nobody reads a background service's log, so the command that first starts it passes this on. */
function sandboxWarnings({ log }: Starter): string[] {
  return readFileSync(log, 'utf8')
    .split('\n')
    .filter((line) => line.includes(NO_SANDBOX));
}

function startFailure({ child, log, logStartBytes }: Starter): RequestError {
  const said = readFileSync(log).subarray(logStartBytes).toString().trim().slice(-4000);
  return new RequestError(
    child.exitCode === EXIT_BAD_INPUT ? 'invalid' : 'unavailable',
    `The service did not start (its log is ${log}):\n${said || `It ended with ${child.signalCode ?? child.exitCode}.`}`,
  );
}
