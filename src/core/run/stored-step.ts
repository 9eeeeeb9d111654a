// What the store holds of the types in step-state.ts. See stored.ts.
import { z } from 'zod';
import type { Links } from '../plan/checked.js';
import { bashStepSchema, effectSchema, jsonSchema, stepSchema } from '../plan/schema.js';
import { SETTINGS } from '../plan/settings.js';
import { outputSchema, runErrorSchema } from '../view/schema.js';
import type { ToolCall } from './call.js';
import type { StepNode, StepState, Undo } from './step-state.js';

const { array, boolean, int, literal, object, record, string, union } = z;
export const ids = array(string());
export const flag = literal(true).optional();
const epoch = int().optional();

export const links: z.ZodType<Links> = object({
  needs: ids,
  after: ids,
  reads: ids,
  unneeded: ids.optional(),
  listOnly: ids.optional(),
  checksOwnOutput: flag,
  outer: ids.optional(),
  inner: z.lazy(() => planLinks).optional(),
});
export const planLinks = object({ links: array(links), finally: array(links).optional(), reads: ids });
export const trust = z.enum(['person', 'model']);
const endStatus = z.enum(['completed', 'failed', 'skipped', 'cancelled']);
export const status = z.enum([...endStatus.options, 'pending', 'running']);
export const stepResult = object({
  id: string(),
  status: endStatus,
  output: outputSchema.nullable(),
  error: runErrorSchema.nullable(),
  own: flag,
});
export const scope = object({
  inputs: outputSchema,
  item: outputSchema.optional(),
  named: record(string(), outputSchema).optional(),
  steps: array(stepResult),
  inputsFrom: record(string(), ids.nullable()).optional(),
  joinsAny: flag,
  lossy: flag,
});

export const stepCopy = object({ name: string(), like: string().optional(), protect: ids.optional() });

const toolCall = object({
  kind: literal('tool'),
  position: string(),
  resumes: string().optional(),
  step: string().nullable(),
  role: z.enum(['work', 'check', 'undo', 'agent']),
  folder: string(),
  session: string().optional(),
  action: union([
    // A command that a person put in at a gate need not be one that a plan could hold.
    object({
      ...bashStepSchema.pick({
        type: true,
        stdin: true,
        env: true,
        secrets: true,
        cwd: true,
        network: true,
        sandbox: true,
      }).shape,
      command: string(),
      timeout: z.number().optional(),
      background: z.boolean().optional(),
    }),
    object({
      type: literal('tool'),
      tool: string(),
      args: record(string(), jsonSchema),
      secrets: ids.optional(),
    }),
    object({ type: literal('use'), tool: string(), args: outputSchema }),
  ]),
  scope,
  author: trust,
  timeoutMs: z.number(),
  effect: effectSchema.optional(),
  probe: string().optional(),
  probeOutput: boolean().optional(),
  undoes: string().optional(),
  approved: ids.optional(),
  checks: ids.optional(),
}) satisfies z.ZodType<ToolCall>;
const undoCall = toolCall.omit({ position: true, step: true });

export const undo: z.ZodType<Undo> = object({
  id: int(),
  step: string(),
  node: string(),
  call: undoCall,
  unhooked: ids.optional(),
  loop: int().optional(),
  triedIn: epoch,
  resumes: string().optional(),
  failed: flag,
  error: runErrorSchema.optional(),
});

const missing = z.enum(['restored', 'forked', 'cleaned', 'undone']).optional();
const cause = object({ step: string(), epoch: int() }).optional();

export const node: z.ZodType<StepNode> = object({
  def: stepSchema,
  links,
  author: trust,
  blockers: int(),
  dependants: ids,
  watchers: ids,
  released: boolean(),
  spoiled: string().optional(),
  unvetted: flag,
  cutOffFrom: string().optional(),
  definedIn: epoch,
  restsOn: object({ ran: cause, listed: cause, undone: cause, rewired: cause }).optional(),
  approvedIn: epoch,
  feedsWork: flag,
});

export const step = object({
  id: string(),
  node: string(),
  status,
  stage: z.enum(['prepare', 'work', 'check', 'gather', 'until', 'wait', 'repeat', 'retry']),
  try: int(),
  failures: int(),
  checksPassed: int(),
  checksApproved: ids.optional(),
  gatesOpened: int(),
  slot: z.enum(['queued', 'holding']).optional(),
  held: ids.optional(),
  item: outputSchema.optional(),
  items: object({ count: int(), open: int() }).optional(),
  groups: object({ count: int(), former: ids }).optional(),
  failing: runErrorSchema.optional(),
  window: object({ end: int(), open: int() }).optional(),
  beyondWindow: flag,
  loop: object({
    id: int(),
    round: int(),
    previous: outputSchema.optional(),
    spent: int().optional(),
    effects: int(),
    outside: flag,
    actions: ids.optional(),
    undosBefore: int(),
    doneIn: epoch,
    keptIn: epoch,
    allowedIn: epoch,
    missing,
  }).optional(),
  event: object({ name: string(), data: jsonSchema }).optional(),
  settings: z.partialRecord(z.enum(SETTINGS), string()).optional(),
  reason: string().optional(),
  former: ids.optional(),
  aside: flag,
  work: object({
    output: outputSchema,
    entry: string().optional(),
    effect: effectSchema.optional(),
    doneIn: epoch,
    keptIn: epoch,
    undo: int().optional(),
    redefined: flag,
    action: string().optional(),
    unforeseen: flag,
    allowedIn: epoch,
    missing,
    inherited: flag,
    stale: flag,
    checksOnly: flag,
  }).optional(),
  interrupted: object({
    call: toolCall,
    undo: undoCall.optional(),
    madeIn: epoch,
    redefined: flag,
    action: string().optional(),
    missing,
    bygone: flag,
  }).optional(),
  resumes: string().optional(),
  error: runErrorSchema.optional(),
  outside: flag,
  failedTry: object({ copy: string().optional(), error: runErrorSchema }).optional(),
  undone: flag,
  lastOutput: outputSchema.optional(),
  startedOn: array(stepResult).optional(),
  incidental: flag,
  addedIn: epoch,
  ranIn: epoch,
  undoneIn: epoch,
  changedIn: epoch,
  restoredIn: epoch,
  overtaken: cause,
  repeatedIn: epoch,
}) satisfies z.ZodType<StepState>;
