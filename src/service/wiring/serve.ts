import { Sessions } from '../../api/access/sessions.js';
import type { Api } from '../../api/server.js';
import { signInLink } from '../../client/sign-in-link.js';
import { RequestError } from '../../core/api/request-error.js';
import { openModels } from '../../models/index.js';
import { rosterOf } from '../../models/listing.js';
import { providerVariables } from '../../models/providers.js';
import { refusal } from '../../platform/documents/document.js';
import { endProcess, identify, isRunning } from '../../platform/processes.js';
import { describeStore } from '../../platform/store/open.js';
import { StoreOutage } from '../../platform/store/store.js';
import { startTelemetry } from '../../platform/telemetry/start.js';
import { openWorkerPort, readMetricsPort } from '../../platform/telemetry/worker-port.js';
import { pause, poll } from '../../platform/waiting.js';
import { agentNames } from '../../worker/outside/profiles.js';
import { loadLocalTools } from '../../tools/custom.js';
import { mcpVariables } from '../../tools/mcp/schema.js';
import { followTokens } from '../config/live-tokens.js';
import { ownSecretsOf } from '../config/own-secrets.js';
import { readSettings } from '../config/settings.js';
import { configWarnings } from '../config/warnings.js';
import { fullDiskError, keepReserve, refuseFullDisk } from '../home/disk.js';
import { buildVersion, fingerprint } from '../home/fingerprint.js';
import {
  announceService,
  ensureToken,
  liveService,
  prepareHome,
  resolveHome,
  withdrawService,
} from '../home/home.js';
import { lockHome, STOP_GRACE_MS } from '../home/lock.js';
import { HomeSecrets } from '../home/secrets.js';
import { findTemporalCli } from '../temporal/cli.js';
import {
  checkCluster,
  clusterTarget,
  prepareCluster,
  TemporalAway,
  type TemporalTarget,
} from '../temporal/connection.js';
import { embeddedTarget, startEmbedded } from '../temporal/embedded.js';
import { recordedTemporal } from '../temporal/process.js';
import { watchDisk } from './full-disk.js';
import { Lifetime } from './lifetime.js';
import { listen } from './listen.js';
import type { ServeOptions, Setup } from './setup.js';

const IDLE_CHECK_MS = 2000;
const RETRY_MS = 1000;

interface Addresses {
  /** Null for a worker, as is the token. */
  url: string | null;
  token: string | null;
  temporalUiUrl: string | null;
  /** Signs one browser in as the admin. A worker and a background service have none. */
  consoleLink?: string;
}

interface Service extends Addresses {
  /** Settles once everything has stopped. Rejects if a part failed. */
  done: Promise<void>;
  stop(): Promise<void>;
}

/** Starts the service, or one half of it, and returns once it is ready. A failed start leaves nothing running. */
export async function serve(options: ServeOptions): Promise<Service> {
  const { config, env } = options;
  const settings = readSettings(env);
  const models = openModels({ config, env });
  const roster = rosterOf(models, config.models.capable.length > 0, async (model, plans) =>
    (await import('../../worker/agent/rehearsal.js')).rehearse(models, model, plans),
  );
  const cwd = config.file === null ? config.dir : process.cwd();
  const home = resolveHome({ cwd, env, configFile: config.file ?? undefined });
  refuseFullDisk(home);
  prepareHome(home);
  const flushSpans = await startTelemetry(env, buildVersion());
  const lifetime = new Lifetime();
  lifetime.onClose(flushSpans);
  const setup = { ...options, home, settings, lifetime, models, roster };
  const start = async (): Promise<Addresses> => {
    if (options.mode !== 'all') await awaitServers(env, options.log, lifetime.signal);
    return options.mode === 'worker' ? startWorker(setup) : startHomeService(setup);
  };
  const addresses = await start().catch(async (error: unknown) => {
    lifetime.fail(fullDiskError(home) ?? error);
    await lifetime.closed();
    throw error;
  });
  const { chosenBy, choice } = roster.list();
  if (chosenBy !== 'config') options.log(choice);
  // A background service's log has no reader, and each run that it starts is told.
  if (!options.background) await logConfigWarnings(options);
  const done = lifetime.closed();
  return {
    ...addresses,
    done,
    stop() {
      lifetime.end();
      return done;
    },
  };
}

