import { z } from 'zod';
import { budgetSchema, inputSchema, jsonSchema } from '../plan/schema.js';
import { queuedSchema } from './concurrency.js';
import { errorTypeSchema } from './error-type.js';
import { filesViewSchema } from './files.js';
import { noticeSchema } from './notice.js';
import { sleepingSchema, sleepSchema, stepOutlineSchema } from './outline.js';

const time = z.string().describe('ISO 8601, UTC');

export const runStatusSchema = z.enum(['running', 'waiting', 'completed', 'failed', 'cancelled']);
export const phaseSchema = z.enum(['planning', 'executing', 'verifying', 'undoing', 'finally', 'ended']);

export const stopReasonSchema = z.enum([
  'completed',
  'step_failed',
  'check_failed',
  'rejected',
  'invalid_plan',
  'blocked',
  'no_progress',
  'max_replans',
  'budget_exhausted',
  'deadline',
  'model_unavailable',
  'cancelled',
  'skipped',
]);

export const runErrorSchema = z.object({
  type: errorTypeSchema,
  message: z.string(),
  step: z.string().optional(),
  printout: z.string().optional().describe('Opaque. By it a model is shown all that the command printed.'),
  retryAfterMs: z.number().optional().describe('How long a server asked to be left alone.'),
});

export const blobSchema = z.object({
  id: z.string().describe('Opaque.'),
  bytes: z.int(),
  format: z.enum(['text', 'json']),
});

/** An output as it travels and is shown: whole, or a preview beside a reference to the store. */
export const outputSchema = z.object({
  output: jsonSchema,
  truncated: z.literal(true).optional().describe('`output` is a preview; the output route gives all of it.'),
  blob: blobSchema.optional(),
  cut: z.literal(true).optional().describe('The output passed the size limit, and the rest was not kept.'),
  unknown: z
    .literal(true)
    .optional()
    .describe('The work happened, but its output was lost. `output` is null.'),
});

export const checkSchema = z.object({
  command: z.string(),
  passed: z.boolean(),
  exitCode: z.int().nullable().describe('Null if the check timed out or never ran.'),
  output: z.string(),
});

const modelUsageSchema = z.object({
  usd: z.number().nullable().describe('Null if a model without a known price was used.'),
  tokens: z.int(),
  modelCalls: z.int(),
});

const doingSchema = z.object({
  what: z.string().describe('One short line.'),
  since: time,
  command: z.literal(true).optional().describe('It is a command, whose output is in the logs.'),
});

export const stepViewSchema = z.object({
  ...stepOutlineSchema.shape,
  ...outputSchema.shape,
  status: z.enum(['pending', 'running', 'waiting', 'completed', 'failed', 'skipped', 'cancelled']),
  sleep: sleepSchema.optional().describe('It waits, pauses between rounds or backs off.'),
  error: runErrorSchema.nullable(),
  reason: z.string().optional().describe('Why the step was skipped.'),
  doing: doingSchema.optional().describe('Its command, its check or its latest tool call, while it runs.'),
  waitsFor: z.string().optional().describe('What holds it up, in words that follow "waits for".'),
  retryAt: time.optional().describe('When the model that it waits for is tried again.'),
  agent: z.string().optional().describe('The outside agent that does it.'),
  superseded: z.literal(true).optional().describe('It failed, and a later revision of the plan left it out.'),
  stale: z.literal(true).optional().describe('It was kept, though what it rests on was undone or ran again.'),
  undone: z.literal(true).optional().describe('Its undo has run.'),
  undoneInside: z
    .enum(['some', 'all'])
    .optional()
    .describe('It completed, and steps or items in it are undone.'),
  undoFailed: z.literal(true).optional().describe('Its undo failed or could not run: see `undo.error`.'),
  usage: modelUsageSchema.optional(),
  tries: z.int(),
  startedAt: time.nullable(),
  endedAt: time.nullable(),
  checks: z.array(checkSchema),
  undo: z
    .object({ status: z.enum(['running', 'completed', 'failed']), error: runErrorSchema.optional() })
    .optional(),
});

