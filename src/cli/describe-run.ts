import { ancestorsOf } from '../core/plan/step-id.js';
import { shownLines } from '../core/view/last-lines.js';
import { childrenIn, failureText, groupsAround, roundText, withItem } from '../core/view/nesting.js';
import { marksOf, splitError } from '../core/view/rework.js';
import { seenText } from '../core/view/round.js';
import type { Check, PlanView, RunError, RunView, StepView } from '../core/view/schema.js';
import type { Context } from './context.js';
import { money } from './describe-cost.js';
import type { Colour } from './output.js';
import { byWhom, clipToWidth, indent, oneLine, pad, roughly, valueText, width } from './text.js';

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
const BLOCKED: Line = { text: '✗', colour: 'yellow' };
const UNDONE: Line = { text: '↶', colour: 'dim' };
const SLEEPING: Line = { text: '◔', colour: 'cyan' };

const WIDEST_ID = 40;
const MOST_FAILURES = 10;
const MOST_EVENTS = 3;
/** How much of a failed command's output an ending shows. */
const TAIL_LINES = 12;
const TAIL_COLUMNS = 400;

export function planOrigin({ author, revision }: PlanView): string | undefined {
  if (author === 'offline_planner') return 'Planned by the offline planner: no model is configured.';
  if (author === 'outside_model') return 'Written by a model outside Belay.';
  return author === 'model'
    ? `Planned by a model${revision > 1 ? ` (revision ${revision})` : ''}.`
    : undefined;
}

export function whereText({ workspace, files, follows }: RunView): string {
  const copy = files?.isolated ? 'a private copy of ' : '';
  return `In ${copy}${workspace}${follows === undefined ? '' : `, following up on ${follows}`}`;
}

/** An error's first line and its last, which for a command is the end of its output. */
export function errorLine({ message }: Pick<RunError, 'message'>): string {
  const [first = '', ...rest] = shownLines(message);
  return oneLine([oneLine(first, 300), ...(rest.length > 1 ? ['…'] : []), ...rest.slice(-1)].join(' '), 400);
}

/** Without the steps inside the groups that are `closed`: their one line says it all. */
export function outside(steps: StepView[], closed: (group: StepView) => boolean): StepView[] {
  const ids = new Set(steps.filter(closed).map(({ id }) => id));
  return steps.filter((step) => step.finally ?? !groupsAround(step.id).some((id) => ids.has(id)));
}

export function neverBegan({ startedAt, endedAt }: StepView): boolean {
  return startedAt === null && endedAt !== null;
}

/** One aligned line for each of `steps`, at most `columns` wide. The error that stopped the run is left to its ending. */
export function stepLines(run: RunView, steps: StepView[], columns: number): Line[] {
  const inside = childrenIn(run.steps);
  const last = new Set(run.steps.filter((step) => step.finally).map(({ id }) => id));
  const culprit = run.steps.find(({ id }) => id === run.error?.step);
  const rows = steps.map((step) => {
    const { mark, word } = standing(step);
    const name = `${'  '.repeat(ancestorsOf(step.id).length)}${mark.text} ${oneLine(withItem(step.id, step.item))}`;
    const error = step.error && step !== culprit ? errorLine(step.error) : undefined;
    return {
      step,
      name,
      word,
      colour: mark.colour,
      text: detail(
        step,
        failureText(step, inside) ?? error,
        last.has(step.id) && !last.has(step.parent ?? ''),
      ),
    };
  });
  const nameColumns = rows.reduce((most, { name }) => Math.max(most, Math.min(WIDEST_ID, width(name))), 0);
  const statusColumns = rows.reduce((most, { word }) => Math.max(most, word.length), 9);
  return rows.map(({ step, name, word, colour, text }) => {
    const cells = [
      pad(name, nameColumns),
      pad(word, statusColumns),
      elapsed(step).padStart(6),
      oneLine(text, columns),
    ];
    return { text: clipToWidth(`  ${cells.join('  ')}`.trimEnd(), columns), colour };
  });
}

function standing(step: StepView): { mark: Line; word: string } {
  if (step.superseded) return { mark: SUPERSEDED, word: 'superseded' };
  if (step.error?.type === 'blocked') return { mark: BLOCKED, word: 'blocked' };
  if (step.sleep) return { mark: SLEEPING, word: 'sleeping' };
  const undone = marksOf(step).find((mark) => mark === 'undone' || mark === 'partly undone');
  if (step.status === 'completed' && undone) return { mark: UNDONE, word: undone };
  return { mark: MARKS[step.status] ?? { text: ' ' }, word: step.status };
}

