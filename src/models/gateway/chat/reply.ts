// Writes a reply as OpenAI's Chat Completions does, whole or in chunks.
import { randomUUID } from 'node:crypto';
import type { JsonObject } from '../../../core/json.js';
import type { Delta, ModelReply, TokenUsage } from '../../contract.js';
import { callsOf, reasoningOf, textOf } from '../../parts.js';
import type { Events } from '../asked.js';
import { argumentsText } from '../blocks.js';
import { type GatewayError, openaiErrorBody } from '../errors.js';

export function completionOf(model: string, reply: ModelReply): JsonObject {
  const text = textOf(reply.message);
  const calls = callsOf(reply.message);
  const thought = reasoningOf(reply.message).join('');
  const toolCalls = calls.map((call) => ({
    id: call.id,
    type: 'function',
    function: { name: call.name, arguments: argumentsText(call) },
  }));
  const message = {
    role: 'assistant',
    content: text === '' && calls.length > 0 ? null : text,
    refusal: null,
    ...(thought !== '' && { reasoning_content: thought }),
    ...(calls.length > 0 && { tool_calls: toolCalls }),
  };
  return {
    ...newHead(),
    object: 'chat.completion',
    model,
    choices: [{ index: 0, message, logprobs: null, finish_reason: finishOf(reply) }],
    ...(reply.usage && { usage: usageOf(reply.usage) }),
  };
}

export class Chunks implements Events {
  private readonly head = { ...newHead(), object: 'chat.completion.chunk' };
  private readonly calls: { id: string; hasArguments: boolean }[] = [];
  private isFirst = true;

  constructor(
    private readonly model: string,
    private readonly write: (text: string) => void,
    private readonly withUsage: boolean,
  ) {}

  add(delta: Delta): void {
    switch (delta.of) {
      case 'text':
        return this.choice({ content: delta.text });
      case 'reasoning':
        return this.choice({ reasoning_content: delta.text });
      case 'call': {
        const { id, name } = delta;
        const index = this.calls.push({ id, hasArguments: false }) - 1;
        return this.choice({
          tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }],
        });
      }
      case 'arguments': {
        const index = this.calls.findLastIndex(({ id }) => id === delta.id);
        const call = this.calls[index];
        if (!call || delta.text === '') return;
        call.hasArguments = true;
        return this.choice({ tool_calls: [{ index, function: { arguments: delta.text } }] });
      }
    }
  }

  finish(reply: ModelReply): void {
    for (const part of this.isFirst ? reply.message.parts : [])
      if (part.type !== 'call' && part.text !== '') this.add({ of: part.type, text: part.text });
    // A provider may give a call, or its empty arguments, only at the end.
    const unmatched = [...this.calls];
    for (const call of callsOf(reply.message)) {
      const at = unmatched.findIndex(({ id }) => id === call.id);
      const [streamed] = at < 0 ? [] : unmatched.splice(at, 1);
      if (!streamed) this.add({ of: 'call', id: call.id, name: call.name });
      if (!streamed?.hasArguments) this.add({ of: 'arguments', id: call.id, text: argumentsText(call) });
    }
    this.choice({}, finishOf(reply));
    if (this.withUsage && reply.usage) this.chunk({ choices: [], usage: usageOf(reply.usage) });
    this.write('data: [DONE]\n\n');
  }

  /** With neither a finish reason nor `[DONE]`, so that no client takes the part for the whole. */
  fail(error: GatewayError): void {
    this.write(`data: ${JSON.stringify(openaiErrorBody(error))}\n\n`);
  }

  private choice(fields: JsonObject, finish: string | null = null): void {
    const delta = this.isFirst ? { role: 'assistant', ...fields } : fields;
    this.isFirst = false;
    this.chunk({ choices: [{ index: 0, delta, finish_reason: finish }] });
  }

  private chunk(fields: JsonObject): void {
    this.write(`data: ${JSON.stringify({ ...this.head, model: this.model, ...fields })}\n\n`);
  }
}

function newHead(): { id: string; created: number } {
  return { id: `chatcmpl-${randomUUID()}`, created: Math.floor(Date.now() / 1000) };
}

function finishOf({ finish }: ModelReply): string {
  return finish === 'filtered' ? 'content_filter' : finish;
}

function usageOf({ input, output, cacheRead }: TokenUsage): JsonObject {
  return {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cacheRead },
  };
}
