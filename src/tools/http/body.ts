import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { TextDecoder } from 'node:util';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import { writeJson } from '../../core/json-text.js';
import type { Json } from '../../core/json.js';
import { parseJson } from '../../core/plan/references.js';
import { redact } from '../../workspace/command/redact.js';
import type { Answer } from './exchange.js';

export type Body = { body: Json; truncated?: true; note?: string };

type Secrets = ReadonlyMap<string, string> | undefined;

export async function withoutSecrets(text: string, secrets: Secrets): Promise<string> {
  return secrets ? (await buffer(redact([Buffer.from(text)], secrets))).toString() : text;
}

/** Reads no more than `maxBytes`, counted after decompression. A server may repeat `secrets`, so they are masked. */
export async function readBody(response: Answer, maxBytes: number, secrets?: Secrets): Promise<Body> {
  const chunks: Buffer[] = [];
  let size = 0;
  // Masked before the cut, which could leave half of one, and again after each decoding.
  for await (const chunk of secrets ? redact(unpacked(response), secrets) : unpacked(response)) {
    chunks.push(chunk);
    if ((size += chunk.length) > maxBytes) break;
  }
  const bytes = Buffer.concat(chunks).subarray(0, maxBytes);
  const type = String(response.headers['content-type'] ?? '');
  const decoder = decoderFor(type);
  if (bytes.includes(0) && !decoder.encoding.startsWith('utf-16')) {
    return { body: null, note: 'The body is binary and was left out. Download it with a command.' };
  }
  const text = await withoutSecrets(decoder.decode(bytes, { stream: size > maxBytes }), secrets);
  if (size > maxBytes) {
    const note = `The body was cut at ${maxBytes} bytes. Raise "maxBytes", or send a Range header for the rest.`;
    return { body: text, truncated: true, note };
  }
  const value = /[/+]json\b/i.test(type) ? parseJson(text) : undefined;
  if (value === undefined || !secrets) return { body: value ?? text };
  const masked = await withoutSecrets(writeJson(value), secrets);
  return { body: parseJson(masked) ?? masked };
}

function unpacked(response: Answer): AsyncIterable<Buffer> {
  const encoding = String(response.headers['content-encoding']).toLowerCase();
  if (!['gzip', 'deflate', 'br'].includes(encoding)) return response;
  // Flushing lets the empty body of a HEAD or a 204 through. An error surfaces where the stream is read.
  const unpack =
    encoding === 'br'
      ? createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })
      : createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
  return pipeline(response, unpack, () => undefined);
}

function decoderFor(contentType: string): TextDecoder {
  try {
    return new TextDecoder(/charset="?([\w-]+)/i.exec(contentType)?.[1]);
  } catch {
    return new TextDecoder();
  }
}
