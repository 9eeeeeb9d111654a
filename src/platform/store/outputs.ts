import { Readable } from 'node:stream';
import { readJson, writeJson } from '../../core/json-text.js';
import type { Json } from '../../core/json.js';
import { LIMITS } from '../../core/limits.js';
import type { BlobRef, Output } from '../../core/view/schema.js';
import { type Bucket, digest, StorageFailure } from './store.js';

const PREVIEW_CHARS = 1000;

/** A small value travels as it is. A large one is stored under the hash of its content, and leaves a preview. */
export async function putOutput(bucket: Bucket, value: Json): Promise<Output> {
  const format = typeof value === 'string' ? 'text' : 'json';
  const text = typeof value === 'string' ? value : writeJson(value);
  if (text.length <= LIMITS.inlineChars) return { output: value };
  const data = Buffer.from(text);
  const blob: BlobRef = { id: digest(data), bytes: data.length, format };
  await bucket.write(blobKey(blob.id), data);
  return referenceTo(blob, text);
}

export function referenceTo(blob: BlobRef, beginning: string): Output {
  return { output: beginning.slice(0, PREVIEW_CHARS).replace(/[\ud800-\udbff]$/, ''), truncated: true, blob };
}

export async function readOutput(bucket: Bucket, output: Output): Promise<Json> {
  if (!output.blob) return output.output;
  const text = await readBlob(bucket, output.blob);
  return output.blob.format === 'text' ? text : readJson(text);
}

export async function readBlob(bucket: Bucket, blob: BlobRef): Promise<string> {
  const bytes = await bucket.read(blobKey(blob.id));
  if (!bytes) throw missing(blob);
  return bytes.toString();
}

function missing({ id }: BlobRef): Error {
  return new StorageFailure(`The output ${id} is missing from Belay's store.`);
}

export async function streamOutput(
  bucket: Bucket,
  { output, blob }: Output,
): Promise<{ format: BlobRef['format']; body: Readable }> {
  if (!blob) {
    const text = typeof output === 'string' ? output : writeJson(output);
    return { format: typeof output === 'string' ? 'text' : 'json', body: Readable.from([Buffer.from(text)]) };
  }
  const body = await bucket.stream(blobKey(blob.id));
  if (!body) throw missing(blob);
  return { format: blob.format, body };
}

export function blobKey(id: string): string {
  return `blobs/${id}`;
}
