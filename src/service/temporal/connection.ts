import { Connection, type TLSConfig } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import {
  deniedMessage,
  GRPC,
  grpcCode,
  noNamespaceMessage,
  obstacleOf,
  rootMessage,
} from '../../api/runs/grpc.js';
import { RequestError } from '../../core/api/request-error.js';
import { poll } from '../../platform/waiting.js';
import { SEARCH_ATTRIBUTES } from './process.js';

const KEYWORD = 2;
const TEN_YEARS_S = 3650 * 86_400;
const PREPARE_TIMEOUT_MS = 90_000;
const LOCAL_ADDRESS = /^(localhost|127\.0\.0\.1|\[::1\])(:|$)/;

export class TemporalAway extends RequestError {}

const READY = 2;

/** gRPC connects again by itself, and would not say that it had to. */
export class WatchedConnection extends Connection {
  static async open(target: TemporalTarget): Promise<WatchedConnection> {
    const connection = new WatchedConnection(this.createCtorOptions(connectionOptionsOf(target)));
    await connection.ensureConnected();
    return connection;
  }

  onBreak(listener: () => void, signal: AbortSignal): void {
    const channel = this.client.getChannel();
    const before = channel.getConnectivityState(false);
    channel.watchConnectivityState(before, Infinity, () => {
      if (signal.aborted) return;
      if (Number(before) === READY) listener();
      this.onBreak(listener, signal);
    });
  }
}

/** Where Temporal is, for the client and the worker alike. */
export interface TemporalTarget {
  address: string;
  namespace: string;
  tls?: TLSConfig | boolean;
  apiKey?: string;
  /** Headers for every request, such as a proxy before the cluster may ask for. */
  metadata?: Record<string, string>;
  uiUrl: string | null;
}

/** The cluster that TEMPORAL_ADDRESS or TEMPORAL_PROFILE selects. Undefined means the embedded server. */
export async function clusterTarget(env: NodeJS.ProcessEnv): Promise<TemporalTarget | undefined> {
  if (!env.TEMPORAL_ADDRESS && !env.TEMPORAL_PROFILE) return undefined;
  const { loadClientConnectConfig } = await import('@temporalio/envconfig');
  const settings = Object.entries(env).flatMap(([name, value]) => (value ? [[name, value] as const] : []));
  const { connectionOptions, namespace } = loadClientConnectConfig({
    overrideEnvVars: Object.fromEntries(settings),
  });
  const { address, tls, apiKey } = connectionOptions;
  if (!address) {
    throw new RequestError(
      'invalid',
      `The Temporal profile "${env.TEMPORAL_PROFILE}" has no address. Give it one.`,
    );
  }
  const metadata = Object.fromEntries(
    Object.entries(connectionOptions.metadata ?? {}).map(([name, value]) => [name, String(value)]),
  );
  const uiUrl = env.BELAY_TEMPORAL_UI_URL || null;
  return { address, namespace: namespace ?? 'default', tls: tls ?? undefined, apiKey, metadata, uiUrl };
}

/** Temporal Cloud routes by the namespace's header, also those requests that name no namespace. */
export function connectionOptionsOf({ address, tls, apiKey, metadata, namespace }: TemporalTarget): Omit<
  TemporalTarget,
  'namespace' | 'uiUrl'
> & {
  grpcCompression: { codec: 'gzip' | 'none' };
} {
  // A worker compresses each request, and the server each answer. On one machine that only costs CPU and memory.
  const grpcCompression = { codec: LOCAL_ADDRESS.test(address) ? 'none' : 'gzip' } as const;
  return {
    address,
    tls,
    apiKey,
    metadata: { ...metadata, 'temporal-namespace': namespace },
    grpcCompression,
  };
}

/** Checks that the namespace is there, and gives it Belay's search attributes. */
export function prepareCluster(target: TemporalTarget): Promise<void> {
  return connected(target, (connection) => ensureSearchAttributes(connection, target));
}

