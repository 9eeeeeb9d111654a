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
  round: z.int().optional().describe('The round that its loop is in, from 1.'),
  maxParallel: z.int().optional().describe('How many of its items are under way at once.'),
  finally: z.literal(true).optional().describe('It runs last, however the run ended.'),
});

export const sleepSchema = z.object({
  before: z.enum(['wait', 'repeat', 'retry']).describe('It is a wait, or pauses before a round or a retry.'),
  until: z.string().describe('ISO 8601, UTC'),
  event: z.string().optional().describe('It wakes sooner if this event comes.'),
});

export const sleepingSchema = sleepSchema
  .extend({ step: z.string(), others: z.int().describe('How many more steps sleep.') })
  .describe(
    'No step works, and some sleep. This is the first that waits for an event, or else the first to wake.',
  );
