import { z } from 'zod';
import { startRequestSchema } from '../../core/api/requests.js';
import { verifySchema } from '../../core/api/trigger.js';

/** The fields of a start in which `{{body…}}` and `{{event}}` are filled in. A delivery decides no other. */
export const FILLED_FIELDS = ['goal', 'context', 'workItem', 'inputs'] as const;
/** What `when` and references may read. */
export const DELIVERY_NAMES = ['body', 'event'];

const triggerSchema = z.strictObject({
  verify: verifySchema,
  // A refinement, not a pattern, so that a secret pasted here is not repeated in a message.
  secretEnv: z
    .string()
    .refine((name) => /^(?!whsec_)[A-Za-z_]\w*$/.test(name), 'expected the name of a variable, not its value')
    .describe('The name of the variable that holds the secret.'),
  when: z.string().min(1).optional().describe('A CEL condition on `body` and `event`. Default: always.'),
  ...startRequestSchema.omit({
    plan: true,
    planFile: true,
    follows: true,
    id: true,
    accept: true,
    queue: true,
    origin: true,
  }).shape,
});

export const triggersSchema = z.record(
  z
    .string()
    .regex(
      /^[A-Za-z\d][\w.-]{0,99}$/,
      'a trigger\'s name is 1 to 100 letters, digits, "_", "." and "-", starting with a letter or digit',
    ),
  triggerSchema,
);

export type TriggerConfig = z.infer<typeof triggerSchema>;

export function triggerVariables(triggers: Record<string, TriggerConfig>): string[] {
  return Object.values(triggers).map(({ secretEnv }) => secretEnv);
}
