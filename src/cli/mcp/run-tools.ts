// The tools that start, await, steer and cancel a run. They say `origin: model`, and the service does the rest.
// None decides a gate, sends an event, retries, forks, restores or applies.
import { z } from 'zod';
import { newRunId } from '../../api/runs/id.js';
import { type BelayClient, BelayError } from '../../client/client.js';
import { runIdSchema, startRequestSchema, steerRequestSchema } from '../../core/api/requests.js';
import type { RunEvent } from '../../core/view/events.js';
import type { RunView } from '../../core/view/schema.js';
import { withTimeout } from '../../platform/waiting.js';
import { workspacesOf } from '../choose-workspace.js';
import { openGates } from '../describe-gate.js';
import { guardRun, guardStart } from '../secrets/guard.js';
import { planSchema } from './plan-tools.js';
import { reportRun } from './report.js';
import { problemList, tool, type ToolCall } from './tool.js';

/** Agents commonly give a tool 60 seconds. */
const WAIT_SECONDS = { start: 10, usual: 30, most: 45 };

/** Without the pattern of `runIdSchema`, which not every provider can read. The service checks the rest. */
export const runSchema = z.string().min(1).max(200).describe("The run's id.");

function waitSchema(usual: number): z.ZodOptional<z.ZodNumber> {
  const help = `How long to wait for its end or a gate. Default ${usual}; more than ${WAIT_SECONDS.most} counts as that.`;
  return z.number().nonnegative().optional().describe(help);
}

const { strategy, review, protect, tools } = startRequestSchema.shape;

const startSchema = z.strictObject({
  goal: z
    .string()
    .trim()
    .min(1)
    .optional()
    .describe("What to achieve. Belay's own models plan it and do it."),
  plan: planSchema.optional(),
  flow: z.string().min(1).optional().describe('A name from list_flows.'),
  inputs: z.looseObject({}).optional().describe("The flow's inputs."),
  id: runSchema
    .optional()
    .describe(
      'A new id of your choice. With it, a repeat of this call gives the same run and starts nothing.',
    ),
  context: z
    .string()
    .optional()
    .describe("What you know that the run's models need. They see nothing else of yours."),
  accept: z
    .array(z.string().min(1))
    .optional()
    .describe('Shell commands that must exit 0 for the run to complete.'),
  isolate: z
    .boolean()
    .optional()
    .describe(
      'Work in a private copy, whose changes the user reviews at a gate. Use it if you will edit files meanwhile.',
    ),
  protect,
  review,
  tools,
  strategy: strategy.describe(
    'For a goal: plan first (default), or one agent that begins capable (handoff) or stays so (direct).',
  ),
  follows: runSchema
    .optional()
    .describe('For a goal: an ended run, whose findings and files this one takes up.'),
  budgetUsd: z
    .number()
    .nonnegative()
    .max(1e6)
    .optional()
    .describe("Lowers the user's limit on what model calls may cost."),
  workspace: z
    .string()
    .min(1)
    .optional()
    .describe("One of the config's workspaces. Default: the one you were started in."),
  waitSeconds: waitSchema(WAIT_SECONDS.start),
});

