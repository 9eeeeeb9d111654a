import { readFile, stat } from 'node:fs/promises';
import { formatPatch } from 'diff';
import { CallFailure } from '../../core/run/call.js';
import { compareTexts, editText } from '../files/compare.js';
import { editInput } from '../files/edits.js';
import { writeInput } from '../files/write-file.js';
import type { Policy } from './policy.js';
import type { PermissionRequest } from './request.js';

const MOST_BYTES = 1024 * 1024;
/** Bounds the work by a count and not by time, so that one change always gives one text. */
const MOST_CHANGED_LINES = 2000;
const TOO_LARGE = 'The change is too large to show as a diff.';

/** What `write_file` or `edit_file` would change, as a unified diff. Undefined for any other call. */
export async function diffOf(
  policy: Policy,
  { tool, target }: PermissionRequest,
  input: unknown,
): Promise<string | undefined> {
  if (target.kind !== 'path' || (tool !== 'write_file' && tool !== 'edit_file')) return undefined;
  const { absolute, relative } = target.file.resolved;
  const { onDisk } = target.file;
  const found = await stat(onDisk).catch(() => undefined);
  if (found && (!found.isFile() || !policy.mayRead(target.file, target.file))) return undefined;
  if (found && found.size > MOST_BYTES) return TOO_LARGE;
  const text = found ? await readFile(onDisk, 'utf8').catch(() => undefined) : '';
  if (text === undefined) return undefined;
  const before = unixText(text);
  const after = tool === 'write_file' ? written(before, input) : await edited(text, input);
  if (after === undefined) return 'The old text does not stand exactly once in the file as it is now.';
  const name = relative ?? absolute;
  const options = { context: 3, maxEditLength: MOST_CHANGED_LINES };
  const patch = await compareTexts(undefined, before, after, options);
  if (!patch) return TOO_LARGE;
  const shown = formatPatch({ ...patch, oldFileName: found ? name : '/dev/null', newFileName: name });
  return shown.slice(shown.indexOf('--- ')).trimEnd();
}

function written(before: string, input: unknown): string {
  const { content, append } = writeInput.parse(input);
  return (append ? before : '') + unixText(content);
}

async function edited(text: string, input: unknown): Promise<string | undefined> {
  try {
    return unixText((await editText(undefined, text, editInput.parse(input))).text);
  } catch (error) {
    if (error instanceof CallFailure) return undefined;
    throw error;
  }
}

/** The file tools keep a file's line endings and byte order mark, so neither is a change. */
function unixText(text: string): string {
  return text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
}
