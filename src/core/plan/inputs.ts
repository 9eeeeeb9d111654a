// Declared values: a flow's inputs, and the answers that an approval asks for.
import { RE2JS } from 're2js';
import {
  compareDigits,
  type ExactNumber,
  isNumber,
  jsonSpelling,
  readNumber,
  spellingOf,
} from '../exact-number.js';
import { isObject, type Json, type JsonObject, own } from '../json.js';
import { errorMessage } from '../text.js';
import { describeType, describeValue, type Finding } from './issues.js';
import { nearest, suggest } from './nearest.js';
import { parseBoolean, parseNumber } from './normalise.js';
import { formatPath, type Path } from './path.js';
import { asText, parseJson } from './references.js';
import { type Input, inputSchema, type Plan, type Problem } from './schema.js';

/** Matching takes at most the text's length times the pattern's size, so these two bound its time. */
const LARGEST_PATTERN = 5000;
const MATCHING_STEPS = 5_000_000;
const SHOWN_CHOICES = 24;

const TYPES_OF_RULE: [keyof Input, Input['type'][]][] = [
  ['enum', ['string', 'number', 'integer']],
  ['minimum', ['number', 'integer']],
  ['maximum', ['number', 'integer']],
  ['pattern', ['string']],
];

const WORDS = {
  inputs: { noun: 'input', owner: 'the plan' },
  edit: { noun: 'field', owner: 'this approval' },
};

/**
 * Checks the given values against those that are declared, and fills in the defaults.
 * `at` begins each error's path: an approval's answers come as its `edit`.
 */
export function resolveInputs(
  { inputs: declared = {} }: Pick<Plan, 'inputs'>,
  given: JsonObject,
  at: keyof typeof WORDS = 'inputs',
): { inputs: JsonObject; errors: Problem[] } {
  const { noun, owner } = WORDS[at];
  const names = Object.keys(declared);
  const errors: Problem[] = [];
  const values: [string, Json][] = [];
  const report = (code: string, name: string, message: string): void => {
    errors.push({ code, path: formatPath([at, name]), message });
  };
  for (const [name, input] of Object.entries(declared)) {
    const value = own(given, name) ?? input.default;
    const wrong = misfit(value, input);
    const wanted = input.enum ? `one of ${listChoices(input.enum)}` : input.type;
    if (value === undefined) report('missing_input', name, `the ${noun} "${name}" (${wanted}) is required`);
    else if (wrong) report('invalid_value', name, `the ${noun} "${name}": ${wrong}`);
    else values.push([name, value]);
  }
  for (const name of Object.keys(given)) {
    if (Object.hasOwn(declared, name)) continue;
    const hint = names.length === 0 ? '; it takes none' : errors.length < 50 ? suggest(name, names) : '';
    report('unknown_input', name, `${owner} has no ${noun} "${name}"${hint}`);
  }
  return { inputs: Object.fromEntries(values), errors };
}

/** Why `value` does not suit a sound declaration, if it doesn't. */
export function misfit(value: unknown, input: Input): string | undefined {
  const { type, enum: choices, minimum, maximum, pattern } = input;
  const expected = (what: string): string => `expected ${what}, found ${describeValue(value)}`;
  if (!isOfType(value, type)) {
    const asJson = type === 'array' || type === 'object' ? ` (a JSON ${type})` : '';
    return expected(describeType(type === 'integer' ? 'int' : type) + asJson);
  }
  if (choices && !choices.some((choice) => isSameChoice(choice, value))) {
    const near = typeof value === 'string' ? nearest(value, choices.map(asText)) : undefined;
    return expected(`one of ${listChoices(choices)}`) + (near ? `; did you mean "${near}"?` : '');
  }
  if (isNumber(value)) {
    if (minimum !== undefined && compare(value, minimum) < 0) return expected(`at least ${minimum}`);
    if (maximum !== undefined && compare(value, maximum) > 0) return expected(`at most ${maximum}`);
  }
  if (typeof value !== 'string' || pattern === undefined) return undefined;
  const compiled = RE2JS.compile(pattern);
  const longest = Math.floor(MATCHING_STEPS / compiled.programSize());
  if (value.length > longest) return `its pattern takes at most ${longest} characters, not ${value.length}`;
  return compiled.matcher(value).find() ? undefined : expected(`text that matches ${pattern}`);
}

function isOfType(value: unknown, type: Input['type']): boolean {
  if (isNumber(value)) return type === 'number' || (type === 'integer' && /^-?\d+$/.test(digitsOf(value)));
  return value !== null && type === (Array.isArray(value) ? 'array' : typeof value);
}

