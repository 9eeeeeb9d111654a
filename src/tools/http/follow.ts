import { durationMs } from '../../core/duration.js';
import { isWebUrl } from '../../core/hosts.js';
import { writeJson } from '../../core/json-text.js';
import type { JsonObject } from '../../core/json.js';
import { LONGEST_TIMER_MS } from '../../core/limits.js';
import { asText } from '../../core/plan/references.js';
import { parseRetryAfter } from '../../core/retry-after.js';
import { CallFailure } from '../../core/run/call.js';
import { errorMessage } from '../../core/text.js';
import { ProxyFailure } from '../../platform/proxy.js';
import { type BuiltInContext, CallLost } from '../tool.js';
import { type Body, readBody, withoutSecrets } from './body.js';
import { type Answer, exchange, type Hop } from './exchange.js';
import { EFFECTS, type HttpInput, MOST_BYTES, urlOf } from './input.js';

const MAX_REDIRECTS = 5;
const DEFAULT_BYTES = 1_000_000;
const SHOWN_CHARS = 2000;
const REDIRECTS = [301, 302, 303, 307, 308];
/** Any other header may be a credential, so only these follow a redirect to another origin. */
const HARMLESS = ['accept', 'accept-language', 'content-type', 'idempotency-key', 'range', 'user-agent'];
/** These would let a request reach another site than its URL names, or be read as two requests. */
const RESERVED = ['host', 'content-length', 'transfer-encoding', 'connection', 'upgrade'];

/** Makes the request of an `http` call, and follows its redirects. */
export async function follow(args: HttpInput, context: BuiltInContext): Promise<JsonObject> {
  try {
    return await followRedirects(args, context);
  } catch (error) {
    // An error may quote the address of a redirect, which the server chose.
    if (context.secrets && (error instanceof CallFailure || error instanceof CallLost))
      error.message = await withoutSecrets(error.message, context.secrets.values);
    throw error;
  }
}

async function followRedirects(args: HttpInput, context: BuiltInContext): Promise<JsonObject> {
  const { method = 'GET', timeout = '60s' } = args;
  const deadline = AbortSignal.timeout(Math.min(durationMs(timeout), LONGEST_TIMER_MS));
  const signal = AbortSignal.any([context.signal, deadline]);
  let hop = firstHop(args, context);
  const what = `${method} ${hop.url.origin}${hop.url.pathname}`;
  const progress = { sent: false, redirects: 0 };
  const onSent = (): void => void (progress.sent = true);
  try {
    for (; ; progress.redirects++) {
      const response = await exchange(hop, { guard: context.guard, signal, onSent });
      const { statusCode: status = 0, headers } = response;
      if (!REDIRECTS.includes(status) || !headers.location)
        return await answerOf(response, hop, args, { ...context, what });
      response.destroy();
      if (progress.redirects === MAX_REDIRECTS) {
        throw new CallFailure('tool_failed', `${what} was redirected more than ${MAX_REDIRECTS} times.`);
      }
      hop = nextHop(hop, status, String(headers.location), context.secrets?.headers);
    }
  } catch (error) {
    if (context.signal.aborted) throw error;
    if (error instanceof CallFailure) {
      if (error.type !== 'denied' || !progress.sent) throw error;
      throw new CallFailure('denied', `${what} was sent, but its redirect was refused. ${error.message}`);
    }
    const why = deadline.aborted ? `it took longer than its "timeout" of ${timeout}` : reasonOf(error);
    const wasStopped = error instanceof ProxyFailure && progress.redirects === 0;
    if (progress.sent && !wasStopped && (EFFECTS[method] === 'once' || !deadline.aborted)) {
      throw new CallLost(`${what} was sent, but no whole answer came: ${why}.`);
    }
    throw new CallFailure(deadline.aborted ? 'timeout' : 'tool_failed', `${what} failed: ${why}.`);
  }
}

