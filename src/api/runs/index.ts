import type { Client } from '@temporalio/client';
import type { StartRequest } from '../../core/api/requests.js';
import { planOf } from './admit.js';
import { stepCommands, stepLogTail } from './commands.js';
import type { Runs } from './contract.js';
import { decideGate } from './decide.js';
import type { RunsDeps } from './deps.js';
import { changesOf, diffOf } from './files/changes.js';
import { applyRun, restoreRun } from './files/errands.js';
import { forkRun } from './files/fork.js';
import { listFlows } from './flows.js';
import { wholeInputs } from './inputs.js';
import { Listing } from './listing.js';
import { pruneRuns } from './prune.js';
import { followEvents, getRun, wholeOutput } from './read.js';
import { readSettings } from './records.js';
import { previewRetryOf, retryRun } from './retry.js';
import { followWithLogs, stepLogs } from './run-logs.js';
import { cancelRun, sendEvent, steerRun } from './signal.js';
import { type PreparedRun, prepareRun, startRun } from './start.js';
import { Temporal } from './temporal.js';
import { Timelines } from './timelines.js';
import { revisionsOf, transcriptOf } from './transcripts.js';

const READY_TIMEOUT_MS = 3000;

interface OpenRuns extends Runs {
  /** All of `start` but the workflow's start, for a caller that is a workflow itself. */
  prepare(request: StartRequest, by: string): Promise<PreparedRun>;
  /** Whether some run is neither ended nor parked at gates. */
  busy(): Promise<boolean>;
  /** Ends every wait. The client stays open. */
  close(): void;
}

/** `Runs` over Temporal. The client must have the store's codec. */
export function openRuns({
  client,
  ...rest
}: { client: Client } & Omit<RunsDeps, 'temporal' | 'timelines'>): OpenRuns {
  const temporal = new Temporal(client);
  const timelines = new Timelines({ temporal, store: rest.store, spool: rest.spool });
  const deps: RunsDeps = { ...rest, temporal, timelines };
  const listing = new Listing(deps);
  return {
    start: (request, by, untrustedInputs) => startRun(deps, request, by, untrustedInputs),
    prepare: (request, by) => prepareRun(deps, request, by),
    get: (id, options) => getRun(deps, id, options),
    list: (filter) => listing.runs(filter),
    expenses: (period) => listing.expenses(period),
    inputs: async (id) => wholeInputs(deps, await timelines.of(id).read()),
    settings: async (id) => {
      await timelines.of(id).read();
      return readSettings(deps.store.run(id));
    },
    events: (id, after, signal) => followEvents(deps, id, after, signal),
    eventsWithLogs: (id, options) => followWithLogs(deps, id, options),
    output: (id, step) => wholeOutput(deps, id, step),
    logs: (id, step, options) => stepLogs(deps, id, step, options),
    logTail: (id, step) => stepLogTail(deps, id, step),
    commands: (id, step, query) => stepCommands(deps, id, step, query),
    inbox: (query) => listing.inbox(query),
    decide: (id, gate, request, by) => decideGate(deps, id, gate, request, by),
    cancel: (id, by) => cancelRun(deps, id, by),
    retry: (id, request, by) => retryRun(deps, id, request, by),
    previewRetry: (id, request) => previewRetryOf(deps, id, request),
    steer: (id, request, by) => steerRun(deps, id, request, by),
    send: (id, event, by) => sendEvent(deps, id, event, by),
    transcript: (id, conversation) => transcriptOf(deps, id, conversation),
    revisions: (id) => revisionsOf(deps, id),
    changes: (id, query) => changesOf(deps, id, query),
    diff: (id, query) => diffOf(deps, id, query),
    restore: (id, request, by) => restoreRun(deps, id, request, by),
    apply: (id, request, by) => applyRun(deps, id, request, by),
    fork: (id, request, by) => forkRun(deps, id, request, by),
    prune: (request) => pruneRuns(deps, request),
    validate: async (plan, origin) => planOf({ plan, origin }, deps.config, await deps.rules()),
    flows: async () => listFlows(deps.config.flows, await deps.rules()),
    async tools() {
      const problems = await deps.toolbox.problems();
      return { items: await deps.toolbox.list(), next: null, problems };
    },
    ready: () => temporal.answers(READY_TIMEOUT_MS),
    busy: () => listing.busy(),
    close: () => timelines.close(),
  };
}
