// The objects of a git directory, read and written without a process where git's format makes that simple.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { lstat, readdir, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { deflate, deflateSync, inflate, inflateSync } from 'node:zlib';
import { writeAtomic } from '../../platform/atomic-file.js';
import { git } from './git.js';

type ObjectType = 'blob' | 'tree';

interface TreeEntry {
  mode: string;
  name: string;
  oid: string;
}

/** Where a pack's index says how many objects the pack has. */
const PACK_COUNT_OFFSET = 8 + 255 * 4;

/** Up to this size, a trip to the thread pool costs more than the work does. */
export const SMALL_BYTES = 32 * 1024;
/** An object may be a thousand times the size of its file. */
const SMALL_FILE_BYTES = 2048;

export function sha1(data: string | Buffer): string {
  return createHash('sha1').update(data).digest('hex');
}

export function looseFile(gitDir: string, oid: string): string {
  return join(gitDir, 'objects', oid.slice(0, 2), oid.slice(2));
}

export async function readObject(gitDir: string, type: ObjectType, oid: string): Promise<Buffer> {
  const file = looseFile(gitDir, oid);
  const stats = /^[0-9a-f]{40}$/.test(oid) && statSync(file, { throwIfNoEntry: false });
  if (!stats) return (await git(gitDir, ['cat-file', type, oid])).output;
  const object =
    stats.size <= SMALL_FILE_BYTES
      ? inflateSync(readFileSync(file))
      : await promisify(inflate)(await readFile(file));
  return object.subarray(object.indexOf(0) + 1);
}

export async function writeObject(gitDir: string, type: ObjectType, content: Buffer): Promise<string> {
  const object = Buffer.concat([Buffer.from(`${type} ${content.length}\0`), content]);
  const oid = sha1(object);
  const file = looseFile(gitDir, oid);
  if (existsSync(file)) return oid;
  mkdirSync(dirname(file), { recursive: true });
  const options = { level: 1 };
  const packed =
    object.length <= SMALL_BYTES ? deflateSync(object, options) : await promisify(deflate)(object, options);
  await writeAtomic(file, packed, { mode: 0o444 });
  return oid;
}

/** The entries must be in the order of their names. */
export function writeTree(gitDir: string, entries: TreeEntry[]): Promise<string> {
  const parts = entries.flatMap(({ mode, name, oid }) => [
    Buffer.from(`${mode} ${name}\0`),
    Buffer.from(oid, 'hex'),
  ]);
  return writeObject(gitDir, 'tree', Buffer.concat(parts));
}

/** The id of each entry, by its name. */
export async function readTree(gitDir: string, oid: string): Promise<Map<string, string>> {
  const entries = (await readObject(gitDir, 'tree', oid))
    .toString('latin1')
    .matchAll(/\d+ ([^\0]+)\0(.{20})/gs);
  return new Map(
    [...entries].map(([, name = '', id = '']) => [name, Buffer.from(id, 'latin1').toString('hex')]),
  );
}

/**
 * Removes every object that `roots` do not lead to, and what killed processes have left among them.
 * Git deletes nothing here: a `git prune` that outlived a killed worker would eat the next snapshot.
 */
export async function dropObjectsExcept(gitDir: string, roots: string[]): Promise<void> {
  const walk = [
    'rev-list',
    '--objects',
    '--no-object-names',
    '--ignore-missing',
    '--missing=allow-any',
    '--stdin',
  ];
  const listing = roots.length > 0 ? (await git(gitDir, walk, { input: lines(roots) })).output : '';
  const needed = new Set(listing.toString().match(/\w+/g));
  const objects = join(gitDir, 'objects');
  for (const folder of await readdir(objects)) {
    if (folder === 'pack' || folder === 'info') continue;
    const names = /^[0-9a-f]{2}$/.test(folder) ? await readdir(join(objects, folder)) : [];
    const unneeded = names.filter((name) => !needed.delete(folder + name));
    if (unneeded.length === names.length) await rm(join(objects, folder), { recursive: true, force: true });
    else await Promise.all(unneeded.map((name) => rm(join(objects, folder, name), { force: true })));
  }
  await repack(gitDir, [...needed]);
}

async function repack(gitDir: string, needed: string[]): Promise<void> {
  const folder = join(gitDir, 'objects', 'pack');
  const names = await namesIn(folder);
  const indexes = names.filter((name) => /^pack-\w+\.idx$/.test(name));
  const packed = indexes.reduce(
    (sum, name) => sum + readFileSync(join(folder, name)).readUInt32BE(PACK_COUNT_OFFSET),
    0,
  );
  let kept: string[] = [];
  if (packed === needed.length) kept = indexes.map((name) => name.slice(0, -'.idx'.length));
  else if (needed.length > 0) {
    const args = ['pack-objects', '--quiet', '--window=0', join(folder, 'pack')];
    kept = [`pack-${(await git(gitDir, args, { input: lines(needed) })).output.toString().trim()}`];
  }
  // An index goes before its pack, so that a kill leaves none that promises what is gone.
  for (const name of new Set([...indexes, ...names])) {
    if (!kept.some((pack) => name.startsWith(`${pack}.`))) await rm(join(folder, name), { force: true });
  }
}

export function lines(oids: string[]): string {
  return oids.map((oid) => `${oid}\n`).join('');
}

export async function namesIn(folder: string): Promise<string[]> {
  return existsSync(folder) ? readdir(folder) : [];
}

/** The bytes of the files in a folder, at any depth. */
export async function bytesIn(path: string): Promise<number> {
  const stats = await lstat(path).catch(() => undefined);
  if (!stats?.isDirectory()) return stats?.size ?? 0;
  const sizes = await Promise.all((await namesIn(path)).map((name) => bytesIn(join(path, name))));
  return sizes.reduce((sum, size) => sum + size, 0);
}
