import type { Standing } from '../../api/access/runner.js';
import { standingBudget } from '../../api/runs/budget.js';
import { loadRegistered } from '../../api/runs/flows.js';
import { checkAgainstFlow, problem, type Registry } from '../../api/triggers/check.js';
import { secretOf } from '../../api/triggers/signature.js';
import { fileSettingsOf } from '../../core/plan/isolation.js';
import type { Validation } from '../../core/plan/checked.js';
import type { Problem } from '../../core/plan/schema.js';
import { readDocument } from '../../platform/documents/document.js';
import type { Config } from '../config/config.js';
import { localPlanRules } from './plan-rules.js';

/** The registered flows, as far as they can be read with no tool server. Tool names are checked when a run starts. */
export function registryOf(config: Config): Registry {
  const flowOf = (name: string): Promise<Validation> =>
    loadRegistered(config.flows, name, { ...localPlanRules(), openTools: () => true });
  async function standingOf(flow: string | undefined): Promise<Standing> {
    if (flow === undefined)
      return { budget: standingBudget(config.budget), isolate: config.isolate, apply: config.apply };
    const plan = (await flowOf(flow)).checked?.plan;
    return { budget: standingBudget(config.budget, plan), ...(plan && fileSettingsOf(plan)) };
  }
  return { flowOf, standingOf };
}

/**
 * What is wrong with the triggers' flows and secrets, with lines of the config. `loadConfig` leaves this out,
 * since a worker and most commands need neither.
 */
export async function checkTriggers(
  config: Config,
  env: NodeJS.ProcessEnv,
): Promise<{ errors: Problem[]; secrets: Problem[] }> {
  const errors: Problem[] = [];
  const secrets: Problem[] = [];
  for (const [name, trigger] of Object.entries(config.triggers)) {
    errors.push(...(await checkAgainstFlow(name, trigger, registryOf(config))));
    const key = secretOf(trigger, env);
    if ('problem' in key) secrets.push(problem(name, ['secretEnv'], 'missing_secret', key.problem));
  }
  if (config.file === null || errors.length + secrets.length === 0) return { errors, secrets };
  const { locate } = await readDocument(config.file);
  return { errors: locate(errors), secrets: locate(secrets) };
}
