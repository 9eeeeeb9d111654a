import { type Command, Option } from 'commander';
import type { RetryPreview } from '../../core/view/retry-preview.js';
import type { Context } from '../context.js';
import { usageError } from '../failure.js';
import {
  addWatchOptions,
  detachOption,
  dollars,
  examples,
  onUnavailableOption,
  repeated,
} from '../options.js';
import { note, print, printJson } from '../output.js';
import type { RetryOptions } from '../retry-request.js';
import { oneLine } from '../text.js';
import type { WatchOptions } from '../watch/watch.js';

type Options = WatchOptions & RetryOptions & { dryRun?: boolean };

const LABEL_COLUMNS = 12;

export function retryCommand(belay: Command, context: Context): void {
  const command = belay
    .command('retry')
    .description('go on from a run that has ended, keeping its finished steps')
    .usage('<run> [options]')
    .argument('[run]', "the run's id")
    .option('--reload [file]', "take the run's flow as it is now, or the one in this file")
    .option('--rerun <step>', 'run this finished step again; repeatable', repeated)
    .addOption(
      new Option('--stale <answer>', 'answer the gate about stale work beforehand').choices([
        'rerun',
        'keep',
      ]),
    )
    .option('--workspace <folder>', "where the run's folder has moved to")
    .option('--budget-usd <dollars>', 'a new limit, which includes what is already spent', dollars)
    .addOption(onUnavailableOption())
    .option('--dry-run', 'say what would be kept, run and asked, and change nothing')
    .addOption(detachOption());
  addWatchOptions(command)
    .addHelpText(
      'after',
      examples(
        'belay retry k7m2x9qf4d',
        'belay retry k7m2x9qf4d --reload',
        'belay retry k7m2x9qf4d --rerun build --dry-run',
      ),
    )
    .action(async (named: string | undefined, given: Options) => {
      // In `belay retry --reload RUN`, the id was taken for the flag's file.
      const { reload } = given;
      const [id, options]: [string | undefined, Options] =
        named === undefined && typeof reload === 'string'
          ? [reload, { ...given, reload: true }]
          : [named, given];
      if (id === undefined) throw usageError("missing required argument 'run'\nSee: belay retry --help");
      const [client, { retryRequest }] = await Promise.all([context.client(), import('../retry-request.js')]);
      const run = await client.get(id);
      const request = await retryRequest(context, run, options);
      const preview = await client.previewRetry(id, request);
      if (options.dryRun) return context.json ? printJson(preview) : print(describeRetry(preview, Infinity));
      note(describeRetry(preview));
      const [{ watch }, { guardRun }] = await Promise.all([
        import('../watch/watch.js'),
        import('../secrets/guard.js'),
      ]);
      const reloaded = request.reload
        ? { flow: run.flow ?? undefined }
        : request.plan && { plan: request.plan };
      const retried = guardRun(context, id, 'retry', () => client.retry(id, request), reloaded);
      await watch(context, retried, options, run.seq);
    });
}

/** What a retry will do, naming at most `most` steps under each heading. */
function describeRetry({ keep, rerun, stale, ask, why, budget }: RetryPreview, most = 10): string {
  const few = (ids: string[], text: (id: string) => string): string[] => [
    ...ids.slice(0, most).map(text),
    ...(ids.length > most ? [`and ${ids.length - most} more`] : []),
  ];
  const inOneLine = (ids: string[]): string[] => (ids.length > 0 ? [few(ids, String).join(', ')] : []);
  const withReasons = (ids: string[]): string[] => few(ids, (id) => `${id}: ${oneLine(why[id] ?? '')}`);
  const asked = new Set(ask);
  const groups: [string, string[]][] = [
    ['Will keep:', inOneLine(keep)],
    ['Will run:', inOneLine(rerun)],
    ['Stale:', withReasons(stale.filter((id) => !asked.has(id)))],
    ['Will ask:', withReasons(ask)],
    ['Budget:', budget?.notes ?? []],
  ];
  const lines = groups.flatMap(([label, texts]) =>
    texts.map((text, index) => `${(index === 0 ? label : '').padEnd(LABEL_COLUMNS)} ${text}`),
  );
  if (rerun.length + ask.length === 0)
    lines.push(keep.length > 0 ? 'No step has to run.' : 'No step has run yet.');
  return lines.join('\n');
}
