// How steps that stand inside others read, for the CLI and the console.
import { ancestorsOf } from '../plan/step-id.js';
import { clip } from '../text.js';
import type { RunEvent } from './events.js';
import type { RunError, StepOutline, StepView } from './schema.js';

const ITEM_CHARS = 24;

export function isGroup({ type }: Pick<StepOutline, 'type'>): boolean {
  return type === 'group' || type === 'flow';
}

/** The groups and called flows around a step, innermost first, without the lists that they are items of. */
export function groupsAround(id: string): string[] {
  return ancestorsOf(id).filter((each) => id[each.length] === '/');
}

/** Such as `roll[1] (b)`. */
export function withItem(id: string, ...items: (string | undefined)[]): string {
  const shown = items.flatMap((item) => (item ? clip(item, ITEM_CHARS) : []));
  return shown.length > 0 ? `${id} (${shown.join(', ')})` : id;
}

/** What `{{item}}` means in a step: the nearest item, short of the flow that called it. */
export function itemAt(id: string, stepOf: (id: string) => StepOutline | undefined): string | undefined {
  const steps = [id, ...ancestorsOf(id)].map(stepOf);
  const nearest = steps.find((step) => step?.item !== undefined || step?.type === 'flow');
  return nearest?.type === 'flow' ? undefined : nearest?.item;
}

/** A retry grants a loop its rounds anew, so it may be past `maxIterations`. */
export function roundText({
  round,
  maxIterations = 0,
}: Pick<StepView, 'round' | 'maxIterations'>): string | undefined {
  if (round === undefined) return undefined;
  return round <= maxIterations ? `round ${round} of ${maxIterations}` : `round ${round}`;
}

/** Whether the error of a group or a list only repeats that of a step in it. `failureInside` puts that one last. */
export function repeatsError(
  outer: RunError | null | undefined,
  inner: RunError | null | undefined,
): boolean {
  return !!outer && !!inner && outer.message.endsWith(inner.message);
}

/** The innermost step whose error a group or a list has only passed on. */
export function causeOf(step: StepView, inside: (id: string) => StepView[]): StepView {
  const cause = inside(step.id).find(({ error }) => repeatsError(step.error, error));
  return cause ? causeOf(cause, inside) : step;
}

/** Gives the steps right inside a step, or for undefined the plan's own. */
export function childrenIn<T extends StepOutline>(steps: T[]): (id: string | undefined) => T[] {
  const byParent = new Map<string | undefined, T[]>();
  for (const step of steps) if (!byParent.get(step.parent)?.push(step)) byParent.set(step.parent, [step]);
  return (id) => byParent.get(id) ?? [];
}

/** In a few words, why a group or a list failed. Undefined if the error is its own. */
export function failureText(step: StepView, inside: (id: string) => StepView[]): string | undefined {
  const cause = causeOf(step, inside);
  if (cause === step) return undefined;
  const items = inside(step.id).filter(({ id }) => id.endsWith(']'));
  const failed = items.filter(({ status }) => status === 'failed');
  return items.length > 0 ? `${failed.length} of ${items.length} items failed` : `${cause.id} failed`;
}

/** Whether a step will print no more. One that has ended runs again if a group around it repeats or retries. */
export function isOver(steps: StepView[], id: string): boolean {
  const step = steps.find((each) => each.id === id);
  const around = groupsAround(id);
  const mayRepeat = (group: StepView): boolean =>
    around.includes(group.id) &&
    group.endedAt === null &&
    (group.until !== undefined || step?.status !== 'completed');
  return step?.endedAt !== null && !steps.some(mayRepeat);
}

/** Leaves out that a step was skipped, is stale or runs again, where the same is said of a group around it. */
export function withoutEchoes<T extends { event?: RunEvent }>(lines: T[]): T[] {
  const newsOf = (event: RunEvent | undefined): { step: string; news: string } | undefined => {
    if (event?.type === 'step.skipped') return { step: event.step, news: event.type };
    if (event?.type !== 'step.stale' && event?.type !== 'step.reopened') return undefined;
    return { step: event.step, news: `${event.type} ${event.at} ${event.why}` };
  };
  const told = new Set(
    lines.flatMap(({ event }) => newsOf(event) ?? []).map(({ step, news }) => `${step} ${news}`),
  );
  return lines.filter(({ event }) => {
    const { step = '', news } = newsOf(event) ?? {};
    return !groupsAround(step).some((group) => told.has(`${group} ${news}`));
  });
}
