// The tools of a request to Anthropic's Messages, as functions that any model can call.
import { z } from 'zod';
import { isObject, type JsonObject } from '../../../core/json.js';
import type { ToolSpec } from '../../contract.js';
import { jsonSchemaField, nameField as name } from '../asked.js';

/** A built-in tool's type ends in the date of its version. */
function withoutVersion(tool: unknown): unknown {
  if (!isObject(tool)) return tool;
  const type = tool.type ?? 'custom';
  return { ...tool, type: typeof type === 'string' ? type.replace(/_\d{8}$/, '') : type };
}

export const toolSchema = z.preprocess(
  withoutVersion,
  z.discriminatedUnion(
    'type',
    [
      z.object({
        type: z.literal('custom'),
        name,
        description: z.string().nullish(),
        input_schema: jsonSchemaField,
      }),
      z.object({ type: z.enum(['bash', 'text_editor']), name }),
      z.object({
        type: z.enum(['web_search', 'web_fetch', 'tool_search_tool_regex', 'tool_search_tool_bm25']),
      }),
    ],
    { error: 'the gateway cannot offer this kind of tool; give it as one with an input_schema' },
  ),
);

const text = (description: string): JsonObject => ({ type: 'string', description });

/** Only Claude knows these without being told. */
const BUILT_IN: Record<'bash' | 'text_editor', Omit<ToolSpec, 'name'>> = {
  bash: {
    description: 'Runs a command in a bash session that lasts from call to call.',
    inputSchema: {
      type: 'object',
      properties: {
        command: text('The command line.'),
        restart: { type: 'boolean', description: 'Starts a new session instead.' },
      },
    },
  },
  text_editor: {
    description: 'Shows a file or a folder, creates a file, or changes one.',
    inputSchema: {
      type: 'object',
      properties: {
        command: { type: 'string', enum: ['view', 'create', 'str_replace', 'insert'] },
        path: text('The file or folder.'),
        view_range: {
          type: 'array',
          items: { type: 'integer' },
          description: 'view: the first and last line.',
        },
        file_text: text('create: the whole content.'),
        old_str: text('str_replace: text that occurs exactly once.'),
        new_str: text('str_replace: what takes its place.'),
        insert_line: { type: 'integer', description: 'insert: the line to insert after, or 0.' },
        insert_text: text('insert: the new lines.'),
      },
      required: ['command', 'path'],
    },
  },
};

/** Those that run at Anthropic are left out. Of two with one name, the later counts. */
export function toolsOf(given: z.infer<typeof toolSchema>[]): ToolSpec[] {
  const specs = given.flatMap((tool): ToolSpec[] => {
    if (tool.type === 'custom')
      return [{ name: tool.name, description: tool.description ?? '', inputSchema: tool.input_schema }];
    return 'name' in tool ? [{ name: tool.name, ...BUILT_IN[tool.type] }] : [];
  });
  return [...new Map(specs.map((spec) => [spec.name, spec])).values()];
}
