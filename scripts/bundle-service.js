// A service is two scripts, one for each of its threads, in the form that src/platform/bundle.ts loads and caches.
import { createHash } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { APP, COMMON, MAIN, ownSource, withoutLocales } from './bundle-command.js';
import { cache, replaceFile, root } from './checkout.js';
import { writeLicences } from './licences.js';

const THREAD = 'node_modules/@temporalio/worker/lib/workflow/workflow-worker-thread.js';
const THREAD_STARTER = `import { loadBundle } from '../src/platform/bundle.js';
loadBundle(new URL('workflow-thread.js', import.meta.url));
`;

/** The imports that Node makes itself: of packages that are large and seldom needed, and of the user's modules. */
const LEFT_TO_NODE =
  /(?<![.\w])import\((?='(@ai-sdk\/(amazon-bedrock|google-vertex)|@aws-sdk\/|@temporalio\/testing)|[^'\s])/g;
/** Modules that find files beside them, by who imports them, with the chain of packages that leads there. */
const ON_DISK = [
  { name: /^pg$/, importer: /./, chain: [] },
  { name: /^source-map$/, importer: /@temporalio\/worker\//, chain: ['@temporalio/worker'] },
  {
    name: /^\.\/common$/,
    importer: /@temporalio\/core-bridge\/index\.js$/,
    chain: ['@temporalio/worker', '@temporalio/core-bridge'],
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

/** Bundles the service with Temporal's SDK and the usual providers, and gives the files. */
export async function bundleService() {
  const scripts = await Promise.all([bundle('service.js', MAIN), bundle('workflow-thread.js', THREAD)]);
  const starter = join(APP, 'start-thread.js');
  replaceFile(starter, THREAD_STARTER);
  rmSync(join(cache, 'compiled'), { recursive: true, force: true, maxRetries: 3 });
  return [...scripts, starter];
}

async function bundle(name, entry) {
  const { build } = await import('esbuild');
  const { outputFiles, metafile } = await build({
    ...COMMON,
    entryPoints: [entry],
    plugins: [{ name: 'belay', setup }],
    format: 'cjs',
    // Cached code cannot use `import()`, so the loader lends its own as `__import`.
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': '__url' },
  });
  const code = `(function (module, exports, require, __import, __url) {'use strict';${ascii(outputFiles[0].text)}})\n`;
  const path = join(APP, name);
  replaceFile(path, `// ${createHash('sha256').update(code).digest('hex')}\n${code}`);
  writeLicences(path, Object.keys(metafile.inputs), root);
  return path;
}

/** esbuild escapes all but patterns. One wide character would double the script's size in memory. */
function ascii(code) {
  return code.replace(/[\u0080-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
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
      .replace(LEFT_TO_NODE, '__import('),
  }));
  withoutLocales(onLoad);
}
