import { z } from 'zod';

export const verifySchema = z
  .enum(['github', 'gitlab', 'standard'])
  .describe('How the sender signs. `standard` is Standard Webhooks.');

/** A trigger as it is listed. It holds neither the secret nor the name of its variable. */
export const triggerViewSchema = z.object({
  name: z.string(),
  url: z.string().describe('What to give the sender.'),
  verify: verifySchema,
  when: z.string().nullable(),
  flow: z.string().nullable(),
  goal: z.string().nullable(),
  ready: z.boolean().describe('False if the service lacks the secret, and so refuses every delivery.'),
});

export type Verify = z.infer<typeof verifySchema>;
export type TriggerView = z.infer<typeof triggerViewSchema>;
