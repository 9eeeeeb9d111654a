import {
  Composer,
  type CST,
  isAlias,
  isMap,
  isScalar,
  Lexer,
  type ParsedNode,
  Parser,
  type Scalar,
  type YAMLError,
  type YAMLMap,
} from 'yaml';
import { isObject } from '../../core/json.js';
import { addEntry, checkDepth, listOf, type Parsed, scalarOf, tableOf, Unreadable } from './source.js';

const QUOTE_REFERENCE = 'YAML reads an unquoted {{ as a table; quote the whole value, as in "{{name}}"';
const MOST_MERGED_KEYS = 200_000;

export function parse(text: string): Parsed {
  // The library's own check for repeated keys takes quadratic time.
  const documents = [...new Composer({ uniqueKeys: false }).compose(tokens(text), true, text.length)];
  for (const { errors, warnings } of documents) {
    const fault = errors[0] ?? warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
    if (fault) throw new Unreadable(describe(fault, text), fault.pos[0]);
  }
  const [first, second] = documents.filter(({ contents }) => !isScalar(contents) || contents.value !== null);
  if (second) throw new Unreadable('a second YAML document starts here; a file holds one', second.range[0]);
  return convertTree(first?.contents ?? null, text);
}

function* tokens(text: string): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // Besides the open collections, the stack holds the document and a scalar.
    checkDepth(parser.stack.length - 2, parser.offset);
  }
  yield* parser.end();
}

function describe({ code, message, pos: [offset] }: YAMLError, text: string): string {
  const line = text.slice(text.lastIndexOf('\n', offset - 1) + 1).split('\n', 1)[0] ?? '';
  const lead = `not valid YAML: ${message}`;
  if (code === 'TAB_AS_INDENT') return `${lead}; indent with spaces`;
  if (code === 'BLOCK_AS_IMPLICIT_KEY')
    return `${lead}; quote text that contains ": ", and check the indentation`;
  if (code === 'TAG_RESOLVE_FAILED') return `${lead}; quote text that starts with !`;
  if (code === 'BAD_DQ_ESCAPE') return `${lead}; use single quotes around text with backslashes`;
  return /^[^"']*\{\{|[:,] [^"':]{0,200}\{\{/.test(line) ? `${lead}. ${QUOTE_REFERENCE}` : lead;
}

/** Text without quotes that YAML reads otherwise than a person does. */
function doubtAbout(
  { type, value, source, range: [, end] }: Scalar.Parsed,
  text: string,
): string | undefined {
  if (type !== 'PLAIN' || (typeof value !== 'string' && source !== '')) return undefined;
  if (/^(?:[“”„][^“”]*[“”]|‘[^‘]*’)$/.test(source))
    return 'keeps its curly quotes, which are no quotes to YAML; use straight ones';
  return /^[ \t]*#[^\s#]/.test(text.slice(end, end + 80))
    ? 'ends before the #, which starts a comment; quote the whole value, or put a space after the #'
    : undefined;
}

/** An alias shares its anchor's value, so a file that would expand hugely costs nothing until it is measured. */
function convertTree(root: ParsedNode | null, text: string): Parsed {
  const anchors = new Map<string, Parsed>();
  let mergedKeys = 0;

  function convert(node: ParsedNode | null): Parsed {
    if (!node) return { value: null, spot: { offset: 0 } };
    const [offset] = node.range;
    if (isAlias(node)) {
      const target = anchors.get(node.source);
      if (target) return target;
      throw new Unreadable(
        `no anchor &${node.source} ends before this; quote text that starts with *`,
        offset,
      );
    }
    // `command: ! grep x` would otherwise lose its negation without a word.
    if (node.tag === '!') throw new Unreadable('YAML drops a leading "!"; quote the whole value', offset);
    let parsed: Parsed;
    if (isScalar(node)) {
      const value = typeof node.value === 'object' && node.value !== null ? node.source : node.value;
      parsed = scalarOf(value, { offset, text: node.source, doubt: doubtAbout(node, text) });
    } else parsed = isMap(node) ? table(node) : listOf(node.items.map(convert), offset);
    if (node.anchor) anchors.set(node.anchor, parsed);
    return parsed;
  }

  function table(node: YAMLMap.Parsed): Parsed {
    const entries = new Map<string, Parsed>();
    const bases: Parsed[] = [];
    for (const { key, value } of node.items) {
      const [offset] = key.range;
      if (!isScalar(key)) {
        throw new Unreadable(isMap(key) ? QUOTE_REFERENCE : 'a key must be plain text', node.range[0]);
      }
      if (key.source === '<<' && key.type === 'PLAIN') bases.push(convert(value));
      else addEntry(entries, key.source, offset, convert(value));
    }
    for (const base of bases) merge(entries, base, node.range[0]);
    return tableOf(entries, node.range[0]);
  }

  function merge(entries: Map<string, Parsed>, { value, spot }: Parsed, offset: number): void {
    if (!isObject(value) && !Array.isArray(value)) throw new Unreadable('<< takes a table', offset);
    for (const [key, part] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      if (++mergedKeys > MOST_MERGED_KEYS) {
        throw new Unreadable(
          `<< copies more than the limit of ${MOST_MERGED_KEYS} keys`,
          offset,
          'limit_exceeded',
        );
      }
      const child: Parsed = { value: part, spot: spot.children?.get(key) ?? spot };
      if (typeof key === 'string') entries.set(key, entries.get(key) ?? child);
      else if (isObject(part)) merge(entries, child, offset);
      else throw new Unreadable('<< takes a table or a list of tables', offset);
    }
  }

  return convert(root);
}
