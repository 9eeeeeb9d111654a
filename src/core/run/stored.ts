// What the store holds of the types in state.ts and agent/conversation.ts. Those stay plain types, since workflows
// cannot load zod. The compiler holds each schema to its type, and the simulation checks real states against them.
import { z } from 'zod';
import {
  agentStepSchema,
  applyModeSchema,
  concurrencySchema,
  jsonSchema,
  planSchema,
  stepSchema,
} from '../plan/schema.js';
import { TIERS } from '../routing.js';
import { queuedSchema } from '../view/concurrency.js';
import { runEventSchema } from '../view/events.js';
import {
  outputSchema,
  phaseSchema,
  planViewSchema,
  runErrorSchema,
  runHeadSchema,
  stepOutlineSchema,
  stopReasonSchema,
} from '../view/schema.js';
import type { Conversation, Replied, Task, Trigger, Unanswered } from './agent/conversation.js';
import { STATE_VERSION } from './call.js';
import type { RunState } from './state.js';
import {
  flag,
  ids,
  links,
  node,
  scope,
  status,
  step,
  stepCopy,
  stepResult,
  trust,
  undo,
} from './stored-step.js';
import type { StateV1 } from './v1/migrate.js';
import { WEBHOOK_EVENTS } from './webhook-batch.js';

const { array, boolean, int, literal, object, record, string, union } = z;
const byId = <T extends z.ZodType>(value: T): z.ZodRecord<z.ZodString, T> => record(string(), value);
const none = z.strictObject({});

const checkedPlan = object({ plan: planSchema, links: array(links), reads: ids });
const spend = object({ microUsd: z.number(), tokens: z.number(), modelCalls: int() });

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
      object({ to: literal('go_on') }),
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
  }),
]);

const trigger: z.ZodType<Trigger> = union([
  object({ why: z.enum(['step_failed', 'check_failed']), error: runErrorSchema }),
  object({ why: z.enum(['steered', 'changed']), message: string() }),
  object({ why: literal('step_ended'), step: string() }),
]);

const about = { goal: string().nullable(), context: string().nullable() };
const observations = array(stepResult.extend({ status, def: stepSchema }));
const task: z.ZodType<Task> = z.discriminatedUnion('for', [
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
const laterInput = union([
  object({ of: literal('results'), results: array(useResult.and(object({ id: string() }))) }),
  object({ of: literal('failed_check'), error: runErrorSchema }),
  object({ of: z.enum(['answer', 'plan_comment', 'steering']), text: string() }),
]);

const conversation = object({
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
  question: string().optional(),
}) satisfies z.ZodType<Conversation>;

const counts = object({
  steps: int(),
  ended: int(),
  started: int(),
  calls: int(),
  gates: int(),
  tries: int(),
});
const ending = { stopReason: stopReasonSchema, error: runErrorSchema };

/** A run that has ended has no call and no gate. */
const endedState = object({
  version: literal(STATE_VERSION),
  spec: runHeadSchema.extend({
    inputs: outputSchema,
    context: string().nullable(),
    accept: ids,
    tools: ids.nullable(),
    grant: string(),
    review: boolean(),
    replan: z.enum(['never', 'on_failure', 'on_change', 'every_step']),
    planOnly: boolean(),
    usdIsSet: boolean(),
    movedFrom: string().optional(),
    concurrency: concurrencySchema.required().optional(),
    files: object({
      snapshots: boolean().optional(),
      isolate: object({ apply: applyModeSchema, protect: ids.optional() }).optional(),
      from: object({ run: string(), snapshot: string() }).optional(),
    }).optional(),
    webhooks: array(object({ key: string(), events: array(z.enum(WEBHOOK_EVENTS)) })).optional(),
  }),
  nowMs: z.number(),
  startedAt: string(),
  phase: phaseSchema,
  plan: planViewSchema
    .extend({
      ...planSchema.pick({ output: true, accept: true }).shape,
      reads: ids,
      order: ids,
      answer: outputSchema.optional(),
      fanOuts: int(),
      maxParallel: int(),
      trust,
    })
    .nullable(),
  proposal: object({
    kind: literal('planned'),
    plan: checkedPlan,
    author: planViewSchema.shape.author,
  }).nullable(),
  sentBack: planSchema.optional(),
  epoch: int(),
  nodes: byId(node),
  steps: byId(step),
  counts: counts.extend({ undos: int() }),
  due: object({ now: ids, slot: ids, writeLock: ids }),
  writeLock: string().nullable(),
  slotsTaken: int(),
  calls: none,
  queue: ids,
  flying: int(),
  sleepers: array(object({ call: string(), atMs: z.number() })),
  conversations: byId(conversation),
  countedPositions: literal(true).optional(),
  unsettledUses: byId(string()),
  unsettledWork: array(object({ work: string(), position: string() })).optional(),
  passedModels: ids,
  quotas: byId(object({ sinceMs: z.number().nullable(), untilMs: z.number(), message: string() })).optional(),
  ledger: object({ spent: spend, reserved: spend, waiting: ids, priced: boolean().optional() }),
  replanning: object({
    triggers: array(trigger),
    round: object({ triggers: array(trigger), frozen: ids }).nullable(),
    count: int(),
    failedPlans: ids,
    guidance: ids,
    unwatched: ids,
    onHold: ids,
  }),
  cancels: ids,
  gates: none,
  openGates: int(),
  endedGates: byId(z.enum(['approved', 'rejected', 'expired', 'closed'])),
  remembered: object({ calls: ids, hosts: ids }).optional(),
  expiries: array(object({ gate: string(), atMs: z.number() })),
  budgetGate: string().nullable(),
  overBudget: ids,
  undos: array(undo),
  replaced: ids.optional(),
  files: object({
    status: z.enum(['opening', 'awaited', 'open', 'failed']),
    touched: ids,
    warnings: ids,
  }).optional(),
  checksPassed: int(),
  concurrency: union([literal('held'), queuedSchema]).optional(),
  clock: object({ usedMs: z.number(), sinceMs: z.number().nullable(), waiting: literal(true).optional() }),
  halt: object({ ...ending, abort: boolean(), by: string().nullish() }).nullable(),
  closing: boolean(),
  result: object({ ...ending, error: runErrorSchema.nullable(), output: outputSchema.nullable() }).nullable(),
  seq: int(),
  published: int(),
  outbox: array(runEventSchema),
}) satisfies z.ZodType<RunState>;

const endedStateV1 = endedState
  .omit({ conversations: true, writeLock: true, epoch: true, undos: true })
  .extend({
    counts,
    steps: byId(
      step.extend({ unsettled: string().optional(), unsettledUndo: string().optional(), undoable: flag }),
    ),
    undoStack: ids,
    undoFailures: ids,
    version: literal(1),
    due: object({ now: ids, slot: ids, turn: ids }),
    turn: string().nullable(),
    talks: byId(
      conversation
        .omit({ pending: true })
        .extend({ news: array(union([object({ of: literal('brief'), brief: task }), laterInput])) }),
    ),
  }) satisfies z.ZodType<StateV1>;

/** The last state of a run, as its archive holds it for a retry. */
export const endedStateSchema: z.ZodType<RunState | StateV1> = z.discriminatedUnion('version', [
  endedState,
  endedStateV1,
]);
