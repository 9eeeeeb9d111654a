import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { ApplicationFailureCategory } from '@temporalio/common';
import { askForKey } from '../src/api/runs/concurrency.js';
import type { KeyRequest, Ticket, Watch } from '../src/core/run/key-queue.js';
import { isStopping, stopEverywhere } from '../src/platform/journal/hosts.js';
import type { Store } from '../src/platform/store/store.js';
import { poll } from '../src/platform/waiting.js';
import { endCommands } from '../src/workspace/command/end.js';
import type { Spool } from '../src/workspace/command/spool.js';

/** Each attempt looks at the first few runs, and at the next stretch of the others. */
const ALWAYS = 5;
const STRETCH = 10;
/** A worker begins a command on what it has heard of the run in the last seconds. */
const LAPSE_MS = 3000;
const STOP_WAIT = { everyMs: 250, forMs: 5000 };

interface KeyDeps {
  client: Client;
  store: Store;
  spool: Spool;
}

export interface KeyActivities {
  /** Gives the execution that asked. */
  askForKey(request: KeyRequest): Promise<string>;
  findEndedRuns(watch: Watch): Promise<Ticket[]>;
}

export function createKeyActivities(deps: KeyDeps): KeyActivities {
  return {
    async askForKey(request) {
      await askForKey(deps.client, request);
      return Context.current().info.workflowExecution?.runId ?? '';
    },
    async findEndedRuns({ tickets, patient }) {
      const stretches = Math.max(1, Math.ceil((tickets.length - ALWAYS) / STRETCH));
      const from = ALWAYS + STRETCH * ((Context.current().info.attempt - 1) % stretches);
      const looked = [...tickets.slice(0, ALWAYS), ...tickets.slice(from, from + STRETCH)];
      const verdicts = await Promise.all(looked.map((ticket) => isOver(deps, ticket)));
      const gone = looked.filter((_, index) => verdicts[index]);
      if (gone.length > 0 || !patient) return gone;
      throw ApplicationFailure.create({
        message:
          'Nothing is wrong: these runs, or their commands, are still running. It looks again shortly.',
        type: 'still_running',
        category: ApplicationFailureCategory.BENIGN,
      });
    },
  };
}

/** Whether that go of the run has ended, and its commands too. It ends those that were left running. */
async function isOver(deps: KeyDeps, { run, first }: Ticket, hasWaited = false): Promise<boolean> {
  const { client, store, spool } = deps;
  const latest = await client.workflow
    .getHandle(run)
    .describe()
    .catch((error: unknown) => {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    });
  if (latest?.status.name !== 'RUNNING') {
    await endCommands(spool, run);
    await stopEverywhere(store, run);
    const closedMs = latest?.closeTime?.getTime() ?? 0;
    if (!hasWaited && latest?.raw.pendingActivities?.length && Date.now() - closedMs < LAPSE_MS) {
      await sleep(LAPSE_MS);
      return isOver(deps, { run, first }, true);
    }
  } else if (latest.raw.workflowExecutionInfo?.firstRunId === first) return false;
  // Otherwise it was retried. That has asked for the old commands' end, and the new ones are not to be touched.
  return (await poll(async () => !(await isStopping(store, run)), STOP_WAIT)) === true;
}
