import { z } from 'zod';
import { isWebUrl } from '../../core/hosts.js';
import { durationSchema, type Effect } from '../../core/plan/schema.js';

export const MOST_BYTES = 16_000_000;

const method = z.enum(['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE', 'POST', 'PATCH']);
export const EFFECTS: Record<z.infer<typeof method>, Effect> = {
  GET: 'read',
  HEAD: 'read',
  OPTIONS: 'read',
  PUT: 'idempotent',
  DELETE: 'idempotent',
  POST: 'once',
  PATCH: 'once',
};

export const input = z.strictObject({
  url: z
    .string()
    .max(16_000)
    .refine(isWebUrl, 'expected an http:// or https:// URL without a user or password in it'),
  query: z.record(z.string(), z.string().nullable()).optional().describe('Encoded and added to the URL.'),
  method: z.preprocess((word) => (typeof word === 'string' ? word.toUpperCase() : word), method).optional(),
  headers: z.record(z.string(), z.string()).optional(),
  body: z.unknown().optional().describe('Text, or a value to send as JSON.'),
  allowStatus: z.array(z.int()).optional(),
  maxBytes: z.int().min(1).max(MOST_BYTES).optional(),
  timeout: durationSchema.optional().describe('Default 60s.'),
});
export type HttpInput = z.infer<typeof input>;

/** The URL's own query stays as it is written. A parameter that is null is left out. */
export function urlOf({ url, query = {} }: HttpInput): URL {
  const whole = new URL(url);
  const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== null);
  if (given.length > 0) whole.search += `${whole.search && '&'}${new URLSearchParams(given).toString()}`;
  return whole;
}
