import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { endProcess, identify, isRunning, type ProcessId } from '../../platform/processes.js';
import { poll } from '../../platform/waiting.js';
import { readRecord, readText, writeRecord } from '../home/records.js';
import { DATABASE } from './database.js';

export const LOOPBACK = '127.0.0.1';
export const SEARCH_ATTRIBUTES = ['BelayStatus', 'BelayFlow', 'BelayWorkItem', 'BelayDoubt'];
const START_TIMEOUT_MS = 90_000;
const POLL_MS = 10;
const STOP_GRACE_MS = 5000;

export interface Ports {
  port: number;
  uiPort: number;
}

export type TemporalProcess = ProcessId & Ports;

/** The embedded server that was last started on this home and never stopped. It may have died. */
export function recordedTemporal(home: string): TemporalProcess | undefined {
  const record = readRecord(join(home, 'temporal.json'));
  if (!record) return undefined;
  return { pid: record.pid, start: record.start, port: Number(record.port), uiPort: Number(record.uiPort) };
}

/** Ends this home's embedded server. False if none was running. */
export async function endTemporal(home: string): Promise<boolean> {
  const server = recordedTemporal(home);
  const running = server !== undefined && isRunning(server);
  if (running) await endProcess(server, STOP_GRACE_MS);
  rmSync(join(home, 'temporal.json'), { force: true });
  return running;
}

/**
 * Starts a server in a session of its own, so that Ctrl-C reaches Belay alone. The shell holds it back
 * until it is recorded: a kill in between would leave a server on the database that nobody can find.
 */
export async function spawnTemporal(home: string, cli: string[], ports: Ports): Promise<TemporalProcess> {
  const outputs = ['temporal.out', 'temporal.log'].map((name) => openSync(join(home, name), 'w', 0o600));
  const child = spawn('/bin/sh', ['-c', 'read -r go && exec "$@"', 'sh', ...cli, ...serverArguments(ports)], {
    cwd: home,
    detached: true,
    env: { PATH: process.env.PATH, HOME: process.env.HOME },
    stdio: ['pipe', ...outputs],
  });
  try {
    await once(child, 'spawn');
    if (child.pid === undefined) throw new Error(`Could not start ${cli.join(' ')}.`);
    const server = { ...identify(child.pid), ...ports };
    writeRecord(join(home, 'temporal.json'), server);
    child.stdin?.write('\n');
    return server;
  } finally {
    child.stdin?.end();
    child.unref();
    outputs.forEach((output) => closeSync(output));
  }
}

/**
 * Waits for the server to print its address, which it does once it listens. An answer on the port
 * would prove less, since another home's server may have won the race for it.
 */
export async function comesUp(home: string, server: TemporalProcess): Promise<boolean> {
  function look(): 'up' | 'dead' | undefined {
    if (!isRunning(server)) return 'dead';
    return readText(join(home, 'temporal.out'))?.includes(`:${server.port}`) ? 'up' : undefined;
  }
  return (await poll(look, { everyMs: POLL_MS, forMs: START_TIMEOUT_MS })) === 'up';
}

export function startFailure(home: string): Error {
  const log = join(home, 'temporal.log');
  const lastWords = readText(log)?.trim().slice(-800) || 'It gave no reason.';
  return new Error(`The embedded Temporal server did not start (its log is ${log}):\n${lastWords}`);
}

export function serverArguments({ port, uiPort }: Ports): string[] {
  return [
    ['server', 'start-dev'],
    ['--ip', LOOPBACK, '--port', String(port), '--ui-port', String(uiPort)],
    // Relative, because the name becomes part of a URL, where `?`, `#` and `%` mean something else.
    ['--db-filename', DATABASE],
    // The file shrinks as runs are deleted. This counts only when the database is made: see auto-vacuum.ts.
    ['--sqlite-pragma', 'auto_vacuum=FULL'],
    ['--sqlite-pragma', 'journal_mode=WAL'],
    // NORMAL would acknowledge a write before it is on the disk.
    ['--sqlite-pragma', 'synchronous=FULL'],
    // These two take the waits out of a chain of short activities.
    ['--dynamic-config-value', 'history.transferProcessorMaxPollRPS=1000'],
    ['--dynamic-config-value', 'system.enableActivityEagerExecution=true'],
    // The development server would read its search attributes from the database again for most requests.
    ['--dynamic-config-value', 'system.forceSearchAttributesCacheRefreshOnRead=false'],
    // By default a timer can be a second late, and so can an activity that is tried again.
    ['--dynamic-config-value', 'history.timerProcessorMaxTimeShift="50ms"'],
    // A deletion waits until these queues have noted the run's end, by default every 30 s.
    ['--dynamic-config-value', 'history.transferProcessorUpdateAckInterval="1s"'],
    ['--dynamic-config-value', 'history.visibilityProcessorUpdateAckInterval="1s"'],
    ...SEARCH_ATTRIBUTES.map((name) => ['--search-attribute', `${name}=Keyword`]),
  ].flat();
}
