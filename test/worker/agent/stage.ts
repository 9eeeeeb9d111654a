import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { story } from '../../support/runs.js';
import { UNASKED } from '../../support/sandbox.js';
import { startModel } from '../../support/scripted-model.js';
import { startService } from '../../support/service.js';

export const call = (name, args) => ({ name, args });
export const sh = (command) => call('bash', { command });
export const calls = (...list) => ({ calls: list });
export const write = (path, content = 'x') => calls(call('write_file', { path, content }));
/** A file that exists must be read first. */
export const overwrite = (path, content) => calls(call('read_file', { path }), ...write(path, content).calls);
export const agent = (id, more = {}) => ({ id, type: 'agent', prompt: `Do ${id}.`, ...more });
export const resultsIn = ({ body }) => body.messages.filter(({ role }) => role === 'tool');
export const isSummary = ({ system }) => system.includes('no longer fits');
/** A reply that never comes. */
export const silence = ({ signal }) =>
  new Promise((resolve) => signal.addEventListener('abort', () => resolve({ status: 500 })));

/** One service and one scripted model for a whole test file. Each run has its own script and folder. */
export function openStage(settings = {}) {
  const scripts = new Map();
  const stage = { play, prepare };

  beforeAll(async () => {
    stage.model = await startModel(
      (body, info) => scripts.get(/<run ([\w-]+)>/.exec(JSON.stringify(body))[1])({ ...info, body }),
      { contextTokens: 32_000 },
    );
    const models = { capable: ['mock/big', 'mock/small'], efficient: ['mock/small'] };
    const config = { ...stage.model.config, models, ...UNASKED, ...settings };
    stage.service = await startService({
      files: { 'belay.yaml': JSON.stringify(config) },
      env: { BELAY_MODEL_BACKOFF: '20ms' },
    });
    stage.client = stage.service.client;
  });
  afterAll(async () => {
    await stage.service?.stop();
    await stage.model.close();
    expect(stage.model.rejected).toEqual([]);
  });

  /** `script` is a list of replies, or a function of the request and how many came before it. */
  function prepare(id, script, files = {}) {
    const dir = join(stage.service.dir, id);
    mkdirSync(dir);
    for (const [name, content] of Object.entries(files)) writeFileSync(join(dir, name), content);
    const asked = [];
    scripts.set(id, (request) => {
      const index = asked.push({ ...request, atMs: Date.now() }) - 1;
      const reply = Array.isArray(script) ? script[index] : script;
      return typeof reply === 'function' ? reply(request, index) : reply;
    });
    const settled = () => stage.client.get(id, { wait: '110s' });
    return {
      dir,
      asked,
      settled,
      models: () => asked.map(({ model }) => model),
      read: (name) => readFileSync(join(dir, name), 'utf8'),
      events: async (type) => (await story(stage.client, id)).filter((event) => event.type === type),
      start: ({ steps, maxParallel, ...request }) =>
        stage.client.start({
          id,
          workspace: dir,
          context: `<run ${id}>`,
          ...(steps && { plan: { steps, maxParallel } }),
          ...request,
        }),
    };
  }

  /** Runs until the run is parked or has ended. */
  async function play(id, script, { files, ...request } = {}) {
    const scene = prepare(id, script, files);
    await scene.start(request.goal ? request : { steps: [agent('a')], ...request });
    return { ...scene, run: await scene.settled() };
  }

  return stage;
}
