import {
  CancelledFailure,
  type Client,
  type ScheduleExecutionResult,
  ScheduleNotFoundError,
  WorkflowFailedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { type Firing, type FiringState, firingStateSchema } from '../../core/api/schedule.js';
import { firingIdAt, runIdOfFiring, scheduleOfFiring, timeOfFiring } from '../../core/firing-id.js';
import { calendarOf, repeatedMoment, setBackMs } from './clock.js';

/** `unknown` is a firing that Temporal has forgotten, or that was ended from outside. */
export async function readFiring(client: Client, result: ScheduleExecutionResult): Promise<Firing> {
  const { workflowId, firstExecutionRunId } = result.action.workflow;
  const head = { at: result.scheduledAt.toISOString(), run: runIdOfFiring(workflowId) };
  try {
    const { memo, status } = await client.workflow.getHandle(workflowId, firstExecutionRunId).describe();
    const state = firingStateSchema.safeParse(memo?.firing).data;
    if (status.name === 'RUNNING') return { ...head, status: 'starting', error: null, ...state };
    if (state && state.status !== 'running') return { ...head, ...state };
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
  return { ...head, status: 'unknown', error: null };
}

/** Whether a clock change makes this firing a repeat of one that has taken place. */
export async function isRepeatedHour(client: Client, firing: string, timeZone: string): Promise<boolean> {
  const [id, atMs] = [scheduleOfFiring(firing), timeOfFiring(firing)];
  if (Number.isNaN(atMs) || setBackMs(timeZone, atMs) === 0) return false;
  try {
    const schedule = await client.schedule.getHandle(id).describe();
    const firstMs = repeatedMoment(calendarOf(schedule), timeZone, atMs);
    if (firstMs === undefined) return false;
    await client.workflow.getHandle(firingIdAt(id, firstMs)).describe();
    // If Temporal has cancelled a run to make room for this firing, leaving it out would lose the work.
    const last = schedule.info.recentActions.findLast(({ scheduledAt }) => scheduledAt.getTime() < atMs);
    if (schedule.policies.overlap !== 'CANCEL_OTHER' || !last) return true;
    return (await readFiring(client, last)).status !== 'cancelled';
  } catch (error) {
    if (error instanceof WorkflowNotFoundError || error instanceof ScheduleNotFoundError) return false;
    throw error;
  }
}

/** Waits for the end of a run, through every continue-as-new. */
export async function endOfRun(
  client: Client,
  id: string,
  signal: AbortSignal,
): Promise<FiringState['status']> {
  try {
    await client.withAbortSignal(signal, () => client.workflow.getHandle(id).result());
    return 'completed';
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return 'unknown';
    if (!(error instanceof WorkflowFailedError)) throw error;
    return error.cause instanceof CancelledFailure ? 'cancelled' : 'failed';
  }
}
