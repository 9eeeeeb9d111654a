import { type Command, Option } from 'commander';
import type { Restored, RestoreRequest } from '../../core/api/files.js';
import type { Context } from '../context.js';
import { gitLines, pathList } from '../describe-files.js';
import { EXIT } from '../failure.js';
import { examples } from '../options.js';
import { print, printJson } from '../output.js';
import { plural } from '../text.js';
import { workspacePaths } from '../workspace-paths.js';

export function restoreCommand(belay: Command, context: Context): void {
  belay
    .command('restore')
    .description("take an ended run's changes to files back, keeping your own edits")
    .argument('<run>', "the run's id")
    .argument('[paths...]', 'only these files or folders, named from the workspace')
    .option('--to <step>', 'keep the changes of this step and of those that ended before it')
    .option('--dry-run', 'say what would be restored, and change nothing')
    .option('--force', "also restore files where your later edits collide with the run's")
    .addOption(new Option('--undo', 'take the latest restore back').conflicts('to'))
    .addHelpText(
      'after',
      examples(
        'belay restore k7m2x9qf4d --dry-run',
        'belay restore k7m2x9qf4d src/main.ts',
        'belay restore k7m2x9qf4d --undo',
      ),
    )
    .action(async (id: string, typed: string[], options: Omit<RestoreRequest, 'paths'>) => {
      const paths = typed.length > 0 ? await workspacePaths(context, id, typed) : undefined;
      const result = await (await context.client()).restore(id, { ...options, paths });
      if (result.conflicts.length > 0) context.exitStatus = EXIT.failed;
      if (context.json) printJson(result);
      else printRestored(context, id, options, result);
    });
}

function printRestored(
  context: Context,
  id: string,
  { dryRun, undo }: RestoreRequest,
  result: Restored,
): void {
  const { restored, conflicts, notes, git } = result;
  const verb = undo
    ? dryRun
      ? 'Would undo the restore of'
      : 'Undid the restore of'
    : dryRun
      ? 'Would restore'
      : 'Restored';
  for (const line of pathList(`${verb} ${plural(restored.length, 'file')}:`, restored)) print(line);
  if (restored.length + conflicts.length === 0) print(`There is nothing to ${undo ? 'undo' : 'restore'}.`);
  const why = `${dryRun ? 'Would leave' : 'Left'} alone, since later edits collide with ${undo ? 'the restore' : "the run's"}:`;
  for (const line of pathList(why, conflicts)) print(line, 'yellow');
  if (conflicts.length > 0) print('To overwrite those edits, repeat the command with --force.');
  for (const line of [...notes, ...(undo ? [] : gitLines(context, id, git))]) print(line, 'yellow');
  if (restored.length > 0 && !dryRun && !undo)
    print(`To undo this: ${context.hint('restore', [id], ['--undo'])}`);
}