/** The command that sends each event for which a step waits, for the first few. */
export function howToSend(context: Pick<Context, 'hint'>, { id, steps }: RunView): string[] {
  const names = new Set(steps.flatMap(({ sleep }) => sleep?.event ?? []));
  return [...names].slice(0, MOST_EVENTS).map((name) => sendHint(context, id, name));
}

export function sendHint(context: Pick<Context, 'hint'>, run: string, name: string): string {
  return `To send the event: ${context.hint('send', [run, name])} [JSON]`;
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

function detail(step: StepView, error: string | undefined, isLast: boolean): string {
  const text = step.doing?.what ?? error ?? step.reason ?? step.description ?? outputText(step);
  const notes = [
    step.agent,
    isLast && 'finally',
    roundText(step),
    step.waitsFor !== undefined && `waits for ${step.waitsFor}`,
    step.tries > 1 && `try ${step.tries}`,
    step.undo?.status === 'running' && 'undo running',
    ...marksOf(step).filter((mark) => mark !== standing(step).word),
    step.usage && money(step.usage.usd),
  ].filter(Boolean);
  return notes.length > 0 ? `(${notes.join(', ')}) ${text}` : text;
}

function outputText(step: StepView): string {
  if (step.output === null) return '';
  if (step.sleep?.before === 'repeat') return seenText(step, step.output);
  return step.status === 'completed' ? valueText(step.output) : '';
}

/** Why a failed or cancelled run stopped: the reason, the step, the error, the failed checks, and each undo. */
export function describeStop(run: RunView): string {
  const { error, stopReason } = run;
  // A retried run may have been cancelled before, by somebody else.
  const cancel = run.interventions.findLast(({ type }) => type === 'cancel' || type === 'retry');
  const { message, undoReport } = splitError(run);
  // Its concurrency key stopped it, and the message says for which run.
  const gaveWay = stopReason === 'skipped' || (cancel?.type === 'cancel' && cancel.by?.startsWith('run:'));
  const lines = [
    gaveWay
      ? oneLine(
          message.replace('The run', () => `Run ${run.id}`),
          1000,
        )
      : run.status === 'cancelled'
        ? `Run ${run.id} was cancelled${byWhom(cancel?.type === 'cancel' ? cancel.by : null)}.`
        : error?.type === 'blocked'
          ? `Run ${run.id} failed: the model says that it is blocked`
          : `Run ${run.id} failed: ${stopReason}`,
  ];
  if (error && error.type !== 'cancelled') {
    if (error.step !== undefined) lines.push(`  Step:  ${error.step}`);
    const [first = '', ...rest] = shownLines(message);
    // An agent's reason is written for the reader, and is shown whole.
    if (error.type === 'blocked') lines.push(`  Why:   ${indent(message, '         ').trimStart()}`);
    else lines.push(`  Error: ${first.replace(/:$/, '.')} [${error.type}]`, ...tailOf(rest, '         '));
  }
  const failures = [
    ...run.steps.flatMap((step) =>
      step.status === 'failed' &&
      !step.superseded &&
      step.error?.type === 'check_failed' &&
      step.id !== error?.step
        ? failedChecks(step.checks, step.id)
        : [],
    ),
    ...(error?.type === 'check_failed' && error.step === undefined
      ? []
      : failedChecks(run.checks, 'the run')),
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

/** Only the last check counts: an earlier one that failed was made again. */
function failedChecks(checks: Check[], owner: string): string[] {
  return checks
    .slice(-1)
    .filter((check) => !check.passed)
    .map(({ command, exitCode, output }) => {
      const head = `  A check of ${owner} failed (${exitCode === null ? 'did not finish' : `exit ${exitCode}`}): ${command}`;
      return [head, ...tailOf(shownLines(output), '    ')].join('\n');
    });
}

function tailOf(lines: string[], prefix: string): string[] {
  const cut = lines.length > TAIL_LINES ? ['…'] : [];
  return [...cut, ...lines.slice(-TAIL_LINES)].map((line) => prefix + clipToWidth(line, TAIL_COLUMNS));
}
