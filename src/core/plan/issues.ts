import { z } from 'zod';
import { isNumber, spellingOf } from '../exact-number.js';
import { isObject } from '../json.js';
import { suggest } from './nearest.js';
import { type Path, valueAt } from './path.js';

/** A problem whose path points into the normalised value. */
export interface Finding {
  code: string;
  at: Path;
  message: string;
}

const EXPECTED = new Map([
  ['string', 'text'],
  ['number', 'a number'],
  ['int', 'a whole number'],
  ['boolean', 'true or false'],
  ['array', 'a list'],
  ['object', 'keys with values'],
  ['record', 'keys with values'],
]);

export function describeType(type: string): string {
  return EXPECTED.get(type) ?? type;
}

export function describeValue(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  if (isObject(value)) return 'keys with values';
  if (typeof value === 'string') return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}…` : value);
  if (isNumber(value)) return spellingOf(value);
  return typeof value === 'boolean' ? String(value) : 'nothing';
}

export function issuePath(issue: z.core.$ZodIssue): Path {
  return issue.path.map((key) => (typeof key === 'number' ? key : String(key)));
}

/** For `safeParse`, since zod's issue about something that is no object does not say which keys it takes. */
export const NAMING_KEYS: z.core.ParseContext<z.core.$ZodIssue> = {
  error: ({ code, inst }) =>
    code === 'invalid_type' && inst instanceof z.ZodObject
      ? `expected keys with values (${Object.keys(inst.shape).join(', ')})`
      : undefined,
};

/** Says in plain words what zod found wrong with `document`. */
export function explain(issue: z.core.$ZodIssue, document: unknown): Finding {
  const at = issuePath(issue);
  const value = valueAt(document, at);
  const key = at.at(-1);
  if (value === undefined && typeof key === 'string') {
    return { code: 'missing_field', at, message: `"${key}" is required` };
  }
  const isJoined =
    typeof key === 'number' && typeof value === 'string' && /^[\w./:-]+(, ?[\w./:-]+)+$/.test(value);
  const message =
    isJoined && ['invalid_value', 'invalid_format'].includes(issue.code)
      ? `${describeValue(value)} is read as one item; write a list, as in [${value.slice(0, 200)}]`
      : reason(issue, value);
  return { code: 'invalid_value', at, message };
}

function reason(issue: z.core.$ZodIssue, value: unknown): string {
  const found = describeValue(value);
  switch (issue.code) {
    case 'invalid_type': {
      if (issue.message.startsWith('expected keys')) return `${issue.message}, found ${found}`;
      const misread = issue.expected === 'string' && typeof value === 'object' && value !== null;
      const hint = misread ? '; in YAML, quote text that starts with [ or { or contains ": "' : '';
      return `expected ${describeType(issue.expected)}, found ${found}${hint}`;
    }
    case 'invalid_value':
      return `${found} is not allowed here${suggest(typeof value === 'string' ? value : '', issue.values.map(String))}`;
    case 'invalid_union':
      return issue.message.startsWith('expected')
        ? `${issue.message}, found ${found}`
        : `${found} is not allowed here`;
    case 'invalid_key':
      return issue.issues.map((inner) => inner.message).join('; ');
    case 'invalid_format':
      return `${issue.message}, found ${found}`;
    case 'too_small':
      return issue.minimum === 1 && issue.origin !== 'number' ? 'must not be empty' : issue.message;
    default:
      return issue.message;
  }
}
