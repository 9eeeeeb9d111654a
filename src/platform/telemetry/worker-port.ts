import { fastify } from 'fastify';
import { RequestError } from '../../core/api/request-error.js';
import { errorMessage } from '../../core/text.js';
import { messages } from './log.js';
import { metricsRoute } from './requests.js';

export function readMetricsPort({ BELAY_METRICS_PORT: port }: NodeJS.ProcessEnv): number | undefined {
  if (!port) return undefined;
  if (/^\d+$/.test(port) && Number(port) <= 65_535) return Number(port);
  const advice = 'Give a number up to 65535, or 0 for any free port.';
  throw new RequestError('invalid', `BELAY_METRICS_PORT is "${port}". ${advice}`);
}

/** Serves a lone worker's metrics and health, with no token. The function that it returns closes the port. */
export async function openWorkerPort(
  address: { host: string; port: number },
  ready: () => Promise<boolean>,
): Promise<() => Promise<void>> {
  const app = fastify({ forceCloseConnections: true });
  metricsRoute(app);
  app.get('/healthz', () => ({ status: 'ok' }));
  app.get('/readyz', async (_request, reply) =>
    (await ready()) ? { status: 'ok' } : reply.code(503).send({ status: 'unavailable' }),
  );
  const url = await app.listen(address).catch((error: unknown) => {
    const cause = errorMessage(error);
    const advice = 'Check BELAY_METRICS_PORT and BELAY_HOST.';
    throw new RequestError('conflict', `The worker cannot serve its metrics (${cause}). ${advice}`);
  });
  messages.info(`Metrics are at ${url}/metrics`);
  return () => app.close();
}
