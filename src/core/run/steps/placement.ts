// Turns a step as it is written into nodes of the graph. A group's steps become nodes like any other, so all
// that holds for steps holds for them: staleness, undo, approvals and keys.
import { own } from '../../json.js';
import type { Links } from '../../plan/checked.js';
import type { FlowStep, GroupStep, Step } from '../../plan/schema.js';
import { isOpener, openerOf, parentOf, shownAs } from '../../plan/step-id.js';
import { holdsSteps, innerSteps } from '../../plan/tree.js';
import type { StepOutline } from '../../view/schema.js';
import { nodeOf, type RunState, stepOf } from '../state.js';
import type { StepNode } from '../step-state.js';
import { waitsFor } from './graph.js';
import { isGroup, roundOf } from './nesting.js';
import { shownItem } from './results.js';

export interface Placed extends Pick<StepNode, 'def' | 'links'> {
  id: string;
}

type Env = Step['env'];

export const DEFAULT_ROUNDS = 10;
const NO_LINKS: Links = { needs: [], after: [], reads: [] };

/** The nodes of a list of steps, in order. `prefix` is empty, or the id of their group's opener. */
export function nodesOfSteps(
  state: RunState,
  prefix: string,
  steps: Step[],
  links: Links[],
  env: Env,
): Placed[] {
  return steps.flatMap((def, index) =>
    nodesOfStep(state, prefix + def.id, withEnv(def, env), resolved(links[index] ?? NO_LINKS, prefix)),
  );
}

/** A flow's `env` is part of each step that runs a command, so a reload that changes it changes them. */
export function withEnv<T extends Step>(def: T, env: Env): T {
  const runsCommands = def.type === 'bash' || holdsSteps(def) || (def.accept ?? def.undo) !== undefined;
  return env && runsCommands ? { ...def, env: { ...env, ...def.env } } : def;
}

/** A called flow has only its own. */
export function innerEnvOf(def: GroupStep | FlowStep): Env {
  return def.type === 'group' ? def.env : def.definition?.env;
}

function resolved({ needs, after, reads, outer, unneeded, listOnly, ...rest }: Links, prefix: string): Links {
  const at = (path: string, base = prefix): string =>
    path.startsWith('../') ? at(path.slice(3), base.replace(/[^/]*\/$/, '')) : base + path;
  const all = (paths: string[]): string[] => paths.map((path) => at(path));
  return {
    needs: all(needs),
    after: all(after),
    reads: all(reads),
    ...(outer && { outer: all(outer) }),
    ...(unneeded && { unneeded: all(unneeded) }),
    ...(listOnly && { listOnly: all(listOnly) }),
    ...rest,
  };
}

function nodesOfStep(state: RunState, id: string, def: Step, links: Links): Placed[] {
  if (!holdsSteps(def)) return [{ id, def, links }];
  const { inner, checksOwnOutput, ...before } = links;
  const opener = openerOf(id);
  const isList = def.forEach !== undefined;
  const inside = isList
    ? nodesOfItems(state, { id, def, links })
    : nodesOfSteps(state, opener, innerSteps(def), inner?.links ?? [], innerEnvOf(def));
  const children = inside
    .filter((node) => !isOpener(node.id) && parentOf(node.id) === id)
    .map((node) => node.id);
  for (const node of inside) {
    const isEntry = parentOf(shownAs(node.id)) === id && (isOpener(node.id) || !holdsSteps(node.def));
    if (isEntry) node.links = { ...node.links, needs: [opener, ...node.links.needs] };
  }
  // Its steps are later in its reads than those outside, so that their names win.
  const reads = isList ? [] : [...links.reads, ...(inner?.reads ?? []).map((name) => opener + name)];
  const closing = { needs: [opener], after: children, reads, unneeded: links.unneeded, checksOwnOutput };
  return [
    { id: opener, def: openingOf(def), links: before },
    ...inside,
    { id, def, links: { ...closing, inner: isList ? inner : inner?.finally && { ...inner, links: [] } } },
  ];
}

/** Only what decides whether the group runs, for which items and on which inputs. So mending a step in it leaves its loop where it is. */
function openingOf(def: GroupStep | FlowStep): Step {
  const { id, when, forEach, join } = def;
  if (def.type === 'group') return { id, type: 'group', when, forEach, join, steps: [] };
  const definition = { inputs: def.definition?.inputs, steps: [] };
  return { id, type: 'flow', when, forEach, join, inputs: def.inputs, definition };
}

/** Each item of a group with `forEach` is that group without it. There are none until its opener has listed them. */
function nodesOfItems(state: RunState, { id, def, links }: Placed): Placed[] {
  const { forEach, when, deps, join, required, maxParallel, failFast, ...each } = def;
  const { reads, unneeded, listOnly = [], checksOwnOutput, inner } = links;
  const shared = {
    ...NO_LINKS,
    reads: reads.filter((read) => !listOnly.includes(read)),
    unneeded,
    checksOwnOutput,
    inner,
  };
  const count = own(state.steps, id)?.groups?.count ?? 0;
  return Array.from({ length: count }, (_, index) =>
    nodesOfStep(state, `${id}[${index}]`, each, shared),
  ).flat();
}

/** The nodes of a group that is in the graph, as they are now that its list has changed. */
export function nodesAgain(state: RunState, id: string): Placed[] {
  const {
    def,
    links: { inner, checksOwnOutput },
  } = nodeOf(state, id);
  return nodesOfStep(state, id, def, { ...nodeOf(state, openerOf(id)).links, inner, checksOwnOutput });
}

/** As people see them: with no openers, and each group before its steps. */
export function outlinesOf(state: RunState, ids: string[]): StepOutline[] {
  const heads = ids.filter((id) => !isGroup(state, stepOf(state, id)));
  return heads.map((head): StepOutline => {
    const step = stepOf(state, shownAs(head));
    const {
      type,
      description,
      maxIterations = DEFAULT_ROUNDS,
      until,
      maxParallel,
    } = nodeOf(state, step.id).def;
    const node = nodeOf(state, head);
    const deps = [...waitsFor(node).filter((id) => !isOpener(id)), ...(node.links.outer ?? [])];
    return {
      id: step.id,
      type,
      description,
      deps,
      parent: parentOf(step.id),
      item: step.item && shownItem(step),
      ...(until !== undefined && { until, maxIterations }),
      round: roundOf(state, step),
      maxParallel,
      finally: state.cleanUp && true,
    };
  });
}
