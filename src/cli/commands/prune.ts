import type { Command } from 'commander';
import type { Pruned } from '../../core/api/listings.js';
import type { PruneRequest } from '../../core/api/requests.js';
import type { Context } from '../context.js';
import { duration, examples } from '../options.js';
import { note, print, printJson } from '../output.js';
import { plural, roughly, table } from '../text.js';

export function pruneCommand(belay: Command, context: Context): void {
  belay
    .command('prune')
    .description('remove old runs that have ended, with their outputs, logs and history')
    .option('--older-than <duration>', 'only runs that ended at least this long ago', duration, '30d')
    .option('--dry-run', 'list what would be removed, and remove nothing')
    .option('--force', 'also remove runs whose copies have changes that were never applied')
    .addHelpText('after', examples('belay prune --dry-run', 'belay prune --older-than 7d'))
    .action(async (request: PruneRequest) => {
      await makeRoom(context);
      const pruned = await (await context.client()).prune(request);
      if (context.json) return printJson(pruned);
      const { runs, spared = [] } = pruned;
      if (runs.length + spared.length === 0) return print(`No run ended more than ${request.olderThan} ago.`);
      if (runs.length > 0) printRemoved(pruned);
      if (spared.length === 0) return;
      print(
        `Spared ${plural(spared.length, 'run')} with changes that were never applied. --force removes those too.`,
        'yellow',
      );
      for (const id of spared) print(`  ${context.hint('apply', [id], ['--dry-run'])}`);
    });
}

function printRemoved(pruned: Pruned): void {
  const rows = pruned.runs.map(({ id, endedAt, bytes }) => [
    id,
    `${roughly(Date.now() - Date.parse(endedAt))} ago`,
    size(bytes),
  ]);
  print(table([['RUN', 'ENDED', 'STORED'], ...rows]));
  print(
    `${pruned.dryRun ? 'Would remove' : 'Removed'} ${plural(rows.length, 'run')}, ${size(pruned.bytes)}.`,
  );
}

/** On a full disk a service could not even start. */
async function makeRoom({ place }: Context): Promise<void> {
  if (place.env.BELAY_URL) return;
  const [{ resolveHome }, { diskSpace, spendReserve }] = await Promise.all([
    import('../../service/home/home.js'),
    import('../../service/home/disk.js'),
  ]);
  const home = resolveHome(place);
  const wasFull = diskSpace(home).isFull;
  spendReserve(home);
  if (!wasFull || diskSpace(home).isFull) return;
  const advice =
    'If too little is removed, give a shorter --older-than, such as 1h, or free space by other means.';
  note(
    `The disk that holds ${home} is full, so Belay has given up the space that it kept in reserve. ${advice}`,
    'yellow',
  );
}

function size(bytes: number): string {
  return bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} kB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}
