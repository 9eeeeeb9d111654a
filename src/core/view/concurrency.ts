import { z } from 'zod';

export const queuedSchema = z
  .object({
    key: z.string(),
    holders: z.array(z.string()).describe('The first of the runs that hold the key.'),
    place: z.int().describe('1 for the run that starts next.'),
  })
  .describe('The run waits for its turn at a concurrency key.');

export type Queued = z.infer<typeof queuedSchema>;

/** What a key says to a run that has asked for it. */
export type TurnAnswer =
  | { is: 'granted' }
  /** `holders` are the first few, and the next run to start has place 1. */
  | { is: 'queued'; holders: string[]; place: number }
  | { is: 'skipped'; holders: string[] }
  /** A later run with `cancel_previous` wants the key. */
  | { is: 'displaced'; by: string; holds: boolean };
