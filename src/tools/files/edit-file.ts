import { isUtf8 } from 'node:buffer';
import type { Tool } from '../tool.js';
import { type EditInput, editInput, editsOf } from './edits.js';
import { numbered } from './lines.js';
import { atPath, fileFailure, pathAccess } from './place.js';
import { readToChange, toLf, withWriteLock } from './replace.js';
import { changeOnce, hasChanged } from './versions.js';

const CONTEXT_LINES = 2;
const SHOWN_LINES = 60;
const SHOWN_CHARS = 300;
const MOST_CHANGED_LINES = 1000;

export const editFileTool: Tool<EditInput> = {
  name: 'edit_file',
  description:
    'Replaces `old` with `new` in a file, and shows the changed lines. `old` is exact text, with its indentation ' +
    'and without line numbers. It must occur once, unless replaceAll.',
  input: editInput,
  effect: 'once',
  access: pathAccess(true),
  run: (args, context) =>
    atPath(args, context, (path) =>
      withWriteLock(path, async () => {
        const { editText } = await import('./compare.js');
        const before = await readText(path, args.path);
        const { text, line, count } = await editText(context.signal, before.toString(), args);
        await changeOnce(path, { before, after: Buffer.from(text) }, context);
        if (context.whole) return { path: args.path, line };
        if (text === before.toString())
          return `${args.path} is unchanged: the new text is the same as the old.`;
        const changed = await changedLines(toLf(before.toString()), toLf(text));
        return `Edited ${args.path}${count > 1 ? ` in ${count} places` : ''}.\n${changed}`.trimEnd();
      }),
    ),
  probe: (args, { intent, ...site }) =>
    atPath(args, site, async (path) => {
      const noted = await intent?.read();
      const known = noted === undefined ? undefined : await hasChanged(noted, path, args.path);
      if (known !== undefined) return known;
      const [only, ...others] = editsOf(args);
      if (!only || others.length > 0 || only.replaceAll)
        return intent && noted === undefined ? false : undefined;
      // The file has changed since, or 0.1.0 made the call and left no note. One edit may still show in the text.
      const text = toLf((await readText(path, args.path)).toString());
      if (!text.includes(toLf(only.new))) return false;
      return text.includes(toLf(only.old)) ? undefined : true;
    }).catch(() => undefined),
};

async function readText(path: string, name: string): Promise<Buffer> {
  const bytes = await readToChange(path, name);
  if (isUtf8(bytes) && !bytes.includes(0)) return bytes;
  throw fileFailure(name, 'is not UTF-8 text, and an edit could damage it. Use a command');
}

/** The lines around each change as they are now, in the form in which read_file gives them. */
async function changedLines(before: string, after: string): Promise<string> {
  const { compareTexts } = await import('./compare.js');
  const options = { context: CONTEXT_LINES, maxEditLength: MOST_CHANGED_LINES };
  const hunks = (await compareTexts(undefined, before, after, options))?.hunks ?? [];
  const lines = hunks.flatMap(({ newStart, lines: marked }, index) => [
    ...(index > 0 ? ['…'] : []),
    ...marked
      .filter((line) => /^[ +]/.test(line))
      .map((line, n) =>
        numbered(newStart + n, line.slice(1, SHOWN_CHARS) + (line.length > SHOWN_CHARS ? '…' : '')),
      ),
  ]);
  if (lines.length > SHOWN_LINES) lines.splice(SHOWN_LINES - 10, lines.length - SHOWN_LINES, '…');
  return lines.join('\n');
}
