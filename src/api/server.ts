import { fastifySSE } from '@fastify/sse';
import { fastify } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { RequestError } from '../core/api/request-error.js';
import { LIMITS } from '../core/limits.js';
import { Spend } from '../models/gateway/spend.js';
import type { ModelRoster } from '../models/listing.js';
import { fastifyLogger, metricsRoute, observeRequests } from '../platform/telemetry/requests.js';
import { type Access, guardRoutes } from './access/auth.js';
import type { StandingOf } from './access/runner.js';
import type { App } from './app.js';
import { acceptJson, answerJson } from './body.js';
import { type GatewayOptions, gatewayRoutes } from './gateway/routes.js';
import { liveRoute, ServedRequest } from './live/route.js';
import { TopicWatcher } from './live/topics.js';
import { describeRoutes } from './openapi.js';
import { classify, HttpProblem, sendProblem, sendUnreadable } from './problems.js';
import { type ConsoleOptions, consoleRoutes } from './routes/console.js';
import { fileRoutes } from './routes/files.js';
import { gateRoutes } from './routes/gates.js';
import { modelRoutes } from './routes/models.js';
import { plannerRoutes } from './routes/planner.js';
import { planRoutes } from './routes/plans.js';
import { runRoutes } from './routes/runs.js';
import { scheduleRoutes } from './routes/schedules.js';
import { problems } from './routes/schemas.js';
import { streamRoutes } from './routes/streams.js';
import { triggerRoutes } from './routes/triggers.js';
import { usageRoute } from './routes/usage.js';
import type { Runs } from './runs/contract.js';
import type { Schedules } from './schedules/schedules.js';
import type { TriggersDeps } from './triggers/triggers.js';
import { validator } from './validation.js';

const METHODS = ['GET', 'POST', 'PATCH', 'DELETE'] as const;

interface ApiOptions {
  runs: Runs;
  schedules: Schedules;
  triggers: TriggersDeps;
  models: ModelRoster;
  gateway: GatewayOptions;
  access: Access;
  console: ConsoleOptions;
  standingOf: StandingOf;
  /** A fault of this machine, such as a full disk, that is the true cause of whatever fails meanwhile. */
  obstacle?: () => RequestError | undefined;
  host: string;
  /** 0 picks a free one. */
  port: number;
  /** The time between keep-alive comments in an event stream. Default 15,000. */
  keepAliveMs?: number;
}

export interface Api {
  url: string;
  /** When the last request ended, in epoch milliseconds; now, while one is open. */
  lastRequestAt(): number;
  /** Drops open connections too. Their clients resume elsewhere. */
  close(): Promise<void>;
}

export async function startApi(options: ApiOptions): Promise<Api> {
  const { runs, models, access, standingOf, host, port, keepAliveMs = 15_000 } = options;
  const app = fastify({
    bodyLimit: LIMITS.requestBytes,
    forceCloseConnections: true,
    http: { IncomingMessage: ServedRequest },
    return503OnClosing: false,
    loggerInstance: fastifyLogger(),
    // The schemas judge the length of an id; the router would only answer 404.
    routerOptions: { maxParamLength: 65_536 },
    frameworkErrors: sendProblem,
    clientErrorHandler: sendUnreadable,
  }).withTypeProvider<ZodTypeProvider>();

  app.setValidatorCompiler<z.ZodType>(({ schema }) => validator(schema));
  answerJson(app);
  app.setErrorHandler((error, request, reply) => {
    const obstacle = classify(error).status >= 500 ? options.obstacle?.() : undefined;
    sendProblem(obstacle ?? error, request, reply);
  });
  refuseOtherRoutes(app);
  const lastRequestAt = watchRequests(app);
  observeRequests(app);
  const rate = guardRoutes(app, access, host);
  acceptJson(app);
  await app.register(fastifySSE, { heartbeatInterval: keepAliveMs });
  await describeRoutes(app);
  runRoutes(app, runs, standingOf);
  for (const routes of [healthRoutes, streamRoutes, fileRoutes, gateRoutes, planRoutes, plannerRoutes])
    routes(app, runs);
  modelRoutes(app, models);
  usageRoute(app, runs, new Spend(options.gateway.store));
  await consoleRoutes(app, options.console);
  await liveRoute(app, new TopicWatcher(runs, options.schedules), rate);
  metricsRoute(app);
  scheduleRoutes(app, options.schedules, standingOf);
  await triggerRoutes(app, options.triggers);
  await gatewayRoutes(app, options.gateway, access.keyring);

  const listening = new URL(await app.listen({ host, port }));
  return {
    url: `http://${reachableHost(host)}:${listening.port || 80}`,
    lastRequestAt,
    close: () => app.close(),
  };
}

function watchRequests(app: App): () => number {
  let open = 0;
  let lastAt = Date.now();
  app.addHook('onRequest', (_request, reply, done) => {
    open++;
    reply.raw.once('close', () => {
      open--;
      lastAt = Date.now();
    });
    // Outputs and logs are other people's text: no browser may take them for a page.
    reply.raw.setHeader('x-content-type-options', 'nosniff').setHeader('cache-control', 'no-store');
    done();
  });
  return () => (open > 0 ? Date.now() : lastAt);
}

function healthRoutes(app: App, runs: Runs): void {
  const ok = { status: 'ok' } as const;
  const schema = { security: [], response: { 200: z.object({ status: z.literal('ok') }), ...problems } };
  app.get('/healthz', { schema: { ...schema, operationId: 'health', summary: 'The API is up' } }, () => ok);
  app.get(
    '/readyz',
    { schema: { ...schema, operationId: 'ready', summary: 'Temporal answers, and the disk has room' } },
    async () => {
      if (!(await runs.ready())) throw new RequestError('unavailable', 'Temporal does not answer.');
      return ok;
    },
  );
}

function reachableHost(host: string): string {
  if (host === '0.0.0.0') return '127.0.0.1';
  if (host === '::') return '[::1]';
  return host.includes(':') ? `[${host}]` : host;
}

/** Answers a request that no route takes: 405 if only its method is wrong, else 404. */
function refuseOtherRoutes(app: App): void {
  app.setNotFoundHandler(({ method, url }, reply) => {
    const allowed = METHODS.filter((other) => other !== method && app.findRoute({ method: other, url }));
    if (allowed.length === 0) {
      const advice = 'Write a "/" in an id as %2F. /openapi.json lists the routes.';
      throw new HttpProblem(404, `There is no route ${method} ${url}. ${advice}`);
    }
    reply.header('allow', allowed.join(', '));
    throw new HttpProblem(405, `${url} takes ${allowed.join(' or ')}, not ${method}.`);
  });
}
