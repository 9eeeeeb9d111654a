import { join } from 'node:path';
import { Client } from '@temporalio/client';
import type { Launcher } from '../../../activities/schedules.js';
import type { Tokens } from '../../api/access/tokens.js';
import { admit } from '../../api/runs/admit.js';
import type { Runs } from '../../api/runs/contract.js';
import { loadRegistered } from '../../api/runs/flows.js';
import { openRuns } from '../../api/runs/index.js';
import { recordStart } from '../../api/runs/records.js';
import { startOptionsOf } from '../../api/runs/start-options.js';
import { endOfRun, isRepeatedHour } from '../../api/schedules/firings.js';
import { Schedules } from '../../api/schedules/schedules.js';
import type { ToolInfo } from '../../core/api/listings.js';
import { RequestError } from '../../core/api/request-error.js';
import type { StartRequest } from '../../core/api/requests.js';
import type { Json } from '../../core/json.js';
import type { StepRules } from '../../core/plan/step-checks.js';
import { allSteps } from '../../core/plan/tree.js';
import type { Models } from '../../models/contract.js';
import { payloadCodecs } from '../../platform/store/codec.js';
import { openStore } from '../../platform/store/open.js';
import type { Store } from '../../platform/store/store.js';
import { noteStart, watchRuns } from '../../platform/telemetry/runs.js';
import { checkPlan } from '../../tools/check-plan.js';
import { serverOf } from '../../tools/mcp/schema.js';
import { infoOf, openToolbox } from '../../tools/toolbox.js';
import { subscriptionOf } from '../../worker/webhooks/schema.js';
import { Spool } from '../../workspace/command/spool.js';
import { notesFolder, refusePlanted } from '../../workspace/sandbox/watch.js';
import type { Config } from '../config/config.js';
import { ownSecretsOf } from '../config/own-secrets.js';
import { configWarnings } from '../config/warnings.js';
import { HomeSecrets } from '../home/secrets.js';
import { type TemporalTarget, WatchedConnection } from '../temporal/connection.js';
import { mindingDisk } from './full-disk.js';
import { localPlanRules, planRules, rulesOf } from './plan-rules.js';
import type { RunningWorker } from './worker.js';

interface EngineOptions {
  config: Config;
  home: string;
  target: TemporalTarget;
  env: NodeJS.ProcessEnv;
  /** Its environment is that of whichever shell started it. */
  background?: boolean;
  /** The named tokens as they are now. Default: the config's. */
  tokens?: () => Tokens;
}

export interface Engine {
  runs: Runs;
  schedules: Schedules;
  store: Store;
  startWorker(models: Models): Promise<{ done: Promise<void> }>;
  /** Whether any run has more to do than wait at gates, or a schedule is active. */
  busy(): Promise<boolean>;
  close(): Promise<void>;
}

/** Wires the store, Temporal and the tools together, for the API and the worker alike. */
export async function openEngine(options: EngineOptions): Promise<Engine> {
  const { config, home, target, env } = options;
  const rollAfterCalls = readRollAfter(env);
  const store = await openStore(home, env);
  const spool = new Spool(join(home, 'spool'));
  const toolbox = openToolbox(config, { env, ownSecrets: ownSecretsOf(config) });
  // A request waits only for the MCP servers that it needs, and then goes by the tools known so far.
  const reachFor = async (request: Mentions): Promise<void> =>
    toolbox.reach(await neededServers(request, config));
  async function rules(): Promise<StepRules> {
    const known = await toolbox.known();
    return {
      ...planRules(known, Object.keys(config.mcp), options.tokens?.() ?? config.tokens),
      ...rulesOf(config),
      configWarnings: configWarnings(config, known.tools),
    };
  }
  const list = async (): Promise<ToolInfo[]> => (await toolbox.known()).tools.map(infoOf);

  const { namespace } = target;
  const connection = await WatchedConnection.open(target);
  const client = new Client({
    connection,
    namespace,
    dataConverter: { payloadCodecs: payloadCodecs(store) },
  });
  watchRuns(client);
  const runs = openRuns({
    client,
    store,
    spool,
    config,
    rules,
    toolbox: { ...toolbox, list },
    rollAfterCalls,
  });
  async function prepare(request: StartRequest): Promise<void> {
    // Flows are read at each start, so a folder that a command has just made would count at once.
    if (request.flow !== undefined) refusePlanted(notesFolder(env, home), config.flows);
    await reachFor(request);
  }
  const start: Runs['start'] = (request, ...rest) =>
    prepare(request).then(() => runs.start(request, ...rest));
  const schedules = new Schedules(client, async (request) =>
    admit(request, config, await prepare(request).then(rules)),
  );
  const launcher: Launcher = {
    webhooks: config.webhooks.map(subscriptionOf),
    isRepeatedHour: (firing, timeZone) => isRepeatedHour(client, firing, timeZone),
    async prepare(request, by) {
      const run = await prepare(request).then(() => runs.prepare(request, by));
      return 'earlier' in run ? 'started' : { input: run.input, options: startOptionsOf(run.input) };
    },
    record: (id) => recordStart(store.run(id)).then(() => noteStart(id)),
    start,
    cancel: (id, by) => runs.cancel(id, by),
    ended: (id, signal) => endOfRun(client, id, signal),
  };
  let worker: RunningWorker | undefined;

  return {
    runs: mindingDisk(home, {
      ...runs,
      start,
      validate: (plan, origin) => reachFor({ plan }).then(() => runs.validate(plan, origin)),
      async prune(request) {
        const pruned = await runs.prune(request);
        if (!pruned.dryRun) for (const { id } of pruned.runs) new HomeSecrets(home).unpin(id);
        return pruned;
      },
    }),
    schedules,
    store,
    busy: async () => (await runs.busy()) || schedules.anyActive(),
    async startWorker(models) {
      const { startWorker } = await import('./worker.js');
      const allRules = (): Promise<StepRules> => toolbox.reach().then(rules);
      return (worker = await startWorker({
        ...options,
        models,
        launcher,
        client,
        connection,
        store,
        spool,
        rules: allRules,
        toolbox,
      }));
    },
    async close() {
      runs.close();
      await worker?.stop();
      await toolbox.close();
      await connection.close();
      await store.close();
    },
  };
}

function readRollAfter({ BELAY_TEST_ROLL_AFTER_CALLS: text }: NodeJS.ProcessEnv): number | undefined {
  if (!text) return undefined;
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new RequestError('invalid', `BELAY_TEST_ROLL_AFTER_CALLS is "${text}". Give a whole number from 1.`);
}

type Mentions = Pick<StartRequest, 'goal' | 'flow' | 'tools'> & { plan?: Json };

/** The MCP servers whose tools a run names. Undefined where a model may choose among them all. */
async function neededServers(
  { goal, flow, plan, tools }: Mentions,
  config: Config,
): Promise<string[] | undefined> {
  if (Object.keys(config.mcp).length === 0) return [];
  const named = new Set(tools);
  const rules = {
    ...localPlanRules(),
    openTools(name: string) {
      named.add(name);
      return true;
    },
  };
  const { checked } =
    flow === undefined
      ? await checkPlan({ plan: plan ?? null }, { ...rules, flows: config.flows })
      : await loadRegistered(config.flows, flow, rules);
  const modelChooses =
    goal !== undefined ||
    [...allSteps(checked?.plan ?? { steps: [] })].some(([step]) => step.type === 'agent' && !step.tools);
  return modelChooses && !tools ? undefined : [...named].map(serverOf);
}