const gateKindSchema = z.enum([
  'approval',
  'plan',
  'tool',
  'budget',
  'doubt',
  'question',
  'stale',
  'changes',
]);

export const openedGateSchema = z.object({
  id: z.string(),
  kind: gateKindSchema,
  step: z.string().nullable(),
  item: z.string().optional().describe('The start of the value of the item that its step is, or is in.'),
  message: z.string(),
  subject: z.record(z.string(), jsonSchema).describe('Exactly what an approval releases.'),
  approvers: z.array(z.string()).optional(),
  quorum: z.int().optional().describe('How many different people must approve.'),
  approvals: z
    .array(z.object({ by: z.string().nullable(), comment: z.string().nullable(), at: time }))
    .optional(),
  selfApproval: z.literal(false).optional().describe('The approval of `startedBy` does not count.'),
  startedBy: z.string().nullable().optional(),
  fields: z.record(z.string(), inputSchema).optional().describe('What an approval answers, in its `edit`.'),
  answers: z.record(z.string(), jsonSchema).optional().describe('Fixed by the first approval, for all.'),
  remembers: z
    .string()
    .optional()
    .describe(
      'What an approval with `remember` would allow for the rest of the run. Absent if it would be refused.',
    ),
  rule: z.string().optional().describe('What to add to belay.yaml so that later runs do not ask.'),
  copy: z
    .enum(['run', 'step'])
    .optional()
    .describe("The run, or the gate's step, works in a private copy. The diff route has its changes so far."),
  openedAt: time,
  expiresAt: time.nullable(),
});

export const gateViewSchema = z.object({
  ...openedGateSchema.shape,
  status: z.enum(['open', 'approved', 'rejected', 'expired', 'closed']),
  decidedBy: z.string().nullable(),
  decidedAt: time.nullable(),
  comment: z.string().nullable(),
  edit: jsonSchema.optional(),
  remember: z.literal(true).optional(),
  pending: z
    .object({
      decision: z.enum(['approve', 'reject']),
      by: z.string().nullable(),
      comment: z.string().nullable(),
      edit: jsonSchema.optional(),
      remember: z.literal(true).optional(),
      at: time,
    })
    .optional()
    .describe('A decision on this open gate that is recorded, and that no worker has judged yet.'),
});

const usageSchema = z.object({
  ...modelUsageSchema.shape,
  unconfirmedUsd: z.number().describe('The part of `usd` charged for calls whose outcome is unknown.'),
  byModel: z.record(z.string(), modelUsageSchema),
});

export const actorSchema = z
  .string()
  .nullable()
  .describe("A token's name, `schedule:ID`, `trigger:NAME` or `run:ID`. Null if nobody was named.");

export const shownInputsSchema = z.object({
  inputs: z
    .record(z.string(), jsonSchema)
    .nullable()
    .describe('With the defaults filled in. Null if they were not recorded.'),
  truncatedInputs: z
    .array(z.string())
    .optional()
    .describe('The inputs that are shown as a preview. The inputs route gives all of them.'),
});

/** What a run was started with. */
export const runHeadSchema = z.object({
  id: z.string(),
  source: z.enum(['goal', 'flow', 'plan']).describe('Which of the three the start gave.'),
  goal: z.string().nullable(),
  flow: z.string().nullable().describe("The registered flow's name, or an inline plan's."),
  planFile: z.string().optional().describe('Where the caller read the latest inline plan from.'),
  workItem: z.string().nullable(),
  workspace: z.string(),
  queue: z.string(),
  budget: budgetSchema,
  startedBy: actorSchema.optional(),
  origin: z.literal('model').optional().describe('A model outside Belay wrote the request that started it.'),
  forkedFrom: z.object({ run: z.string(), after: z.string() }).optional(),
  follows: z.string().optional().describe('The run that this one follows up on.'),
  accept: z.array(z.string()).optional().describe("The request's own checks."),
  planOnly: z.boolean().optional().describe("The plan is the run's output, and is not carried out."),
});

