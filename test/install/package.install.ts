import { existsSync, readFileSync, rmSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { commitCheckout, filesUnder, hashesOf, packagesLoadedBy } from './packed.js';
import { CHECKOUT, INSTALL_TIMEOUT_MS, makeProject, npm, type Project } from './project.js';
import { testUsable } from './usable.js';

let project: Project;
let files: string[];
let hashes: Record<string, string>;
const read = (path: string) => readFileSync(join(project.installed, path), 'utf8');

beforeAll(async () => {
  project = await makeProject();
  const [packed] = JSON.parse(await npm(['pack', '--json', '--pack-destination', project.dir], CHECKOUT));
  files = packed.files.map(({ path }: { path: string }) => path);
  await project.install(`./${packed.filename}`);
  hashes = hashesOf(project.installed);
}, INSTALL_TIMEOUT_MS);
afterAll(() => project.stop());

describe('the tarball', () => {
  test('holds built code, schemas and notices, and no tests or sources', () => {
    const expected = [
      /^(LICENSE|README\.md|package\.json|schemas\/[\w.-]+\.json)$/,
      /^dist\/(build-id|workflow-bundle\.js(\.LICENSES\.txt)?|(app|console)\/[\w.-]+)$/,
      /^dist\/src\/(index\.d\.ts|[\w/-]+\.(js|sh|js\.LICENSES\.txt))$/,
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

  test('depends on each package that its code loads, and on no other', async () => {
    // A WebSocket server uses these two if they are there.
    const optional = ['bufferutil', 'utf-8-validate'];
    const { dependencies } = JSON.parse(read('package.json'));
    expect(await packagesLoadedBy(project.installed, files)).toEqual(
      [...Object.keys(dependencies), ...optional].sort(),
    );
  });

  test('has each shell script, and each module that a thread or a process loads by its path', () => {
    const sources = filesUnder(join(CHECKOUT, 'src'));
    const threaded = sources.filter((path) =>
      /= threaded\(/.test(readFileSync(join(CHECKOUT, 'src', path), 'utf8')),
    );
    expect(threaded).toContain('tools/calc.ts');
    const wanted = [
      ...[...threaded, ...sources.filter((path) => path.endsWith('.sh'))],
      ...['platform/thread.ts', 'worker/outside/host.ts', 'tools/math.ts'],
      ...['command/launcher', 'command/redactor', 'network/proxy', 'network/bridge'].map(
        (name) => `workspace/${name}.ts`,
      ),
    ].map((path) => `dist/src/${path.replace(/\.ts$/, '.js')}`);
    expect(wanted.filter((path) => !files.includes(path))).toEqual([]);
  });

  test('leaves out the modules that only the bundles need', () => {
    expect(files).not.toContain('dist/src/api/server.js');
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

// This comes last, and replaces the tarball's package. The same files need not pass the same tests again.
test(
  'a git URL installs the same files as the tarball',
  async () => {
    await project.belay(['stop']);
    rmSync(project.installed, { recursive: true });
    await project.install(commitCheckout(`${project.dir}.git`));
    expect(readFileSync(join(project.dir, 'package.json'), 'utf8')).toContain('git+file:');
    expect(hashesOf(project.installed)).toEqual(hashes);
    expect(await project.belay(['validate', 'tour.yaml'])).toMatchObject({ code: 0, stderr: '' });
  },
  INSTALL_TIMEOUT_MS,
);
