import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { carry } from '../../../src/workspace/snapshots/carry.js';
import { pathOnDisk } from '../../../src/workspace/snapshots/change.js';
import { regularFile } from '../../../src/workspace/snapshots/merge.js';
import { Repository } from '../../../src/workspace/snapshots/repository.js';

/** A file's bytes as `latin1` reads them, with its mode bits if they are not 644; a link; or an empty folder. */
export type Entry = string | { text: string; bits: number } | { link: string } | { empty: true };
export type Tree = Record<string, Entry>;

export const EMPTY = { empty: true } as const;

/** One line for each letter. */
export const lines = (letters: string, end = '\n') => [...letters].map((letter) => letter + end).join('');

export function writeTree(folder: string, tree: Tree) {
  for (const [path, entry] of Object.entries(tree)) {
    const file = pathOnDisk(folder, path);
    fs.mkdirSync(pathOnDisk(folder, dirname(path)), { recursive: true });
    const spec = typeof entry === 'string' ? { text: entry, bits: 0o644 } : entry;
    if ('empty' in spec) fs.mkdirSync(file);
    else if ('link' in spec) fs.symlinkSync(spec.link, file);
    else {
      fs.writeFileSync(file, spec.text, 'latin1');
      fs.chmodSync(file, spec.bits);
    }
  }
}

export function readTree(folder: string, below = '', tree: Tree = {}): Tree {
  const names = fs.readdirSync(pathOnDisk(folder, below), 'latin1');
  if (below && names.length === 0) tree[below.slice(0, -1)] = EMPTY;
  for (const path of names.map((name) => below + name)) {
    const file = pathOnDisk(folder, path);
    const stats = fs.lstatSync(file);
    const bits = stats.mode & 0o7777;
    if (stats.isDirectory()) readTree(folder, `${path}/`, tree);
    else if (stats.isSymbolicLink()) tree[path] = { link: fs.readlinkSync(file) };
    else {
      const text = stats.isFile() ? fs.readFileSync(file, 'latin1') : 'special';
      tree[path] = bits === 0o644 ? text : { text, bits };
    }
  }
  return tree;
}

/** One repository, and a new folder in it for each scene. */
export async function openRig() {
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'belay-test-')));
  const repo = await Repository.open(join(root, 'repo'));

  async function versionOf(entry?: Entry) {
    if (entry === undefined) return null;
    const spec = typeof entry === 'string' ? { text: entry, bits: 0o644 } : entry;
    if ('link' in spec) return { mode: '120000', oid: await repo.writeBlob(Buffer.from(spec.link)) };
    return regularFile(await repo.writeBlob(Buffer.from(spec.text, 'latin1')), spec.bits);
  }

  async function changesOf(before: Tree, after: Tree) {
    const changes = [];
    for (const path of Object.keys({ ...before, ...after }))
      changes.push({ path, before: await versionOf(before[path]), after: await versionOf(after[path]) });
    return changes;
  }

  function scene(tree: Tree) {
    const home = fs.mkdtempSync(join(root, 'scene-'));
    const folder = join(home, 'folder');
    const intent = join(home, 'intents', 'one');
    fs.mkdirSync(folder);
    writeTree(folder, tree);
    return {
      home,
      folder,
      intent,
      read: () => readTree(folder),
      write: (edits: Tree) => writeTree(folder, edits),
      carry: (changes, onConflict = 'abort', options = {}) =>
        carry(repo, folder, changes, { onConflict, intent, ...options }),
    };
  }

  return { root, repo, versionOf, changesOf, scene, remove: () => fs.rmSync(root, { recursive: true }) };
}