function firstHop(args: HttpInput, { idempotencyKey, secrets }: BuiltInContext): Hop {
  const { method = 'GET', headers = {}, body } = args;
  const given = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value] as const);
  const reserved = given.find(([name]) => RESERVED.includes(name));
  if (reserved)
    throw new CallFailure('invalid_arguments', `http sets the ${reserved[0]} header itself; remove it.`);
  const isJson = body !== undefined && body !== null && typeof body !== 'string';
  const defaults = {
    'user-agent': 'belay',
    'idempotency-key': idempotencyKey,
    ...(isJson && { 'content-type': 'application/json' }),
  };
  return {
    url: urlOf(args),
    method,
    headers: { ...defaults, ...Object.fromEntries(given), ...secrets?.headers },
    body: typeof body === 'string' ? body : isJson ? writeJson(body) : undefined,
  };
}

function nextHop(hop: Hop, status: number, location: string, secretHeaders: Hop['headers'] = {}): Hop {
  const url = URL.canParse(location, hop.url.href) ? new URL(location, hop.url) : undefined;
  if (!url || !isWebUrl(url.href)) {
    const message = `${hop.url.origin} redirects to something other than a plain http:// or https:// URL.`;
    throw new CallFailure('tool_failed', message);
  }
  const becomesGet = status === 303 ? hop.method !== 'HEAD' : status < 303 && hop.method === 'POST';
  const kept = Object.entries(hop.headers)
    .filter(
      ([name]) =>
        url.origin === hop.url.origin || (HARMLESS.includes(name) && !Object.hasOwn(secretHeaders, name)),
    )
    .filter(([name]) => !becomesGet || name !== 'content-type');
  const headers = Object.fromEntries(kept);
  return becomesGet ? { url, method: 'GET', headers } : { ...hop, url, headers };
}

async function answerOf(
  response: Answer,
  hop: Hop,
  args: HttpInput,
  { what, whole = false, secrets }: BuiltInContext & { what: string },
): Promise<JsonObject> {
  const status = response.statusCode ?? 0;
  const read = await readBody(
    response,
    args.maxBytes ?? (whole ? MOST_BYTES : DEFAULT_BYTES),
    secrets?.values,
  );
  const content = whole ? asValue(read, args) : read;
  if (status >= 400 && !args.allowStatus?.includes(status)) {
    const said = asText(read.body);
    const waitMs = parseRetryAfter(response.headers['retry-after']?.toString() ?? null, Date.now());
    throw new CallFailure(
      'tool_failed',
      `${what} answered ${status}${said && ': '}${said.slice(0, SHOWN_CHARS)}`,
      Number.isSafeInteger(waitMs) ? waitMs : undefined,
    );
  }
  // A cookie is a credential, and an output is stored and shown.
  const headers = Object.entries(response.headers)
    .filter(([name]) => name !== 'set-cookie')
    .map(async ([name, value]) => [name, await withoutSecrets(String(value), secrets?.values)] as const);
  const url = await withoutSecrets(hop.url.href, secrets?.values);
  return { status, url, headers: Object.fromEntries(await Promise.all(headers)), ...content };
}

/**
 * A flow that needs only the status goes on, since the request has had its effect. One that reads a body
 * which is not whole fails at that reference. Only `maxBytes` asks for a beginning.
 */
function asValue({ note, ...content }: Body, { maxBytes }: HttpInput): JsonObject {
  if (note === undefined || (content.truncated && maxBytes !== undefined)) return content;
  const why = content.truncated ? `larger than ${MOST_BYTES / 1_000_000} MB` : 'binary';
  return { bodyLeftOut: `The body is ${why}. Download it with a command.` };
}

/** Trying several addresses fails with an AggregateError, whose own message is empty. */
function reasonOf(error: unknown): string {
  if (error instanceof AggregateError) return error.errors.map(reasonOf).join('; ');
  return errorMessage(error);
}