/** Checks that the namespace is there, and changes nothing. */
export function checkCluster(target: TemporalTarget): Promise<void> {
  return connected(target, async ({ workflowService }) => {
    await workflowService.describeNamespace({ namespace: target.namespace });
  });
}

/** The embedded namespace would forget a closed run after one day. */
export function prepareEmbedded(target: TemporalTarget): Promise<void> {
  const { namespace } = target;
  return connected(target, async (connection) => {
    const { config } = await connection.workflowService.describeNamespace({ namespace });
    if (Number(config?.workflowExecutionRetentionTtl?.seconds) < TEN_YEARS_S) {
      const workflowExecutionRetentionTtl = msToTs(TEN_YEARS_S * 1000);
      await connection.workflowService.updateNamespace({
        namespace,
        config: { workflowExecutionRetentionTtl },
      });
    }
    await ensureSearchAttributes(connection, target);
  });
}

export async function connected<T>(
  target: TemporalTarget,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  // `connect` would leave its channel open when it fails, and a caller may try again every second.
  const connection = Connection.lazy(connectionOptionsOf(target));
  try {
    await connection.ensureConnected().catch((error: unknown) => {
      throw refusalOf(target, error) ?? away(target, error);
    });
    return await connection.withDeadline(Date.now() + PREPARE_TIMEOUT_MS, () => work(connection));
  } catch (error) {
    throw refusalOf(target, error) ?? error;
  } finally {
    await connection.close();
  }
}

function refusalOf(target: TemporalTarget, error: unknown): RequestError | undefined {
  switch (obstacleOf(error)) {
    case 'away':
      return away(target, error);
    case 'denied':
      return new RequestError('unavailable', deniedMessage(target.namespace, error));
    case 'no_namespace':
      return new RequestError('unavailable', noNamespaceMessage(target.namespace));
    case undefined:
      return undefined;
  }
}

/** The SDK reports a failed handshake as it does a server that is down. */
function away({ address, tls }: TemporalTarget, error: unknown): TemporalAway {
  const settings = tls ? 'TEMPORAL_ADDRESS, the certificates' : 'TEMPORAL_ADDRESS, TEMPORAL_TLS';
  return new TemporalAway(
    'unavailable',
    `Cannot reach Temporal at ${address} (${rootMessage(error)}). Check ${settings} and that the server runs.`,
  );
}

async function ensureSearchAttributes(connection: Connection, { namespace }: TemporalTarget): Promise<void> {
  for (const name of SEARCH_ATTRIBUTES) {
    if (!(await isSearchable(connection, namespace, name))) await register(connection, namespace, name);
  }
  // A new attribute reaches the server's caches some seconds later. The connection's deadline bounds this.
  for (const name of SEARCH_ATTRIBUTES) {
    await poll(() => isSearchable(connection, namespace, name), { everyMs: 250 });
  }
}

/** Asks by searching, which needs no operator's rights. */
async function isSearchable(connection: Connection, namespace: string, name: string): Promise<boolean> {
  try {
    await connection.workflowService.listWorkflowExecutions({
      namespace,
      query: `${name} = "-"`,
      pageSize: 1,
    });
    return true;
  } catch (error) {
    if (grpcCode(error) === GRPC.invalidArgument) return false;
    throw error;
  }
}

async function register(connection: Connection, namespace: string, name: string): Promise<void> {
  try {
    await connection.operatorService.addSearchAttributes({
      namespace,
      searchAttributes: { [name]: KEYWORD },
    });
  } catch (error) {
    if (grpcCode(error) === GRPC.alreadyExists) return;
    const flags = SEARCH_ATTRIBUTES.map((attribute) => `--name ${attribute} --type Keyword`).join(' ');
    throw new RequestError(
      'unavailable',
      `The namespace "${namespace}" lacks the search attribute ${name}, and Belay could not add it ` +
        `(${rootMessage(error)}). Have an operator run this, or add them on Temporal Cloud's namespace page:\n` +
        `  temporal operator search-attribute create --namespace ${namespace} ${flags}`,
    );
  }
}
