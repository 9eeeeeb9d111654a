import { activityInfo } from '@temporalio/activity';
import { rounded } from '../src/core/exact-number.js';
import type { StepRules } from '../src/core/plan/step-checks.js';
import { type Batch, BATCH_ACTIVITY, type Round } from '../src/core/run/batch.js';
import {
  type CallKind,
  type CallRequest,
  type Outcome,
  type Sent,
  STATE_VERSION,
} from '../src/core/run/call.js';
import type { Errand } from '../src/core/run/files/contract.js';
import type { ArchiveRequest } from '../src/core/run/history.js';
import { migrateSent, type SentV1 } from '../src/core/run/v1/migrate.js';
import type { Delivery, Receipt } from '../src/core/run/webhook-batch.js';
import type { HandoffSettings, Models } from '../src/models/contract.js';
import { stopEverywhere } from '../src/platform/journal/hosts.js';
import { archive } from '../src/platform/store/archive.js';
import type { Bucket } from '../src/platform/store/store.js';
import { observeCall } from '../src/platform/telemetry/calls.js';
import { observeArchive } from '../src/platform/telemetry/runs.js';
import { type AheadDeps, makeAhead } from '../src/worker/agent/ahead.js';
import { briefingFor } from '../src/worker/agent/briefing/briefing.js';
import type { AgentDeps } from '../src/worker/agent/roles/role.js';
import { prepareTurn, takeTurn } from '../src/worker/agent/turn.js';
import { answerBatch } from '../src/worker/calls/batch.js';
import { compose } from '../src/worker/calls/compose.js';
import type { Activity, CallDeps } from '../src/worker/calls/context.js';
import { narrowed, toolsOf } from '../src/worker/calls/granted-tools.js';
import { judge } from '../src/worker/calls/judge.js';
import { prepare } from '../src/worker/calls/prepare.js';
import { addScratchDir } from '../src/worker/calls/scope.js';
import { scratchDirOf } from '../src/worker/files/scratch-dir.js';
import { makeToolCall } from '../src/worker/calls/tool-call.js';
import { runErrand } from '../src/worker/files/errand.js';
import { makeFilesCall } from '../src/worker/files/files-call.js';
import { planByRules } from '../src/worker/offline-planner/planner.js';
import { listen } from '../src/worker/outside/listen.js';
import { relayExchange } from '../src/worker/outside/relay.js';
import type { WebhookSender } from '../src/worker/webhooks/sender.js';
import { endSessions } from '../src/workspace/command/session.js';
import type { Attempts } from './attempts.js';
import { expected, withHeartbeat } from './heartbeat.js';

export interface Dependencies extends CallDeps {
  rules(): Promise<StepRules>;
  models: Models;
  handoff: HandoffSettings;
  instructions?: string[];
  sendWebhook: WebhookSender;
  attempts: Attempts;
  isTerminated: (run: string) => Promise<boolean>;
}

/** 0.1.0 never asked for a longer reply, and cannot lower a cap that a server refuses. */
const V1_REPLY_TOKENS = 8192;

/** A batch makes the call as part of its own activity, and gives it the signal that stops it. */
type CallActivity<K extends CallKind> = (
  call: Sent<CallRequest<K>> | SentV1,
  inBatch?: AbortSignal,
) => Promise<Outcome<K>>;
type CallActivities = { [K in CallKind]: CallActivity<K> };

/**
 * One activity that archives, one that calls a webhook, one for the files of ended runs, one for a batch of quick calls,
 * and one for each kind of call. That has two names: `KIND.vVERSION`, and the bare `KIND` that executions of 0.1.0 use.
 */
export type Activities = CallActivities & {
  [BATCH_ACTIVITY](input: { batch: Batch }): Promise<Round[]>;
  archive(request: ArchiveRequest): Promise<string>;
  webhook(delivery: Delivery): Promise<Receipt>;
  errand(errand: Errand): Promise<number>;
};

