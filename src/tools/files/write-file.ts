import { existsSync } from 'node:fs';
import { z } from 'zod';
import type { Tool } from '../tool.js';
import { atPath, fileFailure, openRegular, pathAccess, pathSchema, readBytes } from './place.js';
import { isCrlf, replaceFile, toCrlf, withWriteLock } from './replace.js';

const BOM = '\uFEFF';
const SAMPLE_BYTES = 64 * 1024;

const input = z.strictObject({
  path: pathSchema.describe('The file, relative to the workspace.'),
  content: z.string().describe('The whole new text.'),
});

export const writeFileTool: Tool<z.infer<typeof input>> = {
  name: 'write_file',
  description:
    'Creates a text file, and any missing folders, or replaces all of its content. A replaced file keeps its mode, ' +
    'CRLF line endings and byte order mark. To change part of a file, use edit_file.',
  input,
  effect: 'idempotent',
  access: pathAccess(true),
  run: (args, { signal, ...site }) =>
    atPath(args, site, (path) =>
      withWriteLock(path, async () => {
        if (args.path.endsWith('/')) throw fileFailure(args.path, 'names a folder. Add the name of a file');
        const created = !existsSync(path);
        const text = created ? args.content : inStyleOf(await headOf(path, args.path), args.content);
        await replaceFile(path, text, signal);
        return { path: args.path, bytes: Buffer.byteLength(text), created };
      }),
    ),
};

async function headOf(path: string, name: string): Promise<string> {
  const file = await openRegular(path, name);
  return (await readBytes(file, 0, SAMPLE_BYTES).finally(() => file.close())).toString();
}

function inStyleOf(old: string, content: string): string {
  const mark = old.startsWith(BOM) && !content.startsWith(BOM) ? BOM : '';
  return mark + (isCrlf(old) ? toCrlf(content) : content);
}
