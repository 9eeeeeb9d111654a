import { existsSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { build } from 'esbuild';
import { CHECKOUT, INSTALL_TIMEOUT_MS, makeProject, npm, type Project } from './project.js';
import { testUsable } from './usable.js';

let project: Project;
let files: string[];
const read = (path: string) => readFileSync(join(project.installed, path), 'utf8');

beforeAll(async () => {
  project = await makeProject();
  const [packed] = JSON.parse(await npm(['pack', '--json', '--pack-destination', project.dir], CHECKOUT));
  files = packed.files.map(({ path }: { path: string }) => path);
  await project.install(`./${packed.filename}`);
}, INSTALL_TIMEOUT_MS);
afterAll(() => project.stop());

describe('the tarball', () => {
  test('holds built code, schemas and notices, and no tests or sources', () => {
    const expected = [
      /^(LICENSE|README\.md|package\.json|schemas\/[\w.-]+\.json)$/,
      /^dist\/(build-id|workflow-bundle\.js(\.LICENSES\.txt)?|(app|console)\/[\w.-]+)$/,
      /^dist\/(src|workflows|activities)\/[\w/-]+\.(js|d\.ts|sh|js\.LICENSES\.txt)$/,
      /^dist\/workflows\/v1\/frozen\.generated\.js$/,
    ];
    expect(files.filter((path) => !expected.some((pattern) => pattern.test(path)))).toEqual([]);
    expect(files).toEqual(expect.arrayContaining(['LICENSE', 'schemas/flow.schema.json']));
  });

  test.each([
    ['dist/workflow-bundle.js', '@temporalio/workflow'],
    ['dist/console/console.js', 'react'],
    ['dist/src/tools/math.js', 'mathjs'],
    ['dist/app/service.js', 'zod'],
  ])('has the licences of what %s bundles', (bundle, library) => {
    expect(read(`${bundle}.LICENSES.txt`)).toMatch(new RegExp(`^${library} \\d`, 'm'));
  });

  test('does not name the folder that it was built in, even in the source map', () => {
    expect(files.filter((path) => read(path).includes(`${CHECKOUT}/`))).toEqual([]);
    const bundle = read('dist/workflow-bundle.js');
    const map = Buffer.from(bundle.slice(bundle.lastIndexOf('base64,') + 'base64,'.length), 'base64');
    expect(JSON.parse(map.toString()).sources.filter(isAbsolute)).toEqual([]);
    expect(map.includes(`${CHECKOUT}/`)).toBe(false);
  });

  test('lists each package that its code imports, and no stray one', async () => {
    const { metafile } = await build({
      absWorkingDir: project.installed,
      entryPoints: files.filter((path) => /^dist\/(src|workflows|activities)\/.*\.js$/.test(path)),
      bundle: true,
      external: ['*'],
      format: 'esm',
      metafile: true,
      outdir: 'unwritten',
      write: false,
      logLevel: 'silent',
    });
    const imported = Object.values(metafile.outputs)
      .flatMap(({ imports }) => imports.map(({ path }) => path))
      .filter((path) => !path.startsWith('.') && !isBuiltin(path))
      .map((path) => path.split('/', path.startsWith('@') ? 2 : 1).join('/'));
    // The first holds Fastify's copy at a version that supports Node 20. The build inlines the second.
    const unimported = ['light-my-request', 'mathjs'];
    const { dependencies } = JSON.parse(read('package.json'));
    expect([...new Set([...imported, ...unimported])].sort()).toEqual(Object.keys(dependencies).sort());
  });
});

describe('Belay installed from the tarball', () => testUsable(() => project));

test('on Node 24, a background service runs a command once it is approved', async () => {
  const node = process.env.BELAY_NODE_24;
  if (!node || !isAbsolute(node) || !existsSync(node)) {
    throw new Error(
      "Set BELAY_NODE_24 to the absolute path of Node 24's program, such as /opt/node24/bin/node.",
    );
  }
  const env = { PATH: dirname(node) + delimiter + process.env.PATH, BELAY_HOME: `${project.home}-24` };
  const belay = (...args: string[]) => project.belay(args, env);
  const written = join(project.dir, 'approved.txt');
  try {
    expect(await belay('run', 'gated.yaml', '--id', 'gated')).toMatchObject({ code: 3 });
    expect(existsSync(written)).toBe(false);
    expect(await belay('approve', 'gated')).toMatchObject({ code: 0 });
    expect(await belay('follow', 'gated')).toMatchObject({ code: 0 });
    expect(readFileSync(written, 'utf8')).toMatch(/^v24\.\d+\.\d+\n$/);
  } finally {
    await belay('stop');
  }
});
