import { type Command, parse, type Redirect, type SyntaxNode } from 'unbash';
import { type Folders, pathFrom, stretchesOf } from './folders.js';
import { isHarmlessSyntax, isHarmlessVariable } from './harmless.js';
import { readingOf } from './readers.js';
import {
  type Arg,
  argOf,
  argsOf,
  errorsOf,
  hiddenSource,
  nodesOf,
  programOf,
  SPLIT_OPENER,
  unknownArg,
} from './tree.js';
import { SHELL, unwrap } from './wrappers.js';

export interface SimpleCommand {
  words: (string | null)[];
  text: string;
  /** Where it may run, relative to where the line starts. */
  folders: Folders;
  /** A wrapper such as xargs adds to its words. */
  hasMoreArgs: boolean;
}

export interface Analysis {
  /** Every simple command that the line runs. A wrapper is followed by what it wraps; a null word isn't literal. */
  commands: SimpleCommand[];
  /** False if the line may change folders in a way that its commands' `folders` do not follow. */
  followsFolders: boolean;
  /** False if the line may run a command that is not listed by name. */
  complete: boolean;
  /** It has a command or process substitution. */
  substitutes: boolean;
  /** It redirects into a file. */
  writesFile: boolean;
  /** Those files, as they are written where they are not literal. */
  written: string[];
  /** It provably only reads. */
  readOnly: boolean;
  /** All that a read-only line reads, relative to where it starts; null unless each is named literally. */
  paths: string[] | null;
  /** It may read the contents of files below a folder in `paths`. */
  recursive: boolean;
}

interface Context {
  found: Analysis;
  folders: Folders;
  /** How many wrappers enclose the command. */
  depth: number;
}

const MAX_DEPTH = 16;
const CHANGES_FOLDER = /^(cd|pushd|popd|source|\.)$/;
const NOT_A_FILE = /^\/dev\/(null|stdout|stderr|fd\/[12])$/;
const EXPANSIONS = new Set(['SimpleExpansion', 'ParameterExpansion', 'Glob', 'ExtendedGlob', 'TestCommand']);

