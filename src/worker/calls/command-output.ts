import { randomBytes } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { formatDuration } from '../../core/duration.js';
import { LIMITS } from '../../core/limits.js';
import { UNKNOWN_OUTPUT } from '../../core/run/scope.js';
import type { Output } from '../../core/view/schema.js';
import { type Bucket, storageFailure } from '../../platform/store/store.js';
import type { Exit } from '../../workspace/command/marks.js';
import { readRange, sizeOf, storePrinted, tailOf } from '../../workspace/command/printed.js';
import { SCRIPT_BESIDE_COPY } from '../../workspace/sandbox/mounts.js';
import type { Result } from './context.js';
import { explainOversized, type Oversized } from './oversized.js';

const TAIL_BYTES = 1500;
/** Leaves room for Belay's own sentences in what a model sees. */
const AGENT_BYTES = LIMITS.modelOutputChars - 1000;
/** Death by SIGHUP, SIGINT, SIGKILL or SIGTERM. */
const KILLED = [129, 130, 137, 143];
const LOST = '[Some of what it printed could not be kept. Was the disk full?]';

/** Reads what a command left in its folder. `explain` says how the sandbox may have caused a failure. */
export async function readResult(
  { bucket, call }: { bucket: Bucket; call: { role: string; timeoutMs: number; largest?: Oversized } },
  folder: string,
  exit: Exit,
  explain: (printed: string) => string | undefined,
): Promise<Result> {
  const [out, err] = [join(folder, 'out'), join(folder, 'err')];
  const tidy = (texts: string[]): string =>
    texts
      .filter(Boolean)
      .join('\n')
      .replaceAll(`${join(folder, 'script')}: `, '')
      .replaceAll(`${SCRIPT_BESIDE_COPY}: `, '');
  const lostOut = exit.short.out && sizeOf(out) <= LIMITS.outputBytes;
  const lostErr = exit.short.err && sizeOf(err) <= LIMITS.outputBytes;
  const loss = lostOut || lostErr ? LOST : '';
  const printed = tidy([tailOf(out, TAIL_BYTES), tailOf(err, TAIL_BYTES), loss]);
  const saying = (sentence: string): string => {
    const text = call.role === 'agent' ? tidy([...excerpts(out, err), loss]) : printed;
    return [text ? `${sentence}:\n${text}` : `${sentence}.`, explain(text)].filter(Boolean).join('\n');
  };
  const { status: exitCode, why } = exit;
  if (why !== 'ended') {
    const message =
      why === 'timeout'
        ? saying(`The command timed out after ${formatDuration(call.timeoutMs)}`)
        : 'The command was cancelled.';
    return { ok: false, error: { type: why, message }, interrupted: true, printed };
  }
  // Even with status 0: in a pipe or a list, the program that never started need not be the last.
  const oversized = explainOversized(call.largest, tailOf(err, TAIL_BYTES), exitCode);
  if (oversized !== undefined) {
    return {
      ok: false,
      error: { type: 'command_failed', message: `${oversized}\n${printed}` },
      exitCode: exitCode || undefined,
      printed,
    };
  }
  if (exitCode !== 0) {
    const message = saying(`The command exited with status ${exitCode}`);
    const interrupted = KILLED.includes(exitCode) || undefined;
    return { ok: false, error: { type: 'command_failed', message }, interrupted, exitCode, printed };
  }
  // Its exit status says that the work is done, so only those who read its output are held up.
  if (lostOut || (lostErr && call.role === 'agent'))
    return { ok: true, output: UNKNOWN_OUTPUT, exitCode, printed };
  const both = call.role === 'agent' && sizeOf(err) > 0;
  const output = await (both ? storeBoth(bucket, out, err) : storePrinted(bucket, out));
  return { ok: true, output, exitCode, printed };
}

/** Each stream gets half of the room, and what the other leaves. */
function excerpts(out: string, err: string): string[] {
  const room = (other: string): number => Math.max(AGENT_BYTES / 2, AGENT_BYTES - sizeOf(other));
  return [headAndTail(out, room(err)), headAndTail(err, room(out))];
}

function headAndTail(file: string, bytes: number): string {
  const size = sizeOf(file);
  if (size <= bytes) return tailOf(file, bytes);
  const half = Math.floor(bytes / 2);
  const gap = `[${size - 2 * half} bytes are left out; to see them, send the output to a file and read that]`;
  return `${readRange(file, 0, half).toString()}\n${gap}\n${tailOf(file, half)}`;
}

/** Standard output, then standard error. */
async function storeBoth(bucket: Bucket, out: string, err: string): Promise<Output> {
  const file = `${out}.both.${randomBytes(6).toString('hex')}`;
  const size = sizeOf(out);
  const isOpen = size > 0 && readRange(out, size - 1, size).toString() !== '\n';
  async function* pieces(): AsyncGenerator<unknown> {
    if (size > 0) yield* createReadStream(out);
    if (isOpen) yield '\n';
    yield* createReadStream(err);
  }
  try {
    await pipeline(pieces, createWriteStream(file, { mode: 0o600 })).catch((error: unknown) => {
      throw storageFailure('write', error);
    });
    return await storePrinted(bucket, file);
  } finally {
    await rm(file, { force: true });
  }
}
