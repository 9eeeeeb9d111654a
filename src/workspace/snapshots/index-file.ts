// Git's index in version 2, as git writes it for Belay: a header, the entries by path, extensions and a checksum.
import { existsSync, readFileSync } from 'node:fs';
import type { RawPath } from './change.js';
import { sha1 } from './objects.js';

const HEADER_BYTES = 12;
const SIZE_AT = 36;
const FLAGS_AT = 60;
const PATH_AT = 62;
const LONG_PATH = 0xfff;
const ASSUME_UNCHANGED = 0x8000;

export class IndexFile {
  /** Where each entry begins. */
  private readonly offsets: number[] = [];
  private readonly data: Buffer;

  constructor(file: string) {
    this.data = existsSync(file) ? readFileSync(file) : Buffer.alloc(HEADER_BYTES);
    let offset = HEADER_BYTES;
    for (let left = this.data.readUInt32BE(8); left > 0; left--) {
      this.offsets.push(offset);
      offset += entryBytes(this.pathLength(offset));
    }
  }

  paths(): RawPath[] {
    return this.offsets.map((offset) => this.pathAt(offset));
  }

  /** How many files it has, and of what size together. */
  total(except?: Set<RawPath>): { files: number; bytes: number } {
    const counted = except ? this.offsets.filter((offset) => !except.has(this.pathAt(offset))) : this.offsets;
    const bytes = counted.reduce((sum, offset) => sum + this.data.readUInt32BE(offset + SIZE_AT), 0);
    return { files: counted.length, bytes };
  }

  /** The files whose ctime or inode differs in an index of the same paths. */
  touchedSince({ data }: IndexFile): RawPath[] {
    const differs = (at: number): boolean => data.readInt32BE(at) !== this.data.readInt32BE(at);
    return this.offsets
      .filter((offset) => differs(offset) || differs(offset + 4) || differs(offset + 20))
      .map((offset) => this.pathAt(offset));
  }

  /** An index for a folder inside this one. It only says which files are held: git takes them as unchanged. */
  below(prefix: RawPath): Buffer {
    const entries = this.offsets.flatMap((offset) => {
      const path = this.pathAt(offset);
      if (!path.startsWith(prefix)) return [];
      const rest = path.slice(prefix.length);
      const entry = Buffer.alloc(entryBytes(rest.length));
      this.data.copy(entry, 0, offset, offset + FLAGS_AT);
      entry.writeUInt16BE(ASSUME_UNCHANGED | Math.min(rest.length, LONG_PATH), FLAGS_AT);
      entry.write(rest, PATH_AT, 'latin1');
      return [entry];
    });
    const header = Buffer.from('DIRC\0\0\0\x02\0\0\0\0');
    header.writeUInt32BE(entries.length, 8);
    const body = Buffer.concat([header, ...entries]);
    return Buffer.concat([body, Buffer.from(sha1(body), 'hex')]);
  }

  private pathLength(offset: number): number {
    const length = this.data.readUInt16BE(offset + FLAGS_AT) & LONG_PATH;
    return length < LONG_PATH ? length : this.data.indexOf(0, offset + PATH_AT) - offset - PATH_AT;
  }

  private pathAt(offset: number): RawPath {
    return this.data.toString('latin1', offset + PATH_AT, offset + PATH_AT + this.pathLength(offset));
  }
}

/** One to eight zeros follow the path. */
function entryBytes(pathLength: number): number {
  return (PATH_AT + pathLength + 8) & ~7;
}
