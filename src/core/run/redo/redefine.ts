// What a step keeps when a reload or a revision lists it again, perhaps otherwise.
import { canonical, own } from '../../json.js';
import type { Step } from '../../plan/schema.js';
import { shortHash } from '../../text.js';
import { UNKNOWN_OUTPUT } from '../scope.js';
import { nodeOf, type RunState, stepOf } from '../state.js';
import { isOpener, nameOf } from '../../plan/step-id.js';
import { holdsSteps } from '../../plan/tree.js';
import type { Placed } from '../steps/placement.js';
import type { Epoch, StepNode, StepState } from '../step-state.js';
import { newStep, partsOf, waitsFor } from '../steps/graph.js';
import { aliasOf, move, setAside, vacant } from '../steps/items.js';
import { undoAsOfNow } from './record.js';
import { reopen } from './reopen.js';

/** What a step does for one item, whatever it is called and however it is scheduled, checked or undone. */
export function actionOf(def: Step): string {
  const {
    id,
    description,
    deps,
    required,
    accept,
    when,
    timeout,
    retries,
    effect,
    probe,
    probeOutput,
    undo,
    forEach,
    maxParallel,
    failFast,
    join,
    until,
    maxIterations,
    every,
    backoff,
    env,
    ...action
  } = def;
  return canonical(def.type === 'bash' && env ? { ...action, env } : action);
}

export function digestOf(def: Step): string {
  return shortHash(actionOf(def));
}

/** All that an approval before it releases. */
function commandsOf({ description, deps, required, timeout, retries, backoff, every, ...def }: Step): string {
  return canonical(def);
}

/** What it rests on, besides its list. */
function groundOf({ def, links: { needs, outer = [], listOnly = [] } }: StepNode): string {
  const names = [...needs, ...outer].filter((id) => !listOnly.includes(id)).map(nameOf);
  return canonical([names.sort(), def.when ?? null]);
}

interface Placing {
  /** A person's change makes its work stale, and a planner that changes a step means it to run. A list changes nothing. */
  by: 'person' | 'planner' | 'list';
  wasListed: boolean;
  definedIn: Epoch | undefined;
}

/** Puts a step in the plan. */
export function place(
  state: RunState,
  { id, ...given }: Placed & Pick<StepNode, 'author'>,
  how: Placing,
): void {
  const { by } = how;
  const { def } = given;
  const earlier = own(state.nodes, id);
  const same = earlier !== undefined && how.wasListed && commandsOf(earlier.def) === commandsOf(def);
  const definedIn = (same ? earlier.definedIn : how.definedIn) || undefined;
  const waited = new Set(earlier && waitsFor(earlier).map(nameOf));
  const { dependants = [], watchers = [] } = (by === 'list' && earlier) || {};
  const node = { ...given, blockers: 0, dependants, watchers, released: false };
  const restsOn =
    earlier && by !== 'list' && !waitsFor(node).every((other) => waited.has(nameOf(other)))
      ? { ...earlier.restsOn, rewired: { step: id, epoch: state.epoch } }
      : earlier?.restsOn;
  state.nodes[id] = { ...node, definedIn, restsOn };
  if (!earlier)
    return void (state.steps[id] = {
      ...vacant(state, id, id),
      item: own(state.steps, id)?.item,
      addedIn: definedIn,
    });

  const step = stepOf(state, id);
  const acts = actionOf(earlier.def) !== actionOf(def);
  const reshaped = shapeOf(earlier.def) !== shapeOf(def);
  if (reshaped) delete step.groups;
  const changed = acts || reshaped || (by !== 'planner' && groundOf(earlier) !== groundOf(node));
  // A group's steps rest on all that it does.
  if (changed && isOpener(id))
    nodeOf(state, id).restsOn = { ...restsOn, ran: { step: id, epoch: state.epoch } };
  const rechecks =
    canonical([earlier.def.accept ?? [], earlier.def.until ?? null]) !==
    canonical([def.accept ?? [], def.until ?? null]);
  const did = acts || reshaped ? digestOf(earlier.def) : undefined;
  for (const part of partsOf(state, step)) {
    for (const record of [part.work, part.interrupted]) if (record) record.action ??= did;
    // It was undone while the plan had no place for it.
    if (part.undone) reopen(state, part);
    if (changed && part.interrupted) part.interrupted.redefined = true;
    if (!acts && earlier.def.undo !== def.undo) rewriteUndo(state, part);
    if (!acts && part.interrupted && def.probe !== undefined)
      Object.assign(part.interrupted.call, { probe: def.probe, probeOutput: def.probeOutput });
    if (reshaped && (part.work ?? part.loop)) discard(state, part);
    else if (!part.work || part.items) continue;
    else if (acts && by === 'planner' && part.status !== 'completed') discard(state, part);
    else if (changed) part.work.redefined = true;
    else if (rechecks && part.status === 'completed') {
      reopen(state, part);
      part.work.checksOnly = true;
    }
  }
  const relists = canonical(earlier.def.forEach ?? null) !== canonical(def.forEach ?? null);
  if (step.status !== 'completed' || relists || (step.items && changed)) reopen(state, step);
  if (step.status === 'completed') return;
  step.stage = 'prepare';
  step.former = setAside(state, partsOf(state, step).slice(1));
  delete step.items;
}

