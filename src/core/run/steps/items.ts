import { canonical, own } from '../../json.js';
import { LIMITS } from '../../limits.js';
import type { Output } from '../../view/schema.js';
import { dropConversation } from '../planning/steering.js';
import { emit, hasEnded, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { fail } from './end.js';
import { itemIds, markSkipped, newStep, partsOf } from './graph.js';
import { shownItem } from './results.js';
import { wake } from './slots.js';

/** Fans a step out. An item is known by its value, and by which repeat of that it is, and takes its work to its new place. */
export function expand(
  state: RunState,
  parent: StepState,
  values: (Output | null)[],
  whySkipped: string,
): void {
  const before = itemIds(parent);
  const total = state.counts.steps - before.length + values.length;
  if (total - (state.plan?.fanOuts ?? 0) > LIMITS.steps) {
    const message = `Its ${values.length} items would take the run past the limit of ${LIMITS.steps} steps.`;
    return fail(state, parent, { type: 'limit_exceeded', message });
  }
  state.counts.steps = total;
  state.counts.ended -= before.filter((id) => hasEnded(stepOf(state, id))).length;
  const stayed = placeItems(state, parent, values);
  parent.items = { count: values.length, open: 0 };
  parent.stage = 'gather';
  delete parent.failing;
  delete parent.window;
  const items = itemIds(parent).map((id) => stepOf(state, id));
  const kept = items.flatMap((item, index) =>
    item.status === 'completed' && stayed.has(item.id) ? [index] : [],
  );
  emit(state, {
    type: 'step.expanded',
    step: parent.id,
    items: items.length,
    kept,
    values: items.map(shownItem),
  });
  for (const item of items) {
    if (item.status === 'completed') {
      state.counts.ended++;
      if (!stayed.has(item.id))
        emit(state, {
          type: 'step.kept',
          step: item.id,
          output: null,
          ...item.work?.output,
          stale: item.work?.stale,
        });
    } else if (item.item) {
      Object.assign(item, { status: 'pending', failures: 0, error: undefined });
      parent.items.open++;
      wake(state, item);
    } else markSkipped(state, item, whySkipped);
  }
  if (parent.items.open === 0) wake(state, parent);
}

/** Puts each value's item at its place, and the rest aside. Returns the ids of those that did not move. */
function placeItems(state: RunState, parent: StepState, values: (Output | null)[]): Set<string> {
  const earlier = partsOf(state, parent).slice(1);
  const places = matchByValue(parent, earlier, values);
  const listed = new Set(places.map(({ known }) => known));
  const gone = earlier.filter((part) => !listed.has(part));
  const moves = places.flatMap(({ id, known }): Move[] => (known && known.id !== id ? [[known, id]] : []));
  parent.former = setAside(state, gone, moves);
  for (const { id, value, known } of places) {
    if (!known) state.steps[id] = { ...vacant(state, id, parent.id), ...(value && { item: value }) };
  }
  return new Set(places.flatMap(({ id, known }) => (known?.id === id ? [id] : [])));
}

/** Each value's place in a list, with the earlier item that was that repeat of that value. */
export function matchByValue(
  parent: StepState,
  earlier: StepState[],
  values: (Output | null)[],
): { id: string; value: Output | null; known?: StepState }[] {
  const byValue = new Map<string, StepState[]>();
  for (const part of earlier.toReversed()) {
    const value = canonical(part.item ?? null);
    if (part.item && !byValue.get(value)?.push(part)) byValue.set(value, [part]);
  }
  return values.map((value, index) => ({
    id: `${parent.id}[${index}]`,
    value,
    known: value ? byValue.get(canonical(value))?.pop() : undefined,
  }));
}

/** A step or an item, and the id under which it goes on. */
export type Move = [part: StepState, to: string];

/**
 * Takes parts out of their places, and makes other moves in the same stroke. Their undos follow them.
 * Returns the new ids of the items that have something to remember.
 */
export function setAside(state: RunState, parts: StepState[], moves: Move[] = []): string[] | undefined {
  const remembered = worthRemembering(state, parts);
  const aliases = new Map(
    parts
      .filter((part) => !part.aside && (part.try > 0 || part.work || remembered.has(part)))
      .map((part) => [part, aliasOf(state, part)]),
  );
  move(state, [...aliases, ...moves]);
  for (const id of aliases.values()) stepOf(state, id).aside = true;
  const former = parts.filter((part) => remembered.has(part)).map((part) => aliases.get(part) ?? part.id);
  return former.length > 0 ? former : undefined;
}

/** The items that may have acted, and the earlier repeats of their values, so that each stays the same repeat. */
function worthRemembering(state: RunState, parts: StepState[]): Set<StepState> {
  if (parts.length === 0) return new Set();
  const undoable = new Set(state.undos.map(({ step }) => step));
  const values = new Set<string>();
  return new Set(
    parts.toReversed().filter(({ id, item, work, interrupted, loop, outside }) => {
      if (!item) return false;
      if (work ?? interrupted ?? loop ?? outside ?? undoable.has(id)) values.add(canonical(item));
      return values.has(canonical(item));
    }),
  );
}

export function move(state: RunState, moves: Move[]): void {
  if (moves.length === 0) return;
  for (const [{ id, node }] of moves) {
    dropConversation(state, id);
    state.steps[id] = vacant(state, id, node);
  }
  for (const [{ aside, ...part }, id] of moves) {
    const place = vacant(state, id, part.node);
    state.steps[id] = { ...part, id, try: Math.max(part.try, place.try), gatesOpened: place.gatesOpened };
  }
  const movedTo = new Map(moves.map(([part, to]) => [part.id, to]));
  for (const undo of state.undos) undo.step = movedTo.get(undo.step) ?? undo.step;
}

/** A place keeps its counters, so that no position and no gate's id is used twice. */
export function vacant(state: RunState, id: string, node: string): StepState {
  const { try: tries = 0, gatesOpened = 0 } = own(state.steps, id) ?? {};
  return { ...newStep(id, node), try: tries, gatesOpened };
}

export function aliasOf(state: RunState, part: StepState): string {
  let id = `${part.id}@${part.try}`;
  while (own(state.steps, id)) id += "'";
  return id;
}
