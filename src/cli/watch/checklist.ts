import type { RunEvent } from '../../core/view/events.js';
import type { RunView, StepView } from '../../core/view/schema.js';
import { describeQueued, stageOf } from '../../core/view/waits.js';
import type { Context } from '../context.js';
import { money } from '../describe-cost.js';
import {
  elapsed,
  errorLine,
  howToSend,
  type Line,
  neverBegan,
  outside,
  planOrigin,
  progressOf,
  stepLines,
  whereText,
} from '../describe-run.js';
import { note, paint } from '../output.js';
import { clipToWidth, oneLine, width } from '../text.js';
import type { Display } from './display.js';
import { conversationText, doubtText, planLines, turningPoint } from './model-lines.js';
import type { Tails } from './tails.js';

const BAR_COLUMNS = 20;

/** The plan as a checklist that is redrawn in place, below the turning points after event number `after`. */
export function checklistDisplay(context: Context, screen: NodeJS.WriteStream, after: number): Display {
  // They wait for the next frame, since a question may be on the screen.
  const untold: Line[] = [];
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
      if (event.seq > after) untold.push(...lastingLines(event, columns() - 1));
    },
    add: (text) => void untold.push({ text }),
    draw(run, tails) {
      for (const { text, colour } of untold.splice(0)) say(text, colour);
      const window = { columns: columns() - 1, rows: (screen.rows || 24) - 1 };
      const lines = checklist(run, window, tails, howToSend(context, run));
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
  tails?: Pick<Tails, 'of'>,
  hints: string[] = [],
): Line[] {
  const origin = run.plan && planOrigin(run.plan);
  const head: Line[] = [
    { text: oneLine(`Run ${run.id}: ${run.flow ?? run.goal ?? 'a plan'}`, columns), colour: 'bold' },
  ];
  if (origin) head.push({ text: clipToWidth(origin, columns), colour: 'dim' });
  head.push({ text: oneLine(whereText(run), columns), colour: 'dim' });
  if (run.queued)
    head.push({ text: oneLine(`Waits for ${describeQueued(run.queued)}`, columns), colour: 'yellow' });
  if (run.doing) head.push({ text: oneLine(run.doing.what, columns), colour: 'cyan' });

  head.push(...hints.map((hint): Line => ({ text: oneLine(hint, columns), colour: 'yellow' })));

  const room = Math.max(1, rows - head.length - 1);
  let steps = outside(run.steps, neverBegan);
  if (steps.length > room)
    steps = outside(steps, ({ status }) => status === 'completed' || status === 'pending');
  const shown = steps.length <= room ? steps : mostTelling(steps, room - 1);
  let spare = room - Math.min(room, steps.length);
  const body = stepLines(run, shown, columns).flatMap((line, index): Line[] => {
    const step = shown[index];
    const tail = step && spare > 0 ? (tails?.of(step) ?? []).slice(-spare) : [];
    spare -= tail.length;
    return [
      line,
      ...tail.map((text): Line => ({
        text: clipToWidth(`    │ ${oneLine(text, columns)}`, columns),
        colour: 'dim',
      })),
    ];
  });
  if (shown.length < steps.length)
    body.push({ text: clipToWidth(tally(steps, new Set(shown)), columns), colour: 'dim' });

  const filled = Math.floor((run.progress / 100) * BAR_COLUMNS);
  const bar = columns >= 50 ? `${'█'.repeat(filled)}${'░'.repeat(BAR_COLUMNS - filled)} ` : '';
  const state = run.status === 'running' ? stageOf(run) : run.status;
  const cost = run.usage.modelCalls > 0 ? `  ${money(run.usage.usd)}` : '';
  const progress = progressOf(run);
  const foot = {
    text: clipToWidth(`${progress ? `${bar}${progress}  ` : ''}${state}  ${elapsed(run)}${cost}`, columns),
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

/** What stays on the screen of an event: a turning point, a model's plan, and each of its calls. */
function lastingLines(event: RunEvent, columns: number): Line[] {
  if (event.type === 'tool.started' || (event.type === 'tool.called' && event.errorType !== null))
    return [{ text: oneLine(`${event.agent}: ${conversationText(event)}`, columns), colour: 'dim' }];
  if (event.type === 'model.backing_off')
    return [{ text: oneLine(`${event.agent}: ${conversationText(event)}`, 500), colour: 'yellow' }];
  if (event.type === 'step.repairing')
    return [
      { text: oneLine(`${event.step}: mending: ${errorLine(event.error)}`, columns), colour: 'yellow' },
    ];
  if (event.type === 'plan.reconsidered') return [{ text: doubtText(event) }];
  const isModels = event.type === 'plan.adopted' && event.author === 'model' && event.steps.length > 0;
  const head = turningPoint(event) ?? (isModels ? `The plan: ${event.rationale ?? ''}` : undefined);
  if (head === undefined) return [];
  return [oneLine(head, 500), ...(isModels ? planLines(event) : [])].map((text) => ({ text }));
}
