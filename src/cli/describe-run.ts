import { marksOf, splitError } from '../core/view/rework.js';
import type { Check, PlanView, RunView, StepView } from '../core/view/schema.js';
import { money } from './describe-cost.js';
import type { Colour } from './output.js';
import { byWhom, clip, indent, oneLine, pad, roughly, valueText, width } from './text.js';

export interface Line {
  text: string;
  colour?: Colour;
}

const MARKS: Partial<Record<StepView['status'], Line>> = {
  pending: { text: '·', colour: 'dim' },
  running: { text: '▸', colour: 'cyan' },
  waiting: { text: '?', colour: 'yellow' },
  completed: { text: '✓', colour: 'green' },
  failed: { text: '✗', colour: 'red' },
  skipped: { text: '-', colour: 'dim' },
  cancelled: { text: '■', colour: 'dim' },
};

const SUPERSEDED: Line = { text: '✗', colour: 'dim' };
const UNDONE: Line = { text: '↶', colour: 'dim' };

const WIDEST_ID = 32;
const MOST_FAILURES = 10;

export function planOrigin({ author, revision }: PlanView): string | undefined {
  if (author === 'offline_planner') return 'Planned by the offline planner: no model is configured.';
  return author === 'model'
    ? `Planned by a model${revision > 1 ? ` (revision ${revision})` : ''}.`
    : undefined;
}

/** One aligned line a step, at most `columns` wide. `doings` says what running agents did last. */
export function stepLines(steps: StepView[], columns: number, doings?: Map<string, string>): Line[] {
  const idColumns = steps.reduce((most, step) => Math.max(most, Math.min(WIDEST_ID, width(step.id))), 0);
  const statusColumns = steps.some((step) => step.superseded) ? 10 : 9;
  return steps.map((step) => {
    const { mark, word } = standing(step);
    const cells = [
      `${mark.text} ${pad(step.id, idColumns)}`,
      pad(word, statusColumns),
      elapsed(step).padStart(6),
      oneLine(detail(step, step.status === 'running' ? doings?.get(step.id) : undefined), columns),
    ];
    return { text: clip(`  ${cells.join('  ')}`.trimEnd(), columns), colour: mark.colour };
  });
}

function standing(step: StepView): { mark: Line; word: string } {
  if (step.superseded) return { mark: SUPERSEDED, word: 'superseded' };
  if (step.status === 'completed' && isUndone(step)) return { mark: UNDONE, word: 'undone' };
  return { mark: MARKS[step.status] ?? { text: ' ' }, word: step.status };
}

function isUndone(step: StepView): boolean {
  return step.undo?.status === 'completed';
}

/** A run that failed or was cancelled has none to show: its skipped steps count as ended. */
export function progressOf({ status, progress }: Pick<RunView, 'status' | 'progress'>): string | undefined {
  return status === 'failed' || status === 'cancelled' ? undefined : `${progress}%`;
}

export function elapsed({
  startedAt,
  endedAt,
}: {
  startedAt: string | null;
  endedAt: string | null;
}): string {
  if (startedAt === null) return '';
  const ms = (endedAt === null ? Date.now() : Date.parse(endedAt)) - Date.parse(startedAt);
  return endedAt === null && ms < 10_000 ? `${Math.max(0, Math.floor(ms / 1000))}s` : roughly(ms);
}

function detail(step: StepView, doing: string | undefined): string {
  const output = step.status === 'completed' && step.output !== null ? valueText(step.output) : '';
  const text = doing ?? step.error?.message ?? step.reason ?? step.description ?? output;
  const notes = [
    step.tries > 1 && `try ${step.tries}`,
    step.undo?.status === 'running' && 'undo running',
    ...marksOf(step).filter((mark) => mark !== standing(step).word),
    step.usage && money(step.usage.usd),
  ].filter(Boolean);
  return notes.length > 0 ? `(${notes.join(', ')}) ${text}` : text;
}

/** Why a failed or cancelled run stopped: the reason, the step, the error, the failed checks, and each undo. */
export function describeStop(run: RunView): string {
  const { error, stopReason } = run;
  // A retried run may have been cancelled before, by somebody else.
  const cancel = run.interventions.findLast(({ type }) => type === 'cancel' || type === 'retry');
  const lines = [
    run.status === 'cancelled'
      ? `Run ${run.id} was cancelled${byWhom(cancel?.type === 'cancel' ? cancel.by : null)}.`
      : `Run ${run.id} failed: ${stopReason}`,
  ];
  const { message, undoReport } = splitError(run);
  if (error && error.type !== 'cancelled') {
    if (error.step !== undefined) lines.push(`  Step:  ${error.step}`);
    lines.push(`  Error: ${indent(message, '         ').trimStart()} [${error.type}]`);
  }
  const failures = [
    ...run.steps.flatMap((step) =>
      step.status === 'failed' && !step.superseded ? failedChecks(step.checks, step.id) : [],
    ),
    ...failedChecks(run.checks, 'the run'),
  ];
  lines.push(...failures.slice(0, MOST_FAILURES));
  if (failures.length > MOST_FAILURES)
    lines.push(`  ${failures.length - MOST_FAILURES} more checks failed; --json has them all.`);
  const undone = run.steps.filter(isUndone).map(({ id }) => id);
  if (undone.length > 0) lines.push(`  Undone: ${oneLine(undone.join(', '))}`);
  return [...lines, ...failedUndos(run.steps, undoReport)].join('\n');
}

/** The run's own report also covers effects that no step shows any more. The steps add the causes that it lacks. */
function failedUndos(steps: StepView[], report: string[]): string[] {
  const causes = steps.flatMap(({ id, undo }) => {
    const cause = undo?.error?.message ?? '';
    const isTold = report.some((sentence) => sentence.endsWith(` ${cause}`));
    return undo?.status === 'failed' && !isTold ? [`    ${id}: ${indent(cause, '      ').trimStart()}`] : [];
  });
  const heads =
    report.length === 0 && causes.length > 0 ? ['These undos failed, so their effects may remain.'] : report;
  return [...heads.map((head) => indent(head, '  ')), ...causes];
}

function failedChecks(checks: Check[], owner: string): string[] {
  return checks
    .filter((check) => !check.passed)
    .map(({ command, exitCode, output }) => {
      const head = `  A check of ${owner} failed (${exitCode === null ? 'did not finish' : `exit ${exitCode}`}): ${command}`;
      return `${head}\n${indent(output, '    ')}`.trimEnd();
    });
}
