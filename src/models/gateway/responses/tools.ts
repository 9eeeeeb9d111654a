// OpenAI's Responses has several kinds of tool, and most providers have only functions. Each tool that the client
// runs is offered as a function, and a call of it goes back to the client in the form of its own kind.
import { z } from 'zod';
import type { JsonObject } from '../../../core/json.js';
import type { ToolSpec } from '../../contract.js';
import { jsonSchemaField, nameField as name, NO_ARGUMENTS } from '../asked.js';

const description = z.string().nullish();
const parameters = jsonSchemaField.nullish();
const callable = z.discriminatedUnion('type', [
  z.object({ type: z.literal('function'), name, description, parameters }),
  z.object({
    type: z.literal('custom'),
    name,
    description,
    format: z.object({ syntax: z.string().optional(), definition: z.string().optional() }).nullish(),
  }),
]);

export const toolSchema = z.discriminatedUnion(
  'type',
  [
    callable,
    z.object({ type: z.literal('namespace'), name, description, tools: z.array(callable) }),
    z.object({ type: z.literal('tool_search'), execution: z.string().nullish(), description, parameters }),
    z.object({
      type: z.enum([
        'web_search',
        'web_search_2025_08_26',
        'web_search_preview',
        'web_search_preview_2025_03_11',
        'image_generation',
      ]),
    }),
  ],
  { error: 'the gateway cannot offer this kind of tool; give it as a function or a custom tool' },
);

export const TOOL_SEARCH = 'tool_search';

/** A tool as the client knows it, with the function that stands for it. */
export interface ClientTool {
  kind: 'function' | 'custom' | 'search';
  name: string;
  namespace?: string;
  spec: ToolSpec;
}

export function functionName({ name, namespace }: { name: string; namespace?: string | null }): string {
  return namespace ? `${namespace.replace(/__$/, '')}__${name}` : name;
}

/** By the functions' names. Those that run at OpenAI are left out. Of two with one name, the later counts. */
export function toolsOf(given: z.infer<typeof toolSchema>[]): Map<string, ClientTool> {
  const tools = given.flatMap((tool): ClientTool[] => {
    if (tool.type === 'function' || tool.type === 'custom') return [clientTool(tool)];
    if (tool.type === 'namespace') return tool.tools.map((inner) => clientTool(inner, tool));
    if (tool.type !== 'tool_search' || tool.execution !== 'client') return [];
    return [{ ...clientTool({ ...tool, type: 'function', name: TOOL_SEARCH }), kind: 'search' }];
  });
  return new Map(tools.map((tool) => [tool.spec.name, tool]));
}

function clientTool(
  tool: z.infer<typeof callable>,
  group?: { name: string; description?: string | null },
): ClientTool {
  const known = { name: tool.name, namespace: group?.name };
  const spec = {
    name: functionName(known),
    description: [group?.description, tool.description].filter(Boolean).join('\n\n'),
    inputSchema: tool.type === 'custom' ? textInput(tool.format ?? {}) : (tool.parameters ?? NO_ARGUMENTS),
  };
  return { kind: tool.type, ...known, spec };
}

/** A custom tool's own description may well say that it takes no JSON. */
function textInput({ syntax = '', definition }: { syntax?: string; definition?: string }): JsonObject {
  const grammar = definition === undefined ? '' : ` It must fit this ${syntax} grammar:\n${definition}`;
  const input = {
    type: 'string',
    description: `The tool's whole free-form input, which reaches it as plain text.${grammar}`,
  };
  return { type: 'object', properties: { input }, required: ['input'], additionalProperties: false };
}
