import type { Command } from 'commander';
import { describeSent } from '../../core/api/send.js';
import { readJson } from '../../core/json-text.js';
import type { Json } from '../../core/json.js';
import { errorMessage } from '../../core/text.js';
import type { Context } from '../context.js';
import { usageError } from '../failure.js';
import { examples } from '../options.js';
import { print, printJson } from '../output.js';
import { oneLine, shellQuote } from '../text.js';

export function sendCommand(belay: Command, context: Context): void {
  belay
    .command('send')
    .description('send a run an event, for a step that waits for it')
    .argument('<run>', "the run's id")
    .argument('<name>', "the event's name")
    .argument('[json]', "its data, which becomes the step's output (default: null)")
    .option('--id <id>', 'an event with the same name and id counts once')
    .addHelpText(
      'after',
      examples(
        'belay send k7m2x9qf4d deployed',
        `belay send k7m2x9qf4d ci-done '{"status": "green"}' --id build-812`,
      ),
    )
    .action(async (run: string, name: string, json: string | undefined, { id }: { id?: string }) => {
      const data = json === undefined ? null : dataIn(json);
      const [client, { guardRun }] = await Promise.all([context.client(), import('../secrets/guard.js')]);
      const sent = await guardRun(context, run, 'continue', () => client.send(run, { name, data, id }));
      if (context.json) return printJson(sent);
      print(`${describeSent(sent, name)} Follow the run: ${context.hint('follow', [run])}`);
    });
}

function dataIn(json: string): Json {
  try {
    return readJson(json);
  } catch (error) {
    const asText = shellQuote(JSON.stringify(oneLine(json, 60)));
    const why = errorMessage(error);
    throw usageError(
      `The event's data is not JSON: ${why}\nTo send text, put it in double quotes: ${asText}`,
    );
  }
}
