import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sendEvents, sendJson, withServer } from '../../models/wire.js';
import { eventually } from '../../support/eventually.js';
import { startRegistry } from '../../support/npm-registry.js';
import { linesOf, workflow } from '../../support/runs.js';
import { withSandbox } from '../../support/sandbox.js';
import { resetToFirstTask } from '../../system/durability/trial.js';
import { agent, call, calls, isSummary, openStage, resultsIn, sh, silence, write } from './stage.js';

const stage = openStage();
const { play, prepare } = stage;
const wordy = (index) => ({
  text: 'word '.repeat(2400),
  ...calls(call('calc', { expression: `${index}+1` })),
});

const outOfQuota = (seconds) => ({
  status: 429,
  error: {
    type: 'usage_limit_reached',
    message: 'The usage limit has been reached',
    resets_in_seconds: seconds,
  },
});

test('through a kill, a budget holds for twenty agents, a handoff stays made, and waits go on', async () => {
  let killed = false;
  const brief = prepare('brief', () => (killed ? 'At last.' : outOfQuota(3)));
  const long = prepare('long', [outOfQuota(7200)]);
  for (const { start } of [brief, long])
    await start({ steps: [agent('a')], budget: { onUnavailable: 'wait' } });
  const noticeOf = async (id) =>
    (await stage.client.get(id)).notices.find(({ message }) => message.startsWith('Waiting'));
  const notice = await eventually('the wait', () => noticeOf('long'));
  const crowd = prepare('crowd', async ({ last, signal }, index) => {
    if (last.includes('Do first.')) return 'Kept.';
    if (index > 8 && !killed) await once(signal, 'abort');
    return wordy(index);
  });
  const overflow = { status: 400, error: { code: 'context_length_exceeded', message: 'Too long.' } };
  const latch = prepare('latch', [write('edit.txt'), silence, overflow, 'A summary.', 'Done.']);
  const endless = Array.from({ length: 20 }, (_, n) => agent(`a${n}`, { readonly: true, deps: ['first'] }));
  const budget = { usd: 0.1, onExhausted: 'stop' };
  await crowd.start({ steps: [agent('first'), ...endless], maxParallel: 20, budget });
  await latch.start({ steps: [agent('a', { model: 'handoff' })] });
  await eventually('calls in flight', () => crowd.asked.length > 12 && latch.asked.length === 2);
  await stage.service.kill();
  killed = true;
  await stage.service.restart();

  const [run, latched] = await Promise.all([crowd.settled(), latch.settled()]);
  expect(run.stopReason).toBe('budget_exhausted');
  expect(run.steps[0]).toMatchObject({ status: 'completed', output: 'Kept.' });
  expect(run.usage.usd).toBeLessThanOrEqual(0.1);
  expect(run.usage.unconfirmedUsd).toBeGreaterThan(0);
  // The bill includes the other runs, which only makes this stricter.
  expect(stage.model.usd()).toBeLessThanOrEqual(run.usage.usd);
  expect(stage.model.usd()).toBeGreaterThan(0.04);

  expect(await brief.settled()).toMatchObject({ output: 'At last.', usage: { modelCalls: 1 } });
  expect([await noticeOf('long'), long.asked.length]).toEqual([notice, 1]);
  expect((Date.parse(notice.until) - long.asked[0].atMs) / 3_600_000).toBeCloseTo(2, 1);
  expect(await workflow(stage.service, 'metadata', 'long', '-o', 'json')).toMatch(
    /Waiting until .* for mock\/small/,
  );
  await stage.client.cancel('long');
  expect(await long.settled()).toMatchObject({ status: 'cancelled', notices: [] });

  expect(latched.output).toBe('Done.');
  expect(latch.models()).toEqual(['big', 'small', 'small', 'small', 'small']);
  expect(latch.asked.map(isSummary)).toEqual([false, false, false, true, false]);
  expect(JSON.stringify(latch.asked[4].body)).toContain('A summary.');
  expect(latch.asked[4].system).toBe(latch.asked[1].system);
});

