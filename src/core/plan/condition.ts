import { Environment, EvaluationError, ParseError, TypeError as CelTypeError } from '@marcbachmann/cel-js';
import { RE2JS } from 're2js';
import { escapeKey, isNumber, readNumber, spellingOf, unescapeKey } from '../exact-number.js';
import { isObject, type Json, type JsonObject } from '../json.js';
import { celNumber, Decimal, registerNumbers } from './condition-numbers.js';
import { BadCondition, CONTEXT_NAMES, rewrite, type Rewritten } from './condition-rewrite.js';
import { parseJson } from './references.js';

export { BadCondition };

export interface ConditionValues extends Partial<Record<(typeof CONTEXT_NAMES)[number], Json>> {
  inputs: JsonObject;
  steps: Record<string, { status: string; output?: Json }>;
}

const LONGEST_PATTERN = 1000;

let shared: Environment | undefined;

function environment(): Environment {
  if (shared) return shared;
  shared = new Environment({ homogeneousAggregateLiterals: false })
    .registerVariable('inputs', 'dyn')
    .registerVariable('steps', 'dyn')
    .registerFunction('json(dyn): dyn', (value: unknown) => {
      if (typeof value === 'bigint' && !Number.isSafeInteger(Number(value))) return celNumber(String(value));
      const parsed = typeof value === 'string' ? parseJson(value) : undefined;
      return parsed === undefined ? value : toCel(parsed);
    })
    .registerFunction('index(dyn): dyn', (key: unknown) =>
      typeof key === 'number' && Number.isInteger(key) ? BigInt(key) : key,
    )
    .registerFunction('string.matchesLinear(string): bool', (text: string, pattern: string) =>
      compilePattern(pattern).matcher(text).find(),
    );
  for (const name of CONTEXT_NAMES) shared.registerVariable(name, 'dyn');
  registerNumbers(shared);
  return shared;
}

function compilePattern(pattern: string): RE2JS {
  if (pattern.length > LONGEST_PATTERN) {
    throw new BadCondition(`a pattern has at most ${LONGEST_PATTERN} characters`);
  }
  return RE2JS.compile(pattern);
}

/** Objects become Maps, because cel-js takes a key named `constructor` for the object's class. */
function toCel(value: unknown): unknown {
  if (typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (isNumber(value)) return celNumber(spellingOf(value));
  if (Array.isArray(value)) return value.map(toCel);
  if (!isObject(value)) return value ?? null;
  return new Map(Object.entries(value).map(([key, part]) => [unescapeKey(key), toCel(part)]));
}

/** The output is fetched only if the condition reads it, since one that was cut cannot be read. */
function stepToCel(step: ConditionValues['steps'][string]): unknown {
  let output: unknown;
  return {
    status: step.status,
    get output(): unknown {
      return (output ??= toCel(step.output));
    },
  };
}

function fromCel(value: unknown): Json {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'number' && Number.isFinite(value)) return value;
  const digits =
    typeof value === 'bigint' ? String(value) : value instanceof Decimal ? value.text : undefined;
  if (digits !== undefined) return readNumber(digits) ?? digits;
  if (Array.isArray(value)) return value.map(fromCel);
  const isPlain = isObject(value) && Object.getPrototypeOf(value) === Object.prototype;
  const entries: [unknown, unknown][] | undefined =
    value instanceof Map ? [...value] : isPlain ? Object.entries(value) : undefined;
  if (!entries)
    throw new BadCondition('its value is not JSON; string() turns a time or a duration into text');
  return Object.fromEntries(entries.map(([key, part]) => [escapeKey(String(key)), fromCel(part)]));
}

/** A condition gives true or false, and so does the text "true". An expression gives any value. */
export type CelUse = 'condition' | 'expression';

function compile(source: string, use: CelUse): Rewritten {
  const { ast } = environment().parse(source);
  const rewritten = rewrite(ast);
  if (use === 'condition') rewritten.source = `json(${rewritten.source})`;
  const { error } = environment().check(rewritten.source);
  if (error) throw error;
  return rewritten;
}

