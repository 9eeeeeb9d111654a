import { writeJson } from '../../json-text.js';
import { own } from '../../json.js';
import { asText, isBelays, type Reference, referencesIn } from '../../plan/references.js';
import { ancestorsOf, indexOf, isInside, nameOf, openerOf, shownAs } from '../../plan/step-id.js';
import type { Output, RunError } from '../../view/schema.js';
import { spentOf, statusAfter } from '../summary.js';
import { childrenOf, fansOut, listOf, loopHolderOf, loops } from './nesting.js';
import { clip, clipLine } from '../../text.js';
import type { CallScope, StepResult } from '../scope.js';
import { hasEnded, nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';

/** How a step ended, as other steps read it. `finally` also reads work whose check failed, to clean it up. */
export function resultOf(state: RunState, id: string): StepResult {
  const step = stepOf(state, id);
  const output = step.status === 'completed' || state.cleanUp ? (step.work?.output ?? null) : null;
  return { id, status: hasEnded(step) ? step.status : 'cancelled', output, error: step.error ?? null };
}

export function scopeOf(state: RunState, reads: string[]): CallScope {
  const steps = reads.map((id) => resultOf(state, id));
  return { inputs: state.spec.inputs, steps, ...(state.spec.namesRun && { named: { run: runOf(state) } }) };
}

/** A worker adds `dir`. */
function runOf(state: RunState): Output {
  const run = { id: state.spec.id, usage: spentOf(state.ledger) };
  if (!state.cleanUp) return { output: run };
  const { stopReason, error } = state.cleanUp.result;
  const shown = error && { type: error.type, message: error.message, step: error.step ?? null };
  return { output: { ...run, status: statusAfter(stopReason), stopReason, error: shown } };
}

/**
 * Where a step's references are read: in its `work`; in its `when` and `forEach`, which come `before` its loop;
 * `after` its work, where its own id stands for its output; or `inside` it, as a group's or a called flow's `output` is.
 */
type Vantage = 'work' | 'before' | 'after' | 'inside';

export function stepScope(state: RunState, step: StepState, from: Vantage = 'work'): CallScope {
  const { def, links } = nodeOf(state, step.node);
  const isSeen = (id: string): boolean =>
    def.type !== 'flow' || isInside(id, step.id) === (from === 'inside');
  const scope = scopeOf(state, links.reads.filter(isSeen));
  const { startedOn } = stepOf(state, step.node);
  if (startedOn) scope.steps = scope.steps.map((now) => startedOn.find(({ id }) => id === now.id) ?? now);
  if (def.join === 'any') scope.joinsAny = true;
  addSurroundings(state, scope, shownAs(step.id), step, from);
  if (from !== 'after') return scope;
  const self: StepResult = {
    id: def.id,
    status: 'completed',
    output: step.work?.output ?? null,
    error: null,
    own: true,
  };
  // A group's inner step may have the group's name.
  if (def.type === 'group') scope.steps.unshift(self);
  else scope.steps.push(self);
  return scope;
}

/** The nearest item and the nearest loop count, up to the nearest called flow, which gives the inputs. */
function addSurroundings(
  state: RunState,
  scope: CallScope,
  id: string,
  step: StepState,
  from: Vantage,
): void {
  const around = step.aside ? ancestorsOf(step.node) : ancestorsOf(id);
  for (const holder of [id, ...around].map((each) => stepOf(state, each))) {
    const isSelf = holder.id === id;
    if (isCalledFlow(state, holder) && (!isSelf || from === 'inside')) {
      scope.inputs = stepOf(state, openerOf(holder.id)).work?.output ?? { output: {} };
      scope.inputsFrom = sourcesOf(state, holder);
      return;
    }
    if (holder.item && !scope.item) {
      scope.item = holder.item;
      scope.named = { ...scope.named, index: { output: indexOf(holder.id) ?? 0 } };
    }
    if (loops(state, holder) && !scope.named?.iteration && !(isSelf && from === 'before')) {
      const { round = 1, previous = { output: null } } = loopHolderOf(state, holder).loop ?? {};
      scope.named = { ...scope.named, iteration: { output: round }, previous };
    }
  }
}

function isCalledFlow(state: RunState, step: StepState): boolean {
  return nodeOf(state, step.node).def.type === 'flow' && !fansOut(state, step);
}

/** A value keeps its trust through a call only if it is made of nothing but the run's inputs and the flow's own text. */
function sourcesOf(state: RunState, flow: StepState): CallScope['inputsFrom'] {
  const { def, links } = nodeOf(state, flow.id);
  const caller = ancestorsOf(flow.id)
    .map((id) => stepOf(state, id))
    .find((step) => isCalledFlow(state, step));
  const outer = caller && sourcesOf(state, caller);
  const steps = new Set(links.reads.filter((id) => !isInside(id, flow.id)).map(nameOf));
  const sourceOf = (reference: Reference): (string | null)[] => {
    const [name] = reference.path;
    if (reference.root !== 'inputs') return isBelays(reference) && !steps.has(reference.root) ? [] : [null];
    if (name === undefined) return [null];
    const further = outer ? own(outer, String(name)) : [String(name)];
    return further === null ? [null] : (further ?? []);
  };
  const given = Object.entries((def.type === 'flow' && def.inputs) || {});
  return Object.fromEntries(
    given.map(([name, value]) => {
      const sources = referencesIn(value).flatMap(sourceOf);
      return [name, sources.includes(null) ? null : sources.filter((source) => source !== null)];
    }),
  );
}

const ITEM_CHARS = 80;

/** An item's value, for a message. */
export function describeItem({ item }: Pick<StepState, 'item'>): string {
  return clip(writeJson(item?.output ?? null), ITEM_CHARS);
}

/** The same beside its name, where text needs no quotes. Empty for an item that its condition left out. */
export function shownItem({ item }: StepState): string {
  return item ? clipLine(asText(item.output), ITEM_CHARS) : '';
}

function withAncestors(state: RunState, id: string): StepState[] {
  return [id, ...ancestorsOf(id)].flatMap((each) => own(state.steps, each) ?? []);
}

/** The value of the item that a step is or stands in. With lists inside lists, the outermost comes first. */
export function itemsAround(state: RunState, id: string): string | undefined {
  return withAncestors(state, id).map(shownItem).filter(Boolean).reverse().join(', ') || undefined;
}

const LABEL_ITEM_CHARS = 24;

/** Names a step in Temporal's Web UI, with the items and the round that it is in. */
export function labelOf(state: RunState, step: StepState): string {
  const id = shownAs(step.id);
  const holders = withAncestors(state, id);
  const looping = holders.find((each) => loops(state, each));
  const notes = [
    ...holders.toReversed().flatMap((each) => (each.item ? clip(shownItem(each), LABEL_ITEM_CHARS) : [])),
    ...(looping ? [`round ${loopHolderOf(state, looping).loop?.round ?? 1}`] : []),
  ];
  return notes.length > 0 ? `${id} (${notes.join(', ')})` : id;
}

/** The error with which a group or a list ends, if something in it has failed. */
export function failureInside(state: RunState, step: StepState): RunError | undefined {
  if (!fansOut(state, step)) {
    const isRequired = ({ id }: StepState): boolean => nodeOf(state, id).def.required !== false;
    const errors = childrenOf(state, step)
      .filter(isRequired)
      .flatMap((child) => child.error ?? []);
    const error = gravest(errors) ?? step.failing ?? errors[0];
    const isNamed = error?.step === undefined || isInside(error.message, error.step);
    return error && { ...error, message: isNamed ? error.message : `${error.step}: ${error.message}` };
  }
  const items = listOf(state, step);
  const failed = items.filter(({ error }) => error);
  const [first] = failed;
  if (!first?.error) return undefined;
  const message = `${failed.length} of ${items.length} items failed. ${first.id}, for ${describeItem(first)}: ${first.error.message}`;
  return { type: gravest(failed.flatMap(({ error }) => error ?? []))?.type ?? 'item_failed', message };
}

/** These decide how the run stops, so they are not hidden behind another failure in a group or a list. */
const GRAVE = ['rejected', 'in_doubt', 'model_unavailable', 'files_failed'] as const;

function gravest(errors: RunError[]): RunError | undefined {
  return GRAVE.flatMap((type) => errors.find((error) => error.type === type) ?? [])[0];
}
