// Conversations as a worker holds them, with a real store and the strict mocks, but without Temporal.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DEFAULT_HANDOFF } from '../../../src/models/handoff.js';
import { Journal } from '../../../src/platform/journal/journal.js';
import { fileStore } from '../../../src/platform/store/file-store.js';
import { putOutput } from '../../../src/platform/store/outputs.js';
import { digest } from '../../../src/platform/store/store.js';
import { openToolbox } from '../../../src/tools/toolbox.js';
import { prepareTurn, takeTurn } from '../../../src/worker/agent/turn.js';
import { strictModels } from '../../models/wire.js';
import { claudeSignature } from '../../support/strict/anthropic.js';
import { continues, PROVIDERS } from '../../support/strict/server.js';

const CLAUDE = 'anthropic/claude-opus-5-5';
const root = mkdtempSync(join(tmpdir(), 'belay-test-'));
const store = fileStore(root);
const bucket = store.run('run');
const toolbox = openToolbox({ dir: root, mcp: {}, tools: [] }, { env: {}, ownSecrets: new Set() });
afterAll(() => rmSync(root, { recursive: true, force: true }));

let said;
let position = 0;
const strict = strictModels(() => said);
const reading = (path) => ({
  reasoning: 'Let me think. '.repeat(30),
  calls: [{ name: 'read_file', args: { path } }],
});

/** Each call of the result takes a turn, in which the model gives `reply` and a tool gives `output`. */
function converse(model, { head = null, step = {}, catalog } = {}) {
  const deps = {
    store,
    journal: new Journal(store, 'here'),
    models: strict.open(model, catalog),
    handoff: { ...DEFAULT_HANDOFF, note: 'YOUR TURN' },
    toolsOf: () => toolbox.list(),
  };
  const task = {
    for: 'agent',
    step: { id: 'a', type: 'agent', prompt: `Mend the test (${++position}).`, ...step },
    scope: { inputs: { output: {} }, steps: [] },
    deps: [],
    outline: [],
  };
  let pending = head ? [] : [{ of: 'task', task }];
  return async (reply, { output = 'ok', ...fields } = {}) => {
    said = reply;
    const call = { run: { id: 'run' }, tier: 'capable', passed: [], ...fields };
    const quote = await prepareTurn(deps, { ...call, head, pending });
    const asking = { ...call, quote, position: `a/${++position}`, attempt: 0 };
    const replied = await takeTurn(deps, asking, new AbortController().signal);
    if (!reply.status) expect(replied.message).toBeUndefined();
    head = replied.head ?? quote.head;
    const kept = await putOutput(bucket, output);
    const results = replied.next?.uses?.map(({ id }) => ({ id, output: kept }));
    pending = results ? [{ of: 'results', results }] : [];
    return { ...strict.requests.at(-1), next: replied.next };
  };
}

// docs/agents.md reports these shares. SHOW_CACHE=1 prints them.
test.each(Object.keys(PROVIDERS))("%s's cache serves at least 85% of a 30-turn loop", async (provider) => {
  const turn = converse(`${provider}/${PROVIDERS[provider].big}`);
  const asked = [];
  for (let n = 0; n < 30; n++) {
    const bytes = n === 20 ? 60_000 : [200, 1000, 4000][n % 3];
    const output = `line ${n}\n`.repeat(bytes).slice(0, bytes);
    asked.push(await turn(n < 29 ? reading(`${n}.txt`) : 'Done.', { output }));
  }
  expect(asked[21].last).toContain('Read them with read_output');
  expect(asked.at(-1).next.to).toBe('finish');
  expect(asked.slice(1).filter((one, n) => !continues(asked[n], one))).toEqual([]);
  const sum = (key) => asked.reduce((total, { usage }) => total + usage[key], 0);
  if (process.env.SHOW_CACHE) process.stderr.write(`${provider}: ${sum('cacheRead')} of ${sum('input')}\n`);
  expect(sum('cacheRead') / sum('input')).toBeGreaterThan(0.85);
});

test.each(Object.keys(PROVIDERS))(
  '%s takes a trim in place of a summary, and its cache holds',
  async (provider) => {
    const model = `${provider}/${PROVIDERS[provider].big}`;
    const turn = converse(model, { catalog: { [model]: { contextTokens: 50_000 } } });
    const outputOf = (n) => `result ${n} `.repeat(300);
    const asked = [];
    for (let n = 0; n < 32; n++) asked.push(await turn(reading(`${n}.txt`), { output: outputOf(n) }));
    expect(asked.filter(({ next }) => next.to !== 'use_tools')).toEqual([]);
    const [trim, ...others] = asked.slice(1).filter((one, n) => !continues(asked[n], one));
    expect(others).toEqual([]);
    expect(trim.last).toBe(outputOf(asked.indexOf(trim) - 1));

    const [, id] = /Removed to make room.*?([0-9a-f]{32})/.exec(JSON.stringify(trim.body));
    await turn({ calls: [{ name: 'read_output', args: { id } }] });
    expect((await turn('Done.')).last).toBe(outputOf(0));
    const sum = (key) => asked.reduce((total, { usage }) => total + usage[key], 0);
    if (process.env.SHOW_CACHE)
      process.stderr.write(`${provider}, trimmed: ${sum('cacheRead')} of ${sum('input')}\n`);
    expect(sum('cacheRead') / sum('input')).toBeGreaterThan(0.85);
  },
);

