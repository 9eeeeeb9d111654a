import type { JsonObject } from '../../core/json.js';
import { ancestorsOf, definedAs } from '../../core/plan/step-id.js';
import { agentOf, callText, definitionsOf, someOf } from '../../core/view/activity.js';
import type { EventOf, RunEvent } from '../../core/view/events.js';
import { RunFold } from '../../core/view/fold.js';
import { groupsAround, itemAt, repeatsError, roundText, withItem } from '../../core/view/nesting.js';
import { seenText } from '../../core/view/round.js';
import type { RunError } from '../../core/view/schema.js';
import { describeSleep } from '../../core/view/waits.js';
import { errorLine } from '../describe-run.js';
import { byWhom, plural, roughly } from '../text.js';

/** The plain line of each event in the life of a step. It must be given all of a run's events. */
export class StepLines {
  readonly #fold = new RunFold();
  #definitions = new Map<string, JsonObject>();
  /** By group or list: the errors of the steps right inside it. */
  readonly #errors = new Map<string | undefined, RunError[]>();

  add(event: RunEvent): void {
    this.#fold.add(event);
    if (event.type === 'plan.adopted') this.#definitions = definitionsOf(event);
    if (event.type === 'step.started') this.#errors.delete(event.step);
    if (event.type !== 'step.failed') return;
    const parent = this.#fold.step(event.step)?.parent;
    if (!this.#errors.get(parent)?.push(event.error)) this.#errors.set(parent, [event.error]);
  }

  /** For the event that was added last. */
  lineOf(event: RunEvent): string | undefined {
    if (event.type === 'steps.placed') return this.#placed(event);
    if (event.type === 'event.ignored') return `An event was ignored: ${event.message}`;
    if (event.type === 'event.received') {
      const came = `the event ${event.name}${event.by ? `, sent${byWhom(event.by)}` : ''}`;
      return event.takenBy === null ? `The run keeps ${came}` : `${this.nameOf(event.takenBy)}: took ${came}`;
    }
    if (!('step' in event) || event.step === null) return undefined;
    const news = this.#newsOf(event);
    return news && `${this.nameOf(event.step)}: ${news}`;
  }

  /** With the values of the items that it is in, or is. */
  nameOf(id: string): string {
    return withItem(id, ...[id, ...ancestorsOf(id)].map((each) => this.#fold.step(each)?.item).reverse());
  }

  #newsOf(event: RunEvent): string | undefined {
    switch (event.type) {
      case 'step.started':
        return this.#started(event);
      case 'step.round_ended': {
        const step = this.#fold.step(event.step);
        const seen = step && event.output !== null && seenText(step, event.output);
        return `"until" is false after round ${event.round}${seen ? `: ${seen}` : ''}`;
      }
      case 'step.sleeping': {
        const span = roughly(Date.parse(event.until) - Date.parse(event.at));
        return `waits for ${describeSleep(event, event.at)} (in ${span})`;
      }
      case 'step.expanded':
        return plural(event.items, 'item');
      case 'step.repairing':
        return `goes back to the agent to mend: ${errorLine(event.error)}`;
      case 'step.retried':
        return `failed, and is tried again${this.#cause(event)}`;
      case 'step.completed':
        return completionText(event);
      case 'step.failed':
        return `${event.error.type === 'blocked' ? 'blocked' : 'failed'}${this.#cause(event)}`;
      case 'step.skipped': {
        const isTold = groupsAround(event.step).some((id) => this.#fold.step(id)?.status === 'skipped');
        return isTold ? undefined : `skipped: ${event.reason}`;
      }
      case 'step.cancelled':
        return 'cancelled';
      case 'undo.started':
        return 'undoing';
      default:
        return undefined;
    }
  }

  #started({ step: id, round = 1 }: EventOf<'step.started'>): string | undefined {
    const step = this.#fold.step(id);
    // An event's own `try` names the step's calls, and so also goes up with an undo and with each round.
    const tries = step?.tries ?? 1;
    if (step?.type === 'wait' && step.until === undefined) return undefined;
    const def = this.#definitions.get(definedAs(id));
    const notes = [agentOf(def), step && roundText(step), tries > 1 && `try ${tries}`]
      .filter(Boolean)
      .join(', ');
    if (round > 1 && tries === 1) return notes;
    const call = id.endsWith(']')
      ? undefined
      : callText(
          def,
          itemAt(id, (each) => this.#fold.step(each)),
        );
    return `started${notes && ` (${notes})`}${call ? `: ${call}` : ''}`;
  }

  /** An error that comes from inside has been told. */
  #cause({ step, error }: EventOf<'step.failed' | 'step.retried'>): string {
    const isTold = this.#errors.get(step)?.some((inner) => repeatsError(error, inner));
    return isTold ? '' : `: ${errorLine(error)}`;
  }

  #placed({ within, steps }: EventOf<'steps.placed'>): string {
    if (within !== null) {
      const items = steps.filter(({ parent }) => parent === within);
      return `${this.nameOf(within)}: ${plural(items.length, 'item')}`;
    }
    const ids = new Set(steps.map(({ id }) => id));
    return `Finally: ${someOf(steps.filter(({ parent = '' }) => !ids.has(parent)).map(({ id }) => id))}`;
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
