// Writes a reply as OpenAI's Responses does, whole or in events.
import { randomUUID } from 'node:crypto';
import { isObject, type JsonObject } from '../../../core/json.js';
import type { Delta, ModelReply, TokenUsage } from '../../contract.js';
import { argumentsOf } from '../../sdk/reply.js';
import { type Events, eventText } from '../asked.js';
import { type Block, blocksOf, BlockStream, Silence } from '../blocks.js';
import { type GatewayError, openaiErrorBody } from '../errors.js';
import type { ClientTool } from './tools.js';

interface Context {
  /** By the names that the model knows them by. */
  tools: Map<string, ClientTool>;
  /** The request's fields that a response repeats. */
  echo: JsonObject;
}

type Kind = 'text' | 'reasoning' | ClientTool['kind'];

const ID_PREFIXES: Record<Kind, string> = {
  text: 'msg',
  reasoning: 'rs',
  function: 'fc',
  custom: 'ctc',
  search: 'tsc',
};

export function responseOf(model: string, reply: ModelReply, context: Context): JsonObject {
  const output = blocksOf(reply.message).map((block) =>
    itemOf(block, newId(ID_PREFIXES[kindOf(block, context)]), context),
  );
  return { ...newResponse(model, context), output, ...endOf(reply) };
}

export class ResponseEvents implements Events {
  private readonly response: JsonObject;
  private readonly output: JsonObject[] = [];
  private readonly silence = new Silence();
  private readonly blocks = new BlockStream({
    open: (block) => this.open(block),
    append: (block, text) => this.append(block, text),
    close: (block) => this.close(block),
  });
  private sequence = 0;
  private itemId = '';

  constructor(
    model: string,
    private readonly write: (text: string) => void,
    private readonly context: Context,
  ) {
    this.response = newResponse(model, context);
    this.send('response.created', { response: this.response });
    this.send('response.in_progress', { response: this.response });
  }

  add(delta: Delta): void {
    this.blocks.add(delta);
    if (this.silence.isDue) this.send('keepalive', {});
  }

  finish(reply: ModelReply): void {
    this.blocks.finish(reply.message);
    const end = endOf(reply);
    this.send(`response.${end.status}`, { response: { ...this.response, output: this.output, ...end } });
  }

  /** Some clients heed only the first of these two, and others only the second. */
  fail(failure: GatewayError): void {
    const { error } = openaiErrorBody(failure);
    const { code, message, param } = error;
    this.send('error', { code, message, param, error });
    const end = { status: 'failed', error: { code: code ?? 'server_error', message } };
    this.send('response.failed', { response: { ...this.response, output: this.output, ...end } });
  }

  private open(block: Block): void {
    const kind = kindOf(block, this.context);
    this.itemId = newId(ID_PREFIXES[kind]);
    const empty: Block = block.type === 'call' ? { ...block, text: '' } : { type: block.type, text: '' };
    const item = { ...itemOf(empty, this.itemId, this.context), status: 'in_progress' };
    this.send('response.output_item.added', { output_index: this.output.length, item });
    if (kind === 'text') this.ofItem('content_part.added', { content_index: 0, part: textPart('') });
    if (kind === 'reasoning' && block.text !== '')
      this.ofItem('reasoning_summary_part.added', { summary_index: 0, part: summaryPart('') });
  }

  /** The input of a custom tool or of a search is known only once the function's arguments are whole. */
  private append(block: Block, delta: string): void {
    const kind = kindOf(block, this.context);
    if (kind === 'text') this.ofItem('output_text.delta', { content_index: 0, delta, logprobs: [] });
    if (kind === 'reasoning') this.ofItem('reasoning_summary_text.delta', { summary_index: 0, delta });
    if (kind === 'function') this.ofItem('function_call_arguments.delta', { delta });
  }

