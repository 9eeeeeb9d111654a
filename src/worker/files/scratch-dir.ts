// A run's scratch folder, which a flow names as {{run.dir}}. It lies in the work directory, where only its run's calls see it.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { z } from 'zod';
import { CallFailure, type RunContext } from '../../core/run/call.js';
import type { Bucket, Store } from '../../platform/store/store.js';
import type { MountedCopy } from '../../workspace/copies/mounted.js';
import { copyTree, removeTree } from '../../workspace/copies/tree.js';
import { onDisk, realPath, within } from '../../workspace/sandbox/paths.js';
import { identityOf } from '../../workspace/sandbox/protected.js';
import { recordAt } from './records.js';

/**
 * The first worker to be asked decides. The path is part of calls' keys, so every other worker must give the same.
 * The name is random because a run's id may be used again, after a prune or by another service.
 */
const scratchDirSchema = z.object({ name: z.uuid(), path: z.string(), workDir: z.string() });
export const SCRATCH_DIR = recordAt('scratch-dir', scratchDirSchema);
/** Of a fork: the names of the folders of its parent, that one's parent and so on. It copies the first that exists. */
const SOURCES = recordAt('scratch-sources', z.object({ names: z.array(z.uuid()) }));

interface ScratchDeps {
  store: Store;
  workDir: string;
}

export interface ScratchDir {
  path: string;
  /** It is in another work directory than this worker's. */
  elsewhere: boolean;
}

/** The value of {{run.dir}}. The folder itself is made before the first command or tool call. */
export async function scratchDirOf(deps: ScratchDeps, run: Pick<RunContext, 'id'>): Promise<string> {
  return (await recordOf(deps, deps.store.run(run.id))).path;
}

/** The folder of the run's outside agents. It lies beside the scratch folder, and is removed with that. */
export async function agentsDirOf(deps: ScratchDeps, run: Pick<RunContext, 'id'>): Promise<string> {
  const { path, workDir } = await recordOf(deps, deps.store.run(run.id));
  if (workDir === identityOf(deps.workDir)) return `${dirname(path)}.agents`;
  const advice = 'Workers of one queue must share BELAY_WORK_DIR, at the same path.';
  throw new CallFailure(
    'denied',
    `The run's outside agents are in another work directory than this worker's. ${advice}`,
  );
}

async function recordOf({ workDir }: ScratchDeps, bucket: Bucket): Promise<z.infer<typeof scratchDirSchema>> {
  const name = randomUUID();
  return (
    (await SCRATCH_DIR.read(bucket)) ??
    SCRATCH_DIR.create(bucket, { name, path: pathIn(workDir, name), workDir: identityOf(workDir) })
  );
}

/** Each has a parent folder to itself, so that one rename puts it in place and none can replace it. */
function pathIn(workDir: string, name: string): string {
  return join(workDir, 'scratch', name, 'files');
}

/** Makes the folder unless it is there. */
export async function openScratchDir(
  deps: ScratchDeps,
  run: RunContext,
  copy?: MountedCopy,
): Promise<ScratchDir> {
  const bucket = deps.store.run(run.id);
  const { name, path, workDir } = await recordOf(deps, bucket);
  if (workDir !== identityOf(deps.workDir) || path !== pathIn(deps.workDir, name))
    return { path, elsewhere: true };
  if (!existsSync(dirname(path))) {
    const sources = (await SOURCES.read(bucket))?.names.map((each) => pathIn(deps.workDir, each));
    const source = sources?.find((each) => existsSync(each));
    if (source !== undefined) await copyWhole(source, path);
  }
  await mkdir(path, { recursive: true, mode: 0o700 });
  // Where the work directory lies in the workspace, a copy lacks the place at which to mount the folder.
  if (copy && within(copy.root, path) && realPath(path, copy) === path)
    await mkdir(onDisk(path, copy), { recursive: true });
  return { path, elsewhere: false };
}

/** All or nothing. Of several calls that copy at once, the first to finish wins. */
async function copyWhole(source: string, path: string): Promise<void> {
  const draft = await mkdtemp(`${dirname(path)}.`);
  try {
    await mkdir(join(draft, basename(path)), { mode: 0o700 });
    await copyTree(source, join(draft, basename(path)), []);
    await rename(draft, dirname(path));
  } catch (error) {
    await removeTree(draft);
    if (!existsSync(path)) throw error;
  }
}

/** Has a fork's folder begin as a copy of its parent's. */
export async function inheritScratchDir(parent: Bucket, fork: Bucket): Promise<void> {
  const [own, older] = await Promise.all([SCRATCH_DIR.read(parent), SOURCES.read(parent)]);
  const names = [...(own ? [own.name] : []), ...(older?.names ?? [])];
  if (names.length > 0) await SOURCES.create(fork, { names });
}

/** All that the work directory holds under that name: the folder, its agents' folder, and copies that a kill has left unfinished. */
export async function scratchDirParts(workDir: string, name: string): Promise<string[]> {
  const all = join(workDir, 'scratch');
  const entries = await readdir(all).catch(() => []);
  return entries.filter((entry) => entry.split('.')[0] === name).map((entry) => join(all, entry));
}
