import type { Command } from 'commander';
import type { Context } from '../context.js';
import { addWatchOptions, examples } from '../options.js';
import type { WatchOptions } from '../watch/watch.js';

export function followCommand(belay: Command, context: Context): void {
  addWatchOptions(belay.command('follow'))
    .description('watch a run to its end, and print its output')
    .argument('<run>', "the run's id")
    .option('--all', 'tell the whole story, from the start')
    .addHelpText('after', examples('belay follow k7m2x9qf4d', 'belay follow k7m2x9qf4d --wait > result.txt'))
    .action(async (id: string, options: WatchOptions & { all?: boolean }) => {
      const { follow } = await import('../watch/watch.js');
      await follow(context, id, options);
    });
}
