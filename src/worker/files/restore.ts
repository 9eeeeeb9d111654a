// Takes a run's changes out of the user's folder, or the latest restore back.
import { z } from 'zod';
import type { Restored, RestoreRequest } from '../../core/api/files.js';
import { RequestError } from '../../core/api/request-error.js';
import { type RawPath, reversed } from '../../workspace/snapshots/change.js';
import { among, gitChangeOf, shownPaths } from './describe.js';
import { OpenCalls } from './open-calls.js';
import {
  type ChangeRecord,
  netChanges,
  readChangeRecord,
  readChangeRecords,
  recordAt,
  selectRecords,
} from './records.js';
import type { Site } from './site.js';
import { writeChanges } from './write.js';

const DURING_COMMANDS =
  "An edit that you made while one of the run's commands ran counts as the run's, and is taken back with the rest.";

/** The restores that have not been undone, oldest first, by the names of their records. */
const RESTORES = recordAt(
  'restores',
  z.object({
    standing: z.array(
      z.object({
        name: z.string(),
        execution: z.string(),
        steps: z.array(z.string()),
        /** With `to`: the records that it took back. Otherwise that is all of them. */
        records: z.array(z.string()).optional(),
      }),
    ),
    /** The latest undo, and what it took back, for when it is made again after a crash. */
    undone: z.object({ by: z.string(), name: z.string() }).optional(),
  }),
);

export interface Restoring extends RestoreRequest {
  name: string;
  /** The run's execution that ended last. */
  execution: string;
  /** With `to`: the steps whose changes stay, and the records that do whatever their step has done since. */
  keep?: string[];
  keepRecords?: string[];
}

/** `steps`: those whose changes have been taken back since the run last ended. */
export function restoreFiles(site: Site, asked: Restoring): Promise<Restored & { steps: string[] }> {
  const { repo, bucket, folder, run } = site;
  const { name, execution, dryRun, force, undo } = asked;
  return repo.locked(async () => {
    const calls = new OpenCalls(site, folder);
    const hasBegun = calls.has(name) || (await readChangeRecord(bucket, name)) !== undefined;
    const [writer] = hasBegun ? [] : calls.others();
    if (writer !== undefined) throw busy(writer);
    // A terminated run may have left a call open.
    for (const open of calls.own()) if (open !== name) await calls.close(open);

    const records = (await readChangeRecords(bucket)).filter((record) => record.name !== name);
    const kept = (await RESTORES.read(bucket)) ?? { standing: [] };
    const last = kept.undone?.by === name ? kept.undone.name : kept.standing.at(-1)?.name;
    const chosen = undo
      ? records.filter((record) => record.name === last)
      : chosenRecords(site, records, asked);
    if (undo && chosen.length === 0)
      throw new RequestError('conflict', `Run ${run.id} has no restore to undo.`);
    const wanted = among({ workspace: run.workspace, prefix: site.prefix }, asked.paths);
    const changes = await netChanges(site, chosen, wanted);
    const doubtful = force ? [] : changes.filter(({ collided }) => collided);
    const back = changes.filter((change) => !doubtful.includes(change)).map(reversed);
    const writing = { name, step: null, by: 'restore' as const, dryRun };
    const { written, conflicts } = await writeChanges(site, folder, back, {
      ...writing,
      onConflict: force ? 'overwrite' : 'skip',
    });

    const paths = new Set(written.map(({ path }) => path));
    const left = [
      ...conflicts.filter((path) => !paths.has(path)),
      ...doubtful.map(({ path }) => path),
    ].sort();
    let standing = kept.standing.filter((each) => each.name !== name);
    if (!undo && paths.size > 0)
      standing.push({
        name,
        execution,
        steps: stepsBehind(site, records, asked, paths),
        records: asked.keep && chosen.map((record) => record.name),
      });
    // An undo of some files, or one that met a conflict, can be asked for again.
    const isUndone = undo && last !== undefined && left.length === 0 && !asked.paths;
    if (isUndone) standing = standing.filter((each) => each.name !== last);
    if (!dryRun)
      await RESTORES.write(bucket, { standing, undone: isUndone ? { by: name, name: last } : undefined });

    const byCommand = chosen.some(
      ({ by, changes: made }) => by === 'command' && made.some(({ path }) => paths.has(path)),
    );
    return {
      restored: shownPaths(site, [...paths].sort(), Infinity),
      conflicts: shownPaths(site, left, Infinity),
      git: undo ? null : gitChangeOf(chosen.filter(({ place }) => place === 'folder')),
      notes: byCommand && chosen[0]?.place === 'folder' ? [DURING_COMMANDS] : [],
      steps: [...new Set(standing.flatMap((each) => (each.execution === execution ? each.steps : [])))],
    };
  });
}

/** The restores that stand, and the changes of the run's copy that they took out of the folder, but for the `known` ones. */
export async function takenBackSince(
  { bucket }: Site,
  all: ChangeRecord[],
  known: string[] = [],
): Promise<{ restores: string[]; takenBack: ChangeRecord[] }> {
  const { standing = [] } = (await RESTORES.read(bucket)) ?? {};
  const takenBack = standing
    .filter(({ name }) => !known.includes(name))
    .flatMap(({ name, records }) => {
      const paths = new Set(all.find((record) => record.name === name)?.changes.map(({ path }) => path));
      return all
        .filter((record) => record.place === 'copy' && (records?.includes(record.name) ?? true))
        .map((record) => ({ ...record, changes: record.changes.filter(({ path }) => paths.has(path)) }));
    });
  return { restores: standing.map(({ name }) => name), takenBack };
}

export function busy(run: string): RequestError {
  return new RequestError(
    'conflict',
    `Run ${run} is writing in that folder. Restore once it has ended, or cancel it.`,
  );
}

/** Says of a record whether it is from after the moment that `to` names. */
function laterThan({ keep, keepRecords }: Restoring): (record: ChangeRecord) => boolean {
  const [steps, names] = [new Set(keep), new Set(keepRecords)];
  return ({ step, name }) => step === null || !(steps.has(step) || names.has(name));
}

/** An apply is one record with no step, so an isolated run's steps are told apart by the records of its copy. */
function chosenRecords({ run }: Site, records: ChangeRecord[], asked: Restoring): ChangeRecord[] {
  const isLater = laterThan(asked);
  if (!asked.keep || !run.files?.copy) return selectRecords(records, 'folder', isLater, { toNow: true });
  const appliedAtMs = records.findLast(({ by }) => by === 'apply')?.atMs ?? 0;
  return selectRecords(records, 'copy', (record) => isLater(record) && record.atMs < appliedAtMs);
}

function stepsBehind(
  { run }: Site,
  records: ChangeRecord[],
  asked: Restoring,
  paths: Set<RawPath>,
): string[] {
  const place = run.files?.copy ? 'copy' : 'folder';
  return records
    .filter(laterThan(asked))
    .flatMap(({ step, ...record }) =>
      step !== null && record.place === place && record.changes.some(({ path }) => paths.has(path))
        ? [step]
        : [],
    );
}
