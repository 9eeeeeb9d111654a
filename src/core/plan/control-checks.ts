// What can be wrong with groups, called flows, loops, waits and `finally`, beyond their fields' types.
import { canonical, isObject, own } from '../json.js';
import { LIMITS } from '../limits.js';
import { misfit } from './inputs.js';
import { describeValue, type Finding } from './issues.js';
import { stringsIn } from './names.js';
import { suggest } from './nearest.js';
import { parseTemplate } from './references.js';
import { type Plan, planSchema } from './schema.js';
import { faultOfSetting, hasReference, SETTINGS } from './settings.js';
import type { DraftStep, Fields } from './tree.js';

/** Fields that mean nothing without another. */
const NEEDS = new Map([
  ['maxIterations', 'until'],
  ['every', 'until'],
  ['backoff', 'retries'],
  ['maxParallel', 'forEach'],
  ['failFast', 'forEach'],
]);
const ONE_OF = new Map([
  ['wait', ['duration', 'time', 'event']],
  ['flow', ['flow', 'file']],
]);

/** `top` is the plan that runs: the step may be in a flow that it calls. */
export function* checkControl(draft: DraftStep, top: Fields): Generator<Finding> {
  const { step, at, within } = draft;
  const wrong = (field: string, message: string, code = 'invalid_value'): Finding => ({
    code,
    at: [...at, field],
    message,
  });
  for (const [field, needed] of NEEDS) {
    if (step[field] !== undefined && step[needed] === undefined)
      yield wrong(field, `"${field}" has no meaning without "${needed}"; add that, or remove it`);
  }
  const choices = ONE_OF.get(String(step.type)) ?? [];
  const [first, second] = choices.filter((field) => step[field] !== undefined);
  const listed = choices.map((field) => `"${field}"`).join(', ');
  if (choices.length > 0 && first === undefined)
    yield { code: 'missing_field', at, message: `a ${String(step.type)} step needs one of ${listed}` };
  if (second !== undefined) yield wrong(second, `give only one of ${listed}`);
  if (step.type === 'wait' && step.timeout !== undefined && first !== undefined && step.event === undefined)
    yield wrong('timeout', 'only a wait for an "event" has a timeout; remove it');
  for (const setting of SETTINGS) {
    const text = step[setting];
    // The schema has judged a duration without braces.
    const isJudged = setting !== 'time' && setting !== 'event' && !String(text).includes('{{');
    const fault =
      typeof text === 'string' && !isJudged && !hasReference(text) && faultOfSetting(setting, text);
    if (fault) yield wrong(setting, `${fault}, found ${describeValue(text)}`);
  }
  if (step.undo !== undefined && at[at.lastIndexOf('definition') + 1] === 'finally')
    yield wrong('undo', 'nothing in "finally" is undone, since it runs after the undoing; remove "undo"');
  if (step.type === 'group' && Array.isArray(step.steps) && step.steps.length === 0)
    yield wrong('steps', 'must not be empty');
  if ((step.type === 'group' || step.type === 'flow') && within.length === LIMITS.groupDepth)
    yield wrong('type', `groups and called flows nest at most ${LIMITS.groupDepth} deep`, 'limit_exceeded');
  if (step.type === 'flow' && top.origin === 'model')
    yield wrong('type', "a model's plan cannot call a flow; write its steps in a group", 'unsupported_step');
  const called = step.type === 'flow' ? planSchema.safeParse(step.definition).data : undefined;
  if (!called) return;
  yield* checkGivenInputs(draft, called);
  const fault = faultOfCall(draft, called, top);
  if (fault !== undefined) yield wrong(first ?? 'type', fault);
}

/** A planner may revise its plan, and its steps have no life beyond the revision that they are in. */
export function* checkModelsPlan(plan: Fields): Generator<Finding> {
  for (const field of plan.origin === 'model' ? ['finally', 'env'] : []) {
    const advice = field === 'env' ? 'give each step its own' : 'give a step an "undo", or end with a merge';
    if (plan[field] !== undefined)
      yield {
        code: 'invalid_value',
        at: [field],
        message: `a model's plan cannot have "${field}"; ${advice}`,
      };
  }
}

/** A value with a reference in it is checked when the step runs. */
function* checkGivenInputs({ step, at }: DraftStep, { inputs: declared = {} }: Plan): Generator<Finding> {
  const given = isObject(step.inputs) ? step.inputs : {};
  const names = Object.keys(declared);
  for (const [name, input] of Object.entries(declared)) {
    const value = own(given, name) ?? undefined;
    const isLiteral = value !== undefined && ![...stringsIn(value, [])].some(([text]) => hasReference(text));
    const fault = isLiteral && misfit(value, input);
    if (fault)
      yield { code: 'invalid_value', at: [...at, 'inputs', name], message: `the input "${name}": ${fault}` };
    if (value === undefined && input.default === undefined)
      yield {
        code: 'missing_input',
        at: [...at, 'inputs'],
        message: `the called flow needs the input "${name}" (${input.type})`,
      };
  }
  for (const name of Object.keys(given).filter((each) => !names.includes(each))) {
    const hint = names.length === 0 ? '; it takes none' : suggest(name, names);
    yield {
      code: 'unknown_input',
      at: [...at, 'inputs', name],
      message: `the called flow has no input "${name}"${hint}`,
    };
  }
}

/** A called flow is part of its caller's run, so a safeguard that it asks for must be the caller's too. */
function faultOfCall({ step, at, within }: DraftStep, called: Plan, top: Fields): string | undefined {
  const callers = within.filter(({ type }) => type === 'flow');
  const caller = callers.length > 0 ? callers.at(-1)?.definition : top;
  if (!isObject(caller)) return undefined;
  if (called.origin === 'model')
    return `the called flow is a model's plan, and would gain this flow's trust; read it, then remove its "origin"`;
  for (const field of ['isolate', 'snapshots'] as const) {
    if (called[field] === true && caller[field] !== true)
      return `the called flow has "${field}: true", which holds for a whole run; add it to this flow too`;
  }
  if (called.concurrency) {
    const key = keyForCaller(called, called.concurrency.key, step.inputs);
    const held = isObject(caller.concurrency) ? caller.concurrency.key : undefined;
    if (typeof held !== 'string' || spelled(held, (text) => text) !== key)
      return `the called flow has a "concurrency" key, and a run holds only one; give this flow the key ${JSON.stringify(key)}`;
  }
  if (!called.finally?.length) return undefined;
  if (at.includes('finally')) return 'a flow that has "finally" steps cannot be called in "finally"';
  return [...within, step].some(({ until }) => until !== undefined)
    ? 'a flow that has "finally" steps cannot be called in a loop, since they run once, when the run ends'
    : undefined;
}

/** The called flow's key, written in its caller's terms. */
function keyForCaller({ inputs: declared = {} }: Plan, key: string, given: unknown): string {
  return spelled(key, (text, name) => {
    const value = (isObject(given) ? own(given, name) : undefined) ?? own(declared, name)?.default;
    return typeof value === 'string'
      ? spelled(value, (same) => same)
      : value === undefined
        ? text
        : canonical(value);
  });
}

/** A key with each reference in one spelling, or in place of that what `fill` gives for it. */
function spelled(key: string, fill: (text: string, input: string) => string): string {
  return parseTemplate(key)
    .map((part) => {
      if (typeof part === 'string') return part;
      const text = `{{${[part.root, ...part.path].join('.')}}}`;
      return part.path.length === 1 ? fill(text, String(part.path[0])) : text;
    })
    .join('');
}
