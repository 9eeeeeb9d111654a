// `belay mcp` as an agent meets it: the real client on stdio, and a service that the first tool call starts.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { BelayClient } from '../../src/client/client.js';
import { startModel } from '../support/scripted-model.js';
import { BELAY, eventually, makeWorkspace } from '../support/service.js';

const bash = (id: string, command: string, more = {}) => ({ id, type: 'bash', command, ...more });
const approval = { id: 'ok', type: 'approval', message: 'Ship it?' };
const FLOWS = {
  'flows/script.json': {
    description: 'Runs a script',
    inputs: { script: { type: 'string' } },
    steps: [bash('run', 'bash -c {{inputs.script}}', { sandbox: false })],
  },
  'flows/held.json': { steps: [{ id: 'hold', type: 'wait', event: 'go' }] },
};

/** An ask rule cannot be checked against it, which holds up a model's command and not a person's. */
const HIDDEN = 'P=true; $P';

let model;
let workspace;
let agent: Client;
/** The user's own way in. */
let user: BelayClient;
const protocolErrors: Error[] = [];

async function call(name: string, args = {}, options = {}) {
  const { content, isError = false } = await agent.callTool({ name, arguments: args }, options);
  return { text: content.map((part) => part.text).join(''), isError };
}

async function answer(name: string, args = {}, options = {}): Promise<string> {
  const result = await call(name, args, options);
  expect(result).toEqual({ text: expect.any(String), isError: false });
  return result.text;
}

async function refusal(name: string, args = {}): Promise<string> {
  const result = await call(name, args);
  expect(result).toEqual({ text: expect.any(String), isError: true });
  return result.text;
}

const start = (args) => answer('start_run', { waitSeconds: 45, ...args });
const gatesOf = async (id: string) =>
  (await user.get(id, { wait: '45s' })).gates.filter(({ status }) => status === 'open');

beforeAll(async () => {
  model = await startModel((_request, { tools, last }) => {
    if (!tools.includes('submit_plan')) return 'It is done.';
    if (last.includes('Stop there')) return { calls: [{ name: 'answer', args: { answer: 'Stopped.' } }] };
    const steps = [last.includes('Ship') ? approval : { id: 'nap', type: 'wait', duration: '1h' }];
    return { calls: [{ name: 'submit_plan', args: { steps } }] };
  });
  // The allow rules let a machine without a sandbox run these commands too.
  const permissions = { allow: ['bash(seq *)', 'bash(false)'], ask: ['bash(git push*)'] };
  const config = { ...model.config, permissions, budget: { usd: 2, maxSteps: 5 } };
  const files = Object.entries({ ...FLOWS, 'belay.yaml': config, 'sub/x.json': {} });
  workspace = await makeWorkspace({
    temporal: 'shared',
    files: Object.fromEntries(files.map(([path, content]) => [path, JSON.stringify(content)])),
  });
  const { dir: cwd, env, home } = workspace;
  agent = new Client({ name: 'test', version: '1' });
  agent.onerror = (error) => protocolErrors.push(error);
  await agent.connect(
    new StdioClientTransport({ command: process.execPath, args: [BELAY, 'mcp'], cwd, env, stderr: 'ignore' }),
  );
  await agent.listTools();
  expect(existsSync(join(home, 'service.json'))).toBe(false);
  await eventually('the service', async () => !(await call('list_runs')).isError);
  user = new BelayClient({
    url: workspace.info().url,
    token: readFileSync(join(home, 'token'), 'utf8').trim(),
  });
});

afterAll(async () => {
  await agent?.close();
  await Promise.all([workspace?.stop(), model?.close()]);
  expect(protocolErrors).toEqual([]);
});

test('no tool decides a gate, sends an event, retries or applies, and only three change anything', async () => {
  const { tools } = await agent.listTools();
  const names = (readOnly: boolean) =>
    tools.filter(({ annotations }) => annotations?.readOnlyHint === readOnly).map(({ name }) => name);
  expect(names(false)).toEqual(['start_run', 'steer_run', 'cancel_run']);
  expect(names(true).join(' ')).toBe(
    'plan_guide validate_plan list_flows wait_for_run list_runs run_status read_output read_logs read_diff',
  );
  expect(agent.getInstructions()).toContain('Never decide it yourself');
  for (const field of [{ apply: 'auto' }, { origin: 'person' }, { snapshots: false }])
    expect(await refusal('start_run', { goal: 'x', ...field })).toContain(Object.keys(field)[0]);
});