  private close(block: Block): void {
    const kind = kindOf(block, this.context);
    const { text } = block;
    const item = itemOf(block, this.itemId, this.context);
    if (kind === 'text') {
      this.ofItem('output_text.done', { content_index: 0, text, logprobs: [] });
      this.ofItem('content_part.done', { content_index: 0, part: textPart(text) });
    } else if (kind === 'reasoning' && text !== '') {
      this.ofItem('reasoning_summary_text.done', { summary_index: 0, text });
      this.ofItem('reasoning_summary_part.done', { summary_index: 0, part: summaryPart(text) });
    } else if (kind === 'function') {
      this.ofItem('function_call_arguments.done', { name: item.name ?? null, arguments: text });
    } else if (kind === 'custom') {
      const input = inputOf(text);
      this.ofItem('custom_tool_call_input.delta', { delta: input });
      this.ofItem('custom_tool_call_input.done', { input });
    }
    this.send('response.output_item.done', { output_index: this.output.length, item });
    this.output.push(item);
  }

  private ofItem(type: string, fields: JsonObject): void {
    this.send(`response.${type}`, { item_id: this.itemId, output_index: this.output.length, ...fields });
  }

  private send(type: string, fields: JsonObject): void {
    this.silence.end();
    this.write(eventText(type, { sequence_number: this.sequence++, ...fields }));
  }
}

const newId = (prefix: string): string => `${prefix}_${randomUUID().replaceAll('-', '')}`;
const textPart = (text: string): JsonObject => ({ type: 'output_text', text, annotations: [], logprobs: [] });
const summaryPart = (text: string): JsonObject => ({ type: 'summary_text', text });

function newResponse(model: string, { echo }: Context): JsonObject {
  return {
    id: newId('resp'),
    object: 'response',
    created_at: Math.floor(Date.now() / 1000),
    model,
    status: 'in_progress',
    error: null,
    incomplete_details: null,
    output: [],
    usage: null,
    store: false,
    ...echo,
  };
}

function endOf({ finish, usage }: ModelReply): JsonObject & { status: string } {
  const counted = { usage: usage && usageOf(usage) };
  if (finish === 'stop' || finish === 'tool_calls') return { status: 'completed', ...counted };
  const reason = finish === 'length' ? 'max_output_tokens' : 'content_filter';
  return { status: 'incomplete', incomplete_details: { reason }, ...counted };
}

function kindOf(block: Block, { tools }: Context): Kind {
  return block.type === 'call' ? (tools.get(block.name)?.kind ?? 'function') : block.type;
}

function itemOf(block: Block, id: string, { tools }: Context): JsonObject {
  const { text } = block;
  const done = { id, status: 'completed' };
  if (block.type === 'text')
    return { type: 'message', ...done, role: 'assistant', content: text === '' ? [] : [textPart(text)] };
  if (block.type === 'reasoning') {
    const summary = text === '' ? [] : [summaryPart(text)];
    return { type: 'reasoning', id, summary, ...(block.seal && { encrypted_content: block.seal }) };
  }
  const { kind = 'function', name = block.name, namespace } = tools.get(block.name) ?? {};
  const call = { ...done, call_id: block.id };
  if (kind === 'search')
    return {
      type: 'tool_search_call',
      ...call,
      execution: 'client',
      arguments: argumentsOf(text).args ?? {},
    };
  const named = { ...call, name, ...(namespace && { namespace }) };
  if (kind === 'custom') return { type: 'custom_tool_call', ...named, input: inputOf(text) };
  return { type: 'function_call', ...named, arguments: text };
}

/** A model that is told of a free-form tool may write the input bare, or under another name. */
function inputOf(written: string): string {
  const { args } = argumentsOf(written);
  const values = isObject(args) ? Object.values(args) : [args];
  const input = isObject(args) && values.length > 1 ? args.input : values[0];
  return typeof input === 'string' ? input : written;
}

/** Providers' counts of reasoning are not kept apart from the output, and clients demand the field. */
function usageOf({ input, output, cacheRead, cacheWrite }: TokenUsage): JsonObject {
  return {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cacheRead, cache_write_tokens: cacheWrite },
    output_tokens: output,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: input + output,
  };
}
