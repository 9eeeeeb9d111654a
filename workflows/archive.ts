import {
  CancellationScope,
  condition,
  defineSignal,
  scheduleActivity,
  scheduleLocalActivity,
  setHandler,
} from '@temporalio/workflow';
import { ARCHIVE_SIGNAL, type ArchiveRequest } from '../src/core/run/history.js';
import { ACTIVITY_OPTIONS, LOCAL_OPTIONS } from './calls.js';

/** Few, since the run's last events wait for them. */
const BRIEF_RETRY = { ...ACTIVITY_OPTIONS.retry, maximumAttempts: 6 };
/** Temporal times these attempts, and they add nothing to the history. */
const PATIENT_RETRY = { initialInterval: '1s', backoffCoefficient: 2, maximumInterval: '5m' } as const;

/** The name of the new segment, or null if the store did not take it. */
export function archiveBriefly(request: ArchiveRequest): Promise<string | null> {
  const options = { ...ACTIVITY_OPTIONS, retry: BRIEF_RETRY, summary: 'archive the events' };
  return scheduleActivity<string>('archive', [request], options).catch(() => null);
}

/**
 * Like `archiveBriefly`, but first within the present workflow task, which spares the run an activity and a task. If that
 * task is lost, the run may end otherwise, and then replaces this ending. That of a terminated run counts for nothing.
 */
export function archiveEnding(request: ArchiveRequest): Promise<string | null> {
  const options = { ...LOCAL_OPTIONS, summary: 'archive the events' };
  return scheduleLocalActivity<string>('archive', [request], options).catch(() => archiveBriefly(request));
}

/** Returns once the run is archived, however long that takes. A signal cuts the backoff short. */
export async function archivePatiently(request: ArchiveRequest): Promise<void> {
  const options = { ...ACTIVITY_OPTIONS, retry: PATIENT_RETRY, summary: 'archive the ended run' };
  for (;;) {
    const scope = new CancellationScope();
    let signalled = false;
    const hurry = (): void => {
      signalled = true;
      scope.cancel();
    };
    setHandler(defineSignal(ARCHIVE_SIGNAL), hurry, {
      description: 'Tries to archive the ended run now.',
    });
    try {
      await scope.run(() => scheduleActivity('archive', [{ ...request, patient: true }], options));
      return;
    } catch {
      // A worker of 0.1.0 gives up on the activity, and so can an operator.
      await condition(() => signalled, PATIENT_RETRY.maximumInterval);
    }
  }
}
