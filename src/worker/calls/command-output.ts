import { join } from 'node:path';
import { z } from 'zod';
import { formatDuration } from '../../core/duration.js';
import { LIMITS } from '../../core/limits.js';
import { UNKNOWN_OUTPUT } from '../../core/run/scope.js';
import type { RunError } from '../../core/view/schema.js';
import { putOutput } from '../../platform/store/outputs.js';
import { readRecord, recordText } from '../../platform/store/records.js';
import { type Bucket, digest } from '../../platform/store/store.js';
import { needThread, QUICK_BYTES, threaded } from '../../platform/threads.js';
import type { Exit } from '../../workspace/command/marks.js';
import { readRange, sizeOf, storePrinted, tailOf } from '../../workspace/command/printed.js';
import { SCRIPT_BESIDE_COPY } from '../../workspace/sandbox/mounts.js';
import type { Result } from './context.js';
import { explainOversized, type Oversized } from './oversized.js';
import { screenOf } from './screen.js';

const TAIL_BYTES = 1500;
/** Of each stream, what is kept for a model to page through: half from its start, and half from its end. */
const SCREEN_BYTES = 8 * 1024 * 1024;
/** Death by SIGHUP, SIGINT, SIGKILL or SIGTERM. */
const KILLED = [129, 130, 137, 143];
const LOST = '[Some of what it printed could not be kept. Was the disk full?]';

const printoutSchema = z.object({ part: z.string(), whole: z.string() });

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
  const screen = async (): Promise<string> => {
    const [first, second] = [await screenAnywhere(undefined, out), await screenAnywhere(undefined, err)];
    return tidy([first, first && second && '[standard error]', second, loss]);
  };
  /** The message holds the last lines, for people. A model is shown the whole screen in their place. */
  async function failure(type: RunError['type'], sentence: string): Promise<RunError> {
    const whole = await screen();
    const isAgents = call.role === 'agent';
    const part = isAgents ? endOf(whole, 2 * TAIL_BYTES) : printed;
    const hint = explain(isAgents ? endOf(whole, LIMITS.modelOutputChars) : printed);
    const message = [part ? `${sentence}:\n${part}` : `${sentence}.`, hint].filter(Boolean).join('\n');
    if (part === '' || part === whole.replace('[standard error]\n', '') || part === whole)
      return { type, message };
    const record = recordText({ part: `${sentence}:\n${part}`, whole: `${sentence}:\n${whole}` });
    const printout = digest(record);
    await bucket.write(`printouts/${printout}`, record);
    return { type, message, printout };
  }
  const { status: exitCode, why } = exit;
  if (why !== 'ended') {
    const error =
      why === 'timeout'
        ? await failure(why, `The command timed out after ${formatDuration(call.timeoutMs)}`)
        : { type: why, message: 'The command was cancelled.' };
    return { ok: false, error, interrupted: true, printed };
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
    const error = await failure('command_failed', `The command exited with status ${exitCode}`);
    const interrupted = KILLED.includes(exitCode) || undefined;
    return { ok: false, error, interrupted, exitCode, printed };
  }
  // Its exit status says that the work is done, so only those who read its output are held up.
  if (lostOut || (lostErr && call.role === 'agent'))
    return { ok: true, output: UNKNOWN_OUTPUT, exitCode, printed };
  if (call.role !== 'agent') return { ok: true, output: await storePrinted(bucket, out), exitCode, printed };
  // What is on standard error can look like a failure.
  const text = tidy([await screen(), sizeOf(err) > 0 ? '[exit status 0]' : '']);
  return { ok: true, output: await putOutput(bucket, text), exitCode, printed };
}

/** An error's message with all that its command printed, as a terminal would show it. */
export async function wholeMessage(bucket: Bucket, { message, printout }: RunError): Promise<string> {
  const record = printout && (await readRecord(bucket, `printouts/${printout}`, printoutSchema));
  return record ? message.replace(record.part, () => record.whole) : message;
}

const screenAnywhere = threaded(import.meta.url, { screenIn }, { what: "Reading the command's output" });

export function screenIn(file: string): string {
  const [size, half] = [sizeOf(file), SCREEN_BYTES / 2];
  if (size > QUICK_BYTES) needThread();
  const shown = (start: number, end: number): string =>
    screenOf(readRange(file, start, end).toString()).trimEnd();
  if (size <= SCREEN_BYTES) return shown(0, size);
  const gap = `[${size - SCREEN_BYTES} bytes were not kept; to see them, send the output to a file and search that]`;
  return [shown(0, half), gap, shown(size - half, size)].join('\n');
}

function endOf(text: string, chars: number): string {
  return text.length > chars ? `…${text.slice(-chars).replace(/^[\udc00-\udfff]/, '')}` : text;
}
