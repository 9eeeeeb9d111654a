// Text in another tool's template syntax stays as it is. It is only a mistake where it names something of this plan:
// `{{.Id}}` is for Docker, and `${{ github.sha }}` may be for a file that the step writes.
import { isObject } from '../../json.js';
import { clip } from '../../text.js';
import type { Finding } from '../issues.js';
import { REFERRING_FIELDS } from '../links.js';
import { stringsIn } from '../names.js';
import type { Path } from '../path.js';
import { parseTemplate, wholeReference } from '../references.js';
import type { Step } from '../schema.js';
import { fieldsOf, isUnder, type StepList } from './lists.js';

/** What a text could refer to. */
interface Names {
  hasInput: (name: string) => boolean;
  /** A step, or a name that a list or a loop gives. */
  hasValue: (name: string) => boolean;
  hasItem: boolean;
}

const COMMANDS = new Set(['command', 'accept', 'probe', 'undo']);
const IN_CEL = ['when', 'until', 'expr'];
const UNFILLED = [...IN_CEL, 'approvers', 'outputSchema'];
const SHOWN_CHARS = 80;
const NAME = String.raw`\w+(?:-\w+)*`;

/** Double braces, escaped or not, up to their end, a lone closing brace or the next opening ones. */
const BRACES = /\\\{\{|(\$?)\{\{(\{?)([^{}]{0,300})(\}{0,3})/g;
/** `${x}`, `{x}`, `#{x}`, `$(x)`, `$[[ x ]]`, `<< x >>`, `<%= x %>`, `{% if x %}` and `$x`, where x is an input or a step. */
const OTHER_MARKS = new RegExp(
  String.raw`(?<![{\\])(?:[$#%]?\{|\$\(|\$\[\[|<<|<%[=-]?|\{%-? *\w+ (?:\w+ in )?|\$) {0,3}` +
    String.raw`((?:inputs|params|parameters|steps)\.${NAME})(?:\.\w+){0,8}(?: {0,3}(?:\}+|\)|\]\]|>>|-?%[>}]))?`,
  'g',
);
/** A script with a variable of such a name, which its own `${inputs.x}` then means. */
const OWN_VARIABLE =
  /\b(?:inputs|params|parameters|steps)\s*(?:=(?!=)|=>|\))|(?:--\w+|\bas|\bfor) \$?(?:inputs|params|steps)\b/;
const QUALIFIED = new RegExp(
  String.raw`(?<![\w.$])(?:\.|github\.event\.)?(inputs|params|parameters|steps|needs|tasks)\s*(?:\.\s*|\[['"])(${NAME})?`,
  'i',
);
/** A name that is followed by a filter, an operator or an index, perhaps after a function or a helper. */
const SUBJECT = new RegExp(
  String.raw`^[\s~&!(-]*(?:[#^]?\w+(?:\s+|\s*\(\s*)(?!(?:or|and|if|is|in)\b)(?=\w))?(${NAME})`,
);
/** The marks of Go's templates, awk, jq and other code between braces. */
const CODE =
  /[$;]|(?:^|[\s(])\.|\+\+|(?<![=!<>])=(?!=)(?![^()]*\))|^\s*(?:printf?|return|delete)\b|^\s*\w+\s*:/;
const GITHUB_CONTEXT = /^\s*(?:env|secrets|vars|github|matrix|runner|job)\./;
const QUOTED = /"[^"]*"|'[^']*'/g;

export function* checkTemplates(list: StepList): Generator<Finding> {
  const { plan, holder } = list;
  if (holder?.def === plan) {
    for (const [name, input] of Object.entries(plan.inputs ?? {})) {
      const texts = stringsIn(input.default, ['inputs', name, 'default']);
      yield* checkUnfilled(texts, namesIn(list), "an input's default");
    }
  }
  for (const { name, value, at, step } of fieldsOf(list)) {
    if (REFERRING_FIELDS.includes(name)) yield* checkField(value, at, namesIn(list, step));
    else if (UNFILLED.includes(name))
      yield* checkUnfilled(stringsIn(value, at), namesIn(list, step), `"${name}"`);
  }
}

function namesIn(list: StepList, step?: Step): Names {
  const hasItem = isUnder('forEach', list, step);
  const given = [
    ...(hasItem ? ['index'] : []),
    ...(isUnder('until', list, step) ? ['iteration', 'previous'] : []),
  ];
  return {
    hasInput: (name) => Object.hasOwn(list.plan.inputs ?? {}, name),
    hasValue: (name) => list.find(name) !== undefined || given.includes(name),
    hasItem,
  };
}

function* checkField(value: unknown, base: Path, names: Names): Generator<Finding> {
  const isCommand = COMMANDS.has(String(base.at(-1)));
  for (const [text, at] of stringsIn(value, base)) {
    const messages = new Set([...inBraces(text, names, isCommand), ...inOtherMarks(text, names)]);
    for (const message of messages) yield { code: 'foreign_template', at, message };
  }
  yield* checkUnfilled(keysIn(value, base), names, 'a key');
}

function* inBraces(text: string, names: Names, isCommand: boolean): Generator<string> {
  let expanded: ((offset: number) => boolean) | undefined;
  for (const { 0: written, 1: dollar, 2: third, 3: inside, 4: end, index } of text.matchAll(BRACES)) {
    if (inside === undefined) continue;
    const shown = clip(written.trimEnd().replace(/\s+/g, ' '), SHOWN_CHARS);
    const plain = `{{${inside.trim()}}}`;
    const closed = (end?.length ?? 0) >= 2;
    const isReference = closed && wholeReference(`{{${inside}}}`) !== undefined;
    if (isReference && third) {
      // `${{{name}}}` and `\textbf{{{name}}}` want their outer braces.
      if (dollar || end !== '}}}' || /[\w\]}]/.test(text[index - 1] ?? '')) continue;
      yield `${shown} leaves a brace on each side of the value; write ${plain}`;
      continue;
    }
    if (isReference && !dollar) continue;
    // A file that the step writes, such as a GitHub workflow, may have inputs of its own.
    const meant = meaningOf(inside, names, dollar !== '' && text.trim().includes('\n'));
    if (meant !== undefined) {
      const why = dollar
        ? 'a reference has no $ before it'
        : closed || text[index + written.length] === '{'
          ? 'a reference is a name and a path on one line, with no filter, function, operator or inner reference'
          : 'a reference ends with }}';
      yield `${shown} is left as text, since ${why}; write {{${meant}}}, or \\{{ for literal braces`;
    } else if (dollar && closed && isCommand && (expanded ??= expansionsIn(text))(index)) {
      const secret = /^\s*(?:secrets|env)\.(\w+)\s*$/.exec(inside)?.[1];
      const advice = secret ? `; write $${secret}, and name it under "secrets" or "env"` : '';
      yield `${shown} is left as text, which bash refuses as a bad substitution${advice}`;
    }
  }
}

