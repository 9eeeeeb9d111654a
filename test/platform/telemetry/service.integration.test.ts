import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { approval, bash, settled, workflow } from '../../support/runs.js';
import { startModel } from '../../support/scripted-model.js';
import { BELAY, eventually, startService } from '../../support/service.js';

/** It is in every prompt, command, output, reply and query of these tests. */
const PRIVATE = 'c0nfidential';
const batches: string[] = [];
let collectorIsUp = true;
let collector, model, service;

const jsonLines = (output) =>
  output
    .split('\n')
    .filter((line) => line[0] === '{')
    .map((line) => JSON.parse(line));
const logs = () => jsonLines(service.output());
const get = (path, token = service.token) =>
  fetch(service.url + path, { headers: { authorization: `Bearer ${token}` } });
const scrape = async () => (await get('/metrics')).text();
const valueIn = (page, series) =>
  Number(
    page
      .split('\n')
      .find((line) => line.startsWith(`${series} `))
      ?.slice(series.length),
  );

const spansOf = (run) =>
  batches
    .flatMap((batch) => JSON.parse(batch).resourceSpans)
    .flatMap(({ scopeSpans }) => scopeSpans.flatMap(({ spans }) => spans))
    .map((span) => ({
      ...span,
      attributes: Object.fromEntries(span.attributes.map(({ key, value }) => [key, Object.values(value)[0]])),
    }))
    .filter(({ attributes }) => attributes['belay.run.id'] === run);
const spanNamed = (run, name) =>
  eventually(`the span ${name}`, () => spansOf(run).find((span) => span.name === name));

beforeAll(async () => {
  collector = createServer(async (request, response) => {
    const body = await text(request);
    if (!collectorIsUp) return void request.socket.destroy();
    if (request.url === '/v1/traces') batches.push(body);
    response.end('{}');
  }).listen(0, '127.0.0.1');
  await once(collector, 'listening');
  model = await startModel((_body, { index, turn }) => {
    if (index === 0) return { status: 503, error: PRIVATE };
    return turn === 0 ? { calls: [{ name: 'read_file', args: { path: 'note.txt' } }] } : PRIVATE;
  });
  service = await startService({
    files: { 'belay.yaml': JSON.stringify(model.config), 'note.txt': PRIVATE },
    env: {
      BELAY_LOG_FORMAT: 'json',
      BELAY_LOG_LEVEL: 'debug',
      BELAY_MODEL_BACKOFF: '20ms',
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
      OTEL_EXPORTER_OTLP_TIMEOUT: '5000',
      OTEL_BSP_SCHEDULE_DELAY: '50',
    },
  });
  const runs = await Promise.all([
    settled(service.client, 'talks', [{ id: 'a', type: 'agent', prompt: PRIVATE }]),
    settled(service.client, 'fails', [
      bash('b', `echo ${PRIVATE}; test -e mended || { touch mended; exit 1; }`),
    ]),
    settled(service.client, 'waits', [approval('c')]),
  ]);
  expect(runs.map(({ status }) => status)).toEqual(['completed', 'failed', 'waiting']);
});

afterAll(async () => {
  await service?.stop();
  await model.close();
  collector.close().closeAllConnections();
});

test("a run is one trace, whose spans follow the GenAI conventions and match the log's ids", async () => {
  const root = await spanNamed('talks', 'run');
  const spans = spansOf('talks');
  expect(root.parentSpanId).toBeUndefined();
  expect(new Set(spans.map(({ traceId }) => traceId))).toEqual(new Set([root.traceId]));
  const parentOf = (span) => spans.find(({ spanId }) => spanId === span.parentSpanId)?.name;

  const [refused, ...chats] = spans.filter(({ name }) => name.startsWith('chat '));
  expect(refused).toMatchObject({ status: { code: 2 }, attributes: { 'error.type': '503' } });
  expect(chats.map(parentOf)).toEqual(['model', 'model']);
  for (const { name, attributes } of chats) {
    expect(name).toBe(`chat ${attributes['gen_ai.request.model']}`);
    expect(attributes).toMatchObject({ 'gen_ai.operation.name': 'chat', 'gen_ai.provider.name': 'mock' });
  }
  expect(chats.reduce((sum, { attributes }) => sum + attributes['gen_ai.usage.input_tokens'], 0)).toBe(
    Object.values(model.bill).reduce((sum, { input }) => sum + input, 0),
  );

  const tool = await spanNamed('talks', 'execute_tool read_file');
  expect(parentOf(tool)).toBe('run');
  expect(tool.attributes).toMatchObject({ 'gen_ai.tool.name': 'read_file', 'belay.step.id': 'a' });
  expect(logs().filter(({ span_id }) => span_id === tool.spanId)).toMatchObject([
    { level: 'info', msg: 'call ended', run: 'talks', step: 'a', trace_id: root.traceId, outcome: 'done' },
  ]);
});

