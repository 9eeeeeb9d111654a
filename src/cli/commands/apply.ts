import type { Command } from 'commander';
import type { Applied, ApplyRequest } from '../../core/api/files.js';
import type { Context } from '../context.js';
import { branchLines, ignoredLines, pathList } from '../describe-files.js';
import { EXIT } from '../failure.js';
import { examples } from '../options.js';
import { print, printJson } from '../output.js';
import { plural } from '../text.js';

export function applyCommand(belay: Command, context: Context): void {
  belay
    .command('apply')
    .description("merge an ended run's private copy into your folder")
    .argument('<run>', "the run's id")
    .option('--dry-run', 'say what would be applied, and change nothing')
    .option('--force', 'apply it even if protected files were changed')
    .addHelpText('after', examples('belay apply k7m2x9qf4d --dry-run', 'belay apply k7m2x9qf4d'))
    .action(async (id: string, request: ApplyRequest) => {
      const result = await (await context.client()).apply(id, request);
      if (result.conflicts.length > 0) context.exitStatus = EXIT.failed;
      if (context.json) printJson(result);
      else if (result.conflicts.length > 0) printConflicts(context, id, result);
      else printApplied(context, id, request, result);
    });
}

function printConflicts(context: Context, id: string, { conflicts }: Applied): void {
  const heading = "Nothing is applied, since your own edits collide with the run's in:";
  for (const line of pathList(heading, conflicts)) print(line, 'yellow');
  print(`Move those edits out of the way, and apply again. To see the run's: ${context.hint('diff', [id])}`);
}

function printApplied(context: Context, id: string, { dryRun }: ApplyRequest, result: Applied): void {
  const { applied, branches, ignored } = result;
  const heading = `${dryRun ? 'Would apply' : 'Applied'} ${plural(applied.length, 'file')}:`;
  const lines = [...pathList(heading, applied), ...branchLines(branches)];
  print(lines.join('\n') || 'There is nothing to apply.');
  for (const line of ignoredLines(ignored)) print(line, 'yellow');
  if (applied.length > 0 && !dryRun) print(`To take the changes back: ${context.hint('restore', [id])}`);
}
