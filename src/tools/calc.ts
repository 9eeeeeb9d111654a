import type { MathJsInstance, MathNode } from 'mathjs';
import { z } from 'zod';
import { fitsDouble, jsonSpelling, mapNumbers, readNumber, spellingOf } from '../core/exact-number.js';
import type { Json } from '../core/json.js';
import { NotQuick } from '../core/plan/condition-cost.js';
import { suggest } from '../core/plan/nearest.js';
import { CallFailure } from '../core/run/call.js';
import { errorMessage } from '../core/text.js';
import { needThread, threaded } from '../platform/threads.js';
import { evaluate, readAmount, type Value } from './arithmetic.js';
import type { Tool } from './tool.js';

/** Only functions whose work is bounded by the size of their arguments, and whose result never varies. */
const FUNCTIONS = (
  'sum prod mean median min max std variance mad count abs sign round floor ceil fix sqrt cbrt pow exp ' +
  'log log2 log10 mod hypot sin cos tan asin acos atan atan2 factorial'
).split(' ');
const OPERATORS = [
  '+',
  '-',
  '*',
  '/',
  '^',
  '%',
  'mod',
  '!',
  '<',
  '<=',
  '>',
  '>=',
  '==',
  '!=',
  'and',
  'or',
  'not',
];
const CONSTANTS = ['pi', 'e'];
const PLAIN_NODES = ['ParenthesisNode', 'ArrayNode', 'ConditionalNode', 'RelationalNode'];
const REFUSED_NODES = new Map([
  ['AssignmentNode', 'an assignment'],
  ['FunctionAssignmentNode', 'a function definition'],
  ['RangeNode', 'a range'],
  ['BlockNode', 'more than one expression'],
  ['AccessorNode', 'an index or a property'],
  ['ObjectNode', 'an object'],
]);
const NUMERIC_TEXT = /^\s*[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?\s*$/i;
/** Each part of an expression may go through all of its variables, so this is the product of their lengths. */
const QUICK_STEPS = 100_000;

const scalar = z.union([z.number(), z.string()]);
const input = z.strictObject({
  expression: z.string().min(1).max(2000).describe('Such as (a + b) / 2 or mean(values).'),
  variables: z
    .record(z.string(), z.union([scalar, z.array(scalar)], 'expected a number or a list of numbers'))
    .optional(),
});

let loaded: Promise<MathJsInstance> | undefined;

export const calcTool: Tool<z.infer<typeof input>> = {
  name: 'calc',
  description: `Evaluates one arithmetic expression. Functions: ${FUNCTIONS.join(', ')}. std and variance are those of a sample.`,
  input,
  effect: 'read',
  pure: true,
  withExact: (_input, args) => input.parse(mapNumbers(args, (number) => jsonSpelling(spellingOf(number)))),
  run: (args, { signal }) => calculateAnywhere(signal, args),
};

const calculateAnywhere = threaded(import.meta.url, { calculate }, { what: 'calc' });

export async function calculate({ expression, variables = {} }: z.infer<typeof input>): Promise<Json> {
  if (expression.length * sizeOf(Object.values(variables)) > QUICK_STEPS) needThread();
  const math = await (loaded ??= loadMath());
  try {
    const scope = new Map(Object.entries(variables).map(([name, value]) => [name, valueOf(name, value)]));
    math.parse(expression).traverse((node, path) => {
      if (path !== 'fn') checkNode(math, node, scope);
    });
    return resultOf(evaluate(math, expression, scope));
  } catch (error) {
    if (error instanceof NotQuick) throw error;
    const type = error instanceof CallFailure ? error.type : 'tool_failed';
    const why = errorMessage(error);
    throw new CallFailure(type, `calc cannot evaluate ${JSON.stringify(expression.slice(0, 200))}: ${why}`);
  }
}

/** About the characters that it takes to write. */
function sizeOf(value: unknown): number {
  if (!Array.isArray(value)) return typeof value === 'string' ? value.length + 1 : 4;
  return value.reduce((sum: number, part) => sum + sizeOf(part), 0);
}

/** The number-only build has neither matrices, which list literals default to, nor `count`. */
async function loadMath(): Promise<MathJsInstance> {
  const { create, all } = await import('./math.js');
  const math = create({ ...all }, { matrix: 'Array' });
  math.import({ count: (...values: Value[]) => values.flat().length });
  return math;
}

function checkNode(math: MathJsInstance, node: MathNode, scope: Map<string, Value>): void {
  const problem = problemOf(math, node, scope);
  if (problem !== undefined) throw new CallFailure('invalid_arguments', problem);
}

function problemOf(math: MathJsInstance, node: MathNode, scope: Map<string, Value>): string | undefined {
  if (math.isFunctionNode(node)) {
    const name = node.fn.toString();
    return FUNCTIONS.includes(name) ? undefined : `unknown function "${name}"${suggest(name, FUNCTIONS)}`;
  }
  if (math.isSymbolNode(node)) {
    if (scope.has(node.name) || CONSTANTS.includes(node.name)) return undefined;
    return `"${node.name}" is not among the variables${suggest(node.name, [...scope.keys()])}`;
  }
  if (math.isOperatorNode(node)) {
    return OPERATORS.includes(node.op) ? undefined : `the operator ${node.op} is not supported`;
  }
  if (math.isConstantNode(node)) return typeof node.value === 'number' ? undefined : 'expected a number';
  if (PLAIN_NODES.includes(node.type)) return undefined;
  return `${REFUSED_NODES.get(node.type) ?? node.toString()} is not supported; write one expression over numbers and lists`;
}

/** A command's output is text, so text that holds a number or a JSON list of them counts as that. */
function valueOf(name: string, value: number | string | (number | string)[]): Value {
  const toNumber = (part: number | string): Value => {
    if (typeof part === 'number') return part;
    if (NUMERIC_TEXT.test(part)) return readAmount(part);
    const found = JSON.stringify(part.slice(0, 60));
    const message = `variable "${name}" holds ${found}, which is not a number; the numbers tool reads numbers from text`;
    throw new CallFailure('invalid_arguments', message);
  };
  if (Array.isArray(value)) return value.map(toNumber);
  const inner = typeof value === 'string' ? /^\[(.*)\]$/s.exec(value.trim())?.[1] : undefined;
  if (inner === undefined) return toNumber(value);
  return inner.trim() === '' ? [] : inner.split(',').map(toNumber);
}

function resultOf(value: Value): Json {
  if (Array.isArray(value)) return value.map(resultOf);
  if (typeof value === 'boolean') return value;
  const text = String(value);
  if (Number.isFinite(Number(text)))
    return (fitsDouble(text) ? undefined : readNumber(text)) ?? (Number(text) || 0);
  throw new Error(
    'the result is not a finite number; look for a division by zero, an overflow or a root of a negative number',
  );
}
