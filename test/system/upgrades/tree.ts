// A folder as JSON: each path with a link's target, or a file's bytes as latin1, or neither for a folder.
import {
  lstatSync,
  lutimesSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';

/** Sockets and pipes are left out. `edit` gets each file's bytes and each link's target. */
export function readTree(root, edit, kept = /^/) {
  const tree = {};
  for (const path of readdirSync(root, { recursive: true })
    .filter((each) => kept.test(each))
    .sort()) {
    const full = join(root, path);
    const stats = lstatSync(full);
    const { mtimeMs } = stats;
    if (stats.isDirectory()) tree[path] = {};
    if (stats.isSymbolicLink()) tree[path] = { link: edit(readlinkSync(full), path), mtimeMs };
    if (stats.isFile())
      tree[path] = { bytes: edit(readFileSync(full, 'latin1'), path), mode: stats.mode & 0o777, mtimeMs };
  }
  return tree;
}

/** The home of 0.1.0 has only the bytes of its files. */
export function writeTree(root, tree, edit = (text: string) => text) {
  for (const [path, entry] of Object.entries(tree)) {
    const { bytes, link, mode, mtimeMs } = typeof entry === 'string' ? { bytes: entry } : entry;
    const full = join(root, path);
    mkdirSync((bytes ?? link) === undefined ? full : dirname(full), { recursive: true });
    if (link !== undefined) symlinkSync(edit(link), full);
    if (bytes !== undefined) writeFileSync(full, edit(bytes), { encoding: 'latin1', mode });
    if (mtimeMs !== undefined) lutimesSync(full, new Date(mtimeMs), new Date(mtimeMs));
  }
}
