// Reads what commands have printed, in the order in which they printed it.
import { lstatSync } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { digest } from '../../platform/store/store.js';
import { type Notes, readNotes, type Stream, STREAMS } from './notes.js';
import { readRange, sizeOf } from './printed.js';
import type { Spool } from './spool.js';

const PIECE_BYTES = 256 * 1024;

export type LogFile = Stream | 'notes';
type Sizes = Record<LogFile, number>;

/** The files of one command, in this machine's spool or in the store. */
export interface CommandLog {
  name: string;
  startMs: number;
  /** Its folder in the spool, if that is where it is read. */
  folder?: string;
  sizes(): Sizes;
  read(file: LogFile, from: number, to: number): Buffer | Promise<Buffer>;
}

/** A step's commands, oldest first. It may leave out those whose folders are `finished`. */
export type LogSource = (finished?: ReadonlySet<string>) => Promise<CommandLog[]>;

export interface Printed {
  /** Names one of the two streams of one command. */
  stream: string;
  bytes: Buffer;
}

/** Gives what has been printed since it was last called. */
export type LogReader = () => AsyncGenerator<Printed>;

interface Span {
  stream: Stream;
  from: number;
  to: number;
}

export function spooledLogs(spool: Spool, run: string, step: string | null): LogSource {
  return async (finished) => {
    const folders = (await spool.folders(run, step ?? '')).filter((folder) => !finished?.has(folder));
    const logs = folders.map(async (folder): Promise<CommandLog[]> => {
      const claim = await lstat(join(folder, 'claim')).catch(() => undefined);
      if (!claim) return [];
      const read: CommandLog['read'] = (file, from, to) => readRange(join(folder, file), from, to);
      const name = digest(basename(folder), 16);
      return [{ name, folder, startMs: claim.mtimeMs, sizes: () => sizesIn(folder), read }];
    });
    return (await Promise.all(logs)).flat().sort((a, b) => a.startMs - b.startMs);
  };
}

/** The notes come first, so that they speak of nothing that the streams lack. */
export function sizesIn(folder: string): Sizes {
  const size = (file: LogFile): number => sizeOf(join(folder, file));
  return { notes: size('notes'), out: size('out'), err: size('err') };
}

/** Leaves out the commands that began before `sinceMs`. */
export function logReader(source: LogSource, sinceMs = 0): LogReader {
  const offsets = new Map<string, number>();
  // A loop leaves a folder for each round, and those that are read to their end are not looked at again.
  const finished = new Set<string>();
  return async function* () {
    for (const log of await source(finished)) {
      const { name, folder, startMs } = log;
      if (folder && lstatSync(join(folder, 'exit'), { throwIfNoEntry: false })) finished.add(folder);
      const sizes = log.sizes();
      const offsetIn = (stream: Stream): number => offsets.get(`${name}-${stream}`) ?? 0;
      if (startMs < sinceMs || STREAMS.every((stream) => offsetIn(stream) >= sizes[stream])) continue;
      for (const { stream, to } of spansOf(await notesOf(log, sizes), sizes)) {
        for (let at = offsetIn(stream); at < to;) {
          let piece = await log.read(stream, at, Math.min(to, at + PIECE_BYTES));
          // A cut at a line's end splits no script's path, so every reader gets the same text.
          if (at + PIECE_BYTES < to) piece = piece.subarray(0, piece.lastIndexOf('\n') + 1 || undefined);
          if (piece.length === 0) break;
          offsets.set(`${name}-${stream}`, (at += piece.length));
          yield { stream: `${name}-${stream}`, bytes: withoutScriptPath(piece, folder) };
        }
      }
    }
  };
}

export interface Tail extends Omit<Notes, 'turns'> {
  pieces: { stream: Stream; text: string }[];
  /** What was printed in all. */
  bytes: number;
  /** How much of that came before the pieces. */
  skippedBytes: number;
}

/** At most the last `bytes` that a command printed, from the start of a line if there is one. */
export async function logTail(log: CommandLog, bytes: number): Promise<Tail> {
  const sizes = log.sizes();
  const notes = await notesOf(log, sizes);
  const all = sizes.out + sizes.err;
  const decoders = { out: new TextDecoder(), err: new TextDecoder() };
  const pieces: Tail['pieces'] = [];
  let skippedBytes = Math.max(0, all - bytes);
  let toSkip = skippedBytes;
  const spans = [...spansOf(notes, sizes)];
  for (const [index, { stream, from, to }] of spans.entries()) {
    const start = Math.min(to, from + toSkip);
    toSkip -= start - from;
    if (start === to) continue;
    const piece = await log.read(stream, start, to);
    const lineEnd = index === spans.length - 1 ? /[\r\n]./ : /[\r\n](?!\n)/;
    // A line that has lost its beginning may begin inside a character or an escape code.
    const broken = start > from ? piece.toString('latin1').search(lineEnd) + 1 : 0;
    skippedBytes += broken;
    const whole = withoutScriptPath(piece.subarray(broken), log.folder);
    if (whole.length > 0) pieces.push({ stream, text: decoders[stream].decode(whole, { stream: true }) });
  }
  return { about: notes.about, ending: notes.ending, pieces, bytes: all, skippedBytes };
}

async function notesOf(log: CommandLog, sizes: Sizes): Promise<Notes> {
  return readNotes(await log.read('notes', 0, sizes.notes));
}

function* spansOf({ turns }: Notes, sizes: Sizes): Generator<Span> {
  const at = { out: 0, err: 0 };
  const rest = turns.at(-1)?.stream === 'out' ? STREAMS.toReversed() : STREAMS;
  for (const { stream, size } of [...turns, ...rest.map((stream) => ({ stream, size: Infinity }))]) {
    const [from, to] = [at[stream], Math.min(size, sizes[stream])];
    if (to <= from) continue;
    at[stream] = to;
    yield { stream, from, to };
  }
}

/** Bash begins its errors with the script's path. Latin-1 leaves every other byte as it is. */
function withoutScriptPath(piece: Buffer, folder: string | undefined): Buffer {
  if (folder === undefined) return piece;
  const prefix = Buffer.from(`${join(folder, 'script')}: `);
  if (!piece.includes(prefix)) return piece;
  return Buffer.from(piece.toString('latin1').replaceAll(prefix.toString('latin1'), ''), 'latin1');
}