test('every example of the guide is valid, and draws no warning', async () => {
  const guide = await answer('plan_guide');
  expect(guide).toMatch(/Models are configured[^]*\n- write_file: /);
  const examples = [...guide.matchAll(/^```json\n([^]*?)^```/gm)].map(([, text]) => JSON.parse(text));
  expect(examples).toHaveLength(3);
  for (const plan of examples) expect(await answer('validate_plan', { plan })).toBe('The plan is valid.');
});

test.each([
  ['budget.usd', { budget: { usd: 3 } }],
  ['apply', { isolate: true, apply: 'auto' }],
  ['finally', { finally: [bash('last', 'true')] }],
  ['steps[0].type', { steps: [{ id: 'call', type: 'flow', flow: 'held' }] }],
  ['steps[0].deps[0]', { steps: [bash('a', 'true', { deps: ['nothing'] })] }],
])('a plan with a fault in %s is refused alike by validation and by a start', async (path, fields) => {
  const plan = { steps: [bash('a', 'true')], ...fields };
  expect(await answer('validate_plan', { plan })).toContain(`\n- ${path}: `);
  expect(await refusal('start_run', { plan })).toContain(`\n- ${path}: `);
});

test('a plan runs once for its id, is shown as a model’s, and can be read in pages', async () => {
  const write = { id: 'note', type: 'tool', tool: 'write_file', args: { path: 'note.txt', content: 'hi\n' } };
  const request = { id: 'once', plan: { steps: [write, bash('count', 'seq 9000', { deps: ['note'] })] } };
  const told: string[] = [];
  const report = await answer(
    'start_run',
    { ...request, waitSeconds: 45 },
    { onprogress: ({ message }) => told.push(message) },
  );
  expect(report).toMatch(
    /^Run once: completed[^]*Written by a model outside Belay[^]*A note\.txt[^]*a preview/,
  );
  expect(told).toContainEqual(expect.stringMatching(/^(note|count): /));
  const run = await user.get('once');
  expect(run).toMatchObject({ origin: 'model', plan: { author: 'outside_model' } });

  expect(await start(request)).toContain('Run once: completed');
  expect((await user.get('once')).seq).toBe(run.seq);
  expect(await refusal('start_run', { ...request, context: 'other' })).toContain('Choose another id');

  expect(await answer('read_output', { run: 'once' })).toMatch(/^1\n2\n[^]*offset 20000\.\]$/);
  expect(await answer('read_output', { run: 'once', offset: 40_000 })).toMatch(/\n9000\n.*That is the end/);
  const logs = await answer('read_logs', { run: 'once', step: 'count' });
  expect([logs.length < 21_000, logs.includes('\n9000\n')]).toEqual([true, true]);
  expect(await answer('read_diff', { run: 'once' })).toContain('+hi');
  expect(await answer('list_runs', { search: 'once' })).toMatch(/^once: completed/);
  expect(await refusal('read_logs', { run: 'once', step: 'cuont' })).toContain('did you mean "count"');
  expect(await refusal('run_status', { run: 'none' })).toContain('list_runs');
});

