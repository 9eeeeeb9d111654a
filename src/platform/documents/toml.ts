import { parse as parseToml, TomlError } from 'smol-toml';
import { escapeKey } from '../../core/exact-number.js';
import { parseJson } from '../../core/plan/references.js';
import { checkDepth, type Parsed, scalarOf, type Spot, Unreadable } from './source.js';

const TOKEN =
  /#.*|"""(?:\\[^]|[^\\])*?"{3,5}|'''[^]*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|[[\]{},=\n]|[^\s[\]{},=#"']+/g;

export function parse(text: string): Parsed {
  try {
    const table = parseToml(text, { integersAsBigInt: 'asNeeded' });
    const spot = findSpots(text);
    return { value: Object.keys(table).length > 0 ? plain(table, spot, 1) : null, spot };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const before = text.split('\n', error.line - 1).reduce((sum, line) => sum + line.length + 1, 0);
    const cause = error.message.split('\n', 1).join('').replace('Invalid TOML document: ', '');
    const offset = before + error.column - 1;
    const hint = /[“”„‘’]/.test(text.charAt(offset)) ? '; TOML needs straight quotes' : '';
    throw new Unreadable(`not valid TOML: ${cause}${hint}`, offset);
  }
}

/** JSON has no dates, so they become text. */
function plain(value: unknown, spot: Spot, depth: number): unknown {
  if (value instanceof Date) return value.toISOString();
  if (typeof value !== 'object' || value === null) return scalarOf(value, spot).value;
  checkDepth(depth, 0);
  const inner = (part: unknown, key: string | number): unknown =>
    plain(part, spot.children?.get(key) ?? { offset: spot.offset }, depth + 1);
  if (Array.isArray(value)) return value.map(inner);
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [escapeKey(key), inner(part, key)]));
}

/** The parser keeps no positions, so they come from a second look at text that is known to be valid. */
function findSpots(text: string): Spot {
  const tokens = [...text.matchAll(TOKEN)].filter(([token]) => !token.startsWith('#'));
  let next = 0;
  const peek = (): string | undefined => tokens[next]?.[0];
  const here = (): number => tokens[next]?.index ?? text.length;

  /** Reads a dotted key up to `end`. A list of tables on the way stands for its last table. */
  function key(table: Spot, end: string): Spot {
    const offset = here();
    let spot = table;
    for (let token = peek(); token !== undefined && token !== end; token = peek()) {
      for (const name of keyNames(token)) {
        spot = child(spot.children?.get(spot.children.size - 1) ?? spot, name, offset);
      }
      next++;
    }
    next++;
    return spot;
  }

  function value(spot: Spot): void {
    const first = peek();
    next++;
    if (first !== '[' && first !== '{') {
      spot.text = first;
      // A date and a time may be separated by a space.
      if (/^\d\d:/.test(peek() ?? '')) next++;
      return;
    }
    for (let token = peek(); token !== undefined && token !== ']' && token !== '}'; token = peek()) {
      if (token === ',' || token === '\n') next++;
      else value(first === '{' ? key(spot, '=') : append(spot, here()));
    }
    next++;
  }

  const root: Spot = { offset: 0 };
  let table = root;
  for (let token = peek(); token !== undefined; token = peek()) {
    const offset = here();
    if (token === '\n' || token === ']') next++;
    else if (token === '[') {
      const isList = tokens[next + 1]?.[0] === '[';
      next += isList ? 2 : 1;
      table = isList ? append(key(root, ']'), offset) : key(root, ']');
    } else value(key(table, '='));
  }
  return root;
}

function keyNames(token: string): string[] {
  if (!/^["']/.test(token)) return token.split('.').filter(Boolean);
  const unescaped = parseJson(token);
  return [typeof unescaped === 'string' ? unescaped : token.slice(1, -1)];
}

function child(parent: Spot, key: string | number, offset: number): Spot {
  parent.children ??= new Map();
  const spot = parent.children.get(key) ?? { offset };
  parent.children.set(key, spot);
  return spot;
}

function append(list: Spot, offset: number): Spot {
  return child(list, list.children?.size ?? 0, offset);
}
