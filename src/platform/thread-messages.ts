// What passes between threads.ts and a thread. A copy loses an error's class and a Buffer's, so these put them back.
import { types } from 'node:util';
import { RequestError } from '../core/api/request-error.js';
import { isObject } from '../core/json.js';
import { BadCondition } from '../core/plan/condition-cost.js';
import { BadReference } from '../core/plan/references.js';
import { CallFailure } from '../core/run/call.js';
import { StorageFailure, StoreFull, StoreOutage } from './store/store.js';

/** The errors that callers tell apart, each before the one that it extends. */
const ERRORS = [
  RequestError,
  CallFailure,
  BadCondition,
  BadReference,
  StoreFull,
  StoreOutage,
  StorageFailure,
  Error,
];

const MOVED_BYTES = 1024 * 1024;

export type Lent = Record<string, (...args: unknown[]) => unknown>;

export interface Job {
  module: string;
  name: string;
  args: unknown[];
  /** For each argument that is lent, the names of its functions. */
  lent: (string[] | undefined)[];
  /** Shared. Its one number becomes 1 when a call of a lent function has been answered. */
  answered: Int32Array;
}

export type Settled = { value: unknown } | { error: number; fields: object };

export type Report =
  { kind: 'call'; at: number; key: string; args: unknown[] } | ({ kind: 'end'; heldBytes: number } & Settled);

export async function settle(work: () => unknown): Promise<Settled> {
  try {
    return { value: await work() };
  } catch (error) {
    if (!types.isNativeError(error)) return { error: -1, fields: { message: String(error) } };
    const plain = Object.entries(error).filter(
      ([, value]) => typeof value !== 'object' || error instanceof RequestError,
    );
    const fields = { ...Object.fromEntries(plain), message: error.message, stack: error.stack };
    return { error: ERRORS.findIndex((kind) => error instanceof kind), fields };
  }
}

export function unpack(settled: Settled): unknown {
  if ('error' in settled) {
    const error = Object.assign(new Error(), settled.fields);
    Object.setPrototypeOf(error, (ERRORS[settled.error] ?? Error).prototype);
    throw error;
  }
  const { value } = settled;
  return types.isUint8Array(value) ? Buffer.from(value.buffer, value.byteOffset, value.length) : value;
}

/** A value's large byte arrays, itself or its fields. A message moves these and does not copy them, so their sender loses them. */
export function movable(settled: Settled): ArrayBuffer[] {
  const value = 'value' in settled ? settled.value : undefined;
  const parts: unknown[] = !types.isUint8Array(value) && isObject(value) ? Object.values(value) : [value];
  return parts.flatMap((part) => {
    if (!types.isUint8Array(part) || !types.isArrayBuffer(part.buffer)) return [];
    return part.length >= MOVED_BYTES && part.length === part.buffer.byteLength ? [part.buffer] : [];
  });
}
