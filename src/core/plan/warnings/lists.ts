// A flow as its lists of steps: its own, each group's and `finally`. Every rule looks at one list at a time.
import type { CheckedPlan, Links } from '../checked.js';
import type { Path } from '../path.js';
import type { GroupStep, Plan, Step } from '../schema.js';

export interface Listed {
  step: Step;
  links: Links;
  at: Path;
  list: StepList;
}

export interface StepList {
  entries: Listed[];
  /** The flow whose inputs it sees. */
  plan: Plan;
  /** What holds it, and which of its steps that reads. Nothing holds `finally`. */
  holder?: { def: Plan | GroupStep; at: Path; reads: string[] };
  /** The groups around it. */
  groups: GroupStep[];
  inFinally: boolean;
  /** The step that a name means here. */
  find: (id: string) => Listed | undefined;
}

export interface Field {
  name: string;
  value: unknown;
  at: Path;
  /** Undefined for a field of the list's holder. */
  step?: Step;
}

const NO_LINKS: Links = { needs: [], after: [], reads: [] };
/** These fields of a flow or a group see the steps inside it. */
const SEEN_FROM_INSIDE = ['output', 'accept', 'until'];

/** It leaves out called flows, which share no names with this one. */
export function listsOf({ plan, links, reads, finally: lastLinks = [] }: CheckedPlan): StepList[] {
  const lists: StepList[] = [];

  function add(steps: Step[], ties: Links[], base: Path, place: Omit<StepList, 'entries'>): StepList {
    const byId = new Map<string, Listed>();
    const list: StepList = { ...place, entries: [], find: (id) => byId.get(id) ?? place.find(id) };
    lists.push(list);
    for (const [index, step] of steps.entries()) {
      const entry = { step, links: ties[index] ?? NO_LINKS, at: [...base, index], list };
      list.entries.push(entry);
      byId.set(step.id, entry);
      if (step.type !== 'group') continue;
      const { inner = { links: [], reads: [] } } = entry.links;
      const holder = { def: step, at: entry.at, reads: inner.reads };
      add(step.steps, inner.links, [...entry.at, 'steps'], {
        ...list,
        holder,
        groups: [...list.groups, step],
      });
    }
    return list;
  }

  const top = { plan, groups: [], inFinally: false, find: () => undefined };
  const { find } = add(plan.steps, links, ['steps'], { ...top, holder: { def: plan, at: [], reads } });
  add(plan.finally ?? [], lastLinks, ['finally'], { ...top, inFinally: true, find });
  return lists;
}

/** The fields whose names are looked up in this list. */
export function* fieldsOf({ entries, holder, plan }: StepList): Generator<Field> {
  for (const { step, at } of entries) {
    for (const [name, value] of Object.entries(step)) {
      if (step.type !== 'group' || !SEEN_FROM_INSIDE.includes(name))
        yield { name, value, at: [...at, name], step };
    }
  }
  if (!holder) return;
  for (const [name, value] of Object.entries(holder.def)) {
    if (SEEN_FROM_INSIDE.includes(name) || (holder.def === plan && name === 'env'))
      yield { name, value, at: [...holder.at, name] };
  }
}

/** Whether the step, or a group around it, has the field: so whether it has an item, or a round. */
export function isUnder(field: 'forEach' | 'until', { groups }: StepList, step?: Step): boolean {
  return [step, ...groups].some((each) => each?.[field] !== undefined);
}

export function waitsOf({ needs, after }: Links): string[] {
  return [...needs, ...after];
}
