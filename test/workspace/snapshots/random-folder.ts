// Random edits of a real folder. Each line that is written has a mark of its own, such as <u12> for the user's
// and <r13> for the run's, so that a check can follow it without knowing how files are merged.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { pathOnDisk } from '../../../src/workspace/snapshots/change.js';
import { type Entry, readTree, type Tree, writeTree } from './carry-rig.js';

/** Some are each other's parents, so that files and folders take each other's places. */
const PATHS = [
  ...['a', 'b.txt', 'c.txt', 'a/x', 'src', 'src/x', 'src/y.txt', 'src/deep/x', 'src/deep'],
  ...['nested/x', 'nested/lib/x', '-n', ' sp ace ', 'new\nline', 'q"\\*[a]', ':(top)x', '\xc3\xa9/x'],
  // Other systems take only names in UTF-8.
  ...(process.platform === 'linux' ? ['\xff\xfe'] : []),
  ...['x.log', 'src/y.log', 'build/x'],
];
const IGNORE_RULES = ['*.log', 'build/'];

export const mayBeIgnored = (path: string) => /\.log$|^build\//.test(path);
export const isLink = (entry: Entry) => typeof entry === 'object' && 'link' in entry;
export const isInGit = (path: string) => /(^|\/)\.git(\/|$)/.test(path);
export const areNested = (one: string, other: string) =>
  one.startsWith(`${other}/`) || other.startsWith(`${one}/`);

export function contentOf(entry?: Entry): string {
  return typeof entry === 'string' ? entry : (entry?.['text'] ?? entry?.['link'] ?? '');
}

export function filesIn(folder: string): Tree {
  return Object.fromEntries(
    Object.entries(readTree(folder)).filter(([path, entry]) => !isInGit(path) && !entry['empty']),
  );
}

/** `outside` is where links lead. */
export function randomEditor(seed: number, outside: string) {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  let marks = 0;
  function below(limit: number) {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 4) % limit;
  }
  const pick = (list) => list[below(list.length)];
  const mark = (who: string) => `<${who}${marks++}>`;

  function newEntry(who: string): Entry {
    const kind = below(10);
    if (kind === 0) {
      const target = join(outside, mark(who));
      writeTree(target, { x: 'outside' });
      return { link: target };
    }
    const end = pick(['\n', '\r\n']);
    const body = Array.from({ length: pick([0, 1, 12, 20, 20, 20]) }, () => mark(who)).join(end);
    const text = (kind === 1 ? '\0\xff' : '') + body + pick([end, end, '']);
    return { text, bits: pick([0o644, 0o644, 0o644, 0o755, 0o600]) };
  }

  /** Whatever is in the way goes, except a nested repository. */
  function put(folder: string, path: string, entry: Entry) {
    for (let parent = dirname(path); parent !== '.'; parent = dirname(parent))
      if (filesIn(folder)[parent] !== undefined) fs.rmSync(pathOnDisk(folder, parent));
    fs.rmSync(pathOnDisk(folder, path), { recursive: true, force: true });
    writeTree(folder, { [path]: entry });
  }

  function editLine(folder: string, path: string, who: string) {
    const text = fs.readFileSync(pathOnDisk(folder, path), 'latin1');
    const lines = text.split(/(?<=\n)/);
    const line = mark(who) + (text.includes('\r') ? '\r\n' : '\n');
    lines.splice(below(lines.length), below(2), ...(below(4) ? [line] : []));
    fs.writeFileSync(pathOnDisk(folder, path), lines.join(''), 'latin1');
  }

  function editIgnoreRules(folder: string, who: string) {
    const rules = IGNORE_RULES.filter(() => below(2));
    put(folder, '.gitignore', [`# ${mark(who)}`, ...rules, ''].join('\n'));
  }

  function editOnce(folder: string, who: string) {
    const files = filesIn(folder);
    const existing = PATHS.filter((path) => files[path] !== undefined);
    const regular = existing.filter((path) => !isLink(files[path]));
    const kind = below(20);
    if (kind < 3 || regular.length === 0) return put(folder, pick(PATHS), newEntry(who));
    if (kind < 5) return fs.rmSync(pathOnDisk(folder, pick(existing)));
    if (kind < 7) return editIgnoreRules(folder, who);
    if (kind < 8) {
      const path = pick(existing);
      fs.rmSync(pathOnDisk(folder, path));
      return put(folder, pick(PATHS), files[path]);
    }
    // Both sides favour the same few files, so that their edits meet.
    const path = pick(below(2) ? regular : regular.slice(0, 3));
    if (kind < 10) {
      const { mode } = fs.statSync(pathOnDisk(folder, path));
      return fs.chmodSync(
        pathOnDisk(folder, path),
        mode & 0o100 ? mode & 0o666 : mode | ((mode & 0o444) >> 2),
      );
    }
    editLine(folder, path, who);
  }

  function edit(folder: string, who: 'u' | 'r', most: number) {
    for (let left = 1 + below(most); left > 0; left--) editOnce(folder, who);
  }

  /** A plain folder or a repository with staged and unstaged work, with a repository inside it. */
  function fill(folder: string) {
    const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };
    const git = (...args) => execFileSync('git', args, { cwd: folder, env, stdio: 'pipe' });
    for (const path of PATHS.filter(() => below(4))) put(folder, path, newEntry('u'));
    put(folder, '.gitattributes', '* text=auto\n');
    editIgnoreRules(folder, 'u');
    if (below(4)) {
      git('init', '--template=');
      git('add', '--all');
      git('-c', 'user.name=U', '-c', 'user.email=u@example.org', '-c', 'maintenance.auto=0', 'commit', '-mU');
      edit(folder, 'u', 4);
      git('add', '--all');
    }
    git('init', '--template=', 'nested');
    edit(folder, 'u', 4);
  }

  return { fill, edit };
}
