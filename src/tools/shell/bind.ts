import { parse, type SyntaxNode } from 'unbash';
import { isExact, longInteger, toDouble } from '../../core/exact-number.js';
import type { Json } from '../../core/json.js';
import {
  asText,
  BadReference,
  isTrusted,
  lookup,
  parseTemplate,
  type Reference,
  type Scope,
} from '../../core/plan/references.js';
import { CallFailure } from '../../core/run/call.js';
import { mark, RESERVED } from './marks.js';
import { evaluatedMarks } from './numeric.js';
import { type Layout, layOut, slotsOf } from './positions.js';
import { expansionAt, literalAt, oneLineLiteral } from './quoting.js';
import { render } from './render.js';
import { isTainted } from './taint.js';
import { errorsOf, nodesOf, SPLIT_OPENER } from './tree.js';

interface BoundCommand {
  /** For `bash FILE`. The values are assigned to variables on its first line, and only expanded after that. */
  script: string;
  /** The same command with the values written in: what people, permission rules and the analysis see. */
  shown: string;
  /** A value that is not a trusted input decides the program, the script or the host. */
  tainted: boolean;
}

interface Template {
  references: Reference[];
  nodes: SyntaxNode[];
  layout: Layout;
}

type Slot = Layout['slots'][number];

const NUMBER = /^\s*-?\d+(\.\d+)?\s*$/;

/** Why a command can never run, whatever its references turn out to hold. */
export function commandProblem(template: string): string | undefined {
  const read = readTemplate(parseTemplate(template));
  return typeof read === 'string' ? read : undefined;
}

/** Puts values into a command as data. Throws a `bad_reference` failure for a value that cannot be data there. */
export function bindCommand(template: string, scope: Scope): BoundCommand {
  const parts = parseTemplate(template);
  if (parts.every((part) => typeof part === 'string')) {
    return { script: parts.join(''), shown: parts.join(''), tainted: false };
  }
  const read = readTemplate(parts);
  if (typeof read === 'string') throw new CallFailure('bad_reference', read);

  const values = valuesOf(read, scope);
  return {
    script: write(read.layout, values, 'script'),
    shown: write(read.layout, values, 'shown'),
    tainted: hasTaint(read, scope),
  };
}

/** Whether a command whose values are not known yet would be `tainted`. In doubt, it is. */
export function isTemplateTainted(template: string, scope: Scope): boolean {
  const read = readTemplate(parseTemplate(template));
  return typeof read === 'string' || hasTaint(read, scope);
}

function hasTaint({ references, nodes }: Template, scope: Scope): boolean {
  const foreign = references.flatMap((reference, index) => (isTrusted(reference, scope) ? [] : [index]));
  return isTainted(nodes, new Set(foreign));
}

function readTemplate(parts: readonly (string | Reference)[]): Template | string {
  if (parts.some((part) => typeof part === 'string' && RESERVED.test(part))) {
    return 'The command holds a NUL or a Unicode noncharacter. Remove it, or write it as an escape for printf.';
  }
  const references: Reference[] = [];
  const marked = parts
    .map((part) => (typeof part === 'string' ? part : mark(references.push(part) - 1)))
    .join('');
  if (references.length > 0 && SPLIT_OPENER.test(marked)) {
    return 'A backslash and newline split the start of an expansion, which hides where the references stand. Join the two lines.';
  }
  const source = endPrintfOptions(marked);
  const script = parse(source);
  const nodes = nodesOf(script);
  const [error] = nodes.flatMap(errorsOf);
  if (error) {
    const line = source.slice(0, error.pos).split('\n').length;
    return `The command is not valid bash: ${error.message.replace(/\uFDD0\d+\uFDD1/g, '{{…}}')} (line ${line}).`;
  }
  const layout = layOut(source, script);
  const refused = slotsOf(layout).find(({ place }) => place.refusal);
  if (!refused) return { references, nodes, layout };
  return `${references[refused.index]?.text} stands in ${refused.place.refusal}, where a value cannot be data. Write fixed text there.`;
}

