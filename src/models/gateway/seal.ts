// A provider wants its reasoning back with its signatures, and the gateway keeps no conversation. So all that the
// client's API has no field for travels in one opaque text, the seal, which the client returns as a signature.
// history.ts then decides whether it may go back: only to the same model, after the same prefix.
import { z } from 'zod';
import { parseJson } from '../../core/plan/references.js';
import type { AssistantMessage, ReplyPart } from '../contract.js';
import { callsOf, textOf } from '../parts.js';

const MARK = 'belay1.';

/** A client can write a seal of its own, so it may hold only signatures and never an adapter's other options. */
const sealed = z
  .record(
    z.string(),
    z
      .object({
        signature: z.string(),
        redactedData: z.string(),
        thoughtSignature: z.string(),
        itemId: z.string(),
        reasoningEncryptedContent: z.string().nullable(),
        phase: z.string().nullable(),
        field: z.enum(['reasoning', 'reasoning_content']),
        details: z.array(z.json()),
      })
      .partial(),
  )
  .optional();

const sealSchema = z.object({
  model: z.string(),
  prefix: z.string(),
  sealed,
  parts: z.array(
    z.discriminatedUnion('type', [
      z.object({ type: z.enum(['text', 'reasoning']), text: z.string(), sealed }),
      z.object({ type: z.literal('call'), id: z.string(), sealed }),
    ]),
  ),
});

/** Undefined if the reply's text and calls are all that a provider needs of it. */
export function sealOf({ model, prefix, sealed, parts }: AssistantMessage): string | undefined {
  const isSigned = ({ type, sealed = {} }: ReplyPart): boolean =>
    type === 'reasoning' || Object.values(sealed).some((fields) => 'thoughtSignature' in fields);
  if (prefix === undefined || !(parts.some(isSigned) || sealed?.chat?.details)) return undefined;
  const kept = parts.map((part) =>
    part.type === 'call' ? { type: part.type, id: part.id, sealed: part.sealed } : part,
  );
  return MARK + Buffer.from(JSON.stringify({ model, prefix, sealed, parts: kept })).toString('base64url');
}

/** The reply as its provider gave it, if one of the signatures is its seal. Otherwise, as the client has it. */
export function unsealed(parts: ReplyPart[], signatures: string[]): AssistantMessage {
  const given: AssistantMessage = { role: 'assistant', parts };
  const text = signatures.findLast((signature) => signature.startsWith(MARK))?.slice(MARK.length);
  if (text === undefined) return given;
  const seal = sealSchema.safeParse(parseJson(Buffer.from(text, 'base64url').toString())).data;
  if (!seal) return given;
  const calls = callsOf(given);
  const restored: ReplyPart[] = [];
  for (const part of seal.parts) {
    if (part.type !== 'call') {
      restored.push(part);
      continue;
    }
    const call = calls.shift();
    if (call?.id !== part.id) return given;
    restored.push({ ...call, ...part });
  }
  const wordsOf = (some: ReplyPart[]): string => textOf({ parts: some }).replace(/\s+/g, '');
  const isSame = calls.length === 0 && wordsOf(restored) === wordsOf(parts);
  return isSame ? { role: 'assistant', ...seal, parts: restored } : given;
}
