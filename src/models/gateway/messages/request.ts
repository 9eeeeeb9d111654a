// Reads a request to Anthropic's Messages. Fields that no provider can be given are dropped, and so are the client's
// cache markers: Belay sets its own, for the model that answers.
import { z } from 'zod';
import type { Effort, Message, ModelRequest, ReplyPart } from '../../contract.js';
import type { UserPart } from '../../history.js';
import {
  amount,
  anyObject,
  type Asked,
  checkedChoice,
  checkHostedTools,
  effortField,
  imageAddress,
  joinedText,
  jsonSchemaField,
  nameField as name,
  partsField,
  readBody,
  resultMessages,
} from '../asked.js';
import { unsealed } from '../seal.js';
import { MessageEvents, messageOf } from './reply.js';
import { toolSchema, toolsOf } from './tools.js';

const text = z.object({ type: z.literal('text'), text: z.string() });
const image = z.object({
  type: z.literal('image'),
  source: z.discriminatedUnion('type', [
    z.object({
      type: z.literal('base64'),
      media_type: z.string().regex(/^image\/[\w.+-]+$/, 'expected a type such as image/png'),
      data: z.string(),
    }),
    z.object({ type: z.literal('url'), url: imageAddress }),
  ]),
});
const document = z.object({
  type: z.literal('document'),
  title: z.string().nullish(),
  source: z.discriminatedUnion('type', [z.object({ type: z.literal('text'), data: z.string() })], {
    error: 'the gateway takes a document only as plain text; send its text, or its pages as images',
  }),
});
const searchResult = z.object({
  type: z.literal('search_result'),
  title: z.string(),
  source: z.string(),
  content: z.array(text),
});
const toolReference = z.object({ type: z.literal('tool_reference'), tool_name: z.string() });
const shown = z.discriminatedUnion('type', [text, image, document, searchResult, toolReference]);
const result = z.object({
  type: z.literal('tool_result'),
  tool_use_id: z.string(),
  content: partsField(shown).nullish(),
  is_error: z.boolean().nullish(),
});
const said = z.discriminatedUnion('type', [
  text,
  z.object({ type: z.literal('thinking'), thinking: z.string(), signature: z.string().nullish() }),
  z.object({ type: z.literal('tool_use'), id: z.string(), name, input: anyObject }),
  // A conversation that began at Anthropic may hold these, which no other model can read.
  z.object({
    type: z.enum([
      'redacted_thinking',
      'server_tool_use',
      'web_search_tool_result',
      'web_fetch_tool_result',
      'tool_search_tool_result',
    ]),
  }),
]);
const toolChange = z.object({
  type: z.enum(['tool_addition', 'tool_removal']),
  tool: z.object({ name: z.string().optional(), definition: toolSchema.optional() }),
});

const message = z.discriminatedUnion('role', [
  z.object({ role: z.literal('user'), content: partsField(z.discriminatedUnion('type', [shown, result])) }),
  z.object({ role: z.literal('assistant'), content: partsField(said) }),
  z.object({
    role: z.literal('system'),
    content: partsField(z.discriminatedUnion('type', [text, toolChange])).default([]),
  }),
]);

const serial = { disable_parallel_tool_use: z.boolean().nullish() };
const promptSchema = z.object({
  model: z.string(),
  system: partsField(text).nullish(),
  messages: z.array(message).min(1),
  tools: z.array(toolSchema).nullish(),
});
const requestSchema = promptSchema.extend({
  max_tokens: amount(z.int().positive()),
  tool_choice: z
    .discriminatedUnion('type', [
      z.object({ type: z.enum(['auto', 'any', 'none']), ...serial }),
      z.object({ type: z.literal('tool'), name, ...serial }),
    ])
    .nullish(),
  temperature: amount(z.number().min(0).max(1)),
  top_p: amount(z.number().min(0).max(1)),
  stop_sequences: z.array(z.string()).nullish(),
  thinking: z.object({ type: z.string(), budget_tokens: amount(z.int().positive()) }).nullish(),
  output_config: z
    .object({ effort: effortField, format: z.object({ schema: jsonSchemaField }).nullish() })
    .nullish(),
  stream: z.boolean().nullish(),
});

type Prompt = Pick<ModelRequest, 'messages' | 'tools'>;
type Request = z.infer<typeof requestSchema>;
type Content<Role> = Extract<Request['messages'][number], { role: Role }>['content'];

/** Claude Code's first system block is no instruction, and it differs between conversations, which spoils a cache. */
const CLIENT_VERSION = /^x-anthropic-billing-header:[^\n]*$/;
const INTERRUPTION = '[Request interrupted by user';

