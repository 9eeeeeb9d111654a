import type { z } from 'zod';
import { isNumber, standIn } from '../exact-number.js';
import { isObject } from '../json.js';
import { explain, issuePath } from './issues.js';
import { stringsIn } from './names.js';
import { suggest } from './nearest.js';
import { type Path, valueAt } from './path.js';
import { asText, parseTemplate, wholeReference } from './references.js';

type Args = Record<string, unknown>;
type Written = (at: Path) => string | undefined;

/** As much of a tool's zod schema as checking a plan needs. */
export interface ArgumentSchema {
  safeParse(args: unknown): { error?: { issues: z.core.$ZodIssue[] } };
  shape?: unknown;
}

/** Turns each number or boolean into text where the tool wants text. `args` itself is not changed. */
export function withText<T extends Args>(input: ArgumentSchema, args: T, written: Written): T;
export function withText(input: ArgumentSchema, args: Args, written: Written): Args {
  const wantText = new Set(
    issuesOf(input, args)
      .filter((issue) => issue.code === 'invalid_type' && issue.expected === 'string')
      .map((issue) => JSON.stringify(issuePath(issue))),
  );
  const copyFields = (fields: Args, at: Path): Args =>
    Object.fromEntries(Object.entries(fields).map(([key, part]) => [key, copy(part, [...at, key])]));
  function copy(value: unknown, at: Path): unknown {
    if (Array.isArray(value)) return value.map((part, index) => copy(part, [...at, index]));
    if (isObject(value)) return copyFields(value, at);
    if (!isNumber(value) && typeof value !== 'boolean') return value;
    return wantText.has(JSON.stringify(at)) ? (written(at) ?? asText(value)) : value;
  }
  return wantText.size > 0 ? copyFields(args, []) : args;
}

/** What is wrong with `args` whatever their references turn out to be. */
export function checkArguments(input: ArgumentSchema, args: Args): { at: Path; message: string }[] {
  return issuesOf(input, args).flatMap((issue): { at: Path; message: string }[] => {
    const at = issuePath(issue);
    if (issue.code === 'unrecognized_keys') {
      const names = at.length === 0 && isObject(input.shape) ? Object.keys(input.shape) : [];
      return issue.keys.map((key) => ({
        at: [...at, key],
        message: `unknown argument "${key}"${suggest(key, names)}`,
      }));
    }
    return restsOnReference(issue, valueAt(args, at)) ? [] : [explain(issue, args)];
  });
}

function issuesOf(input: ArgumentSchema, args: Args): z.core.$ZodIssue[] {
  try {
    return input.safeParse(standIn(args)).error?.issues ?? [];
  } catch {
    // A tool's own refinement may be asynchronous or throw on a template. The call checks again.
    return [];
  }
}

function restsOnReference(issue: z.core.$ZodIssue, value: unknown): boolean {
  if (issue.code === 'invalid_type') return typeof value === 'string' && wholeReference(value) !== undefined;
  if (Array.isArray(value) && (issue.code === 'too_small' || issue.code === 'too_big')) return false;
  return [...stringsIn(value, [])].some(([text]) =>
    parseTemplate(text).some((part) => typeof part !== 'string'),
  );
}
