import { z } from 'zod';
import { isNumber, rounded } from '../exact-number.js';
import { isObject, own } from '../json.js';
import { fold, suggest } from './nearest.js';
import { formatPath, type Path } from './path.js';
import { asText } from './references.js';
import { forEachSchema, jsonSchema, linesSchema, networkSchema, type Problem } from './schema.js';

/** A key and its value, with the path at which they were written. */
export interface Entry {
  key: string;
  value: unknown;
  from: Path;
}

export interface NormaliseOptions {
  /** How the number or boolean at a path was spelled in its file: `1.10`, `01`. */
  written?: (path: Path) => string | undefined;
  /** Replaces an entry of the object at the normalised path `at`, for spellings that differ by more than case. */
  respell?: (entry: Entry, at: Path) => Entry[];
  /** Which of the `known` keys an unknown one stands for, where that is no matter of spelling. */
  meant?: (key: string, known: string[], given: Record<string, unknown>) => string | undefined;
}

export interface Draft {
  /** A copy in the schema's own spelling, without its unknown keys. Not validated. */
  value: unknown;
  errors: Problem[];
  /** Turns a path into `value` into the path as it was written. */
  origin: (path: Path) => Path;
}

type Schema = z.core.$ZodType;
type Shape = Readonly<Record<string, Schema>>;

