// Where a run's files, snapshots and copies are on a worker's disk.
import { randomUUID } from 'node:crypto';
import { join, relative, resolve } from 'node:path';
import { CallFailure, type RunContext } from '../../core/run/call.js';
import { type Bucket, digest } from '../../platform/store/store.js';
import { identityOf } from '../../workspace/sandbox/protected.js';
import { FilesFailure, type RawPath } from '../../workspace/snapshots/change.js';
import { Repository } from '../../workspace/snapshots/repository.js';
import { findRoot, whyNoSnapshots } from '../../workspace/snapshots/root.js';
import { takeSnapshot } from '../../workspace/snapshots/snapshot.js';
import type { CallDeps } from '../calls/context.js';
import { ORIGIN, type Origin } from './records.js';

export type FilesDeps = Pick<
  CallDeps,
  'store' | 'workDir' | 'excluded' | 'hasWorkspace' | 'permissions' | 'sandbox'
>;

export const UNCONFINED =
  'Nothing keeps a command that runs without the sandbox inside its copy. Whatever changes in your folder during one is reported too.';

export const UNSHARED =
  'The run began on a worker with another work directory. Workers that share a workspace must share BELAY_WORK_DIR too.';

/** A folder whose changes are followed. */
export interface Place {
  kind: 'folder' | 'copy';
  dir: string;
  /** The file that lists the calls which are open there. */
  calls: string;
}

export interface Site extends Pick<Origin, 'owner' | 'prefix'> {
  deps: FilesDeps;
  run: RunContext;
  bucket: Bucket;
  repo: Repository;
  /** The user's folder: the top of the repository around the workspace, or else the workspace. */
  folder: Place;
  copy: Place;
  /** The run's own part of the work directory. */
  dir: string;
  exclude: RawPath[];
  /** The run began with another work directory than this worker's. */
  elsewhere: boolean;
  /** What the run is to be told of the copies that were made for this call. */
  warnings: string[];
}

export async function siteOf(deps: FilesDeps, run: RunContext): Promise<Site> {
  const bucket = deps.store.run(run.id);
  const workDir = identityOf(deps.workDir);
  const origin = (await ORIGIN.read(bucket)) ?? (await ORIGIN.create(bucket, await originOf(run, workDir)));
  const { owner, prefix } = origin;
  // The workspace may have moved since, and its root with it.
  const root = resolve(run.workspace, relative(`/${prefix}`, '/'));
  if (join(root, prefix) !== run.workspace)
    throw new FilesFailure(
      `The run began in ${prefix} of a repository, and ${run.workspace} is no such folder.`,
    );
  const { repository, calls, dir } = pathsOf(deps.workDir, origin);
  return {
    deps,
    run,
    bucket,
    owner,
    prefix,
    dir,
    repo: await Repository.open(repository),
    folder: { kind: 'folder', dir: root, calls },
    copy: { kind: 'copy', dir: copyDirIn(dir), calls: join(dir, 'calls.json') },
    exclude: deps.excluded(root),
    elsewhere: origin.workDir !== workDir,
    warnings: [],
  };
}

export function pathsOf(
  workDir: string,
  { repository, owner }: Pick<Origin, 'repository' | 'owner'>,
): { repository: string; calls: string; dir: string } {
  return {
    repository: join(workDir, 'snapshots', digest(repository)),
    calls: join(workDir, 'calls', `${digest(repository)}.json`),
    dir: runDirOf(workDir, owner),
  };
}

function runDirOf(workDir: string, owner: string): string {
  return join(workDir, 'runs', digest(owner));
}

/** The file in which `carry` keeps the plan of one operation. */
export function intentOf(
  { deps, owner }: { deps: Pick<FilesDeps, 'workDir'>; owner: string },
  name: string,
): string {
  return join(runDirOf(deps.workDir, owner), 'intents', digest(name));
}

/** The run's copy or, by its name, a step's. Each has a parent folder to itself. */
export function copyDirIn(runDir: string, name?: string): string {
  return join(runDir, 'copies', name === undefined ? 'run' : digest(name, 16), 'files');
}

async function originOf({ workspace, files }: RunContext, workDir: string): Promise<Origin> {
  const why = await whyNoSnapshots(workspace);
  if (why !== undefined) throw new FilesFailure(why);
  const root = await findRoot(workspace);
  return {
    repository: root,
    owner: randomUUID(),
    prefix: relative(root, workspace),
    workDir,
    protect: files?.copy?.protect,
  };
}

/** The caller holds the repository's lock. */
export async function snapshotOf({ repo, owner, exclude }: Site, dir: string): Promise<string> {
  const snapshot = await takeSnapshot(repo, dir, { exclude });
  await repo.keep(owner, snapshot);
  return snapshot;
}

/** For `catch`: what is wrong with the files fails the call, and is no fault of Belay's. */
export function asCallFailure(error: unknown): never {
  throw error instanceof FilesFailure ? new CallFailure('files_failed', error.message) : error;
}
