import { own } from '../core/json.js';
import { PROVIDER_KEYS } from '../platform/own-secrets.js';
import { variablesIn, withVariables } from '../platform/variables.js';

type Adapter = 'openai-compatible' | 'openai' | 'anthropic' | 'google' | 'mistral' | 'ollama';
export type Env = Record<string, string | undefined>;
/** A cloud that serves an adapter's protocol behind its own addresses and sign-in. */
export type Cloud = 'bedrock' | 'vertex';
type Providers = Record<
  string,
  { adapter?: Adapter; cloud?: Cloud; baseUrl?: string; apiKeyEnv?: string; headers?: Record<string, string> }
>;

interface Predefined {
  adapter: Adapter;
  baseUrl: string;
  urlNames: string[];
  keyNames: string[];
  /** What its key alone selects. */
  usual?: { capable: string; efficient: string };
}

/** In the order in which their keys are looked for. */
export const PREDEFINED = new Map<string, Predefined>([
  [
    'anthropic',
    {
      adapter: 'anthropic',
      baseUrl: 'https://api.anthropic.com',
      urlNames: ['ANTHROPIC_BASE_URL'],
      keyNames: PROVIDER_KEYS.anthropic,
      usual: { capable: 'claude-sonnet-4-6', efficient: 'claude-haiku-4-5' },
    },
  ],
  [
    'openai',
    {
      adapter: 'openai',
      baseUrl: 'https://api.openai.com',
      urlNames: ['OPENAI_BASE_URL'],
      keyNames: PROVIDER_KEYS.openai,
      usual: { capable: 'gpt-5.4', efficient: 'gpt-5.4-mini' },
    },
  ],
  [
    'google',
    {
      adapter: 'google',
      baseUrl: 'https://generativelanguage.googleapis.com',
      urlNames: ['GOOGLE_GEMINI_BASE_URL'],
      keyNames: PROVIDER_KEYS.google,
      usual: { capable: 'gemini-3.8-flash', efficient: 'gemini-3.5-flash-lite' },
    },
  ],
  [
    'mistral',
    {
      adapter: 'mistral',
      baseUrl: 'https://api.mistral.ai',
      urlNames: ['MISTRAL_BASE_URL'],
      keyNames: PROVIDER_KEYS.mistral,
      usual: { capable: 'mistral-medium-latest', efficient: 'mistral-small-latest' },
    },
  ],
  [
    'ollama',
    {
      adapter: 'ollama',
      baseUrl: 'http://127.0.0.1:11434',
      urlNames: ['OLLAMA_BASE_URL', 'OLLAMA_HOST'],
      keyNames: PROVIDER_KEYS.ollama,
    },
  ],
]);

const CLOUD_VARIABLES: Record<Cloud, string[]> = {
  bedrock: ['AWS_PROFILE', 'AWS_REGION', 'AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN'],
  vertex: ['GOOGLE_APPLICATION_CREDENTIALS'],
};

/** The variables that give providers their keys and addresses without the config naming them. */
export function providerVariables(providers: Providers): string[] {
  return [
    ...[...PREDEFINED.values()].flatMap(({ keyNames, urlNames }) => [...keyNames, ...urlNames]),
    ...Object.values(providers).flatMap(({ cloud }) => (cloud ? CLOUD_VARIABLES[cloud] : [])),
  ];
}

/** The variables that the config names for a provider's key and headers. */
export function secretVariables({ apiKeyEnv, headers = {} }: Providers[string]): string[] {
  return [...(apiKeyEnv === undefined ? [] : [apiKeyEnv]), ...Object.values(headers).flatMap(variablesIn)];
}

/** Where a provider's requests go. */
export interface Endpoint {
  adapter: Adapter;
  cloud?: Cloud;
  baseUrl: string;
  /** For Bedrock, whose signatures name it. */
  region?: string;
  headers?: Record<string, string>;
  /** The key, and the values of the variables in the headers. No message may show them. */
  secrets: string[];
  key?: string;
  /** The variable that the key came from. */
  keyName?: string;
  /** Set for a predefined provider that speaks its own protocol: a base URL is then taken for a proxy. */
  vendor?: string;
  /** Why no request can be made. */
  obstacle?: string;
}

