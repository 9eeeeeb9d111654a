import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Client } from '@temporalio/client';
import { CancelledFailure } from '@temporalio/common';
import {
  DefaultLogger,
  makeTelemetryFilterString,
  NativeConnection,
  Runtime,
  Worker,
} from '@temporalio/worker';
import { Attempts } from '../../../activities/attempts.js';
import { createKeyActivities } from '../../../activities/concurrency.js';
import { createActivities } from '../../../activities/index.js';
import { createScheduleActivities, type Launcher } from '../../../activities/schedules.js';
import { Temporal } from '../../api/runs/temporal.js';
import { upgradeRuns } from '../../api/runs/upgrade.js';
import { DEFAULT_QUEUE } from '../../core/api/requests.js';
import { normalHosts } from '../../core/hosts.js';
import type { StepRules } from '../../core/plan/step-checks.js';
import type { Models } from '../../models/contract.js';
import { observeModels } from '../../models/telemetry.js';
import { runHostAgent } from '../../platform/journal/host-agent.js';
import type { HostRequest } from '../../platform/journal/hosts.js';
import { Journal } from '../../platform/journal/journal.js';
import { WorkerLease } from '../../platform/journal/workers.js';
import { payloadCodecs } from '../../platform/store/codec.js';
import type { Store } from '../../platform/store/store.js';
import { messages, say } from '../../platform/telemetry/log.js';
import { waitAtMost } from '../../platform/waiting.js';
import type { Toolbox } from '../../tools/toolbox.js';
import { CommandQueue } from '../../worker/calls/command-queue.js';
import { rejoinCommand } from '../../worker/calls/command.js';
import { awaitClosing, openWebhookSender } from '../../worker/webhooks/sender.js';
import type { Spool } from '../../workspace/command/spool.js';
import type { OwnServers } from '../../workspace/network/own-servers.js';
import { resolveWorkspace } from '../../workspace/resolve.js';
import { openSandbox } from '../../workspace/sandbox/index.js';
import { hiddenBelow, workDirOf } from '../../workspace/sandbox/protected.js';
import type { Config } from '../config/config.js';
import { ownSecretsOf } from '../config/own-secrets.js';
import { readHostSilence, readMaxCommands } from '../config/settings.js';
import { ensureHostId, liveService } from '../home/home.js';
import { HomeSecrets } from '../home/secrets.js';
import { connectionOptionsOf, type TemporalTarget, type WatchedConnection } from '../temporal/connection.js';
import { startRecovery } from './recovery.js';

const BUNDLE = fileURLToPath(new URL('../../../workflow-bundle.js', import.meta.url));
/** How long a stopping worker waits for calls that would die with it. Commands are not among them. */
const DRAIN_MS = 20_000;
const SHUTDOWN_MS = 3000;

interface WorkerOptions {
  config: Config;
  home: string;
  target: TemporalTarget;
  env: NodeJS.ProcessEnv;
  background?: boolean;
  client: Client;
  connection: WatchedConnection;
  store: Store;
  spool: Spool;
  rules: () => Promise<StepRules>;
  toolbox: Toolbox;
  models: Models;
  launcher: Launcher;
}

export interface RunningWorker {
  done: Promise<void>;
  stop(): Promise<void>;
}

