import { type Dirent, existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parse, type SyntaxNode } from 'unbash';
import { asSeen } from '../../workspace/sandbox/paths.js';
import { analyseCommand, type Analysis } from '../shell/analyse.js';
import { pathFrom } from '../shell/folders.js';
import { isHarmlessSyntax, isHarmlessVariable } from '../shell/harmless.js';
import { argOf, nodesOf } from '../shell/tree.js';
import { locate, realPath } from './locate.js';
import type { Policy } from './policy.js';
import { isInside, type Located, type PermissionRequest, type Target } from './request.js';

/** How much of a folder is looked through for a file that a recursive read must not reach. */
const MOST_ENTRIES = 20_000;
const LONGEST_PATH = 4096;

export interface Command extends Pick<PermissionRequest, 'author' | 'readonly'> {
  /** With its values written in. */
  line: string;
  cwd: string;
  variables: string[];
  secrets: string[];
  /** As `Policy.networkFor` gives it. */
  network: boolean | string[];
  /** False if the call asks to leave the sandbox. */
  sandbox: boolean;
}

export function isSandboxed(policy: Policy, { sandbox }: Pick<Command, 'sandbox'>): boolean {
  return sandbox && policy.sandbox.available && !policy.liftsSandbox;
}

export function commandPermission(policy: Policy, command: Command): PermissionRequest {
  const { line, author, readonly, secrets } = command;
  const analysis = analyseCommand(line);
  const nodes = nodesOf(parse(line));
  const sandboxed = isSandboxed(policy, command);
  const start = locate(command.cwd, policy).onDisk;
  const at = (word: string): Located => {
    const path = word.slice(0, LONGEST_PATH);
    // Only the sandbox shows a copy at the real folder's path.
    const real = policy.copy && !sandboxed ? realPath(pathFrom(start, path)) : undefined;
    return locate(pathFrom(command.cwd, path), policy, real);
  };
  const plain = command.variables.every(isHarmlessVariable);
  const mutates = !analysis.readOnly || !plain;
  const away = !isInside(at('.')) && !policy.liftsSandbox;
  const leaves = !command.sandbox && isSandboxed(policy, { sandbox: true });

  function reachOf(): Pick<PermissionRequest, 'reach' | 'does'> {
    if (leaves) return { reach: 'beyond', does: 'leaves the sandbox' };
    if (away) return { reach: 'beyond', does: 'starts outside the workspace' };
    if (command.network === true) return { reach: 'beyond', does: 'uses the network' };
    const isOpen = (path: string): boolean => isReadable(policy, at(path), analysis.recursive);
    // A person's command runs whatever its row, so no folder is looked through for it.
    if (author !== 'person' && !mutates && analysis.paths?.every(isOpen))
      return { reach: 'reads', does: 'reads in the workspace' };
    if (sandboxed) return { reach: 'inside', does: 'may do more than read the workspace' };
    const cause = policy.liftsSandbox ? 'the mode is full_access' : 'bubblewrap is not available';
    return { reach: 'beyond', does: `has no sandbox (${cause})` };
  }

  const named = policy.limitsReading ? (analysis.paths ?? filesNamed(analysis, nodes, at)) : [];
  return {
    tool: 'bash',
    author,
    readonly,
    mutates,
    secrets,
    hosts: Array.isArray(command.network) ? command.network : undefined,
    ...reachOf(),
    target: targetOf(line, analysis, nodes),
    reads: named.map(at),
    unseen: !plain || away || leaves,
  };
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
    spellings: [line.trim(), ...spellings],
    commands: coverable ? commands.map(whole) : null,
    complete,
  };
}

/** For a line whose reads are not all known: each literal word that is a file, unless its program reads other paths. */
function filesNamed(
  { commands }: Analysis,
  nodes: readonly SyntaxNode[],
  at: (path: string) => Located,
): string[] {
  const words = commands.flatMap(({ words, text }) => analyseCommand(text).paths ?? words.slice(1));
  const inputs = nodes.map((node) =>
    node.type === 'Redirect' && node.operator.startsWith('<') && node.target
      ? argOf(node.target).value
      : null,
  );
  return [...new Set([...words, ...inputs])].flatMap((word) =>
    word && word.length < LONGEST_PATH && existsSync(at(word).onDisk) ? [word] : [],
  );
}

function isReadable(policy: Policy, file: Located, recursive: boolean): boolean {
  if (!isInside(file) || !policy.mayRead(file)) return false;
  if (!recursive || !existsSync(file.onDisk)) return true;
  const folders = statSync(file.onDisk).isDirectory() ? [file.onDisk] : [];
  const { limitsReading, copy } = policy;
  let seen = 0;
  for (const folder of folders) {
    // Without rules only credential folders matter, and those lie near the top.
    if (seen > MOST_ENTRIES) return !limitsReading;
    for (const entry of entriesOf(folder)) {
      const path = join(folder, entry.name);
      if (!policy.mayRead(locate(asSeen(path, copy), policy, path))) return false;
      if (entry.isDirectory()) folders.push(path);
      seen++;
    }
  }
  return true;
}

/** What Belay cannot list, the command cannot either. */
function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
