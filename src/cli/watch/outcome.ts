import { causeOf, childrenIn } from '../../core/view/nesting.js';
import type { RunView } from '../../core/view/schema.js';
import type { Context } from '../context.js';
import { describeCost } from '../describe-cost.js';
import { openGates } from '../describe-gate.js';
import { describeStop } from '../describe-run.js';
import { EXIT } from '../failure.js';
import { note, printData, printJson } from '../output.js';
import { filesReport } from '../report-files.js';
import { valueText } from '../text.js';

/** Prints the result of a run that has ended or waits at gates, and gives the exit status for it. */
export async function reportOutcome(context: Context, run: RunView): Promise<number> {
  if (context.json) printJson(run);
  const cost = describeCost(run);
  if (cost !== undefined) note(cost, 'dim');
  const files = await filesReport(context, run);
  const noteFiles = (): void => files.forEach(({ text, colour }) => note(text, colour));
  if (run.status === 'completed') {
    if (run.cut) note('The output passed the size limit, and the rest was not kept.', 'yellow');
    if (!context.json) await printOutput(context, run);
    noteFiles();
    return EXIT.ok;
  }
  if (run.endedAt === null) {
    noteFiles();
    const gates = openGates(run).map(({ id }) => id);
    note(
      `Run ${run.id} is waiting at ${gates.join(', ')}. After deciding: ${context.hint('follow', [run.id])}`,
      'yellow',
    );
    return EXIT.waiting;
  }
  note(describeStop(run), 'red');
  noteFiles();
  // An error that says how to retry leaves nothing to add.
  if (run.error?.type === 'denied' && run.error.message.includes('belay retry')) return EXIT.failed;
  const named = run.steps.find(({ id }) => id === run.error?.step);
  const culprit = named && causeOf(named, childrenIn(run.steps));
  if (culprit?.type === 'bash') note(`Its logs: ${context.hint('logs', [run.id, culprit.id])}`);
  else if (culprit?.error?.type === 'check_failed')
    note(
      `Its logs: ${context.hint('logs', [run.id, culprit.id], culprit.type === 'agent' ? ['--commands'] : [])}`,
    );
  else if (!culprit && run.checks.at(-1)?.passed === false)
    note(`More of its output, under "checks": ${context.hint('status', [run.id], ['--json'])}`);
  if (culprit?.type === 'agent') note(`Its transcript: ${context.hint('logs', [run.id, culprit.id])}`);
  if (run.error?.type === 'blocked' && run.goal !== null)
    note(`To tell it more: ${context.hint('run', [], ['--continue', run.id, 'TEXT'])}`);
  adviseRetry(context, { ...run, error: culprit?.error ?? run.error });
  return EXIT.failed;
}

function adviseRetry(context: Context, { id, source, planFile, steps, stopReason, error }: RunView): void {
  const wasCutShort = stopReason === 'budget_exhausted' || stopReason === 'model_unavailable';
  if (steps.length === 0 && !wasCutShort) return;
  if (error?.type === 'denied') note('A retry keeps the permissions that the run started with.', 'dim');
  else note(`To go on from here: ${context.hint('retry', [id])}`);
  if (stopReason === 'skipped') return;
  if (stopReason === 'budget_exhausted')
    note('Its spend still counts. --budget-usd sets a new limit.', 'dim');
  if (source !== 'goal') {
    const flags = source === 'flow' || planFile !== undefined ? ['--reload'] : ['--reload', 'FILE'];
    note(`After editing the flow: ${context.hint('retry', [id], flags)}`);
  }
}

async function printOutput(context: Context, run: RunView): Promise<void> {
  if (run.unknown)
    return note("The run's output is unknown: its step did its work, but the output was lost.", 'yellow');
  const client = await context.client();
  const text = valueText(run.truncated ? await client.output(run.id) : run.output, 2);
  if (text !== '') await printData(text.endsWith('\n') ? text : `${text}\n`);
}
