import { z } from 'zod';

const stepTypeSchema = z.enum([
  'bash',
  'tool',
  'agent',
  'approval',
  'merge',
  'value',
  'wait',
  'group',
  'flow',
]);

/** A step as a plan has it, before it has done anything. */
export const stepOutlineSchema = z.object({
  id: z.string(),
  type: stepTypeSchema,
  description: z.string().optional(),
  deps: z.array(z.string()),
  parent: z
    .string()
    .optional()
    .describe('The step that fanned out to `ID[0]`, or the group around `ID/STEP`.'),
  item: z.string().optional().describe("The start of an item's value."),
  until: z
    .string()
    .optional()
    .describe('Its loop ends when this holds. With `forEach`, each item has the loop.'),
  maxIterations: z.int().optional(),
  maxParallel: z.int().optional().describe('How many of its items are under way at once.'),
  finally: z.literal(true).optional().describe('It runs last, however the run ended.'),
});
