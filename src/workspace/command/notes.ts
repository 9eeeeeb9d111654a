// A command's two streams are two files. A third, `notes`, says in lines of JSON what the command was, in which order
// the streams grew, and how it ended. Only people read it, so a note that cannot be written is left out.
import { appendFileSync, type FSWatcher, statSync, watch } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { parseJson } from '../../core/plan/references.js';
import type { Exit } from './marks.js';
import { readRange } from './printed.js';

export const STREAMS = ['out', 'err'] as const;
/** These bound what a command that prints without pause can cost the worker. */
const LOOKS = { apartMs: 4, mostTurns: 5000, lineBytes: 64 * 1024 };
/** The end of a burst waits in its pipe, so it may reach its file after a line that was printed later. */
const BURST = { bytes: 64 * 1024, lagMs: 100 };

const aboutSchema = z.object({
  position: z.string(),
  role: z.string(),
  command: z.string(),
  cwd: z.string(),
});
/** That stream had whole lines up to this size when the other one began to grow. */
const turnSchema = z.object({ stream: z.enum(STREAMS), size: z.int() });
const endingSchema = z.object({ status: z.int(), why: z.enum(['ended', 'timeout', 'cancelled']) });
const noteSchema = z.union([turnSchema, aboutSchema, endingSchema]);

export type Stream = (typeof STREAMS)[number];
export type About = z.infer<typeof aboutSchema>;
type Turn = z.infer<typeof turnSchema>;

/** A command that 0.1.0 started has none of these. */
export interface Notes {
  about?: About;
  turns: Turn[];
  ending?: z.infer<typeof endingSchema>;
}

export function addNote(folder: string, note: z.infer<typeof noteSchema>): void {
  try {
    appendFileSync(join(folder, 'notes'), `${JSON.stringify(note)}\n`);
  } catch {
    // The command's own output says so if the disk is full.
  }
}

export function readNotes(bytes: Buffer): Notes {
  const notes: Notes = { turns: [] };
  for (const line of bytes.toString().split('\n')) {
    const { data: note } = noteSchema.safeParse(parseJson(line));
    if (!note) continue;
    if ('stream' in note) notes.turns.push(note);
    else if ('role' in note) notes.about = note;
    else notes.ending = note;
  }
  return notes;
}

/** Notes the order of the streams until `running` settles, and then the ending. A silent command costs nothing. */
export async function takeNotes<T extends Exit | string>(folder: string, running: Promise<T>): Promise<T> {
  const look = turnNoter(folder);
  let rest: NodeJS.Timeout | undefined;
  let missed = false;
  function grown(): void {
    missed = rest !== undefined;
    if (missed) return;
    look();
    rest = setTimeout(() => {
      rest = undefined;
      if (missed) grown();
    }, LOOKS.apartMs).unref();
  }
  const watcher = watchStreams(folder, grown);
  const exit: Exit | string = await running.finally(() => {
    watcher?.close();
    clearTimeout(rest);
  });
  look();
  if (typeof exit !== 'string') addNote(folder, { status: exit.status, why: exit.why });
  return running;
}

/** Undefined if the system has no watch to spare. */
function watchStreams(folder: string, grown: () => void): FSWatcher | undefined {
  try {
    return watch(folder, { persistent: false }, (_, name) => {
      if (name === 'out' || name === 'err') grown();
    }).on('error', () => undefined);
  } catch {
    return undefined;
  }
}

/** A turn inside a line would tear it, and perhaps a character. With no end in reach, it waits for the next turn. */
function lastLineEnd(file: string, size: number): number {
  const from = Math.max(0, size - LOOKS.lineBytes);
  try {
    const index = readRange(file, from, size).lastIndexOf('\n');
    return index < 0 ? 0 : from + index + 1;
  } catch {
    return 0;
  }
}

function turnNoter(folder: string): () => void {
  const sizes = { out: 0, err: 0 };
  let current: Stream | undefined;
  let turns = 0;
  return () => {
    if (turns >= LOOKS.mostTurns) return;
    const streams = (current === 'err' ? STREAMS.toReversed() : STREAMS).map((stream) => {
      const { size = 0, mtimeMs = 0 } = statSync(join(folder, stream), { throwIfNoEntry: false }) ?? {};
      return { stream, size, atMs: mtimeMs - (size - sizes[stream] > BURST.bytes ? BURST.lagMs : 0) };
    });
    for (const { stream, size } of streams.sort((a, b) => a.atMs - b.atMs)) {
      if (size === sizes[stream]) continue;
      if (current && current !== stream) {
        addNote(folder, { stream: current, size: lastLineEnd(join(folder, current), sizes[current]) });
        turns++;
      }
      [current, sizes[stream]] = [stream, size];
    }
  };
}
