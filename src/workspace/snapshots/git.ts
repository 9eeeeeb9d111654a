import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { hasCode } from '../../platform/error-code.js';
import { FilesFailure } from './change.js';

export interface GitOptions {
  cwd?: string;
  env?: Record<string, string>;
  input?: string | Buffer | Readable;
  /** The exit codes that are no failure. Default: 0. */
  accepts?: (code: number) => boolean;
}

/** Git reads no settings but those of the directory that it is given, and asks nobody anything. */
const ENVIRONMENT = {
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_ATTR_NOSYSTEM: '1',
  GIT_TERMINAL_PROMPT: '0',
  GIT_LITERAL_PATHSPECS: '1',
  GIT_NO_REPLACE_OBJECTS: '1',
  LC_ALL: 'C',
};

/** Runs git on a git directory, and gives what it printed. */
export async function git(
  gitDir: string,
  args: string[],
  { cwd = '/', env, input = '', accepts = (code) => code === 0 }: GitOptions = {},
): Promise<{ output: Buffer; code: number }> {
  const child = spawn('git', args, {
    cwd,
    env: { PATH: process.env.PATH, ...ENVIRONMENT, GIT_DIR: gitDir, ...env },
  });
  const source = input instanceof Readable ? input : Readable.from([input]);
  // Git may end without reading all of it, and its exit code says whether that is wrong.
  pipeline(source, child.stdin).catch(() => undefined);
  const [output, complaint] = await Promise.all([
    buffer(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]).catch((error: unknown) => {
    throw hasCode(error, 'ENOENT') ? new FilesFailure('git is not installed, or not on the PATH.') : error;
  });
  const code = child.exitCode ?? -1;
  if (accepts(code)) return { output, code };
  throw new FilesFailure(
    `git ${args[0] ?? ''} failed: ${complaint.trim() || `it ended with ${child.signalCode ?? code}`}`,
  );
}
