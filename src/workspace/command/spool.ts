import { mkdirSync, utimesSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { digest, storageFailure } from '../../platform/store/store.js';
import { removeTree } from '../copies/tree.js';

const SESSIONS = 'sessions';

/** Where this machine's commands keep their scripts, claims and output: a folder a run, and in it one a command. */
export class Spool {
  constructor(private readonly root: string) {}

  folder(run: string, step: string | null, entry: string): string {
    return join(this.root, digest(run), `${stepPrefix(step)}${entry}`);
  }

  make(folder: string): void {
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
    } catch (error) {
      throw storageFailure('write', error);
    }
  }

  /** The folders of a run's commands, or of one step's. */
  async folders(run: string, step?: string): Promise<string[]> {
    const dir = join(this.root, digest(run));
    const names = await readdir(dir).catch(() => []);
    const prefix = step === undefined ? '' : stepPrefix(step);
    return names
      .filter((name) => name.startsWith(prefix) && name !== SESSIONS)
      .map((name) => join(dir, name));
  }

  drop(run: string): Promise<void> {
    return removeTree(join(this.root, digest(run)));
  }

  sessions(run: string): string {
    return join(this.root, digest(run), SESSIONS);
  }

  /** Makes the folder, beside the spool, for the toolchains' caches of one kind of command in one workspace. */
  cache(workspace: string, kind: string): string {
    const folder = join(this.caches(), `${digest(workspace, 16)}-${kind}`);
    this.make(folder);
    utimesSync(folder, new Date(), new Date());
    return folder;
  }

  /** Removes the caches that no command has been given since then. */
  async dropCaches(sinceMs: number): Promise<void> {
    for (const name of await readdir(this.caches()).catch(() => [])) {
      const folder = join(this.caches(), name);
      const found = await stat(folder).catch(() => undefined);
      if (found && found.mtimeMs <= sinceMs) await removeTree(folder);
    }
  }

  private caches(): string {
    return join(dirname(this.root), 'caches');
  }
}

function stepPrefix(step: string | null): string {
  return `${digest(step ?? '', 12)}-`;
}
