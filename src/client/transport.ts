import { toNative } from '../core/exact-number.js';
import { EXACT_JSON, fromNative, readJson, writeJson } from '../core/json-text.js';
import { parseRetryAfter } from '../core/retry-after.js';
import { type Answer, BelayError, connectionLost, networkCode, refusalOf } from './error.js';

export interface Endpoint {
  url: string;
  token: string;
}

export type Fetch = (
  url: URL,
  request: { method: string; headers: Record<string, string>; body?: string; signal?: AbortSignal },
) => Promise<Answer>;

export interface ClientOptions extends Endpoint {
  /** Finds the service again after a lost connection. With it, requests that are safe to repeat are repeated. */
  reconnect?: () => Promise<Endpoint>;
  /** How long `events` keeps trying to reach a service that has gone, and a request waits out 429s. Default 60,000. */
  patienceMs?: number;
  /**
   * A number that a double would change, such as 3.10, is `{ "$belay.number": "3.10" }` in requests and answers.
   * By default answers have plain numbers, and a long integer such as a 64-bit id as the text of its digits.
   */
  exactNumbers?: boolean;
  /** Sends each request. Default: the global `fetch`. */
  fetch?: Fetch;
}

export interface Call {
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  /** Makes the call a POST. */
  body?: unknown;
  method?: 'PATCH' | 'DELETE';
  /** The call must not be sent again if it may have arrived. */
  once?: boolean;
  signal?: AbortSignal;
}

const RECONNECTS = 3;
const TOO_MANY_REQUESTS = 429;

/** Authenticated HTTP to a service whose address may change. */
export class Transport {
  readonly patienceMs: number;
  #endpoint: Endpoint;
  readonly #exact: boolean;
  readonly #send: Fetch | undefined;
  readonly #reconnect: ClientOptions['reconnect'];

  constructor({ url, token, reconnect, patienceMs = 60_000, exactNumbers = false, fetch }: ClientOptions) {
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
      throw new BelayError(
        0,
        `"${url}" is not the address of a service. Expected http://HOST:PORT or https://HOST.`,
      );
    }
    this.#endpoint = { url, token };
    this.#reconnect = reconnect;
    this.patienceMs = patienceMs;
    this.#exact = exactNumbers;
    this.#send = fetch;
  }

  /** The service's answers are trusted to have the shapes that its OpenAPI document gives. */
  json<T>(call: Call): Promise<T> {
    const headers = { ...(this.#exact && { accept: `${EXACT_JSON}, application/json` }), ...call.headers };
    return this.send({ ...call, headers }, async (response) => {
      const isHeld = response.headers.get('content-type')?.startsWith(EXACT_JSON);
      return (isHeld ? await response.json() : this.parse(await response.text())) as T;
    });
  }

  /** Reads JSON text from the service. */
  parse(text: string): unknown {
    return this.#exact ? readJson(text) : toNative(readJson(text));
  }

  /** A connection lost during `read` counts like one lost before it. */
  async send<T>(call: Call, read: (response: Answer) => T | Promise<T>): Promise<T> {
    for (let attempt = 0; ; attempt++) {
      try {
        return await read(await this.#accepted(call));
      } catch (error) {
        call.signal?.throwIfAborted();
        if (error instanceof BelayError) throw error;
        const safe = !call.once || networkCode(error) === 'ECONNREFUSED';
        if (!this.#reconnect || !safe || attempt === RECONNECTS) throw this.lost(error);
        await pause(attempt * 250, call.signal);
        this.#endpoint = await this.#reconnect();
      }
    }
  }

  get url(): string {
    return this.#endpoint.url;
  }

  get reconnects(): boolean {
    return this.#reconnect !== undefined;
  }

  lost(cause: unknown): BelayError {
    return connectionLost(this.#endpoint.url, cause);
  }

  /** A request that got a 429 was not acted on, so even a `once` call may be sent again. */
  async #accepted(call: Call): Promise<Answer> {
    const deadline = Date.now() + this.patienceMs;
    for (;;) {
      const response = await this.#fetch(call);
      if (response.status >= 200 && response.status < 300) return response;
      const refusal = await refusalOf(response);
      const waitMs = response.status === TOO_MANY_REQUESTS ? retryAfterMs(response) : undefined;
      if (waitMs === undefined || Date.now() + waitMs > deadline) throw refusal;
      await pause(waitMs, call.signal);
    }
  }

  #fetch({ path, query = {}, headers, body, method, signal }: Call): Promise<Answer> {
    const url = new URL(this.#endpoint.url.replace(/\/+$/, '') + path);
    for (const [key, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(key, String(value));
    }
    const sent = body === undefined ? undefined : encode(this.#exact ? body : fromNative(body));
    return (this.#send ?? fetch)(url, {
      method: method ?? (sent ? 'POST' : 'GET'),
      headers: {
        authorization: `Bearer ${this.#endpoint.token}`,
        ...(sent && { 'content-type': sent.type }),
        ...headers,
      },
      body: sent?.text,
      signal,
    });
  }
}

/** Ordinary JSON, unless that would lose a spelling such as 007. */
function encode(body: unknown): { type: string; text: string } {
  const [text, held] = [writeJson(body), JSON.stringify(body)];
  const isKept = text === held || JSON.stringify(readJson(text)) === held;
  return isKept ? { type: 'application/json', text } : { type: EXACT_JSON, text: held };
}

/** The floor keeps a zero from making a busy loop. */
function retryAfterMs(response: Answer): number | undefined {
  const ms = parseRetryAfter(response.headers.get('retry-after'), Date.now());
  return ms === undefined ? undefined : Math.max(ms, 100);
}

/** Waits, but no longer than until the abort. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal?.addEventListener('abort', end);
    if (signal?.aborted) end();
  });
}
