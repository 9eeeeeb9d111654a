import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  isCancellation,
  patched,
  proxyActivities,
  startChild,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import type {
  FiringState,
  RunToStart,
  ScheduleActivities,
  ScheduleDefinition,
} from '../src/core/api/schedule.js';
import { runIdOfFiring } from '../src/core/firing-id.js';
import { TEXT_CHARS } from '../src/core/run/webhook-batch.js';
import { clip } from '../src/core/text.js';
import { startDeliveries } from './webhook-dispatcher.js';

const { prepareScheduledRun, startScheduledRun } = proxyActivities<ScheduleActivities>({
  startToCloseTimeout: '10m',
  heartbeatTimeout: '10s',
  retry: { maximumInterval: '30s', maximumAttempts: 20 },
});

const { recordScheduledRun, listWebhooks } = proxyActivities<ScheduleActivities>({
  startToCloseTimeout: '10s',
  retry: { maximumInterval: '30s' },
});

const { awaitScheduledRun, cancelScheduledRun } = proxyActivities<ScheduleActivities>({
  startToCloseTimeout: '30d',
  heartbeatTimeout: '10s',
  retry: { maximumInterval: '5s' },
});

/**
 * One firing of a schedule. It lasts as long as its run, since Temporal judges overlap by this workflow.
 * The run is its child, so the wait costs nothing, and Temporal tells of the end however that comes.
 */
export async function scheduled(schedule: ScheduleDefinition): Promise<FiringState> {
  const id = runIdOfFiring(workflowInfo().workflowId);
  const request = { ...schedule.run, id };
  if (!patched('run-as-child')) {
    await unlessRefused(schedule, id, () => startScheduledRun(request));
    return follow(id);
  }
  const run = await unlessRefused(schedule, id, () => prepareScheduledRun(request, schedule.timeZone));
  if (run === 'repeated_hour') return record({ status: run, error: null });
  const child = run === 'started' ? undefined : await CancellationScope.nonCancellable(() => start(id, run));
  // The run is another's child if this firing was reset, or is the second in one second.
  return follow(id, child?.ended);
}

/** Undefined if the run is there already. */
async function start(
  id: string,
  { input, options }: RunToStart,
): Promise<{ ended: Promise<FiringState['status']> } | undefined> {
  try {
    const child = await startChild('run', {
      ...options,
      workflowId: id,
      args: [input],
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      parentClosePolicy: 'ABANDON',
    });
    const ended = child.result().then(
      () => 'completed' as const,
      (error: unknown) => (isCancellation(error) || gaveWay(error) ? 'cancelled' : 'failed'),
    );
    await recordScheduledRun(id);
    return { ended };
  } catch (error) {
    if (error instanceof Error && error.name === 'WorkflowExecutionAlreadyStartedError') return undefined;
    throw error;
  }
}

/** A run that its concurrency key ends is cancelled, though nobody has cancelled its workflow. */
function gaveWay(error: unknown): boolean {
  const cause = error instanceof Error ? error.cause : undefined;
  return cause instanceof ApplicationFailure && (cause.type === 'skipped' || cause.type === 'cancelled');
}

/** Waits for the run's end. Cancelling the firing cancels the run, and waits for its undo. */
async function follow(id: string, child?: Promise<FiringState['status']>): Promise<FiringState> {
  const { cancelRequested } = CancellationScope.current();
  record({ status: 'running', error: null });
  try {
    const status = await (child ? Promise.race([child, cancelRequested]) : awaitScheduledRun(id));
    return record({ status, error: null });
  } catch (error) {
    if (!isCancellation(error)) throw error;
    await CancellationScope.nonCancellable(async () => {
      await cancelScheduledRun(id);
      record({ status: await (child ?? awaitScheduledRun(id)), error: null });
    });
    throw error;
  }
}

async function unlessRefused<T>(schedule: ScheduleDefinition, id: string, act: () => Promise<T>): Promise<T> {
  try {
    // A start that was given up halfway could leave a run that nobody cancels.
    return await CancellationScope.nonCancellable(act);
  } catch (error) {
    if (!(error instanceof ActivityFailure)) throw error;
    const { message } = error.cause ?? error;
    record({ status: 'refused', error: message });
    if (patched('announce-refusal'))
      await CancellationScope.nonCancellable(() => announceRefusal(schedule, id, message));
    throw ApplicationFailure.nonRetryable(message, 'refused');
  }
}

async function announceRefusal(schedule: ScheduleDefinition, id: string, error: string): Promise<void> {
  const type = 'schedule.refused';
  const webhooks = (await listWebhooks()).filter(({ events }) => events.includes(type));
  if (webhooks.length === 0) return;
  const { goal, flow = null, workItem = null } = schedule.run;
  const at = new Date().toISOString();
  await startDeliveries({
    version: 1,
    run: { id, goal: goal === undefined ? null : clip(goal, TEXT_CHARS), flow, workItem },
    execution: workflowInfo().runId,
    news: [{ type, seq: 0, at, schedule: schedule.id, error: clip(error, TEXT_CHARS) }],
    webhooks,
  });
}

function record(firing: FiringState): FiringState {
  upsertMemo({ firing });
  return firing;
}