export function splitName(model: string): { provider: string; id: string } {
  const [provider = '', ...rest] = model.split('/');
  return { provider, id: rest.join('/') };
}

export function endpointOf(name: string, providers: Providers, env: Env): Endpoint {
  const usual = PREDEFINED.get(name);
  const given = own(providers, name) ?? {};
  const firstSet = (names: string[] = []): string | undefined => names.find((one) => env[one]?.trim());
  const adapter = given.adapter ?? usual?.adapter ?? 'openai-compatible';
  const keyName = firstSet(given.apiKeyEnv === undefined ? usual?.keyNames : [given.apiKeyEnv]);
  const urlName = given.baseUrl === undefined ? firstSet(usual?.urlNames) : undefined;
  const written =
    urlName === undefined ? (given.baseUrl ?? usual?.baseUrl ?? '') : (env[urlName] ?? '').trim();
  const { cloud } = given;
  const baseUrl = versioned(urlName === 'OLLAMA_HOST' ? ollamaUrl(written) : written, cloud ?? adapter);
  const region =
    /\bbedrock-runtime(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d)\./.exec(written)?.[1] ?? env.AWS_REGION;
  const { headers, problem } = headersOf(name, given.headers ?? {}, env);
  const neededKey = given.apiKeyEnv ?? (name === 'ollama' ? undefined : usual?.keyNames[0]);

  let obstacle = problem;
  if (written === '') obstacle = `providers.${name} in belay.yaml needs an adapter and a baseUrl`;
  else if (baseUrl === undefined)
    obstacle = `${urlName ?? `providers.${name}.baseUrl`} must be an http:// or https:// URL without a user name or password`;
  else if (neededKey !== undefined && keyName === undefined)
    obstacle = `it needs a key: set ${neededKey} in the service's environment`;
  else if (cloud === 'bedrock' && !region)
    obstacle = `providers.${name}.baseUrl names no region, so set AWS_REGION in the service's environment`;
  return {
    adapter,
    cloud,
    baseUrl: baseUrl ?? '',
    region,
    headers,
    secrets: [keyName ?? '', ...secretVariables(given)].flatMap((one) => env[one]?.trim() || []),
    key: keyName && env[keyName]?.trim(),
    keyName,
    vendor: adapter === usual?.adapter ? name : undefined,
    obstacle,
  };
}

function headersOf(
  provider: string,
  written: Record<string, string>,
  env: Env,
): { headers?: Record<string, string>; problem?: string } {
  const place = `providers.${provider}.headers`;
  const unset = Object.values(written)
    .flatMap(variablesIn)
    .find((name) => !env[name]?.trim());
  if (unset) return { problem: `${place} needs ${unset}: set it in the service's environment` };
  const headers = Object.entries(withVariables(written, env)).map(
    ([name, value]) => [name.toLowerCase(), value.trim()] as const,
  );
  const unfit = headers.find(([, value]) => /[^\t\x20-\x7e]/.test(value));
  if (unfit) return { problem: `${place}: the value of ${unfit[0]} must be one line of ASCII` };
  return { headers: Object.fromEntries(headers) };
}

/** Ollama's own variable may leave out the scheme and the port. */
function ollamaUrl(host: string): string {
  if (host.includes('://')) return host;
  return `http://${host.replace(/^(?=:)/, '127.0.0.1')}${/:\d+(\/|$)/.test(host) ? '' : ':11434'}`;
}

/** Anthropic's and Google's clients add the version to any base URL; the others take a path as it is. */
function versioned(written: string, adapter: Adapter | Cloud): string | undefined {
  if (!URL.canParse(written)) return undefined;
  const url = new URL(written);
  if (!/^https?:$/.test(url.protocol) || url.username || url.password) return undefined;
  const base = url.href.replace(/\/+$/, '');
  if (['openai-compatible', 'bedrock', 'vertex'].includes(adapter) || /\/v\d\w*$/.test(base)) return base;
  if (adapter === 'google') return `${base}/v1beta`;
  return adapter === 'anthropic' || url.pathname === '/' ? `${base}/v1` : base;
}
