// Which of a line's git commands throw work away, and what kind. Whether there is any to lose is looked up later.
import { basename } from 'node:path';
import type { Analysis, SimpleCommand } from './analyse.js';
import { type Folders, pathFrom } from './folders.js';
import { type Options, optionValues, readOptions } from './options.js';
import { type Arg, literalArg, unknownArg } from './tree.js';

export type FileState = 'staged' | 'modified' | 'untracked' | 'ignored';

/** A null `paths` or `names` stands for any. Paths are relative to the command's folder. */
export type Stake =
  | { of: 'files'; states: FileState[]; paths: string[] | null }
  | { of: 'branches'; names: string[] | null }
  | { of: 'stashes' }
  | { of: 'commits' };

export interface Discard {
  /** The one git command, as an allow rule must match it. */
  command: string;
  folders: Folders;
  stakes: Stake[];
}

interface Subcommand {
  args: Arg[];
  options: Options;
  /** What follows `--`, if there is one. */
  after?: Arg[];
  /** Whether the line runs that subcommand too, so that work may have moved by the time that this runs. */
  alsoRuns: (name: string) => boolean;
}

const GLOBAL = '-Cc= --git-dir= --work-tree= --namespace= --config-env= --attr-source=';
const WITH_VALUE = '-bBes= --orphan= --source= --exclude= --conflict= --pathspec-from-file=';
const TRACKED: FileState[] = ['staged', 'modified'];
const UNCOMMITTED: FileState[] = [...TRACKED, 'untracked'];

/** Git takes any prefix of a long option that is not ambiguous. */
function has({ given }: Options, names: string): boolean {
  return [...given.keys()].some((key) =>
    names.split(' ').some((name) => (key.startsWith('--') ? name.startsWith(key) : name === key)),
  );
}

