import { z } from 'zod';
import {
  budgetSchema,
  durationSchema,
  fileSettingsShape,
  jsonSchema,
  protectSchema,
} from '../plan/schema.js';

export const DEFAULT_QUEUE = 'belay';

export const runIdSchema = z
  .string()
  .max(200)
  .regex(/^[^\p{Cc}\p{Cs}]+$/u, 'a run id is 1 to 200 whole characters, none of them a control character')
  .refine((id) => id !== '.' && id !== '..', 'a run id cannot be "." or ".."');

const planFileSchema = z
  .string()
  .min(1)
  .max(4096)
  .describe('Where the caller read `plan` from. It is shown on the run; the service never opens it.');

const originSchema = z.literal('model').optional();

/** The body of `POST /v1/runs`. Exactly one of `goal`, `flow` and `plan` is given. */
export const startRequestSchema = z.strictObject({
  goal: z.string().trim().min(1).optional(),
  flow: z.string().min(1).optional().describe('The name of a registered flow.'),
  plan: z.record(z.string(), jsonSchema).optional(),
  planFile: planFileSchema.optional(),
  origin: originSchema.describe(
    "A model wrote this request: its plan, checks and inputs count as a model's, and it lifts no safeguard.",
  ),
  follows: runIdSchema
    .optional()
    .describe('With a goal: an ended run, whose findings and files this one takes up.'),
  id: runIdSchema.optional().describe('The same id with the same request returns the same run.'),
  inputs: z.record(z.string(), jsonSchema).optional(),
  context: z.string().optional().describe('Extra text for the planner.'),
  workspace: z.string().min(1).optional().describe('The folder to work in.'),
  budget: budgetSchema.optional(),
  strategy: z.enum(['plan', 'handoff', 'direct']).optional(),
  agent: z.string().min(1).optional().describe('With a goal: an outside agent that does all of it.'),
  replan: z.enum(['never', 'on_failure', 'on_change', 'every_step']).optional(),
  review: z.boolean().optional().describe('Each plan revision waits at a gate before it runs.'),
  planOnly: z.boolean().optional().describe("The plan is the run's output, and is not carried out."),
  accept: z.array(z.string().min(1)).optional().describe('Checks that the run must pass.'),
  tools: z.array(z.string()).optional().describe('The tools that the run may use.'),
  ...fileSettingsShape,
  protect: protectSchema.optional(),
  workItem: z.string().min(1).max(200).optional().describe("The caller's ticket id."),
  queue: z
    .string()
    .min(1)
    .max(200)
    .regex(/^\P{Cs}*$/u, 'a queue is named in whole characters')
    .optional()
    .describe('The Temporal task queue.'),
});

/** The part of a start request that a run's view does not give back. Parsing a request with it drops the rest. */
export const runSettingsSchema = z.object(
  startRequestSchema.pick({
    context: true,
    budget: true,
    strategy: true,
    agent: true,
    replan: true,
    review: true,
    tools: true,
    snapshots: true,
    isolate: true,
    apply: true,
    protect: true,
  }).shape,
);

/** The body of `POST /v1/runs/:id/gates/:gate`. */
export const decideRequestSchema = z.strictObject({
  decision: z.enum(['approve', 'reject']),
  comment: z.string().max(20_000).optional(),
  edit: jsonSchema.optional(),
  remember: z
    .boolean()
    .optional()
    .describe('At a tool gate: the same call, or the same hosts, need no second approval in this run.'),
});

/** What a retry may change. */
const retryRequestSchema = z.strictObject({
  budget: budgetSchema.optional(),
  rerun: z.array(z.string()).optional().describe('Finished steps to run again.'),
  stale: z.enum(['rerun', 'keep']).optional().describe('Answers the stale gate beforehand.'),
  reload: z.boolean().optional().describe('Go on with the registered flow as it is now.'),
  plan: z.record(z.string(), jsonSchema).optional().describe('Go on with this version of the flow.'),
  planFile: planFileSchema.optional(),
  workspace: z.string().min(1).optional().describe("Where the run's folder has moved to."),
});

/** The body of `POST /v1/runs/:id/retry`. */
export const retryBodySchema = retryRequestSchema.extend({
  dryRun: z.boolean().optional().describe('Answers what the retry would do, and changes nothing.'),
});

/** The body of `POST /v1/runs/:id/steer`. */
export const steerRequestSchema = z.strictObject({
  message: z.string().trim().min(1).max(20_000),
  origin: originSchema.describe(
    'A model wrote it: only for a run that a model started, while no gate is open.',
  ),
});

/** The body of `POST /v1/prune`. */
export const pruneRequestSchema = z.strictObject({
  olderThan: durationSchema.optional().describe('Only runs that ended at least this long ago. Default 30d.'),
  dryRun: z.boolean().optional().describe('Lists the runs, and removes nothing.'),
  force: z
    .boolean()
    .optional()
    .describe('Also removes runs whose copies have changes that were never applied.'),
});

export type PruneRequest = z.infer<typeof pruneRequestSchema>;
export type SteerRequest = z.infer<typeof steerRequestSchema>;
export type StartRequest = z.infer<typeof startRequestSchema>;
export type RunSettings = z.infer<typeof runSettingsSchema>;
export type DecideRequest = z.infer<typeof decideRequestSchema>;
export type RetryRequest = z.infer<typeof retryRequestSchema>;
