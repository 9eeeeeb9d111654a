// The mistakes that a trigger can be seen to have before any delivery comes.
import { RequestError } from '../../core/api/request-error.js';
import { type Json, own } from '../../core/json.js';
import { BadCondition, conditionOver } from '../../core/plan/condition.js';
import { resolveInputs } from '../../core/plan/inputs.js';
import { formatPath, parsePath, type Path } from '../../core/plan/path.js';
import { parseTemplate, referencesIn } from '../../core/plan/references.js';
import type { Validation } from '../../core/plan/checked.js';
import type { Problem } from '../../core/plan/schema.js';
import { authoriseStart, type StandingOf } from '../access/runner.js';
import { asDeclared, callerOf, filledInputs, startOf } from './request.js';
import { DELIVERY_NAMES, FILLED_FIELDS, type TriggerConfig } from './schema.js';

/** What a trigger needs to know of the registered flows. They are read at each use. */
export interface Registry {
  flowOf: (name: string) => Promise<Validation>;
  standingOf: StandingOf;
}

/** What the trigger's own lines show. Paths begin at the top of the config, here and below. */
export function* checkAsWritten(name: string, trigger: TriggerConfig): Generator<Problem> {
  const { flow, goal, inputs = {}, when } = trigger;
  if ((flow === undefined) === (goal === undefined))
    yield problem(name, [], 'invalid_value', 'give exactly one of "flow" and "goal"');
  else if (goal !== undefined && Object.keys(inputs).length > 0)
    yield problem(
      name,
      ['inputs'],
      'unknown_input',
      'a goal takes no inputs; write {{body.KEY}} in the goal',
    );
  try {
    if (when !== undefined) conditionOver(when, DELIVERY_NAMES);
  } catch (error) {
    if (!(error instanceof BadCondition)) throw error;
    yield problem(name, ['when'], 'bad_condition', error.message);
  }
  for (const [field, value] of Object.entries<Json>(startOf(trigger))) {
    const parts: [Path, Json][] =
      field === 'inputs'
        ? Object.entries(inputs).map(([key, part]) => [[field, key], part])
        : [[[field], value]];
    for (const [at, part] of parts) {
      const message = referenceMistake(field, part);
      if (message) yield problem(name, at, 'bad_reference', message);
    }
  }
}

function referenceMistake(field: string, value: Json): string | undefined {
  const references = referencesIn(value);
  if (!FILLED_FIELDS.some((filled) => filled === field))
    return (
      references[0] && `a delivery cannot choose "${field}"; only ${FILLED_FIELDS.join(', ')} take references`
    );
  const unknown = references.find(
    ({ root, path }) => root !== 'body' && (root !== 'event' || path.length > 0),
  );
  const unread = typeof value === 'string' ? unreadReference(value) : undefined;
  const wrong = unknown?.text ?? unread;
  return wrong && `${wrong} is not a reference that a trigger can fill; write {{body.KEY}} or {{event}}`;
}

/** Such as `${{ body.ref }}` or `{{body.ref | upper}}`, which would reach the run as they stand. */
function unreadReference(template: string): string | undefined {
  return parseTemplate(template.replaceAll('\\{{', ''))
    .flatMap((part) =>
      typeof part === 'string' ? (/\$?\{\{\s*body\b[^}]{0,80}\}{0,2}/.exec(part) ?? []) : [],
    )
    .at(0);
}

/** What the trigger's flow and the rest of the config show. A flow's own errors are for `belay validate` to tell. */
export async function checkAgainstFlow(
  name: string,
  trigger: TriggerConfig,
  { flowOf, standingOf }: Registry,
): Promise<Problem[]> {
  const { checked, errors = [] } = trigger.flow === undefined ? {} : await flowOf(trigger.flow);
  const found = errors.filter(({ code, line }) => code === 'unknown_flow' && line === undefined);
  if (checked) {
    const { plan } = checked;
    const given = Object.entries(trigger.inputs ?? {}).map(
      ([key, value]) => [key, asDeclared(value, own(plan.inputs ?? {}, key))] as const,
    );
    const filled = filledInputs(trigger).map((key) => formatPath(['inputs', key]));
    const misfits = resolveInputs(plan, Object.fromEntries(given)).errors;
    found.push(...misfits.filter(({ code, path }) => code === 'unknown_input' || !filled.includes(path)));
  }
  try {
    await authoriseStart(standingOf, callerOf(name), startOf(trigger));
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    const message = `it has only a runner's rights. ${error.message}`;
    found.push({ code: 'denied', path: error.errors[0]?.path ?? '', message });
  }
  return found.map(({ code, path, message }) => problem(name, parsePath(path), code, message));
}

export function problem(name: string, at: Path, code: string, message: string): Problem {
  return { code, path: formatPath(['triggers', name, ...at]), message: `trigger "${name}": ${message}` };
}
