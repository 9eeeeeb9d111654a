import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { drive } from '../api/gateway/loops.js';
import { startGateway } from '../api/gateway/stage.js';
import { continues, startStrictModels } from '../support/strict/server.js';
import { PROGRAMS, requirePinned } from './programs.js';

const { OpenAI } = requirePinned('openai');
const { Anthropic } = requirePinned('@anthropic-ai/sdk');

const [CAPABLE, EFFICIENT] = ['anthropic/claude-opus-5-5', 'openai/gpt-5.4-mini'];
const root = mkdtempSync(join(tmpdir(), 'belay-agents-'));
let upstream, gateway, replies;

beforeAll(async () => {
  upstream = await startStrictModels(
    () => replies.shift() ?? { status: 400, error: 'The script has ended.' },
  );
  gateway = await startGateway(
    { providers: upstream.providers, models: { capable: [CAPABLE], efficient: [EFFICIENT] }, catalog: {} },
    { modelNames: { 'gpt-*': 'handoff' }, usdPerDay: { bob: 0 } },
  );
});
beforeEach(() => (upstream.requests.length = 0));
afterEach(() => expect(upstream.rejected).toEqual([]));
afterAll(async () => {
  await Promise.all([gateway.close(), upstream.close()]);
  rmSync(root, { recursive: true });
});

const calling = (name, args) => ({ reasoning: `I need ${name}.`, text: 'On it.', calls: [{ name, args }] });

/** What the providers were asked, as the phases that they were told of. */
const phases = () =>
  upstream.requests.map(({ provider, system, last }) => {
    if (provider === 'anthropic') return system.startsWith('PLAN FIRST') ? 'plan' : 'capable';
    return last.includes('CARRY ON') ? 'handoff' : 'efficient';
  });

describe('the official clients', () => {
  const NAMES = ['read_file', 'write_file'];
  const schema = { type: 'object', properties: { path: { type: 'string' } } };
  const openai = (apiKey = gateway.apiKey) => new OpenAI({ baseURL: gateway.baseURL, apiKey });
  const anthropic = (apiKey = gateway.apiKey) =>
    new Anthropic({ baseURL: gateway.baseURL.replace(/\/v1$/, ''), apiKey });
  const question = () => [{ role: 'user', content: 'Fix a.txt.' }];
  beforeEach(() => (replies = [...NAMES.map((name) => calling(name, { path: 'a.txt' })), 'It is fixed.']));

  async function responsesLoop(stream) {
    const { responses } = openai();
    const tools = NAMES.map((name) => ({ type: 'function', name, parameters: schema }));
    const body = { model: 'belay/handoff', input: question(), tools, reasoning: { effort: 'medium' } };
    for (const calls = []; ;) {
      const { output, output_text: text } = await (stream
        ? responses.stream(body).finalResponse()
        : responses.create(body));
      const call = output.find(({ type }) => type === 'function_call');
      if (!call) return { text, calls };
      calls.push(`${call.name} ${JSON.parse(call.arguments).path}`);
      body.input.push(...output, { type: 'function_call_output', call_id: call.call_id, output: 'ok' });
    }
  }

  async function messagesLoop(stream) {
    const { messages } = anthropic();
    const tools = NAMES.map((name) => ({ name, input_schema: schema }));
    const thinking = { type: 'adaptive' };
    const body = { model: 'belay/handoff', max_tokens: 4096, messages: question(), tools, thinking };
    for (const calls = []; ;) {
      const { content } = await (stream ? messages.stream(body).finalMessage() : messages.create(body));
      const call = content.find(({ type }) => type === 'tool_use');
      if (!call) return { text: content[0].text, calls };
      calls.push(`${call.name} ${call.input.path}`);
      const result = { type: 'tool_result', tool_use_id: call.id, content: 'ok' };
      body.messages.push({ role: 'assistant', content }, { role: 'user', content: [result] });
    }
  }

  const chatLoop = (stream) =>
    drive(stream ? 'openai, streaming' : 'openai', gateway, { session: `${stream}` });

  describe.each([false, true])('with stream: %s', (stream) => {
    test.each([
      ['Responses', responsesLoop, true],
      ['Messages', messagesLoop, true],
      ['Chat Completions', chatLoop, false],
    ])('%s drives a tool loop through the handoff', async (_api, loop, keepsReasoning) => {
      const calls = ['read_file a.txt', 'write_file a.txt'];
      expect(await loop(stream)).toMatchObject({ text: 'It is fixed.', calls });
      expect(phases()).toEqual(['plan', 'plan', 'handoff']);
      expect(continues(upstream.requests[0], upstream.requests[1])).toBe(keepsReasoning);
    });
  });

  test("each knows a refusal for what it is, and Anthropic's can count tokens", async () => {
    const { apiKey } = gateway.as('bob');
    const prompt = { model: 'belay/handoff', messages: question() };
    const created = openai(apiKey).responses.create({ model: 'belay/handoff', input: 'Hi' });
    await expect(created).rejects.toMatchObject({ status: 402, code: 'insufficient_quota' });
    const asked = anthropic(apiKey).messages.create({ ...prompt, max_tokens: 9 });
    await expect(asked).rejects.toMatchObject({ status: 402, type: 'billing_error' });
    expect((await anthropic().messages.countTokens(prompt)).input_tokens).toBeGreaterThan(3);
  });
});

