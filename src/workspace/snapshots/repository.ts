import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { git, type GitOptions } from './git.js';

/** No attribute in the user's files may change a byte on its way in or out. */
const EXACT_BYTES = '* -text -filter -ident -working-tree-encoding\n';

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
}
