// How steps stand inside each other, and what that means for when one may start.
import { type Json, own } from '../../json.js';
import type { Step } from '../../plan/schema.js';
import { ancestorsOf, indexOf, isOpener, openerOf, parentOf, shownAs } from '../../plan/step-id.js';
import { holdsSteps } from '../../plan/tree.js';
import { hasEnded, isItem, nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { kindOf } from './kinds.js';

/** Whether it is a group or a called flow, and not its opener. */
export function isGroup(state: RunState, { id, node }: StepState): boolean {
  return id === node && !isOpener(id) && holdsSteps(nodeOf(state, id).def);
}

/** It has `forEach`, so its checks, rounds and retries are those of its items. */
export function fansOut(state: RunState, step: StepState): boolean {
  return !isItem(step) && nodeOf(state, step.node).def.forEach !== undefined;
}

/** The ids of the plan's own steps: not those inside groups. */
export function topSteps(state: RunState): string[] {
  return (state.plan?.order ?? []).filter((id) => parentOf(id) === undefined);
}

/** A node's id, after those of its opener and of all that is inside it if it is a group. */
export function spanOf(state: RunState, id: string): string[] {
  if (!own(state.nodes, openerOf(id))) return [id];
  const order = state.plan?.order ?? [];
  const start = order.indexOf(openerOf(id));
  return start < 0 ? [id] : order.slice(start, order.indexOf(id, start) + 1);
}

/** The items of a step that fanned out, whether they are plain or groups. */
export function listOf(state: RunState, { id, items, groups }: StepState): StepState[] {
  return Array.from({ length: (items ?? groups)?.count ?? 0 }, (_, index) =>
    stepOf(state, `${id}[${index}]`),
  );
}

/** The steps or the items right inside a group. */
export function childrenOf(state: RunState, group: StepState): StepState[] {
  return nodeOf(state, group.id).links.after.map((id) => stepOf(state, id));
}

/** Those whose outputs make up its own: a list's items, or the last step of a group that has no `output`. */
export function outputSourcesOf(state: RunState, step: StepState): StepState[] {
  if (!isGroup(state, step) || fansOut(state, step)) return listOf(state, step);
  return templateOf(nodeOf(state, step.id).def) === undefined ? childrenOf(state, step).slice(-1) : [];
}

/** A group's or a called flow's `output`. */
export function templateOf(def: Step): Json | undefined {
  return def.type === 'group' ? def.output : def.type === 'flow' ? def.definition?.output : undefined;
}

/** The step that keeps the state of a step's loop. */
export function loopHolderOf(state: RunState, step: StepState): StepState {
  return isGroup(state, step) ? stepOf(state, openerOf(step.id)) : step;
}

export function loops(state: RunState, step: StepState): boolean {
  return !isOpener(step.id) && nodeOf(state, step.node).def.until !== undefined && !fansOut(state, step);
}

/** Undefined if it does not loop, or has not begun. */
export function roundOf(state: RunState, step: StepState): number | undefined {
  if (!loops(state, step)) return undefined;
  const { loop, status, work } = loopHolderOf(state, step);
  return loop?.round ?? (status === 'running' || work ? 1 : undefined);
}

/** What it stands in, innermost first. A called flow has ended by the time that its `finally` steps run. */
export function openAncestors(state: RunState, id: string): StepState[] {
  return ancestorsOf(shownAs(id))
    .flatMap((each) => own(state.steps, each) ?? [])
    .filter((step) => !hasEnded(step));
}

/** The group or the list around it in which nothing more starts. */
export function failingAround(state: RunState, id: string): StepState | undefined {
  return openAncestors(state, id).find(({ failing }) => failing);
}

const PAST: Partial<Record<StepState['status'], string>> = {
  failed: 'failed',
  skipped: 'was skipped',
  cancelled: 'was cancelled',
};

/** Why the steps that need it cannot run. Undefined if they can. */
export function spoiledBy(state: RunState, { id, status, reason }: StepState): string | undefined {
  if (status === 'completed') return nodeOf(state, id).spoiled;
  return isOpener(id) ? (reason ?? `${shownAs(id)} could not begin`) : `its dependency ${id} ${PAST[status]}`;
}

/** Why a step whose dependencies have ended is skipped after all, if it is. */
export function whySkipped(state: RunState, step: StepState): string | undefined {
  const { def, links } = nodeOf(state, step.node);
  const over = ancestorsOf(step.id).find((id) => own(state.steps, id)?.status === 'failed');
  if (over !== undefined && !state.cleanUp) return `${over} has failed`;
  if (kindOf(def).outlivesFailure || isGroup(state, step)) return undefined;
  const failing = failingAround(state, step.id);
  if (failing) return `${failing.failing?.step ?? failing.id} failed before it could start`;
  if (isItem(step)) return undefined;
  const group = shownAs(step.id);
  if (isOpener(step.id) && indexOf(group) !== undefined && !stepOf(state, group).item)
    return `its condition is false: ${nodeOf(state, parentOf(group) ?? group).def.when ?? ''}`;
  // What `finally` cleans up is there even if its check failed.
  const isThere = (other: StepState): boolean => state.cleanUp !== undefined && other.work !== undefined;
  const needed = def.join === 'any' ? [...links.needs, ...(links.outer ?? [])] : (links.outer ?? []);
  const others = needed.filter((id) => !isOpener(id)).map((id) => stepOf(state, id));
  const missing = others.filter((other) => !isThere(other) && spoiledBy(state, other) !== undefined);
  const cause =
    def.join === 'any'
      ? missing.find(({ status }) => status === 'failed' || status === 'cancelled')
      : missing[0];
  if (cause) return spoiledBy(state, cause);
  return missing.length > 0 && missing.length === others.length
    ? 'all its dependencies were skipped'
    : undefined;
}

/** The steps that it depends on, as its author sees them. */
export function dependenciesOf(state: RunState, { node }: StepState): string[] {
  const { needs, outer = [] } = nodeOf(state, node).links;
  return [...needs.filter((id) => !isOpener(id)), ...outer];
}
