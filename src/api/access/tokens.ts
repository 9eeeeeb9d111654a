import { z } from 'zod';

/** The name under which BELAY_TOKEN, or the token in the home, decides gates. */
export const OWN_TOKEN_NAME = 'admin';

const roleSchema = z.enum(['viewer', 'runner', 'approver', 'admin']);
export type Role = z.infer<typeof roleSchema>;

// Refinements, not patterns, so that a token pasted here is not repeated in a message.
const tokenSchema = z
  .strictObject({
    tokenEnv: z
      .string()
      .refine((name) => /^[A-Za-z_]\w*$/.test(name), 'expected the name of a variable, not the token')
      .optional()
      .describe('The name of the environment variable that holds the token.'),
    sha256: z
      .string()
      .refine((hex) => /^[\da-f]{64}$/i.test(hex), "expected the token's SHA-256, as 64 hexadecimal digits")
      .optional()
      .describe("The token's SHA-256 in hexadecimal, instead of tokenEnv."),
    role: z.union([roleSchema, z.array(roleSchema).min(1)], {
      error: 'expected viewer, runner, approver or admin, or a list of them',
    }),
    usdPerDay: z
      .number()
      .nonnegative()
      .optional()
      .describe("The most that the token's gateway calls may cost in a UTC day."),
  })
  .refine(
    ({ tokenEnv, sha256 }) => (tokenEnv === undefined) !== (sha256 === undefined),
    'give exactly one of "tokenEnv" and "sha256"',
  );

export const tokensSchema = z
  .record(z.string().min(1).max(200), tokenSchema)
  .refine(
    (tokens) => !Object.hasOwn(tokens, OWN_TOKEN_NAME),
    `the name "${OWN_TOKEN_NAME}" belongs to the service's own token; choose another`,
  );

export type Tokens = z.infer<typeof tokensSchema>;

export function tokenVariables(tokens: Tokens): string[] {
  return Object.values(tokens).flatMap(({ tokenEnv }) => tokenEnv ?? []);
}
