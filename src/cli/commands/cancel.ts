import type { Command } from 'commander';
import type { Context } from '../context.js';
import { describeStop } from '../describe-run.js';
import { examples } from '../options.js';
import { print, printJson } from '../output.js';
import { filesReport } from '../report-files.js';

export function cancelCommand(belay: Command, context: Context): void {
  belay
    .command('cancel')
    .description('stop a run, end its commands and undo its effects')
    .argument('<run>', "the run's id")
    .addHelpText('after', examples('belay cancel k7m2x9qf4d'))
    .action(async (id: string) => {
      const [client, { guardRun }] = await Promise.all([context.client(), import('../secrets/guard.js')]);
      const run = await guardRun(context, id, 'stop', () => client.cancel(id));
      if (context.json) return printJson(run);
      if (run.status === 'cancelled') print(describeStop(run));
      else if (run.endedAt !== null) print(`Run ${id} had already ${run.status}.`);
      else {
        print(`Run ${id} is stopping. Follow it: ${context.hint('follow', [id])}`);
        for (const { message } of run.notices) print(message, 'yellow');
      }
      for (const { text, colour } of await filesReport(context, run)) print(text, colour);
    });
}
