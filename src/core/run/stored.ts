// What the store holds of the types in state.ts. Those stay plain types, since workflows cannot load zod.
// The compiler holds each schema to its type, and the simulation checks real states against them.
import { z } from 'zod';
import { applyModeSchema, concurrencySchema, jsonSchema, planSchema, stepSchema } from '../plan/schema.js';
import { queuedSchema } from '../view/concurrency.js';
import { runEventSchema } from '../view/events.js';
import {
  outputSchema,
  phaseSchema,
  planViewSchema,
  runErrorSchema,
  runHeadSchema,
  stopReasonSchema,
} from '../view/schema.js';
import { STATE_VERSION } from './call.js';
import type { RunState } from './state.js';
import { byId, checkedPlan, conversation, laterInput, task, trigger } from './stored-conversation.js';
import { flag, ids, links, node, step, trust, undo } from './stored-step.js';
import type { StateV1 } from './v1/migrate.js';
import { WEBHOOK_EVENTS } from './webhook-batch.js';

const { array, boolean, int, literal, object, string, union } = z;
const none = z.strictObject({});
const spend = object({ microUsd: z.number(), tokens: z.number(), modelCalls: int() });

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
    namesRun: flag,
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
      ...planSchema.pick({ output: true, accept: true, env: true }).shape,
      finally: object({ steps: array(stepSchema), links: array(links) }).optional(),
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
  counts: counts.extend({ undos: int(), loops: int().optional() }),
  due: object({ now: ids, slot: ids, writeLock: ids }),
  writeLock: string().nullable(),
  slotsTaken: int(),
  calls: none,
  queue: ids,
  flying: int(),
  sleepers: array(object({ call: string(), atMs: z.number() })),
  timers: z.tuple([]).optional(),
  mailbox: object({
    kept: array(object({ name: string(), data: jsonSchema, chars: int() })),
    ids,
  }).optional(),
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
