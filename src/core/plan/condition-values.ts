// JSON values as CEL holds them, and back.
import { escapeKey, isNumber, readNumber, spellingOf, unescapeKey } from '../exact-number.js';
import { isObject, type Json } from '../json.js';
import { BadCondition, CHARS_MADE, currentMeter } from './condition-cost.js';
import { celNumber, Decimal } from './condition-numbers.js';
import { parseJson } from './references.js';

/** Text that is not JSON throws, which is slow. */
const PARSING_OPERATIONS = 30;
const MOST_KEPT_VALUES = 100_000;

/** Converts a value once for all that a call evaluates. */
function once<T>(value: T, convert: (value: T) => unknown): unknown {
  const { values } = currentMeter();
  if (values.has(value)) return values.get(value);
  const converted = convert(value);
  if (values.size < MOST_KEPT_VALUES) values.set(value, converted);
  return converted;
}

function readText(text: string): unknown {
  currentMeter().spend(PARSING_OPERATIONS + text.length / CHARS_MADE);
  const parsed = parseJson(text);
  return parsed === undefined ? text : toCel(parsed);
}

export function sharedToCel(value: unknown): unknown {
  return typeof value === 'object' ? once(value, toCel) : toCel(value);
}

/** Objects become Maps, because cel-js takes a key named `constructor` for the object's class. */
export function toCel(value: unknown): unknown {
  currentMeter().spend(1);
  if (typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (isNumber(value)) return celNumber(spellingOf(value));
  if (Array.isArray(value)) return value.map(toCel);
  if (!isObject(value)) return value ?? null;
  return new Map(Object.entries(value).map(([key, part]) => [unescapeKey(key), toCel(part)]));
}

export function fromCel(value: unknown): Json {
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

/** Text acts as the JSON that it holds. */
export function asJson(value: unknown): unknown {
  if (typeof value === 'bigint' && !Number.isSafeInteger(Number(value))) return celNumber(String(value));
  return typeof value === 'string' ? once(value, readText) : value;
}
