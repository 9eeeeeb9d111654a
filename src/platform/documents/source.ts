import { escapeKey, readNumber } from '../../core/exact-number.js';
import { LIMITS } from '../../core/limits.js';
import { TOO_DEEP } from '../../core/plan/bounds.js';

/** Where a value stands in its file. An entry of a table stands at its key. */
export interface Spot {
  offset: number;
  /** The spelling of a number or a boolean. */
  text?: string;
  /** Why the value is probably not what its writer meant, in words that continue its path. */
  doubt?: string;
  children?: Map<string | number, Spot>;
}

export interface Parsed {
  value: unknown;
  spot: Spot;
}

/** A reason why a file cannot be read at all. */
export class Unreadable extends Error {
  constructor(
    message: string,
    readonly offset = 0,
    readonly code = 'syntax_error',
  ) {
    super(message);
  }
}

/** `depth` counts the lists and tables that are open at `offset`. */
export function checkDepth(depth: number, offset: number): void {
  if (depth > LIMITS.nestingDepth) throw new Unreadable(TOO_DEEP, offset, 'limit_exceeded');
}

/** A number keeps the digits of its `spot.text`, unless they mean another amount there, as 010 does in YAML 1.1. */
export function scalarOf(value: unknown, spot: Spot): Parsed {
  if (typeof value !== 'number' && typeof value !== 'bigint') return { value, spot };
  const text = spot.text?.replaceAll('_', '') ?? '';
  return { value: (Number(text) === Number(value) ? readNumber(text) : undefined) ?? value, spot };
}

export function listOf(items: Parsed[], offset: number): Parsed {
  const children = new Map(items.map(({ spot }, index) => [index, spot]));
  return { value: items.map(({ value }) => value), spot: { offset, children } };
}

export function tableOf(entries: ReadonlyMap<string, Parsed>, offset: number): Parsed {
  const children = new Map([...entries].map(([key, { spot }]) => [key, spot]));
  return {
    value: Object.fromEntries([...entries].map(([key, { value }]) => [key, value])),
    spot: { offset, children },
  };
}

export function addEntry(entries: Map<string, Parsed>, key: string, offset: number, entry: Parsed): void {
  if (entries.has(escapeKey(key)))
    throw new Unreadable(`the key "${key}" is given twice; keep one of them`, offset);
  entries.set(escapeKey(key), { value: entry.value, spot: { ...entry.spot, offset } });
}

/** Gives lines and columns, both from 1, for offsets into `text`. */
export function positionsIn(text: string): (offset: number) => { line: number; column: number } {
  const starts = [0];
  for (const { index } of text.matchAll(/\n/g)) starts.push(index + 1);
  return (offset) => {
    const row = Math.max(
      0,
      starts.findLastIndex((start) => start <= offset),
    );
    return { line: row + 1, column: offset - (starts[row] ?? 0) + 1 };
  };
}
