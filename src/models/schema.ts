import { z } from 'zod';
import { suggest } from '../core/plan/nearest.js';
import { EFFORTS } from './contract.js';
import { PREDEFINED, splitName } from './providers.js';

export const modelName = z.string().regex(/^[^/\s]+\/\S+$/, 'expected PROVIDER/MODEL, such as local/small');
const price = z.number().nonnegative();

export const providerSchema = z.strictObject({
  adapter: z
    .enum(['openai-compatible', 'openai', 'anthropic', 'google', 'mistral', 'ollama'])
    .optional()
    .describe('The protocol that the provider speaks.'),
  cloud: z
    .enum(['bedrock', 'vertex'])
    .optional()
    .describe("The cloud that serves that protocol. Belay then signs in with the cloud's usual credentials."),
  baseUrl: z
    .url({ protocol: /^https?$/, error: 'expected a URL that starts with http:// or https://' })
    .optional(),
  // A refinement, not a pattern, so that a key pasted here is not repeated in the message.
  apiKeyEnv: z
    .string()
    .refine((name) => /^[A-Za-z_]\w*$/.test(name), {
      error: ({ input }) =>
        String(input).startsWith('$')
          ? "expected the variable's name alone; drop the $ and any braces"
          : 'expected the name of an environment variable, not the key',
    })
    .optional()
    .describe('The name of the environment variable that holds the key.'),
  headers: z
    .record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "expected a header's name"), z.string())
    .optional()
    .describe('Sent with each request. ${NAME} stands for an environment variable, which is kept secret.'),
});

const can = (what: string): z.ZodOptional<z.ZodBoolean> => z.boolean().optional().describe(what);

export const catalogEntrySchema = z.strictObject({
  usdPerMtok: z
    .strictObject({ input: price, output: price, cacheRead: price.optional(), cacheWrite: price.optional() })
    .optional()
    .describe('Dollars a million tokens. The cache prices default to that of input.'),
  contextTokens: z.int().positive().optional(),
  maxOutputTokens: z.int().positive().optional(),
  replyTokens: z
    .int()
    .positive()
    .optional()
    .describe('The cap on a reply, reasoning included. Default 32,000, within the limits of the model.'),
  reasoning: z
    .enum(EFFORTS)
    .optional()
    .describe("How hard it reasons. Default: medium for the planner, and otherwise the provider's."),
  toolCalling: can('It can call tools.'),
  strictSchema: can('It can be held to a schema exactly.'),
  parallelCalls: can('It can make several calls in one reply.'),
  streamedCalls: can("A call's arguments arrive in pieces."),
  promptCaching: can('The provider caches the start of a prompt.'),
  structuredOutput: can('It takes a JSON Schema for its reply.'),
  requiredToolChoice: can('It can be made to call a tool.'),
  namedToolChoice: can('It can be made to call one named tool.'),
  temperature: can('It takes a temperature.'),
  stopSequences: can('It takes stop sequences.'),
});

const text = z.string().refine((value) => value.trim() !== '', 'must not be blank');

export const handoffSchema = z.strictObject({
  planningPrompt: text.optional().describe('Goes in front of the system prompt until the first edit.'),
  note: text.optional().describe("Appended to the efficient model's first request."),
  mutatingTools: z.array(text).optional().describe('More tools whose calls count as edits.'),
  replayReasoning: z.boolean().optional().describe('Show earlier reasoning to the efficient model as text.'),
});

export type ProviderConfig = z.infer<typeof providerSchema>;
export type CatalogEntry = z.infer<typeof catalogEntrySchema>;

interface Written {
  providers?: Record<string, ProviderConfig>;
  models?: { capable?: string[]; efficient?: string[] };
  catalog?: Record<string, CatalogEntry>;
}

/** Every provider can be reached, and every model names one. */
export function checkProviders(
  { providers = {}, models = {}, catalog = {} }: Written,
  context: z.RefinementCtx,
): void {
  const refuse = (path: (string | number)[], message: string): void =>
    context.addIssue({ code: 'custom', path, message });
  for (const [name, provider] of Object.entries(providers)) {
    const misuse = cloudMisuse(name, provider);
    if (misuse) refuse(['providers', name, 'cloud'], misuse);
    const missing = (['adapter', 'baseUrl'] as const).filter((key) => provider[key] === undefined);
    if (missing.length === 0 || PREDEFINED.has(name)) continue;
    refuse(
      ['providers', name],
      `"${name}" is not a predefined provider, so it needs ${missing.join(' and ')}, as in { adapter: openai-compatible, baseUrl: "http://127.0.0.1:8080/v1" }`,
    );
  }
  const names = [...new Set([...Object.keys(providers), ...PREDEFINED.keys()])];
  const check = (model: string, path: (string | number)[]): void => {
    const { provider } = splitName(model);
    if (!modelName.safeParse(model).success || names.includes(provider)) return;
    refuse(path, `"${provider}" is neither predefined nor listed under providers${suggest(provider, names)}`);
  };
  for (const tier of ['capable', 'efficient'] as const)
    models[tier]?.forEach((model, index) => check(model, ['models', tier, index]));
  for (const model of Object.keys(catalog)) check(model, ['catalog', model]);
}

function cloudMisuse(
  name: string,
  { cloud, adapter, baseUrl, apiKeyEnv }: ProviderConfig,
): string | undefined {
  if (cloud === undefined) return undefined;
  if (PREDEFINED.has(name))
    return `"${name}" is predefined; give the provider a name of its own, such as ${cloud}`;
  if (cloud === 'bedrock') return adapter === 'anthropic' ? undefined : 'bedrock needs "adapter: anthropic"';
  if (adapter !== 'google' && adapter !== 'anthropic')
    return 'vertex needs "adapter: google" for Gemini, or "adapter: anthropic" for Claude';
  if (apiKeyEnv !== undefined) return "vertex signs in with Google's default credentials; remove apiKeyEnv";
  return /\/projects\/[^/]+\/locations\/[^/]+\/?$/.test(baseUrl ?? '')
    ? undefined
    : 'vertex needs a baseUrl such as https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global';
}
