import { z } from 'zod';

/** The query of `GET /v1/runs/:id/steps/:step/commands`. */
export const commandsQuerySchema = z.strictObject({
  limit: z.coerce.number().int().min(1).max(1000).optional().describe('The newest commands. Default 30.'),
  bytes: z.coerce
    .number()
    .int()
    .min(1000)
    .max(2_000_000)
    .optional()
    .describe('Of their logs together, newest first. Each has at least its last 1,000. Default 100,000.'),
});

const commandViewSchema = z.object({
  command: z.string().optional().describe('With its values, up to 20,000 characters. 0.1.0 recorded none.'),
  cwd: z.string().optional(),
  role: z.string().optional().describe("`work`, `check` (also a probe), `undo`, or `agent` for a model's."),
  try: z.int().optional().describe('Which start of the step it belongs to, from 1, through all rounds.'),
  round: z.int().optional(),
  startedAt: z.string(),
  exitCode: z.int().optional().describe('Absent while it runs, and if it was lost.'),
  stoppedBy: z.enum(['timeout', 'cancel']).optional(),
  log: z.array(z.object({ stream: z.enum(['out', 'err']), text: z.string() })).describe('In order of time.'),
  skippedBytes: z.int().describe('What it printed before `log`. The logs route has all of it.'),
});

export const stepCommandsSchema = z.object({
  items: z.array(commandViewSchema).describe('Oldest first.'),
  earlier: z.int().describe('How many older commands are left out.'),
});

export type CommandsQuery = z.infer<typeof commandsQuerySchema>;
export type CommandView = z.infer<typeof commandViewSchema>;
export type StepCommands = z.infer<typeof stepCommandsSchema>;
