// What a worker does with a run's calls about its files.
import { existsSync } from 'node:fs';
import { z } from 'zod';
import { CallFailure, type Outcome, type Sent } from '../../core/run/call.js';
import type { FilesCall, FilesOutcome, FilesSpec, Traces } from '../../core/run/files/contract.js';
import { LISTED_PATHS } from '../../core/view/fold-files.js';
import { readSnapshot } from '../../workspace/snapshots/snapshot.js';
import type { CallDeps } from '../calls/context.js';
import { workspaceIsLost } from '../calls/permission-gate.js';
import {
  applyPending,
  dropAppliedCopy,
  isEmpty,
  type Pending,
  readPending,
  reviewOf,
  sumUp,
} from './apply.js';
import { endBackground } from './background.js';
import { checkProtected, fillCopy } from './copies.js';
import { changedBy } from './describe.js';
import { startingSnapshot } from './open-calls.js';
import { ORIGIN, readChangeRecords, recordAt, START } from './records.js';
import {
  asCallFailure,
  copyDirIn,
  type FilesDeps,
  pathsOf,
  type Site,
  siteOf,
  UNCONFINED,
  UNSHARED,
} from './site.js';
import { endStepCopy, mergeStepCopy } from './step-copy.js';

const touchedSchema = z.object({ paths: z.array(z.string()), count: z.int() });

/** The answer of a merge, which removes the copy that a second attempt would need. */
const MERGED = recordAt(
  'merged',
  z.object({
    changed: z.array(touchedSchema.extend({ snapshot: z.string() })).optional(),
    warnings: z.array(z.string()).optional(),
  }),
);

/** A merge or an apply is short and all or nothing, so even a call that is being stopped is seen through. */
export async function makeFilesCall(
  deps: FilesDeps & Pick<CallDeps, 'spool'>,
  call: Sent<FilesCall>,
): Promise<Outcome<'files'>> {
  const session = 'session' in call ? call.session : undefined;
  const ended = session === undefined ? {} : { traces: await endBackground(deps, call, session) };
  if (call.do === 'stop') return { kind: 'passed', ...ended };
  if (!deps.hasWorkspace(call.run.workspace))
    throw new CallFailure('files_failed', workspaceIsLost(call.run));
  return siteOf(deps, call.run)
    .then(async (site) => ({ ...(await act(site, call)), ...ended }))
    .catch(asCallFailure);
}

async function act(site: Site, call: Exclude<FilesCall, { do: 'stop' }>): Promise<FilesOutcome> {
  const { copy, position } = call;
  switch (call.do) {
    case 'open': {
      await openFiles(site, call.from);
      const warnings = site.run.files?.copy && !site.deps.sandbox.available ? [UNCONFINED] : [];
      return { kind: 'opened', traces: { ...(call.from && (await takenOver(site))), warnings } };
    }
    case 'guard':
      await checkProtected(site, copy);
      return { kind: 'passed' };
    case 'merge': {
      if (!copy) return { kind: 'passed' };
      const name = `${copy.name} ${position}`;
      const traces: Traces = await MERGED.once(site.bucket, name, () => mergeStepCopy(site, call, copy));
      await endStepCopy(site, copy, { merged: true });
      return { kind: 'passed', traces };
    }
    case 'discard':
      if (copy) await endStepCopy(site, copy, { merged: false });
      return { kind: 'passed' };
    case 'review':
      return review(site, position);
    case 'apply':
      return deliver(site, position, call.hash, await readPending(site, call.hash));
  }
}

/** A fork's copy is made at once, while its parent's is still there to be copied. */
async function openFiles(site: Site, from: FilesSpec['from']): Promise<void> {
  const { repo, bucket, folder, owner, deps } = site;
  if (from && site.elsewhere) throw new CallFailure('files_failed', UNSHARED);
  const start =
    (await START.read(bucket)) ??
    (await repo.locked(async () => {
      const snapshot = from?.snapshot ?? (await startingSnapshot(site, folder));
      await repo.keep(owner, snapshot);
      const { leftOut } = await readSnapshot(repo, snapshot);
      const surprisesFirst = leftOut.toSorted(
        (a, b) => Number(a.why === 'ignored') - Number(b.why === 'ignored'),
      );
      return START.create(bucket, { snapshot, leftOut: surprisesFirst.slice(0, LISTED_PATHS) });
    }));
  if (!from) return;
  const parent = await ORIGIN.read(deps.store.run(from.run));
  const parentCopy = parent && copyDirIn(pathsOf(deps.workDir, parent).dir);
  await fillCopy(site, undefined, {
    source: parentCopy && existsSync(parentCopy) ? parentCopy : folder.dir,
    at: start.snapshot,
  });
}

/** The changes that a fork's copy begins with, and that its user's folder lacks. */
async function takenOver(site: Site): Promise<Traces> {
  const records = await readChangeRecords(site.bucket);
  const last = records.at(-1);
  return {
    changed: last && [changedBy(site, { ...last, changes: records.flatMap(({ changes }) => changes) })],
  };
}

async function review(site: Site, position: string): Promise<FilesOutcome> {
  await checkProtected(site, undefined);
  const found = await sumUp(site);
  // A run that was terminated during its apply has yet to hear that nothing is left.
  if (!found) return { kind: 'applied', touched: { paths: [], count: 0 }, branches: [] };
  const { pending, hash } = found;
  // Changes that have come to nothing are dealt with by applying them.
  if (isEmpty(pending)) return deliver(site, position, hash, pending);
  const { conflicts } = await applyPending(site, pending, { name: position, dryRun: true });
  return { kind: 'reviewed', review: await reviewOf(site, hash, pending, conflicts) };
}

async function deliver(site: Site, position: string, hash: string, pending: Pending): Promise<FilesOutcome> {
  const name = `apply ${hash} ${position}`;
  const { applied, conflicts, branches } = await applyPending(site, pending, { name });
  if (conflicts.length > 0)
    return { kind: 'reviewed', review: await reviewOf(site, hash, pending, conflicts) };
  await dropAppliedCopy(site, pending);
  const touched = { paths: applied.slice(0, LISTED_PATHS), count: applied.length };
  return { kind: 'applied', touched, branches: branches.map((branch) => branch.name) };
}
