import type { StepView } from '../../core/view/schema.js';

const WIDEST = 8;
const MOST_NODES = 80;
const URGENCY = ['failed', 'waiting', 'running', 'pending', 'cancelled', 'completed', 'skipped'] as const;

/** A box of the graph: one step, a fan-out with its items, or many steps between the same neighbours. */
export interface Shape {
  id: string;
  /** The step that a click opens. */
  step: StepView;
  members: StepView[];
  isBundle: boolean;
  deps: string[];
}

export function byUrgency(steps: StepView[]): StepView[] {
  return steps.toSorted((a, b) => URGENCY.indexOf(a.status) - URGENCY.indexOf(b.status));
}

export function groupBy(steps: StepView[], keyOf: (step: StepView) => string): Map<string, StepView[]> {
  const groups = new Map<string, StepView[]>();
  for (const step of steps) {
    const key = keyOf(step);
    if (!groups.get(key)?.push(step)) groups.set(key, [step]);
  }
  return groups;
}

/** Steps of `finally` come after all that no other step follows. */
function withFinallyLast(level: StepView[]): StepView[] {
  const main = level.filter((step) => !step.finally);
  const last = new Set(level.filter((step) => step.finally).map(({ id }) => id));
  const needed = new Set(main.flatMap(({ deps }) => deps));
  const ends = main.map(({ id }) => id).filter((id) => !needed.has(id));
  return level.map((step) => {
    if (!step.finally) return step;
    const deps = step.deps.filter((id) => last.has(id));
    return { ...step, deps: deps.length > 0 ? deps : ends };
  });
}

/** The boxes of the plan's own steps, or of those right inside the group `within`. */
export function shapesOf(steps: StepView[], within = ''): Shape[] {
  const byParent = groupBy(steps, ({ parent }) => parent ?? '');
  const planned = withFinallyLast(byParent.get(within) ?? []);
  const followers = new Map(planned.map(({ id }): [string, string[]] => [id, []]));
  for (const { id, deps } of planned) for (const dep of deps) followers.get(dep)?.push(id);
  const siblings = groupBy(planned, ({ id, deps }) => JSON.stringify([deps.toSorted(), followers.get(id)]));
  const boxOf = new Map<string, string>();
  const shapes = [...siblings.values()].flatMap((group): Shape[] => {
    const [first] = group;
    if (first && group.length > WIDEST) {
      for (const { id } of group) boxOf.set(id, first.id);
      return [
        {
          id: first.id,
          step: byUrgency(group)[0] ?? first,
          members: group,
          isBundle: true,
          deps: first.deps,
        },
      ];
    }
    return group.map((step) => ({
      id: step.id,
      step,
      members: byParent.get(step.id) ?? [],
      isBundle: false,
      deps: step.deps,
    }));
  });
  return shapes.map((shape) => ({
    ...shape,
    deps: [...new Set(shape.deps.map((id) => boxOf.get(id) ?? id))],
  }));
}

export function holds({ id, members }: Shape, step: string | undefined): boolean {
  return id === step || members.some((member) => member.id === step);
}

/** At most `MOST_NODES` boxes: the nearest to a step, in the plan's order. */
export function around(shapes: Shape[], step: string | undefined): Shape[] {
  if (shapes.length <= MOST_NODES) return shapes;
  const neighbours = new Map(shapes.map(({ id, deps }) => [id, [...deps]]));
  for (const { id, deps } of shapes) for (const dep of deps) neighbours.get(dep)?.push(id);
  const near = new Set([(shapes.find((shape) => holds(shape, step)) ?? shapes[0])?.id ?? '']);
  for (const id of near)
    for (const next of neighbours.get(id) ?? []) if (near.size < MOST_NODES) near.add(next);
  return shapes.filter(({ id }) => near.has(id));
}