function isSameChoice(a: unknown, b: unknown): boolean {
  return isNumber(a) && isNumber(b) ? compare(a, b) === 0 : a === b;
}

function compare(a: number | ExactNumber, b: number | ExactNumber): number {
  return compareDigits(digitsOf(a), digitsOf(b));
}

function digitsOf(number: number | ExactNumber): string {
  return jsonSpelling(spellingOf(number));
}

function listChoices(choices: Json[]): string {
  const rest = choices.length > SHOWN_CHOICES ? ` and ${choices.length - SHOWN_CHOICES} more` : '';
  return choices.slice(0, SHOWN_CHOICES).map(describeValue).join(', ') + rest;
}

/** Reads the value of `--input name=value`. Text that doesn't fit stays text, for `resolveInputs` to report. */
export function parseInput(text: string, type: Input['type'] | undefined): Json {
  switch (type) {
    case 'string':
    case undefined:
      return text;
    case 'number':
    case 'integer':
      return parseNumber(text) === undefined ? text : (readNumber(text.trim()) ?? text);
    case 'boolean':
      return parseBoolean(text) ?? text;
    case 'array':
    case 'object':
      return parseJson(text) ?? text;
  }
}

/** A number, a boolean or a text as the declared type has it. `written` is its spelling in its file. */
export function mendValue<T>(value: T, type: unknown, written?: string): T | Json {
  if (typeof value === 'string' && (type === 'number' || type === 'integer' || type === 'boolean'))
    return parseInput(value, type);
  if (type !== 'string' || (!isNumber(value) && typeof value !== 'boolean')) return value;
  return written ?? asText(value);
}

/** Gives a draft's defaults and choices their declared type: among texts, YAML's `1.10` is the text "1.10". */
export function mendDeclarations(
  declared: unknown,
  at: Path,
  written: (at: Path) => string | undefined,
): void {
  for (const [name, input] of isObject(declared) ? Object.entries(declared) : []) {
    if (!isObject(input)) continue;
    const mend = (value: unknown, ...path: Path): unknown =>
      mendValue(value, input.type, written([...at, name, ...path]));
    if (input.default !== undefined) input.default = mend(input.default, 'default');
    if (Array.isArray(input.enum)) input.enum = input.enum.map((one, index) => mend(one, 'enum', index));
  }
}

/** What is wrong with a draft's declarations, beyond what their schema says. */
export function* checkDeclarations(declared: unknown, at: Path): Generator<Finding> {
  for (const [name, written] of isObject(declared) ? Object.entries(declared) : []) {
    const { data: input } = inputSchema.safeParse(written);
    if (!input) continue;
    const faults = faultsOfRules(input);
    if (faults.length === 0 && input.default !== undefined)
      faults.push([['default'], misfit(input.default, input)]);
    for (const [path, message] of faults)
      if (message !== undefined) yield { code: 'invalid_value', at: [...at, name, ...path], message };
  }
}

function faultsOfRules(input: Input): [Path, string | undefined][] {
  const { type, minimum = -Infinity, maximum = Infinity, pattern } = input;
  for (const [rule, types] of TYPES_OF_RULE) {
    if (input[rule] === undefined || types.includes(type)) continue;
    const hint = type === 'string' ? '; limit its length with a pattern such as ^.{1,80}$' : '';
    return [[[rule], `"${rule}" is for the type ${types.join(' or ')}, not ${type}${hint}`]];
  }
  const [least, most] = type === 'integer' ? [Math.ceil(minimum), Math.floor(maximum)] : [minimum, maximum];
  if (least > most) return [[['maximum'], `no ${type} is at least ${minimum} and at most ${maximum}`]];
  if (pattern !== undefined && input.enum)
    return [[['pattern'], '"enum" already lists the texts that are allowed; keep one of the two']];
  const bad = pattern === undefined ? undefined : faultOfPattern(pattern);
  if (bad !== undefined) return [[['pattern'], bad]];
  return (input.enum ?? []).flatMap((choice, index): [Path, string][] => {
    const wrong = misfit(choice, { ...input, enum: undefined });
    return wrong === undefined ? [] : [[['enum', index], wrong]];
  });
}

function faultOfPattern(pattern: string): string | undefined {
  try {
    return RE2JS.compile(pattern).programSize() > LARGEST_PATTERN
      ? 'the pattern repeats too much'
      : undefined;
  } catch (error) {
    const why = errorMessage(error);
    return `${why}. Patterns use RE2 syntax, without lookaround or backreferences`;
  }
}
