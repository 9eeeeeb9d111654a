// Node finds, opens and compiles modules one by one, and a service has 1,700. That costs more than all else in a start.
// So the command is one script, and a service one for each of its threads, which src/platform/bundle.ts loads and caches.
import { createHash } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { cache, dist, replaceFile, root } from './checkout.js';
import { writeLicences } from './licences.js';

export const APP = join(dist, 'app');
const MAIN = 'src/cli/main.ts';
const MATH = 'src/tools/math.ts';
/** The sources whose files in dist/ are written here. */
export const BUNDLED = [MAIN, MATH].map((path) => join(root, path));

/**
 * The service's script has every command, so a word that only looks like one of these three does no harm.
 * V8 would let a heap grow to four times what is live before it collects. Cached code is valid only under
 * the flags that it was made with, so this one is set before any is loaded.
 */
const CHOOSER = `#!/usr/bin/env node
import { loadBundle } from '../platform/bundle.js';
const words = process.argv.slice(2);
const isService = words.some((word) => ['serve', 'api', 'worker'].includes(word));
if (isService) process.getBuiltinModule('node:v8').setFlagsFromString('--heap-growing-percent=50');
const { main } = isService
  ? loadBundle(new URL('../../app/service.js', import.meta.url))
  : loadBundle(new URL('../../app/command.js', import.meta.url), { use: words[0] ?? '' });
await main();
`;
/**
 * The SDK downloads Temporal's CLI by starting a runtime, and allows only one, which the worker sets up otherwise.
 * So the download has its own instance of the script, and an installed Belay needs no second SDK, with webpack.
 */
const SERVICE = `export { main } from './${MAIN}';
export const testing = () => import('./node_modules/@temporalio/testing/lib/testing-workflow-environment.js');`;
const AFRESH =
  'const __afresh = (fresh = {}) => (__script(fresh, {}, require, __import, __url), fresh.exports);';
const THREAD = 'node_modules/@temporalio/worker/lib/workflow/workflow-worker-thread.js';
const THREAD_STARTER = `import { loadBundle } from '../src/platform/bundle.js';
loadBundle(new URL('workflow-thread.js', import.meta.url));
`;

/** The imports that Node makes itself: of packages that are large and seldom needed, and of the user's modules. */
const LEFT_TO_NODE =
  /(?<![.\w])import\((?='(@ai-sdk\/(amazon-bedrock|google-vertex)|@aws-sdk\/|@modelcontextprotocol\/server|node-sqlite3-wasm)|[^'\s])/g;
/** Large packages that few commands need. Those load them from node_modules. */
const NOT_IN_COMMAND =
  /^(@temporalio\/(client|common)|@modelcontextprotocol\/client|@pydantic\/genai-prices|undici)$/;
/** Modules that find files beside them, by who imports them, with the chain of packages that leads there. */
const ON_DISK = [
  { name: /^pg$/, importer: /./, chain: [] },
  { name: /^source-map$/, importer: /@temporalio\/worker\//, chain: [] },
  {
    name: /^\.\/common$/,
    importer: /@temporalio\/core-bridge\/index\.js$/,
    chain: ['@temporalio/core-bridge'],
  },
];
/** What changes in the SDK's worker, by file. The interceptor's path serves only to bundle workflows. */
const SDK_PATHS = {
  'workflow/threaded-vm.js': [
    "require.resolve('./workflow-worker-thread')",
    "new URL('start-thread.js', __url)",
  ],
  'worker.js': ["require.resolve('./workflow-log-interceptor')", "'workflow-log-interceptor'"],
};

/** Bundles the command, and the service with Temporal's SDK and the usual providers. Gives the files. */
export async function bundleApp() {
  const scripts = await Promise.all([
    bundle('command.js', { entryPoints: [MAIN] }, [leaveOutService]),
    bundle('service.js', { stdin: { contents: SERVICE, resolveDir: root } }),
    bundle('workflow-thread.js', { entryPoints: [THREAD] }),
  ]);
  const starter = join(APP, 'start-thread.js');
  replaceFile(starter, THREAD_STARTER);
  replaceFile(join(dist, 'src/cli/main.js'), CHOOSER);
  rmSync(join(cache, 'compiled'), { recursive: true, force: true, maxRetries: 3 });
  return [...scripts, starter];
}

async function bundle(name, entry, setups = []) {
  const { build } = await import('esbuild');
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    ...entry,
    plugins: [...setups, setup].map((each) => ({ name: each.name, setup: each })),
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
    format: 'cjs',
    // Cached code cannot use `import()`, so the loader lends its own as `__import`.
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': '__url' },
  });
  const code = `(function __script(module, exports, require, __import, __url) {'use strict';${AFRESH}${ascii(outputFiles[0].text)}})\n`;
  const path = join(APP, name);
  replaceFile(path, `// ${createHash('sha256').update(code).digest('hex')}\n${code}`);
  writeLicences(path, Object.keys(metafile.inputs), root);
  return path;
}

