import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  type WorkflowService,
} from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { z } from 'zod';
import { RequestError } from '../../core/api/request-error.js';
import type { Errand } from '../../core/run/files/contract.js';
import { CANCEL_BY_SIGNAL, type RunInput, type RunMemo } from '../../core/run/history.js';
import type { RunSpec, RunState } from '../../core/run/state.js';
import type { StateV1 } from '../../core/run/v1/migrate.js';
import { runEventSchema } from '../../core/view/events.js';
import { openedGateSchema, runSummarySchema } from '../../core/view/schema.js';
import { checked } from '../../platform/store/records.js';
import { takePlace } from './concurrency.js';
import {
  deniedMessage,
  GRPC,
  grpcCode,
  noNamespaceMessage,
  obstacleOf,
  rootMessage,
  unlessMissing,
} from './grpc.js';
import { among, plainSummary } from './keywords.js';
import { startOptionsOf } from './start-options.js';

export const WORKFLOW_TYPE = 'run';
/** Begins the identity with which Belay terminates a workflow. The name of whoever cancelled it follows. */
export const CANCELLER = 'belay cancel by ';
export const REQUEST_TIMEOUT_MS = 10_000;
/** Longer than the server holds a long poll. */
const POLL_TIMEOUT_MS = 70_000;
const LATEST_EVENTS = 100;
const FILTERS = { all: 1, close: 2 };

const MEMO_SCHEMAS: { [K in keyof RunMemo]: z.ZodType<RunMemo[K]> } = {
  version: z.int(),
  events: z.array(runEventSchema),
  summary: runSummarySchema.partial({ startedBy: true, usage: true }).extend({ seq: z.int() }),
  gates: z.union([z.literal('many'), z.array(openedGateSchema)]),
  segment: z.string().nullable(),
};

type Answer<Method extends (request: never) => unknown> = Awaited<ReturnType<Method>>;
export type Description = Answer<WorkflowService['describeWorkflowExecution']>;
export type ExecutionInfo = NonNullable<Description['workflowExecutionInfo']>;
type HistoryPage = Answer<WorkflowService['getWorkflowExecutionHistory']>;
export type HistoryEvent = NonNullable<NonNullable<HistoryPage['history']>['events']>[number];
type Listing = Answer<WorkflowService['listWorkflowExecutions']>;
type Pollers = Answer<WorkflowService['describeTaskQueue']>['pollers'];

interface StartedErrand {
  result(withinMs: number): Promise<number | undefined>;
  terminate(): Promise<void>;
}

/** What the API asks of Temporal. Every call is bounded, and throws `unavailable` if no answer comes. */
export class Temporal {
  private readonly service: WorkflowService;
  private readonly namespace: string;

  constructor(private readonly client: Client) {
    this.service = client.workflowService;
    this.namespace = client.options.namespace;
  }

  async answers(timeoutMs: number): Promise<boolean> {
    const asked = this.ask(() => this.service.getSystemInfo({}), timeoutMs);
    return asked.then(Boolean, () => false);
  }

  /** The latest execution with this id, of whatever workflow type. */
  describe(workflowId: string): Promise<Description | undefined> {
    const request = { namespace: this.namespace, execution: { workflowId } };
    return this.ask(() => this.service.describeWorkflowExecution(request)).catch(unlessMissing);
  }

  /**
   * Waits for the events after `token`. The page's own token is empty once the execution has closed.
   * Undefined if the execution is gone or the token is void, as after a failover that changed the history's branch.
   */
  history(
    execution: { workflowId: string; runId: string },
    token: Uint8Array | undefined,
    signal: AbortSignal,
    events: keyof typeof FILTERS = 'all',
  ): Promise<HistoryPage | undefined> {
    const wanted = { nextPageToken: token, waitNewEvent: true, historyEventFilterType: FILTERS[events] };
    const request = { namespace: this.namespace, execution, ...wanted };
    const poll = (): Promise<HistoryPage> => this.service.getWorkflowExecutionHistory(request);
    return this.ask(() => this.client.withAbortSignal(signal, poll), POLL_TIMEOUT_MS).catch(
      (error: unknown) =>
        token && grpcCode(error) === GRPC.invalidArgument ? undefined : unlessMissing(error),
    );
  }

