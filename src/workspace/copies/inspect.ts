// Sees changes that snapshots do not: those of ignored files.
import { createHash } from 'node:crypto';
import { constants, type Dirent } from 'node:fs';
import { open, readdir, readlink } from 'node:fs/promises';
import { hasCode } from '../../platform/error-code.js';
import { globMatcher } from '../../platform/glob.js';
import { pacer } from '../../platform/threads.js';
import { pathOnDisk, pathText, type RawPath } from '../snapshots/change.js';
import type { Repository } from '../snapshots/repository.js';
import { readSnapshot } from '../snapshots/snapshot.js';
import { coveringPath } from './draft.js';
import { madeMark, readNotes } from './notes.js';
import { changedSince, isPresent } from './tree.js';

const CHUNK_BYTES = 256 * 1024;

/** What snapshots leave out, and was added, changed or removed since the copy was made. `snapshot` is its latest. */
export async function ignoredChanges(repo: Repository, copy: string, snapshot: string): Promise<RawPath[]> {
  const atFirst = (await readNotes(copy)).leftOut;
  const leftOut = new Set((await readSnapshot(repo, snapshot)).leftOut.map(({ path }) => path));
  const changed = leftOut.size === 0 ? [] : await changedSince(copy, madeMark(copy));
  const paths = new Set(changed.flatMap((path) => coveringPath(leftOut, path) ?? []));
  for (const path of atFirst)
    if (!(await isPresent(copy, path))) paths.add(coveringPath(leftOut, path) ?? path);
  return [...paths].sort();
}

interface Rule {
  isException: boolean;
  matches: (path: string) => boolean;
  /** Whether it can match something in this folder. */
  reaches: (folder: string) => boolean;
  /** Whether it leads through this path by name, and not by `**`. */
  passes: (folder: string) => boolean;
}

function ruleOf(line: string): Rule {
  const isException = line.startsWith('!');
  const bare = line.replace(/^!?(\.\/+)*/, '').replace(/\/+$/, '');
  const anchored =
    bare === '' || bare === '.' ? '**' : bare.includes('/') ? bare.replace(/^\/+/, '') : `**/${bare}`;
  const matcher = (glob: string): ((path: string) => boolean) =>
    // These would mean what they do in a regular expression, and folders such as `(auth)` are common.
    globMatcher(glob.replace(/(?<!\\)[()|]/g, '\\$&'), {
      nonegate: true,
      flags: 's',
    });
  // From `**` on, or from braces with a slash in them, the glob's parts no longer stand for one folder each.
  const parts = anchored.split('/');
  const loose = parts.findIndex((part) => /\*\*|\{[^}]*$/.test(part));
  const steps = parts.slice(0, loose < 0 ? -1 : loose).map((part) => matcher(part || '*'));
  const follows = (names: string[]): boolean => names.every((name, at) => steps[at]?.(name) ?? loose >= 0);
  return {
    isException,
    matches: matcher(anchored),
    reaches: (folder) => follows(folder.split('/')),
    passes: (folder) => folder.split('/').length <= steps.length && follows(folder.split('/')),
  };
}

/**
 * A hash for each file that the globs cover, of its content, kind and executable bit. As in `.gitignore`, a glob with
 * no slash matches at any depth, one that matches a folder covers what is in it, and the last that matches decides.
 */
export async function fingerprint(folder: string, globs: string[]): Promise<Record<RawPath, string>> {
  const rules = globs.filter((glob) => glob !== '' && glob !== '!').map(ruleOf);
  const prints: [RawPath, string][] = [];
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  const breathe = pacer();

  async function visit(prefix: RawPath, inherited: number): Promise<void> {
    const entries = await readdir(pathOnDisk(folder, prefix), { encoding: 'latin1', withFileTypes: true });
    for (const entry of entries.filter(({ name }) => name !== '.git')) {
      await breathe();
      const path = prefix + entry.name;
      const text = pathText(path);
      const last = rules.findLastIndex((rule, at) => at === inherited || rule.matches(text));
      const isCovered = rules[last]?.isException === false;
      const later = rules.slice(last + 1).filter(({ isException }) => !isException);
      try {
        if (entry.isDirectory()) {
          if (isCovered || later.some((rule) => rule.reaches(text))) await visit(`${path}/`, last);
        } else if (isCovered || (entry.isSymbolicLink() && later.some((rule) => rule.passes(text))))
          prints.push([path, await printOf(pathOnDisk(folder, path), entry, chunk)]);
      } catch (error) {
        if (hasCode(error, 'EACCES', 'EPERM', 'ELOOP', 'ENAMETOOLONG')) prints.push([path, 'unreadable']);
        else if (!hasCode(error, 'ENOENT', 'ENOTDIR')) throw error;
      }
    }
  }

  if (rules.length > 0) await visit('', -1);
  return Object.fromEntries(prints);
}

async function printOf(path: Buffer, entry: Dirent, chunk: Buffer): Promise<string> {
  const hash = createHash('sha256');
  if (entry.isSymbolicLink())
    return hash
      .update('link\0')
      .update(await readlink(path, 'buffer'))
      .digest('hex');
  if (!entry.isFile()) return 'special';
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    hash.update((await file.stat()).mode & 0o100 ? 'executable\0' : 'file\0');
    for (;;) {
      const { bytesRead } = await file.read(chunk);
      if (bytesRead === 0) return hash.digest('hex');
      hash.update(chunk.subarray(0, bytesRead));
    }
  } finally {
    await file.close();
  }
}
