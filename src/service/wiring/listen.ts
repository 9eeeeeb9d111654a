import type { Keyring } from '../../api/access/keyring.js';
import type { Standing } from '../../api/access/runner.js';
import type { ConsoleOptions } from '../../api/routes/console.js';
import { standingBudget } from '../../api/runs/budget.js';
import { loadRegistered } from '../../api/runs/flows.js';
import type { Api } from '../../api/server.js';
import { RequestError } from '../../core/api/request-error.js';
import { fileSettingsOf } from '../../core/plan/isolation.js';
import { hasCode } from '../../platform/error-code.js';
import type { Config } from '../config/config.js';
import { fullDiskError } from '../home/disk.js';
import type { Engine } from './engine.js';
import { localPlanRules } from './plan-rules.js';
import type { Setup } from './setup.js';

/** Starts the API on the first of its ports that is free. */
export async function listen(
  { runs, schedules, store }: Engine,
  keyring: Keyring,
  console: ConsoleOptions,
  { config, home, settings, models, roster }: Setup,
): Promise<Api> {
  const { host, ports, allowedHosts, requestsPerSecond } = settings;
  const { handoff } = config;
  const gateway = { store, models, handoff, idleMs: settings.gatewayIdleMs };
  const { startApi } = await import('../../api/server.js');
  for (const port of ports) {
    try {
      return await startApi({
        runs,
        schedules,
        models: roster,
        gateway,
        console,
        access: { keyring, allowedHosts, requestsPerSecond },
        standingOf: (flow) => standingOf(config, flow),
        obstacle: () => fullDiskError(home),
        host,
        port,
      });
    } catch (error) {
      if (hasCode(error, 'EADDRNOTAVAIL', 'ENOTFOUND', 'EAI_AGAIN')) {
        throw new RequestError(
          'invalid',
          `BELAY_HOST is "${host}", which is not an address of this machine.`,
        );
      }
      if (!hasCode(error, 'EADDRINUSE', 'EACCES')) throw error;
    }
  }
  const advice = 'Set BELAY_PORT to another, or to 0 for any free one.';
  throw new RequestError('conflict', `Port ${ports[0]} on ${host} is taken or reserved. ${advice}`);
}

async function standingOf(config: Config, flow: string | undefined): Promise<Standing> {
  if (flow === undefined)
    return { budget: standingBudget(config.budget), isolate: config.isolate, apply: config.apply };
  // Tool names are checked when the run starts.
  const { checked } = await loadRegistered(config.flows, flow, {
    ...localPlanRules(),
    openTools: () => true,
  });
  const plan = checked?.plan;
  return { budget: standingBudget(config.budget, plan), ...(plan && fileSettingsOf(plan)) };
}
