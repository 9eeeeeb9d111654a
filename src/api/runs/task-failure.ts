import { clip } from '../../core/text.js';
import { tellsOfOutage } from '../../platform/store/store.js';
import type { HistoryEvent, Temporal } from './temporal.js';
import type { Reading } from './timeline.js';

const CAUSE_CHARS = 500;
/** Temporal itself fails a task for these, at a late signal, a forced close, a failover or a reset. Belay gives 13 for a lost worker. */
const ROUTINE_CAUSES = new Set([1, 13, 17, 18, 20]);

/** The run's workflow task has failed, and none has succeeded since. Nothing moves the run until one does. */
export interface TaskFailure {
  cause: string;
  /** It was tried again, in vain. */
  repeated: boolean;
  /** The store is away or full, and the task will succeed when that has passed. */
  isOutage: boolean;
}

/** From Temporal's description and history, with no worker. */
export async function taskFailureOf(
  temporal: Temporal,
  { log, execution, description }: Reading,
): Promise<TaskFailure | undefined> {
  const pending = description?.pendingWorkflowTask;
  if (!pending) return undefined;
  return taskFailureIn(await temporal.latestEvents(log.view().id, execution), pending.attempt ?? 1);
}

/** History records only a task's first failure. Later ones raise `attempt`, until a new event starts the count again. */
export function taskFailureIn(newestFirst: HistoryEvent[], attempt: number): TaskFailure | undefined {
  const success = newestFirst.findIndex((event) => event.workflowTaskCompletedEventAttributes);
  const failures = newestFirst
    .slice(0, success < 0 ? undefined : success)
    .flatMap((event) => event.workflowTaskFailedEventAttributes ?? [])
    .filter(({ cause }) => !ROUTINE_CAUSES.has(Number(cause)));
  const [latest] = failures;
  if (!latest) return undefined;
  return {
    cause: clip(latest.failure?.message ?? 'its history in Temporal has the cause', CAUSE_CHARS),
    repeated: failures.length > 1 || attempt > 2,
    isOutage: tellsOfOutage(latest.failure?.message ?? ''),
  };
}
