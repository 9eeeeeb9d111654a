import { Environment, EvaluationError, ParseError, TypeError as CelTypeError } from '@marcbachmann/cel-js';
import { RE2JS } from 're2js';
import { isNumber, spellingOf, unescapeKey } from '../exact-number.js';
import { isObject, type Json, type JsonObject } from '../json.js';
import { celNumber, registerNumbers } from './condition-numbers.js';
import { BadCondition, rewrite, type Rewritten } from './condition-rewrite.js';
import { parseJson } from './references.js';

export { BadCondition };

export interface ConditionValues {
  inputs: JsonObject;
  item?: Json;
  steps: Record<string, { status: string; output?: Json }>;
}

const LONGEST_PATTERN = 1000;

let shared: Environment | undefined;

function environment(): Environment {
  if (shared) return shared;
  shared = new Environment({ homogeneousAggregateLiterals: false })
    .registerVariable('inputs', 'dyn')
    .registerVariable('item', 'dyn')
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

function compile(source: string): Rewritten {
  const { ast } = environment().parse(source);
  const rewritten = rewrite(ast);
  const { error } = environment().check(rewritten.source);
  if (error) throw error;
  return rewritten;
}

function explained(source: string, error: unknown): BadCondition {
  const fromCel =
    error instanceof ParseError || error instanceof EvaluationError || error instanceof CelTypeError;
  const cause = fromCel ? error.summary : error instanceof Error ? error.message : String(error);
  const shown = source.length > 200 ? `${source.slice(0, 200)}…` : source;
  return new BadCondition(`in the condition "${shown}": ${cause.replaceAll('matchesLinear', 'matches')}`);
}

function hint(source: string): string {
  if (source.includes('{{')) return '; a condition takes no {{ }}: write inputs.NAME or steps.ID.output';
  if (/\b(?:steps|inputs)\.(?:\d|\w+-[A-Za-z_])/.test(source)) {
    return "; a name with a hyphen or a leading digit is written steps['my-step']";
  }
  return '';
}

/** What a condition reads. Throws BadCondition if it could never be evaluated. */
export function conditionNames(source: string): { steps: string[]; inputs: string[]; item: boolean } {
  try {
    const { steps, inputs, item, patterns } = compile(source);
    patterns.forEach(compilePattern);
    const { type = 'dyn' } = environment().check(source);
    if (type !== 'bool' && type !== 'dyn') throw new BadCondition(`it must give true or false, not ${type}`);
    return { steps: [...steps], inputs: [...inputs], item };
  } catch (error) {
    throw new BadCondition(explained(source, error).message + hint(source));
  }
}

export function evaluateCondition(source: string, values: ConditionValues): boolean {
  try {
    const steps = Object.entries(values.steps).map(([id, step]) => [id, stepToCel(step)] as const);
    const context = { inputs: toCel(values.inputs), item: toCel(values.item), steps: new Map(steps) };
    const result: unknown = environment().evaluate(compile(source).source, context);
    if (typeof result === 'boolean') return result;
    throw new BadCondition('it must give true or false; compare the value with something');
  } catch (error) {
    throw explained(source, error);
  }
}

/** The steps whose outputs a valid condition reads. */
export function conditionOutputs(source: string): Set<string> {
  return compile(source).outputs;
}

/** A condition outside any flow, which reads only `names`. It and its result throw BadCondition. */
export function conditionOver(source: string, names: string[]): (values: JsonObject) => boolean {
  function explaining<T>(act: () => T): T {
    try {
      return act();
    } catch (error) {
      throw explained(source, error);
    }
  }
  const own = names.reduce((env, name) => env.registerVariable(name, 'dyn'), environment().clone());
  const rewritten = explaining(() => {
    if (/^\s*\$?\{\{/.test(source)) throw new BadCondition(`it takes no {{ }}: write ${names[0]}.KEY`);
    const found = rewrite(own.parse(source).ast);
    found.patterns.forEach(compilePattern);
    const { error } = own.check(found.source);
    if (error) throw new BadCondition(`${error.summary}; it can read ${names.join(' and ')}`);
    if (found.item || found.inputs.size + found.steps.size > 0)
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