const BOOLEANS = new Map([
  ...['true', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', 'no', 'off'].map((word) => [word, false] as const),
]);
const SUGGESTIONS = 100;

/** Reads a boolean as people type it. */
export function parseBoolean(text: string): boolean | undefined {
  return BOOLEANS.get(text.trim().toLowerCase());
}

/** Reads a finite decimal number, and nothing that merely starts like one. */
export function parseNumber(text: string): number | undefined {
  const number = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(text.trim()) ? Number(text) : NaN;
  return Number.isFinite(number) ? number : undefined;
}

/** Brings what a person wrote into the form that `root` expects. Keys of records and free JSON stay as they are. */
export function normalise(root: Schema, raw: unknown, options: NormaliseOptions): Draft {
  const errors: Problem[] = [];
  const origins = new Map<string, Path>();

  function visit(wrapped: Schema, value: unknown, at: Path, from: Path): unknown {
    const schema = unwrap(wrapped);
    if (at.length !== from.length || at.at(-1) !== from.at(-1)) origins.set(formatPath(at), from);
    if (schema === jsonSchema) return value;
    // One host stands for a list, but a mistyped "true" is no host.
    if (schema === networkSchema && typeof value === 'string')
      return parseBoolean(value) ?? (/[.:]/.test(value) ? [value] : value);
    if (schema instanceof z.ZodArray) {
      if (Array.isArray(value)) {
        return value.map((part, index) => visit(schema.element, part, [...at, index], [...from, index]));
      }
      const isOne = isObject(value) ? hasTag(schema.element, value) : value !== null;
      return isOne ? [visit(schema.element, value, [...at, 0], from)] : value;
    }
    if (!isObject(value)) return scalar(schema, value, from);
    if (schema instanceof z.ZodRecord) {
      const visitEntry = ([key, part]: [string, unknown]): [string, unknown] => [
        key,
        visit(schema.valueType, part, [...at, key], [...from, key]),
      ];
      return Object.fromEntries(Object.entries(value).map(visitEntry));
    }
    const shape = shapeFor(schema, value);
    return shape ? fields(shape, value, at, from) : value;
  }

  function scalar(schema: Schema, value: unknown, from: Path): unknown {
    if (isNumber(value) || typeof value === 'boolean') {
      return schema instanceof z.ZodString ? (options.written?.(from) ?? asText(value)) : rounded(value);
    }
    if (typeof value !== 'string') return value;
    if (schema instanceof z.ZodBoolean) return parseBoolean(value) ?? value;
    if (schema instanceof z.ZodNumber) return parseNumber(value) ?? value;
    return choices(schema).find((choice) => fold(choice) === fold(value)) ?? value;
  }

  function fields(shape: Shape, value: Record<string, unknown>, at: Path, from: Path): unknown {
    const result: Record<string, unknown> = {};
    const seen = new Map<string, Path>();
    const entries = Object.entries(value)
      .filter(([, part]) => part !== undefined)
      .map(([key, part]): Entry => ({ key, value: part, from: [...from, key] }))
      .flatMap((entry) => options.respell?.(entry, at) ?? [entry]);
    for (const entry of entries) {
      const report = (code: string, message: string): void => {
        errors.push({ code, path: formatPath(entry.from), message });
      };
      const name = Object.hasOwn(shape, entry.key)
        ? entry.key
        : Object.keys(shape).find((known) => fold(known) === fold(entry.key));
      const field = name === undefined ? undefined : shape[name];
      if (name === undefined || field === undefined) {
        const meant = options.meant?.(entry.key, Object.keys(shape), value);
        const hint = errors.length < SUGGESTIONS ? hintFor(meant ?? entry.key, shape) : '';
        report('unknown_key', `unknown key "${entry.key}"${hint}`);
        continue;
      }
      const earlier = seen.get(name);
      if (earlier) {
        report('invalid_value', `"${name}" is already given, as ${formatPath(earlier)}; keep one of the two`);
        continue;
      }
      seen.set(name, entry.from);
      if (entry.value === null) origins.set(formatPath([...at, name]), entry.from);
      else result[name] = visit(field, entry.value, [...at, name], entry.from);
    }
    return result;
  }

  function origin(path: Path): Path {
    for (let length = path.length; length > 0; length--) {
      const from = origins.get(formatPath(path.slice(0, length)));
      if (from) return [...from, ...path.slice(length)];
    }
    return path;
  }

  return { value: visit(root, raw, [], []), errors, origin };
}

/** A key that only one of the inner objects has was probably not indented. */
function hintFor(key: string, shape: Shape): string {
  const known = Object.keys(shape);
  const [owner, other] = Object.entries(shape).flatMap(([name, field]) => {
    const inner = unwrap(field);
    return inner instanceof z.ZodObject && Object.hasOwn(inner.shape, key) ? [name] : [];
  });
  return owner && !other && !known.includes(key) ? `; it belongs under "${owner}"` : suggest(key, known);
}

function unwrap(schema: Schema): Schema {
  if (schema instanceof z.ZodLazy && schema !== jsonSchema) return schema.unwrap();
  const wraps = schema instanceof z.ZodOptional || schema instanceof z.ZodDefault;
  return wraps ? unwrap(schema.def.innerType) : schema;
}

function choices(schema: Schema | undefined): string[] {
  if (schema instanceof z.ZodEnum) return schema.options.map(String);
  if (schema instanceof z.ZodUnion) return schema.options.flatMap(choices);
  return schema instanceof z.ZodLiteral ? [...schema.values].map(String) : [];
}

/** Whether `value` says which kind of a tagged union it is, as one step does and steps listed by name do not. */
function hasTag(schema: Schema, value: Record<string, unknown>): boolean {
  return schema instanceof z.ZodDiscriminatedUnion && typeof tagOf(schema, value) === 'string';
}

function tagOf({ def }: z.ZodDiscriminatedUnion, value: Record<string, unknown>): unknown {
  return Object.entries(value).find(([key]) => fold(key) === fold(def.discriminator))?.[1];
}

/** The fields that `value` may have. While the kind of a tagged union is unknown, those of every kind. */
function shapeFor(schema: Schema, value: Record<string, unknown>): Shape | undefined {
  if (schema instanceof z.ZodObject) return schema.shape;
  if (schema === forEachSchema) return linesSchema.shape;
  if (!(schema instanceof z.ZodDiscriminatedUnion)) return undefined;
  const { discriminator } = schema.def;
  const tag = tagOf(schema, value);
  const shapes = schema.def.options.map((option): Shape => shapeFor(option, value) ?? {});
  const fits = (shape: Shape): boolean =>
    typeof tag === 'string' && choices(own(shape, discriminator)).some((kind) => fold(kind) === fold(tag));
  return shapes.find(fits) ?? Object.fromEntries(shapes.flatMap((shape) => Object.entries(shape)));
}