function* inOtherMarks(text: string, names: Names): Generator<string> {
  const matches = [...text.matchAll(OTHER_MARKS)];
  if (matches.length === 0 || OWN_VARIABLE.test(text.replace(OTHER_MARKS, ''))) return;
  for (const [written, path = ''] of matches) {
    const meant = meaningOf(path, names, true);
    if (meant !== undefined) yield `${written} is left as text; a reference is written {{${meant}}}`;
  }
}

/** The reference to a value of this plan that an expression most likely stands for. */
function meaningOf(expression: string, names: Names, onlyDeclared: boolean): string | undefined {
  const [, kind = '', name = 'NAME'] = QUALIFIED.exec(expression) ?? [];
  if (/^(?:inputs|param)/i.test(kind)) {
    if (names.hasInput(name) || (kind === 'inputs' && !onlyDeclared)) return `inputs.${name}`;
  } else if (kind && names.hasValue(name)) return name;
  const bare = expression.replace(QUOTED, '""');
  const subject = CODE.test(bare) ? undefined : SUBJECT.exec(bare)?.[1];
  if (subject === undefined || GITHUB_CONTEXT.test(bare)) return undefined;
  if (subject === 'item') return names.hasItem ? subject : undefined;
  if (names.hasValue(subject) && !/^[\s-]*[\w-]+\s+""/.test(bare)) return subject;
  return names.hasInput(subject) ? `inputs.${subject}` : undefined;
}

/** Tells whether bash expands what is at an offset. In a command with a here-document, nothing is said to be. */
function expansionsIn(command: string): (offset: number) => boolean {
  if (/<<|\$\(|\$'/.test(command)) return () => false;
  const inert = new Uint8Array(command.length);
  for (const { 0: part, index } of command.matchAll(/\\[^]|'[^']*'?|(?<!\S)#.*|"(?:[^"\\]|\\[^])*"?/g)) {
    if (!part.startsWith('"')) inert.fill(1, index, index + part.length);
  }
  return (offset) => inert[offset] === 0 && command[offset - 1] !== '\\';
}

/** References in a place where none is filled in. */
function* checkUnfilled(texts: Iterable<[string, Path]>, names: Names, place: string): Generator<Finding> {
  for (const [text, at] of texts) {
    for (const part of parseTemplate(text)) {
      if (typeof part === 'string') continue;
      const { root } = part;
      if (root !== 'inputs' && !names.hasValue(root) && !(root === 'item' && names.hasItem)) continue;
      const advice = IN_CEL.some((field) => place === `"${field}"`)
        ? '; write inputs.NAME or steps.ID.output, with no braces or quotes'
        : '';
      const message = `${part.text} is left as text, since references are not filled in ${place}${advice}`;
      yield { code: 'unfilled_reference', at, message };
    }
  }
}

function* keysIn(value: unknown, at: Path): Generator<[string, Path]> {
  if (Array.isArray(value)) for (const [index, part] of value.entries()) yield* keysIn(part, [...at, index]);
  if (!isObject(value)) return;
  for (const [key, part] of Object.entries(value)) {
    yield [key, [...at, key]];
    yield* keysIn(part, [...at, key]);
  }
}
