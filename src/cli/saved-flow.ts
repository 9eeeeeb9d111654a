import { isMap, isSeq } from 'yaml';
import { z } from 'zod';
import type { BelayClient } from '../client/client.js';
import type { Json } from '../core/json.js';
import { linkSteps } from '../core/plan/links.js';
import { type Plan, planSchema, type Step, stepSchema } from '../core/plan/schema.js';
import type { PlanRevision } from '../core/view/records.js';
import type { RunView } from '../core/view/schema.js';
import { yamlDocument } from '../core/yaml-text.js';

/** A planner that answers at once leaves a revision with no steps. */
const revisedPlanSchema = planSchema.extend({ steps: z.array(stepSchema) });

/** A run's latest plan as a flow, or the answer that it gave instead. Undefined while it has neither. */
export async function flowOf(
  client: BelayClient,
  run: RunView,
): Promise<{ plan: Plan } | { answer: Json } | undefined> {
  const { items } = await client.revisions(run.id);
  let plan = standalone(items);
  if (!plan && run.status === 'completed') {
    const output = run.truncated ? await client.output(run.id) : run.output;
    plan = planSchema.safeParse(output).data;
    if (!plan) return { answer: output };
  }
  plan ??= planSchema.safeParse(run.gates.findLast(({ kind }) => kind === 'plan')?.subject.plan).data;
  if (!plan) return undefined;
  return { plan: asAsked(plan, run) };
}

/** A flow has no request, so the plan takes in the request's checks, and its agents' prompts the goal. */
export function asAsked(plan: Plan, { goal, accept = [] }: Pick<RunView, 'goal' | 'accept'>): Plan {
  const checks = [...new Set([...(plan.accept ?? []), ...accept])];
  const checked = checks.length > 0 ? { ...plan, accept: checks } : plan;
  if (goal === null) return checked;
  const told = goal.replaceAll('{{', '\\{{');
  const withGoal = (step: Step): Step => {
    if (step.type === 'group') return { ...step, steps: step.steps.map(withGoal) };
    if (step.type !== 'agent' || step.prompt.includes(told)) return step;
    return { ...step, prompt: `${step.prompt.trimEnd()}\n\nThis step serves the goal: ${told}` };
  };
  const steps = plan.steps.map(withGoal);
  const { name, description = goal, origin = 'model', ...rest } = checked;
  return {
    name,
    description: description.includes(goal) ? description : `${goal}\n\n${description}`,
    origin,
    ...rest,
    steps,
  };
}

/**
 * The last revision, made to run from the start. A frozen step may name one that was dropped or written anew:
 * a mere dependency on it is removed, and a dropped step that is read comes back, free to fail.
 */
export function standalone(revisions: Pick<PlanRevision, 'kept' | 'plan'>[]): Plan | undefined {
  const written = new Map<string, Step>();
  let latest: Plan | undefined;
  for (const { kept, plan: definition } of revisions) {
    const plan = revisedPlanSchema.parse(definition);
    const steps = plan.steps.map((step) => {
      if (!kept.includes(step.id)) return step;
      const frozen = written.get(step.id) ?? step;
      return withDeps(frozen, (id) => kept.includes(id));
    });
    for (const step of steps) written.set(step.id, step);
    latest = { ...latest, output: undefined, accept: undefined, finally: undefined, ...plan, steps };
  }
  if (!latest || latest.steps.length === 0) return undefined;

  const ids = new Set(latest.steps.map(({ id }) => id));
  const restored: Step[] = [];
  // A set's iterator also visits what is added meanwhile.
  for (const id of ids) {
    const step = written.get(id);
    if (!step) continue;
    for (const read of linkSteps({ steps: [step] }, new Set(written.keys())).links[0]?.reads ?? [])
      ids.add(read);
    if (!latest.steps.includes(step)) restored.unshift({ ...step, required: false });
  }
  const steps = [...restored, ...latest.steps].map((step) => withDeps(step, (id) => ids.has(id)));
  return { ...latest, steps };
}

function withDeps(step: Step, keep: (id: string) => boolean): Step {
  const deps = step.deps?.filter(keep);
  return { ...step, deps: deps?.length ? deps : undefined };
}

/** YAML as a person would lay it out: what a step is comes first, and a blank line parts the steps. */
export function flowText(plan: Plan): string {
  const laidOut = (step: Step): object => {
    const { id, type, description, ...rest } = step;
    return {
      id,
      type,
      description,
      ...rest,
      ...(step.type === 'group' && { steps: step.steps.map(laidOut) }),
    };
  };
  const { steps, finally: last, output, accept, ...head } = plan;
  const document = yamlDocument({
    ...head,
    steps: steps.map(laidOut),
    finally: last?.map(laidOut),
    output,
    accept,
  });
  const listed = document.get('steps');
  for (const [index, step] of isSeq(listed) ? listed.items.entries() : []) {
    if (!isMap(step)) continue;
    step.spaceBefore = index > 0;
    const deps = step.get('deps');
    if (isSeq(deps)) deps.flow = true;
  }
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}
