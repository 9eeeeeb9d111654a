import { setTimeout as sleep } from 'node:timers/promises';
import { afterFailure, type Patience } from '../../core/routing.js';
import type { Delta, ModelFailure, ModelInfo, ModelReply, ModelRequest, Models } from '../contract.js';
import { type Line, lineOf } from './spend.js';

/** A client hears nothing during a wait, and would give up on a long one. */
const PATIENCE: Patience = { attempts: 3, longestWaitMs: 15_000, compacts: 'cannot' };

interface Asking {
  /** The first choice, then its fallbacks. */
  choices: [ModelInfo, ...ModelInfo[]];
  requestFor: (model: ModelInfo) => ModelRequest;
  /** Is awaited before each attempt, and may throw. What it gives is told the cost: null if nobody knows it. */
  reserve?: (model: ModelInfo, request: ModelRequest) => Promise<(microUsd: number | null) => Promise<void>>;
  signal: AbortSignal;
  /** Is called for each attempt that may have been billed. */
  onBilled: (line: Line) => void;
  /** Given for a stream. Once it has been called, no other attempt is made. */
  onDelta?: (model: string, delta: Delta) => void;
}

export interface Outcome {
  /** The last one that was asked. */
  model: string;
  result: ModelReply | ModelFailure;
}

/** Asks a tier, with retries and fallbacks for as long as the client has been sent nothing. */
export async function askTier(
  models: Models,
  { choices, requestFor, reserve, signal, onBilled, onDelta }: Asking,
): Promise<Outcome> {
  const heard = { something: false };
  let [choice, ...fallbacks] = choices;
  for (let attempt = 0; ; attempt++) {
    const model = choice.name;
    const request = requestFor(choice);
    const settle = await reserve?.(choice, request);
    const result = await models.send(model, request, {
      signal,
      onDelta(delta) {
        if (!onDelta) return;
        heard.something = true;
        onDelta(model, delta);
      },
    });
    const usage = result.ok ? result.usage : (result.refusal?.usage ?? null);
    const line = result.ok || result.mayBeBilled ? lineOf(models, model, usage) : undefined;
    if (line) onBilled(line);
    await settle?.(line ? usage && line.microUsd : 0);
    const outcome = { model, result };
    if (result.ok || heard.something || signal.aborted) return outcome;

    const waitMs = models.backoffMs(attempt, result);
    const [fallback, ...rest] = fallbacks;
    const failure = { treatment: result.treatment, waitMs, attempt, hasFallback: fallback !== undefined };
    const next = afterFailure(failure, PATIENCE);
    if (next === 'retry' && (await sleep(waitMs, true, { signal }).catch(() => false))) continue;
    if (next !== 'fail_over' || !fallback) return outcome;
    [choice, fallbacks, attempt] = [fallback, rest, -1];
  }
}
