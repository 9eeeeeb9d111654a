// Node finds, opens and compiles modules one by one, and a service has 1,700. That costs more than all else in a start.
import { readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, relative } from 'node:path';
import { dist, replaceFile, root } from './checkout.js';
import { writeLicences } from './licences.js';

export const APP = join(dist, 'app');
export const MAIN = 'src/cli/main.ts';
const MATH = 'src/tools/math.ts';
/** The sources whose files in dist/ are written here. */
export const BUNDLED = [MAIN, MATH].map((path) => join(root, path));

/** These find their own files on the disk, or load native code. All are CommonJS. */
const INSTALLED = /^(@temporalio\/|pg$)/;
const REQUIRE = `import { createRequire as __createRequire } from 'node:module';
const require = __createRequire(import.meta.url);`;
const CHOOSER = `#!/usr/bin/env node
const isService = ['serve', 'api', 'worker'].includes(process.argv[2]);
const { main } = isService
  ? (await import('../platform/bundle.js')).loadBundle(new URL('../../app/service.js', import.meta.url))
  : await import('../../app/command.js');
await main();
`;

/** What the command's bundle and the service's have in common. */
export const COMMON = {
  absWorkingDir: root,
  bundle: true,
  platform: 'node',
  target: 'es2023',
  // Its default build hides its imports from a bundler.
  alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
  // Functions keep their names, for the sake of stack traces.
  minifyWhitespace: true,
  lineLimit: 200,
  legalComments: 'none',
  metafile: true,
  write: false,
};

/**
 * Bundles the `belay` command, and gives the files. A command that ends soon loads the few pieces
 * that it needs. A service loads a bundle of its own, so it goes on if a new build replaces that.
 */
export async function bundleCommand() {
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    ...COMMON,
    entryPoints: { command: MAIN },
    outdir: APP,
    plugins: [{ name: 'belay', setup }],
    banner: { js: REQUIRE },
    format: 'esm',
    splitting: true,
  });
  for (const { path, text } of outputFiles) replaceFile(path, text);
  replaceFile(join(dist, 'src/cli/main.js'), CHOOSER);
  return outputFiles.map(({ path }) => path);
}

function setup({ onResolve, onLoad }) {
  onResolve({ filter: /^[^.]/ }, ({ path, kind, importer, namespace }) => {
    if (isBuiltin(path)) return undefined;
    // A package that Belay loads only when it is needed, such as a provider's, would slow every start.
    if (namespace === 'installed' || (kind === 'dynamic-import' && isOwn(importer)))
      return { external: true };
    return INSTALLED.test(path) ? { path, namespace: 'installed' } : undefined;
  });
  // An `import` would move to the top of the bundle, and load the package for everybody.
  onLoad({ filter: /./, namespace: 'installed' }, ({ path }) => ({
    contents: `module.exports = require('${path}');`,
  }));
  onResolve({ filter: /^\.\/math\.js$/ }, ({ importer }) =>
    isOwn(importer) ? { path: '../src/tools/math.js', external: true } : undefined,
  );
  onLoad({ filter: /\.ts$/ }, ({ path }) => ({ loader: 'ts', contents: ownSource(path) }));
  withoutLocales(onLoad);
}

/** One of Belay's modules, changed so that it finds the files beside it from where it lies in dist/. */
export function ownSource(path) {
  const url = `new URL('../${relative(root, path).replace(/ts$/, 'js')}', import.meta.url).href`;
  return readFileSync(path, 'utf8').replaceAll('import.meta.url', url);
}

/** zod imports its own English. The other languages are half of its size. */
export function withoutLocales(onLoad) {
  onLoad({ filter: /zod\/v4\/locales\/index\.js$/ }, () => ({ contents: 'export {};' }));
}

function isOwn(path) {
  return !relative(root, path).includes('node_modules/');
}

/** Rewrites the module that loads mathjs with the library inside. */
export async function inlineMath() {
  const { build } = await import('esbuild');
  const output = join(dist, 'src/tools/math.js');
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: [MATH],
    bundle: true,
    format: 'esm',
    platform: 'neutral',
    mainFields: ['module', 'main'],
    metafile: true,
    minifySyntax: true,
    minifyWhitespace: true,
    target: 'es2023',
    write: false,
  });
  replaceFile(output, outputFiles[0].text);
  writeLicences(output, Object.keys(metafile.inputs), root);
}
