import { resolve } from 'node:path';
import {
  type CallToolResult,
  Client,
  isJSONRPCRequest,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  StreamableHTTPClientTransport,
  type Tool as Listed,
} from '@modelcontextprotocol/client';
import { LONGEST_TIMER_MS } from '../../core/limits.js';
import { errorMessage } from '../../core/text.js';
import { withVariables } from '../../platform/variables.js';
import { waitAtMost } from '../../platform/waiting.js';
import { commandEnvironment, type Surroundings } from '../../workspace/command/environment.js';
import { CallLost, UnfitResult } from '../tool.js';
import { fetchMended } from './messages.js';
import type { ServerConfig } from './schema.js';
import { OwnedProcess } from './stdio.js';

/** The caller's signal bounds each request, in place of the SDK's one minute. */
const NO_TIMEOUT_MS = LONGEST_TIMER_MS;
const FAREWELL_MS = 1000;
/** The first version with neither a handshake nor a ping. */
const STATELESS_VERSION = '2026-07-28';
/** The SDK's words for a result that does not fit the tool's output schema. It gives them no code of their own. */
const UNFIT_RESULT =
  /^(Structured content does not|Failed to validate structured|Tool .* has an output schema but)/;
/** The data of the error that stands in for an answer, by which it is told from a server's own errors. */
const STREAM_ENDED = 'belay/streamEnded';
const INTERNAL_ERROR = -32603;

type Era = 'handshake' | 'stateless';

/** One connection to one server. It is never reopened. */
export class Session {
  closed = false;
  /** The server has said that its tools are no longer as listed. */
  changed = false;
  readonly #client: Client;
  readonly #transport: OwnedProcess | WatchedStream;

  constructor(
    config: ServerConfig,
    dir: string,
    surroundings: Surroundings,
    private readonly era: Era,
  ) {
    const mode = era === 'stateless' ? { pin: STATELESS_VERSION } : 'legacy';
    this.#client = new Client({ name: 'belay', version: '1' }, { versionNegotiation: { mode } });
    const { url, headers = {}, command = '', args = [], cwd = '.', env = {} } = config;
    this.#transport = url
      ? new WatchedStream(new URL(url), {
          fetch: fetchMended,
          requestInit: { headers: withVariables(headers, surroundings.env) },
        })
      : new OwnedProcess({
          command,
          args,
          cwd: resolve(dir, cwd),
          env: { ...commandEnvironment(surroundings, []), ...withVariables(env, surroundings.env) },
        });
    this.#client.onclose = () => void (this.closed = true);
    this.#client.setNotificationHandler('notifications/tools/list_changed', () => void (this.changed = true));
  }

  /** Connects, and gives the server's tools. */
  async open(signal: AbortSignal): Promise<Listed[]> {
    const options = { signal, timeout: NO_TIMEOUT_MS };
    // The handshake ends with a notification, which takes no signal.
    const giveUp = (): void => void this.close();
    signal.addEventListener('abort', giveUp);
    try {
      await this.#client.connect(this.#transport, options);
      return await this.list(signal);
    } finally {
      signal.removeEventListener('abort', giveUp);
    }
  }

  get instructions(): string | undefined {
    return this.#client.getInstructions();
  }

  /** Every page of them, without those that run only as tasks, which Belay does not speak. */
  async list(signal: AbortSignal): Promise<Listed[]> {
    this.changed = false;
    if (!this.#client.getServerCapabilities()?.tools) return [];
    const options = { signal, timeout: NO_TIMEOUT_MS, cacheMode: 'refresh' } as const;
    const { tools } = await this.#client.listTools(undefined, options);
    return tools.filter(({ execution }) => execution?.taskSupport !== 'required');
  }

  /** Even an error in reply to a ping shows that the server is there. */
  async answers(signal: AbortSignal): Promise<boolean> {
    const options = { signal, timeout: NO_TIMEOUT_MS };
    try {
      await (this.era === 'stateless' ? this.#client.discover(options) : this.#client.ping(options));
      return true;
    } catch (error) {
      signal.throwIfAborted();
      return error instanceof ProtocolError && !isLost(error);
    }
  }

  async call(
    name: string,
    args: Record<string, unknown>,
    key: string,
    signal: AbortSignal,
  ): Promise<CallToolResult> {
    const params = { name, arguments: args, _meta: { 'belay/idempotencyKey': key } };
    try {
      return await this.#client.callTool(params, { signal, timeout: NO_TIMEOUT_MS });
    } catch (error) {
      if (error instanceof ProtocolError && UNFIT_RESULT.test(error.message))
        throw new UnfitResult(error.message);
      throw !signal.aborted && isLost(error) ? new CallLost(this.explain(error)) : error;
    }
  }

  explain(error: unknown): string {
    const message = errorMessage(error);
    const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : '';
    const status = error instanceof SdkHttpError ? `HTTP ${error.status}: ` : '';
    const said = this.#transport instanceof OwnedProcess ? this.#transport.said.trim() : '';
    return `${status}${message}${cause}${said && `. It last said: ${said}`}`;
  }

  /** Whether `open` failed as it does on a server that knows no handshake. */
  refusedHandshake(error: unknown): boolean {
    if (this.era === 'stateless' || this.#client.getServerCapabilities()) return false;
    return error instanceof ProtocolError || (error instanceof SdkHttpError && error.status === 400);
  }

  async close(): Promise<void> {
    this.closed = true;
    if (this.#transport instanceof WatchedStream) {
      const farewell = this.#transport.terminateSession().catch(() => undefined);
      await waitAtMost(FAREWELL_MS, farewell);
    }
    await this.#transport.close();
  }
}

/** Whether the server may have acted without Belay hearing of it. */
function isLost(error: unknown): boolean {
  if (error instanceof ProtocolError) return error.data === STREAM_ENDED;
  if (error instanceof SdkHttpError) return error.status >= 500;
  return !(error instanceof SdkError && error.code === SdkErrorCode.NotConnected);
}

type Send = Parameters<StreamableHTTPClientTransport['send']>;

/** Fails a request whose stream ends for good. The SDK alone would wait for its answer until the timeout. */
class WatchedStream extends StreamableHTTPClientTransport {
  override send(message: Send[0], options?: Send[1]): Promise<void> {
    if (Array.isArray(message) || !isJSONRPCRequest(message)) return super.send(message, options);
    const onRequestStreamEnd = (): void => {
      options?.onRequestStreamEnd?.();
      // The client ignores this for a request that has its answer.
      this.onmessage?.({
        jsonrpc: '2.0',
        id: message.id,
        error: { code: INTERNAL_ERROR, message: 'the stream ended before the answer', data: STREAM_ENDED },
      });
    };
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}
