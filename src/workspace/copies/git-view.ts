// A git directory of Belay's own through which another one is read. It has copies of the refs and links to the object
// files, and none of the other's config, hooks, alternates or links.
import { mkdir, readdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { entryAt } from '../sandbox/paths.js';
import {
  copyRegular,
  type GitDirectory,
  hasReftable,
  readRefs,
  type Refs,
  settingsIn,
  textOf,
  writePlainConfig,
} from './git-directory.js';

export interface GitView extends Refs {
  dir: string;
  original: GitDirectory;
  hasReftable: boolean;
  /** It is a partial clone, which may lack the objects that its remote has promised. */
  isPartial: boolean;
  /** Some of its objects are elsewhere, out of this view. */
  borrows: boolean;
}

export async function openView(dir: string, original: GitDirectory): Promise<GitView> {
  const { own, common } = original;
  const settings = await settingsIn(join(common, 'config'));
  for (const name of ['refs', 'objects/pack']) await mkdir(join(dir, name), { recursive: true });
  await writePlainConfig(join(dir, 'config'), settings);
  // Loose refs come first: git packs a ref before it removes the loose one.
  for (const name of ['refs', 'packed-refs', 'reftable', 'shallow'])
    await copyRegular(join(common, name), join(dir, name));
  const head = await textOf(join(own, 'HEAD'));
  const isHead = /^(ref: refs\/.+|[0-9a-f]{40,64})$/.test(head);
  await writeFile(join(dir, 'HEAD'), `${isHead ? head : 'ref: refs/none'}\n`);

  const objects = join(common, 'objects');
  const packs = await linkObjects(objects, join(dir, 'objects'));
  return {
    ...(await readRefs(dir)),
    dir,
    original,
    hasReftable: hasReftable(settings),
    isPartial: packs.some((name) => name.endsWith('.promisor')),
    borrows: entryAt(join(objects, 'info/alternates')) !== undefined,
  };
}

/** Gives the names of the files in `pack`. */
async function linkObjects(from: string, to: string): Promise<string[]> {
  if (!entryAt(from)?.isDirectory()) return [];
  let packs: string[] = [];
  for (const folder of await readdir(from, { withFileTypes: true })) {
    const { name } = folder;
    if (!folder.isDirectory() || !/^([0-9a-f]{2}|pack)$/.test(name)) continue;
    const entries = await readdir(join(from, name), { withFileTypes: true });
    const files = entries.filter((entry) => entry.isFile()).map((entry) => entry.name);
    if (name === 'pack') packs = files;
    else if (files.length === entries.length) {
      await symlink(join(from, name), join(to, name));
      continue;
    }
    await mkdir(join(to, name), { recursive: true });
    for (const file of files) await symlink(join(from, name, file), join(to, name, file));
  }
  return packs;
}