async function logConfigWarnings({ config, log }: ServeOptions): Promise<void> {
  const { tools } = await loadLocalTools(config.tools);
  for (const { file, line, column, message } of configWarnings(config, tools))
    log(`${file}:${line}:${column}: warning: ${message}`);
}

/** Any number of workers may share a home, so a worker takes no lock and starts no server. */
async function startWorker({ config, env, home, settings, lifetime, models }: Setup): Promise<Addresses> {
  const port = readMetricsPort(env);
  const target = (await joinCluster(env)) ?? joinEmbedded(home);
  const { openEngine } = await import('./engine.js');
  const engine = await openEngine({ config, home, target, env });
  lifetime.onClose(() => engine.close());
  lifetime.endWith((await engine.startWorker(models)).done);
  if (port !== undefined)
    lifetime.onClose(await openWorkerPort({ host: settings.host, port }, () => engine.runs.ready()));
  return { url: null, token: null, temporalUiUrl: target.uiUrl };
}

/** The API, and with it the embedded server and a worker where they are wanted. A home has one. */
async function startHomeService(setup: Setup): Promise<Addresses> {
  const { config, env, home, background, lifetime } = setup;
  const keyNames = [
    ...mcpVariables(config.mcp),
    ...providerVariables(config.providers),
    ...ownSecretsOf(config),
  ];
  const startedWith = fingerprint({
    file: config.file,
    cwd: config.dir,
    env,
    keyNames,
    modules: config.tools,
  });
  const version = buildVersion();

  await refuseFaultyTriggers(setup);
  lifetime.onClose(await takeHome(setup));
  withdrawService(home);
  const token = ensureToken(home, env);
  const keyring = followTokens(config, { own: token, env, log: setup.log });
  for (const { message, fix } of keyring.warnings) setup.log(`${message} ${fix}`);
  const target = (await joinCluster(env)) ?? (await runEmbedded(setup));
  const { openEngine } = await import('./engine.js');
  const engine = await openEngine({ config, home, target, env, background, tokens: keyring.named });
  lifetime.onClose(() => engine.close());
  const sessions = new Sessions(token);
  const temporal = { namespace: target.namespace, uiUrl: target.uiUrl };
  const about = {
    sessions,
    version,
    temporal,
    workspaces: config.workspaces,
    agents: agentNames(config.agents),
  };
  const api = await listen(engine, sessions.extend(keyring), about, setup);
  lifetime.onClose(() => api.close());
  if (setup.mode === 'all') lifetime.endWith((await engine.startWorker(setup.models)).done);

  await keepReserve(home);
  announceService(home, {
    url: api.url,
    ...identify(process.pid),
    temporalAddress: target.address,
    temporalUiUrl: target.uiUrl,
    version,
    background,
    fingerprint: startedWith,
    keyNames,
    modules: config.tools,
    variables: new HomeSecrets(home).describe(env),
  });
  lifetime.onClose(() => withdrawService(home));
  lifetime.endWith(watchDisk(setup));
  if (background) lifetime.endWith(idleness(api, () => engine.busy(), setup));
  const consoleLink = background ? undefined : signInLink(api.url, sessions.issueCode(token).code);
  return { url: api.url, token, temporalUiUrl: target.uiUrl, consoleLink };
}

/** A background service is not there for deliveries, so it does without the secrets. */
async function refuseFaultyTriggers({ config, env, background }: Setup): Promise<void> {
  if (config.file === null || Object.keys(config.triggers).length === 0) return;
  const { errors, secrets } = await (await import('./registry.js')).checkTriggers(config, env);
  const problems = background ? errors : [...errors, ...secrets];
  if (problems.length > 0) throw refusal(config.file, problems);
}

