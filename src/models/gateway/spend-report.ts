import { z } from 'zod';
import type { Allowance } from './daily-cap.js';
import { type Account, byModel, type Line, sumOf } from './spend.js';

const totalSchema = z.object({
  calls: z.number(),
  uncountedCalls: z
    .number()
    .describe('Calls that may have been billed but reported no usage. No sum has them.'),
  tokens: z.object({ input: z.number(), cacheRead: z.number(), cacheWrite: z.number(), output: z.number() }),
  usd: z.number().nullable().describe('Null if it is unknown.'),
  capableUsd: z
    .number()
    .nullable()
    .describe('The same tokens on the first capable model. Null if it is unknown.'),
});
const splitSchema = totalSchema.extend({ models: z.array(totalSchema.extend({ model: z.string() })) });

export const spendReportSchema = splitSchema.extend({
  caps: z
    .array(
      z.object({
        token: z.string(),
        usdPerDay: z.number(),
        usedUsd: z
          .number()
          .describe('Today, with calls that are under way or of unknown cost at their most.'),
        leftUsd: z.number(),
        resetsAt: z.string(),
      }),
    )
    .describe('The tokens that have a usdPerDay.'),
  conversationCount: z.number(),
  conversations: z.array(
    splitSchema.extend({
      token: z.string(),
      session: z.string().nullable().describe('Null for the requests that named no conversation.'),
      lastUsedAt: z.string(),
    }),
  ),
});

export const spendQuerySchema = z.strictObject({
  session: z.string().optional().describe('Only the conversation of this name.'),
  token: z.string().optional().describe("Only this token's, by its name. Another's needs the role admin."),
  limit: z.coerce.number().int().min(0).max(1000).default(100).describe('How many conversations to list.'),
  offset: z.coerce.number().int().min(0).default(0).describe('How many to skip, from the latest.'),
});

/** The totals are of all the accounts, whichever of them are listed. */
export function spendReport(
  accounts: Account[],
  caps: Allowance[],
  { limit, offset }: { limit: number; offset: number },
): z.infer<typeof spendReportSchema> {
  return {
    ...splitOf(accounts.flatMap(({ lines }) => lines)),
    caps,
    conversationCount: accounts.length,
    conversations: accounts.slice(offset, offset + limit).map(({ token, session, atMs, lines }) => ({
      token,
      session,
      lastUsedAt: new Date(atMs).toISOString(),
      ...splitOf(lines),
    })),
  };
}

function splitOf(lines: Line[]): z.infer<typeof splitSchema> {
  return {
    ...totalOf(lines),
    models: byModel(lines).map((line) => ({ model: line.model, ...totalOf([line]) })),
  };
}

function totalOf(lines: Line[]): z.infer<typeof totalSchema> {
  const { microUsd, capableMicroUsd, ...counts } = sumOf(lines);
  const noneCounted = counts.calls > 0 && counts.calls === counts.uncountedCalls;
  const usd = (micro: number | null): number | null => (micro === null || noneCounted ? null : micro / 1e6);
  return { ...counts, usd: usd(microUsd), capableUsd: usd(capableMicroUsd) };
}
