// Reads a request to OpenAI's Responses. The gateway stores no response, so a request must hold its whole conversation.
import { z } from 'zod';
import { isObject, type JsonObject } from '../../../core/json.js';
import type { Message, ModelRequest, ReplyPart, ToolSpec } from '../../contract.js';
import type { UserPart } from '../../history.js';
import { argumentsOf } from '../../sdk/reply.js';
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
import { ResponseEvents, responseOf } from './reply.js';
import { functionName, TOOL_SEARCH, toolSchema, toolsOf } from './tools.js';

const NOT_STORED =
  'the gateway stores no responses; send the whole conversation in "input", with "store": false';

const content = partsField(
  z.discriminatedUnion('type', [
    z.object({ type: z.enum(['input_text', 'output_text']), text: z.string() }),
    z.object({ type: z.literal('refusal'), refusal: z.string() }),
    z.object({ type: z.literal('input_image'), image_url: imageAddress }),
  ]),
  'input_text',
);
const texts = z.array(z.object({ text: z.string() })).nullish();
const called = { call_id: z.string(), name, namespace: z.string().nullish() };
const searched = { call_id: z.string().nullish() };

const item = z.preprocess(
  (given) => (isObject(given) && !given.type ? { ...given, type: 'message' } : given),
  z.discriminatedUnion(
    'type',
    [
      z.object({
        type: z.literal('message'),
        role: z.enum(['system', 'developer', 'user', 'assistant']),
        content,
      }),
      z.object({
        type: z.literal('reasoning'),
        summary: texts,
        content: texts,
        encrypted_content: z.string().nullish(),
      }),
      z.object({ type: z.literal('function_call'), ...called, arguments: z.string() }),
      z.object({ type: z.literal('custom_tool_call'), ...called, input: z.string() }),
      z.object({ type: z.literal('tool_search_call'), ...searched, arguments: anyObject.catch({}) }),
      z.object({
        type: z.enum(['function_call_output', 'custom_tool_call_output']),
        call_id: z.string(),
        output: content,
      }),
      z.object({ type: z.literal('tool_search_output'), ...searched, tools: z.array(toolSchema) }),
      z.object({ type: z.literal('additional_tools'), tools: z.array(toolSchema) }),
      // A conversation that began at OpenAI may hold these, which no other model can read.
      z.object({ type: z.enum(['web_search_call', 'image_generation_call']) }),
    ],
    {
      error: ({ input }) =>
        isObject(input) && input.type === 'item_reference'
          ? NOT_STORED
          : 'expected a message, reasoning, or the call or output of a function, a custom tool or a tool search',
    },
  ),
);

const named = z.object({ name, namespace: z.string().nullish() });
const requestSchema = z.object({
  model: z.string(),
  previous_response_id: z.null(NOT_STORED).optional(),
  conversation: z.null(NOT_STORED).optional(),
  prompt: z.null('the gateway has no stored prompts; send the text in "instructions"').optional(),
  background: z.literal(false, 'the gateway answers only while the client waits').nullish(),
  instructions: z.string().nullish(),
  input: z.preprocess(
    (input) => (typeof input === 'string' ? [{ role: 'user', content: input }] : input),
    z.array(item).min(1),
  ),
  tools: z.array(toolSchema).nullish(),
  tool_choice: z
    .union(
      [
        z.enum(['auto', 'none', 'required']),
        named,
        z.object({ mode: z.enum(['auto', 'required']), tools: z.array(named) }),
      ],
      { error: 'expected "auto", "none", "required", a function or custom tool by name, or allowed_tools' },
    )
    .nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  max_output_tokens: amount(z.int().positive()),
  temperature: amount(z.number().min(0).max(2)),
  top_p: amount(z.number().min(0).max(1)),
  reasoning: z.object({ effort: effortField }).nullish(),
  text: z
    .object({
      format: z
        .object({ type: z.enum(['text', 'json_object', 'json_schema']), schema: jsonSchemaField.optional() })
        .nullish(),
    })
    .nullish(),
  prompt_cache_key: z.string().nullish(),
  stream: z.boolean().nullish(),
});

/** What a response repeats of its request, as it was written. */
const echoSchema = z.object({
  instructions: z.json().default(null),
  max_output_tokens: z.json().default(null),
  metadata: z.json().default(null),
  parallel_tool_calls: z.boolean().catch(true),
  temperature: z.json().default(null),
  tool_choice: z.json().default('auto'),
  tools: z.array(anyObject).catch([]),
  top_p: z.json().default(null),
});

type Request = z.infer<typeof requestSchema>;
type Item = z.infer<typeof item>;

