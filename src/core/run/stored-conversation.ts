// What the store holds of the types in agent/conversation.ts. See stored.ts.
import { z } from 'zod';
import { agentStepSchema, jsonSchema, planSchema, stepSchema } from '../plan/schema.js';
import { TIERS } from '../routing.js';
import { stepOutlineSchema } from '../view/outline.js';
import { outputSchema, runErrorSchema } from '../view/schema.js';
import type { Conversation, Replied, Task, Trigger, Unanswered } from './agent/conversation.js';
import { flag, ids, planLinks, scope, status, stepCopy, stepResult } from './stored-step.js';

const { array, boolean, int, literal, object, record, string, union } = z;
export const byId = <T extends z.ZodType>(value: T): z.ZodRecord<z.ZodString, T> => record(string(), value);

export const checkedPlan = planLinks.extend({ plan: planSchema, namesRun: flag });

const charge = object({ tokens: z.number(), microUsd: z.number().nullable() });

const toolUse = object({
  id: string(),
  tool: string(),
  args: outputSchema,
  fingerprint: string(),
  reads: boolean(),
  edits: boolean(),
  question: string().optional(),
  about: string().optional(),
});

/** What the journal keeps of a model call. */
export const modelResultSchema: z.ZodType<Replied | Unanswered> = z.discriminatedUnion('kind', [
  object({
    kind: literal('replied'),
    model: string(),
    charge: union([literal('unknown'), charge]),
    head: string(),
    next: z.discriminatedUnion('to', [
      object({ to: literal('use_tools'), uses: array(toolUse) }),
      object({ to: literal('go_on'), edits: flag }),
      object({ to: literal('keep_plan') }),
      object({ to: literal('finish'), output: outputSchema, flag: string().optional() }),
      object({ to: literal('propose'), plan: checkedPlan }),
      object({ to: literal('ask'), question: string() }),
      object({ to: literal('fail'), error: runErrorSchema }),
    ]),
  }),
  object({
    kind: literal('unanswered'),
    model: string(),
    charge: union([z.enum(['none', 'unknown']), charge]),
    treatment: z.enum(['retry', 'failover', 'compact', 'fatal']),
    message: string(),
    waitMs: z.number(),
    limit: object({ resetsInMs: z.number().nullable() }).optional(),
    refused: literal(true).optional(),
    unlisted: literal(true).optional(),
    withdrawn: flag,
  }),
]);

export const trigger: z.ZodType<Trigger> = union([
  object({ why: z.enum(['step_failed', 'check_failed']), error: runErrorSchema }),
  object({ why: z.enum(['steered', 'changed']), message: string() }),
  object({ why: literal('step_ended'), step: string() }),
]);

const about = { goal: string().nullable(), context: string().nullable() };
const observed = stepResult.extend({ status, round: int().optional() });
const observations = array(observed.extend({ def: stepSchema, inside: array(observed).optional() }));
export const task: z.ZodType<Task> = z.discriminatedUnion('for', [
  object({
    ...about,
    for: literal('agent'),
    step: agentStepSchema,
    scope,
    deps: array(stepResult),
    outline: array(stepOutlineSchema.omit({ deps: true })),
    mayFlag: boolean(),
    protect: ids.optional(),
    earlier: runErrorSchema.optional(),
  }),
  object({
    ...about,
    for: literal('planner'),
    budget: byId(jsonSchema),
    maxSteps: int().optional(),
    accept: ids,
    steps: observations,
    triggers: array(trigger),
    guidance: ids,
    rationale: string().nullish(),
  }),
  object({ ...about, for: literal('watcher'), steps: observations, fresh: ids }),
  object({
    ...about,
    for: literal('answer'),
    steps: observations,
    rationale: string().nullish(),
    changed: ids.optional(),
  }),
]);

const useResult = union([object({ output: outputSchema }), object({ error: runErrorSchema })]).and(
  object({ edited: jsonSchema.optional() }),
);
export const laterInput = union([
  object({ of: literal('results'), results: array(useResult.and(object({ id: string() }))) }),
  object({ of: literal('failed_check'), error: runErrorSchema }),
  object({ of: z.enum(['answer', 'plan_comment', 'steering']), text: string() }),
]);

export const conversation = object({
  id: string(),
  for: z.enum(['agent', 'planner', 'watcher', 'answer']),
  position: string(),
  calls: int(),
  open: int(),
  head: string().nullable(),
  pending: array(union([object({ of: literal('task'), task }), laterInput])),
  tier: z.enum(TIERS),
  model: string().optional(),
  phase: z.enum(['plan', 'handoff', 'execute', 'escalated']).optional(),
  turnsLeft: int(),
  failedChecks: int(),
  overflowed: z.enum(['refused', 'summarised']).optional(),
  refusedBy: ids.optional(),
  uses: array(toolUse.extend({ result: useResult.optional() })),
  answer: outputSchema.optional(),
  copy: stepCopy.optional(),
  conflicts: int().optional(),
  outside: flag,
  background: flag,
  agent: string().optional(),
  startApproved: ids.optional(),
  question: string().optional(),
}) satisfies z.ZodType<Conversation>;