/** A workspace with one file, and a way to run a program there with a home of its own. */
function siteFor(name) {
  const [cwd, HOME, TMPDIR] = ['workspace', 'home', 'tmp'].map((folder) => join(root, name, folder));
  for (const folder of [cwd, HOME, TMPDIR]) mkdirSync(folder, { recursive: true });
  const file = join(cwd, 'a.txt');
  writeFileSync(file, 'one\n');
  async function run(program, args, env) {
    const running = promisify(execFile)(program, args, {
      cwd,
      env: { PATH: process.env.PATH, HOME, TMPDIR, ...env },
    });
    running.child.stdin.end();
    return (await running).stdout.trim();
  }
  return { home: HOME, file, run };
}

test('Codex edits with apply_patch, stays handed off through a compaction, and plans its second task', async () => {
  const { home, file, run } = siteFor('codex');
  writeFileSync(
    join(home, 'config.toml'),
    `model = "gpt-5.5"
model_provider = "belay"
check_for_update_on_startup = false
sandbox_mode = "danger-full-access"
analytics.enabled = false

[model_providers.belay]
name = "Belay"
base_url = "${gateway.baseURL}"
env_key = "BELAY_KEY"
wire_api = "responses"
`,
  );
  const codex = (...args) =>
    run('codex', ['exec', '--skip-git-repo-check', ...args], { CODEX_HOME: home, BELAY_KEY: gateway.apiKey });
  const patch = (from, to) =>
    calling('apply_patch', {
      input: `*** Begin Patch\n*** Update File: a.txt\n@@\n-${from}\n+${to}\n*** End Patch\n`,
    });

  replies = [
    calling('tool_search', { query: 'get goal' }),
    calling('goals__get_goal', {}),
    calling('exec_command', { cmd: 'cat a.txt > read.log; cat read.log' }),
    patch('one', 'two'),
    'It says two.',
  ];
  expect(await codex('Make a.txt say two.')).toBe('It says two.');
  expect([phases(), readFileSync(file, 'utf8')]).toEqual([
    ['plan', 'plan', 'plan', 'plan', 'handoff'],
    'two\n',
  ]);
  const [, , afterGoal, afterRead] = upstream.requests.splice(0);
  expect([afterGoal.last, afterRead.last]).toEqual([
    expect.stringContaining('"goal"'),
    expect.stringMatching(/^one$/m),
  ]);
  expect(continues(afterGoal, afterRead)).toBe(true);

  // The long reply takes the conversation past the limit.
  const long = { ...calling('exec_command', { cmd: 'true' }), text: 'Checking. '.repeat(8000) };
  replies = [patch('two', 'three'), long, 'It was changed to three.', 'It says three.'];
  const limit = ['-c', 'model_auto_compact_token_limit=20000'];
  expect(await codex(...limit, 'resume', '--last', 'Now make it say three.')).toBe('It says three.');
  expect([phases(), readFileSync(file, 'utf8')]).toEqual([
    ['plan', 'handoff', 'efficient', 'efficient'],
    'three\n',
  ]);
  expect(JSON.stringify(upstream.requests[3].body.input)).not.toContain('Update File');
});

test('Claude Code gives signed reasoning back, edits, and plans its second task', async () => {
  const { file, run } = siteFor('claude');
  const program = join(PROGRAMS, `node_modules/@anthropic-ai/claude-agent-sdk-linux-${process.arch}/claude`);
  const claude = (...args) =>
    run(program, ['--permission-mode', 'acceptEdits', '-p', ...args], {
      ANTHROPIC_BASE_URL: gateway.baseURL.replace(/\/v1$/, ''),
      ANTHROPIC_API_KEY: gateway.apiKey,
      ANTHROPIC_MODEL: 'belay/handoff',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    });
  replies = [
    calling('Read', { file_path: file }),
    calling('Write', { file_path: file, content: 'two\n' }),
    { reasoning: 'That is all.', text: 'It says two.' },
    'It is fine as it is.',
  ];
  expect(await claude('Make a.txt say two.')).toBe('It says two.');
  expect(await claude('--continue', 'Should it say three?')).toBe('It is fine as it is.');
  expect([phases(), readFileSync(file, 'utf8')]).toEqual([['plan', 'plan', 'handoff', 'plan'], 'two\n']);
  expect(continues(upstream.requests[0], upstream.requests[1])).toBe(true);
});
