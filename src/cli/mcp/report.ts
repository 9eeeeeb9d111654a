// A run as an agent is told of it: where it stands, and what to do next. Each part has a bound.
import type { BelayClient } from '../../client/client.js';
import { clip } from '../../core/text.js';
import { isPartlyApplied } from '../../core/view/fold-files.js';
import type { RunView, StepView } from '../../core/view/schema.js';
import { describeQueued, describeSleeping, stageOf } from '../../core/view/waits.js';
import type { Context } from '../context.js';
import { money } from '../describe-cost.js';
import { statLines, totalText } from '../describe-files.js';
import { describeGate, openGates } from '../describe-gate.js';
import {
  describeStop,
  elapsed,
  neverBegan,
  outside,
  planOrigin,
  stepLines,
  whereText,
} from '../describe-run.js';
import { indent, oneLine, plural, shellQuote, valueText } from '../text.js';

const MOST = { steps: 30, files: 20, gates: 3, events: 3 };
const CHARS = { step: 200, gate: 3000, ending: 5000 };
/** The variables that choose a service. The user's shell may lack what the agent's config has set. */
const SERVICE_VARIABLES = ['BELAY_URL', 'BELAY_HOME', 'BELAY_CONFIG'];

export async function reportRun(context: Context, client: BelayClient, run: RunView): Promise<string> {
  const parts = [
    headLines(run),
    stepsLines(run),
    await filesLines(context, client, run),
    nextLines(context, run),
  ];
  return parts.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n');
}

function headLines(run: RunView): string[] {
  const { id, status, usage, queued, sleeping } = run;
  const state =
    status === 'running' ? `running (${stageOf(run)})` : status === 'waiting' ? 'waiting at a gate' : status;
  const cost = usage.modelCalls > 0 && `${money(usage.usd)} for ${plural(usage.modelCalls, 'model call')}`;
  const lines = [
    [`Run ${id}: ${state}`, elapsed(run), cost].filter(Boolean).join(', '),
    run.goal === null ? run.flow && `Flow: ${run.flow}` : `Goal: ${run.goal}`,
    `${whereText(run)}. ${(run.plan && planOrigin(run.plan)) ?? ''}`,
    queued && `It waits for ${describeQueued(queued)}`,
    sleeping && `Sleeping: ${describeSleeping(sleeping, new Date().toISOString())}`,
    run.doing && `Doing: ${run.doing.what}`,
    ...run.notices.slice(0, 3).map(({ message }) => message),
  ];
  return lines.flatMap((line) => (line ? oneLine(line, 500) : []));
}

/** Of a long list, the steps that have failed or are at work come first to be shown. */
function stepsLines(run: RunView): string[] {
  const steps = outside(run.steps, neverBegan);
  if (steps.length === 0) return [];
  const rank = ({ status }: StepView): number => ['running', 'waiting', 'failed'].indexOf(status);
  const shown = new Set(steps.toSorted((a, b) => rank(b) - rank(a)).slice(0, MOST.steps));
  const counts = new Map<string, number>();
  for (const { status } of steps.filter((step) => !shown.has(step)))
    counts.set(status, (counts.get(status) ?? 0) + 1);
  const rest = [...counts].map(([status, count]) => `${count} ${status}`).join(', ');
  return [
    'Steps:',
    ...stepLines(
      run,
      steps.filter((step) => shown.has(step)),
      CHARS.step,
    ).map(({ text }) => text),
    ...(rest ? [`  Not shown: ${rest}`] : []),
  ];
}

async function filesLines(context: Context, client: BelayClient, run: RunView): Promise<string[]> {
  const { id, files, endedAt } = run;
  if (!files) return [];
  const warnings = files.warnings.slice(0, 3).map((warning) => oneLine(warning, 500));
  if (files.touched.length === 0 || openGates(run).some(({ kind }) => kind === 'changes')) return warnings;
  // The run's state matters more than its list of files.
  const changes = await client.changes(id, { limit: MOST.files }).catch(() => undefined);
  if (!changes) return ['It has changed files, which read_diff shows.', ...warnings];
  if (changes.total.files === 0) return warnings;
  const where = files.unapplied
    ? ` in its own copy${isPartlyApplied(files) ? ', and all but the latest changes were applied' : ''}`
    : files.restored
      ? ', since restored by the user'
      : ' in the workspace';
  return [
    `It has changed ${totalText(changes.total)}${where}. read_diff has the patch.`,
    ...statLines(changes.items, changes.total.files).map((line) => clip(line, 200)),
    ...(files.unapplied && endedAt !== null
      ? [`Only the user may apply them, with: ${usersCommand(context, 'apply', id)}`]
      : []),
    ...warnings,
  ];
}

function nextLines(context: Context, run: RunView): string[] {
  switch (run.status) {
    case 'completed':
      return outputLines(run);
    case 'cancelled':
      return [clip(describeStop(run), CHARS.ending)];
    case 'failed':
      if (run.steps.length === 0) return [clip(describeStop(run), CHARS.ending)];
      return [
        clip(describeStop(run), CHARS.ending),
        'read_logs has all that a step printed. You can start a new run, with another id.',
        `Or the user can go on from its finished steps: ${usersCommand(context, 'retry', run.id)}`,
      ];
    case 'waiting':
      return gateLines(context, run);
    case 'running':
      return [
        ...[...new Set(run.steps.flatMap(({ sleep }) => sleep?.event ?? []))]
          .slice(0, MOST.events)
          .map(
            (name) =>
              `You cannot send an event. The user can: ${usersCommand(context, 'send', run.id, name)}`,
          ),
        'It goes on whether or not you wait. To hear how it ends, call wait_for_run.',
      ];
  }
}

function outputLines({ output, unknown, truncated }: RunView): string[] {
  if (unknown) return ['Its output is unknown.'];
  if (output === null || output === '') return ['It has no output.'];
  const text = valueText(output);
  const isCut = truncated ?? text.length > CHARS.ending;
  return [
    `Output${isCut ? ' (a preview; read_output has all of it)' : ''}:`,
    indent(clip(text, CHARS.ending)),
  ];
}

/** It names the commands that show a gate before they ask, so that the user decides on Belay's words and not the agent's. */
function gateLines(context: Context, run: RunView): string[] {
  const gates = openGates(run);
  return [
    // The rule that would lift a gate for good is advice for the user, which an agent would take for its own.
    ...gates.slice(0, MOST.gates).map(({ rule, ...gate }) => clip(describeGate(gate), CHARS.gate)),
    ...(gates.length > MOST.gates ? [`And ${plural(gates.length - MOST.gates, 'more gate')}.`] : []),
    '',
    'Only the user may decide a gate. Tell them what it asks, and to run one of these in their own terminal. Do not run them yourself.',
    `  ${usersCommand(context, 'follow', run.id)}  # shows the gate, and asks`,
    `  ${usersCommand(context, 'console')}  # prints a link to do so in a browser`,
    'Once you have told them, wait_for_run with "pastGates": true waits for what follows.',
  ];
}

/** A line that reaches this service from any shell of the user's. */
function usersCommand(context: Context, command: string, ...operands: string[]): string {
  const { cwd, env } = context.place;
  const variables = SERVICE_VARIABLES.flatMap((name) =>
    env[name] ? `${name}=${shellQuote(env[name])} ` : [],
  );
  return `cd ${shellQuote(cwd)} && ${variables.join('')}${context.hint(command, operands)}`;
}
