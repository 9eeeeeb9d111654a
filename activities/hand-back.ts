// Temporal learns that a task has lost its worker only from a timeout, and that of a call is long.
// So a worker that knows sooner fails the attempt, and Temporal offers the task again at once.
import type { Client } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import protobuf from 'protobufjs/light.js';
import { unlessMissing } from '../src/api/runs/grpc.js';
import { among } from '../src/api/runs/keywords.js';
import { type Description, type ExecutionInfo, Temporal, WORKFLOW_TYPE } from '../src/api/runs/temporal.js';
import { workflowIdOf } from '../src/api/runs/visibility.js';

export type PendingActivity = Description['pendingActivities'][number];

/** Whether the worker to which Temporal gave an activity does not have it. */
export type IsAbandoned = (activity: PendingActivity, execution: string) => boolean;

export const ACTIVITY_STATE = { started: 2, cancelRequested: 3 };
const WORKFLOW_TASK = { started: 2, resetSticky: 13 };
const TASK_TOKEN = protobuf.Type.fromJSON('Task', {
  fields: {
    namespaceId: { id: 1, type: 'string' },
    workflowId: { id: 2, type: 'string' },
    runId: { id: 3, type: 'string' },
    scheduledEventId: { id: 4, type: 'int64' },
    attempt: { id: 5, type: 'int32' },
  },
});
const PAGE_SIZE = 200;
const AT_ONCE = 8;
const ABANDONED = {
  message: 'Its worker has stopped, or never received it.',
  applicationFailureInfo: { type: 'handed_over', nextRetryDelay: msToTs(1) },
};

export interface Search {
  /** The identities of the workers that are lost. */
  lost: ReadonlySet<string>;
  /** For the activities of other workers. */
  isAbandoned: IsAbandoned;
  /** Is told of a workflow before any of its activities goes back. */
  prepare: (workflowId: string) => Promise<void>;
}

/** Looks through the running workflows of a queue. */
export async function sweep(client: Client, queue: string, search: Search): Promise<void> {
  const { lost, prepare } = search;
  const isAbandoned: IsAbandoned = (activity, execution) =>
    lost.has(activity.lastWorkerIdentity ?? '') || search.isAbandoned(activity, execution);
  const temporal = new Temporal(client);
  const query = `ExecutionStatus = "Running" AND ${among('TaskQueue', [queue])}`;
  for await (const page of temporal.pages(query, PAGE_SIZE)) {
    await inLanes(page, async (info) => {
      const id = workflowIdOf(info);
      const description = (await isParked(temporal, info)) ? undefined : await temporal.describe(id);
      if (!description) return;
      await handBack(client, description, isAbandoned, () => prepare(id));
      if (lost.size > 0) await handBackWorkflowTask(client, description, lost).catch(() => undefined);
    });
  }
}

/** A mistake does no harm: the next attempt joins the work of the last, as it would after a timeout. */
export async function handBack(
  client: Client,
  { workflowExecutionInfo: info, pendingActivities }: Description,
  isAbandoned: IsAbandoned,
  prepare?: () => Promise<void>,
): Promise<void> {
  const { workflowId, runId } = info?.execution ?? {};
  const abandoned = pendingActivities.filter((each) => isTaken(each) && isAbandoned(each, runId ?? ''));
  if (abandoned.length === 0 || info?.closeTime) return;
  await prepare?.();
  const { workflowService: service, options } = client;
  const { namespace, identity } = options;
  const ask = (call: () => Promise<unknown>): Promise<unknown> =>
    new Temporal(client).ask(call).catch(unlessMissing);
  // Or the run's next workflow task would first wait for the worker that had the last.
  await ask(() => service.resetStickyTaskQueue({ namespace, execution: { workflowId, runId } }));
  const request = { namespace, workflowId, runId, identity, failure: ABANDONED };
  await inLanes(abandoned, ({ activityId }) =>
    ask(() => service.respondActivityTaskFailedById({ ...request, activityId })),
  );
}

/**
 * Temporal takes a workflow task back only by its token, which went to the lost worker. This writes the fields that
 * the server needs of one. Their layout is no part of its API: a server that refuses them waits for the timeout.
 */
async function handBackWorkflowTask(
  client: Client,
  { workflowExecutionInfo: info, pendingWorkflowTask: pending }: Description,
  lost: ReadonlySet<string>,
): Promise<void> {
  // History names the worker only of a first attempt.
  if (Number(pending?.state) !== WORKFLOW_TASK.started || pending?.attempt !== 1) return;
  const [temporal, { workflowService: service, options }] = [new Temporal(client), client];
  const { namespace, identity } = options;
  const [workflowId, runId] = [info?.execution?.workflowId ?? '', info?.execution?.runId ?? ''];
  const [newest] = await temporal.latestEvents(workflowId, runId);
  const started = newest?.workflowTaskStartedEventAttributes;
  if (!started || !lost.has(started.identity ?? '')) return;
  const { namespaceInfo } = await temporal.ask(() => service.describeNamespace({ namespace }));
  const task = {
    namespaceId: namespaceInfo?.id,
    workflowId,
    runId,
    scheduledEventId: started.scheduledEventId,
    attempt: 1,
  };
  const failed = {
    taskToken: TASK_TOKEN.encode(task).finish(),
    cause: WORKFLOW_TASK.resetSticky,
    failure: ABANDONED,
  };
  await temporal.ask(() => service.respondWorkflowTaskFailed({ namespace, identity, ...failed }));
}

export function isTaken({ state, lastStartedTime }: PendingActivity): boolean {
  const { started, cancelRequested } = ACTIVITY_STATE;
  return Number(state) === started || (Number(state) === cancelRequested && Boolean(lastStartedTime));
}

/** Thousands of runs may wait at gates. They have no activities, and the list shows that much. */
async function isParked(temporal: Temporal, { type, memo }: ExecutionInfo): Promise<boolean> {
  if (type?.name !== WORKFLOW_TYPE) return false;
  const events = await temporal.memo(memo, 'events').catch(() => undefined);
  return events?.at(-1)?.type === 'run.parked';
}

async function inLanes<T>(items: T[], act: (item: T) => Promise<unknown>): Promise<void> {
  const rest = items.values();
  async function lane(): Promise<void> {
    for (const item of rest) await act(item);
  }
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
}
