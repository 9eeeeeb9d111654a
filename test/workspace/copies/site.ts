import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { makeCopy } from '../../../src/workspace/copies/copy.js';
import { removeTree } from '../../../src/workspace/copies/tree.js';
import { Repository } from '../../../src/workspace/snapshots/repository.js';
import { takeSnapshot } from '../../../src/workspace/snapshots/snapshot.js';
import { eventually } from '../../support/eventually.js';

const SETTINGS = {
  'user.name': 'Ada',
  'user.email': 'ada@example.com',
  'init.defaultBranch': 'main',
  'protocol.file.allow': 'always',
  'uploadpack.allowFilter': 'true',
};
const env = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_COUNT: String(Object.keys(SETTINGS).length),
  ...Object.fromEntries(
    Object.entries(SETTINGS).flatMap(([key, value], at) => [
      [`GIT_CONFIG_KEY_${at}`, key],
      [`GIT_CONFIG_VALUE_${at}`, value],
    ]),
  ),
};

/** `save NAME` commits a file, and `repo DIR` makes a repository with one commit. */
const FUNCTIONS = `
  save() { echo "$1" >> "$1"; git add "$1"; git commit -qm "$1"; }
  repo() { git init -q --template= "$1"; (cd "$1"; save first); }
`;

export function sh(cwd: string, script: string) {
  return execFileSync('sh', ['-ec', FUNCTIONS + script], {
    cwd,
    env,
    encoding: 'utf8',
    stdio: 'pipe',
  }).trimEnd();
}

/** Every entry below a folder, with its mode and content. */
export function contents(folder: string, prefix = ''): Record<string, string> {
  const found = {};
  for (const name of readdirSync(join(folder, prefix))) {
    const [path, file] = [join(prefix, name), join(folder, prefix, name)];
    const entry = lstatSync(file);
    const bytes = entry.isFile() ? readFileSync(file) : entry.isSymbolicLink() ? readlinkSync(file) : '';
    found[path] = `${entry.mode.toString(8)} ${createHash('sha1').update(bytes).digest('hex')}`;
    if (entry.isDirectory()) Object.assign(found, contents(folder, path));
  }
  return found;
}

/** Waits until a draft of the copy has these files. */
export function drafted(target: string, ...names: string[]) {
  const parent = dirname(target);
  const hasAll = (draft) => names.every((name) => existsSync(join(parent, draft, 'tree', name)));
  return eventually('the draft', () => existsSync(parent) && readdirSync(parent).some(hasAll));
}

const tops: string[] = [];
afterEach(() => Promise.all(tops.splice(0).map(removeTree)));

/** Runs `script` in an empty folder, where it is to make the user's folder, `user`. */
export async function site(script: string) {
  const top = realpathSync(mkdtempSync(join(tmpdir(), 'belay-copies-')));
  tops.push(top);
  const world = join(top, 'world');
  mkdirSync(world);
  sh(world, script);
  const user = join(world, 'user');
  const repo = await Repository.open(join(top, 'snapshots'));
  const snapshot = (folder = user, exclude: string[] = []) =>
    repo.locked(() => takeSnapshot(repo, folder, { exclude }));
  let count = 0;
  const place = () => join(top, `copy-${++count}`, 'files');
  async function copy(source = user, at?: string) {
    const target = place();
    await makeCopy(repo, { source, target, at: at ?? (await snapshot(source)), exclude: [] });
    return target;
  }
  return { top, world, user, repo, snapshot, place, copy };
}
