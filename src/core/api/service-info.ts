// What a service says about itself and its models.
import { z } from 'zod';
import { TIERS } from '../routing.js';

export const serviceSchema = z.object({
  version: z.string(),
  caller: z.object({ name: z.string(), roles: z.array(z.string()) }),
  workspaces: z
    .array(z.string())
    .optional()
    .describe('The folders that runs may work in. The first is the default.'),
  agents: z.array(z.string()).optional().describe('The outside agents that a step or a goal may name.'),
  temporal: z.object({ namespace: z.string(), uiUrl: z.string().nullable() }),
});

const modelCheckSchema = z.object({
  ok: z.boolean(),
  message: z.string(),
  stage: z.enum(['request', 'tool_call', 'second_turn', 'answer']).optional().describe('Where it failed.'),
  fix: z.string().optional().describe('What to do about that, unless the message says it.'),
});

const listedModelSchema = z.object({
  name: z.string().describe('PROVIDER/MODEL'),
  tier: z.enum(TIERS),
  family: z.string().nullable(),
  usdPerMtok: z.object({ input: z.number(), output: z.number() }).nullable().describe('Null if unknown.'),
  contextTokens: z.int().optional(),
  maxOutputTokens: z.int().optional(),
  replyTokens: z.int().optional().describe('As the catalog sets it.'),
  reasoning: z.string().optional().describe('The effort that the catalog sets.'),
  capabilities: z.record(z.string(), z.boolean()).describe('One that is left out has not been declared.'),
  check: modelCheckSchema.optional(),
});

export const modelListingSchema = z.object({
  items: z.array(listedModelSchema).describe("Each tier's first choice, then its fallbacks."),
  next: z.null(),
  chosenBy: z.enum(['config', 'key']).nullable(),
  choice: z.string().describe('Which models were chosen and why, as a sentence.'),
});

export type ModelCheck = z.infer<typeof modelCheckSchema>;
export type ListedModel = z.infer<typeof listedModelSchema>;
export type ModelListing = z.infer<typeof modelListingSchema>;
export type ServiceInfo = z.infer<typeof serviceSchema>;
