import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import OpenAI from 'openai';
import { makeKeyring } from '../../../src/api/access/keyring.js';
import { startApi } from '../../../src/api/server.js';
import { DEFAULT_HANDOFF } from '../../../src/models/handoff.js';
import { openModels } from '../../../src/models/index.js';
import { fileStore } from '../../../src/platform/store/file-store.js';
import { startModel } from '../../support/scripted-model.js';

export const HANDOFF = { ...DEFAULT_HANDOFF, planningPrompt: 'PLAN FIRST', note: 'CARRY ON' };
export const keyOf = (name) => `${name}-0123456789abcdef`;
const ROLES = { ann: 'runner', bob: 'runner', view: 'viewer' };

export const ASK = [{ role: 'user', content: 'Fix it.' }];
/** A call and its result. */
export const used = (name, args = {}, extra = {}) => [
  {
    role: 'assistant',
    content: null,
    tool_calls: [{ id: 'c', type: 'function', function: { name, arguments: JSON.stringify(args) } }],
    ...extra,
  },
  { role: 'tool', tool_call_id: 'c', content: 'ok' },
];
export const EDITED = [...ASK, ...used('Edit')];

/** The API with no Temporal behind it, on a store of its own or on that in `root`. */
export async function startGateway(
  config,
  { handoff, idleMs = 3_600_000, root, requestsPerSecond = 1000, modelNames, usdPerDay } = {},
) {
  const folder = root ?? mkdtempSync(join(tmpdir(), 'belay-gateway-'));
  const names = Object.keys(ROLES);
  const keyring = makeKeyring(
    keyOf('admin'),
    Object.fromEntries(
      names.map((name) => [name, { tokenEnv: name, role: ROLES[name], usdPerDay: usdPerDay?.[name] }]),
    ),
    Object.fromEntries(names.map((name) => [name, keyOf(name)])),
  );
  const store = fileStore(folder);
  const models = openModels({
    config,
    env: { BELAY_MODEL_BACKOFF: '5ms', KEY: 'upstream-key', STRICT_KEY: 'strict-key' },
  });
  const api = await startApi({
    gateway: { store, models, modelNames, handoff: { ...HANDOFF, ...handoff }, idleMs },
    access: { keyring, allowedHosts: [], requestsPerSecond },
    console: {},
    host: '127.0.0.1',
    port: 0,
  });
  return {
    ...clientsOf(api.url, keyOf('ann')),
    root: folder,
    store,
    as: (name) => clientsOf(api.url, keyOf(name)),
    async close() {
      await api.close();
      if (!root) rmSync(folder, { recursive: true, force: true });
    },
  };
}

export function clientsOf(url, apiKey) {
  const baseURL = `${url}/gateway/v1`;
  const openai = new OpenAI({ baseURL, apiKey, maxRetries: 0 });
  const send = (path, init = {}) =>
    fetch(baseURL + path, { ...init, headers: { authorization: `Bearer ${apiKey}`, ...init.headers } });
  const chat = (fields = {}, options = {}) =>
    openai.chat.completions.create({ model: 'belay/handoff', messages: ASK, ...fields }, options);
  return {
    baseURL,
    apiKey,
    openai,
    send,
    chat,
    post: (path, body, headers = {}) => send(path, { method: 'POST', body: JSON.stringify(body), headers }),
    spend: async (query = {}) => (await send(`/spend?${new URLSearchParams(query)}`)).json(),
    /** Sends a request, and gives its phase and model as the headers name them. */
    async route(messages, session, headers = {}) {
      const { response } = await chat(
        { messages },
        { headers: { 'x-session-id': session, ...headers } },
      ).withResponse();
      return `${response.headers.get('x-belay-phase')} ${response.headers.get('x-belay-model')}`;
    },
  };
}

/** Runs `use` on a gateway in front of a scripted model. `config` changes the model's config. */
export async function withGateway(script, { config = (given) => given, contextTokens, ...options }, use) {
  const model = await startModel(script, { contextTokens });
  const gateway = await startGateway(config(model.config), options);
  try {
    await use(gateway, model);
  } finally {
    await gateway.close();
    await model.close();
  }
}
