import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { rounded } from '../../core/exact-number.js';
import { jsonSchema } from '../../core/plan/schema.js';
import type { AssistantMessage, Message } from '../../models/contract.js';
import { callsOf, textOf } from '../../models/parts.js';
import { readRecord, recordText } from '../../platform/store/records.js';
import { type Bucket, digest, StorageFailure } from '../../platform/store/store.js';

const jsonObject = z.record(z.string(), jsonSchema);
const sealed = z.record(z.string(), jsonObject).optional();
const toolSpecs = z.array(z.object({ name: z.string(), description: z.string(), inputSchema: jsonObject }));

const toolMessage = z.object({
  role: z.literal('tool'),
  id: z.string(),
  name: z.string(),
  text: z.string(),
  isError: z.literal(true).optional(),
});

const call = z.object({
  id: z.string(),
  name: z.string(),
  args: jsonSchema.optional(),
  raw: z.string().optional(),
  sealed,
});

const reply = z.object({
  role: z.literal('assistant'),
  model: z.string().optional(),
  prefix: z.string().optional(),
  parts: z.array(
    z.discriminatedUnion('type', [
      z.object({ type: z.literal('text'), text: z.string(), commentary: z.literal(true).optional(), sealed }),
      z.object({ type: z.literal('reasoning'), text: z.string(), sealed }),
      call.extend({ type: z.literal('call') }),
    ]),
  ),
  sealed,
});

/** A reply as 0.1.0 stored it. Its order and its prefix are lost, so its signatures are never sent back. */
const unorderedReply = z.object({
  role: z.literal('assistant'),
  model: z.string().optional(),
  text: z.string(),
  reasoning: z.array(z.object({ text: z.string(), sealed })),
  calls: z.array(call),
});

type UnorderedReply = z.infer<typeof unorderedReply>;

const messageSchema: z.ZodType<Message | UnorderedReply> = z.union([
  z.object({ role: z.literal('system'), text: z.string() }),
  z.object({ role: z.literal('user'), content: z.string() }),
  toolMessage,
  reply,
  unorderedReply,
]);

/** What stays the same through a conversation, so that every request begins alike and can be cached. */
const frameSchema = z.object({
  for: z.enum(['agent', 'planner', 'watcher', 'answer']),
  system: z.string(),
  /** The run's tools on offer, which go through the permission gate. */
  tools: toolSpecs,
  /** The tools by which the model speaks to Belay itself, such as `submit_plan`. */
  words: toolSpecs,
  outputSchema: jsonObject.optional(),
  /** These four are for a planner. */
  frozen: z.array(z.string()).optional(),
  maxSteps: z.int().optional(),
  mayKeep: z.boolean().optional(),
  takesProse: z.boolean().optional(),
  /** Added to the final answer, whatever the model says. */
  footnote: z.string().optional(),
});

/** What is carried from turn to turn, also through a summary. */
const memorySchema = z.object({
  /** The provider's count for the last request, which had this many messages and bytes. */
  reported: z
    .object({ model: z.string(), tokens: z.number(), messages: z.int(), bytes: z.int(), tools: z.int() })
    .optional(),
  /** Unusable replies in a row. */
  corrections: z.int(),
  /** The largest caps at which a reply, and a summary, were cut off. */
  cutAt: z.int().optional(),
  summaryCutAt: z.int().optional(),
  /** How often each call has had the same result since anything last changed. */
  repeats: z.record(z.string(), z.int()),
  /** Results of the last reply's calls that needed no tool. */
  answered: z.array(toolMessage),
  /** Something was shortened that `read_output` can fetch. */
  clipped: z.literal(true).optional(),
  /** The handoff's note has been added. */
  noted: z.literal(true).optional(),
  flag: z.string().optional(),
  downgrades: z.array(z.string()),
  /** Of an outside agent. */
  outside: z
    .object({
      /** How much of its host's log is in the transcript, in bytes. */
      heard: z.int(),
      /** How many prompts it has been given, and the name of the last. */
      prompts: z.int(),
      prompt: z.string(),
      /** Its starts since it last had a reply or ended a turn, and how the last one ended. */
      starts: z.int(),
      exit: z.object({ message: z.string(), isFinal: z.boolean() }).optional(),
      /** How many replies it has had from Belay's models. */
      paid: z.int(),
      /** A digest of the request that `reported` is about. */
      counted: z.string().optional(),
    })
    .optional(),
});

/** One link of a transcript. A link with a frame starts afresh: what is before it is kept only for people. */
const linkSchema = z.object({
  previous: z.string().nullable(),
  frame: frameSchema.optional(),
  /** How many of its messages repeat earlier ones. */
  repeated: z.int().optional(),
  messages: z.array(messageSchema),
  memory: memorySchema,
});

