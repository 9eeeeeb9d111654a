import type { CircuitBreakerPolicy } from 'cockatiel';
import { parseDuration } from '../core/duration.js';
import { own } from '../core/json.js';
import { LONGEST_TIMER_MS } from '../core/limits.js';
import type { Tier } from '../core/routing.js';
import { newBreaker } from './breaker.js';
import { type Target, targetOf } from './catalog.js';
import type { Models } from './contract.js';
import { downgrade } from './downgrade.js';
import { microUsdOf } from './prices.js';
import { endpointOf, type Env, PREDEFINED, splitName } from './providers.js';
import type { CatalogEntry, ProviderConfig } from './schema.js';
import { send } from './send.js';

interface Source {
  config: {
    providers: Record<string, ProviderConfig>;
    models: Record<Tier, string[]>;
    catalog: Record<string, CatalogEntry>;
  };
  env: Env;
}

export interface OpenModels extends Models {
  /** One line: which models were chosen, and why. */
  choice: string;
}

const JITTER = 0.25;

/** Makes no request. Throws if a duration in the environment cannot be read. */
export function openModels(source: Source): OpenModels {
  const { config, env } = source;
  const firstWaitMs = durationIn(env, 'BELAY_MODEL_BACKOFF', 2000);
  const idleMs = Math.min(LONGEST_TIMER_MS, durationIn(env, 'BELAY_MODEL_IDLE', 240_000));
  const { tiers, choice } = choose(source);
  const names = [...new Set([...tiers.capable, ...tiers.efficient, ...Object.keys(config.catalog)])];
  const targets = new Map<string, Target>();
  const breakers = new Map<string, CircuitBreakerPolicy>();

  function target(name: string): Target {
    const found =
      targets.get(name) ??
      targetOf(name, endpointOf(splitName(name).provider, config.providers, env), own(config.catalog, name));
    targets.set(name, found);
    return found;
  }

  function breaker(url: string): CircuitBreakerPolicy {
    // It rests for no longer than the shortest backoff, so a lone call's next attempt is the probe.
    const found = breakers.get(url) ?? newBreaker(firstWaitMs);
    breakers.set(url, found);
    return found;
  }

  return {
    choice,
    tier: (tier) => tiers[tier].map((name) => target(name).info),
    named: (model) => (names.includes(model) ? target(model).info : undefined),
    worstPrice: (model, inputTokens) => target(model).pricing?.worst(inputTokens) ?? null,
    microUsd(model, usage) {
      const rates = target(model).pricing?.rates(usage.input);
      return rates ? microUsdOf(rates, usage) : null;
    },
    downgrades: (model, request) => downgrade(target(model), request).lines,
    send: (model, request, options) =>
      send(target(model), request, { ...options, idleMs, breaker: breaker(target(model).endpoint.baseUrl) }),
    backoffMs: (attempt, { retryAfterMs }) =>
      retryAfterMs ?? Math.ceil(firstWaitMs * 2 ** attempt * (1 + JITTER * Math.random())),
  };
}

function choose({ config, env }: Source): { tiers: Record<Tier, string[]>; choice: string } {
  const chosen = (tiers: Record<Tier, string[]>, why: string): ReturnType<typeof choose> => ({
    tiers,
    choice: `Models: ${tiers.capable.join(' then ')} (capable) and ${tiers.efficient.join(' then ')} (efficient), ${why}.`,
  });
  if (config.models.capable.length > 0) return chosen(config.models, 'as the config says');
  const wanted: string[] = [];
  for (const [name, { usual, keyNames }] of PREDEFINED) {
    if (!usual) continue;
    const { keyName } = endpointOf(name, config.providers, env);
    const tiers = { capable: [`${name}/${usual.capable}`], efficient: [`${name}/${usual.efficient}`] };
    if (keyName !== undefined) return chosen(tiers, `because ${keyName} is set`);
    wanted.push(...keyNames.slice(0, 1));
  }
  return {
    tiers: { capable: [], efficient: [] },
    choice: `No model: set one of ${wanted.join(', ')}, or list models in belay.yaml.`,
  };
}

function durationIn(env: Env, name: string, usualMs: number): number {
  const text = env[name];
  const ms = text ? parseDuration(text) : usualMs;
  if (ms === undefined)
    throw new Error(`${name} must be a duration such as 500ms or 2s, not ${JSON.stringify(text)}`);
  return ms;
}