function explained(source: string, use: CelUse, error: unknown): BadCondition {
  const isCels =
    error instanceof ParseError || error instanceof EvaluationError || error instanceof CelTypeError;
  const cause = isCels ? error.summary : error instanceof Error ? error.message : String(error);
  const shown = source.length > 200 ? `${source.slice(0, 200)}…` : source;
  return new BadCondition(`in the ${use} "${shown}": ${cause.replaceAll('matchesLinear', 'matches')}`);
}

function hint(source: string, use: CelUse): string {
  if (source.includes('{{'))
    return `; ${use === 'condition' ? 'a' : 'an'} ${use} takes no {{ }}: write inputs.NAME or steps.ID.output`;
  if (/\b(?:steps|inputs)\.(?:\d|\w+-[A-Za-z_])/.test(source)) {
    return "; a name with a hyphen or a leading digit is written steps['my-step']";
  }
  return '';
}

/** What a condition or an expression reads. Throws BadCondition if it could never be evaluated. */
export function conditionNames(
  source: string,
  use: CelUse = 'condition',
): Omit<Rewritten, 'source' | 'patterns'> {
  try {
    const { steps, outputs, inputs, names, patterns } = compile(source, use);
    patterns.forEach(compilePattern);
    const { type = 'dyn' } = environment().check(source);
    if (use === 'condition' && type !== 'bool' && type !== 'dyn')
      throw new BadCondition(`it must give true or false, not ${type}`);
    return { steps, outputs, inputs, names };
  } catch (error) {
    throw new BadCondition(explained(source, use, error).message + hint(source, use));
  }
}

export function evaluateCondition(source: string, values: ConditionValues): boolean {
  return evaluate(source, 'condition', values, (result) => {
    if (typeof result === 'boolean') return result;
    throw new BadCondition('it must give true or false; compare the value with something');
  });
}

export function evaluateExpression(source: string, values: ConditionValues): Json {
  return evaluate(source, 'expression', values, fromCel);
}

function evaluate<T>(source: string, use: CelUse, values: ConditionValues, read: (result: unknown) => T): T {
  try {
    const compiled = compile(source, use);
    const steps = Object.entries(values.steps).map(([id, step]) => [id, stepToCel(step)] as const);
    const named = CONTEXT_NAMES.map(
      (name) => [name, toCel(compiled.names.has(name) ? values[name] : null)] as const,
    );
    const context = { ...Object.fromEntries(named), inputs: toCel(values.inputs), steps: new Map(steps) };
    return read(environment().evaluate(compiled.source, context));
  } catch (error) {
    throw explained(source, use, error);
  }
}

/** Whether a valid `when` beside `forEach` is asked for each item, and not once for the step. */
export function asksOfItem(source: string): boolean {
  const { names } = conditionNames(source);
  return names.has('item') || names.has('index');
}

/** A condition outside any flow, which reads only `names`. It and its result throw BadCondition. */
export function conditionOver(source: string, names: string[]): (values: JsonObject) => boolean {
  function explaining<T>(act: () => T): T {
    try {
      return act();
    } catch (error) {
      throw explained(source, 'condition', error);
    }
  }
  const own = names.reduce((env, name) => env.registerVariable(name, 'dyn'), environment().clone());
  const rewritten = explaining(() => {
    if (/^\s*\$?\{\{/.test(source)) throw new BadCondition(`it takes no {{ }}: write ${names[0]}.KEY`);
    const found = rewrite(own.parse(source).ast);
    found.patterns.forEach(compilePattern);
    found.source = `json(${found.source})`;
    const { error } = own.check(found.source);
    if (error) throw new BadCondition(`${error.summary}; it can read ${names.join(' and ')}`);
    if (found.names.size + found.inputs.size + found.steps.size > 0)
      throw new BadCondition(`it can read only ${names.join(' and ')}`);
    const { type = 'dyn' } = own.check(source);
    if (type !== 'bool' && type !== 'dyn') throw new BadCondition(`it must give true or false, not ${type}`);
    return found.source;
  });
  return (values) =>
    explaining(() => {
      const context = Object.fromEntries(names.map((name) => [name, toCel(values[name])]));
      const result: unknown = own.evaluate(rewritten, context);
      if (typeof result === 'boolean') return result;
      throw new BadCondition('it must give true or false; compare the value with something');
    });
}