test("the metrics count runs, calls and the provider's bill, for a token's holder only", async () => {
  expect((await get('/metrics', 'wrong')).status).toBe(401);
  expect((await get(`/${PRIVATE}?${PRIVATE}`)).status).toBe(404);
  await eventually('the gauge', async () => valueIn(await scrape(), 'belay_runs_waiting') === 1);
  const page = await scrape();
  expect(page.split('\n')).toEqual(
    expect.arrayContaining([
      'belay_runs_started_total 3',
      'belay_runs_ended_total{stop_reason="completed"} 1',
      'belay_runs_ended_total{stop_reason="step_failed"} 1',
      'belay_call_duration_seconds_count{kind="tool",outcome="failed"} 1',
      'belay_call_duration_seconds_count{kind="model",outcome="replied"} 2',
      'belay_http_request_duration_seconds_count{method="GET",route="/metrics",status="401"} 1',
      'belay_http_request_duration_seconds_count{method="GET",route="unknown",status="404"} 1',
    ]),
  );
  for (const [name, { input, output, usd }] of Object.entries(model.bill)) {
    expect(valueIn(page, `belay_model_tokens_total{model="${name}",type="input"}`)).toBe(input);
    expect(valueIn(page, `belay_model_tokens_total{model="${name}",type="output"}`)).toBe(output);
    expect(valueIn(page, `belay_model_usd_total{model="${name}"}`)).toBeCloseTo(usd, 5);
  }
});

test('replies that are replayed from the journal are not spend', async () => {
  const spend = (page) => page.split('\n').filter((line) => /^belay_model_(usd|tokens)/.test(line));
  const before = spend(await scrape());
  await workflow(service, 'reset', 'talks', '--type', 'FirstWorkflowTask', '--reason', 'test');
  await spanNamed('talks', 'retry');
  const page = await scrape();
  expect(valueIn(page, 'belay_call_duration_seconds_count{kind="model",outcome="replied"}')).toBe(4);
  expect(spend(page)).toEqual(before);
});

test('a failure is a warning, and a retried run keeps its one root', async () => {
  const root = await spanNamed('fails', 'run');
  expect(root).toMatchObject({ status: { code: 2 }, attributes: { 'error.type': 'step_failed' } });
  expect(logs().filter(({ run, level }) => run === 'fails' && level === 'warn')).toMatchObject([
    { msg: 'call ended', step: 'b', tool: 'bash', error: 'command_failed' },
    { msg: 'run ended', stopReason: 'step_failed' },
  ]);
  await service.client.retry('fails', {});
  expect(await spanNamed('fails', 'retry')).toMatchObject({
    traceId: root.traceId,
    parentSpanId: root.spanId,
  });
  expect(spansOf('fails').filter(({ name }) => name === 'run')).toHaveLength(1);
});

test('a lone worker serves its own metrics and health, and flushes its spans when it stops', async () => {
  const own = { BELAY_QUEUE: 'far', BELAY_METRICS_PORT: '0', OTEL_BSP_SCHEDULE_DELAY: '600000' };
  const worker = spawn(process.execPath, [BELAY, 'worker'], {
    cwd: service.dir,
    env: { ...service.env, ...own },
  });
  const exited = once(worker, 'close');
  let output = '';
  worker.stderr.on('data', (chunk) => (output += chunk));
  try {
    const url = await eventually('the port', () => /Metrics are at (\S+)\/metrics/.exec(output)?.[1]);
    for (const path of ['/healthz', '/readyz']) expect((await fetch(url + path)).status).toBe(200);
    await settled(service.client, 'far', [bash('d', 'true')], { queue: 'far' });
    expect(await (await fetch(`${url}/metrics`)).text()).toContain(
      'belay_runs_ended_total{stop_reason="completed"} 1',
    );
    expect(spansOf('far')).toEqual([]);
  } finally {
    worker.kill('SIGTERM');
    await exited;
  }
  const { trace_id } = logs().find(({ run, msg }) => run === 'far' && msg === 'run started');
  expect(spansOf('far').find(({ name }) => name === 'run')).toMatchObject({ traceId: trace_id });
  expect(jsonLines(output)).toHaveLength(output.trim().split('\n').length);
});

test('a dead collector costs a warning, and no run', async () => {
  collectorIsUp = false;
  expect(await settled(service.client, 'unseen', [bash('e', 'true')])).toMatchObject({ status: 'completed' });
  const warning = await eventually('the warning', () => logs().find(({ msg }) => msg.includes('dropped')));
  expect(warning.level).toBe('warn');
  expect((await get('/readyz')).status).toBe(200);
});

test('no token, prompt, command or output is in a log, a metric or a span', async () => {
  const everything = [service.output(), await scrape(), ...batches].join('\n');
  expect(JSON.stringify(model.requests)).toContain(PRIVATE);
  for (const secret of [PRIVATE, service.token]) expect(everything).not.toContain(secret);
});
