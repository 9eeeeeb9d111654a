// The three APIs that the gateway speaks. Each reads a request into Belay's own form, and writes the reply in its own.
import type { JsonObject } from '../../core/json.js';
import type { ModelInfo, ModelRequest } from '../contract.js';
import { likelyInputTokens } from '../request-size.js';
import type { Asked, Wire } from './asked.js';
import { readChat } from './chat/request.js';
import { anthropicErrorBody, openaiErrorBody } from './errors.js';
import { readMessages, readPrompt } from './messages/request.js';
import { readResponses } from './responses/request.js';

export type { Asked, Events, Wire } from './asked.js';

export const WIRES: Record<'/v1/chat/completions' | '/v1/responses' | '/v1/messages', Wire> = {
  '/v1/chat/completions': { read: readChat, errorBody: openaiErrorBody },
  '/v1/responses': { read: readResponses, errorBody: openaiErrorBody },
  '/v1/messages': { read: readMessages, errorBody: anthropicErrorBody },
};

const OUTPUT_TOKENS = { ifLimitUnknown: 8192, most: 32_000, shareOfWindow: 0.25 };

/** OpenAI's cap is optional, and some providers demand one. */
function outputCap(asked: Asked, { maxOutputTokens, contextTokens = Infinity }: ModelInfo): number {
  const { ifLimitUnknown, most, shareOfWindow } = OUTPUT_TOKENS;
  const usual = Math.min(maxOutputTokens ?? ifLimitUnknown, most, Math.ceil(contextTokens * shareOfWindow));
  return asked.maxOutputTokens ?? usual;
}

/** The request with its cap. The client does not know which model answers, so an effort goes only where it is taken. */
export function requestFor(asked: Asked, model: ModelInfo): ModelRequest {
  const { reasoning, toolChoice } = asked.request;
  const isForced = toolChoice === 'required' || typeof toolChoice === 'object';
  // Claude refuses to think when it must call a tool.
  const takesEffort =
    (model.reasons === true || model.reasoning !== undefined) && !(isForced && model.family === 'claude');
  return {
    ...asked.request,
    maxOutputTokens: outputCap(asked, model),
    reasoning: takesEffort ? reasoning : undefined,
  };
}

/** What /v1/messages/count_tokens answers. It is an estimate, since no provider is asked. */
export function countTokens(body: unknown): JsonObject {
  return { input_tokens: likelyInputTokens(readPrompt(body)) };
}
