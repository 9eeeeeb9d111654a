import type { HandoffSettings, Models } from '../../models/contract.js';
import { DailyCaps } from '../../models/gateway/daily-cap.js';
import { GatewayError } from '../../models/gateway/errors.js';
import { Latches } from '../../models/gateway/latches.js';
import { type Choice, MODEL_NAMES } from '../../models/gateway/model-names.js';
import { spendQuerySchema, spendReport, spendReportSchema } from '../../models/gateway/spend-report.js';
import { Spend } from '../../models/gateway/spend.js';
import { countTokens, WIRES } from '../../models/gateway/wires.js';
import { observeModels } from '../../models/telemetry.js';
import type { Store } from '../../platform/store/store.js';
import { log } from '../../platform/telemetry/log.js';
import { repeat } from '../../platform/waiting.js';
import type { Keyring } from '../access/keyring.js';
import { hasRole, requireRole } from '../access/roles.js';
import type { App } from '../app.js';
import { answer, type Gateway } from './answer.js';
import { BODY_BYTES, sendError, speaksMessages } from './errors.js';

const COUNT_TOKENS = '/v1/messages/count_tokens';
const LONGEST_SWEEP_GAP_MS = 3_600_000;

export interface GatewayOptions {
  store: Store;
  models: Models;
  /** The config's `gateway.models`. Default: none. */
  modelNames?: Record<string, Choice>;
  handoff: HandoffSettings;
  /** How long a latch outlasts its conversation's last request. */
  idleMs: number;
}

/** Serves `/gateway`, where every error has the shape of the client's API. */
export async function gatewayRoutes(
  app: App,
  { store, models, modelNames = {}, handoff, idleMs }: GatewayOptions,
  keyring: Keyring,
): Promise<void> {
  const spend = new Spend(store);
  const gateway = {
    models: observeModels(models),
    modelNames,
    handoff,
    latches: new Latches(store, idleMs),
    spend,
    caps: new DailyCaps(store, spend, models),
  };
  const plugin = (scope: App, _options: unknown, done: () => void): void => {
    scope.setErrorHandler(sendError);
    scope.setNotFoundHandler(({ method, url }) => {
      const posts = [...Object.keys(WIRES), COUNT_TOKENS].map((path) => `POST /gateway${path}`).join(', ');
      const routes = `${posts}, GET /gateway/v1/models and GET /gateway/v1/spend`;
      throw new GatewayError(404, `There is no route ${method} ${url}. The gateway has ${routes}.`);
    });
    modelRoutes(scope, gateway);
    spendRoute(scope, gateway, keyring);
    sweepWhileListening(scope, gateway, Math.min(idleMs, LONGEST_SWEEP_GAP_MS));
    done();
  };
  await app.register(plugin, { prefix: '/gateway' });
}

/** OpenAI and Anthropic document these, so Belay's OpenAPI document leaves them out. */
function modelRoutes(app: App, gateway: Gateway): void {
  const options = { bodyLimit: BODY_BYTES, schema: { hide: true } };
  const open = new Set<Promise<void>>();
  for (const [path, wire] of Object.entries(WIRES)) {
    app.post(path, options, async (request, reply) => {
      const answered = answer(gateway, wire.read(request.body), request, reply);
      open.add(answered);
      await answered.finally(() => open.delete(answered));
      return reply;
    });
  }
  // Requests that a stop cuts off still have their handoffs to give back.
  app.addHook('onClose', async () => void (await Promise.allSettled(open)));
  app.post(COUNT_TOKENS, options, ({ body }) => countTokens(body));

  const started = new Date();
  const ids = Object.keys(MODEL_NAMES);
  const created = Math.floor(started.getTime() / 1000);
  const openai = {
    object: 'list',
    data: ids.map((id) => ({ id, object: 'model', created, owned_by: 'belay' })),
  };
  const anthropic = {
    data: ids.map((id) => ({ type: 'model', id, display_name: id, created_at: started.toISOString() })),
    has_more: false,
    first_id: ids[0],
    last_id: ids.at(-1),
  };
  app.get('/v1/models', { schema: { hide: true } }, (request) =>
    speaksMessages(request) ? anthropic : openai,
  );
}

function spendRoute(app: App, { spend, caps }: Gateway, keyring: Keyring): void {
  const schema = {
    operationId: 'gatewaySpend',
    summary: "The gateway's spend, by conversation and by model",
    querystring: spendQuerySchema,
    response: { 200: spendReportSchema },
  };
  app.get('/v1/spend', { schema }, async ({ caller, query }) => {
    const token = query.token ?? (hasRole(caller, 'admin') ? undefined : caller.name);
    if (token !== caller.name) requireRole(caller, 'admin', "Reading another token's spend");
    const allowances = keyring
      .callers()
      .filter(({ name }) => token === undefined || name === token)
      .flatMap(({ name, usdPerDay }) => (usdPerDay === undefined ? [] : caps.allowance({ name, usdPerDay })));
    const [accounts, ...left] = await Promise.all([
      spend.accounts({ token, session: query.session }),
      ...allowances,
    ]);
    return spendReport(accounts, left, query);
  });
}

function sweepWhileListening(app: App, { latches, caps }: Gateway, gapMs: number): void {
  const closing = new AbortController();
  const { signal } = closing;
  const sweep = (): Promise<void> =>
    latches
      .sweep(signal)
      .then(() => caps.sweep(signal))
      .catch((err: unknown) => log.error({ err }, "the gateway's expired records were not removed"));
  let sweeping: Promise<void> | undefined;
  app.addHook('onListen', (done) => {
    sweeping = repeat(sweep, { everyMs: gapMs, signal, ref: false });
    done();
  });
  app.addHook('onClose', async () => {
    closing.abort();
    await sweeping;
  });
}
