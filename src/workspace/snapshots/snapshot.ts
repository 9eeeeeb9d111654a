import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readFileSync, readlinkSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { type FileChange, fileChangeSchema, type FileVersion, pathOnDisk, type RawPath } from './change.js';
import { git } from './git.js';
import type { Repository } from './repository.js';

const snapshotSchema = z.object({
  tree: z.string(),
  leftOut: z.array(z.object({ path: z.string(), why: z.enum(['ignored', 'too_large', 'unreadable']) })),
  git: z
    .object({ branch: z.string().nullable(), commit: z.string().nullable(), staged: z.string().nullable() })
    .nullable(),
});

export type Snapshot = z.infer<typeof snapshotSchema>;

export interface UncommittedPath {
  path: RawPath;
  how: 'staged' | 'modified' | 'untracked';
}

const split = (output: Buffer): string[] => output.toString('latin1').split('\0').slice(0, -1);

function indexOf(repo: Repository, folder: string): string {
  return join(repo.dir, `index-${createHash('sha1').update(folder).digest('hex')}`);
}

export async function takeSnapshot(
  repo: Repository,
  folder: string,
  { exclude }: { exclude: RawPath[] },
): Promise<string> {
  const at = { cwd: folder, env: { GIT_WORK_TREE: folder, GIT_INDEX_FILE: indexOf(repo, folder) } };
  const list = async (...args: string[]): Promise<string[]> =>
    split(await repo.git(['ls-files', '-z', '--exclude-standard', ...args], at)).filter(
      (path) => !exclude.some((other) => `${path}/`.startsWith(`${other}/`)),
    );
  const paths = [...(await list('-m')), ...(await list('-o'))].filter((path) => !path.endsWith('/'));
  const input = Buffer.from(paths.map((path) => `${path}\0`).join(''), 'latin1');
  await repo.git(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], { ...at, input });
  const tree = (await repo.git(['write-tree'], at)).toString().trim();
  const leftOut = (await list('-o', '-i', '--directory')).map((path) => ({ path, why: 'ignored' }));
  const ask = async (...args: string[]): Promise<string | null> =>
    (await git(join(folder, '.git'), args, { accepts: () => true })).output.toString().trim() || null;
  const head = existsSync(join(folder, '.git'))
    ? {
        branch: await ask('symbolic-ref', '--short', 'HEAD'),
        commit: await ask('rev-parse', '-q', '--verify', 'HEAD'),
        staged: null,
      }
    : null;
  return repo.writeBlob(JSON.stringify({ tree, leftOut, git: head }));
}

export async function readSnapshot(repo: Repository, id: string): Promise<Snapshot> {
  return snapshotSchema.parse(JSON.parse((await repo.readBlob(id)).toString()));
}

function versionOf(mode?: string, oid?: string): FileVersion | null {
  return mode === '000000' ? null : fileChangeSchema.shape.after.parse({ mode, oid });
}

export async function changesBetween(repo: Repository, from: string, to: string): Promise<FileChange[]> {
  const [one, other] = [await readSnapshot(repo, from), await readSnapshot(repo, to)];
  const rows = (await repo.git(['diff-tree', '-r', '-z', one.tree, other.tree])).toString('latin1');
  return [...rows.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]*)\0/g)]
    .map(([, was, is, old, now, path = '']) => ({
      path,
      before: versionOf(was, old),
      after: versionOf(is, now),
    }))
    .filter(
      ({ path, before }) =>
        before ??
        !one.leftOut.some((out) => (out.path.endsWith('/') ? path.startsWith(out.path) : path === out.path)),
    );
}

export async function saveFile(repo: Repository, folder: string, path: RawPath): Promise<FileVersion | null> {
  const file = pathOnDisk(folder, path);
  const stats = existsSync(pathOnDisk(folder, `${path}/../`.replace(/[^/]+\/\.\.\/$/, '.') + '/'))
    ? lstatSync(file, { throwIfNoEntry: false })
    : undefined;
  if (stats?.isSymbolicLink())
    return { mode: '120000', oid: await repo.writeBlob(readlinkSync(file, 'buffer')) };
  if (!stats?.isFile()) return null;
  return { mode: stats.mode & 0o100 ? '100755' : '100644', oid: await repo.writeBlob(readFileSync(file)) };
}

export function forgetFolder(repo: Repository, folder: string): Promise<void> {
  return rm(indexOf(repo, folder), { force: true });
}

export async function uncommittedPaths(_repo: Repository, root: string): Promise<UncommittedPath[]> {
  const args = ['--no-optional-locks', 'status', '--porcelain', '-z', '-uall', '--no-renames'];
  const { output } = await git(join(root, '.git'), args, { cwd: root, accepts: () => true });
  return split(output).map((row) => ({
    path: row.slice(3),
    how: row[0] === '?' ? 'untracked' : row[0] === ' ' ? 'modified' : 'staged',
  }));
}

export async function committedVersions(
  _repo: Repository,
  root: string,
  paths: RawPath[],
): Promise<Map<RawPath, FileVersion>> {
  const { output } = await git(join(root, '.git'), ['ls-tree', '-r', '-z', 'HEAD'], { accepts: () => true });
  const versions = new Map<RawPath, FileVersion>();
  for (const [, mode, oid, path = ''] of output
    .toString('latin1')
    .matchAll(/(\d+) blob (\w+)\t([^\0]*)\0/g)) {
    const version = versionOf(mode, oid);
    if (version && paths.includes(path)) versions.set(path, version);
  }
  return versions;
}
