// A run's copy and its steps' copies. Each stands for a snapshot, and is made only when something may write in it.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { CallFailure } from '../../core/run/call.js';
import type { StepCopy } from '../../core/run/files/contract.js';
import { LISTED_PATHS } from '../../core/view/fold-files.js';
import { writeAtomic } from '../../platform/atomic-file.js';
import { checked } from '../../platform/store/records.js';
import { makeCopy, removeCopy } from '../../workspace/copies/copy.js';
import { fingerprint } from '../../workspace/copies/inspect.js';
import { FilesFailure, pathText } from '../../workspace/snapshots/change.js';
import { forgetFolder, seedFolder } from '../../workspace/snapshots/snapshot.js';
import { OpenCalls, startingSnapshot } from './open-calls.js';
import { recordAt, START } from './records.js';
import { copyDirIn, type Place, type Site, snapshotOf, UNSHARED } from './site.js';

export const STEP_COPY = recordAt(
  'copies',
  z.object({
    /** The snapshot of the run's files that it began with, or last took in. */
    base: z.string(),
    /** A later one that is being merged into it. */
    takingIn: z.string().optional(),
    /** The files in which that left conflict markers. */
    marked: z.array(z.string()).optional(),
    /** What the merge that took it in has to tell the agent. Made again, it must not merge instead. */
    conflict: z.object({ position: z.string(), message: z.string() }).optional(),
  }),
);

/** The folder that a call is to work in: a copy, or the user's own. One that only `reads` may be given the source. */
export async function workingDir(
  site: Site,
  step: StepCopy | undefined,
  { reads = false } = {},
): Promise<string> {
  if (!step && !site.run.files?.copy) return site.folder.dir;
  if (site.elsewhere) throw new FilesFailure(UNSHARED);
  const dir = copyDirIn(site.dir, step?.name);
  if (existsSync(protectedList(dir))) return dir;
  const at = step ? await baseOf(site, step) : await runCopySnapshot(site);
  const source = step && existsSync(site.copy.dir) ? site.copy.dir : site.folder.dir;
  if (reads && !existsSync(dir) && (await site.repo.locked(() => snapshotOf(site, source))) === at)
    return source;
  return fillCopy(site, step, { source, at });
}

export async function fillCopy(
  site: Site,
  step: StepCopy | undefined,
  { source, at }: { source: string; at: string },
): Promise<string> {
  const { repo, exclude } = site;
  const target = copyDirIn(site.dir, step?.name);
  const { withoutGit } = await makeCopy(repo, { source, target, at, exclude });
  await repo.locked(() => seedFolder(repo, target, at));
  for (const folder of withoutGit) {
    const cure = 'Setting core.worktree in that repository mends this.';
    site.warnings.push(
      `The copy of ${join(site.folder.dir, folder)} has no git history, since its .git leads to a repository that does not name it in turn. ${cure}`,
    );
  }
  if (!step) await repo.locked(() => new OpenCalls(site, site.copy).begin(at));
  await noteProtected(site, step, { exclusive: true });
  return target;
}

/** Where the run's own files are. An isolated run's copy is made for this. */
export async function runPlace(site: Site): Promise<Place> {
  if (!site.run.files?.copy) return site.folder;
  await workingDir(site, undefined);
  return site.copy;
}

/** What the run's copy holds, or would hold if it were made now. */
async function runCopySnapshot(site: Site): Promise<string> {
  const snapshot = new OpenCalls(site, site.copy).latest ?? (await START.read(site.bucket))?.snapshot;
  if (snapshot === undefined) throw new FilesFailure('The run has no first snapshot to make its copy from.');
  return snapshot;
}

/** The run's files as they were when the step first looked at them. */
async function baseOf(site: Site, { name, like }: StepCopy): Promise<string> {
  const { bucket, repo, copy, folder } = site;
  const known = await STEP_COPY.read(bucket, name);
  if (known) return known.base;
  let base = like === undefined ? undefined : (await STEP_COPY.read(bucket, like))?.base;
  if (site.run.files?.copy && !existsSync(copy.dir)) base ??= await runCopySnapshot(site);
  base ??= await repo.locked(() => startingSnapshot(site, site.run.files?.copy ? copy : folder));
  return (await STEP_COPY.create(bucket, { base }, name)).base;
}

export async function dropCopy({ repo }: Pick<Site, 'repo'>, dir: string): Promise<void> {
  await removeCopy(dirname(dir));
  await repo.locked(() => forgetFolder(repo, dir));
}

/** It is written last, so it also says that the copy is ready. */
function protectedList(dir: string): string {
  return join(dirname(dir), 'protected.json');
}

/** A step's exceptions lift nothing that the run protects, so each list is matched by itself. */
async function protectedFiles(site: Site, step: StepCopy | undefined): Promise<Record<string, string>> {
  const workspace = join(copyDirIn(site.dir, step?.name), site.prefix);
  const lists = [site.run.files?.copy?.protect, step?.protect].filter((globs) => globs !== undefined);
  const found = await Promise.all(lists.map((globs) => fingerprint(workspace, globs)));
  return Object.fromEntries(found.flatMap((files) => Object.entries(files)));
}

export async function noteProtected(
  site: Site,
  step: StepCopy | undefined,
  { exclusive = false } = {},
): Promise<void> {
  const text = JSON.stringify(Object.entries(await protectedFiles(site, step)));
  await writeAtomic(protectedList(copyDirIn(site.dir, step?.name)), text, { exclusive });
}

/** Fails as a check does unless the copy's protected files are as they were. */
export async function checkProtected(site: Site, step: StepCopy | undefined): Promise<void> {
  const list = protectedList(copyDirIn(site.dir, step?.name));
  if (!existsSync(list)) return;
  const entries = z.array(z.tuple([z.string(), z.string()]));
  const was = new Map(checked(JSON.parse(readFileSync(list, 'utf8')), entries, `The file ${list}`));
  const is = new Map(Object.entries(await protectedFiles(site, step)));
  const changed = [...new Set([...was.keys(), ...is.keys()])].filter(
    (path) => was.get(path) !== is.get(path),
  );
  if (changed.length === 0) return;
  const lines = changed
    .sort()
    .slice(0, LISTED_PATHS)
    .map((path) => {
      const how = !was.has(path) ? 'was added' : is.has(path) ? 'was changed' : 'was deleted';
      return `- ${pathText(path)} ${how}`;
    });
  if (changed.length > lines.length) lines.push(`- and ${changed.length - lines.length} more`);
  const message = [
    'Protected files are not as they were. Nothing passes until they are again:',
    ...lines,
  ].join('\n');
  throw new CallFailure('check_failed', message);
}
