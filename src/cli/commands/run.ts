import type { Command } from 'commander';
import type { Context } from '../context.js';
import { usageError } from '../failure.js';
import { addStartOptions, addWatchOptions, detachOption, examples } from '../options.js';
import type { StartOptions } from '../start-request.js';
import { shellQuote } from '../text.js';
import type { WatchOptions } from '../watch/watch.js';

export function runCommand(belay: Command, context: Context): void {
  const command = belay
    .command('run')
    .description('run a flow file or a goal, and print its output')
    .argument('[file-or-goal]', 'a .yaml, .yml, .json or .toml file, or a goal in quotes')
    .allowExcessArguments();
  addStartOptions(command)
    .option(
      '--continue [run]',
      "follow up on an ended run with a goal (default: this workspace's latest goal)",
    )
    .option('--id <id>', "the run's id; the same id and request again gives the same run")
    .addOption(detachOption());
  addWatchOptions(command)
    .addHelpText(
      'after',
      examples(
        'belay run "Compute average of [1,2,3,4]"',
        'belay run --continue "Now add a test for it"',
        'belay run release.yaml --input version=1.2.0',
        'belay run --flow nightly --detach',
        'belay run --flow deploy --wait --logs --cancel-on-exit',
      ),
    )
    .action(async (target: string | undefined, options: StartOptions & WatchOptions) => {
      if (command.args.length > 1) throw usageError(tooManyWords(command.args));
      const { startRequest } = await import('../start-request.js');
      const request = await startRequest(context, target, options);
      if (request.workspace === undefined && request.follows === undefined)
        await (await import('../choose-workspace.js')).warnOfOtherWorkspace(context);
      const [client, { watch }] = await Promise.all([context.client(), import('../watch/watch.js')]);
      const { guardStart } = await import('../secrets/guard.js');
      const starting = guardStart(context, request, () => client.start(request)).then((run) => {
        context.warn(run.warnings ?? []);
        return run;
      });
      await watch(context, starting, options);
    });
}

function tooManyWords([first = '', ...rest]: string[]): string {
  const meant = rest.every((word) => word.includes('='))
    ? [first, ...rest.flatMap((word) => ['--input', word])]
    : [[first, ...rest].join(' ')];
  return `run takes one file or one goal in quotes. Did you mean: belay run ${meant.map(shellQuote).join(' ')}`;
}
