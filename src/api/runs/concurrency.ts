import type { Client } from '@temporalio/client';
import { wantsTurn } from '../../core/run/concurrency.js';
import {
  JOIN_SIGNAL,
  KEY_WORKFLOW,
  type KeyQueue,
  type KeyRequest,
  keyWorkflowId,
} from '../../core/run/key-queue.js';
import type { RunState } from '../../core/run/state.js';
import { plainSummary } from './keywords.js';

/** Gives the request to the key's workflow, and starts that if it is not running. It may be repeated. */
export async function askForKey(client: Client, request: KeyRequest): Promise<void> {
  const { key, queue } = request;
  await client.workflow.signalWithStart(KEY_WORKFLOW, {
    workflowId: keyWorkflowId(key),
    taskQueue: queue,
    args: [{ key, members: [], inbox: [] } satisfies KeyQueue],
    signal: JOIN_SIGNAL,
    signalArgs: [request],
    staticSummary: plainSummary(`concurrency key ${key}`),
  });
}

/**
 * Takes a run's place as it starts, so that runs go in the order of their starts however workers take them up.
 * If this fails, the run takes a place when it asks.
 */
export async function takePlace(client: Client, state: RunState, first: string): Promise<void> {
  const { id: run, queue, concurrency } = state.spec;
  if (concurrency && wantsTurn(state))
    await askForKey(client, { run, first, queue, ...concurrency }).catch(() => undefined);
}
