import { writeJson } from '../../core/json-text.js';
import { isObject } from '../../core/json.js';
import { ancestorsOf, nameOf, shownAs } from '../../core/plan/step-id.js';
import { draftSteps } from '../../core/plan/tree.js';
import { callText, definitionsOf, someOf } from '../../core/view/activity.js';
import type { EventOf, RunEvent } from '../../core/view/events.js';
import { type ConversationEvent, quotaText } from '../../core/view/spending.js';
import { money } from '../describe-cost.js';
import { someNames } from '../describe-files.js';
import { errorLine } from '../describe-run.js';
import { byWhom, oneLine, plural, roughly, valueText } from '../text.js';

const LISTED_STEPS = 20;

const REPLIES = { turn: 'replied', summary: 'summarised the conversation', side: 'answered a side request' };

const DOUBTS: Record<EventOf<'plan.reconsidered'>['why'][number], string> = {
  step_failed: 'a step failed',
  check_failed: 'a check failed',
  steered: 'the run was steered',
  changed: 'something has changed',
  step_ended: 'a step ended',
};

/** What happened in a conversation, without its name. */
export function conversationText(event: Exclude<ConversationEvent, { type: 'agent.heard' }>): string {
  switch (event.type) {
    case 'model.called': {
      const cost = `${plural(event.tokens, 'token')}, ${money(event.usd)}`;
      if (event.unconfirmed)
        return `a call to ${event.model} is unconfirmed, and counts at its most (${cost})`;
      return `${event.model} ${REPLIES[event.task]} (${cost})`;
    }
    case 'model.backing_off': {
      if (event.limited) return `waiting ${quotaText(event)}`;
      const wait = roughly(Date.parse(event.until) - Date.parse(event.at));
      return `${event.model} is tried again after ${wait}: ${event.message}`;
    }
    case 'model.failed_over':
      return `failed over from ${event.from} to ${event.to}: ${event.message}`;
    case 'model.downgraded':
      return `downgraded for ${event.model}: ${event.message}`;
    case 'model.handed_off':
      return 'handed off to the efficient model';
    case 'model.escalated':
      return 'escalated to the capable model';
    case 'tool.started':
      return `${event.tool} ${event.about}`.trimEnd();
    case 'tool.called':
      return event.errorType === null ? `${event.tool} ended` : `${event.tool} failed (${event.errorType})`;
  }
}

/** The line of an event that changes the run's course, which stays in sight on a terminal too. */
export function turningPoint(event: RunEvent): string | undefined {
  switch (event.type) {
    case 'gate.partly_approved':
      return `Gate ${event.gate}: approved${byWhom(event.by)} (${event.count} of ${event.quorum})${event.comment ? `: ${event.comment}` : ''}`;
    case 'gate.approved': {
      if (event.edit === undefined) return undefined;
      const verdict = `approved${byWhom(event.by)}${event.comment ? `: ${event.comment}` : ''}`;
      return `Gate ${event.gate}: ${verdict}, with ${event.answers ? 'the answers' : 'an edit'}: ${writeJson(event.answers ?? event.edit)}`;
    }
    case 'plan.adopted':
      if (event.revision <= 1) return undefined;
      // What a reloaded flow keeps may yet turn out to be stale.
      if (event.author === 'person' || event.author === 'outside_model')
        return `Revision ${event.revision} of the plan has ${plural(countSteps(event), 'step')}.`;
      return `Revision ${event.revision} of the plan keeps ${plural(event.kept.length, 'step')} and runs ${
        event.steps.filter(({ id }) => !event.kept.includes(id)).length
      }${event.rationale ? `: ${event.rationale}` : '.'}`;
    case 'plan.failed':
      return `Planning failed: ${event.error.message}`;
    case 'run.steered':
      return `Steered${byWhom(event.by)}: ${event.message}`;
    case 'steering.ignored':
      return `Steering was ignored: ${event.message}`;
    case 'budget.changed': {
      const limits = Object.entries(event.budget).map(([name, limit]) => `${name}=${limit}`);
      return `The budget is now ${limits.join(' ')}`;
    }
    case 'step.retried':
      if (event.model === undefined) return undefined;
      return `${event.step}: failed, and the ${event.model} model makes the next attempt: ${errorLine(event.error)}`;
    case 'files.warning':
      return `warning: ${event.message}`;
    case 'files.changed':
      if (!event.escaped || event.count === 0) return undefined;
      return `warning: ${someNames(event.paths, event.count)} changed in your own folder, during a call outside the sandbox`;
    case 'files.applied': {
      if (event.count === 0 && event.branches.length === 0) return undefined;
      const branches = event.branches.length > 0 ? `; new branches: ${event.branches.join(', ')}` : '';
      return `Applied to your folder: ${someNames(event.paths, event.count) || 'no file'}${branches}`;
    }
    case 'model.failed_over':
    case 'model.downgraded':
    case 'model.handed_off':
    case 'model.escalated':
      return `${event.agent}: ${conversationText(event)}`;
    default:
      return undefined;
  }
}

/** As the plan is written: the steps of a group with `forEach` count once. */
export function countSteps(event: EventOf<'plan.adopted'>): number {
  return definitionsOf(event).size;
}

/** A line for each step that an adopted plan has yet to run, under its group. */
export function planLines(event: EventOf<'plan.adopted'>): string[] {
  if (countSteps(event) === 1 && event.author === 'person') return [];
  const definitions = definitionsOf(event);
  const kept = new Set(event.kept);
  const outlines = new Map(event.steps.map((outline) => [outline.id, outline]));
  const ids = [...definitions.keys()].filter(
    (id) => ![id, ...ancestorsOf(id)].some((each) => kept.has(each)),
  );
  const lines = ids.slice(0, LISTED_STEPS).map((id) => {
    const def = definitions.get(id) ?? {};
    const { type, description, prompt, deps: written } = def;
    // The steps of a group with `forEach` have no outline until its items are known.
    const group = id.slice(0, -nameOf(id).length);
    const deps =
      outlines.get(id)?.deps ?? (Array.isArray(written) ? written.map((dep) => group + valueText(dep)) : []);
    const holder = group === '' ? event.definition : definitions.get(shownAs(group))?.definition;
    const facts = [
      valueText(type ?? null),
      isObject(holder) && draftSteps(holder.finally).includes(def) && 'finally',
      def.forEach !== undefined && 'for each item',
      typeof def.until === 'string' && `until ${oneLine(def.until, 60)}`,
      deps.length > 0 && `after ${someOf(deps)}`,
    ];
    const subjects = [
      description,
      callText(def),
      prompt,
      def.flow,
      def.file,
      def.expr,
      def.duration,
      def.time,
      def.event,
    ];
    const about = subjects.find((each) => typeof each === 'string');
    const line = oneLine(`${id} (${facts.filter(Boolean).join(', ')})${about ? `: ${about}` : ''}`, 160);
    return '  '.repeat(ancestorsOf(id).length + 1) + line;
  });
  return ids.length > lines.length ? [...lines, `  and ${ids.length - lines.length} more`] : lines;
}

export function doubtText({ why }: EventOf<'plan.reconsidered'>): string {
  return `Reconsidering the plan: ${why.map((reason) => DOUBTS[reason]).join(', ')}`;
}