/** Work of one shape says nothing of another: a list's of a single step's, or a command's of a group's. */
function shapeOf(def: Step): string {
  return `${def.forEach !== undefined} ${holdsSteps(def)}`;
}

/** What it did still stands, and is remembered and undone under another name. */
function discard(state: RunState, part: StepState): void {
  const { work, loop, outside } = part;
  reopen(state, part, true);
  part.try++;
  const alias = aliasOf(state, part);
  state.steps[alias] = { ...newStep(alias, part.node), aside: true, work, loop, outside };
  const undo = state.undos.findLast(({ id }) => id === work?.undo);
  if (undo) undo.step = alias;
}

/** A mended undo serves an effect that stands, on that effect's values. One that was removed stays in force. */
function rewriteUndo(state: RunState, part: StepState): void {
  const undo = state.undos.findLast(({ id }) => id === part.work?.undo);
  const call = undoAsOfNow(state, part);
  if (!undo || !call || undo.resumes !== undefined) return;
  call.scope.steps = call.scope.steps.map((read) => {
    const then = undo.call.scope.steps.find(({ id }) => nameOf(id) === nameOf(read.id));
    const unchanged =
      read.own ??
      (read.output !== null && (stepOf(state, read.id).changedIn ?? 0) <= (part.work?.doneIn ?? 0));
    return then ?? (unchanged ? read : { ...read, output: UNKNOWN_OUTPUT });
  });
  undo.call = call;
}

/** A new step that does the same as one that was dropped is that step under another name, and has its work. */
export function inherit(state: RunState, dropped: StepState[], added: StepState[]): void {
  const doing = ({ id }: StepState): string => {
    const { def } = nodeOf(state, id);
    return `${actionOf(def)} ${def.forEach !== undefined}`;
  };
  const remembers = (step: StepState): boolean =>
    partsOf(state, step).some((part) => part.work ?? part.interrupted ?? part.loop);
  const heirs = added.filter((step) => step.status === 'pending' && !remembers(step));
  for (const old of dropped.filter(remembers)) {
    const index = heirs.findIndex((step) => doing(step) === doing(old));
    const [heir] = index < 0 ? [] : heirs.splice(index, 1);
    if (!heir) continue;
    for (const part of partsOf(state, old)) if (part.undone) reopen(state, part);
    const former = setAside(state, partsOf(state, old).slice(1));
    if (old.status === 'completed' && old.work && !old.items) old.work.checksOnly = true;
    Object.assign(old, { status: 'pending', failures: 0, error: undefined, items: undefined, former });
    nodeOf(state, heir.id).restsOn = nodeOf(state, old.id).restsOn;
    move(state, [[old, heir.id]]);
    for (const id of [heir.id, ...(former ?? [])]) stepOf(state, id).node = heir.id;
    for (const undo of state.undos) {
      if (undo.node === old.id) undo.node = heir.id;
      if (undo.unhooked?.includes(old.id)) undo.unhooked.push(heir.id);
    }
  }
}
