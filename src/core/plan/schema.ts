import { z } from 'zod';
import { A_DURATION, DURATION_PATTERN, parseDuration } from '../duration.js';
import { normalHost } from '../hosts.js';
import type { Json } from '../json.js';
import { LIMITS } from '../limits.js';

export const jsonSchema: z.ZodType<Json> = z.json();

export const hostsSchema = z
  .array(
    z
      .string()
      .refine(
        (text) => normalHost(text) !== undefined,
        'expected a host such as example.org, *.example.org, 127.0.0.1:8080 or [::1]:8080',
      ),
  )
  .max(100);

export const networkSchema = z.union(
  [z.boolean(), hostsSchema],
  'expected true, false or a list of hosts as text',
);

const IN_RANGE = 'expected a duration between 1ms and 3650d';

export const durationSchema = z
  .string()
  .regex(DURATION_PATTERN, { message: A_DURATION, abort: true })
  .refine((text) => parseDuration(text) !== undefined, IN_RANGE);

/** A step's durations may hold references, and are then checked once those are filled in. */
const stepDuration = z
  .string()
  .regex(new RegExp(`${DURATION_PATTERN.source}|\\{\\{`), { message: A_DURATION, abort: true })
  .refine((text) => text.includes('{{') || parseDuration(text) !== undefined, IN_RANGE);

export const effectSchema = z.enum(['read', 'idempotent', 'once']);

export const budgetSchema = z.strictObject({
  usd: z.number().nonnegative().max(1e6).optional().describe('Dollars for model calls.'),
  tokens: z.int().nonnegative().optional().describe('Input and output tokens together.'),
  modelCalls: z.int().nonnegative().optional(),
  maxSteps: z.int().positive().optional().describe('Steps as the plan defines them, before fan-out.'),
  maxReplans: z.int().nonnegative().optional(),
  duration: durationSchema
    .optional()
    .describe('Working time; time spent only waiting at gates or for a quota is free.'),
  onExhausted: z.enum(['ask', 'stop']).optional().describe('Open a budget gate (default), or end the run.'),
  onUnavailable: z
    .enum(['wait', 'stop'])
    .optional()
    .describe('When a whole tier is rate-limited or out of quota: wait for it, or end the run (default).'),
});

const command = z.string().min(1);
export const applyModeSchema = z
  .enum(['ask', 'auto', 'never'])
  .describe(
    "What becomes of an isolated run's changes: a gate (default), merged unasked, or left in the copy.",
  );
/** What a flow and a request can both say of a run's files. */
export const fileSettingsShape = {
  snapshots: z
    .boolean()
    .optional()
    .describe('Records what calls do to files. Default: if a model can write.'),
  isolate: z.boolean().optional().describe('Runs in a private copy of the workspace.'),
  apply: applyModeSchema.optional(),
};
export const protectSchema = z
  .array(z.string().min(1).max(1000))
  .max(100)
  .describe(
    'Globs of files that may not be changed, added or deleted; `!` makes an exception. Implies `isolate`.',
  );
const modelChoice = z.union([
  z.enum(['efficient', 'capable', 'handoff']),
  z.string().regex(/^[^/\s]+\/\S+$/, 'expected efficient, capable, handoff or PROVIDER/MODEL'),
]);
const variableName = z
  .string()
  .regex(/^[A-Za-z_][A-Za-z0-9_]*$/, 'expected the name of an environment variable');

const envSchema = z.record(variableName, z.string());

export const inputSchema = z.strictObject({
  type: z.enum(['string', 'number', 'integer', 'boolean', 'array', 'object']),
  description: z.string().optional(),
  default: jsonSchema.optional(),
  enum: z.array(jsonSchema).min(1).max(1000).optional().describe('The texts or numbers to choose from.'),
  minimum: z.number().optional(),
  maximum: z.number().optional(),
  pattern: z.string().min(1).max(1000).optional().describe('RE2 syntax. Anchor it with ^ and $.'),
});

export const linesSchema = z.strictObject({ lines: z.string() });
export const forEachSchema = z.union(
  [z.array(jsonSchema), z.string(), linesSchema],
  'expected a list, a reference to one, or {lines: "{{ID}}"}',
);