/** esbuild escapes all but patterns. One wide character would double the script's size in memory. */
function ascii(code) {
  return code.replace(/[\u0080-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function leaveOutService({ onResolve, onLoad }) {
  onResolve({ filter: NOT_IN_COMMAND }, () => ({ external: true }));
  onResolve({ filter: /^@ai-sdk\// }, () => ({ path: 'provider', namespace: 'left-out' }));
  onLoad({ filter: /./, namespace: 'left-out' }, () => ({
    contents: "throw new Error('Only a service calls models.');",
  }));
  onLoad({ filter: /src\/service\/wiring\/serve\.ts$/ }, () => ({ contents: 'export let serve;' }));
}

function setup({ onResolve, onLoad }) {
  for (const { name, importer, chain } of ON_DISK) {
    onResolve({ filter: name }, ({ path, importer: from }) =>
      importer.test(from) ? { path, namespace: 'on-disk', pluginData: chain } : undefined,
    );
  }
  onLoad({ filter: /./, namespace: 'on-disk' }, ({ path, pluginData: chain }) => ({
    contents: `const { createRequire } = require('node:module');
      const within = (outer, name) => createRequire(outer.resolve(name));
      module.exports = ${JSON.stringify(chain)}.reduce(within, createRequire(__url))('${path}');`,
  }));
  // The SDK's bundler would bring webpack, and its debugger is a program of its own.
  onLoad({ filter: /@temporalio\/worker\/lib\/(workflow\/bundler|debug-replayer\/index)\.js$/ }, () => ({
    contents: '',
  }));
  for (const [file, [before, after]] of Object.entries(SDK_PATHS)) {
    onLoad({ filter: new RegExp(`@temporalio/worker/lib/${file}$`) }, ({ path }) => {
      const source = readFileSync(path, 'utf8');
      if (!source.includes(before)) throw new Error(`${path} no longer has ${before}.`);
      return { contents: source.replace(before, after) };
    });
  }
  onLoad({ filter: /\.ts$/ }, ({ path }) => ({
    loader: 'ts',
    contents: ownSource(path)
      .replaceAll("import('./math.js')", "__import(new URL('../src/tools/math.js', __url).href)")
      .replaceAll("import('@temporalio/testing')", '__afresh().testing()')
      .replace(LEFT_TO_NODE, '__import('),
  }));
  // zod imports its own English. The other languages are half of its size.
  onLoad({ filter: /zod\/v4\/locales\/index\.js$/ }, () => ({ contents: 'export {};' }));
}

/** One of Belay's modules, changed so that it finds the files beside it from where it lies in dist/. */
function ownSource(path) {
  const url = `new URL('../${relative(root, path).replace(/ts$/, 'js')}', import.meta.url).href`;
  return readFileSync(path, 'utf8').replaceAll('import.meta.url', url);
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
