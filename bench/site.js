import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { copyBuild, loadBuilt } from '../scripts/copy-build.js';

/** A scratch folder with its own copy of the build, which a rebuild cannot disturb. */
export async function makeSite(name, givenDist) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'belay-bench-')));
  const app = join(root, 'app');
  await copyBuild(app, givenDist);

  const built = (path) => join(app, 'dist', path);
  const endings = [];
  let tidying = Promise.resolve();
  async function endAll() {
    while (endings.length > 0) await Promise.resolve().then(endings.pop()).catch(console.error);
  }
  const tidy = () => (tidying = tidying.then(endAll));
  return {
    name,
    app,
    built,
    belay: built('src/cli/main.js'),
    load: loadBuilt,
    folder: (prefix) => mkdtempSync(join(root, `${prefix}-`)),
    /** `end` runs when the row is over or interrupted, last first. */
    defer: (end) => void endings.push(end),
    tidy,
    remove: () => tidy().then(() => rmSync(root, { recursive: true, force: true, maxRetries: 5 })),
  };
}
