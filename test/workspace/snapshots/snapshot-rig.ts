import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { readRows } from '../../../src/workspace/snapshots/git.js';
import { Repository } from '../../../src/workspace/snapshots/repository.js';
import { changesBetween, readSnapshot, takeSnapshot } from '../../../src/workspace/snapshots/snapshot.js';

const made: string[] = [];
const environment = { ...process.env };

afterEach(() => {
  for (const name of ['HOME', 'PATH']) process.env[name] = environment[name];
  for (const dir of made.splice(0)) rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
});

export const COMMIT = 'git add -A; git commit -qm work';

/** A folder that `script` has filled, with a home and a Repository beside it. */
export async function makeRig(script = '') {
  const base = realpathSync(mkdtempSync(join(tmpdir(), 'belay-snapshots-')));
  made.push(base);
  const [folder, home] = [join(base, 'work'), join(base, 'home')];
  for (const dir of [folder, home]) mkdirSync(dir);
  process.env.HOME = home;
  delete process.env.XDG_CONFIG_HOME;
  delete process.env.GIT_CONFIG_GLOBAL;
  const settings = [
    'user.name=Ann',
    'user.email=ann@example.com',
    'init.defaultBranch=main',
    'protocol.file.allow=always',
  ];
  const prelude = `umask 022; git() { command git ${settings.map((each) => `-c ${each}`).join(' ')} "$@"; }`;
  const sh = (text: string, input?: Buffer) =>
    execFileSync('bash', ['-ec', `${prelude}\n${text}`], {
      cwd: folder,
      env: { PATH: environment.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: '1' },
      input,
      stdio: 'pipe',
    }).toString();
  sh(script);
  const repo = await Repository.open(join(base, 'repo'));
  const take = (exclude: string[] = [], at = folder) => takeSnapshot(repo, at, { exclude });
  const held = async (id: string) =>
    readRows(await repo.git(['ls-tree', '-r', '-z', '--name-only', (await readSnapshot(repo, id)).tree]));
  const leftOut = async (id: string) =>
    (await readSnapshot(repo, id)).leftOut.map(({ path, why }) => `${why} ${path}`);
  const changed = async (from: string, to: string) =>
    (await changesBetween(repo, from, to)).map(
      ({ path, before, after }) => `${before ? (after ? 'M' : 'D') : 'A'} ${path}`,
    );
  const content = async (id: string, path: string) =>
    (await repo.git(['cat-file', 'blob', `${(await readSnapshot(repo, id)).tree}:${path}`])).toString(
      'latin1',
    );
  return { base, folder, home, repo, sh, take, held, leftOut, changed, content };
}

let bundle: Promise<string> | undefined;

/** Runs `script` in another process, with `repo`, `folder` and `takeSnapshot` at hand. */
export async function inProcess(
  { repo, folder }: { repo: { dir: string }; folder: string },
  script: string,
  before = '',
) {
  bundle ??= build({
    stdin: {
      contents: `export * from './repository.js'; export * from './snapshot.js';`,
      resolveDir: join(import.meta.dirname, '../../../src/workspace/snapshots'),
    },
    bundle: true,
    write: false,
    platform: 'node',
    packages: 'external',
    format: 'iife',
    globalName: 'engine',
  }).then(({ outputFiles }) => outputFiles[0].text);
  const child = spawn(process.execPath, ['-'], { env: process.env, stdio: ['pipe', 'pipe', 'inherit'] });
  child.stdin.end(`${await bundle}
    const { Repository, takeSnapshot } = engine, folder = ${JSON.stringify(folder)};
    ${before}
    Repository.open(${JSON.stringify(repo.dir)}).then(async (repo) => { ${script} });`);
  return child;
}