  /** The end of an execution's history, newest first. */
  async latestEvents(workflowId: string, runId: string): Promise<HistoryEvent[]> {
    const execution = { workflowId, runId };
    const request = { namespace: this.namespace, execution, maximumPageSize: LATEST_EVENTS };
    const asked = this.ask(() => this.service.getWorkflowExecutionHistoryReverse(request));
    return (await asked.catch(unlessMissing))?.history?.events ?? [];
  }

  /** One page of a search among workflows of any type. */
  async list(query: string, pageSize?: number, nextPageToken?: Uint8Array): Promise<Listing> {
    const request = { namespace: this.namespace, query, pageSize, nextPageToken };
    return this.ask(() => this.service.listWorkflowExecutions(request));
  }

  async *pages(query: string, pageSize?: number): AsyncGenerator<ExecutionInfo[]> {
    let nextPageToken: Uint8Array | undefined;
    do {
      const page = await this.list(query, pageSize, nextPageToken);
      yield page.executions;
      nextPageToken = page.nextPageToken;
    } while (nextPageToken.length > 0);
  }

  /** The `webhooks` workflow notes `tried` in its memo once every delivery has had its first attempt. */
  async hasUntriedWebhooks(): Promise<boolean> {
    const query = 'WorkflowType = "webhooks" AND ExecutionStatus = "Running"';
    for await (const page of this.pages(query))
      if (page.some(({ memo }) => !memo?.fields?.tried)) return true;
    return false;
  }

  async pollers(name: string): Promise<Pollers> {
    const request = { namespace: this.namespace, taskQueue: { name }, taskQueueType: 1 };
    return (await this.ask(() => this.service.describeTaskQueue(request))).pollers;
  }

  /** False if the id is taken: by a live execution or, for a `first` one, by any. */
  async start(input: RunInput, kind: 'first' | 'later'): Promise<boolean> {
    const started = this.ask(async () => {
      const { firstExecutionRunId } = await this.client.workflow.start(WORKFLOW_TYPE, {
        ...startOptionsOf(input),
        workflowId: input.state.spec.id,
        args: [input],
        workflowIdReusePolicy: kind === 'first' ? 'REJECT_DUPLICATE' : 'ALLOW_DUPLICATE',
      });
      await takePlace(this.client, input.state, firstExecutionRunId);
      return true;
    });
    return started.catch((error: unknown) => {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      if (grpcCode(error) !== GRPC.invalidArgument) throw error;
      throw new RequestError('invalid', `Temporal refused to start the run: ${rootMessage(error)}`);
    });
  }

  /** Undefined if a workflow of that id is running. `result` gives undefined if the errand takes longer. */
  async startErrand(
    workflowId: string,
    taskQueue: string,
    errand: Errand,
    summary: string,
  ): Promise<StartedErrand | undefined> {
    const options = { workflowId, taskQueue, args: [errand], staticSummary: plainSummary(summary) };
    const handle = await this.ask(() => this.client.workflow.start('files', options)).catch(
      (error: unknown) => {
        if (error instanceof WorkflowExecutionAlreadyStartedError) return undefined;
        throw error;
      },
    );
    if (!handle) return undefined;
    const result = (withinMs: number): Promise<number | undefined> =>
      this.client
        .withDeadline(Date.now() + withinMs, () => handle.result())
        .then(Number, (error: unknown) => {
          if (error instanceof WorkflowFailedError) throw new Error(rootMessage(error), { cause: error });
          return undefined;
        });
    return {
      result,
      terminate: () => this.terminate(workflowId, handle.firstExecutionRunId, 'No worker took it.', ''),
    };
  }

  /** Does nothing if the run has ended, as does `cancel`. */
  async signal(id: string, name: string, payload: unknown): Promise<void> {
    await this.ask(() => this.client.workflow.getHandle(id).signal(name, payload)).catch(unlessMissing);
  }

  async cancel(id: string, by: string): Promise<void> {
    await this.signal(id, CANCEL_BY_SIGNAL, { by });
    await this.ask(() => this.client.workflow.getHandle(id).cancel()).catch(unlessMissing);
  }

  /** Ends an execution in place of a cancel that it cannot take in. `by` asked for that. */
  async terminate(workflowId: string, runId: string, reason: string, by: string): Promise<void> {
    const workflowExecution = { workflowId, runId };
    const request = { namespace: this.namespace, workflowExecution, reason, identity: CANCELLER + by };
    await this.ask(() => this.service.terminateWorkflowExecution(request)).catch(unlessMissing);
  }