const common = {
  id: z
    .string()
    .max(200)
    .regex(/^[A-Za-z0-9_-]+$/, 'an id is made of letters, digits, _ and -'),
  description: z.string().optional(),
  deps: z.array(z.string()).optional().describe('Steps that must complete first. A reference adds one.'),
  required: z.boolean().optional().describe('False: a failure only skips the dependants. Default true.'),
  accept: z.array(command).optional().describe('Shell checks run after the step; each must exit 0.'),
  when: z.string().min(1).optional().describe('A CEL condition over inputs, item and steps.ID.'),
  forEach: forEachSchema
    .optional()
    .describe('A list, or a reference to one: the step runs once for each {{item}}.'),
  maxParallel: z.int().positive().optional().describe('With forEach: how many items are under way at once.'),
  failFast: z.boolean().optional().describe('With forEach: once an item fails, nothing more of it starts.'),
  join: z
    .enum(['all', 'any'])
    .optional()
    .describe('any: it runs if one dependency completed and none failed.'),
  until: z.string().min(1).optional().describe('A CEL condition. The step is repeated until it holds.'),
  maxIterations: z.int().min(1).max(LIMITS.rounds).optional().describe('With until. Default 10.'),
  every: stepDuration.optional().describe('With until: the pause between two rounds.'),
  env: envSchema.optional().describe('Variables for its command, its checks and its undo.'),
  timeout: stepDuration.optional().describe('Default 10m for a command, 7d for an approval or an event.'),
  backoff: stepDuration
    .optional()
    .describe('The wait before the first retry. It doubles for each further one.'),
  retries: z.int().min(0).max(100).optional().describe('How often a failed step is repeated. Default 0.'),
  effect: effectSchema.optional().describe('Whether an interrupted call may simply run again.'),
  probe: command.optional().describe('Tells whether an interrupted effect happened: exit 0 yes, 1 no.'),
  probeOutput: z
    .boolean()
    .optional()
    .describe("When the probe says yes, what it printed is the step's output."),
  undo: command.optional().describe('Reverses the effect when the run fails or is cancelled.'),
};

export const bashStepSchema = z.strictObject({
  ...common,
  type: z.literal('bash'),
  command,
  stdin: z.string().optional(),
  secrets: z.array(variableName).optional().describe("Variables passed on from the worker's environment."),
  cwd: z.string().min(1).optional().describe('Relative to the workspace.'),
  network: networkSchema
    .optional()
    .describe('The hosts that a sandboxed command may reach, or true for the whole network.'),
  sandbox: z.boolean().optional().describe('False runs the command outside the sandbox.'),
});

const toolStep = z.strictObject({
  ...common,
  type: z.literal('tool'),
  tool: z.string().min(1),
  args: z.record(z.string(), jsonSchema).optional(),
  secrets: z.array(variableName).optional().describe("The worker's variables for ${NAME} in http headers."),
});

export const agentStepSchema = z.strictObject({
  ...common,
  type: z.literal('agent'),
  prompt: z.string().min(1),
  model: modelChoice.optional().describe('A tier, handoff, or a configured model. Default efficient.'),
  agent: z.string().min(1).optional().describe('An outside agent that does the work, such as opencode.'),
  system: z.string().min(1).optional().describe('Added to its system prompt, as written.'),
  readonly: z.boolean().optional().describe('Refuses every call that could change something.'),
  tools: z.array(z.string()).optional().describe("The tools it may use. Default: all of the run's."),
  maxTurns: z.int().positive().max(10_000).optional().describe('Default 50.'),
  outputSchema: z.record(z.string(), jsonSchema).optional().describe('A JSON Schema for the output.'),
  isolate: z
    .boolean()
    .optional()
    .describe("It works in a copy of its own, which is merged into the run's files when its checks pass."),
  attempts: z
    .array(modelChoice)
    .min(1)
    .max(20)
    .optional()
    .describe('The models of fresh tries, each from clean files, until the checks pass. Implies `isolate`.'),
  protect: protectSchema.optional(),
});

const approvalStep = z.strictObject({
  ...common,
  type: z.literal('approval'),
  message: z.string().optional(),
  approvers: z.array(z.string().min(1)).min(1).optional().describe('Names of the tokens that may decide.'),
  quorum: z.int().min(1).max(100).optional().describe('How many different people must approve. Default 1.'),
  selfApproval: z.boolean().optional().describe('False: whoever started the run cannot approve.'),
  fields: z.record(z.string(), inputSchema).optional().describe('Answers to give, declared like inputs.'),
});

