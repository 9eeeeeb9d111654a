import type { FlowEntry } from '../../core/api/listings.js';
import type { Validation } from '../../core/plan/checked.js';
import type { StepRules } from '../../core/plan/step-checks.js';
import { findFlow, flowFiles } from '../../platform/documents/flow.js';
import { checkPlan } from '../../tools/check-plan.js';

/** Flow files are read at each request, so an edit needs no restart. */
export async function listFlows(dir: string, rules: StepRules): Promise<FlowEntry[]> {
  const entries: FlowEntry[] = [];
  for (const [name, path] of await flowFiles(dir)) {
    const { checked, errors, warnings } = await checkPlan({ path }, { ...rules, flows: dir });
    entries.push({
      name,
      file: path,
      description: checked?.plan.description,
      inputs: checked?.plan.inputs ?? {},
      errors,
      warnings,
    });
  }
  return entries;
}

export async function loadRegistered(dir: string, name: string, rules: StepRules): Promise<Validation> {
  const found = await findFlow(dir, name);
  if (typeof found !== 'string') return checkPlan(found, { ...rules, flows: dir });
  return { errors: [{ code: 'unknown_flow', path: 'flow', message: found }], warnings: [] };
}
