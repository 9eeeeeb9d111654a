import { realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { asSeen, onDisk, trace, within } from '../../workspace/sandbox/paths.js';
import type { Site } from '../tool.js';
import type { Located } from './request.js';
import type { PathSpelling } from './rules.js';

/**
 * `path` is absolute, and may hold `..`, which after a link only the file system can follow.
 * `real` is where it leads on the disk: by default, where it would for a command in the sandbox.
 */
export function locate(
  path: string,
  site: Site & { scratchDir?: string },
  real = leadsTo(path, site),
): Located {
  const { workspace, copy, scratchDir } = site;
  return {
    written: placeOf(resolve(path), workspace),
    resolved: placeOf(asSeen(real, copy), workspace),
    onDisk: real,
    ...(scratchDir !== undefined && within(scratchDir, real) && { inScratchDir: true }),
  };
}

function leadsTo(path: string, { copy }: Site): string {
  const real = realPath(onDisk(path, copy));
  return !copy || real === onDisk(path, copy) ? real : onDisk(trace(path, copy).real, copy);
}

function placeOf(absolute: string, workspace: string): PathSpelling {
  const way = relative(workspace, absolute);
  return { absolute, relative: way.split(sep)[0] === '..' || isAbsolute(way) ? null : way || '.' };
}

/** Resolves as much of the path as exists. */
export function realPath(path: string): string {
  const missing: string[] = [];
  for (let known = path; known !== dirname(known); known = dirname(known)) {
    try {
      return join(realpathSync.native(known), missing.join(sep));
    } catch {
      missing.unshift(basename(known));
    }
  }
  return resolve(path);
}