async function joinCluster(env: NodeJS.ProcessEnv): Promise<TemporalTarget | undefined> {
  const target = await clusterTarget(env);
  if (target) await prepareCluster(target);
  return target;
}

function joinEmbedded(home: string): TemporalTarget {
  const server = recordedTemporal(home);
  if (server && isRunning(server)) return embeddedTarget(server);
  throw new RequestError(
    'invalid',
    'A worker needs a Temporal server. Set TEMPORAL_ADDRESS, start `belay api` on this home first, ' +
      'or use `belay serve`, which runs everything.',
  );
}

async function runEmbedded(setup: Setup): Promise<TemporalTarget> {
  const { config, env, home, settings, lifetime, log } = setup;
  // A failure shows where the module is needed.
  const loadModules = (): void =>
    void Promise.allSettled([
      import('./engine.js'),
      import('../../api/server.js'),
      ...(setup.mode === 'all' ? [import('./worker.js')] : []),
    ]);
  const embedded = await startEmbedded({
    home,
    findCli: () => findTemporalCli({ env, configured: { cli: config.temporal.cli, dir: config.dir }, log }),
    anyPort: settings.ports[0] === 0,
    meanwhile: loadModules,
    log,
  });
  lifetime.onClose(() => embedded.stop());
  lifetime.endWith(embedded.done);
  return embedded.target;
}

/** Locks the home, ending a background service that holds it. Gives the function that releases it. */
async function takeHome({
  home,
  background,
  log,
}: Pick<Setup, 'home' | 'background' | 'log'>): Promise<() => void> {
  for (;;) {
    const lock = lockHome(home, background);
    if (lock.kind === 'taken') return lock.release;
    const { holder } = lock;
    if (background || !holder.background) {
      const url = liveService(home)?.url;
      const who = `pid ${holder.pid}${url ? `, at ${url}` : ''}`;
      const advice = 'Use that one, end it with `belay stop`, or set BELAY_HOME to another folder.';
      throw new RequestError('conflict', `Another Belay service (${who}) holds the home ${home}. ${advice}`);
    }
    log(`Taking over from the background service (pid ${holder.pid}).`);
    await endProcess(holder, STOP_GRACE_MS);
  }
}

/** Resolves once there has been neither a request nor work for the idle time. */
async function idleness(
  api: Api,
  busy: () => Promise<boolean>,
  { settings, lifetime, log }: Setup,
): Promise<void> {
  let busyAt = Date.now();
  async function isIdle(): Promise<boolean> {
    // While Temporal is away, nobody can tell that there is no work.
    if (await busy().catch(() => true)) busyAt = Date.now();
    return Date.now() - Math.max(busyAt, api.lastRequestAt()) >= settings.idleExitMs;
  }
  const { signal } = lifetime;
  const everyMs = Math.min(IDLE_CHECK_MS, settings.idleExitMs);
  await pause(everyMs, { signal });
  if (await poll(isIdle, { everyMs, signal })) log('Nothing to do. Stopping.');
}

/** Waits until the store and the cluster answer. A fault that waiting cannot mend is thrown at once. */
async function awaitServers(
  env: NodeJS.ProcessEnv,
  log: (line: string) => void,
  signal: AbortSignal,
): Promise<void> {
  const target = await clusterTarget(env);
  let said = '';
  async function answers(): Promise<boolean> {
    try {
      await describeStore(env);
      if (target) await checkCluster(target);
      return true;
    } catch (error) {
      if (signal.aborted || !(error instanceof StoreOutage || error instanceof TemporalAway)) throw error;
      if (error.message !== said) log(`${(said = error.message)} Waiting for it.`);
      return false;
    }
  }
  await poll(answers, { everyMs: RETRY_MS });
}