describe('side by side', () => {
  const script = [calls(sh('echo x >> log')), 'Done.'];

  test.concurrent.each(['ask', 'stop'])('a raised budget goes on from the same call (%s)', async (mode) => {
    const scene = await play(mode, script, { budget: { modelCalls: 1, onExhausted: mode } });
    const before = scene.run;
    if (mode === 'ask') {
      expect(before).toMatchObject({ parked: true, gates: [{ kind: 'budget' }] });
      await stage.client.decide(mode, before.gates[0].id, { decision: 'approve', edit: { modelCalls: 2 } });
    } else {
      expect(before.stopReason).toBe('budget_exhausted');
      await stage.client.retry(mode, { budget: { modelCalls: 2 } });
    }
    const after = await scene.settled();
    expect(after).toMatchObject({ status: 'completed', usage: { modelCalls: 2 } });
    expect(after.usage.usd).toBeGreaterThan(before.usage.usd);
    expect([scene.asked.map(({ turn }) => turn), linesOf(scene, 'log')]).toEqual([[0, 1], ['x']]);
  });

  test.concurrent('the output cap is lowered to fit what is left', async () => {
    const steps = [agent('a', { model: 'capable', tools: [] })];
    const { run, asked } = await play('lowered', 'Done.', { steps, budget: { usd: 0.02 } });
    expect(run.status).toBe('completed');
    expect(asked[0].body.max_tokens * 15 + asked[0].inputTokens * 3).toBeLessThanOrEqual(20_000);
  });

  test.concurrent('a reset in Temporal repeats no model call and no effect', async () => {
    const scene = await play('reset', script);
    await resetToFirstTask(stage.service, 'reset');
    await workflow(stage.service, 'result', 'reset');
    expect(await scene.settled()).toMatchObject({ output: 'Done.', usage: scene.run.usage });
    expect([scene.asked.length, linesOf(scene, 'log')]).toEqual([2, ['x']]);
  });
});

const MARATHON_TURNS = process.env.FULL_LIFE ? 200 : 100;

test(`${MARATHON_TURNS} turns of 16 kB fit a window of 32,000 tokens, and none of it enters the history`, async () => {
  const reads = MARATHON_TURNS - 1;
  const files = Object.fromEntries(Array.from({ length: reads }, (_, n) => [n, `${n} `.padEnd(16_000, 'x')]));
  let turns = 0;
  const script = (request) => {
    if (isSummary(request)) return `${turns} files are read.`;
    return turns < reads ? calls(call('read_file', { path: `${turns++}` })) : 'Done.';
  };
  const { start, events, asked } = prepare('marathon', script, files);
  await start({ steps: [agent('a', { maxTurns: 200 })] });
  expect(await events('run.completed')).toMatchObject([{ output: 'Done.' }]);
  // Trimming old results makes most of the room, and only the stubs that it leaves need a summary.
  expect(asked.filter(isSummary).length).toBeGreaterThan(0);
  expect(asked.filter(isSummary).length).toBeLessThan(10);
  expect(stage.model.rejected).toEqual([]);
  const { items } = await stage.client.transcript('marathon', 'a');
  expect(items.filter(({ role }) => role === 'tool')).toHaveLength(reads);
  expect(await workflow(stage.service, 'show', 'marathon', '-o', 'json')).not.toMatch(/x{4000}|(eHh4){1000}/);
}, 400_000);

test("a background server outlives a kill, serves its step's check, and ends with the try however that ends", async () => {
  // It takes any free port, since without the sandbox that is one of the machine's.
  const server = `const fs = require('fs');
    const server = require('http').createServer((_, reply) => reply.end()).listen(0, '127.0.0.1', () => fs.writeFileSync('port', String(server.address().port)));
    process.on('SIGTERM', () => process.exit(fs.writeFileSync('ended', 'yes')));`;
  const start = calls(call('bash', { command: 'node server.cjs', background: true }));
  const ready = sh('until [ -s port ]; do sleep 0.1; done');
  const reach = 'exec 3<>/dev/tcp/127.0.0.1/$(cat port)';
  const scripts = {
    served: [start, calls(ready), silence, 'Done.'],
    spent: [start, calls(ready)],
    dropped: [start, calls(ready), silence, silence],
  };
  const [served, spent, dropped] = Object.entries(scripts).map(([id, script]) =>
    prepare(id, script, { 'server.cjs': server }),
  );
  await served.start({ steps: [agent('a', { accept: [reach], isolate: true })] });
  await spent.start({ steps: [agent('a', { maxTurns: 2 })] });
  await dropped.start({ steps: [agent('a')] });
  expect(await spent.settled()).toMatchObject({ status: 'failed' });
  await eventually('both to wait', () => served.asked.length === 3 && dropped.asked.length === 3);
  await stage.service.kill();
  await stage.service.restart();

  expect(await served.settled()).toMatchObject({ status: 'completed' });
  await stage.client.cancel('dropped');
  expect(await dropped.settled()).toMatchObject({ status: 'cancelled' });
  for (const scene of [served, spent, dropped]) {
    expect(scene.read('ended')).toBe('yes');
    expect((await scene.events('files.changed')).flatMap(({ paths }) => paths)).toContain('ended');
  }
});

async function reconfigure(config) {
  writeFileSync(join(stage.service.dir, 'belay.yaml'), JSON.stringify(config));
  await stage.service.restart();
}

const LONG_ID = 'toolu.'.repeat(10);

