// The work on whole texts that edits and the permission gate need. It grows with a file's size and with the change.
import { type StructuredPatch, structuredPatch } from 'diff';
import { needThread, QUICK_BYTES, threaded } from '../../platform/threads.js';
import { applyEdits, type EditInput, editsOf } from './edits.js';

/** Finding a difference takes about the square of the lines that differ. */
const QUICK_CHANGED_LINES = 200;
/** An edit that fails compares each line of the file with the wanted ones. */
const QUICK_EDITED_CHARS = 100_000;
const QUICK_EDITS = 20;

export const editText = threaded(import.meta.url, { edited }, { what: 'The edit' });

export function edited(text: string, args: EditInput): ReturnType<typeof applyEdits> {
  if (text.length > QUICK_EDITED_CHARS || editsOf(args).length > QUICK_EDITS) needThread();
  return applyEdits(text, args);
}

/** Undefined if more than `maxEditLength` lines differ. */
export const compareTexts = threaded(import.meta.url, { patchOf }, { what: 'The diff' });

export function patchOf(
  before: string,
  after: string,
  { context, maxEditLength }: { context: number; maxEditLength: number },
): StructuredPatch | undefined {
  const within = (lines: number): StructuredPatch | undefined =>
    structuredPatch('', '', before, after, undefined, undefined, { context, maxEditLength: lines });
  const quick = before.length + after.length <= QUICK_BYTES && within(QUICK_CHANGED_LINES);
  if (quick) return quick;
  needThread();
  return within(maxEditLength);
}
