import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Problem } from '../core/plan/schema.js';
import { within } from './sandbox/paths.js';

export interface WorkspaceSettings {
  /** What a relative name starts from. */
  dir: string;
  /** The folders that a run may name. The first is the default. */
  workspaces: string[];
}

/**
 * The real path of the folder that a run may work in: one of the config's workspaces, or a folder below one.
 * One that may be `elsewhere` need not be on this disk. Its worker checks it before each call.
 */
export function resolveWorkspace(
  config: WorkspaceSettings,
  named: string | undefined,
  elsewhere = false,
): string | Problem {
  const wanted = resolve(config.dir, named ?? config.workspaces[0] ?? '.');
  const real = realFolder(wanted);
  const roots = config.workspaces.map(realFolder);
  if (real !== undefined && roots.some((root) => root !== undefined && within(root, real))) return real;
  // A caller learns nothing about which folders exist outside the workspaces.
  const inside = [...config.workspaces, ...roots].some((root) => root !== undefined && within(root, wanted));
  if (elsewhere && inside && real === undefined) return wanted;
  const message =
    inside && real === undefined
      ? `there is no folder ${wanted}`
      : `${wanted} is outside the workspaces (${config.workspaces.join(', ')}); add it to "workspaces" in belay.yaml`;
  return { code: 'invalid_value', path: 'workspace', message };
}

function realFolder(path: string): string | undefined {
  try {
    return statSync(path).isDirectory() ? realpathSync.native(path) : undefined;
  } catch {
    return undefined;
  }
}
