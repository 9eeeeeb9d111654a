import { writeJson } from '../json-text.js';
import type { JsonObject } from '../json.js';
import { LIMITS } from '../limits.js';
import { asText } from '../plan/references.js';
import type { Input } from '../plan/schema.js';
import { clip } from '../text.js';

const PREVIEW_CHARS = 200;

export interface ShownInputs {
  inputs: JsonObject;
  truncatedInputs?: string[];
}

/** Inputs as a run shows them. Where they are too large to travel whole, each long one becomes a preview. */
export function previewInputs(inputs: JsonObject): ShownInputs {
  if (writeJson(inputs).length <= LIMITS.inlineChars) return { inputs };
  const previews = Object.entries(inputs).flatMap(([name, value]): [string, string][] => {
    const text = typeof value === 'string' ? value : writeJson(value);
    return text.length > PREVIEW_CHARS ? [[name, clip(text, PREVIEW_CHARS)]] : [];
  });
  if (previews.length === 0) return { inputs };
  return {
    inputs: { ...inputs, ...Object.fromEntries(previews) },
    truncatedInputs: previews.map(([name]) => name),
  };
}

const TYPES: Record<Input['type'], string> = {
  string: 'text',
  number: 'a number',
  integer: 'a whole number',
  boolean: 'true or false',
  array: 'a JSON list',
  object: 'a JSON object',
};

/** What a person may give for an input or a field, such as `a whole number, at least 1`. */
export function describeInput({ type, enum: choices, minimum, maximum, pattern }: Input): string {
  if (choices) return `one of ${choices.map(asText).join(', ')}`;
  if (pattern !== undefined) return `text that matches ${pattern}`;
  if (minimum !== undefined && maximum !== undefined) return `${TYPES[type]} from ${minimum} to ${maximum}`;
  if (minimum !== undefined) return `${TYPES[type]}, at least ${minimum}`;
  return maximum === undefined ? TYPES[type] : `${TYPES[type]}, at most ${maximum}`;
}
