import { type Command, Option } from 'commander';
import type { RunFilter } from '../../core/api/listings.js';
import type { RunSummary } from '../../core/view/schema.js';
import { describeQueued, describeSleeping } from '../../core/view/waits.js';
import type { Context } from '../context.js';
import { money } from '../describe-cost.js';
import { progressOf, sendHint } from '../describe-run.js';
import { addPeriodOptions, count, examples } from '../options.js';
import { note, print, printJson } from '../output.js';
import { oneLine, roughly, table } from '../text.js';

export function listCommand(belay: Command, context: Context): void {
  const command = belay
    .command('list')
    .description('list runs')
    .addOption(
      new Option('--status <status>', 'only runs with this status').choices([
        'running',
        'waiting',
        'completed',
        'failed',
        'cancelled',
      ]),
    )
    .option('--flow <name>', 'only runs of this flow')
    .option('--work-item <id>', 'only runs for this ticket')
    .option('-q, --search <text>', 'only runs with this in their id, goal, flow or work item, in any case');
  addPeriodOptions(command, 'runs started')
    .option('--limit <n>', 'how many runs to show', count, 20)
    .option('--cursor <next>', 'go on from an earlier page')
    .addHelpText(
      'after',
      examples('belay list', 'belay list -q deploy --since 7d', 'belay list --status failed --json'),
    )
    .action(async ({ search, ...filter }: RunFilter & { search?: string }) => {
      const page = await (await context.client()).list({ ...filter, q: search });
      if (context.json) return printJson(page);
      if (page.items.length === 0) note('No runs.');
      else
        print(
          table([
            ['RUN', 'STATUS', 'PROGRESS', 'STARTED', 'BY', 'COST', 'FLOW OR GOAL'],
            ...page.items.map(row),
          ]),
        );
      for (const { id, queued, sleeping } of page.items) {
        if (queued) note(oneLine(`${id} waits for ${describeQueued(queued)}.`, 500), 'dim');
        if (!sleeping) continue;
        const how = sleeping.event === undefined ? '' : ` ${sendHint(context, id, sleeping.event)}`;
        note(oneLine(`${id}: ${describeSleeping(sleeping, new Date().toISOString())}.${how}`, 1000), 'dim');
      }
      if (page.next !== null) note('There are more runs. Raise --limit to see them.');
    });
}

function row(run: RunSummary): string[] {
  const { usd, modelCalls } = run.usage;
  return [
    run.id,
    statusText(run),
    progressOf(run) ?? '-',
    `${roughly(Date.now() - Date.parse(run.startedAt))} ago`,
    oneLine(run.startedBy ?? '-', 30),
    modelCalls === 0 ? '-' : usd === null ? 'unknown' : money(usd),
    oneLine(run.flow ?? run.goal ?? '', 60),
  ];
}

function statusText({ status, stopReason, queued, sleeping, undoFailed }: RunSummary): string {
  if (queued) return `${status} (queued)`;
  if (sleeping && status === 'running') return `${status} (sleeping)`;
  const notes = [
    (status === 'failed' || stopReason === 'skipped') && stopReason,
    undoFailed && 'undo failed',
  ].filter(Boolean);
  return notes.length > 0 ? `${status} (${notes.join(', ')})` : status;
}
