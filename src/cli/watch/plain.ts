import type { EventOf, RunEvent } from '../../core/view/events.js';
import { reworkText } from '../../core/view/rework.js';
import { changedText, someNames } from '../describe-files.js';
import { planOrigin } from '../describe-run.js';
import { note } from '../output.js';
import { byWhom, oneLine, plural } from '../text.js';
import type { Display } from './display.js';
import { conversationText, doubtText, turningPoint } from './model-lines.js';

/** One line an event, for a pipe or a log. Events up to number `after` are not shown. */
export function plainDisplay(after: number): Display {
  // An event's own `try` names the step's calls, and so also goes up with an undo.
  const starts = new Map<string, number>();
  return {
    event(event) {
      if (event.type === 'step.started') starts.set(event.step, (starts.get(event.step) ?? 0) + 1);
      const line = event.seq > after ? (turningPoint(event) ?? eventLine(event, starts)) : undefined;
      if (line !== undefined) note(oneLine(line, 500));
    },
    draw() {},
    say: note,
    release() {},
  };
}

function eventLine(event: RunEvent, starts: Map<string, number>): string | undefined {
  if ('agent' in event) return `${event.agent}: ${conversationText(event)}`;
  switch (event.type) {
    case 'run.started':
      if (event.forkedFrom)
        return `Run ${event.id} started${byWhom(event.startedBy)}, as a fork of ${event.forkedFrom.run} after ${event.forkedFrom.after}`;
      return `Run ${event.id} started${byWhom(event.startedBy)}${event.goal === null ? '' : ', and is planning'}`;
    case 'run.retried':
      return `The run goes on${event.workspace ? ` in ${event.workspace}` : ''}${event.by ? `, retried by ${event.by}` : ''}`;
    case 'run.stopping':
      return `The run is stopping: ${event.stopReason}${byWhom(event.by)}`;
    case 'plan.adopted':
      return `The plan has ${plural(event.steps.length, 'step')}. ${planOrigin(event) ?? ''}`;
    case 'plan.reconsidered':
      return doubtText(event);
    case 'plan.kept':
      return 'The plan stays as it is';
    case 'step.repairing':
      return `${event.step}: goes back to the agent to mend: ${event.error.message}`;
    case 'step.started': {
      const count = starts.get(event.step) ?? 1;
      return `${event.step}: started${count > 1 ? ` (try ${count})` : ''}`;
    }
    case 'step.expanded':
      return `${event.step}: ${plural(event.items, 'item')}`;
    case 'step.retried':
      return `${event.step}: failed, and is tried again: ${event.error.message}`;
    case 'step.completed':
      return `${event.step}: ${completionText(event)}`;
    case 'step.failed':
      return `${event.step}: failed: ${event.error.message}`;
    case 'step.skipped':
      return `${event.step}: skipped: ${event.reason}`;
    case 'step.cancelled':
      return `${event.step}: cancelled`;
    case 'check.ended':
      return `${event.step ?? 'The run'}: check ${event.check.passed ? 'passed' : 'failed'}: ${event.check.command}`;
    case 'files.opened':
      return event.isolated ? 'The run works in a private copy' : undefined;
    case 'files.changed':
      return `${event.step ?? 'The run'}: ${changedText(event)}`;
    case 'run.restored':
      return `${event.undo ? 'Restore undone' : 'Restored'}${byWhom(event.by)}: ${someNames(event.paths, event.count)}`;
    case 'undo.started':
      return `${event.step}: undoing`;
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
      return reworkText(event);
  }
}

function completionText({ cut, unknown, stale }: EventOf<'step.completed'>): string {
  const notes = [
    cut && 'its output was cut at the size limit',
    unknown && 'its output is unknown',
    stale && 'it is stale',
  ];
  return ['completed', ...notes].filter(Boolean).join('; ');
}
