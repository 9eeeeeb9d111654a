// A group with `forEach`. As with plain items, each is known by its value, and takes all its steps' work to its new place.
import { own } from '../../json.js';
import { LIMITS } from '../../limits.js';
import { isInside, isOpener, openerOf, shownAs } from '../../plan/step-id.js';
import { allSteps } from '../../plan/tree.js';
import type { Output } from '../../view/schema.js';
import { place } from '../redo/redefine.js';
import { reopenFor } from '../redo/reopen.js';
import { emit, hasEnded, nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { fail, finishWork } from './end.js';
import { itemIds, relinkGroup } from './graph.js';
import { aliasOf, matchByValue, move, vacant } from './items.js';
import { listOf, spanOf } from './nesting.js';
import { nodesAgain, outlinesOf } from './placement.js';
import { shownItem } from './results.js';

/** Its opener has worked out the list: puts a group in the graph for each item. */
export function listGroups(state: RunState, opener: StepState, values: (Output | null)[]): void {
  const list = stepOf(state, shownAs(opener.id));
  const { def, author, definedIn } = nodeOf(state, list.id);
  const before = spanOf(state, list.id);
  const each = [...allSteps({ steps: [def] })].length;
  const others =
    state.counts.steps - (state.plan?.fanOuts ?? 0) - before.filter((id) => !isOpener(id)).length + 1;
  if (others + values.length * each > LIMITS.steps) {
    const message = `Its ${values.length} items of ${each} steps each would take the run past the limit of ${LIMITS.steps} steps.`;
    return fail(state, opener, { type: 'limit_exceeded', message });
  }
  if (hasEnded(list)) reopenFor(state, list, 'its list was made again', true);
  const stayed = relinkGroup(state, list.id, () => {
    const unmoved = placeByValue(state, list, values);
    const nodes = nodesAgain(state, list.id).slice(1);
    for (const node of nodes) place(state, { ...node, author }, { by: 'list', wasListed: true, definedIn });
    const order = state.plan?.order ?? [];
    order.splice(order.indexOf(opener.id) + 1, before.length - 1, ...nodes.map(({ id }) => id));
    return unmoved;
  });

  const inside = spanOf(state, list.id).slice(1, -1);
  const done = inside.filter((id) => !isOpener(id) && stepOf(state, id).status === 'completed');
  const kept = done.filter((id) => stayed.has(itemAround(list, id)));
  emit(state, { type: 'steps.placed', within: list.id, steps: outlinesOf(state, inside), kept });
  for (const id of done) if (!stayed.has(itemAround(list, id))) announceKept(state, stepOf(state, id));
  if (state.epoch > 0) {
    opener.ranIn = state.epoch;
    state.unreviewed = true;
  }
  finishWork(state, opener, { output: null });
}

/** The id of the list's item, present or former, that a step is or stands in. */
function itemAround({ id: list }: StepState, id: string): string {
  const end = id.indexOf('/', list.length);
  return end < 0 ? id : id.slice(0, end);
}

/** Returns the ids of the items that did not move. */
function placeByValue(state: RunState, list: StepState, values: (Output | null)[]): Set<string> {
  const earlier = [...listOf(state, list), ...(list.groups?.former ?? []).map((id) => stepOf(state, id))];
  const places = matchByValue(list, earlier, values);
  const targets = new Map(places.flatMap(({ id, known }) => (known ? [[known.id, id] as const] : [])));
  const former: string[] = [];
  for (const item of earlier.filter(({ id }) => !targets.has(id))) {
    const hasBegun = item.item !== undefined && stepOf(state, openerOf(item.id)).try > 0;
    if (hasBegun) former.push(item.aside ? item.id : aliasOf(state, item));
    if (hasBegun && !item.aside) targets.set(item.id, former.at(-1) ?? '');
  }
  const stayed = new Set([...targets].flatMap(([from, to]) => (from === to ? [to] : [])));
  // Moving looks through all the run's steps, which a list that never had an item is spared.
  if (earlier.length > 0 || own(state.steps, `${list.id}[0]`))
    moveGroups(state, list, targets, new Set([...stayed, ...former]));
  for (const id of former) stepOf(state, id).aside = true;
  for (const { id, value, known } of places)
    if (!known) state.steps[id] = { ...vacant(state, id, id), ...(value && { item: value }) };
  list.groups = { count: values.length, former };
  return stayed;
}

/** Renames all that is in the items, and empties the places of the others that are not `untouched`. */
function moveGroups(
  state: RunState,
  list: StepState,
  targets: Map<string, string>,
  untouched: Set<string>,
): void {
  const renamed = (id: string): string => {
    const item = itemAround(list, id);
    return isInside(id, list.id) ? (targets.get(item) ?? item) + id.slice(item.length) : id;
  };
  const inside = Object.values(state.steps).filter(
    ({ id }) => id.startsWith(`${list.id}[`) && !untouched.has(itemAround(list, id)),
  );
  const moving = inside.filter(({ id }) => renamed(id) !== id);
  const nodes = moving.flatMap(({ id, node }) =>
    id === node ? [[renamed(id), own(state.nodes, id)] as const] : [],
  );
  for (const { id, node } of inside) state.steps[id] = vacant(state, id, node);
  move(
    state,
    moving.map((part) => [part, renamed(part.id)]),
  );
  for (const [id, node] of nodes) if (node) state.nodes[id] = { ...node };
  for (const { id, node, aside, former, groups } of moving) {
    const part = Object.assign(stepOf(state, renamed(id)), {
      node: renamed(node),
      former: former?.map(renamed),
    });
    if (groups) part.groups = { ...groups, former: groups.former.map(renamed) };
    if (aside && id !== itemAround(list, id)) part.aside = true;
  }
  for (const undo of state.undos)
    Object.assign(undo, { node: renamed(undo.node), unhooked: undo.unhooked?.map(renamed) });
  state.replaced = state.replaced?.map(renamed);
}

function announceKept(state: RunState, step: StepState): void {
  const items = itemIds(step).map((id) => stepOf(state, id));
  if (step.items)
    emit(state, { type: 'step.expanded', step: step.id, items: items.length, values: items.map(shownItem) });
  for (const { id, work, status } of [...items, step]) {
    if (status === 'completed')
      emit(state, { type: 'step.kept', step: id, output: null, ...work?.output, stale: work?.stale });
    else emit(state, { type: 'step.skipped', step: id, reason: 'its condition is false' });
  }
}
