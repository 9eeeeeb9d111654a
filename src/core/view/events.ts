import { z } from 'zod';
import { budgetSchema, jsonSchema, problemSchema } from '../plan/schema.js';
import { queuedSchema } from './concurrency.js';
import { errorTypeSchema } from './error-type.js';
import { sleepSchema, stepOutlineSchema } from './outline.js';
import {
  actorSchema,
  blobSchema,
  checkSchema,
  newPlanSchema,
  openedGateSchema,
  outputSchema,
  phaseSchema,
  planViewSchema,
  runErrorSchema,
  runHeadSchema,
  shownInputsSchema,
  stopReasonSchema,
} from './schema.js';

const stamp = { seq: z.int(), at: z.string() };

function event<T extends string, S extends z.ZodRawShape>(
  type: T,
  shape: S,
): z.ZodObject<typeof stamp & { type: z.ZodLiteral<T> } & S> {
  return z.object({ ...stamp, type: z.literal(type), ...shape });
}

const step = z.string();
const agent = z.string().describe('An agent step, or `@planner`, `@watcher` or `@answer`.');
const stale = z.literal(true).optional();
const earlier = z
  .literal(true)
  .optional()
  .describe('It is about an earlier execution than the one that the step shows.');
const requestId = z.string().optional();
/** Events that 0.1.0 stored have none. The API gives them null. */
const by = actorSchema.optional();
const ending = { stopReason: stopReasonSchema, error: runErrorSchema };
const snapshot = z.string().describe('An opaque name for the files as they then were.');
const touched = { paths: z.array(z.string()).describe('The first of the files.'), count: z.int() };
const verdict = {
  gate: z.string(),
  by: z.string().nullable(),
  comment: z.string().nullable(),
  edit: jsonSchema.optional(),
  answers: openedGateSchema.shape.answers,
  remember: z.literal(true).optional(),
  requestId: z.string().optional(),
};

