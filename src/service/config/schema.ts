import { z } from 'zod';
import { tokensSchema } from '../../api/access/tokens.js';
import { triggersSchema } from '../../api/triggers/schema.js';
import { applyModeSchema, budgetSchema } from '../../core/plan/schema.js';
import { gatewaySchema } from '../../models/gateway/model-names.js';
import { catalogEntrySchema, handoffSchema, modelName, providerSchema } from '../../models/schema.js';
import { mcpSchema } from '../../tools/mcp/schema.js';
import { permissionsSchema } from '../../tools/permissions/schema.js';
import { agentsSchema } from '../../worker/outside/profiles.js';
import { webhooksSchema } from '../../worker/webhooks/schema.js';

const path = z.string().min(1);

/** `belay.yaml` as written. Paths are relative to the file's folder. */
export const configSchema = z.strictObject({
  providers: z.record(z.string(), providerSchema).optional(),
  models: z
    .strictObject({ capable: z.array(modelName).optional(), efficient: z.array(modelName).optional() })
    .optional()
    .describe('The first choice, then fallbacks. One tier alone serves as both.'),
  catalog: z.record(modelName, catalogEntrySchema).optional().describe('Prices and limits of models.'),
  handoff: handoffSchema.optional().describe('How a step moves from the capable model to the efficient one.'),
  gateway: gatewaySchema.optional().describe('How the gateway serves agents that run outside Belay.'),
  instructions: z
    .array(
      path.regex(
        /^(?![/~])(?!(.*\/)?\.\.(\/|$))/,
        'expected a path inside the repository, such as AGENTS.md',
      ),
    )
    .max(20)
    .optional()
    .describe(
      "Files that the planner and agents are shown, looked for in each folder from the repository's root down to the workspace. Default: AGENTS.md, else CLAUDE.md.",
    ),
  budget: budgetSchema.optional().describe('Defaults for every run.'),
  permissions: permissionsSchema.optional().describe('What calls may do, and when a person is asked.'),
  isolate: z.boolean().optional().describe('Goals run in a private copy of the workspace.'),
  apply: applyModeSchema.optional(),
  tokens: tokensSchema.optional().describe('API tokens by name, each with its role.'),
  webhooks: webhooksSchema.optional().describe('Where to tell that a gate has opened or a run has ended.'),
  triggers: triggersSchema.optional().describe("Other systems' webhooks that start runs, by name."),
  agents: agentsSchema.optional().describe('Outside agents by name, which steps and goals may name.'),
  mcp: mcpSchema.optional().describe('MCP servers by name. Their tools are called SERVER__TOOL.'),
  tools: z.array(path).optional().describe('Modules that export tools made with defineTool.'),
  flows: path.optional().describe('The folder of registered flows. Default ./flows.'),
  workspaces: z
    .array(path)
    .min(1)
    .optional()
    .describe('The folders that a run may name; the first is the default.'),
  temporal: z.strictObject({ cli: path.optional().describe('The path of the Temporal CLI.') }).optional(),
});

export type ConfigFile = z.infer<typeof configSchema>;
export type { CatalogEntry, ProviderConfig } from '../../models/schema.js';
