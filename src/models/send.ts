import { BrokenCircuitError, type CircuitBreakerPolicy } from 'cockatiel';
import { formatDuration } from '../core/duration.js';
import { isObject } from '../core/json.js';
import { ProxyFailure } from '../platform/proxy.js';
import type { Target } from './catalog.js';
import { classify } from './classify.js';
import type { Delta, ModelFailure, ModelReply, ModelRequest } from './contract.js';
import { downgrade } from './downgrade.js';
import { Exchange } from './exchange.js';
import { historyFor } from './history.js';
import { callsOf, textOf } from './parts.js';
import { sdkCall } from './sdk/adapters.js';
import { sdkOptions } from './sdk/options.js';
import { withReasoning } from './sdk/reasoning.js';
import { announce, gather, replyOf } from './sdk/reply.js';
import { ownNames } from './tool-names.js';

interface Attempt {
  signal: AbortSignal;
  onDelta?: (delta: Delta) => void;
  idleMs: number;
  breaker: CircuitBreakerPolicy;
}

const MESSAGE_CHARACTERS = 300;
/** Masking a shorter one would garble the message. */
const SHORTEST_SECRET = 4;
const NEVER_CONNECTED =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$|CERT|ERR_SSL_WRONG/;

const BLAMES_CAP = /max_?(completion_|output_?|new_)?tokens|request too large.*tokens per min/i;
/** Every server takes a cap of this size. */
const SAFE_CAP = 4096;

/**
 * Nothing lists the longest reply of most models, and some providers count the cap against a rate limit or a
 * balance. Such a refusal is free, so the request is sent again with half the cap.
 */
export async function send(
  target: Target,
  request: ModelRequest,
  attempt: Attempt,
): Promise<ModelReply | ModelFailure> {
  const cap = Math.min(request.maxOutputTokens, target.info.maxOutputTokens ?? Infinity);
  const result = await sendOnce(target, request, attempt);
  if (result.ok || result.mayBeBilled || result.treatment === 'retry') return result;
  if (cap <= SAFE_CAP || !BLAMES_CAP.test(result.message)) return result;
  const maxOutputTokens = Math.max(SAFE_CAP, Math.floor(cap / 2));
  const lowered = await send(target, { ...request, maxOutputTokens }, attempt);
  // A malformed request, unlike a rate limit or a balance, shows a limit of the model's own.
  if (lowered.ok && result.treatment === 'fatal')
    target.info.maxOutputTokens = Math.min(maxOutputTokens, target.info.maxOutputTokens ?? Infinity);
  return lowered;
}

async function sendOnce(
  target: Target,
  request: ModelRequest,
  attempt: Attempt,
): Promise<ModelReply | ModelFailure> {
  const { obstacle, secrets } = target.endpoint;
  if (obstacle !== undefined) return failure('failover', false, obstacle);
  if (request.tools.length > 0 && target.info.toolCalling === false)
    return failure('failover', false, 'it cannot call tools');
  const exchange = new Exchange(attempt);
  const heard = { something: false };
  const onDelta = (delta: Delta): void => {
    heard.something = true;
    attempt.onDelta?.(delta);
  };
  try {
    const reply = await ask(target, request, exchange, { ...attempt, onDelta });
    if (!reply) throw new Error('The reply has no finish');
    const isEmpty = textOf(reply.message) === '' && callsOf(reply.message).length === 0;
    return reply.finish === 'filtered' && isEmpty ? refusalOf(reply) : reply;
  } catch (error) {
    const failed = explain(error, exchange, attempt);
    // OpenAI reports a limit inside a stream, which then holds nothing else.
    const mayBeBilled = failed.mayBeBilled && (heard.something || !failed.limited);
    return { ...failed, mayBeBilled, message: tidy(failed.message, secrets) };
  } finally {
    exchange.close();
  }
}

/** A filtered reply as a failure, since another model may well answer. */
export function refusalOf({ usage }: ModelReply): ModelFailure {
  const message = "the model refused, or its provider's filter blocked the reply";
  return { ...failure('failover', true, message), refusal: { usage } };
}

async function ask(
  target: Target,
  request: ModelRequest,
  exchange: Exchange,
  { onDelta = () => {} }: Attempt,
): Promise<ModelReply | undefined> {
  const fitted = downgrade(target, request).request;
  const history = historyFor(target, fitted);
  const origin = (): { model: string; prefix: string } => ({
    model: target.info.name,
    prefix: history.prefix,
  });
  const asked = withReasoning(target, fitted.reasoning, sdkOptions(target, fitted, history));
  const { model, options } = await sdkCall(target, asked, exchange.fetch);
  const ownName = ownNames(request.tools);
  const tell = (delta: Delta): void =>
    onDelta(delta.of === 'call' ? { ...delta, name: ownName(delta.name) } : delta);
  try {
    const whole = await gather((await model.doStream(options)).stream, tell);
    return whole && replyOf(origin(), whole, ownName);
  } catch (error) {
    if (exchange.document === undefined) throw error;
    const whole = await model.doGenerate(options);
    announce(whole, tell);
    return replyOf(origin(), whole, ownName);
  }
}

/** The SDK's errors hold the request and the reply, so once a request has left only their codes are read. */
function explain(
  error: unknown,
  { sent, stalled, response, tail }: Exchange,
  { signal, idleMs }: Attempt,
): ModelFailure {
  const said = response && classify(response.status, response.headers, tail);
  if (said) return said;
  if (signal.aborted) return failure('retry', sent, 'the call was cancelled or ran out of time');
  if (stalled) return failure('retry', true, `the server sent nothing for ${formatDuration(idleMs)}`);
  if (response) return failure('retry', true, 'the reply broke off or could not be read');
  const causes = causesOf(error);
  if (causes.some((cause) => cause instanceof BrokenCircuitError))
    return failure('retry', false, 'the server keeps failing, so this request was not sent');
  const byProxy = causes.find((cause) => cause instanceof ProxyFailure);
  if (byProxy) return failure('retry', false, byProxy.message);
  if (!sent) return failure('fatal', false, `the request could not be made: ${String(causes[0]?.message)}`);
  const code = causes.flatMap((cause) => (typeof cause.code === 'string' ? cause.code : [])).at(-1);
  if (NEVER_CONNECTED.test(code ?? ''))
    return failure('retry', false, `the server could not be reached (${code}); check its base URL`);
  return failure('retry', true, `the connection failed${code ? ` (${code})` : ''}`);
}

function causesOf(error: unknown): Record<string, unknown>[] {
  return isObject(error) ? [error, ...causesOf(error.cause)] : [];
}

function failure(treatment: ModelFailure['treatment'], mayBeBilled: boolean, message: string): ModelFailure {
  return { ok: false, treatment, mayBeBilled, message };
}

/** Some servers repeat a wrong key, whole or in part. */
function tidy(message: string, secrets: string[]): string {
  const line = secrets
    .filter(({ length }) => length >= SHORTEST_SECRET)
    .toSorted((a, b) => b.length - a.length)
    .reduce((text, secret) => text.replaceAll(secret, '[key]'), message)
    .replace(/\b(sk-|AIza)[\w*.-]{6,}/g, '[key]')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
  return line.length > MESSAGE_CHARACTERS ? `${line.slice(0, MESSAGE_CHARACTERS - 1)}…` : line;
}
