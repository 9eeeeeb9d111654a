// A flow's `concurrency`: what is checked when the flow is read, and the key once the inputs are known.
import { isObject, type JsonObject } from '../json.js';
import type { Finding } from './issues.js';
import { suggest } from './nearest.js';
import { BadReference, parseTemplate, renderText } from './references.js';
import type { Concurrency, Plan, Problem } from './schema.js';

/** The key becomes part of a workflow's id. */
const KEY_CHARS = 200;

/** It trusts no field's type, so it also serves a plan with errors. */
export function* checkConcurrency({
  concurrency,
  inputs,
  origin,
}: Record<string, unknown>): Generator<Finding> {
  if (concurrency === undefined) return;
  if (origin === 'model') {
    const message = `a model's plan cannot hold up or cancel other runs; remove "concurrency", or "origin" once you have read the plan`;
    yield { code: 'denied', at: ['concurrency'], message };
  }
  if (!isObject(concurrency) || typeof concurrency.key !== 'string') return;
  const declared = isObject(inputs) ? Object.keys(inputs) : [];
  for (const part of parseTemplate(concurrency.key)) {
    if (typeof part === 'string') continue;
    const name = String(part.path[0] ?? '');
    if (part.root === 'inputs' && (name === '' || declared.includes(name))) continue;
    const why =
      part.root === 'inputs'
        ? `there is no input "${name}"${declared.length > 0 ? suggest(name, declared) : '; declare it under "inputs"'}`
        : 'the key is taken before the first step, so it can refer only to inputs, as {{inputs.NAME}}';
    yield { code: 'unknown_reference', at: ['concurrency', 'key'], message: `${part.text}: ${why}` };
  }
}

/** The plan's `concurrency` with its defaults and its key filled in, or else what is wrong with that key. */
export function resolveConcurrency(
  { concurrency }: Pick<Plan, 'concurrency'>,
  inputs: JsonObject,
): { concurrency?: Concurrency; errors: Problem[] } {
  if (!concurrency) return { errors: [] };
  const refuse = (message: string): { errors: Problem[] } => ({
    errors: [{ code: 'invalid_value', path: 'concurrency.key', message }],
  });
  const { limit = 1, policy = 'queue' } = concurrency;
  try {
    const key = renderText(concurrency.key, (root) => (root === 'inputs' ? inputs : undefined));
    if (key.trim() === '') return refuse('with these inputs the key is empty');
    if (key.length > KEY_CHARS)
      return refuse(`with these inputs the key has ${key.length} characters; the limit is ${KEY_CHARS}`);
    if (/[\p{Cc}\p{Cs}]/u.test(key))
      return refuse(`the key ${JSON.stringify(key)} has a line break or another control character`);
    return { concurrency: { key, limit, policy }, errors: [] };
  } catch (error) {
    if (!(error instanceof BadReference)) throw error;
    return refuse(error.message);
  }
}
