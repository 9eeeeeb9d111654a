import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { effectSchema, jsonSchema } from '../../core/plan/schema.js';
import { readRecord, recordText } from '../../platform/store/records.js';
import { type Bucket, digest, StorageFailure } from '../../platform/store/store.js';
import { filledPermissionsSchema } from './schema.js';

/** The permissions and the tools with which a run started. */
const grantSchema = z.object({
  permissions: filledPermissionsSchema,
  /** The run's inputs that a trigger filled from a delivery. */
  untrustedInputs: z.array(z.string()).optional(),
  tools: z.array(
    z.object({
      name: z.string(),
      description: z.string(),
      effect: effectSchema,
      origin: z.enum(['built_in', 'mcp', 'custom']),
      inputSchema: z.record(z.string(), jsonSchema),
      instructions: z.string().optional(),
    }),
  ),
});

export type Grant = z.infer<typeof grantSchema>;

const MOST_CACHED = 64;
/** A key is the hash of its grant, so runs can share an entry and none goes stale. */
const cache = new LRUCache<string, Grant>({ max: MOST_CACHED });

/** Gives the key for `RunSpec.grant`. */
export async function storeGrant(bucket: Bucket, grant: Grant): Promise<string> {
  const text = recordText(grant);
  const key = `grants/${digest(text)}`;
  await bucket.write(key, text);
  return key;
}

export async function loadGrant(bucket: Bucket, key: string): Promise<Grant> {
  const grant = cache.get(key) ?? (await readRecord(bucket, key, grantSchema));
  if (!grant) throw new StorageFailure(`The run's permissions (${key}) are missing from Belay's store.`);
  cache.set(key, grant);
  return grant;
}