/** No paths, or any that is a pattern, may stand for every file. */
function files(states: FileState[], args: Arg[], options: Options): Stake[] {
  const paths = args.flatMap(({ value }) => (value === null || /^:|[*?[\\]/.test(value) ? [] : [value]));
  const isPlain = paths.length > 0 && paths.length === args.length && !has(options, '--pathspec-from-file');
  return [{ of: 'files', states, paths: isPlain ? paths : null }];
}

function isHead(revision: Arg | undefined): boolean {
  return revision === undefined || revision.value === 'HEAD' || revision.value === '@';
}

/** Another revision's files replace untracked ones of the same name. */
function replacedBy(revision: Arg | undefined): FileState[] {
  return isHead(revision) ? TRACKED : UNCOMMITTED;
}

function checkout({ options, after = [] }: Subcommand): Stake[] {
  const { operands } = options;
  const [first, ...rest] = operands;
  if (after.length > 0) return files(replacedBy(first), after, options);
  // A first word may be a revision or a path. Taken for a path, a revision names no file and so loses nothing.
  if (rest.length > 0) return files(TRACKED, operands, options);
  if (has(options, '-f --force'))
    return files(first?.value === '.' ? TRACKED : replacedBy(first), [], options);
  if (has(options, '-b -B --orphan --detach -t --track')) return [];
  return first || has(options, '-p --patch --pathspec-from-file') ? files(TRACKED, operands, options) : [];
}

function restore({ options, after = [] }: Subcommand): Stake[] {
  const onlyIndex = has(options, '-S --staged') && !has(options, '-W --worktree');
  const states = replacedBy(optionValues(options, '-s --source').at(-1));
  return files(onlyIndex ? ['staged'] : states, [...options.operands, ...after], options);
}

function clean({ args, options, after = [] }: Subcommand): Stake[] {
  if (has(options, '-n --dry-run')) return [];
  const paths = [...options.operands, ...after];
  const states: FileState[] = has(options, '-X') ? [] : ['untracked'];
  // Forced twice, it also removes nested repositories, which are found as ignored folders are.
  const forces = args.flatMap(({ text }) =>
    /^-\w+$/.test(text) ? (text.match(/f/g) ?? []) : text.startsWith('--f') ? ['f'] : [],
  );
  if (has(options, '-x -X') || forces.length > 1) states.push('ignored');
  return files(states, paths.length > 0 ? paths : [literalArg('.')], options);
}

function reset({ options }: Subcommand): Stake[] {
  if (!has(options, '--hard')) return [];
  const [revision] = options.operands;
  return [
    ...files(replacedBy(revision), [], options),
    ...(isHead(revision) ? [] : [{ of: 'commits' as const }]),
  ];
}

function branch({ options, after = [] }: Subcommand): Stake[] {
  if (!has(options, '-D') && !(has(options, '-d --delete') && has(options, '-f --force'))) return [];
  const words = [...options.operands, ...after];
  const names = words.flatMap(({ value }) => (value === null || /^-$|@\{/.test(value) ? [] : [value]));
  return [{ of: 'branches', names: names.length === words.length ? names : null }];
}

function stash({ options, alsoRuns }: Subcommand): Stake[] {
  if (!/^(drop|clear)$/.test(options.operands[0]?.text ?? '')) return [];
  return [{ of: 'stashes' }, ...(alsoRuns('stash') ? files(UNCOMMITTED, [], options) : [])];
}

const SUBCOMMANDS = new Map<string, (subcommand: Subcommand) => Stake[]>([
  ['branch', branch],
  ['checkout', checkout],
  ['clean', clean],
  ['reset', reset],
  ['restore', restore],
  [
    'rm',
    ({ options, after = [] }) =>
      has(options, '-f --force') && !has(options, '-n --dry-run --cached')
        ? files(TRACKED, [...options.operands, ...after], options)
        : [],
  ],
  ['stash', stash],
  [
    'switch',
    ({ options }) =>
      has(options, '-f --force --discard-changes') ? files(replacedBy(options.operands[0]), [], options) : [],
  ],
]);

interface GitCall {
  source: SimpleCommand;
  global: Options;
  name: string;
  args: Arg[];
}

function gitCallOf(source: SimpleCommand): GitCall[] {
  const [program, ...words] = source.words;
  if (basename(program ?? '') !== 'git') return [];
  const given = [...words, ...(source.hasMoreArgs ? [null] : [])];
  const global = readOptions(
    given.map((word) => (word === null ? unknownArg('') : literalArg(word))),
    GLOBAL,
    'first',
  );
  const [called, ...rest] = global.operands;
  const prefix = `alias.${called?.text ?? ''}=`;
  const alias = optionValues(global, '-c').findLast(({ text }) => text.startsWith(prefix));
  const meaning = alias?.text
    .slice(prefix.length)
    .replace(/^!\s*git\s/, '')
    .trim()
    .split(/\s+/)
    .map(literalArg);
  const [name, ...args] = meaning ? [...meaning, ...rest] : global.operands;
  return [{ source, global, name: name?.text ?? '', args }];
}

export function discardsOf({ commands, followsFolders }: Analysis): Discard[] {
  const calls = commands.flatMap(gitCallOf);
  return calls.flatMap((call) => {
    const { source, global, name, args } = call;
    const alsoRuns = (other: string): boolean => calls.some((each) => each !== call && each.name === other);
    const end = args.findIndex(({ value }) => value === '--');
    const options = readOptions(end < 0 ? args : args.slice(0, end), WITH_VALUE, 'anywhere');
    const after = end < 0 ? undefined : args.slice(end + 1);
    const found = SUBCOMMANDS.get(name)?.({ args, options, after, alsoRuns }) ?? [];
    if (found.length === 0) return [];
    // What is untracked now may have been added by then.
    const stakes = found.map((stake) =>
      stake.of === 'files' && stake.states.includes('staged') && alsoRuns('add')
        ? { ...stake, states: UNCOMMITTED }
        : stake,
    );
    const moves = optionValues(global, '-C');
    const isKnown =
      followsFolders && moves.every(({ value }) => value !== null) && !has(global, '--git-dir --work-tree');
    const folders = source.folders?.map((folder) =>
      moves.reduce((from, { text }) => pathFrom(from, text), folder),
    );
    return [{ command: source.text, folders: (isKnown && folders) || null, stakes }];
  });
}
