// Only the library's bundled data is read. It goes online through `updatePrices` alone, which is never called.
import { calcPrice, findProvider, type ModelPrice, type PriceCalculation } from '@pydantic/genai-prices';
import type { TokenUsage } from './contract.js';
import type { Endpoint } from './providers.js';
import type { CatalogEntry } from './schema.js';

/** Microdollars a million tokens. */
type Rates = Record<keyof TokenUsage, number>;

export interface Pricing {
  /** What applies now to a request of this size. */
  rates(inputTokens: number): Rates;
  /** The most that can apply to one of at most this size. */
  worst(inputTokens: number): { input: number; output: number };
}

const MILLION = 1_000_000;
/** What Claude charges for writing to its cache, as a multiple of its price for input. */
const CLAUDE_CACHE_WRITE = 1.25;
/** The library gives Mistral's moving names no window, and one of them an earlier model's lower price. */
const MISTRAL_LATEST = new Map([
  ['mistral-small-latest', 'mistral-small-2603'],
  ['mistral-medium-latest', 'mistral-medium-2604'],
]);

/** The library's entry. It is looked up by who serves the model, never by the model's name alone. */
export function listing({ vendor, baseUrl }: Endpoint, id: string): PriceCalculation | null {
  if (vendor === 'ollama') return null;
  const host = findProvider({ providerApiUrl: baseUrl });
  // The library's patterns also match a longer host name.
  const isHost = host && new RegExp(`^(?:${host.api_pattern})(?![\\w.-])`).test(baseUrl);
  const providerId = isHost ? host.id : vendor;
  if (providerId === undefined) return null;
  return calcPrice({}, providerId === 'mistral' ? (MISTRAL_LATEST.get(id) ?? id) : id, { providerId });
}

export function pricingOf(endpoint: Endpoint, id: string, given: CatalogEntry['usdPerMtok']): Pricing | null {
  if (given) {
    const usualWrite = id.includes('claude-') ? CLAUDE_CACHE_WRITE * given.input : undefined;
    const { input, output, cacheRead, cacheWrite = usualWrite } = given;
    const price = {
      input_mtok: input,
      output_mtok: output,
      cache_read_mtok: cacheRead,
      cache_write_mtok: cacheWrite,
    };
    return pricing(() => price, []);
  }
  const listed = listing(endpoint, id);
  if (listed?.model_price.input_mtok === undefined) return null;
  const { prices } = listed.model;
  const byHour =
    Array.isArray(prices) && prices.some(({ constraint }) => constraint?.type === 'time_of_date');
  return pricing(
    () => (listing(endpoint, id) ?? listed).model_price,
    byHour ? prices.map((one) => one.prices) : [],
  );
}

function pricing(current: () => ModelPrice, atOtherHours: ModelPrice[]): Pricing {
  return {
    rates: (inputTokens) => ratesOf(current(), inputTokens),
    worst(inputTokens) {
      const all = [current(), ...atOtherHours].flatMap((price) => [
        ratesOf(price, 0),
        ratesOf(price, inputTokens),
      ]);
      return {
        input: Math.max(...all.flatMap(({ input, cacheRead, cacheWrite }) => [input, cacheRead, cacheWrite])),
        output: Math.max(...all.map(({ output }) => output)),
      };
    },
  };
}

/** A tier prices the whole request, once its input is past the tier's start. */
function ratesOf(price: ModelPrice, inputTokens: number): Rates {
  const rate = (key: string): number | undefined => {
    const value = price[key];
    const usd =
      typeof value === 'object'
        ? (value.tiers.findLast(({ start }) => inputTokens > start)?.price ?? value.base)
        : value;
    return usd === undefined ? undefined : Math.round(usd * MILLION);
  };
  const input = rate('input_mtok') ?? 0;
  return {
    input,
    cacheRead: rate('cache_read_mtok') ?? input,
    cacheWrite: rate('cache_write_mtok') ?? input,
    output: rate('output_mtok') ?? 0,
  };
}

export function microUsdOf(rates: Rates, { input, cacheRead, cacheWrite, output }: TokenUsage): number {
  const fresh = Math.max(0, input - cacheRead - cacheWrite);
  const total =
    fresh * rates.input + cacheRead * rates.cacheRead + cacheWrite * rates.cacheWrite + output * rates.output;
  return Math.ceil(total / MILLION);
}
