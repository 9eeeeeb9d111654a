import { escapeKey, isExact, spellingOf } from '../exact-number.js';
import { readJson, writeJson } from '../json-text.js';
import { isObject, type Json, own } from '../json.js';

export interface Reference {
  /** As written, braces included. */
  text: string;
  /** A step's id, `inputs`, `run`, or a name that a list or a loop gives. */
  root: string;
  path: (string | number)[];
}

/** The value of a root, or undefined if there is none. A skipped step is null. */
export interface Scope {
  (root: string): Json | undefined;
  /** Numbers in text are read as doubles. */
  rounds?: boolean;
  /** The inputs whose values did not come from a person, but from a webhook's body or the like. */
  untrustedInputs?: readonly string[];
  /** The names of the steps that it holds. */
  steps?: ReadonlySet<string>;
  /** A path through a null in one of these gives null. */
  mayBeNull?: ReadonlySet<string>;
  /** The values of references that have been looked up already, by their text. */
  found?: ReadonlyMap<string, Json>;
}

interface LookupOptions {
  /** A path into null gives null instead of failing. */
  lenient?: boolean;
}

export class BadReference extends Error {
  override name = 'BadReference';
}

// No part of a reference can hold a brace, so a failed match never passes the next `{{`: the scan is linear.
const SEGMENT = /\.([\p{L}\p{M}\p{N}_-]+)|\[(\d+)\]|\["([^"{}\n]*)"\]|\['([^'{}\n]*)'\]/gu;
const TOKEN = new RegExp(
  String.raw`\\\{\{|(?<!\$)\{\{[ \t]*(\w[\w-]*|-[\w-]+)((?:${SEGMENT.source}){0,64})[ \t]*\}\}`,
  'gu',
);
const KEYS_SHOWN = 12;

/** Splits text into literal parts, none of them empty or adjacent, and references. */
export function parseTemplate(text: string): (string | Reference)[] {
  const parts: (string | Reference)[] = [];
  let literal = '';
  let end = 0;
  for (const match of text.matchAll(TOKEN)) {
    const [written, root, path = ''] = match;
    literal += text.slice(end, match.index);
    end = match.index + written.length;
    if (root === undefined) {
      literal += '{{';
      continue;
    }
    if (literal) parts.push(literal);
    literal = '';
    parts.push({ text: written, root, path: [...path.matchAll(SEGMENT)].map(segment) });
  }
  literal += text.slice(end);
  if (literal) parts.push(literal);
  return parts;
}

function segment([, name, index, doubleQuoted, singleQuoted]: RegExpExecArray): string | number {
  return name ?? doubleQuoted ?? singleQuoted ?? Number(index);
}

/** Every reference in a value, at any depth. */
export function referencesIn(value: Json): Reference[] {
  if (typeof value === 'string') return parseTemplate(value).filter((part) => typeof part !== 'string');
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(referencesIn) : [];
}

/** Unless a step has taken its name, the value is one that Belay itself makes, and that nothing outside can choose. */
export function isBelays({ root, path: [key] }: Reference): boolean {
  return root === 'index' || root === 'iteration' || (root === 'run' && (key === 'id' || key === 'dir'));
}

/** The reference that makes up the whole of `text`, if it is just one. */
export function wholeReference(text: string): Reference | undefined {
  const [first, ...rest] = parseTemplate(text);
  return typeof first === 'object' && rest.length === 0 ? first : undefined;
}

/** Whether a value shares the trust of the flow's author, as an input that a person gave does. */
export function isTrusted(reference: Reference, { untrustedInputs = [], steps }: Scope): boolean {
  const {
    root,
    path: [name],
  } = reference;
  if (isBelays(reference)) return !steps?.has(root);
  return root === 'inputs' && !untrustedInputs.some((input) => name === undefined || input === String(name));
}

