// What working out a condition costs. It is counted and not timed, so a busy machine changes no result.
import type { Environment } from '@marcbachmann/cel-js';
import { LIMITS } from '../limits.js';

export class BadCondition extends Error {
  override name = 'BadCondition';
}

/** A quick meter has run out. The work is to be done again on a thread, with a whole one. */
export class NotQuick extends Error {}

/** A few milliseconds' worth. */
const QUICK_OPERATIONS = 40_000;
/** Searching for a longer text, or joining with it, can cost its length times that of the other operand. */
const QUICK_ARGUMENT_CHARS = 64;
export const CHARS_READ = 32;
export const CHARS_MADE = 4;

/** The count of one call's operations, over all that it evaluates. */
export class Meter {
  private readonly isQuick: boolean;
  private left: number;
  private fault?: Error;
  /** What has been converted, parsed or compiled for this call, and so is not paid for again. */
  readonly values = new Map<unknown, unknown>();

  constructor({ isQuick = false } = {}) {
    this.isQuick = isQuick;
    this.left = isQuick ? QUICK_OPERATIONS : LIMITS.conditionOperations;
  }

  spend(operations: number): void {
    if ((this.left -= operations) >= 0) return;
    throw (this.fault ??= this.isQuick
      ? new NotQuick()
      : new BadCondition(
          `it takes more than the limit of ${LIMITS.conditionOperations / 1e6} million operations; ` +
            'a loop inside a loop multiplies them, so use shorter lists, or a command',
        ));
  }

  needThread(): void {
    if (this.isQuick) this.spend(Infinity);
  }
}

let meter = new Meter();

export function currentMeter(): Meter {
  return meter;
}

/** Counts what `work` spends. CEL's `||` and `exists` swallow errors, so the count has the last word. */
export function counting<T>(given: Meter, work: () => T): T {
  meter = given;
  try {
    return work();
  } finally {
    meter = new Meter();
    given.spend(0);
  }
}

/** Pays for every part of a value. It stops at the limit, also where a few shared parts stand for very many. */
export function weigh(value: unknown, charsEach: number): void {
  if (typeof value === 'string' || value instanceof Uint8Array) return meter.spend(value.length / charsEach);
  if (typeof value !== 'object' || value === null) return;
  const parts: unknown[] = Array.isArray(value)
    ? value
    : value instanceof Map
      ? [...value.keys(), ...value.values()]
      : Object.values(value);
  meter.spend(parts.length);
  for (const part of parts) weigh(part, charsEach);
}

/** What is paid for an operand, by what is done with it. The rewritten source calls these, and each gives it back. */
const CHARGES = {
  compared: (value: unknown) => weigh(value, CHARS_READ),
  copied: (value: unknown) => weigh(value, CHARS_MADE),
  divided: (value: unknown) => weigh(value, 1),
  measured: (value: unknown) => typeof value === 'string' && weigh(value, CHARS_READ),
  searched: (value: unknown) => Array.isArray(value) && weigh(value, CHARS_READ),
  passed(value: unknown) {
    if (typeof value === 'string' && value.length > QUICK_ARGUMENT_CHARS) meter.needThread();
    weigh(value, CHARS_READ);
  },
  // Finding a time zone's rules is slow.
  zoned: () => meter.spend(1000),
};
export type Charge = keyof typeof CHARGES;

export function registerCharges(cel: Environment): void {
  for (const [name, charge] of Object.entries(CHARGES)) {
    cel.registerFunction(`${name}(dyn): dyn`, (value: unknown) => {
      charge(value);
      return value;
    });
  }
  cel.registerFunction('looped(dyn, int): dyn', (items: unknown, each: bigint) => {
    const count = items instanceof Map ? items.size : Array.isArray(items) ? items.length : keysIn(items);
    meter.spend(count * Number(each));
    return items;
  });
}

function keysIn(value: unknown): number {
  return typeof value === 'object' && value !== null ? Object.keys(value).length : 0;
}
