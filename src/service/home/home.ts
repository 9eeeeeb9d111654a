import { createHash, randomBytes, randomUUID } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, readFileSync, realpathSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { RequestError } from '../../core/api/request-error.js';
import { writeAtomicSync } from '../../platform/atomic-file.js';
import { isRunning, type ProcessId } from '../../platform/processes.js';
import { findConfig } from '../config/path.js';
import { readRecord, readText, writeRecord } from './records.js';

const STICKY_BIT = 0o1000;

/** Where a command was typed. `configFile` is the `--config` option, if given. */
export interface Invocation {
  cwd: string;
  env: NodeJS.ProcessEnv;
  configFile?: string | undefined;
}

/** The part of service.json by which a command finds its service and judges it. */
interface LiveService extends ProcessId {
  url: string;
  background: boolean;
  fingerprint: string;
  /** The config's `apiKeyEnv` and `tokenEnv` names, so that a command can compare keys without loading the config. */
  keyNames: string[];
  /** Likewise, the paths of its tool modules. */
  modules: string[];
  /** Its environment, as `HomeSecrets` describes it. */
  variables: string;
}

interface ServiceFile extends LiveService {
  temporalAddress: string;
  temporalUiUrl: string | null;
  version: string;
}

/** BELAY_HOME, else a folder of its own for the config file or, with none, for the current folder. */
export function resolveHome(invocation: Invocation): string {
  const { cwd, env } = invocation;
  if (env.BELAY_HOME) return resolve(cwd, env.BELAY_HOME);
  const file = configFileOf(invocation);
  const owner = realpathSync(file ?? cwd);
  const label = basename(file ? dirname(owner) : owner)
    .replace(/[^\w-]+/g, '_')
    .slice(0, 32);
  const hash = createHash('sha256').update(owner).digest('hex').slice(0, 12);
  const state = env.XDG_STATE_HOME || join(env.HOME || homedir(), '.local', 'state');
  return resolve(state, 'belay', `${label}-${hash}`);
}

export function configFileOf({ cwd, env, configFile }: Invocation): string | null {
  const file = findConfig({ cwd, env, file: configFile });
  if (file === null || existsSync(file)) return file;
  throw new RequestError(
    'invalid',
    `The config file ${file} does not exist. Check --config and BELAY_CONFIG.`,
  );
}

/** Makes the home if need be, and closes it to other users: it holds the token and every output. */
export function prepareHome(home: string): void {
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const { mode, uid } = statSync(home);
  if (mode & STICKY_BIT) {
    throw new RequestError(
      'invalid',
      `${home} is shared by all users. Set BELAY_HOME to a folder of Belay's own.`,
    );
  }
  if (uid === process.getuid?.()) chmodSync(home, 0o700);
}

export function readToken(home: string, env: NodeJS.ProcessEnv): string | undefined {
  return env.BELAY_TOKEN || readText(join(home, 'token'))?.trim() || undefined;
}

/** Only the holder of the home's lock may call this, or two tokens could be made. */
export function ensureToken(home: string, env: NodeJS.ProcessEnv): string {
  const known = readToken(home, env);
  if (known) return known;
  const token = randomBytes(32).toString('hex');
  writeAtomicSync(join(home, 'token'), token, { flush: true });
  return token;
}

/** Names this home's spool. A host name would not do: containers change theirs, and homes share one. */
export function ensureHostId(home: string): string {
  const file = join(home, 'host-id');
  if (!existsSync(file)) writeAtomicSync(file, randomUUID(), { exclusive: true, flush: true, mode: 0o666 });
  return readFileSync(file, 'utf8');
}

export function announceService(home: string, service: ServiceFile): void {
  writeRecord(join(home, 'service.json'), service);
}

export function withdrawService(home: string): void {
  rmSync(join(home, 'service.json'), { force: true });
}

/** The service that service.json names, unless it has died since. */
export function liveService(home: string): LiveService | undefined {
  const record = readRecord(join(home, 'service.json'));
  if (!record || typeof record.url !== 'string' || !isRunning(record)) return undefined;
  return {
    pid: record.pid,
    start: record.start,
    url: record.url,
    background: record.background === true,
    fingerprint: String(record.fingerprint),
    keyNames: Array.isArray(record.keyNames) ? record.keyNames.map(String) : [],
    modules: Array.isArray(record.modules) ? record.modules.map(String) : [],
    variables: typeof record.variables === 'string' ? record.variables : '',
  };
}