/** A value that opens printf's format could be `-vNAME`, and bash would evaluate the name. */
function endPrintfOptions(source: string): string {
  if (!source.includes('printf')) return source;
  const starts = nodesOf(parse(source)).flatMap((node) => {
    const format = node.type === 'Command' && node.name?.value === 'printf' ? node.args[0] : undefined;
    const opens = format?.type === 'Word' && /^-?\uFDD0/.test(format.value);
    return opens && source.startsWith(format.text, format.pos) ? [format.pos] : [];
  });
  return starts
    .sort((a, b) => b - a)
    .reduce((text, pos) => `${text.slice(0, pos)}-- ${text.slice(pos)}`, source);
}

function valueOf(reference: Reference, scope: Scope): Json {
  try {
    return lookup(reference, scope);
  } catch (error) {
    throw error instanceof BadReference ? new CallFailure('bad_reference', error.message) : error;
  }
}

/** The text for each reference. One in a comment stays as it is written. */
function valuesOf({ references, nodes, layout }: Template, scope: Scope): string[] {
  const evaluated = evaluatedMarks(nodes);
  const quotings = new Map(slotsOf(layout).map(({ index, place }) => [index, place.quoting]));
  return references.map((reference, index) => {
    if (quotings.get(index) === 'comment') return reference.text.replace(/[^\w{}[\]. -]/g, '_');
    const value = valueOf(reference, scope);
    const text = asText(value);
    if (text.includes('\0')) {
      throw new CallFailure(
        'bad_reference',
        `${reference.text} holds a NUL character, which a command cannot take. Pass it through stdin or a file.`,
      );
    }
    if (quotings.get(index) !== 'arithmetic' && !evaluated.has(index)) return text;
    // Bash would read 010 as octal, and refuse 1.0.
    const amount = isExact(value) ? (longInteger(value) ?? String(toDouble(value))) : text;
    if (NUMBER.test(amount)) return amount.trim();
    throw new CallFailure(
      'bad_reference',
      `${reference.text} must be a number, because bash evaluates it as arithmetic or as a variable's name, but it is ${JSON.stringify(text.slice(0, 60))}.`,
    );
  });
}

function write(layout: Layout, values: readonly string[], form: 'script' | 'shown'): string {
  const variables = new Map<string, string>();
  const prelude: string[] = [];
  const variableFor = (value: string): string => {
    const name = variables.get(value) ?? `__belay_${variables.size + 1}`;
    if (!variables.has(value)) prelude.push(`${name}=${oneLineLiteral(value)}; `);
    variables.set(value, name);
    return name;
  };

  const writeSlot = ({ index, place, pos, end }: Slot, source: string): string => {
    const value = values[index] ?? '';
    if (place.quoting === 'comment') return value;
    // The space keeps `${s:-1}` from being a default.
    if (place.quoting === 'arithmetic')
      return source[pos - 1] === ':' && value.startsWith('-') ? ` ${value}` : value;
    const literal = form === 'shown' ? literalAt(place, value, source.charAt(end)) : undefined;
    if (literal !== undefined && (!place.operand || place.quoting !== 'ansi')) return literal;
    const variable = variableFor(value);
    if (form === 'shown' || place.operand !== 'replacement' || place.quoting !== 'bare')
      return expansionAt(place, variable);
    // In "${s/a/HERE}" bash before 4.3 keeps quotes, while from 5.2 an unquoted & stands for the match.
    const escaped = oneLineLiteral(value.replace(/[\\&]/g, '\\$&'));
    prelude.push(
      `${variable}r=$${variable}; if shopt -q patsub_replacement 2>/dev/null; then ${variable}r=${escaped}; fi; `,
    );
    return `\${${variable}r}`;
  };

  const expands = form === 'script';
  const body = render(layout, {
    write: writeSlot,
    textOf: (index) => (expands ? '$' : (values[index] ?? '')),
    expands,
  });
  return prelude.join('') + body;
}
