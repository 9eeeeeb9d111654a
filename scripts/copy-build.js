import { cpSync, mkdirSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { dist, exclusively, root } from './checkout.js';
import { build } from './compile.js';

/** Makes `app` a Belay that a rebuild cannot disturb: a copy of a fresh build, or of `givenDist` with the packages beside it. */
export async function copyBuild(app, givenDist) {
  mkdirSync(app, { recursive: true });
  const copy = (from) =>
    cpSync(from, join(app, 'dist'), { recursive: true, filter: (path) => basename(path) !== '.cache' });
  await build();
  if (givenDist) copy(givenDist);
  else await exclusively('build', () => copy(dist));
  const checkout = givenDist ? dirname(givenDist) : root;
  cpSync(join(checkout, 'package.json'), join(app, 'package.json'));
  symlinkSync(join(checkout, 'node_modules'), join(app, 'node_modules'));
}

/** A module of this checkout's build. A copy may be of another version, whose modules lie elsewhere. */
export function loadBuilt(path) {
  return import(pathToFileURL(join(dist, path)).href);
}
