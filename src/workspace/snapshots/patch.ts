import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { FileChange } from './change.js';
import type { Repository } from './repository.js';

export interface ChangeStats {
  added: number;
  removed: number;
  binary: boolean;
}

export async function statsOf(repo: Repository, changes: FileChange[]): Promise<ChangeStats[]> {
  const stats = new Map<string, ChangeStats>();
  const rows = (await diff(repo, changes, ['--numstat', '-z'])).toString('latin1');
  for (const [, added, removed, path = ''] of rows.matchAll(/(\S+)\t(\S+)\t([^\0]*)\0/g)) {
    stats.set(path, { added: Number(added) || 0, removed: Number(removed) || 0, binary: added === '-' });
  }
  return changes.map(({ path }) => stats.get(path) ?? { added: 0, removed: 0, binary: false });
}

export function patchOf(repo: Repository, changes: FileChange[]): Promise<Buffer> {
  return diff(repo, changes, ['--patch', '--binary']);
}

async function diff(repo: Repository, changes: FileChange[], format: string[]): Promise<Buffer> {
  const trees = [await treeOf(repo, changes, 'before'), await treeOf(repo, changes, 'after')];
  return repo.git(['diff-tree', '-r', ...format, ...trees]);
}

async function treeOf(repo: Repository, changes: FileChange[], side: 'before' | 'after'): Promise<string> {
  const env = { GIT_INDEX_FILE: join(repo.dir, randomUUID()) };
  const rows = changes.map(({ path, [side]: file }) => (file ? `${file.mode} ${file.oid}\t${path}\0` : ''));
  await repo.git(['update-index', '-z', '--index-info'], {
    env,
    input: Buffer.from(rows.join(''), 'latin1'),
  });
  const tree = await repo.git(['write-tree'], { env });
  await rm(env.GIT_INDEX_FILE, { force: true });
  return tree.toString().trim();
}
