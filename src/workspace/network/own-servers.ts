// Belay's and Temporal's servers, at which a command could decide its own gates.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { isObject } from '../../core/json.js';
import { isRunning } from '../../platform/processes.js';

const LISTENING = '0A';

export interface OwnServers {
  /** As entries of a list of hosts. */
  hosts: string[];
  /** The files in which this machine's servers record their processes. */
  records: string[];
}

/** Read afresh each time: a restarted service may take another port, and Temporal picks several for itself. */
export function listeningPorts({ records }: OwnServers): number[] {
  const sockets = new Set(records.flatMap((record) => unlessGone(() => openFilesOf(record))));
  if (sockets.size === 0) return [];
  return ['tcp', 'tcp6']
    .flatMap((table) => unlessGone(() => readFileSync(`/proc/net/${table}`, 'utf8').split('\n')))
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => fields[3] === LISTENING && sockets.has(`socket:[${fields[9] ?? ''}]`))
    .map(([, local = '']) => parseInt(local.slice(-4), 16));
}

function openFilesOf(path: string): string[] {
  const record: unknown = JSON.parse(readFileSync(path, 'utf8'));
  if (!isObject(record) || !isRunning({ pid: Number(record.pid), start: String(record.start) })) return [];
  const folder = `/proc/${Number(record.pid)}/fd`;
  return readdirSync(folder).flatMap((name) => unlessGone(() => [readlinkSync(`${folder}/${name}`)]));
}

function unlessGone(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
