import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { writeAtomicSync } from '../../platform/atomic-file.js';
import { FilesFailure, pathText, type RawPath } from './change.js';

export interface GitOptions {
  cwd?: string;
  /** Undefined takes a variable away. */
  env?: Record<string, string | undefined>;
  input?: string | Buffer | Readable;
  /** The exit codes that are no failure. Default: 0. */
  accepts?: (code: number) => boolean;
  /** Git is stopped, and fails, if it prints more. Default: no limit. */
  maxBytes?: number;
}

/** Git ran, and did not succeed. */
export class GitFailure extends FilesFailure {}

const TIME_LIMIT_MINUTES = 10;
const SYSTEM_FOLDERS = ['/opt/homebrew/bin', '/usr/local/bin', '/usr/bin', '/bin'];

/** Git reads no settings but those of the directory that it is given, and asks nobody anything. */
const ENVIRONMENT = {
  PATH: SYSTEM_FOLDERS.join(delimiter),
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_ATTR_NOSYSTEM: '1',
  GIT_TERMINAL_PROMPT: '0',
  GIT_LITERAL_PATHSPECS: '1',
  GIT_NO_REPLACE_OBJECTS: '1',
  LC_ALL: 'C',
};

/** Without the two `protect` settings git refuses names such as `git~1`. It refuses `.git` in any case. */
const CONFIG = `[core]
bare = true
protectNTFS = false
protectHFS = false
commitGraph = false
compression = 1
fsync = loose-object
fsyncMethod = batch
[index]
version = 2
[pack]
threads = 1
[gc]
auto = 0
[maintenance]
auto = false
`;

/** No attribute in the user's files may change a byte on its way in or out. */
const EXACT_BYTES = '* -text -filter -ident -working-tree-encoding !diff\n';

/** Makes what `git init` would, unless it is there. Several processes may do so at once. */
export function makeGitDir(dir: string, { config = '', attributes = EXACT_BYTES, flush = false } = {}): void {
  if (existsSync(join(dir, 'HEAD'))) return;
  for (const name of ['objects/info', 'refs', 'info'])
    mkdirSync(join(dir, name), { recursive: true, mode: 0o700 });
  writeAtomicSync(join(dir, 'config'), CONFIG + config, { flush });
  writeAtomicSync(join(dir, 'info', 'attributes'), attributes, { flush });
  writeAtomicSync(join(dir, 'HEAD'), 'ref: refs/heads/none\n', { flush });
}

const workspaces = new Set<string>();

/** From now on this process runs no git that lies in `folder`, where a model may have put it. */
export function distrustFolder(folder: string): void {
  workspaces.add(folder);
}

export function forgetDistrust(folder: string): void {
  workspaces.delete(folder);
}

/** The system's own git comes first, for the sake of a process that has not been told of any workspace. */
export function findGitProgram(): string | undefined {
  const entries = (process.env.PATH ?? '').split(delimiter).filter((entry) => isAbsolute(entry));
  const isTrusted = (path: string): boolean =>
    !path.includes('/node_modules/') &&
    ![...workspaces].some((folder) => `${path}/`.startsWith(`${folder}/`));
  return [...entries.filter((entry) => SYSTEM_FOLDERS.includes(entry)), ...entries]
    .map((entry) => ({ entry, file: join(entry, 'git') }))
    .find(
      ({ entry, file }) =>
        existsSync(file) && [file, realpathSync.native(entry), realpathSync.native(file)].every(isTrusted),
    )?.file;
}

export const NO_GIT = 'git is not installed, or not on the PATH.';

/** Runs git on a git directory, and gives what it printed. */
export async function git(
  gitDir: string,
  args: string[],
  { cwd = '/', env, input = '', accepts = (code) => code === 0, maxBytes = Infinity }: GitOptions = {},
): Promise<{ output: Buffer; code: number; warnings: Buffer }> {
  const program = findGitProgram();
  if (!program) throw new FilesFailure(NO_GIT);
  const child = spawn(program, args, { cwd, env: { ...ENVIRONMENT, GIT_DIR: gitDir, ...env } });
  const name = `git ${args.find((arg) => /^[a-z][a-z-]*$/.test(arg)) ?? ''}`;
  let stopped: Error | undefined;
  const stop = (why: Error): void => {
    stopped ??= why;
    child.kill('SIGKILL');
  };
  const timer = setTimeout(() => {
    const hint = 'It waits for ever if a file that it reads, such as a .gitignore, is a named pipe.';
    stop(new FilesFailure(`${name} did not end within ${TIME_LIMIT_MINUTES} minutes. ${hint}`));
  }, TIME_LIMIT_MINUTES * 60_000);
  const chunks: Buffer[] = [];
  let bytes = 0;
  child.stdout.on('data', (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= maxBytes) chunks.push(chunk);
    else stop(new GitFailure(`${name} printed more than ${maxBytes} bytes.`));
  });
  const source = input instanceof Readable ? input : Readable.from([input]);
  // Git would take the part that it was given for the whole.
  source.once('error', stop);
  // Git may end without reading all of it, and its exit code says whether that is wrong.
  child.stdin.on('error', () => undefined);
  source.pipe(child.stdin);
  const [warnings] = await Promise.all([buffer(child.stderr), once(child, 'close')])
    .catch((error: unknown) => {
      throw new FilesFailure(`${name} could not be started in ${cwd}: ${String(error)}`);
    })
    .finally(() => {
      clearTimeout(timer);
      source.destroy();
    });
  if (stopped) throw stopped;
  const code = child.exitCode ?? -1;
  if (accepts(code)) return { output: Buffer.concat(chunks), code, warnings };
  const complaint = warnings.toString().trim().slice(-1000);
  throw new GitFailure(`${name} failed: ${complaint || `it ended with ${child.signalCode ?? code}`}`);
}

/** What git printed under `-z`. */
export function readRows(output: Buffer): string[] {
  return output.toString('latin1').split('\0').slice(0, -1);
}

/** What git reads under `-z`. */
export function writeRows(rows: string[]): Buffer {
  return Buffer.from(rows.map((row) => `${row}\0`).join(''), 'latin1');
}

/** The last arguments of a command that is to pass over some paths. It must run with `PATHSPEC_MAGIC`. */
export function excluding(paths: RawPath[]): string[] {
  return ['--', ...paths.map((path) => `:(exclude,literal)${pathText(path)}`)];
}

export const PATHSPEC_MAGIC = { GIT_LITERAL_PATHSPECS: '0' };
