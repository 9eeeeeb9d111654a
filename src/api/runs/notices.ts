import { optionalTsToMs } from '@temporalio/common';
import type { Notice } from '../../core/view/notice.js';
import type { RunView } from '../../core/view/schema.js';
import { type KnownWorker, workersOf } from '../../platform/journal/workers.js';
import type { RunsDeps } from './deps.js';
import { type TaskFailure, taskFailureOf } from './task-failure.js';
import type { Description, Temporal } from './temporal.js';
import type { Reading } from './timeline.js';

/** A run that has just moved is not stuck. */
const QUIET_MS = 1000;
/** A live worker takes a task long before this. */
const UNTAKEN_MS = 6000;
/** A live worker renews its poll every minute, but Temporal lists a dead one for five. */
const POLLER_LIFE_MS = 75_000;
const SCHEDULED = 1;
const TIMING_OUT: Notice = {
  type: 'backing_off',
  message:
    "Workers take the run's workflow task, and do not finish it in time. Their logs may have the cause.",
};

/** Why nothing is happening in a run, when nothing is, and what a run that has ended still lacks. */
export async function noticesOf({ temporal, store }: RunsDeps, reading: Reading): Promise<Notice[]> {
  const { log, description } = reading;
  if (!description) return [];
  if (log.ended) return notArchived(temporal, description);
  const nowMs = Date.now();
  const quiet = nowMs - Date.parse(log.last?.at ?? '') >= QUIET_MS;
  const attempt = description.pendingWorkflowTask?.attempt ?? 0;
  const failure = quiet || attempt > 1 ? await taskFailureOf(temporal, reading) : undefined;
  const failing = failure ? [workflowFailing(failure)] : [];
  const notices = [...failing, ...backingOff(description), ...(!failure && attempt > 2 ? [TIMING_OUT] : [])];
  if (!quiet) return notices;

  const { queue } = log.view();
  const untaken = dueTimesMs(description).some((dueMs) => nowMs - dueMs > UNTAKEN_MS);
  const working = description.pendingActivities.some(({ state }) => Number(state) !== SCHEDULED);
  const stranded = working && isStranded(description, await workersOf(store, queue).catch(() => []));
  if (!untaken && !stranded && (working || (await isPolled(temporal, queue)))) return notices;
  const advice = 'The run goes on once `belay serve` or `belay worker` does.';
  const message = `No worker is taking tasks from the queue "${queue}". ${advice}`;
  return [...failing, { type: 'no_worker', message }];
}

/** Tells of the run's commands that wait at a worker which is at its limit. No event does: only that worker knows. */
export async function withQueuedCommands({ store }: RunsDeps, view: RunView): Promise<RunView> {
  if (view.endedAt !== null || view.parked) return view;
  const workers = await workersOf(store, view.queue).catch(() => []);
  const limits = new Map(
    workers
      .filter(({ seemsLost }) => !seemsLost)
      .flatMap(({ backlog: { limit, runs } }) =>
        (runs.find(({ run }) => run === view.id)?.steps ?? []).map((step) => [step, limit] as const),
      ),
  );
  let limit: number | undefined;
  const steps = view.steps.map((step) => {
    if (!limits.has(step.id) || step.status !== 'running') return step;
    limit = limits.get(step.id);
    return { ...step, doing: undefined, waitsFor: `a place at its worker (BELAY_MAX_COMMANDS is ${limit})` };
  });
  if (limit === undefined) return view;
  const message =
    `Commands are queued: a worker runs at most ${limit} at once (BELAY_MAX_COMMANDS), and shares them between runs. ` +
    "The wait does not count towards a step's timeout.";
  return { ...view, steps, notices: [...view.notices, { type: 'commands_queued', message }] };
}

function workflowFailing({ cause, isOutage }: TaskFailure): Notice {
  const advice = isOutage
    ? 'The run goes on once the store works again.'
    : 'The run goes on once a worker gets past this. Until then a cancel terminates it, and runs no undo.';
  return { type: 'workflow_failing', message: `The run's workflow task keeps failing (${cause}). ${advice}` };
}

/** A workflow outlives its run's end only to archive it. */
async function notArchived(temporal: Temporal, description: Description): Promise<Notice[]> {
  const { workflowExecutionInfo: info, pendingActivities } = description;
  if (!info || info.closeTime || !(await temporal.summary(info))?.endedAt) return [];
  const archiving = pendingActivities.find(({ activityType }) => activityType?.name === 'archive');
  const cause = archiving?.lastFailure?.message;
  const message =
    'The run has ended, but is not archived yet. ' +
    `A worker tries again until it is, and a retry or a prune must wait for that.${cause ? ` The last attempt failed: ${cause}` : ''}`;
  return [{ type: 'not_archived', message, until: timeOf(archiving?.nextAttemptScheduleTime) }];
}

function timeOf(timestamp: Parameters<typeof optionalTsToMs>[0]): string | undefined {
  const ms = optionalTsToMs(timestamp);
  return ms ? new Date(ms).toISOString() : undefined;
}

/** Temporal takes the activities of a lost worker for running until another hands them back. */
function isStranded({ pendingActivities }: Description, workers: KnownWorker[]): boolean {
  const holders = new Set(pendingActivities.map(({ lastWorkerIdentity }) => lastWorkerIdentity));
  return workers.every(({ seemsLost }) => seemsLost) && workers.some(({ identity }) => holders.has(identity));
}

async function isPolled(temporal: Temporal, queue: string): Promise<boolean> {
  const pollers = await temporal.pollers(queue);
  return pollers.some((poller) => Date.now() - (optionalTsToMs(poller.lastAccessTime) ?? 0) < POLLER_LIFE_MS);
}

/** Since when each task that no worker has taken could have been. */
function dueTimesMs({ pendingActivities, pendingWorkflowTask }: Description): number[] {
  return [...pendingActivities, pendingWorkflowTask ?? {}]
    .filter(({ state }) => Number(state) === SCHEDULED)
    .flatMap(({ scheduledTime }) => optionalTsToMs(scheduledTime) ?? []);
}

function backingOff({ pendingActivities }: Description): Notice[] {
  const notices = new Map<string, Notice>();
  for (const { state, lastFailure, nextAttemptScheduleTime } of pendingActivities) {
    if (!lastFailure || Number(state) !== SCHEDULED) continue;
    const isLost =
      lastFailure.timeoutFailureInfo ?? lastFailure.applicationFailureInfo?.type === 'handed_over';
    const message = isLost
      ? 'A worker stopped answering. The next one takes its call up.'
      : `A call will be tried again: ${lastFailure.message}`;
    notices.set(message, { type: 'backing_off', message, until: timeOf(nextAttemptScheduleTime) });
  }
  return [...notices.values()];
}
