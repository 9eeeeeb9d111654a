// What the permission rules need to know of a command line, as far as its text alone says it.
import { basename } from 'node:path';
import { parse, type SyntaxNode } from 'unbash';
import { analyseCommand, type Analysis } from '../shell/analyse.js';
import { isHarmlessSyntax } from '../shell/harmless.js';
import { argOf, nodesOf } from '../shell/tree.js';
import type { Target } from './request.js';

export interface LineReading extends Pick<Analysis, 'readOnly' | 'paths' | 'recursive'> {
  target: Target;
  /** With `listsFiles`, for a line whose reads are not all known: the words that it may read as files. */
  words: string[];
}

export function readLine(
  line: string,
  analysis: Analysis,
  { listsFiles }: { listsFiles: boolean },
): LineReading {
  const { readOnly, paths, recursive } = analysis;
  const nodes = nodesOf(parse(line));
  const words = listsFiles && !paths ? wordsOf(analysis, nodes) : [];
  return { readOnly, paths, recursive, target: targetOf(line, analysis, nodes), words };
}

function targetOf(line: string, analysis: Analysis, nodes: readonly SyntaxNode[]): Target {
  const { commands, complete, substitutes, writesFile } = analysis;
  const spellings = commands.flatMap(({ words, text }) => {
    const [program, ...rest] = words.map((word) => word ?? '…');
    return [text, [program, ...rest].join(' '), [basename(program ?? ''), ...rest].join(' ')];
  });
  // An assignment or a function can make an allowed name run something else.
  const coverable =
    complete && !substitutes && !writesFile && commands.length > 0 && nodes.every(isHarmlessSyntax);
  const whole = ({ words, text }: Analysis['commands'][number]): string =>
    words.includes(null) || /\s/.test(words[0] ?? '') ? text : words.join(' ');
  return {
    kind: 'command',
    spellings: [...new Set([line.trim(), ...spellings])],
    commands: coverable ? commands.map(whole) : null,
    complete,
  };
}

/** Each literal word, unless its program is known to read other paths. */
function wordsOf({ commands }: Analysis, nodes: readonly SyntaxNode[]): string[] {
  const words = commands.flatMap(({ words, text }) => analyseCommand(text).paths ?? words.slice(1));
  const inputs = nodes.map((node) =>
    node.type === 'Redirect' && node.operator.startsWith('<') && node.target
      ? argOf(node.target).value
      : null,
  );
  return [...new Set([...words, ...inputs])].flatMap((word) => word || []);
}
