import { join } from 'node:path';
import type { FileChange } from './change.js';
import { writeRows } from './git.js';
import { writeTree } from './objects.js';
import type { Repository } from './repository.js';

interface ChangeStats {
  added: number;
  removed: number;
  binary: boolean;
}

/** The lines that each change adds and removes, in the order of `changes`. A binary file has none. */
export async function statsOf(repo: Repository, changes: FileChange[]): Promise<ChangeStats[]> {
  const stats = changes.map(() => ({ added: 0, removed: 0, binary: false }));
  if (changes.length === 0) return stats;
  // The files are named by number, since a path may come more than once.
  const treeOf = (side: 'before' | 'after'): Promise<string> =>
    writeTree(
      repo.dir,
      changes.flatMap(({ [side]: file }, index) =>
        file ? [{ ...file, name: String(index).padStart(9, '0') }] : [],
      ),
    );
  const rows = await repo.git(['diff-tree', '--numstat', await treeOf('before'), await treeOf('after')]);
  for (const [, added, removed, index] of rows.toString().matchAll(/^(\S+)\t(\S+)\t(\d+)$/gm)) {
    stats[Number(index)] = {
      added: Number(added) || 0,
      removed: Number(removed) || 0,
      binary: added === '-',
    };
  }
  return stats;
}

/** A patch that `git apply` takes, in the order of the paths. Each path may come once. */
export async function patchOf(repo: Repository, changes: FileChange[]): Promise<Buffer> {
  if (changes.length === 0) return Buffer.alloc(0);
  return repo.withScratch(async (dir) => {
    async function indexOf(side: 'before' | 'after'): Promise<Record<string, string>> {
      const env = { GIT_INDEX_FILE: join(dir, side) };
      const rows = changes.flatMap(({ path, [side]: file }) =>
        file ? [`${file.mode} ${file.oid}\t${path}`] : [],
      );
      await repo.git(['update-index', '-z', '--index-info'], { env, input: writeRows(rows) });
      return env;
    }
    const before = (await repo.git(['write-tree'], { env: await indexOf('before') })).toString().trim();
    return repo.git(['diff-index', '--cached', '--patch', '--binary', before], {
      env: await indexOf('after'),
    });
  });
}
