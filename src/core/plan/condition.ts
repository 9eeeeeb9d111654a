import {
  type ASTNode,
  Environment,
  EvaluationError,
  ParseError,
  TypeError as CelTypeError,
} from '@marcbachmann/cel-js';
import { RE2JS } from 're2js';
import type { Json, JsonObject } from '../json.js';
import { errorMessage } from '../text.js';
import {
  BadCondition,
  CHARS_MADE,
  CHARS_READ,
  counting,
  currentMeter,
  Meter,
  NotQuick,
  registerCharges,
  weigh,
} from './condition-cost.js';
import { registerNumbers } from './condition-numbers.js';
import { CONTEXT_NAMES, rewrite, type Rewritten } from './condition-rewrite.js';
import { asJson, fromCel, sharedToCel, toCel } from './condition-values.js';

export { BadCondition };

export interface ConditionValues extends Partial<Record<(typeof CONTEXT_NAMES)[number], Json>> {
  inputs: JsonObject;
  steps: Record<string, { status: string; output?: Json }>;
}

const LONGEST_PATTERN = 1000;
const QUICK_SOURCE_CHARS = 4000;
/** What each instruction of a pattern costs to compile. */
const COMPILING_OPERATIONS = 10;
/** Of compiled sources, and of one call's compiled patterns. */
const MOST_KEPT = 100;

interface Program {
  run: (context: Record<string, unknown>) => unknown;
  names: Set<string>;
}

/** A list, a loop and a fan-out ask the same condition many times. */
const programs = new Map<string, Program>();
const compiledPatterns = new WeakMap<Meter, Map<string, RE2JS>>();

let shared: Environment | undefined;

function environment(): Environment {
  if (shared) return shared;
  shared = new Environment({ homogeneousAggregateLiterals: false })
    .registerVariable('inputs', 'dyn')
    .registerVariable('steps', 'dyn')
    .registerFunction('json(dyn): dyn', asJson)
    .registerFunction('index(dyn): dyn', (key: unknown) =>
      typeof key === 'number' && Number.isInteger(key) ? BigInt(key) : key,
    )
    .registerFunction('string.matchesLinear(string): bool', matches);
  for (const name of CONTEXT_NAMES) shared.registerVariable(name, 'dyn');
  registerNumbers(shared);
  registerCharges(shared);
  return shared;
}

function matches(text: string, pattern: string): boolean {
  const meter = currentMeter();
  const known = compiledPatterns.get(meter) ?? new Map<string, RE2JS>();
  const compiled = known.get(pattern) ?? compilePattern(pattern);
  if (!known.has(pattern)) meter.spend(compiled.programSize() * COMPILING_OPERATIONS);
  if (known.size < MOST_KEPT) compiledPatterns.set(meter, known.set(pattern, compiled));
  meter.spend(((text.length + 1) * compiled.programSize()) / CHARS_READ);
  return compiled.test(text);
}

function compilePattern(pattern: string): RE2JS {
  if (pattern.length > LONGEST_PATTERN) {
    throw new BadCondition(`a pattern has at most ${LONGEST_PATTERN} characters`);
  }
  return RE2JS.compile(pattern);
}

/** The output is fetched only if the condition reads it, since one that was cut cannot be read. */
function stepToCel(step: ConditionValues['steps'][string]): unknown {
  return {
    status: step.status,
    get output(): unknown {
      return sharedToCel(step.output);
    },
  };
}

/** A condition gives true or false, and so does the text "true". An expression gives any value. */
export type CelUse = 'condition' | 'expression';

function compile(source: string, use: CelUse): Rewritten & { ast: ASTNode } {
  const { ast } = environment().parse(source);
  const rewritten = rewrite(ast);
  if (use === 'condition') rewritten.source = `json(${rewritten.source})`;
  const { error } = environment().check(rewritten.source);
  if (error) throw error;
  return { ...rewritten, ast };
}

