import type { RunEvent } from '../../core/view/events.js';
import type { RunView, StepView } from '../../core/view/schema.js';
import { money } from '../describe-cost.js';
import { changedText } from '../describe-files.js';
import { elapsed, type Line, planOrigin, progressOf, stepLines } from '../describe-run.js';
import { note, paint } from '../output.js';
import { clip, oneLine, width } from '../text.js';
import type { Display } from './display.js';
import { conversationText, doubtText, turningPoint } from './model-lines.js';

const BAR_COLUMNS = 20;
const PLANNING_ENDS = new Set(['plan.adopted', 'plan.kept', 'plan.failed', 'run.stopping']);

/** The plan as a checklist that is redrawn in place, below the turning points after event number `after`. */
export function checklistDisplay(screen: NodeJS.WriteStream, after: number): Display {
  const doings: Doings = new Map();
  // They wait for the next frame, since a question may be on the screen.
  const untold: string[] = [];
  let drawn: Line[] = [];
  let frame = '';
  const columns = (): number => screen.columns || 80;
  const release = (): void => {
    drawn = [];
    frame = '';
  };
  const erasure = (): string => {
    // The lines have wrapped if the window has shrunk since they were drawn.
    const rows = drawn.reduce((sum, line) => sum + Math.max(1, Math.ceil(width(line.text) / columns())), 0);
    return rows > 0 ? `\r\x1b[${rows}A\x1b[J` : '';
  };
  const say: Display['say'] = (text, colour) => {
    screen.write(erasure());
    release();
    note(text, colour);
  };
  return {
    event(event) {
      noteDoing(doings, event);
      const line = event.seq > after ? turningPoint(event) : undefined;
      if (line !== undefined) untold.push(oneLine(line, 500));
    },
    draw(run) {
      for (const line of untold.splice(0)) say(line);
      const lines = checklist(run, { columns: columns() - 1, rows: (screen.rows || 24) - 1 }, doings);
      const next = lines.map((line) => `${paint(line.text, line.colour, screen)}\n`).join('');
      if (next === frame) return;
      screen.write(erasure() + next);
      drawn = lines;
      frame = next;
    },
    say,
    release,
  };
}

/** Inert lines that fit the window, however many steps there are. */
export function checklist(
  run: RunView,
  { columns, rows }: { columns: number; rows: number },
  doings: Doings = new Map(),
): Line[] {
  const origin = run.plan && planOrigin(run.plan);
  const head: Line[] = [
    { text: oneLine(`Run ${run.id}: ${run.flow ?? run.goal ?? 'a plan'}`, columns), colour: 'bold' },
  ];
  if (origin) head.push({ text: clip(origin, columns), colour: 'dim' });
  for (const [conversation, doing] of run.endedAt === null ? doings : []) {
    if (conversation.startsWith('@'))
      head.push({ text: oneLine(`${conversation}: ${doing}`, columns), colour: 'cyan' });
  }

  const room = Math.max(1, rows - head.length - 1);
  const shown = run.steps.length <= room ? run.steps : mostTelling(run.steps, room - 1);
  const body = stepLines(shown, columns, doings);
  if (shown.length < run.steps.length)
    body.push({ text: clip(tally(run.steps, new Set(shown)), columns), colour: 'dim' });

  const filled = Math.floor((run.progress / 100) * BAR_COLUMNS);
  const bar = columns >= 50 ? `${'█'.repeat(filled)}${'░'.repeat(BAR_COLUMNS - filled)} ` : '';
  const state = run.status === 'running' ? run.phase : run.status;
  const cost = run.usage.modelCalls > 0 ? `  ${money(run.usage.usd)}` : '';
  const progress = progressOf(run);
  const foot = {
    text: clip(`${progress ? `${bar}${progress}  ` : ''}${state}  ${elapsed(run)}${cost}`, columns),
  };
  return [...head, ...body, foot].slice(-Math.max(1, rows));
}

/** What waits, has failed or runs comes first, then the steps nearest to where the work is. In plan order. */
function mostTelling(steps: StepView[], room: number): StepView[] {
  const front = steps.findLastIndex((step) => step.startedAt !== null);
  const urgency: Partial<Record<StepView['status'], number>> = { waiting: -3, running: -2, failed: -1 };
  return steps
    .map((step, index) => ({ step, index, rank: urgency[step.status] ?? Math.abs(index - front) }))
    .sort((a, b) => a.rank - b.rank)
    .slice(0, room)
    .sort((a, b) => a.index - b.index)
    .map(({ step }) => step);
}

function tally(steps: StepView[], shown: Set<StepView>): string {
  const counts = new Map<string, number>();
  for (const step of steps) if (!shown.has(step)) counts.set(step.status, (counts.get(step.status) ?? 0) + 1);
  return `  … ${steps.length - shown.size} more: ${[...counts].map(([status, n]) => `${n} ${status}`).join(', ')}`;
}

/** The last thing that each conversation did, by its step or by a name such as `@planner`. */
type Doings = Map<string, string>;

function noteDoing(doings: Doings, event: RunEvent): void {
  if ('agent' in event) doings.set(event.agent, conversationText(event));
  else if (event.type === 'step.repairing') doings.set(event.step, `mending: ${event.error.message}`);
  else if (event.type === 'files.changed' && event.step !== null) doings.set(event.step, changedText(event));
  else if (event.type === 'step.started') doings.delete(event.step);
  else if (event.type === 'plan.reconsidered') doings.set('@planner', doubtText(event));
  else if (PLANNING_ENDS.has(event.type))
    for (const conversation of ['@planner', '@watcher']) doings.delete(conversation);
}
