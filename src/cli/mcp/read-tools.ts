// The tools with which an agent reads runs.
import { z } from 'zod';
import { type RunSummary, runStatusSchema } from '../../core/view/schema.js';
import { money } from '../describe-cost.js';
import { oneLine, roughly, valueText } from '../text.js';
import { messageText } from '../transcript.js';
import { offsetSchema, readPage } from './page.js';
import { reportRun } from './report.js';
import { runSchema } from './run-tools.js';
import { tool } from './tool.js';

const RUNS_LISTED = 20;

const stepSchema = z
  .string()
  .min(1)
  .describe("A step's id as run_status shows it, such as build or roll[1]/push.");

export const READ_TOOLS = [
  tool({
    name: 'list_runs',
    description: 'Lists runs: the live ones first, then those that ended last.',
    input: z.strictObject({
      status: runStatusSchema.optional().describe('A run that is waiting needs the user at a gate.'),
      search: z.string().min(1).optional().describe("A part of a run's id, goal or flow."),
      cursor: z.string().min(1).optional().describe('From the page before.'),
    }),
    readOnly: true,
    async run({ status, search, cursor }, { client }) {
      const { items, next } = await (await client()).list({ status, q: search, cursor, limit: RUNS_LISTED });
      const more = next === null ? [] : [`For more, call again with "cursor": ${JSON.stringify(next)}.`];
      return [...items.map(runLine), ...more].join('\n') || 'No run was found.';
    },
  }),
  tool({
    name: 'run_status',
    description:
      'Says at once where a run stands: its steps, changed files and open gates, and its output or why it stopped.',
    input: z.strictObject({ run: runSchema }),
    readOnly: true,
    async run({ run }, { context, client }) {
      const service = await client();
      return reportRun(context, service, await service.get(run));
    },
  }),
  tool({
    name: 'read_output',
    description: 'The whole output of a completed run, or of one completed step.',
    input: z.strictObject({ run: runSchema, step: stepSchema.optional(), offset: offsetSchema }),
    readOnly: true,
    async run({ run, step, offset = 0 }, { client }) {
      const output = await (await client()).output(run, step);
      return (await readPage([valueText(output)], offset)) || 'The output is empty.';
    },
  }),
  tool({
    name: 'read_logs',
    description:
      "What a step's commands have printed so far, or the conversation of an agent step or of @planner. Without an offset, it gives the end.",
    input: z.strictObject({ run: runSchema, step: stepSchema, offset: offsetSchema }),
    readOnly: true,
    async run({ run, step, offset }, { client, signal }) {
      const service = await client();
      const { steps } = await service.get(run);
      const inside = steps.find(({ parent }) => parent === step);
      const isModels = step.startsWith('@') || steps.some(({ id, type }) => id === step && type === 'agent');
      const pieces =
        isModels && !inside
          ? (await service.transcript(run, step)).items
              .filter(({ role }) => role !== 'system')
              .map(messageText)
          : service.logs(run, step, { signal });
      const advice = inside ? ` Name a step inside it, such as ${inside.id}.` : '';
      return (await readPage(pieces, offset ?? 'end')) || `${step} has printed nothing.${advice}`;
    },
  }),
  tool({
    name: 'read_diff',
    description: 'What a run, or one of its steps, has changed in files, as a patch.',
    input: z.strictObject({
      run: runSchema,
      step: stepSchema.optional(),
      path: z.string().min(1).optional().describe('Only this file or folder, named from the workspace.'),
      offset: offsetSchema,
    }),
    readOnly: true,
    async run({ run, step, path, offset = 0 }, { client }) {
      const service = await client();
      if (!(await service.get(run)).files)
        return 'The run takes no snapshots, so no change to a file is recorded.';
      const patch = await service.diff(run, { step, path });
      return (
        (await readPage([patch], offset)) ||
        `No file has changed${path === undefined ? '' : ' at that path'}.`
      );
    },
  }),
];

function runLine({ id, status, stopReason, startedAt, usage, goal, flow }: RunSummary): string {
  const facts = [
    status === 'failed' ? `failed (${stopReason})` : status,
    `started ${roughly(Date.now() - Date.parse(startedAt))} ago`,
    usage.modelCalls > 0 && money(usage.usd),
    goal === null ? flow && `flow ${oneLine(flow)}` : `goal: ${oneLine(goal)}`,
  ];
  return `${id}: ${facts.filter(Boolean).join(', ')}`;
}
