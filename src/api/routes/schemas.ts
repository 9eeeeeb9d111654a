import { z } from 'zod';
import { periodQuerySchema } from '../../core/api/period.js';
import { runIdSchema } from '../../core/api/requests.js';
import { inputSchema, problemSchema } from '../../core/plan/schema.js';
import { gateViewSchema, runStatusSchema, runViewSchema } from '../../core/view/schema.js';

export const problemDocumentSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  errors: z.array(problemSchema),
});

export type ProblemDocument = z.infer<typeof problemDocumentSchema>;

export const runParams = z.object({ id: runIdSchema });
export const stepParams = runParams.extend({
  step: z.string().describe('A step, such as `build` or `roll[1]/push`, percent-encoded.'),
});

export const pageQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(1000).optional(),
  cursor: z.string().optional().describe('The `next` of the page before.'),
});

export const listQuery = pageQuery.extend({
  status: runStatusSchema.optional(),
  flow: z.string().optional(),
  workItem: z.string().optional(),
  q: z.string().optional().describe('A part of the id, goal, flow or work item, in any case.'),
  ...periodQuerySchema.shape,
});

export const inboxGateSchema = gateViewSchema.extend({
  run: z.string(),
  summary: runViewSchema.pick({ goal: true, flow: true, workItem: true, startedBy: true }).optional(),
});

export const decisionSchema = z.object({
  applied: z.boolean().describe('False while the decision is recorded but no worker has judged it.'),
  gate: gateViewSchema,
});

export const sentSchema = z.object({
  applied: z.boolean().describe('False while the event is recorded but no worker has taken it up.'),
  repeated: z.boolean().describe('An event with this name and id came before, so this one changed nothing.'),
  takenBy: z.string().nullable().describe('The step that took it. Null if it is kept for a later wait.'),
});

export const warningsSchema = z
  .array(problemSchema)
  .describe('What is surely wrong with a valid plan. A warning never stops a run.');

export const startedRunSchema = runViewSchema.extend({ warnings: warningsSchema });

export const flowEntrySchema = z.object({
  name: z.string(),
  file: z.string().optional().describe("Its path on the service's machine."),
  description: z.string().optional(),
  inputs: z.record(z.string(), inputSchema),
  errors: z.array(problemSchema).describe("What is wrong with the flow's file, if anything."),
  warnings: warningsSchema,
});

export const prunedSchema = z.object({
  dryRun: z.boolean(),
  runs: z.array(z.object({ id: z.string(), endedAt: z.string(), bytes: z.int() })),
  spared: z
    .array(z.string())
    .optional()
    .describe('Old enough, and kept because their copies have changes that were never applied.'),
  bytes: z.int().describe('What these runs take in the store.'),
});

export function pageOf<T extends z.ZodType>(
  item: T,
): z.ZodObject<{ items: z.ZodArray<T>; next: z.ZodNullable<z.ZodString> }> {
  return z.object({ items: z.array(item), next: z.string().nullable() });
}

/** The answer that any route may give in place of its own. */
export const problems = {
  default: {
    description: 'An RFC 9457 problem document.',
    content: { 'application/problem+json': { schema: problemDocumentSchema } },
  },
};
