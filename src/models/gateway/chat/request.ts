// Reads a request to OpenAI's Chat Completions. Fields that no provider can be given are dropped.
import { z } from 'zod';
import type { JsonObject } from '../../../core/json.js';
import type { AssistantMessage, Message, ReplyPart } from '../../contract.js';
import type { UserPart } from '../../history.js';
import { callsOf } from '../../parts.js';
import { argumentsOf } from '../../sdk/reply.js';
import {
  amount,
  type Asked,
  checkedChoice,
  effortField,
  imageAddress,
  joinedText,
  jsonSchemaField,
  nameField as name,
  NO_ARGUMENTS,
  partsField,
  readBody,
  resultMessages,
} from '../asked.js';
import { Chunks, completionOf } from './reply.js';

const text = z.object({ type: z.literal('text'), text: z.string() });
const refusal = z.object({ type: z.literal('refusal'), refusal: z.string() });
const image = z.object({ type: z.literal('image_url'), image_url: z.object({ url: imageAddress }) });
const wordsAndImages = partsField(z.discriminatedUnion('type', [text, image]));
/** Many clients spell out the default, and some servers refuse the field whatever its value. */
const penalty = amount(z.number().min(-2).max(2))
  .transform((given) => (given === 0 ? undefined : given))
  .optional();

const message = z.discriminatedUnion('role', [
  z.object({ role: z.enum(['system', 'developer']), content: partsField(text) }),
  z.object({ role: z.literal('user'), content: wordsAndImages }),
  z.object({
    role: z.literal('assistant'),
    content: partsField(z.discriminatedUnion('type', [text, refusal])).nullish(),
    reasoning_content: z.string().nullish(),
    tool_calls: z
      .array(z.object({ id: z.string(), function: z.object({ name, arguments: z.string() }) }))
      .nullish(),
  }),
  z.object({ role: z.literal('tool'), tool_call_id: z.string(), content: wordsAndImages.nullable() }),
]);

const tool = z.object({
  type: z.literal('function'),
  function: z.object({ name, description: z.string().nullish(), parameters: jsonSchemaField.nullish() }),
});

const chatSchema = z.object({
  model: z.string(),
  messages: z.array(message).min(1),
  tools: z.array(tool).nullish(),
  tool_choice: z
    .union([z.enum(['auto', 'none', 'required']), z.object({ function: z.object({ name }) })], {
      error: 'expected "auto", "none", "required" or {"type": "function", "function": {"name": NAME}}',
    })
    .nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  functions: z.null('is the older form of "tools"; send those instead').optional(),
  max_tokens: amount(z.int().positive()),
  max_completion_tokens: amount(z.int().positive()),
  temperature: amount(z.number().min(0).max(2)),
  top_p: amount(z.number().min(0).max(1)),
  // OpenAI's has 64 bits, more than `z.int` takes.
  seed: amount(z.number().refine(Number.isInteger, 'expected a whole number')),
  frequency_penalty: penalty,
  presence_penalty: penalty,
  reasoning_effort: effortField,
  stop: z
    .union([z.string(), z.array(z.string())], { error: 'expected a string or a list of them' })
    .nullish(),
  n: amount(z.literal(1, 'the gateway gives one choice; send a request for each')),
  response_format: z
    .discriminatedUnion('type', [
      z.object({ type: z.enum(['text', 'json_object']) }),
      z.object({
        type: z.literal('json_schema'),
        json_schema: z.object({ schema: jsonSchemaField.optional() }),
      }),
    ])
    .nullish(),
  prompt_cache_key: z.string().nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
});

type Chat = z.infer<typeof chatSchema>;
type Sent = Chat['messages'][number];

export function readChat(body: unknown): Asked {
  const chat = readBody(chatSchema, body);
  const tools = (chat.tools ?? []).map(({ function: { name, description, parameters } }) => ({
    name,
    description: description ?? '',
    inputSchema: parameters ?? NO_ARGUMENTS,
  }));
  const choice = chat.tool_choice ?? undefined;
  return {
    model: chat.model,
    stream: chat.stream === true,
    maxOutputTokens: chat.max_completion_tokens ?? chat.max_tokens,
    cacheKey: chat.prompt_cache_key ?? undefined,
    request: {
      messages: messagesOf(chat.messages),
      tools,
      toolChoice: checkedChoice(typeof choice === 'object' ? choice.function : choice, tools),
      parallelCalls: chat.parallel_tool_calls ?? undefined,
      temperature: chat.temperature,
      topP: chat.top_p,
      seed: chat.seed,
      frequencyPenalty: chat.frequency_penalty,
      presencePenalty: chat.presence_penalty,
      reasoning: chat.reasoning_effort,
      stop: [chat.stop ?? []].flat(),
      outputSchema: outputSchemaOf(chat.response_format),
    },
    whole: completionOf,
    events: (model, write) => new Chunks(model, write, chat.stream_options?.include_usage === true),
  };
}

function outputSchemaOf(format: Chat['response_format']): JsonObject | undefined {
  if (!format || format.type === 'text') return undefined;
  return (format.type === 'json_schema' ? format.json_schema.schema : undefined) ?? { type: 'object' };
}

function messagesOf(sent: Sent[]): Message[] {
  const toolNames = new Map<string, string>();
  return sent.flatMap((message): Message[] => {
    const parts = partsOf(message.content);
    switch (message.role) {
      case 'system':
      case 'developer':
        return [{ role: 'system', text: joinedText(parts) }];
      case 'user':
        return [{ role: 'user', content: parts }];
      case 'assistant': {
        const said = assistantOf(message, joinedText(parts));
        for (const { id, name } of callsOf(said)) toolNames.set(id, name);
        return [said];
      }
      case 'tool':
        return resultMessages({ id: message.tool_call_id, name: toolNames.get(message.tool_call_id) }, parts);
    }
  });
}

function assistantOf(message: Extract<Sent, { role: 'assistant' }>, text: string): AssistantMessage {
  const calls = (message.tool_calls ?? []).map(({ id, function: call }): ReplyPart => ({
    type: 'call',
    id,
    name: call.name,
    ...argumentsOf(call.arguments || '{}'),
  }));
  const { reasoning_content: thought } = message;
  const reasoning: ReplyPart[] = thought ? [{ type: 'reasoning', text: thought }] : [];
  return { role: 'assistant', parts: [...reasoning, { type: 'text', text }, ...calls] };
}

function partsOf(content: Sent['content']): UserPart[] {
  return (content ?? []).map((part) => {
    if (part.type === 'image_url') return { image: part.image_url.url };
    return { text: part.type === 'text' ? part.text : part.refusal };
  });
}
