import type { Command } from 'commander';
import type { Context } from '../context.js';
import { examples } from '../options.js';
import { note, print, printJson } from '../output.js';
import { oneLine, table } from '../text.js';

export function triggersCommand(belay: Command, context: Context): void {
  belay
    .command('triggers')
    .description("list the config's triggers, with the URLs to give their senders")
    .addHelpText('after', examples('belay triggers'))
    .action(async () => {
      const listing = await (await context.client()).triggers();
      if (context.json) return printJson(listing);
      if (listing.items.length === 0) return note('There are no triggers. Add "triggers" to belay.yaml.');
      const rows = listing.items.map(({ name, verify, url, flow, goal, when }) => [
        name,
        verify,
        url,
        oneLine(goal ?? `flow ${flow}`, 40),
        oneLine(when ?? 'always', 60),
      ]);
      print(table([['TRIGGER', 'VERIFY', 'URL', 'RUNS', 'WHEN'], ...rows]));
      for (const { name } of listing.items.filter(({ ready }) => !ready))
        note(`The service lacks the secret of ${name}, and refuses its deliveries.`, 'yellow');
      if (await context.isInBackground())
        note(
          `The background service exits when idle. For deliveries, run: ${context.hint('serve')}`,
          'yellow',
        );
    });
}
