// Whole trees are copied, searched and removed by the system's own programs, which do it several times faster than Node.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmod, lchown, lstat, mkdir, readdir, utimes, writeFile } from 'node:fs/promises';
import { buffer, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { isOutOfSpace } from '../../platform/error-code.js';
import { FilesFailure, pathOnDisk, pathText, type RawPath } from '../snapshots/change.js';

const CP = process.platform === 'darwin' ? 'cp -cfpPR' : 'cp -af --reflink=auto';
/** What `cp` says of files that cannot be read, that cannot be copied by their kind, or that went away. */
const SKIPPED =
  /(Permission denied|No such file or directory|Not a directory|not permitted|not supported|\(not copied\)\.?|being copied)$/;
const REMOVAL_TRIES = 200;
/** File times come from a clock that may stand still for 10 ms. */
const CLOCK_TICK_MS = 12;

async function run(
  [program = '', ...args]: string[],
  { cwd = '/', input }: { cwd?: string; input?: Buffer } = {},
): Promise<{ output: Buffer; complaint: string; code: number | null }> {
  // The system's own come first, since the PATH may lead into a workspace, where a model can put programs.
  const env = { PATH: `/usr/bin:/bin:${process.env.PATH ?? '/bin'}`, LC_ALL: 'C' };
  const child = spawn(program, args, { cwd, env });
  child.stdin.on('error', () => undefined).end(input);
  const [output, complaint] = await Promise.all([
    buffer(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  if (child.signalCode) throw new FilesFailure(`${program} was ended by ${child.signalCode}.`);
  return { output, complaint, code: child.exitCode };
}

/** As Node says it, or a program. */
export function isDiskFull(error: unknown): boolean {
  return isOutOfSpace(error) || /No space left|Out of diskspace|quota exceeded/i.test(String(error));
}

/** Waits for all, so that nothing is still writing when a failure is cleared up. */
export async function allEnded(works: Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(works);
  await Promise.all(works);
}

export function namesIn(folder: string): Promise<RawPath[]> {
  return readdir(folder, 'latin1');
}

/** Copies entries of one folder into another, with their modes and times, and links as links. */
export async function copyEntries(from: string, names: RawPath[], to: string): Promise<void> {
  if (names.length === 0) return;
  const input = Buffer.from(names.map((name) => `./${name}\0`).join(''), 'latin1');
  // Unlike an argument of Node's, what xargs reads need not be text. It takes 255 for a reason to stop and say so.
  const script = `${CP} "$@" "$0/"; [ $? -le 1 ] || exit 255`;
  const { complaint, code } = await run(['xargs', '-0', 'sh', '-c', script, to], { cwd: from, input });
  const failure = complaint.split('\n').find((line) => /^\S*cp: /.test(line) && !SKIPPED.test(line));
  if (failure !== undefined || code !== 0) throw new FilesFailure(failure ?? complaint.trim());
}

/** Copies what a folder holds, but for the paths `without`, into a folder that exists. */
export async function copyTree(from: string, to: string, without: RawPath[]): Promise<void> {
  const whole: RawPath[] = [];
  for (const entry of await readdir(from, { encoding: 'latin1', withFileTypes: true })) {
    const { name } = entry;
    if (without.includes(name)) continue;
    const below = without.flatMap((path) => (path.startsWith(`${name}/`) ? path.slice(name.length + 1) : []));
    if (below.length === 0 || !entry.isDirectory()) {
      whole.push(name);
      continue;
    }
    const [inner, made] = [`${from}/${pathText(name)}`, `${to}/${pathText(name)}`];
    await mkdir(made, { recursive: true });
    await copyTree(inner, made, below);
    await copyAttributes(inner, made);
  }
  await copyEntries(from, whole, to);
}

/** Gives a folder the owner, mode and times of another. It stays writable, or it could not be renamed. */
export async function copyAttributes(from: string, to: string): Promise<void> {
  const { uid, gid, mode, atimeMs, mtimeMs } = await lstat(from);
  await lchown(to, uid, gid).catch(() => undefined);
  await chmod(to, mode | 0o700);
  await utimes(to, atimeMs / 1000, mtimeMs / 1000);
}

/** The paths that pass the `tests` of `find`, which follows no link. The folder itself is the empty path. */
export async function findIn(folder: string, tests: string[]): Promise<RawPath[]> {
  const { output } = await run(['find', '.', ...tests, '-print0'], { cwd: folder });
  return output
    .toString('latin1')
    .split('\0')
    .slice(0, -1)
    .map((path) => path.slice(2));
}

/** Makes a file for `changedSince`. Whatever changes after this call is newer, and nothing before it is. */
export async function markTime(mark: string): Promise<void> {
  await writeFile(mark, '');
  await sleep(CLOCK_TICK_MS);
}

/** What was made, written, renamed or given another mode, and the folders whose entries changed. Never `.git`. */
export function changedSince(folder: string, mark: string, without: RawPath[] = []): Promise<RawPath[]> {
  const skipped = without.flatMap((path) => [
    '-o',
    '-path',
    `./${pathText(path).replace(/[\\*?[]/g, '\\$&')}`,
  ]);
  return findIn(folder, ['(', '-name', '.git', ...skipped, ')', '-prune', '-o', '-cnewer', mark]);
}

export async function isPresent(folder: string, path: RawPath): Promise<boolean> {
  return (await lstat(pathOnDisk(folder, path)).catch(() => undefined)) !== undefined;
}

/** Removes a tree whatever its modes. A `cp` that outlived its worker may be adding to it, until its top is gone. */
export async function removeTree(path: string): Promise<void> {
  for (let tries = 1; ; tries++) {
    const { code, complaint } = await run(['rm', '-rf', path]);
    if (code === 0) return;
    if (tries === REMOVAL_TRIES)
      throw new FilesFailure(`${path} could not be removed: ${complaint.split('\n')[0]}`);
    // Only folders: a file may be a hard link to one of the user's.
    await run(['find', path, '-type', 'd', '!', '-perm', '-700', '-exec', 'chmod', 'u+rwx', '{}', ';']);
  }
}
