// Arithmetic with no rounding, for the numbers of `calc` that a double would change.
import { needThread } from '../platform/threads.js';

const MOST_DIGITS = 2000;
const TOO_LONG = 10n ** BigInt(MOST_DIGITS);
/** Bringing a fraction to its lowest terms takes the square of its digits. */
const QUICK_BOTTOM = 10n ** 400n;
/** Of a quotient whose digits never end. */
const SHOWN_DECIMALS = 20;

/** In lowest terms, with `bottom` above zero. */
export class Fraction {
  readonly top: bigint;
  readonly bottom: bigint;

  constructor(top: bigint, bottom = 1n) {
    if (bottom === 0n) throw new Error('it divides by zero');
    if (size(bottom) > QUICK_BOTTOM) needThread();
    let [divisor, rest] = [size(top), size(bottom)];
    while (rest > 0n) [divisor, rest] = [rest, divisor % rest];
    if (bottom < 0n) divisor = -divisor;
    this.top = top / divisor;
    this.bottom = bottom / divisor;
    if (size(this.top) >= TOO_LONG || this.bottom >= TOO_LONG) throw tooLong();
  }

  /** `text` is a JSON number. */
  static read(text: string): Fraction {
    const [digits = '', exponent = '0'] = text.split(/e/i);
    const [whole = '', decimals = ''] = digits.split('.');
    if (digits.length > MOST_DIGITS) throw tooLong();
    return multiply(
      new Fraction(BigInt(whole + decimals)),
      power(TEN, BigInt(exponent) - BigInt(decimals.length)),
    );
  }

  /** As a JSON number, with all of its digits if they end. */
  toString(): string {
    const { top, bottom } = this;
    const enough = bottom.toString(2).length;
    const leadingZeros = Math.max(0, String(bottom).length - String(size(top)).length);
    const places = 10n ** BigInt(enough) % bottom === 0n ? enough : leadingZeros + SHOWN_DECIMALS;
    const digits = String(nearest(size(top) * 10n ** BigInt(places), bottom)).padStart(places + 1, '0');
    const decimals = digits.slice(-places).replace(/(?<!0)0+$/, '');
    return `${top < 0n ? '-' : ''}${digits.slice(0, -places)}${decimals && `.${decimals}`}`;
  }
}

const [ZERO, ONE, TEN] = [new Fraction(0n), new Fraction(1n), new Fraction(10n)];

function size(whole: bigint): bigint {
  return whole < 0n ? -whole : whole;
}

function tooLong(): Error {
  return new Error(`an exact number in it would have more than ${MOST_DIGITS} digits`);
}

function add(a: Fraction, b: Fraction): Fraction {
  return new Fraction(a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom);
}

function subtract(a: Fraction, b: Fraction): Fraction {
  return add(a, new Fraction(-b.top, b.bottom));
}

function multiply(a: Fraction, b: Fraction): Fraction {
  return new Fraction(a.top * b.top, a.bottom * b.bottom);
}

function divide(a: Fraction, b: Fraction): Fraction {
  return new Fraction(a.top * b.bottom, a.bottom * b.top);
}

function abs({ top, bottom }: Fraction): Fraction {
  return new Fraction(size(top), bottom);
}

function compare(a: Fraction, b: Fraction): number {
  return Math.sign(Number(a.top * b.bottom - b.top * a.bottom));
}

function power({ top, bottom }: Fraction, exponent: bigint): Fraction {
  const times = size(exponent);
  const bits = Math.max(size(top).toString(2).length, bottom.toString(2).length);
  if (Number(times) * (bits - 1) > 4 * MOST_DIGITS) throw tooLong();
  const [up, down] = [top ** times, bottom ** times];
  return exponent < 0n ? new Fraction(down, up) : new Fraction(up, down);
}

function factorial({ top, bottom }: Fraction): Fraction | undefined {
  if (bottom !== 1n || top < 0n) return undefined;
  let product = ONE;
  for (let factor = 2n; factor <= top; factor++) product = new Fraction(product.top * factor);
  return product;
}