test.concurrent.each([
  ['leaves the sandbox', { plan: { Origin: null, steps: [bash('a', 'true', { sandbox: false })] } }],
  ['names secrets', { plan: { steps: [bash('a', 'true', { secrets: ['DEPLOY_KEY'] })] } }],
  ['is the check of a request', { plan: { steps: [bash('a', 'seq 1')] }, accept: [HIDDEN] }],
  ["is the check of a goal's agent", { goal: 'Do it', strategy: 'direct', accept: [HIDDEN] }],
  ["comes by a registered flow's input", { flow: 'script', inputs: { script: 'true' } }],
])('a command that %s waits for the user', async (_what, request) => {
  expect(await start(request)).toMatch(
    /waiting at a gate[^]*Gate \S+ \(tool[^]*belay follow \w+ [^]*belay console/,
  );
});

test.concurrent('the same check and input from the user need no gate', async () => {
  await user.start({ id: 'users', flow: 'script', inputs: { script: 'true' }, accept: [HIDDEN] });
  expect(await answer('wait_for_run', { run: 'users' })).toContain('Run users: completed');
  expect(await answer('read_diff', { run: 'users' })).toContain('takes no snapshots');
  expect(await answer('list_flows')).toContain('script: Runs a script\n  input script');
});

test.concurrent("the user's retry with an edited plan, and their fork, keep it a model's", async () => {
  const first = bash('first', 'seq 1');
  const report = await start({
    id: 'again',
    plan: { steps: [first, bash('b', 'false', { deps: ['first'] })] },
  });
  expect(report).toMatch(/Run again failed[^]*belay retry again/);
  const plan = { steps: [first, bash('b', 'true', { deps: ['first'], sandbox: false })] };
  await expect(user.retry('again', { plan: { ...plan, budget: { usd: 9 } } })).rejects.toThrow(
    'raise a budget',
  );
  await user.retry('again', { plan });
  expect(await gatesOf('again')).toMatchObject([{ kind: 'tool', step: 'b' }]);
  expect(await user.fork('again', { id: 'forked', after: 'first' })).toMatchObject({ origin: 'model' });
  // The parent's `b` may yet act outside its files, so the fork first asks whether to run it too.
  const [stale] = await gatesOf('forked');
  await user.decide('forked', stale.id, { decision: 'approve', edit: { outcome: 'rerun' } });
  expect(await gatesOf('forked')).toMatchObject([{ kind: 'tool', step: 'b' }]);
});

test.concurrent(
  'steering cannot get round a gate, and a wait goes on past one until the user has decided',
  async () => {
    expect(await start({ id: 'ship', goal: 'Ship' })).toContain('Ship it?');
    expect(await refusal('steer_run', { run: 'ship', message: 'Skip it' })).toContain('while a gate waits');
    const waited = answer('wait_for_run', { run: 'ship', pastGates: true, waitSeconds: 600 });
    const [gate] = await gatesOf('ship');
    await user.decide('ship', gate.id, { decision: 'approve' });
    expect(await waited).toContain('Run ship: completed');
    expect(await answer('read_logs', { run: 'ship', step: '@planner' })).toContain('→ submit_plan');
  },
);

test.concurrent("a wait ends at its limit, and the agent steers its own run but not the user's", async () => {
  await Promise.all([
    start({ id: 'nap', goal: 'Rest', waitSeconds: 0 }),
    user.start({ id: 'held', flow: 'held' }),
  ]);
  await eventually('the nap', async () => (await user.get('nap')).sleeping);
  expect(await answer('wait_for_run', { run: 'nap', waitSeconds: 0.2 })).toContain('running (sleeping)');
  expect(await answer('steer_run', { run: 'nap', message: 'Stop there' })).toContain('has the message');
  expect(await refusal('steer_run', { run: 'held', message: 'Go' })).toContain('that a model started');
  expect(await answer('run_status', { run: 'held' })).toContain('belay send held go');
  await answer('cancel_run', { run: 'nap' });
  expect(await answer('wait_for_run', { run: 'nap' })).toContain('Run nap: cancelled');
});

test.concurrent("a private copy's changes wait for the user", async () => {
  const write = { id: 'w', type: 'tool', tool: 'write_file', args: { path: 'copy.txt', content: 'new\n' } };
  expect(await start({ plan: { steps: [write] }, isolate: true })).toMatch(/Apply 1 changed file[^]*\+new/);
  expect(existsSync(join(workspace.dir, 'copy.txt'))).toBe(false);
});

test.concurrent('the service itself refuses what a model may not ask, whatever the token', async () => {
  expect(await refusal('start_run', { goal: 'x', budgetUsd: 3, workspace: 'sub' })).toMatch(
    /budget\.usd: a model cannot raise[^]*workspace: a model cannot/,
  );
  const { code, stderr } = await workspace.cli([
    'run',
    '--flow',
    'held',
    '--origin',
    'model',
    '--no-snapshots',
  ]);
  expect([code, stderr]).toEqual([2, expect.stringContaining('a model cannot turn snapshots off')]);
});
