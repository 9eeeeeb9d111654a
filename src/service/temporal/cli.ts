import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { errorMessage } from '../../core/text.js';

const CONDA_PROGRAMS = ['micromamba', 'mamba', 'conda'];
const FETCH_TIMEOUT_MS = 10 * 60_000;

interface Search {
  env: NodeJS.ProcessEnv;
  /** The config's `temporal.cli`, and the folder that it is relative to. */
  configured?: { cli: string | undefined; dir: string };
  log: (line: string) => void;
}

/** A way to get the CLI: it works in an empty folder and returns the program's path there. */
interface Source {
  name: string;
  fetch(folder: string): Promise<string>;
}

/** The Temporal CLI's absolute path, from a setting, PATH or the user's cache. */
export function installedTemporalCli({ env, configured }: Omit<Search, 'log'>): string | undefined {
  if (env.BELAY_TEMPORAL_CLI) return fromSetting('BELAY_TEMPORAL_CLI', env.BELAY_TEMPORAL_CLI, '.', env);
  if (configured?.cli) return fromSetting('temporal.cli', configured.cli, configured.dir, env);
  const cached = join(cacheOf(env), 'temporal');
  return onPath('temporal', env) ?? (isProgram(cached) ? cached : undefined);
}

function cacheOf(env: NodeJS.ProcessEnv): string {
  return join(env.XDG_CACHE_HOME || join(env.HOME || homedir(), '.cache'), 'belay');
}

/** The installed Temporal CLI, else a freshly fetched one. */
export async function findTemporalCli({ env, configured, log }: Search): Promise<string> {
  const found = installedTemporalCli({ env, configured });
  if (found) return found;

  const cache = cacheOf(env);
  const cached = join(cache, 'temporal');
  const failures: string[] = [];
  mkdirSync(cache, { recursive: true });
  for (const source of sources(env)) {
    log(`Getting the Temporal CLI with ${source.name}…`);
    const folder = mkdtempSync(join(cache, 'fetch-'));
    try {
      // The CLI is one self-contained file, so a rename installs it whole or not at all.
      renameSync(await source.fetch(folder), cached);
      return cached;
    } catch (error) {
      failures.push(`  ${source.name}: ${lastLine(error)}`);
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }
  throw new Error(
    [
      'The Temporal CLI is not on PATH, and Belay could not get one:',
      ...failures,
      'Install it (`brew install temporal`, or see https://docs.temporal.io/cli), then put it on PATH or',
      'set BELAY_TEMPORAL_CLI to its path. Or set TEMPORAL_ADDRESS to use a server that is already running.',
    ].join('\n'),
  );
}

function fromSetting(setting: string, value: string, dir: string, env: NodeJS.ProcessEnv): string {
  const path = (value.includes('/') ? undefined : onPath(value, env)) ?? resolve(dir, value);
  if (isProgram(path)) return path;
  throw new Error(
    `${setting} names ${path}, which is not a program. Point it at the Temporal CLI, or remove it.`,
  );
}

function sources(env: NodeJS.ProcessEnv): Source[] {
  const condas = CONDA_PROGRAMS.flatMap((name) => {
    const program = onPath(name, env);
    return program ? [{ name, fetch: (folder: string) => fromCondaForge(program, folder, env) }] : [];
  });
  return [...condas, { name: "the Temporal SDK's download", fetch: fromSdk }];
}

async function fromCondaForge(program: string, folder: string, env: NodeJS.ProcessEnv): Promise<string> {
  const prefix = join(folder, 'env');
  const args = [
    'create',
    '-y',
    '-q',
    '-p',
    prefix,
    '--override-channels',
    '-c',
    'conda-forge',
    'temporalio-cli',
  ];
  await promisify(execFile)(program, args, { env, timeout: FETCH_TIMEOUT_MS });
  return join(prefix, 'bin', 'temporal');
}

/** The SDK only downloads as part of starting a server, so one is started and stopped. */
async function fromSdk(folder: string): Promise<string> {
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const server = await TestWorkflowEnvironment.createLocal({
    server: { executable: { type: 'cached-download', downloadDir: folder } },
  });
  await server.teardown();
  const program = readdirSync(folder)
    .map((name) => join(folder, name))
    .find(isProgram);
  if (!program) throw new Error('the download held no program');
  return program;
}

/** An empty entry of PATH would mean the current folder, which is not searched. */
function onPath(name: string, env: NodeJS.ProcessEnv): string | undefined {
  const path = env.PATH?.split(delimiter).filter(Boolean).join(delimiter);
  const found = path && which.sync(name, { path, nothrow: true });
  return found ? resolve(found) : undefined;
}

function isProgram(path: string): boolean {
  return which.sync(path, { nothrow: true }) !== null;
}

function lastLine(error: unknown): string {
  return errorMessage(error).trim().split('\n').at(-1) ?? '';
}
