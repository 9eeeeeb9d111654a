import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../core/duration.js';
import type { Budget } from '../core/plan/schema.js';

export const STRATEGIES = ['plan', 'handoff', 'direct'];
const REPLANS = ['never', 'on_failure', 'on_change', 'every_step'];
const APPLY_MODES = ['ask', 'auto', 'never'];

/** For `addHelpText('after', …)`. */
export function examples(...lines: string[]): string {
  return ['', lines.length > 1 ? 'Examples:' : 'Example:', ...lines.map((line) => `  ${line}`)].join('\n');
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function dollars(text: string): number {
  if (!/^\$?(\d+\.?\d*|\.\d+)$/.test(text))
    throw new InvalidArgumentError('Expected an amount of dollars, such as 2.50.');
  return Number(text.replace('$', ''));
}

export function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Expected a whole number above 0.');
  return Number(text);
}

export function duration(text: string): string {
  if (parseDuration(text) === undefined)
    throw new InvalidArgumentError('Expected a duration above zero, such as 90s, 12h or 30d.');
  return text;
}

export interface BudgetOptions {
  budgetUsd?: number;
  onUnavailable?: Budget['onUnavailable'];
}

export function onUnavailableOption(): Option {
  const help = 'what to do when the models are rate-limited or out of quota (default: stop)';
  return new Option('--on-unavailable <choice>', help).choices(['wait', 'stop']);
}

/** Only what was typed, since a key that is present replaces the flow's and the config's. */
export function budgetOf({ budgetUsd: usd, onUnavailable }: BudgetOptions): Budget | undefined {
  if (usd === undefined && onUnavailable === undefined) return undefined;
  return { ...(usd !== undefined && { usd }), ...(onUnavailable && { onUnavailable }) };
}

/** The flags that say what run to start. */
export function addStartOptions(command: Command): Command {
  return command
    .option('--flow <name>', 'run a registered flow')
    .option('--goal <text>', 'run a goal, even one that looks like a file name')
    .option('-i, --input <name=value>', 'an input of the flow; repeatable', repeated)
    .option('--budget-usd <dollars>', 'the most that model calls may cost', dollars)
    .addOption(onUnavailableOption())
    .option('--review', 'each plan waits at a gate before it runs')
    .option('--accept <command>', 'a check that the run must pass; repeatable', repeated)
    .option('--context <text>', 'extra text for the planner')
    .addOption(new Option('--strategy <name>', 'how a goal is reached (default: plan)').choices(STRATEGIES))
    .option(
      '--agent <name>',
      'have an outside agent do the goal: opencode, codex, claude, or one of the config',
    )
    .addOption(
      new Option('--replan <when>', 'when the plan is revised (default: on_failure)').choices(REPLANS),
    )
    .option('--tool <name>', 'a tool that the run may use; repeatable (default: all)', repeated)
    .option('--workspace <folder>', "the folder to work in (default: the config's first workspace)")
    .option('--isolate', 'work in a private copy of that folder')
    .option('--no-isolate', 'work in the folder itself, whatever the config or the flow says')
    .addOption(
      new Option('--apply <mode>', "what becomes of the copy's changes (default: ask)").choices(APPLY_MODES),
    )
    .option(
      '--protect <glob>',
      'files that may not be changed, added or deleted; implies --isolate; repeatable',
      repeated,
    )
    .option('--snapshots', 'record what calls do to files, or do not start (default: if a model can write)')
    .option('--no-snapshots', 'record nothing, so that changes cannot be seen or taken back')
    .addOption(
      new Option(
        '--origin <who>',
        "a model wrote this request: its plan, checks and inputs count as a model's",
      ).choices(['model']),
    )
    .option('--work-item <id>', 'your ticket id, shown on the run and searchable')
    .option('--queue <name>', 'the Temporal task queue (default: belay)');
}

/** `--since` and `--until`, which the service reads. `what` is such as "runs started". */
export function addPeriodOptions(command: Command, what: string): Command {
  return command
    .option('--since <time>', `only ${what} from then on: 2030-01-31 (UTC), 2030-01-31T12:00:00Z, or 7d ago`)
    .option('--until <time>', `only ${what} before then`);
}

/** The flags of every command that goes on to watch a run. */
export function addWatchOptions(command: Command): Command {
  return command
    .option('--wait', 'stay when only gates remain, instead of exiting with 3')
    .option(
      '-y, --yes',
      'approve approval steps, plan reviews and changes without conflicts, and no other gate',
    )
    .option('--logs', 'print what commands print as it comes, each line marked with its step')
    .option(
      '--cancel-on-exit',
      'on SIGINT, SIGTERM, SIGHUP or a closed pipe, cancel the run and wait for its undo',
    );
}

export function detachOption(): Option {
  return new Option('-d, --detach', "print the run's id and return at once").conflicts([
    'wait',
    'yes',
    'logs',
    'cancelOnExit',
  ]);
}
