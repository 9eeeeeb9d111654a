// Finds the JSON in an agent's last reply that fits its step's `outputSchema`.
import { z } from 'zod';
import { standIn } from '../../../core/exact-number.js';
import type { Json, JsonObject } from '../../../core/json.js';
import { CallFailure } from '../../../core/run/call.js';
import { errorMessage } from '../../../core/text.js';
import { needThread, threaded } from '../../../platform/threads.js';
import { jsonIn } from './json-in-text.js';

const QUICK_CHARS = 32_000;
/** A pattern may backtrack, and references may nest their choices. Either can take for ever on a short reply. */
const MAY_BE_SLOW = /"(pattern|patternProperties|\$ref)":/;

interface Found {
  value?: Json;
  problem?: string;
}

export function findResult(reply: string, schema: JsonObject): Promise<Found> {
  return findAnywhere(undefined, reply, schema);
}

const findAnywhere = threaded(
  import.meta.url,
  { firstFit },
  { what: 'Checking the reply against outputSchema' },
);

export function firstFit(reply: string, schema: JsonObject): Found {
  const written = JSON.stringify(schema);
  if (reply.length + written.length > QUICK_CHARS || MAY_BE_SLOW.test(written)) needThread();
  const checker = checkerOf(schema);
  let problem = 'it holds no JSON';
  for (const value of jsonIn(reply)) {
    const { error } = checker.safeParse(standIn(value));
    if (!error) return { value };
    problem = z.prettifyError(error).slice(0, 2000);
  }
  return { problem };
}

export function checkerOf(schema: JsonObject): z.ZodType {
  try {
    return z.fromJSONSchema(standIn(schema));
  } catch (error) {
    const why = errorMessage(error);
    throw new CallFailure(
      'invalid_arguments',
      `Belay cannot check replies against this outputSchema: ${why}`,
    );
  }
}