export function createActivities(deps: Dependencies): Activities {
  const { store, models, spool, attempts } = deps;
  const asking = new Map<string, Promise<boolean>>();
  /** A terminated run sends no more calls, so whichever activity finds out ends its background processes. */
  async function askIfTerminated(run: string): Promise<boolean> {
    const terminated = await deps.isTerminated(run);
    if (terminated) await endSessions(spool, run, 'all').catch(() => undefined);
    return terminated;
  }
  /** All the activities of a run ask at about the same time. */
  function isTerminated(run: string): Promise<boolean> {
    const answer = asking.get(run) ?? askIfTerminated(run).finally(() => asking.delete(run));
    asking.set(run, answer);
    return answer;
  }
  const agentDeps: AgentDeps = {
    ...deps,
    toolsOf: (run) => toolsOf(store, run),
    briefingFor: (run, opening) => briefingFor(deps, run, opening),
    rulesOf: async (run) => narrowed(await deps.rules(), await toolsOf(store, run)),
  };

  function activity<K extends CallKind>(
    kind: K,
    work: (
      call: Sent<CallRequest<K>>,
      bucket: Bucket,
      activity: Activity,
      forV1: boolean,
    ) => Promise<Outcome<K>>,
  ): CallActivity<K> {
    return async (given, inBatch) => {
      const call = migrateSent(kind, given);
      const forV1 = !('version' in given);
      // The run may have cancelled more calls than it has sent stops for.
      if (call.stop) attempts.suspectCancels(activityInfo());
      const attempt = async (own: Activity): Promise<Outcome<K>> => {
        if (call.run.scratchDir) addScratchDir(call, await scratchDirOf(deps, call.run));
        const stop = call.stop ? AbortSignal.abort() : own.stop;
        return work(call, store.run(call.run.id), { ...own, stop }, forV1).catch(expected);
      };
      const outcome = await observeCall(call, () =>
        inBatch
          ? attempt({ stop: inBatch, lapsed: inBatch, catchUp: () => Promise.resolve() })
          : withHeartbeat(attempts, isTerminated, attempt),
      );
      // A worker of 0.1.0 may get these values in a later call, and would take an exact number for an object.
      if (forV1) return rounded({ outcome }).outcome;
      return call.outlook ? { ...outcome, ahead: await makeAhead(aheadDeps, call, outcome) } : outcome;
    };
  }

  const calls: CallActivities = {
    prepare: activity('prepare', (call, bucket, { stop }) => prepare(bucket, call, stop)),
    compose: activity('compose', (call, bucket, { stop }) => compose(bucket, call, stop)),
    judge: activity('judge', (call) => judge(deps, call, agentDeps.rulesOf)),
    tool: activity('tool', (call, _bucket, own) => makeToolCall(deps, call, own)),
    files: activity('files', (call) => makeFilesCall(deps, call)),
    plan: activity('plan', async (call) =>
      models.tier('capable').length > 0
        ? { kind: 'ready' }
        : planByRules(call, await agentDeps.rulesOf(call.run)),
    ),
    quote: activity('quote', async (call, _bucket, _own, forV1) => {
      const quote = await prepareTurn(agentDeps, call);
      return forV1 ? { ...quote, outputTokens: Math.min(quote.outputTokens, V1_REPLY_TOKENS) } : quote;
    }),
    listen: activity('listen', (call, _bucket, { stop }) => listen({ ...deps, ...agentDeps }, call, stop)),
    model: activity('model', (call, _bucket, { stop }, forV1) => {
      const { relay } = call.quote;
      return takeTurn(
        { ...agentDeps, forV1 },
        call,
        stop,
        relay && (() => relayExchange(agentDeps, call, relay)),
      );
    }),
  };

  const aheadDeps: AheadDeps = {
    toolsOf: agentDeps.toolsOf,
    tool: (call) => calls.tool(call, new AbortController().signal),
    quote: (call) => calls.quote(call, new AbortController().signal),
  };

  function makeInBatch<K extends CallKind>(
    call: Sent<CallRequest<K>>,
    stop: AbortSignal,
  ): Promise<Outcome<K>> {
    const kind: K = call.kind;
    return calls[kind](call, stop);
  }

  return {
    ...calls,
    [BATCH_ACTIVITY]: ({ batch }) =>
      withHeartbeat(attempts, isTerminated, () => answerBatch(batch, makeInBatch)),
    ...Object.fromEntries(Object.entries(calls).map(([kind, make]) => [`${kind}.v${STATE_VERSION}`, make])),
    errand: (errand) => withHeartbeat(attempts, isTerminated, () => runErrand(deps, errand)),
    webhook: (delivery) => withHeartbeat(attempts, isTerminated, () => deps.sendWebhook(delivery)),
    archive: (request) =>
      withHeartbeat(
        attempts,
        isTerminated,
        async () => {
          // A run can end at a doubt about a silent host, with no call left to carry the stop there.
          if (store.shared && request.state) await stopEverywhere(store, request.run);
          const resumable = Object.values(request.state?.conversations ?? {}).map(({ position }) => position);
          // What cannot be removed now goes with a prune.
          if (request.state) await endSessions(spool, request.run, resumable).catch(() => undefined);
          return observeArchive(store.run(request.run), request, archive);
        },
        { patient: request.patient },
      ),
  };
}
