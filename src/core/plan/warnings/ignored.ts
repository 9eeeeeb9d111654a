// Settings that do nothing where they stand.
import { canonical } from '../../json.js';
import { fileSettingsOf, IDLE_APPLY } from '../isolation.js';
import type { Finding } from '../issues.js';
import type { Plan } from '../schema.js';
import type { Listed } from './lists.js';

const code = 'no_effect';

export function* checkIgnoredOfPlan(plan: Plan): Generator<Finding> {
  for (const field of ['snapshots', 'apply'] as const) {
    const message = `"${field}: ${plan[field]}" has no effect in a model's plan; to trust the plan, remove "origin"`;
    if (plan[field] !== fileSettingsOf(plan)[field]) yield { code, at: [field], message };
  }
  if (plan.apply !== undefined && !plan.isolate) yield { code, at: ['apply'], message: IDLE_APPLY };
}

export function* checkIgnoredOfStep({ step, at, list }: Listed): Generator<Finding> {
  // The `attempts` of a reading agent still choose its models.
  if (step.type === 'agent' && step.readonly) {
    for (const field of ['isolate', 'protect'] as const) {
      const message = `"${field}" has no effect: a readonly agent changes no file, and gets no copy`;
      if (step[field]) yield { code, at: [...at, field], message };
    }
  }
  if (step.type !== 'flow' || !step.definition) return;
  const callers = runSettingsOf(list.plan);
  for (const [name, value] of runSettingsOf(step.definition)) {
    if (value === undefined || value === callers.get(name)) continue;
    const message = `the called flow's "${name}: ${canonical(value)}" has no effect, since only the caller's holds for the run; say the same here, or remove it there`;
    yield { code, at: [...at, step.flow === undefined ? 'file' : 'flow'], message };
  }
}

/** What a flow says of the whole run, and may say otherwise than its caller without an error. */
function runSettingsOf(plan: Plan): Map<string, string | number | undefined> {
  const { budget = {}, maxParallel, apply, concurrency } = plan;
  return new Map<string, string | number | undefined>([
    ...Object.entries(budget).map(([name, value]) => [`budget.${name}`, value] as const),
    ['maxParallel', maxParallel],
    ['apply', apply ?? (plan.isolate ? 'ask' : undefined)],
    ['concurrency.limit', concurrency && (concurrency.limit ?? 1)],
    ['concurrency.policy', concurrency?.policy],
  ]);
}
