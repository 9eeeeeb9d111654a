// What a repository says of how to work in it: its instructions for models, such as AGENTS.md, and its scripts.
import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { z } from 'zod';
import { clip } from '../../../core/text.js';
import { decode } from '../../../platform/documents/document.js';
import { locate } from '../../../tools/permissions/locate.js';
import { within } from '../../../workspace/sandbox/paths.js';
import type { Folder } from './folder.js';

const USUAL = ['AGENTS.md', 'CLAUDE.md'];
/** Of all the files together. */
const MOST_BYTES = 32 * 1024;
const SCRIPT_CHARS = 60;
const SCRIPTS_CHARS = 700;

/** From the root down to the workspace: in each folder all of `names`, or else the first of the usual files. */
export async function readInstructions(
  folder: Folder,
  names: string[] | undefined,
): Promise<{ path: string; text: string }[]> {
  const { root, policy } = folder;
  const way = relative(root, policy.workspace).split('/').filter(Boolean);
  const dirs = [root, ...way.map((_, index) => join(root, ...way.slice(0, index + 1)))];
  const found = [];
  const seen = new Set<string>();
  let room = MOST_BYTES;
  // The nearest matter most, so they get the room first.
  for (const dir of dirs.reverse()) {
    const here = [];
    for (const name of names ?? USUAL) {
      const file = locate(join(dir, name), policy);
      const { absolute } = file.resolved;
      // A link may lead to a neighbour, as CLAUDE.md often does, but not out of its folder or into git's.
      const isInside = within(dir, absolute) && !relative(dir, absolute).split('/').includes('.git');
      if (!isInside || seen.has(absolute) || !policy.mayRead(file)) continue;
      const bytes = await readStart(file.onDisk, room + 1).catch(() => undefined);
      if (!bytes) continue;
      const isCut = bytes.length > room;
      const text = decode(bytes.subarray(0, room)).text.replaceAll('\0', '').trim();
      if (text === '' && !isCut) continue;
      seen.add(absolute);
      room = Math.max(0, room - bytes.length);
      here.push({
        path: relative(policy.workspace, join(dir, name)),
        text: isCut ? `${text}\n[The rest of this file is left out.]` : text,
      });
      if (!names) break;
    }
    found.unshift(...here);
  }
  return found;
}

const manifestSchema = z.object({ scripts: z.record(z.string(), z.string()) });

/** The scripts of the workspace's package.json, which a model would otherwise guess at. */
export async function readScripts({ policy }: Folder): Promise<string | undefined> {
  const file = locate(join(policy.workspace, 'package.json'), policy);
  if (!within(policy.workspace, file.resolved.absolute) || !policy.mayRead(file)) return undefined;
  const bytes = await readStart(file.onDisk, MOST_BYTES);
  const { scripts } = manifestSchema.parse(JSON.parse(decode(bytes ?? Buffer.alloc(0)).text));
  return clip(
    Object.entries(scripts)
      .map(([name, line]) => `${name} (${clip(line, SCRIPT_CHARS)})`)
      .join(', '),
    SCRIPTS_CHARS,
  );
}

/** Only a regular file is read, so a named pipe holds nothing up. */
async function readStart(path: string, length: number): Promise<Buffer | undefined> {
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    if (!(await file.stat()).isFile()) return undefined;
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, 0);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}