/** Thinks and calls a tool in Anthropic's protocol, and then has no credit left. */
function signThenRefuse(response, { messages }) {
  const error = { type: 'invalid_request_error', message: 'Your credit balance is too low.' };
  if (messages.length > 1) return sendJson(response, 400, { type: 'error', error });
  const block = (index, start, ...deltas) => [
    { type: 'content_block_start', index, content_block: start },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ];
  sendEvents(response, [
    { type: 'message_start', message: { id: 'm', model: 'claude', usage: { input_tokens: 900 } } },
    ...block(
      0,
      { type: 'thinking', thinking: '' },
      { type: 'thinking_delta', thinking: 'Let me add.' },
      { type: 'signature_delta', signature: 'SIGNATURE' },
    ),
    ...block(
      1,
      { type: 'tool_use', id: LONG_ID, name: 'bash', input: {} },
      { type: 'input_json_delta', partial_json: '{"command": "echo 3"}' },
    ),
    { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { output_tokens: 20 } },
    { type: 'message_stop' },
  ]);
}

test('a conversation with signed reasoning fails over to another provider', () =>
  withServer(signThenRefuse, async (baseUrl, seen) => {
    const { providers, catalog } = stage.model.config;
    await reconfigure({
      providers: { ...providers, signer: { adapter: 'anthropic', baseUrl } },
      models: { capable: ['signer/claude', 'mock/big'] },
      catalog,
    });
    const { run, asked } = await play('signed', 'Three.', { steps: [agent('a', { model: 'capable' })] });
    expect(run.output).toBe('Three.');
    expect(JSON.stringify(seen[1].body)).toContain('SIGNATURE');
    expect(JSON.stringify(asked[0].body)).not.toContain('SIGNATURE');
    const [{ id }] = asked[0].body.messages[2].tool_calls;
    expect(id).toMatch(/^[\w-]{1,40}$/);
    expect(resultsIn(asked[0])).toMatchObject([{ tool_call_id: id, content: expect.stringMatching(/^3/) }]);
  }));

test('a model without a price costs an unknown amount, and is refused under a limit in dollars', async () => {
  const { providers } = stage.model.config;
  await reconfigure({ providers, models: { efficient: ['mock/small'] } });
  const [free, limited] = await Promise.all([
    play('unpriced', 'Done.'),
    play('limited', 'Done.', { budget: { usd: 1 } }),
  ]);
  expect(free.run).toMatchObject({ status: 'completed', usage: { usd: null, modelCalls: 1 } });
  expect([limited.run.stopReason, limited.asked]).toEqual(['model_unavailable', []]);
  expect(limited.run.error.message).toContain('mock/small has no known price');
});

test('a call whose model has left the config by the restart goes to the one that is there now', async () => {
  const { providers } = stage.model.config;
  const scene = prepare('replaced', [silence, 'Done.']);
  await scene.start({ steps: [agent('a')] });
  await eventually('the call', () => scene.asked.length === 1);
  await reconfigure({ providers, models: { efficient: ['mock/big'] } });
  expect((await scene.settled()).output).toBe('Done.');
  expect(scene.models()).toEqual(['small', 'big']);
});

test('with no model, an agent step says how to configure one', async () => {
  await reconfigure({});
  const { run } = await play('none', []);
  expect(run.stopReason).toBe('model_unavailable');
  expect(run.error.message).toContain('ANTHROPIC_API_KEY');
});

withSandbox(test)('an install by host takes one gate, and its download goes on through a kill', async () => {
  const npmrc = 'audit=false\nupdate-notifier=false\n';
  const scene = prepare('install', [], { 'package.json': '{}', '.npmrc': npmrc });
  const registry = await startRegistry(join(stage.service.dir, 'registry'));
  const network = [registry.host];
  const npm = (words) => `npm ${words} --registry http://${registry.host}`;
  const steps = [
    { id: 'add', type: 'bash', command: npm('install rope'), network, accept: ['test -d node_modules/rope'] },
    { id: 'view', type: 'bash', command: npm('view rope version'), network, deps: ['add'] },
  ];
  try {
    await scene.start({ plan: { origin: 'model', steps } });
    const [gate] = (await scene.settled()).gates;
    expect(gate).toMatchObject({
      message: `${steps[0].command}\nIt connects to ${registry.host}.`,
      subject: { network, checks: steps[0].accept },
    });
    await stage.client.decide('install', gate.id, { decision: 'approve', remember: true });
    await eventually('the download', () => registry.downloads.length > 0);
    await stage.service.kill();
    registry.finish();
    await eventually('the package', () => existsSync(join(scene.dir, 'node_modules/rope/package.json')));
    await stage.service.restart();
    expect(await scene.settled()).toMatchObject({ output: '1.0.0', gates: [{ remember: true }] });
    expect(registry.downloads).toHaveLength(1);
  } finally {
    registry.close();
  }
});
