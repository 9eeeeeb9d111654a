import type { FastifyReply, FastifyRequest } from 'fastify';
import { anthropicErrorBody, GatewayError, openaiErrorBody } from '../../models/gateway/errors.js';
import { classify } from '../problems.js';

/** Room for images, which travel in the body as base64. */
export const BODY_BYTES = 32 * 2 ** 20;

export function gatewayErrorOf(error: unknown, request: FastifyRequest): GatewayError {
  if (error instanceof GatewayError) return error;
  const { status, message, errors } = classify(error);
  if (status === 500) request.log.error({ err: error }, 'request failed');
  if (status === 413) {
    const limit = `The request is larger than the limit of ${BODY_BYTES / 2 ** 20} MB.`;
    return new GatewayError(413, `${limit} Send fewer or smaller images.`, { code: 'limit_exceeded' });
  }
  const [first] = errors;
  return new GatewayError(status === 422 ? 400 : status, message, {
    code: first?.code,
    param: first?.path || undefined,
  });
}

/** Anthropic's clients send their version with every request, also to a route that OpenAI has too. */
export function speaksMessages({ url, headers }: FastifyRequest): boolean {
  if (/^\/gateway\/v1\/(chat|responses)\b/.test(url)) return false;
  return url.startsWith('/gateway/v1/messages') || headers['anthropic-version'] !== undefined;
}

export function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const failure = gatewayErrorOf(error, request);
  const { status, details } = failure;
  const body = speaksMessages(request) ? anthropicErrorBody(failure) : openaiErrorBody(failure);
  if (details.retryAfterMs !== undefined) reply.header('retry-after', Math.ceil(details.retryAfterMs / 1000));
  // Closing under a client that is still uploading would show it a broken pipe instead of this answer.
  if (status === 413) reply.removeHeader('connection');
  void reply.code(status).type('application/json').send(JSON.stringify(body));
}
