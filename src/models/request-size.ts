// How large a request is, before any provider has counted it.
import type { Message, ModelRequest } from './contract.js';

type Prompt = Pick<ModelRequest, 'messages' | 'tools'>;

/** What a provider adds of its own: a chat template, and instructions on calling tools. */
const UNSEEN_TOKENS = 600;
export const USUAL_TOKENS_PER_BYTE = 0.3;
/** Providers scale an image down and bill it by area, whatever its bytes. GPT-4o mini counts 33 times the tokens. */
const IMAGE_TOKENS = { usual: 1600, most: 16_000, mostAtMini: 50_000 };

export function bytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** Messages are never changed, and a conversation's are the same objects from turn to turn. */
const messageBytes = new WeakMap<Message, number>();

/** As `bytesOf`, without going through the whole conversation again in each turn. */
export function requestBytes(request: Prompt): number {
  let bytes = bytesOf({ ...request, messages: [] }) + Math.max(0, request.messages.length - 1);
  for (const message of request.messages) {
    const own = messageBytes.get(message) ?? bytesOf(message);
    messageBytes.set(message, own);
    bytes += own;
  }
  return bytes;
}

/** No tokenizer makes more than a token of a byte. */
export function worstInputTokens(request: Prompt, model: string): number {
  const { textBytes, images } = sizeOf(request);
  const eachImage = model.includes('gpt-4o-mini') ? IMAGE_TOKENS.mostAtMini : IMAGE_TOKENS.most;
  return textBytes + images * eachImage + UNSEEN_TOKENS;
}

/** An estimate, not a bound. */
export function likelyInputTokens(request: Prompt): number {
  const { textBytes, images } = sizeOf(request);
  return Math.ceil(textBytes * USUAL_TOKENS_PER_BYTE) + images * IMAGE_TOKENS.usual;
}

function sizeOf(request: Prompt): { textBytes: number; images: number } {
  const lengths = request.messages
    .flatMap((message) => (message.role === 'user' && Array.isArray(message.content) ? message.content : []))
    .flatMap((part) => ('image' in part ? part.image.length : []));
  const imageBytes = lengths.reduce((sum, length) => sum + length, 0);
  return { textBytes: requestBytes(request) - imageBytes, images: lengths.length };
}
