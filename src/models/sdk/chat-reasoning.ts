// Chat Completions has no place for reasoning, so servers have added their own, and want it back in the same one.
import type { MetadataExtractor } from '@ai-sdk/openai-compatible';
import { z } from 'zod';
import type { JsonObject } from '../../core/json.js';
import type { Target } from '../catalog.js';
import type { AssistantMessage, Message, Sealed } from '../contract.js';
import { reasoningOf } from '../parts.js';
import { splitName } from '../providers.js';

const fieldsSchema = z.object({
  reasoning_content: z.string().optional().catch(undefined),
  reasoning: z.string().optional().catch(undefined),
  reasoning_details: z.array(z.record(z.string(), z.json())).catch([]),
});
const bodySchema = z.object({
  choices: z.array(z.object({ delta: fieldsSchema.nullish(), message: fieldsSchema.nullish() })),
});

/** Notes under `chat` which field a reply's reasoning came in, and keeps a router's `reasoning_details`. */
export const reasoningFields: MetadataExtractor = {
  extractMetadata({ parsedBody }) {
    const extractor = reasoningFields.createStreamExtractor();
    extractor.processChunk(parsedBody);
    return Promise.resolve(extractor.buildMetadata());
  },

  createStreamExtractor() {
    const chat: JsonObject = {};
    const details: JsonObject[] = [];
    return {
      processChunk(chunk) {
        const choice = bodySchema.safeParse(chunk).data?.choices[0];
        const fields = choice?.delta ?? choice?.message;
        if (fields?.reasoning_content !== undefined) chat.field = 'reasoning_content';
        else if (fields?.reasoning) chat.field ??= 'reasoning';
        for (const piece of fields?.reasoning_details ?? []) addDetail(details, piece);
      },
      buildMetadata(): Sealed {
        if (details.length > 0) chat.details = details;
        return Object.keys(chat).length > 0 ? { chat } : {};
      },
    };
  },
};

/** A block of text is streamed in pieces, of which the last has its signature. It must go back whole. */
function addDetail(details: JsonObject[], piece: JsonObject): void {
  const last = details.at(-1);
  const key = piece.type === 'reasoning.summary' ? 'summary' : 'text';
  const goesOn = last && last.type === piece.type && last.index === piece.index && !last.signature;
  if (!goesOn || piece.type === 'reasoning.encrypted') return void details.push(piece);
  const whole = [last[key], piece[key]].filter((text) => typeof text === 'string').join('');
  const given = Object.entries(piece).filter(([, value]) => value !== null);
  Object.assign(last, Object.fromEntries(given), { [key]: whole });
}

/**
 * Whether every reply needs `reasoning_content`, if only an empty one. Other servers refuse the
 * field, so it goes only to one that has sent it, or that names its models as these vendors do.
 */
export function needsReasoningContent({ id, info }: Target, messages: Message[]): boolean {
  const provider = `${splitName(info.name).provider}/`;
  const hasSent = (message: Message): boolean =>
    message.role === 'assistant' &&
    message.model?.startsWith(provider) === true &&
    message.sealed?.chat?.field === 'reasoning_content';
  return /^(deepseek|kimi|mimo)-[^:]+$/.test(id) || messages.some(hasSent);
}

/** The fields to add to an assistant's message. An undefined one takes away what the adapter would send. */
export function reasoningSentBack(
  reply: Pick<AssistantMessage, 'parts' | 'sealed'>,
  isNeeded: boolean,
): Partial<JsonObject> {
  const { field, details } = reply.sealed?.chat ?? {};
  return {
    reasoning_content: isNeeded ? '' : undefined,
    ...(typeof field === 'string' && { [field]: reasoningOf(reply).join('') }),
    reasoning_details: details,
  };
}