test.each(Object.keys(PROVIDERS))(
  '%s takes a handoff, an escalation, a summary and a failover',
  async (provider) => {
    const [big, small] = ['big', 'small'].map((size) => `${provider}/${PROVIDERS[provider][size]}`);
    const turn = converse({ capable: [big, CLAUDE, small], efficient: [small] });
    const escalated = { phase: 'escalated' };
    /** Two turns, of which the second holds the first unchanged. */
    const twice = async (first, second = first) => {
      const asked = await turn(reading('a'), first);
      expect(continues(asked, await turn({ ...reading('b'), reasoning: '' }, second))).toBe(true);
      return `${asked.provider}/${asked.model}`;
    };
    expect(await twice({ phase: 'plan' })).toBe(big);
    expect(
      await twice({ phase: 'handoff', tier: 'efficient' }, { phase: 'execute', tier: 'efficient' }),
    ).toBe(small);
    expect(await twice(escalated)).toBe(big);
    await turn(reading('c'), escalated);
    await turn('A summary.', { ...escalated, overflowed: 'refused' });
    await twice(escalated);
    const { body } = strict.requests.at(-2);
    expect(JSON.stringify(body)).toMatch(/A summary\..*read_file/);
    expect(JSON.stringify(body)).not.toContain('Let me think');
    expect(await twice({ ...escalated, passed: [big] })).toBe(big === CLAUDE ? small : CLAUDE);
  },
);

test('one model in both tiers keeps its note, and its thinking from the handoff on', async () => {
  const turn = converse(CLAUDE);
  await turn(reading('a'), { phase: 'plan' });
  const failed = await turn({ status: 500 }, { phase: 'handoff' });
  const handedOver = await turn(reading('b'), { phase: 'handoff' });
  expect(handedOver.body).toEqual(failed.body);
  expect(handedOver.last).toBe('YOUR TURN');
  expect(continues(handedOver, await turn('Done.', { phase: 'execute' }))).toBe(true);
});

test('commentary is sent back, and never taken for the answer', async () => {
  const turn = converse('openai/gpt-5.4');
  const first = await turn({ reasoning: '', commentary: 'I will look.' });
  expect(first.next).toEqual({ to: 'go_on' });
  const second = await turn({ commentary: 'Nearly there.', text: 'It is 3.' });
  expect(continues(first, second)).toBe(true);
  expect(second.next).toMatchObject({ to: 'finish', output: { output: 'It is 3.' } });
});

test('a step without tools is offered none', async () => {
  expect((await converse(CLAUDE, { step: { tools: [] } })('Done.')).tools).toEqual([]);
});

test('a transcript of 0.1.0 goes on, though Claude would refuse its thinking', async () => {
  const write = async (link) => {
    const text = JSON.stringify({ version: 1, ...link });
    await bucket.write(`transcripts/${digest(text)}`, text);
    return digest(text);
  };
  const memory = { corrections: 0, repeats: {}, answered: [], downgrades: [] };
  const frame = { for: 'agent', system: 'Work.', tools: await toolbox.list(), words: [] };
  const previous = await write({
    previous: null,
    frame,
    messages: [{ role: 'user', content: 'Go.' }],
    memory,
  });
  const sealed = { anthropic: { signature: claudeSignature('claude-opus-5-5', 'Hm.', []) } };
  const calls = [{ id: 'toolu_1', name: 'bash', args: { command: 'npm test' } }];
  const messages = [
    { role: 'assistant', model: CLAUDE, text: 'Testing.', reasoning: [{ text: 'Hm.', sealed }], calls },
    { role: 'tool', id: 'toolu_1', name: 'bash', text: 'A long log.' },
  ];
  const turn = converse(CLAUDE, {
    head: await write({ previous, messages, memory: { ...memory, clipped: true } }),
  });

  const first = await turn(reading('a'));
  expect(first.blocks.slice(-4).map(({ text, value }) => text ?? value.id)).toEqual([
    'Go.',
    'Testing.',
    'toolu_1',
    'A long log.',
  ]);
  expect(continues(first, await turn('Done.'))).toBe(true);
});
