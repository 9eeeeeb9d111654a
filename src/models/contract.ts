import type { Json, JsonObject } from '../core/json.js';
import type { Tier, Treatment } from '../core/routing.js';

/** Whatever a provider wants back unchanged, such as a signature. It is resent only to the model that made it. */
export type Sealed = Record<string, JsonObject>;

export interface ToolRequest {
  id: string;
  name: string;
  /** Undefined if what the model wrote is not JSON. */
  args?: Json;
  /** What it wrote, in that case. */
  raw?: string;
  sealed?: Sealed;
}

export type ReplyPart =
  /** `commentary` is said on the way, and is never the answer. */
  | { type: 'text'; text: string; commentary?: true; sealed?: Sealed }
  | { type: 'reasoning'; text: string; sealed?: Sealed }
  | ({ type: 'call' } & ToolRequest);

/** A model's reply. parts.ts reads its text and its calls. */
export interface AssistantMessage {
  role: 'assistant';
  /** Who wrote it, as `PROVIDER/MODEL`, if that is known. */
  model?: string;
  /**
   * A hash of all that the model had been sent when it wrote this. Its reasoning and whatever is sealed go
   * back only after that same prefix, since a provider may have bound its signatures to it.
   */
  prefix?: string;
  /** In the order in which they came. */
  parts: ReplyPart[];
  sealed?: Sealed;
}

export interface ToolMessage {
  role: 'tool';
  /** The id and name of the call that it answers. */
  id: string;
  name: string;
  text: string;
  isError?: true;
}

export interface UserMessage {
  role: 'user';
  /** An image is a `data:` URL, or one that the provider fetches. Belay never does. */
  content: string | ({ text: string } | { image: string })[];
}

export type Message = { role: 'system'; text: string } | UserMessage | AssistantMessage | ToolMessage;

export interface ToolSpec {
  name: string;
  description: string;
  inputSchema: JsonObject;
}

export interface Sampling {
  temperature?: number;
  topP?: number;
  seed?: number;
  frequencyPenalty?: number;
  presencePenalty?: number;
}

export const EFFORTS = ['none', 'low', 'medium', 'high'] as const;
export type Effort = (typeof EFFORTS)[number];

/** One request, the same for every provider. */
export interface ModelRequest extends Sampling {
  messages: Message[];
  tools: ToolSpec[];
  toolChoice?: 'auto' | 'none' | 'required' | { name: string };
  /** False asks for at most one call in the reply. */
  parallelCalls?: boolean;
  /** Includes reasoning. */
  maxOutputTokens: number;
  /** Undefined leaves it to the provider. */
  reasoning?: Effort;
  stop?: string[];
  /** The reply's text should be JSON of this schema. */
  outputSchema?: JsonObject;
}

export interface TokenUsage {
  /** Includes the tokens read from and written to the cache. */
  input: number;
  cacheRead: number;
  cacheWrite: number;
  /** Includes reasoning. */
  output: number;
}

export interface ModelReply {
  ok: true;
  message: AssistantMessage;
  finish: 'stop' | 'tool_calls' | 'length' | 'filtered';
  /** Null if the provider reported none. */
  usage: TokenUsage | null;
}

export interface ModelFailure {
  ok: false;
  treatment: Treatment;
  /** False for a definite refusal, and for a request that never left. */
  mayBeBilled: boolean;
  /** Short, and free of keys and of the request's body. */
  message: string;
  status?: number;
  retryAfterMs?: number;
  /** A rate limit, or a quota that is used up. */
  limited?: true;
  /** The model or its provider's filter declined this conversation. `usage` is what that cost. */
  refusal?: { usage: TokenUsage | null };
}

export type Delta =
  | { of: 'text' | 'reasoning'; text: string }
  | { of: 'call'; id: string; name: string }
  | { of: 'arguments'; id: string; text: string };

/** Undefined means that nobody has declared it. */
export interface Capabilities {
  toolCalling?: boolean;
  strictSchema?: boolean;
  parallelCalls?: boolean;
  streamedCalls?: boolean;
  promptCaching?: boolean;
  structuredOutput?: boolean;
  requiredToolChoice?: boolean;
  namedToolChoice?: boolean;
  temperature?: boolean;
  stopSequences?: boolean;
  /** It can be told how hard to reason. */
  reasons?: boolean;
  contextTokens?: number;
  maxOutputTokens?: number;
}

export interface ModelInfo extends Capabilities {
  /** `PROVIDER/MODEL`. */
  name: string;
  family: string | null;
  /** These two are the catalog's settings for a run's requests. */
  reasoning?: Effort;
  replyTokens?: number;
  usdPerMtok: { input: number; output: number } | null;
}

export interface Models {
  /** The first choice, then the fallbacks. Empty if no model is configured. */
  tier(tier: Tier): ModelInfo[];
  /** A model of a tier or of the config's catalog, which a step may name. */
  named(model: string): ModelInfo | undefined;
  /** The most that a million tokens can cost, in microdollars, in a request of this size, cache writes and price tiers included. */
  worstPrice(model: string, inputTokens: number): { input: number; output: number } | null;
  /** Rounded up. */
  microUsd(model: string, usage: TokenUsage): number | null;
  /** What `send` will leave out of this request, or do in another way, because the model cannot do it. */
  downgrades(model: string, request: ModelRequest): string[];
  /** One attempt, streamed. It never throws: an abort is a failure too. */
  send(
    model: string,
    request: ModelRequest,
    options: { signal: AbortSignal; onDelta?: (delta: Delta) => void },
  ): Promise<ModelReply | ModelFailure>;
  /** How long to wait before repeating an attempt (from 0) that failed as `retry`. */
  backoffMs(attempt: number, failure: ModelFailure): number;
}

/** The config's `handoff`, with its defaults. */
export interface HandoffSettings {
  planningPrompt: string;
  note?: string;
  mutatingTools: string[];
  replayReasoning: boolean;
}