export function readResponses(body: unknown): Asked {
  const given = readBody(requestSchema, body);
  const loaded = given.input.flatMap((one) => ('tools' in one ? one.tools : []));
  const tools = toolsOf([...(given.tools ?? []), ...loaded]);
  const specs = [...tools.values()].map(({ spec }) => spec);
  checkHostedTools(given.tools?.length ?? 0, specs);
  const system: Message[] = given.instructions ? [{ role: 'system', text: given.instructions }] : [];
  const context = { tools, echo: readBody(echoSchema, body) };
  return {
    model: given.model,
    stream: given.stream === true,
    maxOutputTokens: given.max_output_tokens,
    cacheKey: given.prompt_cache_key ?? undefined,
    request: {
      messages: [...system, ...messagesOf(given.input)],
      ...offerOf(specs, given.tool_choice ?? undefined),
      parallelCalls: given.parallel_tool_calls ?? undefined,
      temperature: given.temperature,
      topP: given.top_p,
      reasoning: given.reasoning?.effort,
      outputSchema: outputSchemaOf(given.text),
    },
    whole: (model, reply) => responseOf(model, reply, context),
    events: (model, write) => new ResponseEvents(model, write, context),
  };
}

function offerOf(
  tools: ToolSpec[],
  choice: NonNullable<Request['tool_choice']> | undefined,
): Pick<ModelRequest, 'tools' | 'toolChoice'> {
  if (typeof choice !== 'object') return { tools, toolChoice: choice };
  if ('name' in choice) return { tools, toolChoice: checkedChoice({ name: functionName(choice) }, tools) };
  const allowed = choice.tools.map(functionName);
  for (const name of allowed) checkedChoice({ name }, tools);
  return { tools: tools.filter(({ name }) => allowed.includes(name)), toolChoice: choice.mode };
}

function outputSchemaOf(text: Request['text']): JsonObject | undefined {
  const { type = 'text', schema = { type: 'object' } } = text?.format ?? {};
  return type === 'text' ? undefined : schema;
}

/** The model's items in a row are one reply. */
function messagesOf(items: Item[]): Message[] {
  const messages: Message[] = [];
  const toolNames = new Map<string, string>();
  let parts: ReplyPart[] = [];
  let signatures: string[] = [];
  const endReply = (): void => {
    if (parts.length > 0) messages.push(unsealed(parts, signatures));
    [parts, signatures] = [[], []];
  };
  for (const one of items) {
    const part = replyPartOf(one);
    if (part) parts.push(part);
    if (part?.type === 'call') toolNames.set(part.id, part.name);
    if (one.type === 'reasoning' && one.encrypted_content) signatures.push(one.encrypted_content);
    const others = part ? [] : clientMessagesOf(one, toolNames);
    if (others.length > 0) endReply();
    messages.push(...others);
  }
  endReply();
  return messages;
}

function replyPartOf(one: Item): ReplyPart | undefined {
  switch (one.type) {
    case 'message':
      return one.role === 'assistant' ? { type: 'text', text: joinedText(partsOf(one.content)) } : undefined;
    case 'reasoning':
      return { type: 'reasoning', text: joinedText([...(one.summary ?? []), ...(one.content ?? [])]) };
    case 'function_call':
      return {
        type: 'call',
        id: one.call_id,
        name: functionName(one),
        ...argumentsOf(one.arguments || '{}'),
      };
    case 'custom_tool_call':
      return { type: 'call', id: one.call_id, name: functionName(one), args: { input: one.input } };
    case 'tool_search_call':
      // Without an id, it was OpenAI that searched.
      return one.call_id
        ? { type: 'call', id: one.call_id, name: TOOL_SEARCH, args: one.arguments }
        : undefined;
    default:
      return undefined;
  }
}

function clientMessagesOf(one: Item, toolNames: Map<string, string>): Message[] {
  switch (one.type) {
    case 'message': {
      const parts = partsOf(one.content);
      return [
        one.role === 'user' ? { role: 'user', content: parts } : { role: 'system', text: joinedText(parts) },
      ];
    }
    case 'function_call_output':
    case 'custom_tool_call_output':
      return resultMessages({ id: one.call_id, name: toolNames.get(one.call_id) }, partsOf(one.output));
    case 'tool_search_output': {
      const found = [...toolsOf(one.tools).keys()].join(', ');
      const text = found === '' ? 'No tool was found.' : `These tools can now be called: ${found}`;
      return one.call_id ? [{ role: 'tool', id: one.call_id, name: TOOL_SEARCH, text }] : [];
    }
    default:
      return [];
  }
}

function partsOf(parts: z.infer<typeof content>): UserPart[] {
  return parts.map((part) => {
    if (part.type === 'input_image') return { image: part.image_url };
    return { text: part.type === 'refusal' ? part.refusal : part.text };
  });
}
