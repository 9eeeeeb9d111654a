import type { StepView } from '../../core/view/schema.js';
import { groupBy } from './shapes.js';

/** The step that ended last, the dependency that it waited for longest, and so on back; and the same inside each. */
export function criticalPath(steps: StepView[]): Set<string> {
  const started = steps.filter(({ startedAt }) => startedAt !== null);
  const byId = new Map(started.map((step) => [step.id, step]));
  const byParent = groupBy(started, ({ parent }) => parent ?? '');
  const path = new Set<string>();
  const walk = (parent: string): void => {
    let step = latest(byParent.get(parent) ?? []);
    while (step && !path.has(step.id)) {
      path.add(step.id);
      walk(step.id);
      // An item has the dependencies of its list.
      const before = step.id.endsWith(']') ? [] : step.deps.flatMap((id) => byId.get(id) ?? []);
      const main = step.finally ? (byParent.get(parent) ?? []).filter((each) => !each.finally) : [];
      step = latest([...before.filter((each) => (each.parent ?? '') === parent), ...main]);
    }
  };
  walk('');
  return path;
}

/** Of steps that end together, one that another waited for is not the last. */
function latest(steps: StepView[]): StepView | undefined {
  const end = ({ endedAt }: StepView): number => (endedAt === null ? Infinity : Date.parse(endedAt));
  const last = steps.reduce((most, step) => Math.max(most, end(step)), 0);
  const tied = steps.filter((step) => end(step) === last);
  const awaited = new Set(tied.flatMap(({ deps }) => deps));
  return tied.find(({ id }) => !awaited.has(id));
}
