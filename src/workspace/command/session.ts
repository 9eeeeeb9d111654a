// What the commands of one conversation share on this machine: a /tmp, background processes, and a loopback on which
// to reach those.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isRunning } from '../../platform/processes.js';
import { digest, storageFailure } from '../../platform/store/store.js';
import { removeTree } from '../copies/tree.js';
import { endCommand } from './end.js';
import type { Spool } from './spool.js';
import { supervise } from './supervise.js';

/** The most that a background process lasts, should nothing ever end it. */
export const BACKGROUND_MS = 24 * 3_600_000;

export class Session {
  private readonly dir: string;

  constructor(
    private readonly spool: Spool,
    private readonly run: string,
    private readonly step: string | null,
    name: string,
  ) {
    this.dir = join(spool.sessions(run), digest(name, 16));
  }

  /** Makes its folder for temporary files. Only a command may look inside: any name there can be a link. */
  tmp(): string {
    const tmp = join(this.dir, 'tmp');
    this.spool.make(tmp);
    return tmp;
  }

  /** Notes a command that will outlast its call, before it starts. */
  keep(entry: string): void {
    try {
      mkdirSync(join(this.dir, 'kept'), { recursive: true, mode: 0o700 });
      writeFileSync(join(this.dir, 'kept', entry), this.spool.folder(this.run, this.step, entry));
    } catch (error) {
      throw storageFailure('write', error);
    }
  }

  /** The process that holds its network namespace, if one does. */
  loopback(): number | undefined {
    const file = join(this.dir, 'loopback');
    const [, pid, start] = /^(\d+) (\d+)\n$/.exec(existsSync(file) ? readFileSync(file, 'utf8') : '') ?? [];
    return start !== undefined && isRunning({ pid: Number(pid), start }) ? Number(pid) : undefined;
  }

  /** Starts that process unless it runs. `holder` gives the command, which names it in a file or else ends. */
  async openLoopback(
    entry: string,
    holder: (file: string) => { argv: string[]; env: Record<string, string> },
    signal: AbortSignal,
  ): Promise<void> {
    if (this.loopback() !== undefined) return;
    const folder = this.spool.folder(this.run, this.step, `${entry}-loopback`);
    this.keep(`${entry}-loopback`);
    this.spool.make(folder);
    const { argv, env } = holder(join(this.dir, 'loopback'));
    const launch = {
      script: '',
      stdin: '',
      cwd: '/',
      env,
      secrets: [],
      timeoutMs: BACKGROUND_MS,
      argv: () => argv,
    };
    await supervise(
      folder,
      () => launch,
      signal,
      () => this.loopback() !== undefined,
    );
  }

  /** Ends its background processes, and gives their journal entries. */
  end(): Promise<string[]> {
    return endKept(this.dir);
  }
}

/** Ends the background processes of a run that is over, and removes its temporary files but those of `resumable` sessions. */
export async function endSessions(spool: Spool, run: string, resumable: string[] | 'all'): Promise<void> {
  const root = spool.sessions(run);
  await Promise.all(
    namesIn(root).map(async (name) => {
      await endKept(join(root, name));
      if (resumable !== 'all' && !resumable.some((each) => digest(each, 16) === name))
        await removeTree(join(root, name, 'tmp'));
    }),
  );
}

async function endKept(dir: string): Promise<string[]> {
  const entries = namesIn(join(dir, 'kept'));
  const folders = entries.map((entry) => readFileSync(join(dir, 'kept', entry), 'utf8'));
  await Promise.all(folders.filter((folder) => existsSync(folder)).map(endCommand));
  return entries;
}

function namesIn(dir: string): string[] {
  return existsSync(dir) ? readdirSync(dir) : [];
}
