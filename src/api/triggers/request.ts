// What a trigger asks for: the start that its settings and one delivery come to.
import { invalid } from '../../core/api/request-error.js';
import { type StartRequest, startRequestSchema } from '../../core/api/requests.js';
import { type Json, type JsonObject, own } from '../../core/json.js';
import { BadCondition, conditionOver } from '../../core/plan/condition.js';
import { parseInput } from '../../core/plan/inputs.js';
import { formatPath, type Path } from '../../core/plan/path.js';
import { asText, BadReference, referencesIn, renderJson } from '../../core/plan/references.js';
import type { Plan } from '../../core/plan/schema.js';
import { CallFailure } from '../../core/run/call.js';
import { meterHere, threaded } from '../../platform/threads.js';
import type { Caller } from '../access/keyring.js';
import { DELIVERY_NAMES, type TriggerConfig } from './schema.js';
import type { Delivery } from './signature.js';

type Declared = NonNullable<Plan['inputs']>;

/** A trigger has a runner's rights, and no more. */
export function callerOf(name: string): Caller {
  return { name: `trigger:${name}`, roles: ['runner'] };
}

/** With its references as they are written. */
export function startOf({ verify, secretEnv, when, ...start }: TriggerConfig): StartRequest {
  return start;
}

/** The names of the inputs that a delivery has a part in. */
export function filledInputs({ inputs = {} }: TriggerConfig): string[] {
  return Object.entries(inputs).flatMap(([name, value]) => (referencesIn(value).length > 0 ? [name] : []));
}

export function holdsFor(when: string, values: JsonObject): boolean {
  return conditionOver(when, DELIVERY_NAMES)(values, meterHere());
}

const holdsAnywhere = threaded(import.meta.url, { holdsFor }, { what: 'The condition' });

export async function isWanted({ when }: TriggerConfig, { body, event }: Delivery): Promise<boolean> {
  if (when === undefined) return true;
  try {
    return await holdsAnywhere(undefined, when, { body, event });
  } catch (error) {
    if (!(error instanceof BadCondition || error instanceof CallFailure)) throw error;
    const advice = 'If the sender has other events too, test event or has(body.KEY) first';
    throw misfit('bad_condition', ['when'], `${error.message}. ${advice}`);
  }
}

/** References are filled in once: what a body holds is never read for more of them. */
export function requestOf(
  trigger: TriggerConfig,
  { body, event }: Delivery,
  declared: Declared,
): StartRequest {
  const values: JsonObject = { body, event };
  function fill(template: Json, at: Path): Json {
    try {
      return renderJson(template, (root) => own(values, root));
    } catch (error) {
      throw error instanceof BadReference ? misfit('bad_reference', at, error.message) : error;
    }
  }
  const request = startOf(trigger);
  for (const field of ['goal', 'context', 'workItem'] as const) {
    const template = request[field];
    if (template === undefined) continue;
    const { data, error } = startRequestSchema.shape[field].safeParse(asText(fill(template, [field]) ?? ''));
    if (error) throw misfit('invalid_value', [field], error.issues[0]?.message ?? 'not valid');
    request[field] = data;
  }
  request.inputs &&= Object.fromEntries(
    Object.entries(request.inputs).map(([name, template]) => [
      name,
      asDeclared(fill(template, ['inputs', name]), own(declared, name)),
    ]),
  );
  return request;
}

/** An issue's number suits a string input, and its digits a number. Null leaves the input to its default. */
export function asDeclared(value: Json, input: Declared[string] | undefined): Json {
  return value === null || !input ? value : parseInput(asText(value), input.type);
}

function misfit(code: string, at: Path, message: string): Error {
  return invalid('The delivery does not fit the trigger', [{ code, path: formatPath(at), message }]);
}
