// The literals of a saved plan that could be its inputs, and the same plan with them as inputs.
import { canonical, isObject, type Json } from '../core/json.js';
import { REFERRING_FIELDS } from '../core/plan/links.js';
import { stringsIn } from '../core/plan/names.js';
import { parseTemplate, renderJson, type Scope } from '../core/plan/references.js';
import { jsonSchema, type Plan, planSchema, type Step } from '../core/plan/schema.js';
import { CallFailure } from '../core/run/call.js';
import { bindCommand } from '../tools/shell/bind.js';

export interface Literal {
  name: string;
  value: string | number;
  /** How many times the plan has it. */
  uses: number;
}

const MOST_INPUTS = 12;
const COMMANDS = ['command', 'probe', 'undo', 'accept'];
const PROSE = ['prompt', 'message'];
const WORDS =
  /https?:\/\/[^\s"'`<>(){}]*[\w/]|(?:\.{0,2}\/)?[\p{L}\p{N}_](?:[\p{L}\p{N}_./@-]*[\p{L}\p{N}_])?/gu;
/** A literal stands between these, and so is never a part of `$1`, `2>`, `NAME=` or a longer word. */
const BEFORE = String.raw`(?<=^|[\s"'\x60=(,[])`;
const AFTER = String.raw`(?=$|[\s"'\x60;),|&\]/]|[.:!?](?:\s|$))`;
const BRACES = /(\{\{.*?\}\})/;
const KINDS: [name: string, pattern: RegExp][] = [
  ['url', /^https?:/],
  ['number', /^\d+(\.\d+)?$/],
  ['version', /^v?\d+(\.\d+)+(-[\w.]+)?$/],
  ['file', /^(?!\/dev\/|e\.g$|i\.e$).*\w\.[A-Za-z]\w{0,4}$/],
  ['path', /^(?!\/dev\/|and\/or$).*\//],
];

/** The plan with its literals as inputs. With their defaults it does exactly what `plan` does. */
export function withInputs(plan: Plan, goal: string | null): { plan: Plan; literals: Literal[] } {
  const literals: Literal[] = [];
  let current = plan;
  for (const { text, kind } of candidatesOf(plan, goal ?? '')) {
    if (literals.length === MOST_INPUTS) break;
    let name = kind;
    for (let n = 2; Object.hasOwn(current.inputs ?? {}, name); n++) name = `${kind}${n}`;
    for (const value of String(Number(text)) === text ? [Number(text), text] : [text]) {
      const lifted = lift(current, name, value);
      if (!lifted) continue;
      literals.push({ name, value, uses: lifted.uses });
      current = lifted.plan;
      break;
    }
  }
  return { plan: current, literals };
}

/** Longest first, so that a path is taken before the folder that it begins with. */
function candidatesOf(plan: Plan, goal: string): { text: string; kind: string }[] {
  const texts: { field: string; text: string }[] = [];
  mapFields(plan, (field, value) => {
    for (const [text] of stringsIn(value, []))
      texts.push({
        field,
        text: text
          .split(BRACES)
          .filter((_part, at) => at % 2 === 0)
          .join(' '),
      });
    return value;
  });
  const asked = new Set(goal.match(WORDS));
  const counts = new Map<string, number>();
  for (const word of texts.flatMap(({ text }) => text.match(WORDS) ?? []))
    counts.set(word, (counts.get(word) ?? 0) + 1);

  /** An ordinary word is a name if the goal quotes it, or if the plan passes it as a value. */
  const isName = (word: string): boolean => {
    const passed = new RegExp(String.raw`(=|--[\w-]+ |\./\S+ )["']?${escaped(word)}${AFTER}`, 'u');
    return (
      /[_@\d]/.test(word) ||
      ['"', "'", '`'].some((quote) => goal.includes(quote + word + quote)) ||
      texts.some(({ field, text }) => !PROSE.includes(field) && (text === word || passed.test(text)))
    );
  };
  return [...counts]
    .flatMap(([text, count]) => {
      const kind = KINDS.find(([, pattern]) => pattern.test(text))?.[0];
      if (kind === undefined) return asked.has(text) && isName(text) ? [{ text, kind: 'name' }] : [];
      // Small numbers recur by chance.
      const recurs = count > 1 && (kind !== 'number' || text.length > 2);
      return recurs || (asked.has(text) && text !== '0' && text !== '1') ? [{ text, kind }] : [];
    })
    .sort((a, b) => b.text.length - a.text.length);
}

/** Undefined unless every place that has the value can take it as an input, and still comes out the same. */
function lift(plan: Plan, name: string, value: string | number): { plan: Plan; uses: number } | undefined {
  const pattern = new RegExp(BEFORE + escaped(String(value)) + AFTER, 'gu');
  const reference = `{{inputs.${name}}}`;
  let uses = 0;
  const replace = (text: string): string =>
    text
      .split(BRACES)
      .map((part, at) => (at % 2 === 0 ? part.replace(pattern, () => (uses++, reference)) : part))
      .join('');
  const differing: string[] = [];
  const lifted = mapFields(plan, (field, before) => {
    const after = mapStrings(before, replace);
    if (canonical(after) === canonical(before)) return before;
    const [was, is] = [before, after].map((each) => rendered(field, each, reference, value));
    if (was === undefined || was !== is) differing.push(field);
    return after;
  });
  if (uses === 0 || differing.length > 0) return undefined;
  const input = { type: typeof value, default: value };
  return { plan: planSchema.parse({ ...lifted, inputs: { ...plan.inputs, [name]: input } }), uses };
}

/** What a field comes to, with a stand-in for every reference but the new one. Undefined if that cannot be told. */
function rendered(field: string, template: Json, reference: string, value: Json): string | undefined {
  const scope: Scope = (root) => (root === 'new' ? value : '1');
  const simplified = mapStrings(template, (text) =>
    parseTemplate(text)
      .map((part) =>
        typeof part === 'string'
          ? part.replaceAll('{{', '\\{{')
          : part.text === reference
            ? '{{new}}'
            : '{{other}}',
      )
      .join(''),
  );
  if (!COMMANDS.includes(field)) return canonical(renderJson(simplified, scope));
  const commands = [...stringsIn(simplified, [])].map(([command]) => command);
  // After =~ a literal is a pattern, and an input would be plain text.
  if (commands.some((command) => command.includes('=~'))) return undefined;
  try {
    return canonical(commands.map((command) => bindCommand(command, scope).shown));
  } catch (error) {
    if (error instanceof CallFailure) return undefined;
    throw error;
  }
}

/** The plan with each field in which references are filled in passed through `change`. */
function mapFields(plan: Plan, change: (field: string, value: Json) => Json): Record<string, unknown> {
  const mapped = (owner: object, fields: string[]): Record<string, unknown> =>
    Object.fromEntries(
      Object.entries(owner).map(([field, value]: [string, unknown]) => [
        field,
        value !== undefined && fields.includes(field) ? change(field, jsonSchema.parse(value)) : value,
      ]),
    );
  // A called flow's own steps cannot name this flow's inputs.
  const mappedStep = (step: Step): Record<string, unknown> => ({
    ...mapped(step, REFERRING_FIELDS),
    ...(step.type === 'group' && { steps: step.steps.map(mappedStep) }),
  });
  const steps = plan.steps.map(mappedStep);
  return {
    ...mapped(plan, ['output', 'accept']),
    steps,
    ...(plan.finally && { finally: plan.finally.map(mappedStep) }),
  };
}

function mapStrings(value: Json, change: (text: string) => string): Json {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((part) => mapStrings(part, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, mapStrings(part, change)]));
}

function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
}
