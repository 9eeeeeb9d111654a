import { ApplicationFailure, Context } from '@temporalio/activity';
import { RequestError } from '../src/core/api/request-error.js';
import type { StartRequest } from '../src/core/api/requests.js';
import type { FiringState, PreparedFiring, ScheduleActivities } from '../src/core/api/schedule.js';
import { stemOfFiring } from '../src/core/firing-id.js';
import type { Subscription } from '../src/core/run/webhook-batch.js';

const HEARTBEAT_MS = 2000;

/** What a firing does with its run. Each may be repeated. */
export interface Launcher {
  webhooks: Subscription[];
  isRepeatedHour(firing: string, timeZone: string): Promise<boolean>;
  prepare(request: StartRequest, by: string): Promise<PreparedFiring>;
  /** Notes in the store and the metrics that the firing has started the run. */
  record(id: string): Promise<void>;
  start(request: StartRequest, by: string): Promise<unknown>;
  ended(id: string, signal: AbortSignal): Promise<FiringState['status']>;
  cancel(id: string, by: string): Promise<unknown>;
}

export function createScheduleActivities(launcher: Launcher): ScheduleActivities {
  return {
    prepareScheduledRun: (request, timeZone) =>
      refusable(async () =>
        (await launcher.isRepeatedHour(firingId(), timeZone))
          ? 'repeated_hour'
          : launcher.prepare(request, firingActor()),
      ),
    recordScheduledRun: (id) => launcher.record(id),
    listWebhooks: () => Promise.resolve(launcher.webhooks),
    startScheduledRun: async (request) =>
      void (await refusable(() => launcher.start(request, firingActor()))),
    awaitScheduledRun: (id) => beating((signal) => launcher.ended(id, signal)),
    cancelScheduledRun: async (id) => void (await beating(() => launcher.cancel(id, firingActor()))),
  };
}

/** The schedule whose firing called this activity. */
function firingActor(): string {
  return stemOfFiring(firingId());
}

function firingId(): string {
  return Context.current().info.workflowExecution?.workflowId ?? '';
}

async function refusable<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await beating(work);
  } catch (error) {
    if (!(error instanceof RequestError) || error.kind === 'unavailable') throw error;
    throw ApplicationFailure.nonRetryable(error.message, 'refused');
  }
}

async function beating<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const context = Context.current();
  const beat = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
  try {
    return await Promise.race([context.cancelled, work(context.cancellationSignal)]);
  } finally {
    clearInterval(beat);
  }
}
