// Writes a reply as Anthropic's Messages does, whole or in events.
import { randomUUID } from 'node:crypto';
import type { JsonObject } from '../../../core/json.js';
import type { Delta, ModelReply, TokenUsage } from '../../contract.js';
import { argumentsOf } from '../../sdk/reply.js';
import { anyObject, type Events, eventText } from '../asked.js';
import { type Block, blocksOf, BlockStream, Silence } from '../blocks.js';
import { anthropicErrorBody, type GatewayError } from '../errors.js';

const STOP_REASONS: Record<ModelReply['finish'], string> = {
  stop: 'end_turn',
  tool_calls: 'tool_use',
  length: 'max_tokens',
  filtered: 'refusal',
};
/** Clients drop thinking that has no signature. */
const NO_SEAL = 'belay';

/** A client that has not turned thinking on expects no block of it. */
function isShown({ type }: Block, thinks: boolean): boolean {
  return thinks || type !== 'reasoning';
}

export function messageOf(model: string, reply: ModelReply, thinks: boolean): JsonObject {
  const blocks = blocksOf(reply.message).filter((block) => isShown(block, thinks));
  return {
    ...newMessage(model),
    content: blocks.map(contentOf),
    ...endOf(reply),
    usage: usageOf(reply.usage),
  };
}

export class MessageEvents implements Events {
  private readonly silence = new Silence();
  private index = -1;
  private readonly blocks = new BlockStream({
    open: (block) => this.send('content_block_start', { index: ++this.index, content_block: emptyOf(block) }),
    append: (block, text) => this.delta(deltaOf(block, text)),
    close: (block) => {
      if (block.type === 'reasoning')
        this.delta({ type: 'signature_delta', signature: block.seal ?? NO_SEAL });
      this.send('content_block_stop', { index: this.index });
    },
  });

  constructor(
    model: string,
    private readonly write: (text: string) => void,
    private readonly thinks: boolean,
  ) {
    this.send('message_start', { message: newMessage(model) });
  }

  add(delta: Delta): void {
    if (this.thinks || delta.of !== 'reasoning') this.blocks.add(delta);
    if (this.silence.isDue) this.send('ping', {});
  }

  finish(reply: ModelReply): void {
    this.blocks.finish(reply.message, (block) => isShown(block, this.thinks));
    this.send('message_delta', { delta: endOf(reply), usage: usageOf(reply.usage) });
    this.send('message_stop', {});
  }

  fail(error: GatewayError): void {
    this.send('error', anthropicErrorBody(error));
  }

  private delta(delta: JsonObject): void {
    this.send('content_block_delta', { index: this.index, delta });
  }

  private send(type: string, fields: JsonObject): void {
    this.silence.end();
    this.write(eventText(type, fields));
  }
}

function newMessage(model: string): JsonObject {
  return {
    id: `msg_${randomUUID().replaceAll('-', '')}`,
    type: 'message',
    role: 'assistant',
    model,
    content: [],
    stop_reason: null,
    stop_sequence: null,
    usage: usageOf(null),
  };
}

function endOf({ finish }: ModelReply): JsonObject {
  return { stop_reason: STOP_REASONS[finish], stop_sequence: null, stop_details: null };
}

function contentOf(block: Block): JsonObject {
  switch (block.type) {
    case 'text':
      return { type: 'text', text: block.text };
    case 'reasoning':
      return { type: 'thinking', thinking: block.text, signature: block.seal ?? NO_SEAL };
    case 'call': {
      // The input must be an object. With this one the tool refuses the call, and the model sees what it wrote.
      const input = anyObject.safeParse(argumentsOf(block.text).args).data ?? { invalid: block.text };
      return { type: 'tool_use', id: block.id, name: block.name, input };
    }
  }
}

function emptyOf(block: Block): JsonObject {
  if (block.type === 'reasoning') return { type: 'thinking', thinking: '', signature: '' };
  return contentOf({ ...block, text: block.type === 'call' ? '{}' : '' });
}

function deltaOf({ type }: Block, text: string): JsonObject {
  if (type === 'call') return { type: 'input_json_delta', partial_json: text };
  return type === 'text' ? { type: 'text_delta', text } : { type: 'thinking_delta', thinking: text };
}

/** This API counts cached tokens apart from the input, and has no way to say that usage is unknown. */
function usageOf(usage: TokenUsage | null): JsonObject {
  const { input = 0, cacheRead = 0, cacheWrite = 0, output = 0 } = usage ?? {};
  return {
    input_tokens: Math.max(0, input - cacheRead - cacheWrite),
    cache_creation_input_tokens: cacheWrite,
    cache_read_input_tokens: cacheRead,
    output_tokens: output,
  };
}
