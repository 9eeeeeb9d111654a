import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import { APP, bundleApp, BUNDLED, inlineMath } from './bundle-app.js';
import { bundleConsole, CONSOLE_FILES, CONSOLE_SOURCE } from './bundle-console.js';
import { cache, dist, exclusively, filesUnder, readText, replaceFile, root, say } from './checkout.js';
import { DECLARATIONS, writeDeclarations } from './declarations.js';
import { writeLicences } from './licences.js';
import { leaveOutBundled, LEFT_OUT } from './packed-modules.js';

const FOLDERS = ['src', 'workflows', 'activities'];
const RECIPE = ['package-lock.json', 'tsconfig.json', 'scripts/compile.js'].map((path) => join(root, path));
const HELPERS = ['bundle-app', 'bundle-console', 'declarations', 'licences', 'packed-modules'];
const BUILD_ID = join(dist, 'build-id');
const BUNDLE = join(dist, 'workflow-bundle.js');

/** Brings dist/ up to date. Types are not checked here: `npm run typecheck` does that. */
export async function build() {
  if (survey().fresh) return;
  await exclusively('build', async () => {
    const { fresh, id, sources, outputs } = survey();
    if (fresh) return;
    say('Building…');
    // An interrupted build must not pass for the one before it.
    rmSync(join(cache, 'complete'), { force: true });
    for (const path of sources.filter(isAsset)) replaceFile(inDist(path), readFileSync(path, 'utf8'));
    await transpile(sources.filter(isTranspiled));
    writeDeclarations();
    const [app] = await Promise.all([bundleApp(), bundleConsole(), inlineMath()]);
    const wanted = new Set([...outputs, DECLARATIONS, ...app]);
    for (const path of [APP, ...FOLDERS.map((folder) => join(dist, folder))].flatMap(filesUnder)) {
      if (!wanted.has(path.replace(/\.LICENSES\.txt$/, ''))) rmSync(path);
    }
    await Promise.all([leaveOutBundled(), bundleWorkflows()]);
    replaceFile(BUILD_ID, `${id}\n`);
    replaceFile(join(cache, 'complete'), id);
  });
}

function survey() {
  const sources = FOLDERS.flatMap((folder) => filesUnder(join(root, folder))).filter(
    (path) => !path.startsWith(CONSOLE_SOURCE + sep) && /\.(sh|[jt]s)$/.test(path),
  );
  const outputs = sources.filter((path) => !path.endsWith('.d.ts')).map(inDist);
  const id = hashOf([
    ...RECIPE,
    ...HELPERS.map((name) => join(root, `scripts/${name}.js`)),
    ...sources,
    ...filesUnder(CONSOLE_SOURCE),
  ]);
  const fresh =
    readText(join(cache, 'complete')) === id &&
    [BUILD_ID, BUNDLE, DECLARATIONS, LEFT_OUT, join(APP, 'service.js'), ...CONSOLE_FILES, ...outputs].every(
      existsSync,
    );
  return { fresh, id, sources, outputs };
}

function isAsset(path) {
  return path.endsWith('.sh') || path.endsWith('.generated.js');
}

function isTranspiled(path) {
  return !isAsset(path) && !path.endsWith('.d.ts') && !BUNDLED.includes(path);
}

function inDist(source) {
  return join(dist, relative(root, source)).replace(/\.ts$/, '.js');
}

function hashOf(paths) {
  const hash = createHash('sha256');
  for (const path of paths) hash.update(`${relative(root, path)}\0${readText(path)}\0`);
  return hash.digest('hex').slice(0, 16);
}

async function transpile(sources) {
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: sources,
    outbase: root,
    outdir: dist,
    target: 'es2023',
    write: false,
  });
  for (const { path, text } of outputFiles) replaceFile(path, text);
}

async function bundleWorkflows() {
  const stamp = join(cache, 'bundle-inputs');
  const code = ['workflows', 'src/core'].flatMap((folder) => filesUnder(join(dist, folder)));
  const inputs = hashOf([...RECIPE, ...code.filter((path) => path.endsWith('.js'))]);
  if (readText(stamp) === inputs && existsSync(BUNDLE)) return;
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const bundle = await bundleWorkflowCode({
    workflowsPath: join(dist, 'workflows/index.js'),
    workflowInterceptorModules: [join(dist, 'workflows/interceptors.js')],
    // Otherwise each workflow would evaluate every module again, and keep a copy. So no module may hold a run's state.
    preloadModules: ['index.js', 'interceptors.js'].map((name) => join(dist, 'workflows', name)),
    logger: new DefaultLogger('ERROR', ({ message }) => say(message)),
    webpackConfigHook: (config) => ({ ...config, context: root }),
  });
  const { code: portable, sources } = withoutBuildPath(bundle.code);
  replaceFile(BUNDLE, portable);
  writeLicences(BUNDLE, sources, root);
  replaceFile(stamp, inputs);
}

/** The worker needs the inline source map, which names every source by its absolute path. */
function withoutBuildPath(code) {
  const start = code.lastIndexOf('base64,') + 'base64,'.length;
  const map = JSON.parse(Buffer.from(code.slice(start), 'base64').toString());
  const sources = map.sources.map((source) => source.replace(root + sep, ''));
  const portable = JSON.stringify({ ...map, sources, sourcesContent: undefined });
  return { code: code.slice(0, start) + Buffer.from(portable).toString('base64'), sources };
}
