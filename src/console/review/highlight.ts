// Colours a diff's lines by their file's language. Each line is read alone, since a hunk may begin anywhere.
import bash from 'highlight.js/lib/languages/bash';
import cpp from 'highlight.js/lib/languages/cpp';
import csharp from 'highlight.js/lib/languages/csharp';
import css from 'highlight.js/lib/languages/css';
import go from 'highlight.js/lib/languages/go';
import ini from 'highlight.js/lib/languages/ini';
import java from 'highlight.js/lib/languages/java';
import javascript from 'highlight.js/lib/languages/javascript';
import json from 'highlight.js/lib/languages/json';
import kotlin from 'highlight.js/lib/languages/kotlin';
import php from 'highlight.js/lib/languages/php';
import python from 'highlight.js/lib/languages/python';
import ruby from 'highlight.js/lib/languages/ruby';
import rust from 'highlight.js/lib/languages/rust';
import sql from 'highlight.js/lib/languages/sql';
import typescript from 'highlight.js/lib/languages/typescript';
import xml from 'highlight.js/lib/languages/xml';
import yaml from 'highlight.js/lib/languages/yaml';
import { createLowlight } from 'lowlight';

/** The grammars are patterns that backtrack, so a longer line stays plain. */
const LONGEST_LINE = 400;

const lowlight = createLowlight({
  ...{ bash, cpp, csharp, css, go, ini, java, javascript, json },
  ...{ kotlin, php, python, ruby, rust, sql, typescript, xml, yaml },
});
lowlight.registerAlias({ cpp: 'c' });

type Node = ReturnType<typeof lowlight.highlight>['children'][number];

export interface Token {
  text: string;
  /** Such as `hljs-keyword`. */
  kind?: string;
  /** It is in the part of the line that changed. */
  differs?: boolean;
}

/** The line's text in pieces, each of one colour and wholly inside or outside `differs`. */
export function tokensOf(line: string, path: string, differs = { from: 0, to: 0 }): Token[] {
  const language = /\.([a-z]+)$/i.exec(path)?.[1] ?? '';
  const isRead = line.length <= LONGEST_LINE && lowlight.registered(language);
  const tokens = isRead
    ? lowlight.highlight(language, line).children.flatMap((node) => leaves(node))
    : [{ text: line }];
  let start = 0;
  return tokens.flatMap(({ text, kind }: Token) => {
    const [from, to] = [Math.max(0, differs.from - start), Math.max(0, differs.to - start)];
    start += text.length;
    const parts = [text.slice(0, from), text.slice(from, to), text.slice(to)];
    return parts.flatMap((part, index) => (part === '' ? [] : { text: part, kind, differs: index === 1 }));
  });
}

function leaves(node: Node, kind?: string): Token[] {
  if (node.type === 'text') return [{ text: node.value, kind }];
  if (node.type !== 'element') return [];
  const [own] = [node.properties.className].flat();
  return node.children.flatMap((child) => leaves(child, typeof own === 'string' ? own : kind));
}