/** Undefined if the text is not JSON. */
export function parseJson(text: string, { rounds }: Pick<Scope, 'rounds'> = {}): Json | undefined {
  const parse: (text: string) => Json = rounds ? JSON.parse : readJson;
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

export function lookup(ref: Reference, scope: Scope, options: LookupOptions = {}): Json {
  const found = scope.found?.get(ref.text);
  if (found !== undefined) return found;
  let value = scope(ref.root);
  if (value === undefined) throw new BadReference(`${ref.text}: "${ref.root}" has no value here`);
  let place = ref.root;
  for (const key of ref.path) {
    const parsed: Json | undefined = typeof value === 'string' ? parseOnce(value, scope) : value;
    if (parsed === null && (options.lenient ?? scope.mayBeNull?.has(ref.root))) return null;
    const child: Json | undefined = parsed === undefined ? undefined : childOf(parsed, key);
    if (child === undefined) {
      throw new BadReference(`${ref.text}: ${place} ${whyNot(parsed === undefined ? value : parsed, key)}`);
    }
    value = child;
    place += typeof key === 'number' ? `[${key}]` : `.${key}`;
  }
  return value;
}

const parsedTexts = new WeakMap<Scope, Map<string, Json | undefined>>();

/** A template may have thousands of references into one long text. */
function parseOnce(text: string, scope: Scope): Json | undefined {
  const known = parsedTexts.get(scope) ?? new Map<string, Json | undefined>();
  if (!known.has(text)) parsedTexts.set(scope, known.set(text, parseJson(text, scope)));
  return known.get(text);
}

function childOf(value: Json, key: string | number): Json | undefined {
  if (Array.isArray(value)) return /^\d+$/.test(String(key)) ? value[Number(key)] : undefined;
  return isObject(value) ? own(value, escapeKey(String(key))) : undefined;
}

function whyNot(value: Json, key: string | number): string {
  const wanted = typeof key === 'number' ? `item [${key}]` : `key "${key}"`;
  if (value === null) return `is null (a skipped step reads as null), so it has no ${wanted}`;
  if (typeof value === 'string') {
    return `is text, not a JSON object or list, so it has no ${wanted}; it begins ${JSON.stringify(value.slice(0, 60))}`;
  }
  if (Array.isArray(value)) return `is a list of ${value.length}, so it has no ${wanted}`;
  if (typeof value !== 'object' || isExact(value)) return `is ${asText(value)}, so it has no ${wanted}`;
  const keys = Object.keys(value);
  if (keys.length === 0) return `is empty, so it has no ${wanted}`;
  const shown = keys.slice(0, KEYS_SHOWN).map((name) => JSON.stringify(name.slice(0, 60)));
  return `has no ${wanted}; its keys are ${shown.join(', ')}${keys.length > KEYS_SHOWN ? ', …' : ''}`;
}

/** Text stays as it is, and a number as it was written; any other value becomes compact JSON. */
export function asText(value: Json): string {
  if (isExact(value)) return spellingOf(value);
  return typeof value === 'string' ? value : writeJson(value);
}

export function renderText(template: string, scope: Scope, options: LookupOptions = {}): string {
  return parseTemplate(template)
    .map((part) => (typeof part === 'string' ? part : asText(lookup(part, scope, options))))
    .join('');
}

/** For showing a template: fills in what `scope` has, and leaves the rest as it is written. */
export function renderKnown(template: string, scope: Scope): string {
  return template.replace(TOKEN, (written) => {
    const reference = wholeReference(written);
    const value = reference && tryLookup(reference, scope);
    return value === undefined ? written : asText(value);
  });
}

/** Undefined where `lookup` would fail. */
export function tryLookup(ref: Reference, scope: Scope): Json | undefined {
  try {
    return lookup(ref, scope);
  } catch (error) {
    if (error instanceof BadReference) return undefined;
    throw error;
  }
}

/** Fills in every string, at any depth; keys stay as written. A lone reference keeps its value's type. */
export function renderJson(value: Json, scope: Scope, options: LookupOptions = {}): Json {
  if (typeof value === 'string') {
    const whole = wholeReference(value);
    return whole ? lookup(whole, scope, options) : renderText(value, scope, options);
  }
  if (Array.isArray(value)) return value.map((part) => renderJson(part, scope, options));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, part]) => [key, renderJson(part, scope, options)]),
  );
}
