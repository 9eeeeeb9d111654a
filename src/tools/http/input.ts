import { z } from 'zod';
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
    .refine(isPlainUrl, 'expected an http:// or https:// URL without a user or password in it'),
  method: z.preprocess((word) => (typeof word === 'string' ? word.toUpperCase() : word), method).optional(),
  headers: z.record(z.string(), z.string()).optional(),
  body: z.unknown().optional().describe('Text, or a value to send as JSON.'),
  allowStatus: z.array(z.int()).optional(),
  maxBytes: z.int().min(1).max(MOST_BYTES).optional(),
  timeout: durationSchema.optional().describe('Default 60s.'),
});
export type HttpInput = z.infer<typeof input>;

export function isPlainUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password } = new URL(text);
  return /^https?:$/.test(protocol) && !username && !password;
}
