// The tools with which an agent finds out what it can start.
import { z } from 'zod';
import type { FlowEntry, ToolInfo } from '../../core/api/listings.js';
import { describeProblem } from '../../core/api/request-error.js';
import { clip } from '../../core/text.js';
import { describeTool } from '../../worker/agent/roles/planner-prompt.js';
import { describeDeclared } from '../declared-values.js';
import { oneLine } from '../text.js';
import { GUIDE } from './guide.js';
import { offsetSchema, readPage } from './page.js';
import { problemList, tool } from './tool.js';

/** Loose on purpose: the service explains a mistake better than a schema check does. */
export const planSchema = z.looseObject({}).describe('{"steps": […]}, as plan_guide explains.');

export const PLAN_TOOLS = [
  tool({
    name: 'plan_guide',
    description: 'How to write a plan for Belay, with examples and the tools that its steps can use.',
    input: z.strictObject({ offset: offsetSchema }),
    readOnly: true,
    async run({ offset = 0 }, { client }) {
      const service = await client();
      const [{ items }, { chosenBy }] = await Promise.all([service.tools(), service.models()]);
      const models =
        chosenBy === null
          ? 'No model is configured, so goals and agent steps will not work. Use the other types of step.'
          : 'Models are configured, so goals and agent steps work.';
      return readPage(
        [`${GUIDE}\n\n# Here\n${models}\nTools for a tool step:\n`, ...items.map(toolLine)],
        offset,
      );
    },
  }),
  tool({
    name: 'validate_plan',
    description: 'Checks a plan as start_run would, and lists all its problems. Nothing runs.',
    input: z.strictObject({ plan: planSchema }),
    readOnly: true,
    async run({ plan }, { client }) {
      const { valid, errors, warnings } = await (await client()).validate(plan, { origin: 'model' });
      const lines = valid
        ? ['The plan is valid.', ...problemList('These are surely not what you meant:', warnings)]
        : problemList('The plan is not valid. Mend these (plan_guide has the format):', errors);
      return lines.join('\n');
    },
  }),
  tool({
    name: 'list_flows',
    description:
      'The flows that the user has registered, with their inputs. Prefer one that fits to a new plan.',
    input: z.strictObject({ offset: offsetSchema }),
    readOnly: true,
    async run({ offset = 0 }, { client }) {
      const { items } = await (await client()).flows();
      if (items.length === 0) return 'No flow is registered. Give start_run a goal or a plan.';
      return readPage(items.map(flowText), offset);
    },
  }),
];

function toolLine(info: ToolInfo): string {
  return `- ${clip(describeTool(info, { briefly: true }), 2000)}\n`;
}

function flowText({ name, description, inputs, errors: [error] }: FlowEntry): string {
  if (error) return `${name}: broken, and cannot run. ${oneLine(describeProblem(error), 500)}\n`;
  const lines = Object.entries(inputs).map(
    ([key, input]) => `  input ${oneLine(describeDeclared(key, input), 500)}\n`,
  );
  return `${name}${description ? `: ${oneLine(description, 500)}` : ''}\n${lines.join('')}`;
}
