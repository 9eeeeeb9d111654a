// The scripts in dist/app hold all of Belay. The package needs a module of dist/src only if Node loads it from there.
import { dirname, join, relative, resolve } from 'node:path';
import { dist, filesUnder, readText, replaceFile } from './checkout.js';

const MODULES = join(dist, 'src');
export const LEFT_OUT = join(MODULES, '.npmignore');
/** The library, the command, and the module that bundle-app.js has the scripts import. */
const ENTRIES = ['index.js', 'cli/main.js', 'tools/math.js'].map((path) => join(MODULES, path));
/** A script's name in quotes, with no folder. An import has one. */
const NAME = /(?<=["'])[\w-]+\.js(?=["'])/g;

/** Tells npm to leave out each module that nothing loaded by its path leads to. */
export async function leaveOutBundled() {
  const { build } = await import('esbuild');
  const modules = filesUnder(MODULES).filter((path) => path.endsWith('.js'));
  const { metafile } = await build({
    absWorkingDir: MODULES,
    entryPoints: [...ENTRIES, ...modules.flatMap(loadedBy).filter((path) => modules.includes(path))],
    bundle: true,
    splitting: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    metafile: true,
    outdir: 'unwritten',
    write: false,
  });
  const unused = modules.map((path) => relative(MODULES, path)).filter((path) => !(path in metafile.inputs));
  replaceFile(LEFT_OUT, unused.map((path) => `/${path}\n`).join(''));
}

/** A module that knows its own place may name scripts beside it, or have a thread import it. */
function loadedBy(module) {
  const code = readText(module);
  if (!code.includes('import.meta.url')) return [];
  const named = (code.match(NAME) ?? []).map((name) => resolve(dirname(module), name));
  const beside = named.filter((path) => path !== module);
  return /\bthreaded\(/.test(code) ? [module, ...beside] : beside;
}