export function readMessages(body: unknown): Asked {
  const given = readBody(requestSchema, body);
  const { messages, tools } = promptOf(given);
  checkHostedTools(given.tools?.length ?? 0, tools);
  const thinks = (given.thinking?.type ?? 'disabled') !== 'disabled';
  return {
    model: given.model,
    stream: given.stream === true,
    maxOutputTokens: given.max_tokens,
    request: {
      messages,
      tools,
      toolChoice: checkedChoice(choiceOf(given.tool_choice), tools),
      parallelCalls: given.tool_choice?.disable_parallel_tool_use ? false : undefined,
      temperature: given.temperature,
      topP: given.top_p,
      stop: given.stop_sequences ?? undefined,
      reasoning: effortOf(given),
      outputSchema: given.output_config?.format?.schema,
    },
    whole: (model, reply) => messageOf(model, reply, thinks),
    events: (model, write) => new MessageEvents(model, write, thinks),
  };
}

export function readPrompt(body: unknown): Prompt {
  return promptOf(readBody(promptSchema, body));
}

function choiceOf(choice: Request['tool_choice']): ModelRequest['toolChoice'] {
  if (choice?.type === 'tool') return { name: choice.name };
  return choice?.type === 'any' ? 'required' : choice?.type;
}

function effortOf({ thinking, output_config: output }: Request): Effort | undefined {
  if (thinking?.type === 'disabled') return 'none';
  if (output?.effort || !thinking) return output?.effort;
  const { budget_tokens: budget = Infinity } = thinking;
  return budget < 4096 ? 'low' : budget < 16_000 ? 'medium' : 'high';
}

function promptOf(given: z.infer<typeof promptSchema>): Prompt {
  const tools = [...(given.tools ?? [])];
  const toolNames = new Map<string, string>();
  const system = joinedText((given.system ?? []).filter((part) => !CLIENT_VERSION.test(part.text)));
  const messages = given.messages.flatMap(({ role, content }): Message[] => {
    switch (role) {
      case 'user':
        return userMessages(content, toolNames);
      case 'assistant':
        for (const block of content) if (block.type === 'tool_use') toolNames.set(block.id, block.name);
        return [assistantOf(content)];
      case 'system':
        for (const block of content)
          if (block.type === 'tool_addition' && block.tool.definition) tools.push(block.tool.definition);
        return [{ role: 'system', text: content.flatMap(instructionOf).join('\n\n') }];
    }
  });
  return {
    messages: system === '' ? messages : [{ role: 'system', text: system }, ...messages],
    tools: toolsOf(tools),
  };
}

function instructionOf(block: Content<'system'>[number]): string[] {
  if (block.type === 'text') return [block.text];
  if (block.tool.name === undefined) return [];
  return [
    `The tool ${block.tool.name} can ${block.type === 'tool_addition' ? 'now' : 'no longer'} be called.`,
  ];
}

function userMessages(content: Content<'user'>, toolNames: Map<string, string>): Message[] {
  const results = content.flatMap((block) => {
    if (block.type !== 'tool_result') return [];
    const call = { id: block.tool_use_id, name: toolNames.get(block.tool_use_id) };
    return resultMessages(
      block.is_error ? { ...call, isError: true } : call,
      (block.content ?? []).map(partOf),
    );
  });
  const parts = content.flatMap((block) => (block.type === 'tool_result' ? [] : partOf(block)));
  const isUsers =
    results.length === 0 || parts.some((part) => 'text' in part && part.text.startsWith(INTERRUPTION));
  if (isUsers) return [...results, { role: 'user', content: parts }];
  // Text beside results is the agent's remark and no new task. A model is sent it as the user's all the same.
  const remarks = parts.map((part): Message =>
    'text' in part ? { role: 'system', text: part.text } : { role: 'user', content: [part] },
  );
  return [...results, ...remarks];
}

function partOf(block: z.infer<typeof shown>): UserPart {
  switch (block.type) {
    case 'text':
      return { text: block.text };
    case 'image': {
      const { source } = block;
      return {
        image: source.type === 'url' ? source.url : `data:${source.media_type};base64,${source.data}`,
      };
    }
    case 'document':
      return { text: block.title ? `${block.title}\n\n${block.source.data}` : block.source.data };
    case 'search_result':
      return { text: `${block.title} (${block.source})\n\n${joinedText(block.content)}` };
    case 'tool_reference':
      return { text: `The tool ${block.tool_name} can now be called.` };
  }
}

function assistantOf(content: Content<'assistant'>): Message {
  const parts = content.flatMap((block): ReplyPart[] => {
    if (block.type === 'text') return [{ type: 'text', text: block.text }];
    if (block.type === 'thinking') return [{ type: 'reasoning', text: block.thinking }];
    return block.type === 'tool_use'
      ? [{ type: 'call', id: block.id, name: block.name, args: block.input }]
      : [];
  });
  const signatures = content.flatMap((block) => (block.type === 'thinking' ? (block.signature ?? []) : []));
  return unsealed(parts, signatures);
}
