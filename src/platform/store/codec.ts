import type { Payload, PayloadCodec, SerializationContext } from '@temporalio/common';
import { readJson } from '../../core/json-text.js';
import { isObject } from '../../core/json.js';
import { digest, StorageFailure, type Store } from './store.js';

/** With at most 128 calls started in one workflow task, this keeps the task under Temporal's 4 MiB. */
const LARGEST_INLINE_BYTES = 24_000;
const MARK = 'belay-stored';
const BATCH_START = Buffer.from('{"batch":');

/**
 * The safety net under Temporal's size limits: a large payload goes to its run's bucket,
 * and history holds a small JSON reference to it.
 */
export function storeCodec(store: Store): PayloadCodec {
  async function put(payload: Payload, context?: SerializationContext): Promise<Payload> {
    const { data, metadata } = payload;
    const run = context && 'workflowId' in context ? context.workflowId : undefined;
    if (!data || data.length <= LARGEST_INLINE_BYTES || run === undefined) return payload;
    if (isLocalBatch(data, context)) return payload;
    const storedAs = `payloads/${digest(data)}`;
    await store.run(run).write(storedAs, data);
    const reference = Buffer.from(JSON.stringify({ run, storedAs, bytes: data.length }));
    return { metadata: { ...metadata, [MARK]: Buffer.from('1') }, data: reference };
  }

  async function get(payload: Payload): Promise<Payload> {
    const { [MARK]: marked, ...metadata } = payload.metadata ?? {};
    if (!marked) return payload;
    const reference: unknown = JSON.parse(Buffer.from(payload.data ?? []).toString());
    const { run, storedAs } = isObject(reference) ? reference : {};
    const data = await store.run(String(run)).read(String(storedAs));
    if (data) return { metadata, data };
    throw new StorageFailure(
      `The payload ${String(storedAs)} of run ${String(run)} is not in this store. All processes must share one store.`,
    );
  }

  return {
    encode: (payloads, context) => Promise.all(payloads.map((payload) => put(payload, context))),
    decode: (payloads) => Promise.all(payloads.map(get)),
  };
}

/** A local activity's input never leaves its worker. A batch's is worth knowing, since it may hold the whole state. */
function isLocalBatch(data: Uint8Array, context?: SerializationContext): boolean {
  return (
    context?.type === 'activity' && context.isLocal && BATCH_START.every((byte, at) => data[at] === byte)
  );
}

/** What Belay's clients and workers put every payload through. */
export function payloadCodecs(store: Store): PayloadCodec[] {
  const decisions: PayloadCodec = {
    encode: (payloads) => Promise.resolve(payloads),
    decode: (payloads) => Promise.resolve(payloads.map(withExactEdit)),
  };
  return [storeCodec(store), decisions];
}

/** A decision from Temporal's own tools is JSON as a person typed it, whose numbers the SDK would round. */
function withExactEdit(payload: Payload): Payload {
  const text = Buffer.from(payload.data ?? []).toString();
  if (!text.includes('"edit"')) return payload;
  try {
    const parsed: unknown = JSON.parse(text);
    // Text that reads back the same loses nothing. So it is with Belay's own, whose numbers are held already.
    if (!isObject(parsed) || !('gate' in parsed) || JSON.stringify(parsed) === text) return payload;
    return { ...payload, data: Buffer.from(JSON.stringify(readJson(text))) };
  } catch {
    // Whoever reads the payload says what is wrong with it.
    return payload;
  }
}
