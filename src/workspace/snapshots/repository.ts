import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { git, type GitOptions } from './git.js';

/** No attribute in the user's files may change a byte on its way in or out. */
const EXACT_BYTES = '* -text -filter -ident -working-tree-encoding\n';

const queues = new Map<string, Promise<unknown>>();

/** A git directory of Belay's own, outside every workspace. It holds the snapshots of one folder and of its copies. */
export class Repository {
  private constructor(readonly dir: string) {}

  /** Makes it if it is not there. */
  static async open(dir: string): Promise<Repository> {
    const attributes = join(dir, 'info', 'attributes');
    if (!existsSync(attributes)) {
      await mkdir(join(dir, 'info'), { recursive: true, mode: 0o700 });
      await git(dir, ['init', '--quiet', '--bare', '--template=']);
      await writeFile(attributes, EXACT_BYTES);
    }
    return new Repository(dir);
  }

  async git(args: string[], options?: GitOptions): Promise<Buffer> {
    return (await git(this.dir, args, options)).output;
  }

  readBlob(oid: string): Promise<Buffer> {
    return this.git(['cat-file', 'blob', oid]);
  }

  async writeBlob(input: GitOptions['input']): Promise<string> {
    return (await this.git(['hash-object', '-w', '--no-filters', '--stdin'], { input })).toString().trim();
  }

  /** Does `work` while nobody else holds the lock. It must not ask for the lock again. */
  locked<T>(work: () => Promise<T>): Promise<T> {
    const result = (queues.get(this.dir) ?? Promise.resolve()).then(work);
    queues.set(
      this.dir,
      result.catch(() => undefined),
    );
    return result;
  }

  /** Pins a snapshot or a blob until its owner is released. */
  keep(owner: string, oid: string): Promise<void> {
    return writeFile(this.pinsOf(owner), `${oid}\n`, { flag: 'a' });
  }

  /** Gives the bytes that were freed. */
  async release(owner: string): Promise<number> {
    await rm(this.pinsOf(owner), { force: true });
    return 0;
  }

  packOf(oids: string[]): Promise<Buffer> {
    return this.git(['pack-objects', '--quiet', '--stdout'], {
      input: oids.map((oid) => `${oid}\n`).join(''),
    });
  }

  async loadPack(input: Buffer | Readable): Promise<void> {
    await this.git(['index-pack', '--stdin'], { input });
  }

  private pinsOf(owner: string): string {
    return join(this.dir, `pins-${createHash('sha1').update(owner).digest('hex')}`);
  }
}
