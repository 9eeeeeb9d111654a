import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { Webhook, WebhookVerificationError } from 'standardwebhooks';
import type { Verify } from '../../core/api/trigger.js';
import { isObject, type Json } from '../../core/json.js';
import { parseBody } from '../body.js';
import { HttpProblem } from '../problems.js';
import type { TriggerConfig } from './schema.js';

const BASE64_SECRET = /^(whsec_)?([A-Za-z\d+/]{4})+([A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;

/** A request as it came. */
export interface Post {
  headers: IncomingHttpHeaders;
  bytes: Buffer;
}

/** A request that the holder of the secret has sent. */
export interface Delivery {
  /** The same in a redelivery, and beyond the reach of anyone who lacks the secret. */
  identity: string | Buffer;
  body: Json;
  /** The sender's name for what happened, or empty. */
  event: string;
}

/** Each throws a 401, and reads the body only once the request has passed. */
export const VERIFIERS: Record<Verify, (post: Post, secret: string) => Delivery> = {
  github({ headers, bytes }, secret) {
    const signature = `sha256=${createHmac('sha256', secret).update(bytes).digest('hex')}`;
    requireHeader(headers, 'X-Hub-Signature-256', signature);
    // X-GitHub-Delivery is not signed: with a new one, a captured request would start a second run.
    return { identity: bytes, body: parseBody(payloadOf(bytes)), event: headerOf(headers, 'X-GitHub-Event') };
  },

  gitlab({ headers, bytes }, secret) {
    requireHeader(headers, 'X-Gitlab-Token', secret);
    // The token signs nothing, and vouches for the whole request. Two events may have the same body.
    const identity = headerOf(headers, 'Idempotency-Key') || bytes;
    return { identity, body: parseBody(bytes), event: headerOf(headers, 'X-Gitlab-Event') };
  },

  standard({ headers, bytes }, secret) {
    const names = ['webhook-id', 'webhook-timestamp', 'webhook-signature'];
    const signed = Object.fromEntries(names.map((name) => [name, headerOf(headers, name)]));
    try {
      new Webhook(secret).verify(bytes, signed, { jsonParse: false });
    } catch (error) {
      if (!(error instanceof WebhookVerificationError)) throw error;
      const rule = `It needs ${names.join(', ')}, made with the trigger's secret within five minutes of now.`;
      throw new HttpProblem(401, `The request is refused: ${error.message.toLowerCase()}. ${rule}`);
    }
    const body = parseBody(bytes);
    const event = isObject(body) && typeof body.type === 'string' ? body.type : '';
    // Each attempt has a new timestamp and signature.
    return { identity: headerOf(headers, 'webhook-id'), body, event };
  },
};

export function secretOf(
  { verify, secretEnv }: TriggerConfig,
  env: NodeJS.ProcessEnv,
): { secret: string } | { problem: string } {
  const secret = env[secretEnv]?.trim();
  if (!secret) return { problem: `the variable ${secretEnv} is not set; give it the sender's secret` };
  if (verify === 'standard' && !BASE64_SECRET.test(secret))
    return { problem: `the variable ${secretEnv} must hold "whsec_" and the secret in base64` };
  return { secret };
}

/** GitHub's default is a form with the JSON in one field. The content type is not signed, so the bytes decide. */
function payloadOf(bytes: Buffer): Buffer {
  if (bytes.toString('latin1', 0, 'payload='.length) !== 'payload=') return bytes;
  return Buffer.from(new URLSearchParams(bytes.toString()).get('payload') ?? '');
}

function requireHeader(headers: IncomingHttpHeaders, name: string, expected: string): void {
  const given = headerOf(headers, name);
  // Node reads a header's bytes as Latin-1. Hashes have one length, which the comparison needs.
  const hash = (bytes: Buffer): Buffer => createHash('sha256').update(bytes).digest();
  if (timingSafeEqual(hash(Buffer.from(given, 'latin1')), hash(Buffer.from(expected)))) return;
  const cause = given === '' ? `The request has no ${name}.` : `The request's ${name} is wrong.`;
  throw new HttpProblem(401, `${cause} Give the sender the same secret as the trigger.`);
}

function headerOf(headers: IncomingHttpHeaders, name: string): string {
  return String(headers[name.toLowerCase()] ?? '');
}
