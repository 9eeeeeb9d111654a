import { isAbsolute } from 'node:path';
import { RequestError } from '../../core/api/request-error.js';
import { parseDuration } from '../../core/duration.js';
import { isWebUrl } from '../../core/hosts.js';

const USUAL_PORT = 7766;
const USUAL_RATE = 200;
const USUAL_COMMANDS = 256;

export interface Settings {
  host: string;
  /** In order of preference. Zero is any free port. */
  ports: number[];
  idleExitMs: number;
  gatewayIdleMs: number;
  allowedHosts: string[];
  requestsPerSecond: number;
}

/** The service's own environment variables, checked before anything is started. */
export function readSettings(env: NodeJS.ProcessEnv): Settings {
  const { BELAY_HOST: host, BELAY_PORT: port, BELAY_IDLE_EXIT: idleExit } = env;
  if (port && !(/^\d+$/.test(port) && Number(port) <= 65_535)) {
    throw new RequestError(
      'invalid',
      `BELAY_PORT is "${port}". Give a number up to 65535, or 0 for any free port.`,
    );
  }
  const idleExitMs = parseDuration(idleExit || '1m');
  if (idleExitMs === undefined) {
    throw new RequestError('invalid', `BELAY_IDLE_EXIT is "${idleExit}". Give a duration such as 90s or 5m.`);
  }
  readHostSilence(env);
  if (env.BELAY_WORK_DIR && !isAbsolute(env.BELAY_WORK_DIR)) {
    const advice = "Give the absolute path of a folder of Belay's own.";
    throw new RequestError('invalid', `BELAY_WORK_DIR is "${env.BELAY_WORK_DIR}". ${advice}`);
  }
  readMaxCommands(env);
  const requestsPerSecond = readCount(env, 'BELAY_RATE_LIMIT', 'the requests a second') ?? USUAL_RATE;
  const names = env.BELAY_ALLOWED_HOSTS?.split(/[\s,]+/).filter(Boolean) ?? [];
  const odd = names.find((name) => !/^[\w.-]+$/.test(name));
  if (odd !== undefined) {
    const advice = 'Give host names with commas between them, and no scheme, port or wildcard.';
    throw new RequestError('invalid', `BELAY_ALLOWED_HOSTS has "${odd}". ${advice}`);
  }
  const { BELAY_PUBLIC_URL: publicUrl } = env;
  if (publicUrl && (!isWebUrl(publicUrl) || /[\s?#|]/.test(publicUrl))) {
    const advice = 'Give one such as https://belay.example.com, with no password, query or fragment.';
    throw new RequestError('invalid', `BELAY_PUBLIC_URL is not an address for the console. ${advice}`);
  }
  return {
    host: host || '127.0.0.1',
    ports: port ? [Number(port)] : [USUAL_PORT, 0],
    idleExitMs,
    gatewayIdleMs: readGatewayIdle(env),
    allowedHosts: names.map((name) => name.toLowerCase()),
    requestsPerSecond,
  };
}

export function readMaxCommands(env: NodeJS.ProcessEnv): number {
  return readCount(env, 'BELAY_MAX_COMMANDS', 'the most commands that run at once') ?? USUAL_COMMANDS;
}

function readCount(env: NodeJS.ProcessEnv, name: string, what: string): number | undefined {
  const text = env[name];
  if (!text) return undefined;
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new RequestError('invalid', `${name} is "${text}". Give ${what}, from 1.`);
}

function readGatewayIdle({ BELAY_GATEWAY_IDLE: text }: NodeJS.ProcessEnv): number {
  const idleMs = parseDuration(text || '24h');
  if (idleMs !== undefined && idleMs >= 1000) return idleMs;
  throw new RequestError(
    'invalid',
    `BELAY_GATEWAY_IDLE is "${text}". Give a duration from 1s, such as 2h or 7d.`,
  );
}

/** How long a worker waits for a heartbeat from another host before it doubts that host's calls. */
export function readHostSilence({ BELAY_HOST_SILENCE: text }: NodeJS.ProcessEnv): number | undefined {
  if (!text) return undefined;
  const silenceMs = parseDuration(text);
  if (silenceMs !== undefined && silenceMs >= 2000) return silenceMs;
  throw new RequestError(
    'invalid',
    `BELAY_HOST_SILENCE is "${text}". Give a duration from 2s, such as 90s or 5m.`,
  );
}
