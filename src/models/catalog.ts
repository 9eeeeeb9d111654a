import type { Capabilities, ModelInfo } from './contract.js';
import { listing, type Pricing, pricingOf } from './prices.js';
import { type Endpoint, splitName } from './providers.js';
import { isKnownToReason } from './reasoning.js';
import type { CatalogEntry } from './schema.js';

/** A model, with all that is known of it. */
export interface Target {
  /** The name that its provider knows it by. */
  id: string;
  endpoint: Endpoint;
  info: ModelInfo;
  pricing: Pricing | null;
}

const FAMILIES = Object.entries({
  claude: /claude/,
  gemini: /gemini/,
  gemma: /gemma/,
  deepseek: /deepseek/,
  qwen: /qwen|qwq/,
  llama: /(?<!o)llama/,
  mistral: /(mi[sx]|mini?s|codes|devs|magis|pix)tral/,
  gpt: /gpt|^o\d(-|$)|^codex/,
  grok: /grok/,
  kimi: /kimi/,
  glm: /\bglm/,
  phi: /\bphi-?\d/,
  command: /^command/,
});

/** These answer a temperature, or a forced tool call, with a 400 wherever they are served. DeepSeek thinks by default. */
const FIXED_SAMPLING = /claude-(mythos|[a-z]+-(4[-.][7-9]\b|[5-9]))/;
const UNFORCEABLE =
  /claude-((sonnet|opus)-5[-.]5|(fable|mythos)-5[-.][1-9]\b)|^deepseek-(flash|reasoner|v[4-9])/;

export function targetOf(name: string, endpoint: Endpoint, entry: CatalogEntry = {}): Target {
  const { id } = splitName(name);
  const { usdPerMtok, ...declared } = entry;
  const pricing = pricingOf(endpoint, id, usdPerMtok);
  const rates = pricing?.rates(0);
  const listed = listing(endpoint, id);
  const lastPart = id.slice(id.lastIndexOf('/') + 1).toLowerCase();
  const info: ModelInfo = {
    name,
    family: FAMILIES.find(([, pattern]) => pattern.test(lastPart))?.[0] ?? null,
    usdPerMtok: rates ? { input: rates.input / 1e6, output: rates.output / 1e6 } : null,
    ...(listed && {
      // A cloud serves a vendor's model with the same limits, and Bedrock puts a prefix on its name.
      ...vendorLimits(
        endpoint.vendor ?? endpoint.adapter,
        id.replace(/^.*anthropic\./, ''),
        listed.model.context_window,
      ),
      promptCaching: listed.model_price.cache_read_mtok !== undefined,
      ...vendorAbilities(endpoint.vendor, id),
    }),
    // Claude caches wherever it is served, also before the price data knows it.
    ...(/(^|\.)claude-/.test(lastPart) && endpoint.adapter !== 'ollama' && { promptCaching: true }),
    ...(FIXED_SAMPLING.test(lastPart) && { temperature: false }),
    ...((endpoint.adapter === 'ollama' || UNFORCEABLE.test(lastPart)) && {
      requiredToolChoice: false,
      namedToolChoice: false,
    }),
    ...(isKnownToReason(endpoint, id) && { reasons: true }),
    ...declared,
    // The Responses API has no such field, whatever the catalog says.
    ...(endpoint.adapter === 'openai' && { stopSequences: false }),
  };
  return { id, endpoint, info, pricing };
}

const GPT_REPLY_TOKENS = 128_000;
const LONGEST_REPLIES: [RegExp, number][] = [
  [/^claude-[a-z]+-(4-[6-9]\b|[5-9])/, 128_000],
  [/^claude-[a-z]+-4-5\b/, 64_000],
  [/^gpt-4o(-mini)?$/, 16_384],
];

/** The price library lists a window, and no limit on the reply. */
function vendorLimits(vendor: string | undefined, id: string, window: number | undefined): Capabilities {
  // These keep room for their longest reply, however short a one is asked for.
  if (vendor === 'openai' && /^gpt-[5-9](?!.*-(chat|pro))/.test(id) && window && window >= 400_000)
    return { contextTokens: window - GPT_REPLY_TOKENS, maxOutputTokens: GPT_REPLY_TOKENS };
  const longest = vendor !== undefined && LONGEST_REPLIES.find(([pattern]) => pattern.test(id));
  return { contextTokens: window, ...(longest && { maxOutputTokens: longest[1] }) };
}

const CHAT_MODEL: Capabilities = {
  toolCalling: true,
  parallelCalls: true,
  streamedCalls: true,
  structuredOutput: true,
  requiredToolChoice: true,
  namedToolChoice: true,
  temperature: true,
  stopSequences: true,
};

/** The price library lists no abilities. These agree with the tables inside the AI SDK's adapters. */
function vendorAbilities(vendor: string | undefined, id: string): Capabilities {
  if (vendor === 'openai' && /^(gpt-(4o|4\.1|[5-9])|o[3-9])/.test(id))
    return { ...CHAT_MODEL, strictSchema: true, temperature: id.startsWith('gpt-4') };
  if (vendor === 'anthropic')
    return { ...CHAT_MODEL, structuredOutput: /^claude-[a-z]+-(4-[15-9]\b|[5-9])/.test(id) };
  if (vendor === 'google' && id.startsWith('gemini')) return { ...CHAT_MODEL, streamedCalls: false };
  if (vendor === 'mistral' && /^(mistral-(large|medium|small)|(mini|code|dev|magi)stral)/.test(id))
    return CHAT_MODEL;
  return {};
}