export async function startWorker(options: WorkerOptions): Promise<RunningWorker> {
  const { config, home, target, env, client, store, spool, rules, toolbox, models } = options;
  const journal = new Journal(store, ensureHostId(home), readHostSilence(env));
  const taskQueue = env.BELAY_QUEUE || DEFAULT_QUEUE;
  const lease = new WorkerLease(store, taskQueue, journal.host);
  const attempts = new Attempts(client, lease.identity);
  const commands = new CommandQueue(readMaxCommands(env), spool);
  const stopping = new AbortController();
  await startRecovery({ ...options, queue: taskQueue, lease, attempts, commands }, stopping.signal);
  const workDir = workDirOf(home, env);
  // The sandbox can hide only what exists when a command starts.
  if (env.BELAY_WORK_DIR) mkdirSync(workDir, { recursive: true, mode: 0o700 });
  const sandbox = await openSandbox({ home, config, env, log: say });
  const secrets = options.background ? new HomeSecrets(home) : undefined;
  const activities = createActivities({
    store,
    spool,
    journal,
    attempts,
    commands,
    rules,
    surroundings: {
      env,
      ownSecrets: ownSecretsOf(config),
      objection: (run, name) => secrets?.objection(run, name, env),
    },
    tools: toolbox,
    sandbox,
    ownServers: () => ownServers(options),
    permissions: config.permissions,
    hasWorkspace: (folder) => resolveWorkspace(config, folder) === folder,
    workDir,
    excluded: (root) => hiddenBelow({ home, config, env }, root),
    models: observeModels(models),
    handoff: config.handoff,
    agents: config.agents,
    instructions: config.instructions,
    sendWebhook: openWebhookSender({
      webhooks: config.webhooks,
      env,
      ownUrl: () => liveService(home)?.url,
      closed: (run, execution) => awaitClosing(client, run, execution),
      log: say,
    }),
    async isTerminated(run) {
      const { status } = await client.workflow.getHandle(run).describe();
      return status.name === 'TERMINATED' || status.name === 'TIMED_OUT';
    },
  });

  installRuntime();
  const { namespace } = target;
  const connection = await NativeConnection.connect(connectionOptionsOf(target));
  const worker = await Worker.create({
    connection,
    namespace,
    taskQueue,
    identity: lease.identity,
    workflowBundle: { codePath: BUNDLE },
    activities: {
      ...activities,
      ...createKeyActivities({ client, store, spool }),
      ...createScheduleActivities(options.launcher),
    },
    dataConverter: { payloadCodecs: payloadCodecs(store) },
    interceptors: {
      activity: [
        ({ info }) => ({ inbound: { execute: (input, next) => attempts.during(info, () => next(input)) } }),
      ],
    },
    // A workflow task that is sent to a dead worker waits this long.
    stickyQueueScheduleToStartTimeout: '1s',
    // Activities pace their own heartbeats.
    maxHeartbeatThrottleInterval: '1s',
    // Commands wait in the worker's own queue. A limit here would make every other call wait behind them.
    maxConcurrentActivityTaskExecutions: 100_000,
    maxCachedWorkflows: 200,
    shutdownGraceTime: 0,
  });
  const done = worker.run();
  const answer = (request: HostRequest): Promise<boolean> =>
    journal.answer(request, rejoinCommand({ store, spool, sandbox }));
  void runHostAgent({ store, host: journal.host, answer, log: say }, stopping.signal);
  void upgradeRuns(new Temporal(client), taskQueue, stopping.signal);
  return {
    done,
    async stop() {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      // A worker cannot take leave of a server that is away.
      const left = done.then(() => connection.close()).catch(() => undefined);
      await Promise.all([journal.drain(DRAIN_MS), waitAtMost(SHUTDOWN_MS, left)]);
      stopping.abort();
    },
  };
}

function ownServers({ home, target, env }: WorkerOptions): OwnServers {
  const temporal = /:\d+$/.test(target.address) ? target.address : `${target.address}:7233`;
  const metrics = env.BELAY_METRICS_PORT && `localhost:${env.BELAY_METRICS_PORT}`;
  const known = [temporal, target.uiUrl, liveService(home)?.url, env.BELAY_URL, metrics];
  return {
    hosts: normalHosts(known.map((each) => each ?? '')),
    records: ['service.json', 'temporal.json'].map((name) => join(home, name)),
  };
}

function installRuntime(): void {
  Runtime.install({
    shutdownSignals: [],
    logger: new DefaultLogger('WARN', ({ level, message, meta }) => {
      const cause: unknown = meta?.error;
      // A failed run fails its workflow, with a message that may quote an output, and an attempt that is handed over
      // fails its activity: neither is news.
      const isNews = cause instanceof Error && meta?.failedOnPurpose !== true && !isRoutine(cause);
      if (level !== 'ERROR' && !isNews) return;
      messages[level === 'ERROR' ? 'error' : 'warn'](
        { run: typeof meta?.workflowId === 'string' ? meta.workflowId : undefined },
        `${message}${cause instanceof Error ? `: ${cause.message}` : ''}`,
      );
    }),
    telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: 'ERROR' }), forward: {} } },
  });
}

/** Of an activity's failure. Those of workflows are marked by workflows/interceptors.ts. */
function isRoutine(error: Error): boolean {
  if (error instanceof CancelledFailure) return true;
  const type = 'type' in error ? error.type : undefined;
  return typeof type === 'string' && !['internal', 'storage_failed'].includes(type);
}
