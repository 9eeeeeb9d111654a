import type { Command } from 'commander';
import { interventionText } from '../../core/view/rework.js';
import type { RunView } from '../../core/view/schema.js';
import { describeQueued, describeSleeping, stageOf } from '../../core/view/waits.js';
import type { Context } from '../context.js';
import { describeCost } from '../describe-cost.js';
import { gateWithHints, openGates } from '../describe-gate.js';
import {
  describeStop,
  elapsed,
  howToSend,
  neverBegan,
  outside,
  planOrigin,
  progressOf,
  stepLines,
} from '../describe-run.js';
import { examples } from '../options.js';
import { print, printJson } from '../output.js';
import { filesReport } from '../report-files.js';
import { byWhom, indent, oneLine, table, valueText } from '../text.js';

type Fact = [label: string, value: string | null | undefined];

export function statusCommand(belay: Command, context: Context): void {
  belay
    .command('status')
    .description('show what a run is doing, or why it stopped')
    .argument('<run>', "the run's id")
    .addHelpText('after', examples('belay status k7m2x9qf4d', 'belay status k7m2x9qf4d --json | jq .steps'))
    .action(async (id: string) => {
      const run = await (await context.client()).get(id);
      if (context.json) return printJson(run);
      print(table(facts(run)));
      if (run.truncatedInputs)
        print('Long inputs are cut short. GET /v1/runs/:id/inputs has them whole.', 'dim');
      for (const { message } of run.notices) print(message, 'yellow');
      if (run.steps.length > 0) print('');
      const columns = (process.stdout.columns || 161) - 1;
      for (const { text, colour } of stepLines(run, outside(run.steps, neverBegan), columns))
        print(text, colour);
      const hints = howToSend(context, run);
      if (hints.length > 0) print(`\n${hints.join('\n')}`);
      const cost = describeCost(run);
      if (cost !== undefined) print(`\n${cost}`);
      const files = await filesReport(context, run);
      if (files.length > 0) print('');
      for (const { text, colour } of files) print(text, colour);
      for (const gate of openGates(run)) print(`\n${gateWithHints(context, id, gate)}`);
      if (run.status === 'failed' || run.status === 'cancelled') print(`\n${describeStop(run)}`, 'red');
      if (run.status !== 'completed') return;
      print(`\nOutput:\n${indent(run.unknown ? '(unknown)' : valueText(run.output, 2))}`);
      if (run.truncated) print(`That is a preview. All of it: ${context.hint('follow', [id])}`, 'dim');
    });
}

function facts(run: RunView): string[][] {
  const state = run.status === 'running' ? `running (${stageOf(run)})` : run.status;
  const rows: Fact[] = [
    ['Run', run.id],
    ['Status', [state, progressOf(run)].filter(Boolean).join(', ')],
    ['Waits for', run.queued && describeQueued(run.queued)],
    ['Sleeping', run.sleeping && describeSleeping(run.sleeping, new Date().toISOString())],
    ['Holds', run.holds && `the key "${run.holds}"`],
    ['Flow', run.flow && (run.planFile === undefined ? run.flow : `${run.flow} (${run.planFile})`)],
    ['Goal', run.goal],
    ...Object.entries(run.inputs ?? {}).map(([name, value]): Fact => [
      'Input',
      `${name}=${valueText(value)}`,
    ]),
    ['Plan', run.plan && planOrigin(run.plan)],
    ['Work item', run.workItem],
    ['Workspace', `${run.workspace}${run.files?.isolated ? ' (in a private copy)' : ''}`],
    ['Follows', run.follows],
    ['Doing', run.doing?.what],
    ['Forked from', run.forkedFrom && `${run.forkedFrom.run}, after ${run.forkedFrom.after}`],
    [
      'Started',
      `${run.startedAt}${byWhom(run.startedBy)} (${run.endedAt === null ? `${elapsed(run)} ago` : `took ${elapsed(run)}`})`,
    ],
    ['Origin', run.origin && 'A model outside Belay wrote the request.'],
    ...run.interventions.map((intervention): Fact => {
      const { at, by, message, ignored } = intervention;
      const { verb, how } = interventionText(intervention);
      const fate = ignored === undefined ? '' : `, and not acted on (${ignored})`;
      return [verb, `${at}${byWhom(by)}${how}${fate}${message === undefined ? '' : `: ${message}`}`];
    }),
  ];
  return rows.flatMap(([label, value]) => (value ? [[label, oneLine(value, 500)]] : []));
}
