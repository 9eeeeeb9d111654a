import { lstatSync, readlinkSync, type Stats } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import type { MountedCopy } from '../copies/mounted.js';

const MOST_LINKS = 40;

export interface Hop {
  path: string;
  kind: 'folder' | 'file' | 'link' | 'absent';
}

export function within(root: string, path: string): boolean {
  return path === root || path.startsWith(root === '/' ? root : `${root}/`);
}

/**
 * A call in a private copy sees it at its root's own path, and every path is judged and shown as the call sees it.
 * This is where such a path really lies.
 */
export function onDisk(path: string, copy?: MountedCopy): string {
  if (copy?.except !== undefined && within(copy.except, path)) return path;
  return copy && within(copy.root, path) ? copy.dir + path.slice(copy.root.length) : path;
}

/** The reverse of `onDisk`. */
export function asSeen(path: string, copy?: MountedCopy): string {
  return copy && within(copy.dir, path) ? copy.root + path.slice(copy.dir.length) : path;
}

/** Every entry that opening a path goes through, up to the first absent one, and where the path leads. */
export function trace(path: string, copy?: MountedCopy): { hops: Hop[]; real: string } {
  const hops: Hop[] = [];
  const names = path.split('/');
  let real = '/';
  let links = 0;
  for (let name = names.shift(); name !== undefined; name = names.shift()) {
    const next = name === '..' ? dirname(real) : join(real, name);
    if (next === real) continue;
    const entry = entryAt(onDisk(next, copy));
    if (entry?.isSymbolicLink() && links++ < MOST_LINKS) {
      hops.push({ path: next, kind: 'link' });
      const target = asSeen(readlinkSync(onDisk(next, copy)), copy);
      names.unshift(...target.split('/'));
      if (isAbsolute(target)) real = '/';
    } else if (!entry || entry.isSymbolicLink()) {
      return { hops: [...hops, { path: next, kind: 'absent' }], real: join(next, ...names) };
    } else {
      hops.push({ path: next, kind: entry.isDirectory() ? 'folder' : 'file' });
      real = next;
    }
  }
  return { hops, real };
}

/** Like realpath, but also for a path that does not exist yet. */
export function realPath(path: string, copy?: MountedCopy): string {
  return trace(path, copy).real;
}

/** What a path leads to, through any links. */
export function targetAt(path: string, copy?: MountedCopy): Stats | undefined {
  return entryAt(onDisk(realPath(path, copy), copy));
}

let seen: Map<string, Stats | undefined> | undefined;

/** While `look` runs, each entry is read from the disk once. Most of the paths that it traces begin alike. */
export function atOneLook<T>(look: () => T): T {
  seen = new Map();
  try {
    return look();
  } finally {
    seen = undefined;
  }
}

export function entryAt(path: string): Stats | undefined {
  if (!seen) return readEntry(path);
  if (!seen.has(path)) seen.set(path, readEntry(path));
  return seen.get(path);
}

function readEntry(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    // Below a file, or in a folder that this user cannot enter.
    return undefined;
  }
}
