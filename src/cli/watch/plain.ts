import { someOf } from '../../core/view/activity.js';
import type { RunEvent } from '../../core/view/events.js';
import { withoutEchoes } from '../../core/view/nesting.js';
import { reworkText } from '../../core/view/rework.js';
import type { RunView } from '../../core/view/schema.js';
import { describeQueued } from '../../core/view/waits.js';
import type { Context } from '../context.js';
import { changedText, someNames } from '../describe-files.js';
import { planOrigin, sendHint } from '../describe-run.js';
import { note } from '../output.js';
import { byWhom, oneLine, plural } from '../text.js';
import type { Display } from './display.js';
import { conversationText, countSteps, doubtText, planLines, turningPoint } from './model-lines.js';
import { StepLines } from './step-lines.js';
import type { Tails } from './tails.js';

/** One line an event, for a pipe or a log. Events up to number `after` are not shown. */
export function plainDisplay(context: Context, first: RunView, after: number): Display {
  const steps = new StepLines();
  const hinted = new Set<string>();
  // Lines wait for the next frame. By then it is known whether a failure stops the run, whose ending then tells it.
  const untold: { text: string; failed?: string; event?: RunEvent }[] = [];
  const waits = new Map<string, string>();
  const printed = new Map<string, string[]>();
  let stopping = false;
  const flush = (): void => withoutEchoes(untold.splice(0)).forEach(({ text }) => note(text));

  return {
    event(event) {
      steps.add(event);
      if (event.seq <= after) return;
      if (event.type === 'run.stopping') {
        stopping = event.stopReason !== 'cancelled';
        const culprit = untold.findLast(({ failed }) => failed === (event.error.step ?? '@planner'));
        if (culprit)
          culprit.text =
            culprit.failed === '@planner'
              ? 'Planning failed'
              : `${steps.nameOf(culprit.failed ?? '')}: failed`;
      }
      const line =
        turningPoint(event) ?? steps.lineOf(event) ?? eventLine(event, first, (step) => steps.nameOf(step));
      const failed =
        event.type === 'step.failed' ? event.step : event.type === 'plan.failed' ? '@planner' : undefined;
      if (line !== undefined) untold.push({ text: oneLine(line, 500), failed, event });
      if (event.type === 'step.sleeping' && event.event !== undefined && !hinted.has(event.event)) {
        hinted.add(event.event);
        untold.push({ text: sendHint(context, first.id, event.event) });
      }
      if (event.type === 'plan.adopted') untold.push(...planLines(event).map((text) => ({ text })));
    },
    add: (text) => void untold.push({ text }),
    draw(run, tails) {
      flush();
      if (!tails) return;
      const running = stopping ? run.steps.filter(({ doing }) => doing).map(({ id }) => id) : [];
      if (running.length > 0) note(`The run is stopping, and waits for ${someOf(running)}`);
      stopping = false;
      for (const line of [...newWaits(run, waits), ...newOutput(run, tails, printed)]) note(line);
    },
    say(text, colour) {
      flush();
      note(text, colour);
    },
    release: flush,
  };
}

/** A line for each new wait that nothing else tells: the plan has the dependencies, and gates and quotas have lines. */
function newWaits({ steps }: RunView, told: Map<string, string>): string[] {
  const byCause = new Map<string, string[]>();
  for (const { id, status, waitsFor = '' } of steps) {
    if (status !== 'pending' || !/^(a slot|the write lock)/.test(waitsFor) || told.get(id) === waitsFor)
      continue;
    told.set(id, waitsFor);
    byCause.set(waitsFor, [...(byCause.get(waitsFor) ?? []), id]);
  }
  return [...byCause].map(([cause, ids]) => `${someOf(ids)}: waiting for ${cause}`);
}

function newOutput({ steps }: RunView, tails: Tails, told: Map<string, string[]>): string[] {
  return steps.flatMap((step) => {
    const [lines, earlier] = [tails.of(step), told.get(step.id)];
    if (lines.length > 0) told.set(step.id, lines);
    return lines.filter((line) => !earlier?.includes(line)).map((line) => `${step.id} | ${oneLine(line)}`);
  });
}

/** A goal that goes to one agent has its plan, or the gate that reviews it, from the start. */
function beginsByPlanning({ goal, plan, gates }: RunView): boolean {
  if (goal === null) return false;
  return plan ? plan.author === 'model' || plan.author === 'offline_planner' : gates.length === 0;
}

function eventLine(event: RunEvent, run: RunView, nameOf: (step: string) => string): string | undefined {
  // A call was named when it started.
  if (event.type === 'tool.called' && event.errorType === null) return undefined;
  if (event.type === 'agent.heard') return undefined;
  if ('agent' in event) return `${nameOf(event.agent)}: ${conversationText(event)}`;
  switch (event.type) {
    case 'run.started': {
      const start = `Run ${event.id} started${byWhom(event.startedBy)} in ${event.workspace}`;
      if (event.forkedFrom)
        return `${start}, as a fork of ${event.forkedFrom.run} after ${event.forkedFrom.after}`;
      if (event.follows !== undefined) return `${start}, following up on ${event.follows}`;
      return beginsByPlanning(run) ? `${start}, and is planning` : start;
    }
    case 'run.queued':
      return `The run waits for ${describeQueued(event)}`;
    case 'run.dequeued':
      return `The run holds the key "${event.key}"`;
    case 'snapshot.started':
      return 'Taking the first snapshot';
    case 'check.started':
      return `${nameOf(event.step ?? 'The run')}: checking: ${event.command}`;
    case 'run.retried':
      return `The run goes on${event.workspace ? ` in ${event.workspace}` : ''}${event.by ? `, retried by ${event.by}` : ''}`;
    case 'run.stopping':
      return event.stopReason === 'cancelled'
        ? `The run is stopping: cancelled${byWhom(event.by)}`
        : undefined;
    case 'plan.adopted':
      if (event.steps.length === 0) return 'The planner has answered, with no steps to run';
      return `The plan has ${plural(countSteps(event), 'step')}. ${planOrigin(event) ?? ''} ${(event.author === 'model' && event.rationale) || ''}`;
    case 'plan.reconsidered':
      return doubtText(event);
    case 'plan.kept':
      return 'The plan stays as it is';
    case 'check.ended':
      // What follows from a failed check tells of it.
      return event.check.passed ? `${nameOf(event.step ?? 'The run')}: check passed` : undefined;
    case 'files.opened':
      return event.isolated ? 'The run works in a private copy' : undefined;
    case 'files.changed':
      return `${nameOf(event.step ?? 'The run')}: ${changedText(event)}`;
    case 'run.restored':
      return `${event.undo ? 'Restore undone' : 'Restored'}${byWhom(event.by)}: ${someNames(event.paths, event.count)}`;
    case 'gate.approved':
    case 'gate.rejected': {
      const verdict =
        event.type === 'gate.approved' ? `approved${event.remember ? ' and remembered' : ''}` : 'rejected';
      return `Gate ${event.gate}: ${verdict}${byWhom(event.by)}${event.comment ? `: ${event.comment}` : ''}`;
    }
    case 'gate.expired':
      return `Gate ${event.gate}: expired`;
    case 'gate.closed':
      return `Gate ${event.gate}: closed`;
    case 'decision.ignored':
      return `A decision was ignored: ${event.message}`;
    default:
      return reworkText(event, nameOf);
  }
}