  /** Has a worker replay a closed execution. One that no worker ever began is still in its first state. */
  async lastState(workflowId: string, runId: string): Promise<RunState | StateV1> {
    try {
      return await this.ask(() =>
        this.client.workflow.getHandle(workflowId, runId).query<RunState | StateV1>('__belay_state'),
      );
    } catch (error) {
      const page = await this.history({ workflowId, runId }, undefined, new AbortController().signal);
      const events = page?.history?.events ?? [];
      const input = events[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
      if (input && !events.some((event) => event.workflowTaskCompletedEventAttributes)) {
        return (await this.decode<RunInput>(input)).state;
      }
      if (rootMessage(error).includes('Workflow Task in failed state')) {
        const why = 'its workflow task was failing when it was terminated, so its state cannot be rebuilt';
        const advice = 'Start a new run, or reset its workflow in Temporal.';
        throw new RequestError('conflict', `Run ${workflowId} cannot be retried: ${why}. ${advice}`);
      }
      const message = `Run ${workflowId} left no last state, and no worker rebuilt it (${rootMessage(error)}).`;
      throw new RequestError('unavailable', `${message} Start a worker on its queue, and retry again.`);
    }
  }

  /** What the run was asked to do, from an execution's input. Undefined if Temporal no longer has that. */
  async specOf(workflowId: string, runId: string): Promise<RunSpec | undefined> {
    const request = { namespace: this.namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
    const page = await this.ask(() => this.service.getWorkflowExecutionHistory(request)).catch(unlessMissing);
    const input = page?.history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
    return input && (await this.decode<RunInput>(input)).state.spec;
  }

  /** Temporal removes the executions in the background. The latest goes last. */
  async remove(workflowId: string, latest: string): Promise<void> {
    const { namespace } = this;
    const earlier = new Set<string>();
    for await (const page of this.pages(among('WorkflowId', [workflowId]))) {
      for (const { execution, type } of page) {
        if (type?.name !== WORKFLOW_TYPE || execution?.workflowId !== workflowId) continue;
        if (execution.runId) earlier.add(execution.runId);
      }
    }
    earlier.delete(latest);
    for (const runId of [...earlier, latest]) {
      const request = { namespace, workflowExecution: { workflowId, runId } };
      await this.ask(() => this.service.deleteWorkflowExecution(request)).catch(unlessMissing);
    }
  }

  /** Undefined for another program's workflow that is also called `run`: its memo has no version. */
  summary({ memo }: ExecutionInfo): Promise<RunMemo['summary'] | undefined> {
    return this.memo(memo?.fields?.version ? memo : undefined, 'summary');
  }

  /** Decodes one key alone, since another may be large and in the store. */
  async memo<K extends keyof RunMemo>(memo: ExecutionInfo['memo'], key: K): Promise<RunMemo[K] | undefined> {
    const payload = memo?.fields?.[key];
    return (
      payload && checked(await this.decode(payload), MEMO_SCHEMAS[key], `A run's memo "${key}" in Temporal`)
    );
  }

  /** Undefined for data that cannot be decoded: anyone may send a signal, and the run must stay readable. */
  async signalData(payload: Payload | undefined): Promise<unknown> {
    return payload && this.decode(payload).catch(() => undefined);
  }

  private async decode<T>(payload: Payload): Promise<T> {
    const { payloadCodecs, payloadConverter } = this.client.options.loadedDataConverter;
    let payloads = [payload];
    for (const codec of [...payloadCodecs].reverse()) payloads = await codec.decode(payloads);
    return payloadConverter.fromPayload<T>(payloads[0] ?? payload);
  }

  async ask<T>(call: () => Promise<T>, timeoutMs = REQUEST_TIMEOUT_MS): Promise<T> {
    try {
      return await this.client.withDeadline(Date.now() + timeoutMs, call);
    } catch (error) {
      switch (obstacleOf(error)) {
        case 'away':
          throw new RequestError(
            'unavailable',
            `Temporal does not answer (${rootMessage(error)}). Try again shortly.`,
          );
        case 'denied':
          throw new RequestError('unavailable', deniedMessage(this.namespace, error));
        case 'no_namespace':
          throw new RequestError('unavailable', noNamespaceMessage(this.namespace));
        case undefined:
          throw error;
      }
    }
  }
}
