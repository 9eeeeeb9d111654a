// What git would need a process for, done on loose objects: most calls change a few small files, and starting git
// costs more than that work does. Each function gives undefined where the work is better left to git.
import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { deflateSync, inflateSync } from 'node:zlib';
import { hasCode } from '../../platform/error-code.js';
import type { RawPath } from './change.js';
import { looseFile } from './objects.js';

/** These bound the time for which the event loop is held. */
const MOST = { objects: 64, bytes: 256 * 1024 };
const TREE_MODE = '40000';
const PACKED_BLOB = 3;

interface Entry {
  mode: string;
  oid: string;
}

/** A file or link that differs between two trees. */
export interface Difference {
  path: RawPath;
  was?: Entry;
  is?: Entry;
}

/** Gives the contents of loose objects of one type, until one is not there or the limits are used up. */
function reader(gitDir: string, type: 'blob' | 'tree'): (oid: string) => Buffer | undefined {
  const left = { ...MOST };
  return (oid) => {
    const file = looseFile(gitDir, oid);
    const size = statSync(file, { throwIfNoEntry: false })?.size ?? Infinity;
    if (--left.objects < 0 || size >= left.bytes) return undefined;
    try {
      const object = inflateSync(readFileSync(file), { maxOutputLength: left.bytes });
      left.bytes -= object.length;
      const content = object.subarray(object.indexOf(0) + 1);
      const header = object.toString('latin1', 0, object.indexOf(0));
      return header === `${type} ${content.length}` ? content : undefined;
    } catch (error) {
      // It is too large, or damaged, which git will say.
      if (hasCode(error, 'ERR_BUFFER_TOO_LARGE', 'Z_BUF_ERROR', 'Z_DATA_ERROR')) return undefined;
      throw error;
    }
  };
}

/** As `git diff-tree -r`, in the order of the paths. */
export function diffLooseTrees(gitDir: string, from: string, to: string): Difference[] | undefined {
  const read = reader(gitDir, 'tree');
  const found: Difference[] = [];
  const folders: [RawPath, string | undefined, string | undefined][] = [['', from, to]];
  for (const [prefix, ...oids] of folders) {
    const [before, after] = oids.map((oid) => (oid === undefined ? Buffer.alloc(0) : read(oid)));
    if (!before || !after) return undefined;
    const [old, now] = [entriesOf(before), entriesOf(after)];
    for (const name of new Set([...old.keys(), ...now.keys()])) {
      const [was, is] = [old.get(name), now.get(name)];
      if (was?.oid === is?.oid && was?.mode === is?.mode) continue;
      if (name.endsWith('/')) folders.push([prefix + name, was?.oid, is?.oid]);
      else found.push({ path: prefix + name, was, is });
    }
  }
  return found.sort((one, other) => (one.path < other.path ? -1 : 1));
}

/** By name. A folder's ends in `/`, so a file that takes its place is another entry. */
function entriesOf(tree: Buffer): Map<RawPath, Entry> {
  const entries = new Map<RawPath, Entry>();
  for (let at = 0; at < tree.length;) {
    const [space, end] = [tree.indexOf(' ', at), tree.indexOf(0, at)];
    const [mode, name] = [tree.toString('latin1', at, space), tree.toString('latin1', space + 1, end)];
    at = end < 0 ? tree.length : end + 21;
    entries.set(mode === TREE_MODE ? `${name}/` : name, { mode, oid: tree.toString('hex', end + 1, at) });
  }
  return entries;
}

/** As `git pack-objects`, without deltas. */
export function packLooseBlobs(gitDir: string, oids: string[]): Buffer | undefined {
  const read = reader(gitDir, 'blob');
  const blobs: Buffer[] = [];
  for (const oid of new Set(oids)) {
    const blob = read(oid);
    if (!blob) return undefined;
    blobs.push(blob);
  }
  const header = Buffer.from('PACK\0\0\0\x02\0\0\0\0');
  header.writeUInt32BE(blobs.length, 8);
  const entries = blobs.flatMap((blob) => [packedHeader(blob.length), deflateSync(blob, { level: 1 })]);
  const body = Buffer.concat([header, ...entries]);
  return Buffer.concat([body, createHash('sha1').update(body).digest()]);
}

/** The type with the size's lowest four bits, then seven bits to a byte. The top bit says that a byte follows. */
function packedHeader(size: number): Buffer {
  const bytes = [(PACKED_BLOB << 4) | (size & 0x0f)];
  for (let rest = size >> 4; rest > 0; rest >>= 7) bytes.push(rest & 0x7f);
  return Buffer.from(bytes.map((byte, index) => (index < bytes.length - 1 ? byte | 0x80 : byte)));
}
