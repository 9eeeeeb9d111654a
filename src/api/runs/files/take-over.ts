// How a fork or a follow-up comes to begin with another run's files.
import { randomUUID } from 'node:crypto';
import type { Bucket, Store } from '../../../platform/store/store.js';
import {
  type ChangeRecord,
  copyChangeRecord,
  ORIGIN,
  type Origin,
  readChangeRecords,
  START,
} from '../../../worker/files/records.js';
import type { EventLog } from '../event-log.js';

/** A run's files at one moment. `records` are those of its changes before then that the user's folder does not hold. */
export interface FilesAt {
  from: { run: string; snapshot: string };
  origin: Origin;
  records: ChangeRecord[];
}

/** The files after the event with the number `moment`. Undefined if the run took no snapshots. */
export async function filesAt(store: Store, log: EventLog, moment: number): Promise<FilesAt | undefined> {
  const view = log.view();
  const bucket = store.run(view.id);
  const { isolated = false, unapplied, restored } = view.files ?? {};
  const place = isolated ? 'copy' : 'folder';
  const everywhere = await readChangeRecords(bucket);
  const all = everywhere.filter((record) => record.place === place);
  const told = new Set(
    log.events.slice(0, moment).flatMap((event) => (event.type === 'files.changed' ? [event.snapshot] : [])),
  );
  // What the run itself took over is from before its start.
  const startMs = (view.forkedFrom ?? view.follows) ? Date.parse(view.startedAt) : 0;
  const lastTold = all.findLastIndex(({ name, atMs }) => told.has(name) || atMs < startMs);
  const own = all.slice(0, lastTold + 1).findLast(({ atMs }) => atMs >= startMs);
  const snapshot = own?.snapshot ?? (await START.read(bucket))?.snapshot;
  const origin = await ORIGIN.read(bucket);
  if (snapshot === undefined || !origin || openedAfterRetry(log, moment)) return undefined;
  const takenBack = log.events.findLast((event) => event.type === 'run.restored')?.steps ?? [];
  // A copy may have changed again after it was applied, as by a `finally` step.
  const appliedAtMs = restored ? 0 : (everywhere.findLast(({ by }) => by === 'apply')?.atMs ?? 0);
  const isAbsent = ({ step, atMs }: ChangeRecord): boolean =>
    Boolean(isolated && unapplied && atMs > appliedAtMs) ||
    Boolean(restored && step !== null && takenBack.includes(step));
  const records = all.slice(0, lastTold + 1).filter(isAbsent);
  return {
    from: { run: view.id, snapshot },
    origin,
    records: records.map((record) => ({ ...record, place: 'copy', git: undefined })),
  };
}

/** Snapshots began only with a retry since, so the first one has later files. */
function openedAfterRetry({ events }: EventLog, moment: number): boolean {
  const opened = events.findLastIndex(({ type }) => type === 'files.opened');
  return events.slice(moment, Math.max(moment, opened)).some(({ type }) => type === 'run.retried');
}

/** Makes those changes the new run's own, so that its diff and its apply include them. It may be done twice. */
export async function takeOver(store: Store, { from, origin, records }: FilesAt, to: Bucket): Promise<void> {
  await ORIGIN.create(to, { ...origin, owner: randomUUID() });
  for (const each of records)
    await copyChangeRecord(store.run(from.run), to, each, `${from.run} ${each.name}`);
}
