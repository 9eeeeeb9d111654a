// With a step's `maxParallel`, only the first so many items that have not ended may work. So after a retry too,
// a list is gone through in its order. The list keeps where its window ends, so that no item's end costs a scan.
import { own } from '../../json.js';
import { indexOf, parentOf, shownAs } from '../../plan/step-id.js';
import { hasEnded, isItem, nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { listOf, openAncestors, spanOf } from './nesting.js';
import { wake } from './slots.js';

/** Whether the step is, or stands in, an item whose turn has not come. */
export function isBeyondWindow(state: RunState, step: StepState): boolean {
  return [stepOf(state, shownAs(step.id)), ...openAncestors(state, step.id)].some((item) => {
    const window = moveWindow(state, item);
    return window !== undefined && (!isBefore(window, item) || hasLeft(state, item));
  });
}

/** Lets in as many items of this one's list as there is room for. Undefined if it is no item of a list with a window. */
export function moveWindow(state: RunState, item: StepState): StepState['window'] {
  const list = listAround(state, item);
  const most = list && nodeOf(state, list.node).def.maxParallel;
  if (!list || most === undefined) return undefined;
  const window = (list.window ??= { end: 0, open: 0 });
  const count = (list.items ?? list.groups)?.count ?? 0;
  while (window.end < count && window.open < most) {
    const next = stepOf(state, `${list.id}[${window.end++}]`);
    if (hasLeft(state, next)) continue;
    window.open++;
    letIn(state, next);
  }
  return window;
}

/** Called once for an item: as it ends, or if it is a group, as it is released. */
export function leaveWindow(state: RunState, item: StepState): void {
  const window = listAround(state, item)?.window;
  if (window && isBefore(window, item)) window.open--;
}

/** An item that had left is open again, so the window of its list must be worked out afresh. */
export function forgetWindow(state: RunState, item: StepState): void {
  delete listAround(state, item)?.window;
}

function listAround(state: RunState, { id }: StepState): StepState | undefined {
  return indexOf(id) === undefined ? undefined : own(state.steps, parentOf(id) ?? '');
}

function isBefore({ end }: { end: number }, { id }: StepState): boolean {
  return (indexOf(id) ?? end) < end;
}

function hasLeft(state: RunState, item: StepState): boolean {
  return isItem(item) ? hasEnded(item) : nodeOf(state, item.id).released;
}

function letIn(state: RunState, item: StepState): void {
  const nodes = isItem(item) ? [item] : spanOf(state, item.id).map((each) => stepOf(state, each));
  for (const step of nodes.flatMap((node) => [node, ...(node.items ? listOf(state, node) : [])])) {
    const isDue = step.status === 'pending' && (isItem(step) || nodeOf(state, step.id).blockers === 0);
    if (step.beyondWindow && isDue) wake(state, step);
  }
}
