// Restoring and applying. Only a worker has the folder, so the API checks the request and sends one.
import { randomUUID } from 'node:crypto';
import type { Applied, ApplyRequest, Restored, RestoreRequest } from '../../../core/api/files.js';
import { invalid, RequestError } from '../../../core/api/request-error.js';
import { endedBy, momentOf, recordsBy } from '../../../core/run/moment.js';
import type { RunView } from '../../../core/view/schema.js';
import { digest } from '../../../platform/store/store.js';
import {
  ERRAND,
  ERRAND_ANSWER,
  ERRAND_CLAIM,
  type ErrandAnswer,
  type ErrandRequest,
} from '../../../worker/files/errand.js';
import { ORIGIN } from '../../../worker/files/records.js';
import { busy } from '../../../worker/files/restore.js';
import { within } from '../../../workspace/sandbox/paths.js';
import type { RunsDeps } from '../deps.js';
import { stepIn } from '../read.js';
import { leaseEnded } from '../records.js';
import type { Reading } from '../timeline.js';
import { runsWhere } from '../visibility.js';

/** For a worker to begin, and then to finish. */
const BEGIN_MS = 20_000;
const FINISH_MS = 240_000;
const RUNS_PER_PAGE = 1000;

/** At most one errand that changes a run's files is under way at a time, since Temporal gives an id to one workflow. */
function errandId(run: string): string {
  return `belay-files-${digest(run, 16)}`;
}

export async function restoreRun(
  deps: RunsDeps,
  id: string,
  request: RestoreRequest,
  by: string,
): Promise<Restored> {
  const reading = await endedRun(deps, id, 'restored');
  const { log } = reading;
  const run = log.view();
  const { to, undo, dryRun } = request;
  if (to !== undefined && undo) {
    throw invalid('The request is not valid', [
      { code: 'invalid_value', path: 'to', message: 'give "to" or "undo", not both' },
    ]);
  }
  const moment = to === undefined ? undefined : (momentOf(log.events, stepIn(run, to).id) ?? null);
  if (moment === null)
    throw new RequestError(
      'conflict',
      `Step ${to ?? ''} never completed, so there is no moment to go back to.`,
    );
  const keep = moment === undefined ? undefined : [...endedBy(log.events, moment)];
  const keepRecords = moment === undefined ? undefined : recordsBy(log.events, moment);
  const writer = dryRun ? undefined : await writerIn(deps, run);
  if (writer !== undefined) throw busy(writer);
  const answer = await send(deps, reading, { ...request, do: 'restore', keep, keepRecords }, by);
  if (!('restored' in answer)) throw new Error('A restore got the answer to an apply.');
  const inCopy = "The run's copy was never applied, so its changes are not in your folder.";
  const { restored } = answer;
  return run.files?.unapplied && !run.files.applied
    ? { ...restored, notes: [...restored.notes, inCopy] }
    : restored;
}

export async function applyRun(
  deps: RunsDeps,
  id: string,
  request: ApplyRequest,
  by: string,
): Promise<Applied> {
  const reading = await endedRun(deps, id, 'applied');
  const { isolated, unapplied = false } = reading.log.view().files ?? {};
  if (!isolated)
    throw new RequestError(
      'conflict',
      `Run ${id} has no copy to apply: it worked in the workspace itself, or never began.`,
    );
  const answer = await send(deps, reading, { ...request, do: 'apply', unapplied }, by);
  if (!('applied' in answer)) throw new Error('An apply got the answer to a restore.');
  return answer.applied;
}

/** A retry or a prune must not begin under a restore or an apply whose caller has gone. */
export async function hasErrand({ temporal }: RunsDeps, run: string): Promise<boolean> {
  const info = (await temporal.describe(errandId(run)))?.workflowExecutionInfo;
  return Boolean(info && !info.closeTime);
}

async function endedRun({ timelines, store }: RunsDeps, id: string, what: string): Promise<Reading> {
  const reading = await timelines.of(id).read();
  const { endedAt, status } = reading.log.view();
  if (endedAt === null)
    throw new RequestError(
      'conflict',
      `Run ${id} is still ${status}. Only a run that has ended can be ${what}.`,
    );
  if (await ORIGIN.read(store.run(id))) return reading;
  throw new RequestError(
    'conflict',
    `Run ${id} took no snapshots, so it cannot be ${what}. A flow takes them with "snapshots: true".`,
  );
}

/** A run in the same folder, or in one around it or inside it, that has a step at work there. */
async function writerIn(
  { temporal, timelines }: RunsDeps,
  { workspace }: RunView,
): Promise<string | undefined> {
  for await (const page of temporal.pages(runsWhere(['ExecutionStatus = "Running"']), RUNS_PER_PAGE)) {
    for (const { execution } of page) {
      const other = (await timelines.of(execution?.workflowId ?? '').find())?.log.view();
      if (other?.endedAt !== null || other.parked || other.files?.isolated) continue;
      if (!within(workspace, other.workspace) && !within(other.workspace, workspace)) continue;
      if (other.steps.some(({ status }) => status === 'running') || other.phase === 'undoing')
        return other.id;
    }
  }
  return undefined;
}

async function send(
  deps: RunsDeps,
  { log, execution }: Reading,
  task: ErrandRequest['task'],
  by: string,
): Promise<Exclude<ErrandAnswer, { refused: string }>> {
  const { temporal, timelines, store } = deps;
  const { id: run, workspace, queue, files } = log.view();
  const bucket = store.run(run);
  const raced = new RequestError(
    'conflict',
    `Another request is restoring, applying, retrying or pruning run ${run}.`,
  );
  const lease = task.dryRun ? undefined : await leaseEnded(bucket, execution);
  if (!lease && !task.dryRun) throw raced;
  const id = randomUUID();
  const workflowId = task.dryRun ? `${errandId(run)}-${id}` : errandId(run);
  let errand;
  try {
    if ((await timelines.of(run).read()).execution !== execution) throw raced;
    const copy = files?.isolated ? { protect: (await ORIGIN.read(bucket))?.protect } : undefined;
    const context = {
      id: run,
      workspace,
      tools: null,
      grant: '',
      files: { snapshots: 'wanted' as const, copy },
    };
    await ERRAND.write(
      bucket,
      { run: context, task, by, execution, seq: log.seq, askedAtMs: Date.now() },
      id,
    );
    errand = await temporal.startErrand(workflowId, queue, { do: task.do, run, id }, `${task.do} ${run}`);
    if (!errand) throw raced;
  } finally {
    await lease?.release();
  }

  if ((await errand.result(BEGIN_MS)) === undefined) {
    if ((await ERRAND_CLAIM.create(bucket, { by: 'api' }, id)).by === 'api') {
      await errand.terminate();
      const advice = 'Start `belay serve` or `belay worker`, and ask again.';
      throw new RequestError(
        'unavailable',
        `No worker took this from the queue "${queue}", so nothing has changed. ${advice}`,
      );
    }
    await errand.result(FINISH_MS);
  }
  const answer = await ERRAND_ANSWER.read(bucket, id);
  if (!answer)
    throw new RequestError(
      'unavailable',
      `The ${task.do} has begun, and goes on. \`belay status\` shows when it is done.`,
    );
  if ('refused' in answer) throw new RequestError('conflict', answer.refused);
  return answer;
}
