import { isObject } from '../core/json.js';
import type { Problem } from '../core/plan/schema.js';

/** What the client uses of a `Response`. */
export interface Answer {
  url: string;
  status: number;
  statusText: string;
  headers: { get(name: string): string | null };
  body: AsyncIterable<Uint8Array> | null;
  arrayBuffer(): Promise<ArrayBuffer>;
  json(): Promise<unknown>;
  text(): Promise<string>;
}

/** A request that failed. `status` is the HTTP status, or 0 if no whole answer arrived. */
export class BelayError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly errors: Problem[] = [],
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.name = 'BelayError';
  }
}

/** Reads a problem document, or makes do with whatever a proxy sent in its place. */
export async function refusalOf(response: Answer): Promise<BelayError> {
  const body: unknown = await response.json().catch(() => undefined);
  if (!isObject(body) || typeof body.detail !== 'string') {
    return new BelayError(
      response.status,
      `${response.url} answered ${response.status} ${response.statusText}`,
    );
  }
  return new BelayError(
    response.status,
    body.detail,
    Array.isArray(body.errors) ? body.errors.filter(isProblem) : [],
  );
}

function isProblem(value: unknown): value is Problem {
  return isObject(value) && [value.code, value.path, value.message].every((part) => typeof part === 'string');
}

export function connectionLost(url: string, cause: unknown): BelayError {
  const reason = networkCode(cause) ?? (cause instanceof Error ? cause.message : String(cause));
  return new BelayError(
    0,
    `No answer from Belay at ${url} (${reason}). Check the address, and that the service is running.`,
    [],
    { cause },
  );
}

/** The code, such as ECONNREFUSED, that fetch buries in a chain of causes. */
export function networkCode(error: unknown): string | undefined {
  if (!isObject(error)) return undefined;
  return typeof error.code === 'string' ? error.code : networkCode(error.cause);
}
