import type { Validation } from '../core/plan/checked.js';

/** Reads and checks a flow on this machine, with no service. */
export async function checkFlowFile(
  file: string,
  { cwd, env, configFile }: { cwd: string; env: NodeJS.ProcessEnv; configFile?: string },
  checker: 'here' | 'service',
): Promise<Validation> {
  const [{ loadFlow }, { configuredPlanRules, localPlanRules }] = await Promise.all([
    import('../platform/documents/flow.js'),
    import('../service/wiring/plan-rules.js'),
  ]);
  // A service elsewhere has tools of its own, and checks their names itself.
  if (checker === 'service' && env.BELAY_URL)
    return loadFlow(file, { ...localPlanRules(), openTools: () => true });
  const { loadConfig } = await import('../service/config/config.js');
  const config = await loadConfig({ cwd, env, file: configFile });
  const rules = { ...(await configuredPlanRules(config)), flows: config.flows };
  // Its tokens and permissions are its own too.
  return loadFlow(file, env.BELAY_URL ? { ...rules, tokens: undefined, whyDenied: undefined } : rules);
}
