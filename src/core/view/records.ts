import { z } from 'zod';
import { jsonSchema } from '../plan/schema.js';
import { planViewSchema } from './schema.js';

export const transcriptMessageSchema = z.object({
  role: z.enum(['system', 'user', 'assistant', 'tool']),
  text: z.string(),
  model: z.string().optional(),
  reasoning: z.string().optional(),
  calls: z.array(z.object({ id: z.string(), name: z.string(), args: jsonSchema })).optional(),
  id: z.string().optional().describe("A tool's message: the call that it answers."),
  name: z.string().optional(),
  isError: z.literal(true).optional(),
});

export const planRevisionSchema = z.object({
  ...planViewSchema.shape,
  at: z.string(),
  kept: z.array(z.string()).describe('The steps that were frozen when it was adopted.'),
  plan: z.record(z.string(), jsonSchema).describe('The whole plan, as a flow file would hold it.'),
});

/** Part of what a command has printed. */
export interface LogPiece {
  /** Null for a command of the planner or a check of the run. */
  step: string | null;
  /** Names the standard output or the standard error of one command. */
  stream: string;
  /** The length of the stream's text before this piece, in UTF-16 units. */
  offset: number;
  text: string;
}

export type TranscriptMessage = z.infer<typeof transcriptMessageSchema>;
export type PlanRevision = z.infer<typeof planRevisionSchema>;
