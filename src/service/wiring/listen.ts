import type { Keyring } from '../../api/access/keyring.js';
import type { ConsoleOptions } from '../../api/routes/console.js';
import type { Api } from '../../api/server.js';
import { RequestError } from '../../core/api/request-error.js';
import { hasCode } from '../../platform/error-code.js';
import { fullDiskError } from '../home/disk.js';
import type { Engine } from './engine.js';
import type { Setup } from './setup.js';

/** Starts the API on the first of its ports that is free. */
export async function listen(
  { runs, schedules, store }: Engine,
  keyring: Keyring,
  console: ConsoleOptions,
  { config, env, home, settings, models, roster }: Setup,
): Promise<Api> {
  const { host, ports, allowedHosts, requestsPerSecond } = settings;
  const { handoff } = config;
  const gateway = {
    store,
    models,
    modelNames: config.gateway.models,
    handoff,
    idleMs: settings.gatewayIdleMs,
  };
  const registry = (await import('./registry.js')).registryOf(config);
  const { startApi } = await import('../../api/server.js');
  for (const port of ports) {
    try {
      return await startApi({
        runs,
        schedules,
        triggers: { ...registry, triggers: config.triggers, env, runs, store },
        models: roster,
        gateway,
        console,
        access: { keyring, allowedHosts, requestsPerSecond },
        standingOf: registry.standingOf,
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
