import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { CHECKOUT } from './project.js';

/** The files below a folder, as paths from there. */
export function filesUnder(folder: string): string[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)));
}

/** A hash of each file of an installed package, without the packages inside it. */
export function hashesOf(installed: string): Record<string, string> {
  const hash = (path: string) => {
    const text = readFileSync(join(installed, path), 'latin1');
    // The workflows' source map has columns that follow the length of the build folder's path.
    const code = path === 'dist/workflow-bundle.js' ? text.slice(0, text.lastIndexOf('base64,')) : text;
    return createHash('sha1').update(code).digest('hex');
  };
  const own = filesUnder(installed).filter((path) => !path.startsWith('node_modules/'));
  return Object.fromEntries(own.map((path) => [path, hash(path)]));
}

/** Commits the checkout as it is to a new repository, and gives its URL. */
export function commitCheckout(repository: string): string {
  execFileSync('git', ['init', '--quiet', '--bare', repository]);
  const settings = ['user.name=u', 'user.email=u@example.com', 'commit.gpgsign=false', 'core.compression=0'];
  const git = ['--git-dir', repository, '--work-tree', '.', ...settings.flatMap((each) => ['-c', each])];
  execFileSync('git', [...git, 'add', '--all'], { cwd: CHECKOUT });
  execFileSync('git', [...git, 'commit', '--quiet', '--no-verify', '--message', 'All'], { cwd: CHECKOUT });
  return `git+${pathToFileURL(repository).href}`;
}

/** The packages that these files of an installed Belay load. Fails if they import a module that is not there. */
export async function packagesLoadedBy(installed: string, files: string[]): Promise<string[]> {
  const { metafile } = await build({
    absWorkingDir: installed,
    entryPoints: files.filter((path) => /^dist\/src\/.*\.js$/.test(path)),
    bundle: true,
    splitting: true,
    packages: 'external',
    format: 'esm',
    metafile: true,
    outdir: 'unwritten',
    write: false,
    logLevel: 'silent',
  });
  const imported = Object.values(metafile.inputs)
    .flatMap(({ imports }) => imports)
    .flatMap(({ path, external }) => (external && path !== '<runtime>' ? [path] : []));
  const required = files
    .filter((path) => /^dist\/app\/.*\.js$/.test(path))
    .flatMap((path) => requiredBy(readFileSync(join(installed, path), 'utf8')));
  const names = [...imported, ...required]
    .filter((path) => !path.startsWith('.') && !isBuiltin(path))
    .map((path) => path.split('/', path.startsWith('@') ? 2 : 1).join('/'));
  return [...new Set(names)].sort();
}

/** Calls of `require`, of the loader's `import` and of a `createRequire`, but not those in the code that Ajv prints. */
const LOAD =
  /(?<!['`\w.])(?:require|__import|createRequire\(__url\)\))\("([^"]+)"\)|\["([^"]+)"\]\.reduce\(within/g;

function requiredBy(script: string): string[] {
  const unwrapped = script.replaceAll('\\\n', '').replaceAll('\n', '');
  return [...unwrapped.matchAll(LOAD)].map(([, called, first]) => called ?? first);
}