function below(top: bigint, bottom: bigint): bigint {
  return top / bottom - (top % bottom < 0n ? 1n : 0n);
}

/** A half goes away from zero. */
function nearest(top: bigint, bottom: bigint): bigint {
  return (2n * top + (top < 0n ? -bottom : bottom)) / (2n * bottom);
}

function mod(a: Fraction, b: Fraction): Fraction {
  if (b.top === 0n) return a;
  const { top, bottom } = divide(a, b);
  return subtract(a, multiply(b, new Fraction(below(top, bottom))));
}

function sum(list: Fraction[]): Fraction {
  return list.reduce(add, ZERO);
}

function mean(list: Fraction[]): Fraction {
  return divide(sum(list), new Fraction(BigInt(list.length)));
}

function median(list: Fraction[]): Fraction {
  const middle = (list.length - 1) / 2;
  return mean(list.toSorted(compare).slice(Math.floor(middle), Math.ceil(middle) + 1));
}

function distances(list: Fraction[], centre: Fraction): Fraction[] {
  return list.map((each) => abs(subtract(each, centre)));
}

function variance(list: Fraction[]): Fraction {
  const squares = distances(list, mean(list)).map((each) => multiply(each, each));
  return divide(sum(squares), new Fraction(BigInt(Math.max(1, list.length - 1))));
}

/** Undefined where these operands have no exact result. */
type Operation = (operands: Fraction[]) => Fraction | number | boolean | undefined;

function unary(apply: (a: Fraction) => ReturnType<Operation>): Operation {
  return ([a, ...rest]) => (a && rest.length === 0 ? apply(a) : undefined);
}

function binary(apply: (a: Fraction, b: Fraction) => ReturnType<Operation>): Operation {
  return ([a, b, ...rest]) => (a && b && rest.length === 0 ? apply(a, b) : undefined);
}

function rounding(toWhole: (top: bigint, bottom: bigint) => bigint): Operation {
  return ([a, places = ZERO, ...rest]) => {
    if (!a || rest.length > 0 || places.bottom !== 1n || places.top < 0n) return undefined;
    const unit = power(TEN, places.top).top;
    return new Fraction(toWhole(a.top * unit, a.bottom), unit);
  };
}

/** By the names that math.js has for them. Their operands are single numbers. */
export const OF_NUMBERS: Record<string, Operation> = {
  add: binary(add),
  subtract: binary(subtract),
  multiply: binary(multiply),
  divide: binary(divide),
  mod: binary(mod),
  pow: binary((a, b) => (b.bottom === 1n ? power(a, b.top) : undefined)),
  factorial: unary(factorial),
  unaryPlus: unary((a) => a),
  unaryMinus: unary((a) => subtract(ZERO, a)),
  abs: unary(abs),
  sign: unary((a) => compare(a, ZERO)),
  round: rounding(nearest),
  floor: rounding(below),
  ceil: rounding((top, bottom) => -below(-top, bottom)),
  fix: rounding((top, bottom) => top / bottom),
  equal: binary((a, b) => compare(a, b) === 0),
  unequal: binary((a, b) => compare(a, b) !== 0),
  smaller: binary((a, b) => compare(a, b) < 0),
  smallerEq: binary((a, b) => compare(a, b) <= 0),
  larger: binary((a, b) => compare(a, b) > 0),
  largerEq: binary((a, b) => compare(a, b) >= 0),
};

/** Their operands are the numbers of one list, which is not empty. */
export const OF_LISTS: Record<string, Operation> = {
  sum,
  mean,
  median,
  variance,
  prod: (list) => list.reduce(multiply, ONE),
  min: (list) => list.toSorted(compare).at(0),
  max: (list) => list.toSorted(compare).at(-1),
  count: (list) => list.length,
  mad: (list) => median(distances(list, median(list))),
  std: (list) => Math.sqrt(Number(String(variance(list)))),
};