/** As much of a command as is analysed on the event loop, for a judgement that may do without the rest. */
export const SKIMMED_CHARS = 16_000;
const QUICK_CHARS = 8000;
const QUICK_STEPS = 200_000;
/** What can hold another command or expansion. Each level of these has all within it read again. */
const NESTING = /[$<>]\(|\$[{[]|`|\beval\b/g;

/** Whether a command is sure to be parsed and analysed in a few milliseconds. */
export function isQuickToAnalyse(command: string): boolean {
  if (command.length > QUICK_CHARS) return false;
  return command.length * (command.match(NESTING)?.length ?? 0) ** 2 <= QUICK_STEPS;
}

/** Works out what a command line does without running it. */
export function analyseCommand(command: string): Analysis {
  const found: Analysis = {
    commands: [],
    followsFolders: true,
    complete: !command.includes('\0'),
    substitutes: false,
    writesFile: false,
    written: [],
    readOnly: true,
    paths: [],
    recursive: false,
  };
  visitScript(command, { found, folders: ['.'], depth: 0 });
  const readOnly = found.readOnly && found.complete && !found.writesFile;
  return { ...found, readOnly, paths: readOnly && found.paths ? [...new Set(found.paths)] : null };
}

function visitScript(source: string, context: Context): void {
  const script = parse(source);
  if (errorsOf(script).length > 0 || SPLIT_OPENER.test(source)) context.found.complete = false;
  for (const { node: root, folders, followsCd } of stretchesOf(script, context.folders)) {
    for (const node of nodesOf(root)) {
      const isTracked = node === root && followsCd && context.depth === 0;
      visitNode(node, { ...context, folders }, isTracked);
    }
  }
}

function visitNode(node: SyntaxNode, context: Context, isTrackedCd: boolean): void {
  const { found } = context;
  if (errorsOf(node).length > 0 || ('script' in node && !node.script)) found.complete = false;
  if (hiddenSource(node) !== undefined) found.complete = false;
  if ('script' in node) found.substitutes = true;
  if (EXPANSIONS.has(node.type)) found.paths = null;
  if (!isHarmlessSyntax(node)) found.readOnly = false;
  if (node.type === 'Redirect') visitRedirect(node, context);
  if (node.type !== 'Command' || !node.name) return;
  const args = argsOf(node);
  if (isTrackedCd) list(args, context, false);
  else visitCommand(args, node, context, false);
}

function visitRedirect({ operator, target }: Redirect, context: Context): void {
  const path = target ? argOf(target) : unknownArg('');
  if (operator.endsWith('&') && /^(\d+-?|-)$/.test(path.value ?? '')) return;
  if (NOT_A_FILE.test(path.value ?? '')) return;
  if (target?.parts?.length === 1 && target.parts[0]?.type === 'ProcessSubstitution') return;
  if (operator !== '<' && operator !== '<&') {
    context.found.writesFile = true;
    context.found.written.push(path.value ?? path.text);
  }
  // Bash opens a connection for /dev/tcp/HOST/PORT, which an expansion could spell.
  const mayConnect =
    path.value === null ? !/^["']?[\w.]/.test(path.text) : /^\/dev\/(tcp|udp)\//.test(path.value);
  if (mayConnect || operator === '<&') context.found.readOnly = false;
  notePaths([path], context);
}

function list(args: readonly Arg[], { found, folders }: Context, hasMoreArgs: boolean): void {
  found.commands.push({
    words: args.map((arg) => arg.value),
    text: args.map((arg) => arg.text).join(' '),
    folders,
    hasMoreArgs,
  });
}

function visitCommand(args: Arg[], node: Command, context: Context, hasMoreArgs: boolean): void {
  const { found } = context;
  list(args, context, hasMoreArgs);
  const name = args[0]?.value ?? null;
  if (name === null || context.depth >= MAX_DEPTH) {
    found.complete = false;
    return;
  }
  if (CHANGES_FOLDER.test(name)) found.followsFolders = false;
  if (name.includes('/')) found.readOnly = false;
  if (hasMoreArgs || args.some((arg) => arg.value === null)) found.paths = null;

  const wrapped = unwrap(args);
  if (!wrapped || name === 'find') {
    const reading = readingOf(name, hasMoreArgs ? [...args.slice(1), unknownArg('')] : args.slice(1));
    if (!reading) found.readOnly = false;
    if (reading?.recursive) found.recursive = true;
    notePaths(reading?.paths ?? null, context);
  }
  if (!wrapped) return;

  const isEmpty = wrapped.commands.length + wrapped.scripts.length === 0;
  if (!wrapped.known || (isEmpty && hasMoreArgs)) found.complete = false;
  const setsHarmless = wrapped.environment.every((arg) =>
    isHarmlessVariable(arg.outline.replace(/=.*/s, '')),
  );
  if (!wrapped.harmless || !setsHarmless) found.readOnly = false;
  if (!wrapped.harmless || name === 'find') found.followsFolders = false;
  if (isEmpty) found.paths = null;
  const inner = { ...context, depth: context.depth + 1 };
  for (const command of wrapped.commands) visitCommand(command, node, inner, hasMoreArgs || wrapped.appends);
  const scripts = isEmpty && SHELL.test(programOf(args)) ? inputsOf(node) : wrapped.scripts;
  for (const script of scripts) {
    if (script.value === null) found.complete = false;
    else visitScript(script.value, inner);
  }
}

/** The here-documents and here-strings of a command. */
function inputsOf(node: Command): Pick<Arg, 'value'>[] {
  return node.redirects.flatMap((redirect) => {
    if (redirect.type === 'HereString') return redirect.target ? [argOf(redirect.target)] : [];
    if (redirect.type !== 'HereDoc') return [];
    const { text } = redirect.body;
    return [{ value: redirect.delimiter?.quoted || !/[\\$`]/.test(text) ? text : null }];
  });
}

function notePaths(paths: readonly Arg[] | null, { found, folders }: Context): void {
  if (paths === null || folders === null) found.paths = null;
  for (const { value } of paths ?? []) {
    if (value === null) found.paths = null;
    else for (const folder of folders ?? []) found.paths?.push(pathFrom(folder, value));
  }
}
