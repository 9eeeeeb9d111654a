import { existsSync } from 'node:fs';
import { z } from 'zod';
import type { BuiltInContext, Tool } from '../tool.js';
import { atPath, fileFailure, openRegular, pathAccess, pathSchema, readBytes } from './place.js';
import { isCrlf, readToChange, replaceFile, toCrlf, withWriteLock } from './replace.js';
import { changeOnce, hasChanged, noteWritten, requireSeen } from './versions.js';

const BOM = '\uFEFF';
const SAMPLE_BYTES = 64 * 1024;

export const writeInput = z.strictObject({
  path: pathSchema,
  content: z.string(),
  append: z.boolean().optional().describe('Add to the end of the file.'),
});
type Input = z.infer<typeof writeInput>;

export const writeFileTool: Tool<Input> = {
  name: 'write_file',
  description:
    'Creates a file and its folders, or replaces a file that you have read. To change part of one, use edit_file.',
  input: writeInput,
  effect: 'idempotent',
  effectOf: ({ append }) => (append ? 'once' : 'idempotent'),
  access: pathAccess(true),
  run: (args, context) =>
    atPath(args, context, (path) =>
      withWriteLock(path, async () => {
        if (args.path.endsWith('/')) throw fileFailure(args.path, 'names a folder. Add the name of a file');
        const created = !existsSync(path);
        const text = await (args.append ? append : overwrite)(path, args, created, context);
        const bytes = Buffer.byteLength(text);
        if (context.whole) return { path: args.path, bytes, created };
        return `${created ? 'Created' : args.append ? 'Appended to' : 'Replaced'} ${args.path} (${bytes} bytes).`;
      }),
    ),
  async probe(args, { intent, ...site }) {
    if (!args.append || !intent) return undefined;
    const noted = await intent.read();
    if (noted === undefined) return false;
    return atPath(args, site, (path) => hasChanged(noted, path, args.path)).catch(() => undefined);
  },
};

/** Gives the text as it was written. So does `append`. */
async function overwrite(
  path: string,
  { path: name, content }: Input,
  created: boolean,
  { seen, signal }: BuiltInContext,
): Promise<string> {
  const text = created ? content : inStyleOf(await headOf(path, name), content);
  if (seen) await requireSeen(seen, path, name, text);
  await replaceFile(path, text, signal);
  if (seen) await noteWritten(seen, text);
  return text;
}

/** The file is replaced as a whole, so that a crash cannot leave half of the addition. */
async function append(
  path: string,
  { path: name, content }: Input,
  created: boolean,
  context: BuiltInContext,
): Promise<string> {
  const before = created ? null : await readToChange(path, name);
  const text = before && isCrlf(before.toString()) ? toCrlf(content) : content;
  const after = Buffer.concat([before ?? Buffer.alloc(0), Buffer.from(text)]);
  await changeOnce(path, { before, after }, context);
  return text;
}

async function headOf(path: string, name: string): Promise<string> {
  const file = await openRegular(path, name);
  return (await readBytes(file, 0, SAMPLE_BYTES).finally(() => file.close())).toString();
}

function inStyleOf(old: string, content: string): string {
  const mark = old.startsWith(BOM) && !content.startsWith(BOM) ? BOM : '';
  return mark + (isCrlf(old) ? toCrlf(content) : content);
}
