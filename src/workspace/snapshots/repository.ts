import { existsSync, mkdirSync } from 'node:fs';
import { appendFile, mkdtemp, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { readFolderState } from './folder-state.js';
import { git, type GitOptions, makeGitDir } from './git.js';
import { withLock } from './lock.js';
import { packLooseBlobs } from './loose.js';
import { bytesIn, dropObjectsExcept, lines, namesIn, readObject, sha1, writeObject } from './objects.js';

/**
 * A git directory of Belay's own, outside every workspace. It holds the snapshots of one folder and of its copies.
 * Beside git's files it has `owners/`, with a list of pinned objects for each owner, `folders/`, with what the latest
 * snapshot of each folder found, and `scratch/`. Whoever writes to it or releases an owner holds its lock.
 */
export class Repository {
  private constructor(readonly dir: string) {}

  /** Makes it if it is not there. */
  static open(dir: string): Promise<Repository> {
    return new Promise((resolve) => {
      makeGitDir(dir, { flush: true });
      resolve(new Repository(dir));
    });
  }

  async git(args: string[], options?: GitOptions): Promise<Buffer> {
    return (await git(this.dir, args, options)).output;
  }

  readBlob(oid: string): Promise<Buffer> {
    return readObject(this.dir, 'blob', oid);
  }

  async writeBlob(input: GitOptions['input'] = ''): Promise<string> {
    if (!(input instanceof Readable)) return writeObject(this.dir, 'blob', Buffer.from(input));
    return (await this.git(['hash-object', '-w', '--no-filters', '--stdin'], { input })).toString().trim();
  }

  /** Does `work` while nobody else, in any process, holds the lock. It must not ask for the lock again. */
  locked<T>(work: () => Promise<T>): Promise<T> {
    return withLock(join(this.dir, 'lock'), work);
  }

  /** Pins snapshots or blobs until their owner is released. */
  async keep(owner: string, ...oids: string[]): Promise<void> {
    mkdirSync(join(this.dir, 'owners'), { recursive: true });
    // The line break in front ends a line that a power cut has torn.
    await appendFile(join(this.dir, 'owners', sha1(owner)), `\n${lines(oids)}`, { flush: true });
  }

  /** Removes all that neither another owner nor a folder's next snapshot needs, and gives the bytes freed. */
  async release(owner: string): Promise<number> {
    const before = await bytesIn(this.dir);
    const owners = join(this.dir, 'owners');
    await remove(join(owners, sha1(owner)));
    await remove(join(this.dir, 'scratch'));
    const others = await namesIn(owners);
    const roots = new Set<string>();
    for (const name of others) {
      for (const [oid] of (await readFile(join(owners, name), 'utf8')).matchAll(/^\w{40}$/gm)) roots.add(oid);
    }
    for (const name of await namesIn(join(this.dir, 'folders'))) {
      const dir = join(this.dir, 'folders', name);
      const state = readFolderState(dir);
      if (others.length > 0 && state && existsSync(state.folder)) roots.add(state.snapshot);
      else await this.forget(dir);
    }
    await dropObjectsExcept(this.dir, [...roots]);
    return Math.max(0, before - (await bytesIn(this.dir)));
  }

  async packOf(oids: string[]): Promise<Buffer> {
    return (
      packLooseBlobs(this.dir, oids) ??
      this.git(['pack-objects', '--quiet', '--stdout'], { input: lines(oids) })
    );
  }

  async loadPack(input: Buffer | Readable): Promise<void> {
    await this.git(['index-pack', '--stdin'], { input });
  }

  /** Lends `work` an empty folder. */
  async withScratch<T>(work: (dir: string) => Promise<T>): Promise<T> {
    mkdirSync(join(this.dir, 'scratch'), { recursive: true });
    const dir = await mkdtemp(join(this.dir, 'scratch', 'work-'));
    return work(dir).finally(() => remove(dir));
  }

  /** The git directory with a folder's index and state. */
  dirFor(folder: string): string {
    return join(this.dir, 'folders', sha1(folder));
  }

  /** Removes one that `dirFor` named. HEAD goes first, so that what a kill leaves of it is made anew. */
  async forget(dir: string): Promise<void> {
    await remove(join(dir, 'HEAD'));
    await remove(dir);
  }
}

function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 3 });
}