export const planViewSchema = z.object({
  revision: z.int(),
  rationale: z.string().nullable(),
  author: z
    .enum(['person', 'model', 'offline_planner', 'outside_model'])
    .describe("`model` is Belay's planner, and `outside_model` one that sent the plan with its request."),
});

export const newPlanSchema = z
  .enum(['reloaded', 'inline'])
  .describe('The retry went on with the registered flow as it then was, or with a plan that it sent.');

/** Something that a person did to a run, other than deciding a gate. */
const interventionSchema = z.object({
  type: z.enum(['cancel', 'retry', 'steer', 'restore', 'undo_restore', 'apply']),
  by: actorSchema,
  at: time,
  message: z.string().optional().describe('What the steering said.'),
  ignored: z.string().optional().describe('Why the steering was not acted on after all.'),
  plan: newPlanSchema.optional(),
});

export const runViewSchema = z.object({
  ...runHeadSchema.shape,
  startedBy: actorSchema,
  ...shownInputsSchema.shape,
  ...outputSchema.shape,
  status: runStatusSchema,
  phase: phaseSchema,
  parked: z.boolean().describe('Nothing more can happen until a gate is decided.'),
  queued: queuedSchema.optional(),
  sleeping: sleepingSchema.optional(),
  holds: z.string().optional().describe('The concurrency key that it holds.'),
  stopReason: stopReasonSchema.nullable(),
  error: runErrorSchema.nullable(),
  progress: z.int().describe('Percent of the steps that have ended.'),
  doing: doingSchema.optional().describe('What it is doing outside its steps.'),
  plan: planViewSchema.nullable(),
  steps: z.array(stepViewSchema),
  gates: z.array(gateViewSchema),
  checks: z.array(checkSchema).describe("The run's own checks."),
  interventions: z.array(interventionSchema).describe('What people have done to it, oldest first.'),
  files: filesViewSchema.optional().describe('Absent if the run takes no snapshots.'),
  usage: usageSchema,
  notices: z.array(noticeSchema).describe('Why nothing is happening, when nothing is.'),
  startedAt: time,
  endedAt: time.nullable(),
  seq: z.int().describe('The number of the last event in this view.'),
});

/** A row of the list of runs. */
export const runSummarySchema = runViewSchema
  .pick({
    id: true,
    goal: true,
    flow: true,
    workItem: true,
    status: true,
    stopReason: true,
    queued: true,
    sleeping: true,
    progress: true,
    startedBy: true,
    startedAt: true,
    endedAt: true,
  })
  .extend({ usage: modelUsageSchema, undoFailed: z.literal(true).optional() });

export type RunStatus = z.infer<typeof runStatusSchema>;
export type Phase = z.infer<typeof phaseSchema>;
export type StopReason = z.infer<typeof stopReasonSchema>;
export type ErrorType = z.infer<typeof errorTypeSchema>;
export type RunError = z.infer<typeof runErrorSchema>;
export type BlobRef = z.infer<typeof blobSchema>;
export type Output = z.infer<typeof outputSchema>;
export type Check = z.infer<typeof checkSchema>;
export type Doing = z.infer<typeof doingSchema>;
export type StepOutline = z.infer<typeof stepOutlineSchema>;
export type StepView = z.infer<typeof stepViewSchema>;
export type GateKind = z.infer<typeof gateKindSchema>;
export type OpenedGate = z.infer<typeof openedGateSchema>;
export type GateView = z.infer<typeof gateViewSchema>;
export type Usage = z.infer<typeof usageSchema>;
export type RunHead = z.infer<typeof runHeadSchema>;
export type PlanView = z.infer<typeof planViewSchema>;
export type Intervention = z.infer<typeof interventionSchema>;
export type RunView = z.infer<typeof runViewSchema>;
export type RunSummary = z.infer<typeof runSummarySchema>;
export type ModelUsage = z.infer<typeof modelUsageSchema>;
