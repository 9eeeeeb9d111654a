import { z } from 'zod';
import { RequestError } from '../../core/api/request-error.js';
import { type RunSettings, runSettingsSchema } from '../../core/api/requests.js';
import { budgetSchema, problemSchema } from '../../core/plan/schema.js';
import type { RunEvent } from '../../core/view/events.js';
import { type Lease, takeLease } from '../../platform/lease.js';
import { archive, archivedEvents, readEnding } from '../../platform/store/archive.js';
import { readRecord, recordText } from '../../platform/store/records.js';
import type { Bucket } from '../../platform/store/store.js';
import { REQUEST_TIMEOUT_MS } from './temporal.js';

const REQUEST = 'request';
const STARTED = 'started';
const CUT_SHORT = 'archive/cut-short';
/** Longer than a request that a dead holder left under way, or than a live one waits for the store. */
const LAPSE_MS = 3 * REQUEST_TIMEOUT_MS;

/** The budget is in `budgets`. */
export const recordedSettings = runSettingsSchema.omit({ budget: true });

/** Written before the run is started, so that a repeat is known for one whatever became of the run. */
const requestSchema = z.object({
  id: z.string(),
  hash: z.string(),
  warnings: z.array(problemSchema).optional(),
  /** What lies below and above the flow's own budget. A run of 0.1.0 has no such record. */
  budgets: z.object({ config: budgetSchema, request: budgetSchema }).optional(),
  settings: recordedSettings.optional(),
});
type RequestRecord = z.infer<typeof requestSchema>;

/** The events of an execution that was ended from outside, and so could not archive them itself. */
const cutShortSchema = z.object({ execution: z.string(), segment: z.string() });
type CutShort = z.infer<typeof cutShortSchema>;

export function readRequest(bucket: Bucket): Promise<RequestRecord | undefined> {
  return readRecord(bucket, REQUEST, requestSchema);
}

/** Null for a run of 0.1.0. */
export async function readSettings(bucket: Bucket): Promise<RunSettings | null> {
  const { settings, budgets } = (await readRequest(bucket)) ?? {};
  return settings ? { ...settings, budget: budgets?.request } : null;
}

export function recordRequest(bucket: Bucket, record: RequestRecord): Promise<boolean> {
  return bucket.create(REQUEST, recordText(record));
}

export function recordStart(bucket: Bucket): Promise<void> {
  return bucket.write(STARTED, recordText({}));
}

export async function wasStarted(bucket: Bucket): Promise<boolean> {
  return (await bucket.read(STARTED)) !== undefined;
}

/** Temporal shows a deleted execution for a while, but a closed run with an empty bucket has been pruned. */
export async function isKept(bucket: Bucket): Promise<boolean> {
  return (await bucket.read(REQUEST)) !== undefined || (await bucket.list('archive')).length > 0;
}

export function readCutShort(bucket: Bucket): Promise<CutShort | undefined> {
  return readRecord(bucket, CUT_SHORT, cutShortSchema);
}

export async function recordCutShort(
  bucket: Bucket,
  run: string,
  execution: string,
  events: RunEvent[],
): Promise<void> {
  const segment = await archive(bucket, { run, execution, previous: null, events, state: null });
  await bucket.write(CUT_SHORT, recordText({ execution, segment } satisfies CutShort));
}

/** The run as it last ended, by the store alone. */
export async function readArchived(
  bucket: Bucket,
): Promise<{ execution: string; events: RunEvent[] } | undefined> {
  const endings = (await Promise.all([readEnding(bucket), readCutShort(bucket)])).flatMap(
    (each) => each ?? [],
  );
  const loaded = await Promise.all(
    endings.map(async ({ execution, segment }) => ({
      execution,
      events: await archivedEvents(bucket, segment),
    })),
  );
  const endMs = ({ events }: { events: RunEvent[] }): number => Date.parse(events.at(-1)?.at ?? '');
  return loaded.sort((a, b) => endMs(b) - endMs(a))[0];
}

export function noSuchRun(id: string): RequestError {
  return new RequestError('not_found', `There is no run "${id}". \`belay list\` shows the runs.`);
}

/** The right to retry or to prune an execution that has ended, stored under `claims`. Undefined if another has it. */
export function leaseEnded(bucket: Bucket, execution: string): Promise<Lease | undefined> {
  return takeLease(bucket, `claims/${execution}`, LAPSE_MS);
}
