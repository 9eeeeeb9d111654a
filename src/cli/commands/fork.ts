import type { Command } from 'commander';
import { newRunId } from '../../api/runs/id.js';
import type { ForkRequest } from '../../core/api/files.js';
import type { Context } from '../context.js';
import {
  addWatchOptions,
  budgetOf,
  type BudgetOptions,
  detachOption,
  dollars,
  examples,
  onUnavailableOption,
} from '../options.js';
import type { WatchOptions } from '../watch/watch.js';

type Options = Omit<ForkRequest, 'budget'> & BudgetOptions & WatchOptions;

export function forkCommand(belay: Command, context: Context): void {
  const command = belay
    .command('fork')
    .description('start a new run, in a private copy, from the end of a step of another')
    .argument('<run>', "the run's id")
    .requiredOption('--after <step>', 'a completed step: the new run has the files and steps of that moment')
    .option('--id <id>', "the new run's id; the same id and request again gives the same run")
    .option('-m, --message <text>', "what the new run's planner and agents should do differently")
    .option('--budget-usd <dollars>', "the most that the new run's model calls may cost", dollars)
    .addOption(onUnavailableOption())
    .addOption(detachOption());
  addWatchOptions(command)
    .addHelpText('after', examples('belay fork k7m2x9qf4d --after analyse --message "Keep the old API"'))
    .action(async (parent: string, options: Options) => {
      const { after, id = newRunId(), message } = options;
      const [client, { watch }, { guardFork }] = await Promise.all([
        context.client(),
        import('../watch/watch.js'),
        import('../secrets/guard.js'),
      ]);
      const request = { after, id, message, budget: budgetOf(options) };
      await watch(
        context,
        guardFork(context, parent, id, () => client.fork(parent, request)),
        options,
      );
    });
}