/** The source has been checked. */
function programOf(cel: Environment, ast: ASTNode, use: CelUse): Program {
  const { source: metered, names } = rewrite(ast, { metered: true });
  return { run: cel.parse(use === 'condition' ? `json(${metered})` : metered), names };
}

function cachedProgram(source: string, use: CelUse): Program {
  if (source.length > QUICK_SOURCE_CHARS) currentMeter().needThread();
  const key = `${use} ${source}`;
  const known = programs.get(key);
  if (known) return known;
  const program = programOf(environment(), compile(source, use).ast, use);
  if (programs.size >= MOST_KEPT) programs.clear();
  programs.set(key, program);
  return program;
}

function explained(source: string, use: CelUse, error: unknown): Error {
  if (error instanceof NotQuick) return error;
  const isCels =
    error instanceof ParseError || error instanceof EvaluationError || error instanceof CelTypeError;
  const cause = isCels ? error.summary : errorMessage(error);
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

export function evaluateCondition(source: string, values: ConditionValues, meter = new Meter()): boolean {
  return explaining(source, 'condition', meter, () => truthOf(evaluate(source, 'condition', values)));
}

function truthOf(result: unknown): boolean {
  if (typeof result === 'boolean') return result;
  throw new BadCondition('it must give true or false; compare the value with something');
}

export function evaluateExpression(source: string, values: ConditionValues, meter = new Meter()): Json {
  return explaining(source, 'expression', meter, () => {
    const result = evaluate(source, 'expression', values);
    weigh(result, CHARS_MADE);
    return fromCel(result);
  });
}

function evaluate(source: string, use: CelUse, values: ConditionValues): unknown {
  currentMeter().spend(source.length / CHARS_MADE);
  const { run, names } = cachedProgram(source, use);
  const steps = Object.entries(values.steps).map(([id, step]) => [id, stepToCel(step)] as const);
  const named = CONTEXT_NAMES.map(
    (name) => [name, names.has(name) ? sharedToCel(values[name]) : null] as const,
  );
  const inputs = source.includes('inputs') ? sharedToCel(values.inputs) : null;
  return run({ ...Object.fromEntries(named), inputs, steps: new Map(steps) });
}

function explaining<T>(source: string, use: CelUse, meter: Meter, work: () => T): T {
  try {
    return counting(meter, work);
  } catch (error) {
    throw explained(source, use, error);
  }
}

/** Whether a valid `when` beside `forEach` is asked for each item, and not once for the step. */
export function asksOfItem(source: string, meter = new Meter()): boolean {
  const { names } = explaining(source, 'condition', meter, () => cachedProgram(source, 'condition'));
  return names.has('item') || names.has('index');
}

/** A condition outside any flow, which reads only `names`. It and its result throw BadCondition. */
export function conditionOver(
  source: string,
  names: string[],
): (values: JsonObject, meter?: Meter) => boolean {
  const own = names.reduce((env, name) => env.registerVariable(name, 'dyn'), environment().clone());
  const { run } = explaining(source, 'condition', new Meter(), () => {
    if (/^\s*\$?\{\{/.test(source)) throw new BadCondition(`it takes no {{ }}: write ${names[0]}.KEY`);
    const { ast } = own.parse(source);
    const found = rewrite(ast);
    found.patterns.forEach(compilePattern);
    found.source = `json(${found.source})`;
    const { error } = own.check(found.source);
    if (error) throw new BadCondition(`${error.summary}; it can read ${names.join(' and ')}`);
    if (found.names.size + found.inputs.size + found.steps.size > 0)
      throw new BadCondition(`it can read only ${names.join(' and ')}`);
    const { type = 'dyn' } = own.check(source);
    if (type !== 'bool' && type !== 'dyn') throw new BadCondition(`it must give true or false, not ${type}`);
    return programOf(own, ast, 'condition');
  });
  return (values, meter = new Meter()) =>
    explaining(source, 'condition', meter, () =>
      truthOf(run(Object.fromEntries(names.map((name) => [name, toCel(values[name])])))),
    );
}
