import type { FlowEntry } from '../../core/api/listings.js';
import { suggest } from '../../core/plan/nearest.js';
import type { Validation } from '../../core/plan/schema.js';
import type { StepRules } from '../../core/plan/step-checks.js';
import { flowFiles, loadFlow } from '../../platform/documents/flow.js';

/** Flow files are read at each request, so an edit needs no restart. */
export async function listFlows(dir: string, rules: StepRules): Promise<FlowEntry[]> {
  const entries: FlowEntry[] = [];
  for (const [name, path] of await flowFiles(dir)) {
    const { checked, errors, warnings } = await loadFlow(path, rules);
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
  const files = await flowFiles(dir);
  const path = files.get(name);
  if (path !== undefined) return loadFlow(path, rules);
  const hint = files.size === 0 ? `; there are no flow files in ${dir}` : suggest(name, [...files.keys()]);
  const message = `there is no flow "${name}"${hint}`;
  return { errors: [{ code: 'unknown_flow', path: 'flow', message }], warnings: [] };
}
