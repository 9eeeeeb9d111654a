// Numbers in conditions. CEL reads JSON numbers as doubles, so one that a double would change gets a type of its own.
import type { Environment } from '@marcbachmann/cel-js';
import { compareDigits, fitsDouble, jsonSpelling } from '../exact-number.js';
import { currentMeter } from './condition-cost.js';

/** `text` is a JSON number. */
export class Decimal {
  constructor(readonly text: string) {}
}

type Operand = number | bigint | Decimal;

const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
};
/** Undefined where the result is not a whole number. */
const WHOLE_ARITHMETIC: Record<string, (a: bigint, b: bigint) => bigint | undefined> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => (b !== 0n && a % b === 0n ? a / b : undefined),
  '%': (a, b) => (b === 0n ? undefined : a % b),
};
const ORDERS: Record<string, (order: number) => boolean> = {
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
};
/** From here on a double prints with an exponent, and nobody takes it for exact. */
const LARGEST_IN_DIGITS = 1e21;

/** A double, if it has the written value and counts in ones. So equal values always get the same type. */
export function celNumber(written: string): number | Decimal {
  const text = jsonSpelling(written);
  const double = Number(text);
  const size = Math.abs(double);
  const isCoarse = size > Number.MAX_SAFE_INTEGER && size < LARGEST_IN_DIGITS;
  return fitsDouble(text) && !isCoarse ? double : new Decimal(text);
}

/** Lets ints, doubles and decimals mix, which CEL does not do by itself. */
export function registerNumbers(cel: Environment): void {
  cel
    .registerType('decimal', { ctor: Decimal, fields: {} })
    .registerOperator('double % double', (a: number, b: number) => a % b)
    .registerOperator('-decimal', ({ text }: Decimal) =>
      celNumber(text.startsWith('-') ? text.slice(1) : `-${text}`),
    )
    .registerFunction('string(decimal): string', ({ text }: Decimal) => text)
    .registerFunction('double(decimal): double', doubleOf)
    .registerFunction('int(decimal): int', truncated)
    .registerFunction('uint(decimal): int', truncated);
  for (const [sign, apply] of Object.entries(ARITHMETIC)) {
    const mixed = (a: Operand, b: Operand): number => apply(doubleOf(a), doubleOf(b));
    cel.registerOperator(`double ${sign} int: double`, mixed);
    cel.registerOperator(`int ${sign} double: double`, mixed);
    withDecimal(cel, sign, 'dyn', (a, b) => {
      const [x, y] = [wholeOf(a), wholeOf(b)];
      const whole = x === undefined || y === undefined ? undefined : WHOLE_ARITHMETIC[sign]?.(x, y);
      return whole === undefined ? mixed(a, b) : celNumber(String(whole));
    });
  }
  for (const [sign, holds] of Object.entries(ORDERS))
    withDecimal(cel, sign, 'bool', (a, b) => holds(compare(a, b)));
  // The library adds the mirror image of an equality, and its negation.
  for (const other of ['decimal', 'double', 'int'])
    cel.registerOperator(`decimal == ${other}`, (a: Operand, b: Operand) => compare(a, b) === 0);
}

function withDecimal(
  cel: Environment,
  sign: string,
  gives: string,
  apply: (a: Operand, b: Operand) => unknown,
): void {
  cel.registerOperator(`decimal ${sign} decimal: ${gives}`, apply);
  for (const other of ['double', 'int']) {
    cel.registerOperator(`decimal ${sign} ${other}: ${gives}`, apply);
    cel.registerOperator(`${other} ${sign} decimal: ${gives}`, apply);
  }
}

function textOf(operand: Operand): string {
  const text = operand instanceof Decimal ? operand.text : String(operand);
  // Products double their digits, and the work on digits grows faster than they do.
  currentMeter().spend(10 + text.length ** 2 / 1000);
  return text;
}

function doubleOf(operand: Operand): number {
  return Number(textOf(operand));
}

function wholeOf(operand: Operand): bigint | undefined {
  const digits = /^(-?\d+)(?:\.0+)?$/.exec(textOf(operand))?.[1];
  return digits === undefined ? undefined : BigInt(digits);
}

function truncated(decimal: Decimal): bigint {
  const text = textOf(decimal);
  return BigInt(/e/i.test(text) ? Math.trunc(Number(text)) : text.replace(/\..*/, ''));
}

/** Negative if `a` is less, and NaN if either is. */
function compare(a: Operand, b: Operand): number {
  if (typeof a === 'number' && !Number.isFinite(a)) return a;
  if (typeof b === 'number' && !Number.isFinite(b)) return -b;
  return compareDigits(textOf(a), textOf(b));
}