export type Frame = z.infer<typeof frameSchema>;
export type Memory = z.infer<typeof memorySchema>;
type Link = Omit<z.infer<typeof linkSchema>, 'messages'> & { messages: Message[] };

/** What has been said in a conversation. */
export interface Transcript {
  frame: Frame;
  messages: Message[];
  memory: Memory;
}

/** By head, which is a hash of the content: no entry goes stale, and a turn reads only its own links. */
const recent = new LRUCache<string, Transcript>({ max: 64 });

/**
 * Each turn stores only what it adds, under the hash of its content. Returns the new head. With `forV1`,
 * a reply also gets the fields that a worker of 0.1.0 reads.
 */
export async function append(
  bucket: Bucket,
  link: Link,
  { forV1 }: { forV1?: boolean } = {},
): Promise<string> {
  const messages = link.messages.map((one) =>
    forV1 && one.role === 'assistant' ? { ...one, ...asUnordered(one) } : one,
  );
  const text = recordText({ ...link, messages });
  const head = digest(text);
  await bucket.write(`transcripts/${head}`, text);
  return head;
}

/** The transcript as the model is sent it. */
export async function load(bucket: Bucket, head: string): Promise<Transcript> {
  const { frame, messages, memory } = recent.get(head) ?? (await gather(bucket, head));
  recent.set(head, { frame, messages, memory });
  // Callers add to both.
  return { frame, messages: [...messages], memory: structuredClone(memory) };
}

async function gather(bucket: Bucket, head: string): Promise<Transcript> {
  const newest = await readLink(bucket, head);
  const batches = [];
  for (let link = newest; ; link = await readLink(bucket, link.previous ?? '')) {
    batches.push(link.messages);
    const known = link.frame ? { frame: link.frame, messages: [] } : recent.get(link.previous ?? '');
    if (!known) continue;
    return {
      frame: known.frame,
      messages: [known.messages, ...batches.reverse()].flat(),
      memory: newest.memory,
    };
  }
}

/** Everything that was said on the way to these heads, each message once, also what summaries replaced. */
export async function wholeTranscripts(bucket: Bucket, heads: string[]): Promise<Message[]> {
  const seen = new Set<string>();
  const said: Message[][] = [];
  for (const head of heads) {
    const batches: Message[][] = [];
    for (let name: string | null = head; name !== null && !seen.has(name);) {
      seen.add(name);
      const { previous, frame, messages, repeated = 0 }: Link = await readLink(bucket, name);
      if (frame && previous === null) batches.push([{ role: 'system', text: frame.system }, ...messages]);
      else batches.push(frame ? messages.slice(1, messages.length - repeated) : messages);
      name = previous;
    }
    said.push(...batches.reverse());
  }
  return said.flat();
}

async function readLink(bucket: Bucket, name: string): Promise<Link> {
  const link = await readRecord(bucket, `transcripts/${name}`, linkSchema);
  if (!link) throw new StorageFailure(`The transcript ${name} is missing from Belay's store.`);
  return {
    ...link,
    messages: link.messages.map((one) => (one.role === 'assistant' ? orderedReply(one) : one)),
  };
}

/** A reply that has both shapes is read by its parts. */
function orderedReply(stored: AssistantMessage | UnorderedReply): Message {
  if (!('parts' in stored)) return asParts(stored);
  const { role, model, prefix, parts, sealed } = stored;
  return { role, model, prefix, parts, sealed };
}

/** Without its signatures, since 0.1.0 would send them after another prefix than the one that they are bound to. */
function asUnordered(message: AssistantMessage): UnorderedReply {
  return {
    role: 'assistant',
    text: textOf(message),
    reasoning: message.parts.flatMap((part) =>
      part.type === 'reasoning' && !part.sealed ? [{ text: part.text }] : [],
    ),
    calls: callsOf(message).map(({ sealed, ...plain }) => rounded(plain)),
  };
}

function asParts({ role, model, text, reasoning, calls }: UnorderedReply): Message {
  return {
    role,
    model,
    parts: [
      ...reasoning.map((part) => ({ type: 'reasoning' as const, ...part })),
      { type: 'text', text },
      ...calls.map((part) => ({ type: 'call' as const, ...part })),
    ],
    // Unsigned reasoning went back in this field, which the server may go on demanding.
    sealed: reasoning.some((part) => !part.sealed) ? { chat: { field: 'reasoning_content' } } : undefined,
  };
}