export const RUN_TOOLS = [
  tool({
    name: 'start_run',
    description:
      'Starts a durable run from exactly one of "goal", "plan" and "flow", waits briefly, and says where it stands.',
    input: startSchema,
    readOnly: false,
    run: startRun,
  }),
  tool({
    name: 'wait_for_run',
    description:
      'Waits until a run ends or needs the user at a gate, or the time is up. Then it says where the run stands.',
    input: z.strictObject({
      run: runSchema,
      waitSeconds: waitSchema(WAIT_SECONDS.usual),
      pastGates: z
        .boolean()
        .optional()
        .describe('Go on waiting at the gates that are open now: the user knows of them.'),
    }),
    readOnly: true,
    async run({ run: id, waitSeconds = WAIT_SECONDS.usual, pastGates }, call) {
      const client = await call.client();
      const run = await awaitRun(client, await client.get(id), { waitSeconds, pastGates }, call);
      return reportRun(call.context, client, run);
    },
  }),
  tool({
    name: 'steer_run',
    description:
      'Tells the planner of a goal, or else the agents at work, something new. Only for a run that start_run started, while no gate is open.',
    input: z.strictObject({ run: runSchema, message: steerRequestSchema.shape.message }),
    readOnly: false,
    async run({ run, message }, { context, client }) {
      const service = await client();
      const { applied } = await guardRun(context, run, 'continue', () =>
        service.steer(run, { message, origin: 'model' }),
      );
      const state = applied ? 'has the message' : 'gets the message once a worker takes it up';
      return `Run ${run} ${state}. Steps that are running go on. Call wait_for_run to see what comes of it.`;
    },
  }),
  tool({
    name: 'cancel_run',
    description:
      'Stops a run, ends its commands and runs the "undo" of its steps. Its changes to files stay.',
    input: z.strictObject({ run: runSchema }),
    readOnly: false,
    async run({ run: id }, { context, client }) {
      const service = await client();
      const run = await guardRun(context, id, 'stop', () => service.cancel(id));
      const what =
        run.endedAt === null
          ? 'The run is stopping.\n\n'
          : run.status === 'cancelled'
            ? ''
            : 'It had already ended.\n\n';
      return what + (await reportRun(context, service, run));
    },
  }),
];

async function startRun(
  {
    id = newRunId(),
    budgetUsd: usd,
    waitSeconds = WAIT_SECONDS.start,
    ...given
  }: z.output<typeof startSchema>,
  call: ToolCall,
): Promise<string> {
  const { context } = call;
  const [fault] = runIdSchema.safeParse(id).error?.issues ?? [];
  if (fault) throw new Error(`Nothing was started: ${fault.message}.`);
  const client = await call.client();
  const request = startRequestSchema.parse({
    ...given,
    id,
    origin: 'model',
    budget: usd === undefined ? undefined : { usd },
    workspace:
      given.workspace ?? (given.follows === undefined ? (await workspacesOf(context)).here : undefined),
  });
  const started = await guardStart(context, request, () => client.start(request)).catch((error: unknown) => {
    if (!(error instanceof BelayError) || (error.status !== 0 && error.status < 500)) throw error;
    throw new Error(
      `${error.message} The run may have started: call again with "id": ${JSON.stringify(id)}.`,
    );
  });
  // An error from here on would pass for a start that failed.
  const run = await awaitRun(client, started, { waitSeconds }, call).catch(() => started);
  const warnings = problemList('\nIt runs, but these are surely not what was meant:', started.warnings ?? []);
  return [await reportRun(context, client, run), ...warnings].join('\n');
}

async function awaitRun(
  client: BelayClient,
  run: RunView,
  { waitSeconds, pastGates }: { waitSeconds: number; pastGates?: boolean },
  { signal, startMs, progress }: ToolCall,
): Promise<RunView> {
  const leftMs = startMs + Math.min(waitSeconds, WAIT_SECONDS.most) * 1000 - Date.now();
  if (leftMs <= 0 || run.endedAt !== null || (openGates(run).length > 0 && !pastGates)) return run;
  await withTimeout(leftMs, [signal], async (limit) => {
    for await (const event of client.events(run.id, { after: run.seq, signal: limit })) {
      if (event.type === 'gate.opened') return;
      const message = progressText(event);
      if (message !== undefined) progress(message);
    }
  });
  return client.get(run.id, { signal });
}

function progressText(event: RunEvent): string | undefined {
  if (event.type === 'phase.changed') return event.phase;
  if (event.type === 'step.started') return `${event.step}: started`;
  if (event.type === 'step.completed') return `${event.step}: completed`;
  return event.type === 'step.failed' ? `${event.step}: failed` : undefined;
}
