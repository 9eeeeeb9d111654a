import { existsSync, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { pacer } from '../../platform/threads.js';
import { asSeen } from '../../workspace/sandbox/paths.js';
import { pathFrom } from '../shell/folders.js';
import { isHarmlessVariable } from '../shell/harmless.js';
import type { LineReading } from './command-line.js';
import { locate, realPath } from './locate.js';
import type { Policy } from './policy.js';
import { isInside, type Located, type PermissionRequest } from './request.js';

/** How much of a folder is looked through for a file that a recursive read must not reach. */
const MOST_ENTRIES = 20_000;
const LONGEST_PATH = 4096;

export interface Command extends Pick<PermissionRequest, 'author' | 'readonly'> {
  reading: LineReading;
  cwd: string;
  variables: string[];
  secrets: string[];
  /** As `Policy.networkFor` gives it. */
  network: boolean | string[];
  /** False if the call asks to leave the sandbox. */
  sandbox: boolean;
}

export function isSandboxed(policy: Policy, { sandbox }: Pick<Command, 'sandbox'>): boolean {
  return sandbox && policy.sandbox.available && !policy.liftsSandbox;
}

export async function commandPermission(policy: Policy, command: Command): Promise<PermissionRequest> {
  const { reading, author, readonly, secrets } = command;
  const sandboxed = isSandboxed(policy, command);
  const start = locate(command.cwd, policy).onDisk;
  const at = (word: string): Located => {
    const path = word.slice(0, LONGEST_PATH);
    // Only the sandbox shows a copy at the real folder's path.
    const real = policy.copy && !sandboxed ? realPath(pathFrom(start, path)) : undefined;
    return locate(pathFrom(command.cwd, path), policy, real);
  };
  const plain = command.variables.every(isHarmlessVariable);
  const mutates = !reading.readOnly || !plain;
  const away = !isInside(at('.')) && !policy.liftsSandbox;
  const leaves = !command.sandbox && isSandboxed(policy, { sandbox: true });

  async function reachOf(): Promise<Pick<PermissionRequest, 'reach' | 'does'>> {
    if (leaves) return { reach: 'beyond', does: 'leaves the sandbox' };
    if (away) return { reach: 'beyond', does: 'starts outside the workspace' };
    if (command.network === true) return { reach: 'beyond', does: 'uses the network' };
    // A person's command runs whatever its row, so no folder is looked through for it.
    if (author !== 'person' && !mutates && (await areReadable(policy, reading, at)))
      return { reach: 'reads', does: 'reads in the workspace' };
    if (sandboxed) return { reach: 'inside', does: 'may do more than read the workspace' };
    const cause = policy.liftsSandbox ? 'the mode is full_access' : 'bubblewrap is not available';
    return { reach: 'beyond', does: `has no sandbox (${cause})` };
  }

  return {
    tool: 'bash',
    author,
    readonly,
    mutates,
    secrets,
    hosts: Array.isArray(command.network) ? command.network : undefined,
    ...(await reachOf()),
    target: reading.target,
    reads: policy.limitsReading ? await filesNamed(reading, at) : [],
    unseen: !plain || away || leaves,
  };
}

async function areReadable(
  policy: Policy,
  { paths, recursive }: LineReading,
  at: (path: string) => Located,
): Promise<boolean> {
  const breathe = pacer();
  for (const path of paths ?? []) {
    await breathe();
    const file = at(path);
    if (!isInside(file) || !policy.mayRead(file)) return false;
    if (recursive && !(await isTreeReadable(policy, file.onDisk, breathe))) return false;
  }
  return paths !== null;
}

async function isTreeReadable(policy: Policy, top: string, breathe: () => Promise<void>): Promise<boolean> {
  const folders = existsSync(top) && statSync(top).isDirectory() ? [top] : [];
  const { limitsReading, copy } = policy;
  let seen = 0;
  for (const folder of folders) {
    // Without rules only credential folders matter, and those lie near the top.
    if (seen > MOST_ENTRIES) return !limitsReading;
    // What Belay cannot list, the command cannot either.
    for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
      await breathe();
      const path = join(folder, entry.name);
      if (!policy.mayRead(locate(asSeen(path, copy), policy, path))) return false;
      if (entry.isDirectory()) folders.push(path);
      seen++;
    }
  }
  return true;
}

/** The files that a line names. Where its reads are not all known, those are the words that name something. */
async function filesNamed({ paths, words }: LineReading, at: (path: string) => Located): Promise<Located[]> {
  const breathe = pacer();
  const files: Located[] = [];
  for (const word of paths ?? words.filter(({ length }) => length < LONGEST_PATH)) {
    await breathe();
    const file = at(word);
    if (paths || existsSync(file.onDisk)) files.push(file);
  }
  return files;
}