const mergeStep = z.strictObject({ ...common, type: z.literal('merge') });

const valueStep = z.strictObject({
  ...common,
  type: z.literal('value'),
  expr: z.string().min(1).describe('A CEL expression, whose value is the output.'),
});

const waitStep = z.strictObject({
  ...common,
  type: z.literal('wait'),
  duration: stepDuration.optional(),
  time: z.string().min(1).optional().describe('ISO 8601 with a zone, such as 2027-01-31T09:00:00+01:00.'),
  event: z.string().min(1).optional().describe('The name of an event that is sent to the run.'),
});

const groupFields = z.strictObject({
  ...common,
  type: z.literal('group'),
  output: jsonSchema.optional().describe("Default: the last inner step's output."),
});

const flowFields = z.strictObject({
  ...common,
  type: z.literal('flow'),
  flow: z.string().min(1).optional().describe("A registered flow's name."),
  file: z.string().min(1).optional().describe('A flow file, relative to this one.'),
  inputs: z.record(z.string(), jsonSchema).optional(),
});

// These two hold steps, so their types cannot be inferred.
export type GroupStep = z.infer<typeof groupFields> & { steps: Step[] };
export type FlowStep = z.infer<typeof flowFields> & { definition?: Plan };
const stepsSchema: z.ZodType<Step[]> = z.lazy(() => z.array(stepSchema));
const calledSchema: z.ZodType<Plan> = z.lazy(() => planSchema.extend({ steps: stepsSchema }));

export const stepSchema = z.discriminatedUnion('type', [
  bashStepSchema,
  toolStep,
  agentStepSchema,
  approvalStep,
  mergeStep,
  valueStep,
  waitStep,
  groupFields.extend({ steps: stepsSchema }),
  flowFields.extend({
    definition: calledSchema.optional().describe('The called flow itself. Belay fills this in.'),
  }),
]);

export const concurrencySchema = z.strictObject({
  key: z.string().min(1).describe('Runs with the same key take turns. It may refer to inputs.'),
  limit: z.int().positive().max(1000).optional().describe('How many may run at once. Default 1.'),
  policy: z
    .enum(['queue', 'skip', 'cancel_previous'])
    .optional()
    .describe('What a run does when the key is taken. Default queue.'),
});

const planFields = z.strictObject({
  name: z.string().min(1).max(200).optional(),
  description: z.string().optional(),
  rationale: z.string().optional(),
  origin: z.literal('model').optional().describe("Marks a model's plan, whose calls are trusted less."),
  inputs: z.record(z.string(), inputSchema).optional(),
  env: envSchema.optional().describe('Variables for every command. They may refer to inputs and to run.'),
  output: jsonSchema.optional().describe("The run's result. Default: the last step's output."),
  accept: z.array(command).optional().describe('Shell checks that must pass before the run is completed.'),
  budget: budgetSchema.optional(),
  maxParallel: z.int().positive().optional().describe('Default 8.'),
  concurrency: concurrencySchema.optional(),
  ...fileSettingsShape,
});

export const planSchema = planFields.extend({
  steps: z.array(stepSchema).min(1),
  finally: z.array(stepSchema).optional().describe('Steps that run last, however the run ended.'),
});

/** One thing wrong with a plan, a request or a config. `path` reads like `steps[2].deps[0]`. */
export const problemSchema = z.object({
  code: z.string(),
  path: z.string(),
  message: z.string(),
  file: z.string().optional().describe('A called flow, if the problem is in one.'),
  line: z.int().optional(),
  column: z.int().optional(),
});

export type ApplyMode = z.infer<typeof applyModeSchema>;
export type Effect = z.infer<typeof effectSchema>;
export type Budget = z.infer<typeof budgetSchema>;
export type Concurrency = Required<z.infer<typeof concurrencySchema>>;
export type Step =
  | z.infer<typeof bashStepSchema | typeof toolStep | typeof agentStepSchema | typeof approvalStep>
  | z.infer<typeof mergeStep | typeof valueStep | typeof waitStep>
  | GroupStep
  | FlowStep;
export type BashStep = z.infer<typeof bashStepSchema>;
export type AgentStep = z.infer<typeof agentStepSchema>;
export type Input = z.infer<typeof inputSchema>;
export type Plan = z.infer<typeof planFields> & { steps: Step[]; finally?: Step[] };
export type Problem = z.infer<typeof problemSchema>;