export const runEventSchema = z.discriminatedUnion('type', [
  event('run.started', {
    ...runHeadSchema.shape,
    ...shownInputsSchema.partial().shape,
    inputsBlob: blobSchema.optional(),
  }),
  event('run.queued', queuedSchema.shape),
  event('run.dequeued', { key: z.string().describe('The concurrency key, which the run now holds.') }),
  event('run.parked', {}),
  event('run.resumed', {}),
  event('run.stopping', { ...ending, by }),
  event('run.completed', outputSchema.shape),
  event('run.failed', ending),
  event('run.cancelled', { ...ending, by }),
  event('run.retried', {
    steps: z.array(step).describe('The steps that are pending again.'),
    by,
    workspace: z.string().optional().describe('Where the folder has moved to.'),
    plan: newPlanSchema.optional(),
    planFile: z.string().nullable().optional().describe('With a new plan: its file, or null if it has none.'),
    ...shownInputsSchema.partial().shape,
    inputsBlob: blobSchema.optional(),
  }),
  event('phase.changed', { phase: phaseSchema }),
  event('budget.changed', { budget: budgetSchema }),
  event('run.steered', { message: z.string(), by, requestId }),
  event('steering.ignored', { message: z.string(), requestId }),
  event('plan.adopted', {
    ...planViewSchema.shape,
    steps: z.array(stepOutlineSchema),
    kept: z.array(step).describe('The steps that stay as they are. The others are pending.'),
    definition: z.record(z.string(), jsonSchema).describe('The whole plan, as a flow file would hold it.'),
  }),
  event('plan.reconsidered', {
    why: z.array(z.enum(['step_failed', 'check_failed', 'steered', 'changed', 'step_ended'])),
  }),
  event('plan.kept', {}),
  event('plan.failed', { error: runErrorSchema }),
  event('steps.placed', {
    within: step.nullable().describe('A group with `forEach`, or null for the steps of `finally`.'),
    steps: z.array(stepOutlineSchema).describe('They take the place of those that were there.'),
    kept: z.array(step).describe('The steps that stay as they are. The others are pending.'),
  }),
  event('step.started', { step, try: z.int(), round: z.int().optional() }),
  event('step.round_ended', {
    step: step.describe('Its `until` does not hold.'),
    round: z.int(),
    ...outputSchema.shape,
  }),
  event('step.round_started', { step: step.describe('It and all inside it begin anew.'), round: z.int() }),
  event('step.sleeping', { step, ...sleepSchema.shape }),
  event('event.received', {
    name: z.string(),
    id: z.string().optional(),
    by,
    takenBy: step.nullable().describe('Null if it is kept for a step that does not wait yet.'),
    requestId,
  }),
  event('event.ignored', {
    why: z.enum(['malformed', 'repeated', 'too_many']),
    message: z.string(),
    requestId,
  }),
  event('step.expanded', {
    step,
    items: z.int(),
    values: z.array(z.string()).optional().describe("The start of each item's value."),
    kept: z
      .array(z.int())
      .optional()
      .describe('The items that an earlier try completed. The others are pending.'),
  }),
  event('step.retried', {
    step,
    error: runErrorSchema,
    model: z.string().optional().describe("The next attempt's."),
  }),
  event('step.repairing', { step, error: runErrorSchema }),
  event('step.completed', { step, ...outputSchema.shape, stale }),
  event('step.kept', {
    step: step.describe('A finished item, at its new place.'),
    ...outputSchema.shape,
    stale,
  }),
  event('step.stale', { step, why: z.string() }),
  event('step.reopened', { step, why: z.string() }),
  event('step.output_given', { step, ...outputSchema.shape }),
  event('step.failed', { step, error: runErrorSchema }),
  event('step.skipped', { step, reason: z.string() }),
  event('step.cancelled', { step }),
  event('check.started', { step: step.nullable(), command: z.string().describe('Its start, as written.') }),
  event('check.ended', { step: step.nullable(), check: checkSchema }),
  event('model.called', {
    agent,
    model: z.string(),
    task: z.enum(['turn', 'summary', 'side']),
    tokens: z.int(),
    usd: z.number().nullable().describe("Null if the model's price is unknown."),
    unconfirmed: z.literal(true).optional().describe('The outcome is unknown, so the worst case is charged.'),
    transcript: z.string().describe('An opaque name for the conversation so far.'),
  }),
  event('model.backing_off', {
    agent,
    model: z.string(),
    message: z.string(),
    until: z.string(),
    limited: z
      .literal(true)
      .optional()
      .describe('The run waits out a rate limit or a quota, which uses no working time.'),
  }),
  event('model.failed_over', { agent, from: z.string(), to: z.string(), message: z.string() }),
  event('model.downgraded', { agent, model: z.string(), message: z.string() }),
  event('model.handed_off', { agent }),
  event('model.escalated', { agent }),
  event('agent.heard', {
    agent,
    transcript: z.string().describe("An opaque name for an outside agent's conversation so far."),
  }),
  event('tool.started', {
    agent,
    tool: z.string(),
    about: z
      .string()
      .describe('The start of its command, file or URL, on one line. It may yet wait at a gate.'),
  }),
  event('tool.called', { agent, tool: z.string(), errorType: errorTypeSchema.nullable() }),
  event('snapshot.started', {}),
  event('files.opened', { isolated: z.boolean() }),
  event('files.warning', { message: z.string() }),
  event('files.changed', {
    step: step.nullable(),
    ...touched,
    snapshot,
    escaped: z.literal(true).optional().describe("In the user's folder, though the call worked in a copy."),
  }),
  event('files.applied', {
    ...touched,
    branches: z.array(z.string()),
    by,
    later: z.literal(true).optional().describe('It was asked for after the run had ended.'),
  }),
  event('run.restored', {
    ...touched,
    steps: z.array(step).describe('Those whose changes are taken back, by this restore or an earlier one.'),
    undo: z.literal(true).optional().describe('It takes the latest restore back.'),
    by,
  }),
  event('undo.started', { step, earlier }),
  event('undo.completed', { step, earlier }),
  event('undo.failed', { step, error: runErrorSchema, earlier }),
  event('undo.waived', {
    step: step.describe('A person says that its effect stands, though its undo failed.'),
    earlier,
  }),
  event('gate.opened', { gate: z.string(), ...openedGateSchema.omit({ id: true, openedAt: true }).shape }),
  event('gate.partly_approved', { ...verdict, count: z.int(), quorum: z.int() }),
  event('gate.approved', verdict),
  event('gate.rejected', verdict),
  event('gate.expired', { gate: z.string() }),
  event('gate.closed', { gate: z.string() }),
  event('decision.ignored', {
    gate: z.string().nullable(),
    why: z.enum([
      'malformed',
      'not_open',
      'already_decided',
      'expired',
      'not_an_approver',
      'invalid_edit',
      'already_counted',
      'other_answers',
    ]),
    message: z.string(),
    errors: z.array(problemSchema).optional(),
    requestId: z.string().optional(),
  }),
]);

export type RunEvent = z.infer<typeof runEventSchema>;
export type EventOf<T extends RunEvent['type']> = Extract<RunEvent, { type: T }>;

type Unstamped<E> = E extends unknown ? Omit<E, 'seq' | 'at'> : never;
export type EventBody = Unstamped<RunEvent>;
