import { rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { LIMITS } from '../../core/limits.js';
import { SMALL_FILE_BYTES, writeAtomic, writeAtomicSync } from '../../platform/atomic-file.js';
import { isRunning } from '../../platform/processes.js';
import { StorageFailure, storageFailure } from '../../platform/store/store.js';
import { sharedPace, untilAborted } from '../../platform/waiting.js';
import { cancel, endRemains } from './end.js';
import { launchBash } from './launch.js';
import { block, type Exit, readExit, readSupervisor } from './marks.js';
import { type About, addNote } from './notes.js';
import { sizeOf } from './printed.js';

const SUPERVISOR = fileURLToPath(new URL('supervisor.sh', import.meta.url));
const REDACTOR = fileURLToPath(new URL('redactor.js', import.meta.url));
/** One more than the limit, so that an output of exactly the limit is not taken for a cut one. */
const CAP_KB = LIMITS.outputBytes / 1024 + 1;
/** For the commands that this process has not started. */
const nextLook = sharedPace(50);

export interface Launch {
  /** What its log says of it. */
  about?: About;
  script: string;
  stdin: string | Uint8Array;
  cwd: string;
  env: Record<string, string>;
  /** The variables of `env` whose values are kept out of the output. */
  secrets: string[];
  timeoutMs: number;
  /** The program and arguments that run the script at this path. */
  argv: (scriptPath: string) => string[];
}

/** A supervisor that this process started. */
interface Own {
  ended: boolean;
  error?: string;
  end: Promise<void>;
}

/**
 * Starts the folder's command unless some supervisor has, and waits for its end. An abort ends it.
 * `lost` is a supervisor that died without a result; `unstarted` means that the command never began.
 * Once `leaves` holds, a command that is still `running` is left to it.
 */
export async function supervise(
  folder: string,
  launch: () => Launch,
  signal: AbortSignal,
  leaves?: () => boolean,
): Promise<Exit | 'lost' | 'unstarted' | 'running'> {
  const own =
    readSupervisor(folder) === undefined && !signal.aborted
      ? await start(folder, launch(), signal)
      : undefined;
  let cancelled = false;
  for (;;) {
    if (signal.aborted) block(folder);
    const ownEnded = own?.ended;
    const supervised = readSupervisor(folder);
    if (supervised === 'blocked') return 'unstarted';
    if (supervised === undefined && ownEnded) {
      if (own.error) throw new Error(`Belay could not start a command in ${folder}: ${own.error}.`);
      throw new StorageFailure(`Belay could not start a command in ${folder}. Is the disk full?`);
    }
    if (supervised) {
      const alive = isRunning(supervised.supervisor);
      const exit = readExit(folder);
      if (exit) {
        await tidy(folder);
        return exit;
      }
      if (!alive) return endRemains(supervised).then(() => 'lost');
      if (signal.aborted && !cancelled) {
        cancelled = true;
        await cancel(folder, supervised);
        continue;
      }
      if (!signal.aborted && leaves?.()) return 'running';
    }
    // This process's own supervisor needs no polling: it exits as soon as it has a result or has lost the claim.
    if (own?.ended === false && !signal.aborted && !leaves) await untilAborted(signal, own.end);
    else await nextLook(signal);
  }
}

export function isCommandRunning(folder: string): boolean {
  const supervised = readSupervisor(folder);
  return typeof supervised === 'object' && isRunning(supervised.supervisor);
}

export async function awaitCommand(folder: string): Promise<void> {
  while (isCommandRunning(folder)) await nextLook();
}

async function start(folder: string, launch: Launch, signal: AbortSignal): Promise<Own | undefined> {
  const { about, script, stdin, cwd, env, secrets, timeoutMs, argv } = launch;
  await place(folder, 'script', script);
  await place(folder, 'stdin', stdin);
  if (signal.aborted) return undefined;
  if (about) addNote(folder, about);
  const redactor = secrets.length > 0 ? REDACTOR : '';
  const settings = [folder, String(timeoutMs / 1000), String(CAP_KB), cwd, process.execPath, redactor];
  const end = launchBash(
    [SUPERVISOR, ...settings, ...argv(join(folder, 'script'))],
    secrets.length > 0 ? { ...env, BELAY_SECRETS: secrets.join(' ') } : env,
  );
  const own: Own = {
    ended: false,
    end: end.then((error) => void Object.assign(own, { ended: true, error })),
  };
  return own;
}

/** Atomically, since a rival attempt's command may be reading the file. */
async function place(folder: string, name: string, text: string | Uint8Array): Promise<void> {
  try {
    await (text.length > SMALL_FILE_BYTES ? writeAtomic : writeAtomicSync)(join(folder, name), text);
  } catch (error) {
    throw storageFailure('write', error);
  }
}

async function tidy(folder: string): Promise<void> {
  for (const path of [join(folder, 'script'), join(folder, 'stdin')]) {
    if (sizeOf(path) > SMALL_FILE_BYTES) await rm(path, { force: true });
    else rmSync(path, { force: true });
  }
}
