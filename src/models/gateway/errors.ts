import type { JsonObject } from '../../core/json.js';
import type { ModelFailure } from '../contract.js';

export class GatewayError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly details: { code?: string; param?: string; retryAfterMs?: number } = {},
  ) {
    super(message);
  }
}

const OPENAI_KINDS: Record<number, { type: string; code: string }> = {
  401: { type: 'authentication_error', code: 'invalid_api_key' },
  402: { type: 'insufficient_quota', code: 'insufficient_quota' },
  403: { type: 'permission_error', code: 'permission_denied' },
  429: { type: 'rate_limit_error', code: 'rate_limit_exceeded' },
};

export function openaiErrorBody({ status, message, details }: GatewayError): {
  error: { message: string; type: string; param: string | null; code: string | null };
} {
  const kind = OPENAI_KINDS[status];
  const type = kind?.type ?? (status < 500 ? 'invalid_request_error' : 'server_error');
  return { error: { message, type, param: details.param ?? null, code: details.code ?? kind?.code ?? null } };
}

const ANTHROPIC_TYPES: Record<number, string> = {
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
};

export function anthropicErrorBody({ status, message, details }: GatewayError): JsonObject {
  const type = ANTHROPIC_TYPES[status] ?? (status < 500 ? 'invalid_request_error' : 'api_error');
  // This API has no code for it, so clients look for these words before they compact.
  const cause = details.code === 'context_length_exceeded' ? 'prompt is too long: ' : '';
  return { type: 'error', error: { type, message: cause + message }, request_id: null };
}

/** A provider's 401 is about Belay's key and not the caller's, so only what the caller can mend keeps its status. */
export function upstreamError(model: string, failure: ModelFailure): GatewayError {
  const { treatment, status, retryAfterMs } = failure;
  const message = `${model} failed: ${failure.message}`;
  if (treatment === 'compact')
    return new GatewayError(400, message, { code: 'context_length_exceeded', param: 'messages' });
  if (failure.refusal || (treatment === 'fatal' && status !== 401 && status !== 403))
    return new GatewayError(400, message, { code: 'upstream_refused' });
  if (treatment === 'retry' && status === 429) return new GatewayError(429, message, { retryAfterMs });
  return new GatewayError(502, message, { code: 'upstream_failed', retryAfterMs });
}
