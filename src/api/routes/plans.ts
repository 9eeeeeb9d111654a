import { z } from 'zod';
import { invalid } from '../../core/api/request-error.js';
import { startRequestSchema } from '../../core/api/requests.js';
import { isObject, type Json } from '../../core/json.js';
import { effectSchema, jsonSchema, problemSchema } from '../../core/plan/schema.js';
import type { App } from '../app.js';
import type { Runs } from '../runs/contract.js';
import { flowEntrySchema, pageOf, problems, warningsSchema } from './schemas.js';

const toolListingSchema = pageOf(
  z.object({
    name: z.string(),
    description: z.string(),
    effect: effectSchema,
    origin: z.enum(['built_in', 'mcp', 'custom']),
    inputSchema: z.record(z.string(), z.unknown()),
    instructions: z.string().optional().describe('What its MCP server tells models about using its tools.'),
  }),
).extend({
  problems: z
    .array(z.object({ source: z.string(), message: z.string() }))
    .describe('The modules and MCP servers whose tools cannot be used.'),
});

export function planRoutes(app: App, runs: Runs): void {
  app.post(
    '/v1/plans/validate',
    {
      schema: {
        operationId: 'validatePlan',
        summary: 'Check a plan without running it',
        description:
          'The body is the plan, or `{"plan": …}`. An invalid plan gives 422 with all its problems.',
        querystring: z.object({ origin: startRequestSchema.shape.origin }),
        body: jsonSchema,
        response: {
          200: z.object({ valid: z.literal(true), errors: z.array(problemSchema), warnings: warningsSchema }),
          ...problems,
        },
      },
    },
    async (request) => {
      const { errors, warnings } = await runs.validate(
        unwrap(jsonSchema.parse(request.body)),
        request.query.origin,
      );
      if (errors.length > 0) throw invalid('The plan is not valid', errors);
      return { valid: true as const, errors, warnings };
    },
  );

  app.get(
    '/v1/flows',
    {
      schema: {
        operationId: 'listFlows',
        summary: 'List the registered flows',
        response: { 200: pageOf(flowEntrySchema), ...problems },
      },
    },
    async () => ({ items: await runs.flows(), next: null }),
  );

  app.get(
    '/v1/tools',
    {
      schema: {
        operationId: 'listTools',
        summary: 'List the tools, with their effects and arguments',
        response: { 200: toolListingSchema, ...problems },
      },
    },
    () => runs.tools(),
  );
}

function unwrap(body: Json): Json {
  return isObject(body) && body.plan !== undefined && body.steps === undefined ? body.plan : body;
}
