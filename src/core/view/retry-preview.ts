import { z } from 'zod';
import { budgetSchema } from '../plan/schema.js';

/** What a retry would do, by the ids of steps and items. */
export const retryPreviewSchema = z.object({
  keep: z.array(z.string()).describe('Finished, and stands.'),
  rerun: z.array(z.string()).describe('Will run, again or for the first time.'),
  stale: z
    .array(z.string())
    .describe('Finished on ground that has changed, or may have. Some of it may yet run again: see `why`.'),
  ask: z.array(z.string()).describe('Where a person will be asked.'),
  why: z.record(z.string(), z.string()).describe('The reason for each id in `stale` and `ask`.'),
  budget: z
    .object({ limits: budgetSchema, notes: z.array(z.string()) })
    .optional()
    .describe("Where the new flow's budget differs: the limits that would hold, and why."),
});

export type RetryPreview = z.infer<typeof retryPreviewSchema>;
