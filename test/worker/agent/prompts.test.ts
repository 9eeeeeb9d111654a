// What the planner and agents are told, and what their replies come to, with real folders and a strict mock.
import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { validatePlan } from '../../../src/core/plan/validate.js';
import { DEFAULT_HANDOFF } from '../../../src/models/handoff.js';
import { Journal } from '../../../src/platform/journal/journal.js';
import { fileStore } from '../../../src/platform/store/file-store.js';
import { loadConfig } from '../../../src/service/config/config.js';
import { localPlanRules } from '../../../src/service/wiring/plan-rules.js';
import { storeGrant } from '../../../src/tools/permissions/grant.js';
import { permissionsOf } from '../../../src/tools/permissions/schema.js';
import { openToolbox } from '../../../src/tools/toolbox.js';
import { briefingFor } from '../../../src/worker/agent/briefing/briefing.js';
import { turnRequest } from '../../../src/worker/agent/request.js';
import { shownCheck } from '../../../src/worker/agent/roles/shown-check.js';
import { load } from '../../../src/worker/agent/transcript.js';
import { prepareTurn, takeTurn } from '../../../src/worker/agent/turn.js';
import { openSandbox } from '../../../src/workspace/sandbox/index.js';
import { strictModels } from '../../models/wire.js';
import { PROVIDERS } from '../../support/strict/server.js';

const [BIG, SMALL] = ['big', 'small'].map((size) => `openai/${PROVIDERS.openai[size]}`);
const root = realpathSync(mkdtempSync(join(tmpdir(), 'belay-test-')));
const store = fileStore(join(root, 'home', 'store'));
const bucket = store.run('run');
const toolbox = openToolbox({ dir: root, mcp: {}, tools: [] }, { env: {}, ownSecrets: new Set() });
afterAll(() => rmSync(root, { recursive: true, force: true }));

let said;
let count = 0;
const strict = strictModels(() => said);
const calling = (name, args) => ({ calls: [{ name, args }] });

function folder(files = {}, { git = true } = {}) {
  const dir = join(root, `folder${++count}`);
  mkdirSync(dir);
  write(dir, files);
  const run = (...args) =>
    execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@b', ...args], { cwd: dir });
  if (git) {
    run('init', '-q', '-b', 'trunk');
    run('add', '.');
    run('commit', '-qm', 'first', '--allow-empty');
  }
  return dir;
}

function write(dir, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
}

const agent = (step = {}, more = {}) => ({
  for: 'agent',
  goal: null,
  step: { id: 'a', type: 'agent', prompt: 'Mend it.', ...step },
  scope: { inputs: { output: {} }, steps: [] },
  deps: [],
  outline: [{ id: 'a', type: 'agent' }],
  ...more,
});
const planner = (more = {}) => ({
  for: 'planner',
  goal: 'What is it?',
  budget: {},
  accept: [],
  steps: [],
  triggers: [],
  guidance: [],
  ...more,
});

/** Opens a conversation. `turn` prepares its next request and has the model give `reply`. */
async function open(
  task,
  workspace = root,
  { deny = [], instructions, position = `p/${++count}`, model } = {},
) {
  const permissions = permissionsOf({ deny });
  const config = await loadConfig({ cwd: root, env: {} });
  const env = { HOME: join(root, 'user'), BELAY_SANDBOX: 'off' };
  const sandbox = await openSandbox({ home: join(root, 'home'), config, env, log: () => {} });
  const deps = {
    store,
    journal: new Journal(store, 'here'),
    models: strict.open({ capable: [BIG], efficient: [SMALL] }),
    handoff: DEFAULT_HANDOFF,
    toolsOf: () => toolbox.list(),
    rulesOf: async () => localPlanRules(),
    briefingFor: (run, opening) =>
      briefingFor(
        { store, permissions, sandbox, instructions, hasWorkspace: (dir) => dir !== root },
        run,
        opening,
      ),
  };
  const run = {
    id: 'run',
    workspace,
    tools: null,
    grant: await storeGrant(bucket, { permissions, tools: [] }),
  };
  const call = { run, tier: 'capable', model, passed: [] };
  const opening = { head: null, pending: [{ of: 'task', task }], opening: { position }, turnsLeft: 30 };
  let { head } = await prepareTurn(deps, { ...call, ...opening });
  const transcript = await load(bucket, head);
  const prepare = async (turnsLeft) => {
    const quote = await prepareTurn(deps, { ...call, head, pending: [], turnsLeft });
    head = quote.head;
    return quote;
  };
  return {
    head,
    text: transcript.messages[0].content,
    system: transcript.frame.system,
    request: turnRequest(transcript, deps.models.tier('capable')[0], {}),
    prepare,
    messages: async () => (await load(bucket, head)).messages,
    async turn(reply) {
      said = reply;
      const asking = { ...call, quote: await prepare(), position: `t/${++count}`, attempt: 0 };
      const replied = await takeTurn(deps, asking, new AbortController().signal);
      head = replied.head;
      return { ...replied.next, model: replied.model };
    },
  };
}

describe('the first message', () => {
  test("says where the model is, and runs nothing that the repository's config names", async () => {
    const dir = folder({
      'AGENTS.md': 'Top rule',
      'CLAUDE.md': 'Unused',
      'web/CLAUDE.md': 'Web rule',
      'web/a.js': '',
    });
    write(dir, { 'web/a.js': 'edited', 'web/.gitignore': 'out', 'web/out/x': '', 'web/b\n# c': '' });
    execFileSync('git', ['config', 'core.fsmonitor', `touch ${dir}/ran`], { cwd: dir });
    for (const task of [agent(), planner()]) {
      const { text } = await open(task, join(dir, 'web'));
      expect(text).toMatch(
        /^# The repository's.*\n<file path="..\/AGENTS.md">\nTop rule\n.*\n.*\nWeb rule\n/,
      );
      expect(text).toContain(`Folder: ${dir}/web (${process.platform}`);
      expect(text).toMatch(/no sandbox.*\nDate: \d{4}-\d\d-\d\d\n/);
      expect(text).toContain('Files: .gitignore, CLAUDE.md, a.js, "b\\n# c"\nGit: branch trunk;');
      expect(text).toMatch(/user's uncommitted work.*: .gitignore, a.js, "b/);
      expect(text).toMatch(/You have 30 turns.*10m/);
      expect(text).not.toMatch(/Unused|other steps do/);
    }
    expect(existsSync(join(dir, 'ran'))).toBe(false);
  });

  test('leaves out what rules deny, and what a link leads out to', async () => {
    const dir = folder({ 'CLAUDE.md': 'Denied', 'keys/a.pem': '', 'b.txt': '' });
    write(dir, { 'keys/new.pem': '' });
    write(root, { 'outside.md': 'Outside' });
    symlinkSync(join(root, 'outside.md'), join(dir, 'AGENTS.md'));
    const { text } = await open(agent(), dir, { deny: ['read_file(keys/**)', 'read_file(CLAUDE.md)'] });
    expect(text).toContain('Files: AGENTS.md, b.txt\n');
    expect(text).not.toMatch(/Denied|Outside|keys/);
  });

  test("names the package's scripts, and does without a manifest that is broken", async () => {
    const scripts = '\uFEFF{"scripts": {"test": "tape", "lint": "eslint ."}}';
    expect((await open(agent(), folder({ 'package.json': scripts }))).text).toContain(
      'package.json: test (tape), lint (eslint .)\n',
    );
    expect((await open(agent(), folder({ 'package.json': '{' }))).text).toContain('Files: package.json\nGit');
  });

  test('is bounded, and takes the configured instructions in any usual encoding', async () => {
    const many = Object.fromEntries(Array.from({ length: 70 }, (_, n) => [`src/${n}.js`, '']));
    const dir = folder({ 'AGENTS.md': 'Unused', 'a.md': Buffer.from('\ufeffCafé\r\nrule', 'utf16le') });
    write(dir, { ...many, 'b.md': 'long '.repeat(50_000) });
    execFileSync('mkfifo', [join(dir, 'pipe.md')]);
    const { text } = await open(agent(), dir, { instructions: ['pipe.md', 'a.md', 'none.md', 'b.md'] });
    expect(text).toMatch(/Café\nrule[^]*rest of this file is left out[^]*src\/ \(70\)[^]*and 51 more/);
    expect(text).not.toContain('Unused');
    expect(text.length).toBeLessThan(35_000);
  });

  test('is the same when its conversation opens again, whatever has changed', async () => {
    const dir = folder({ 'AGENTS.md': 'Old' }, { git: false });
    const { head } = await open(agent(), dir, { position: 'a/1' });
    write(dir, { 'AGENTS.md': 'New' });
    expect((await open(agent(), dir, { position: 'a/1' })).head).toBe(head);
    expect((await open(agent(), dir, { position: 'a/2' })).text).toContain('New');
    expect((await open(agent({ tools: [] }), dir)).text).not.toMatch(/New|AGENTS/);
  });

  test('does without what cannot be read', async () => {
    const dir = folder({ 'AGENTS.md': 'Rule' });
    write(dir, { '.git/index': 'damaged' });
    expect((await open(agent(), dir)).text).toMatch(/Rule[^]*Git: branch trunk\n\n/);
    expect((await open(agent(), join(root, 'gone'))).text).toContain('Mend it.');
  });

  test('shows checks with their values', async () => {
    const scope = { inputs: { output: {} }, item: { output: 'a.js' }, steps: [] };
    const { text } = await open(agent({ accept: ['node {{item}}', 'test -n {{a}}'] }, { scope }));
    expect(text).toContain('node a.js\ntest -n {{a}}  # {{a}} is your final reply');
    const value = `it's "$x" \\`;
    const shown = shownCheck(`printf '%s\\n' {{item}} "{{item}}" '{{item}}'`, () => value, 'a');
    expect(execFileSync('bash', ['-c', shown]).toString()).toBe(`${value}\n`.repeat(3));
  });
});

// A token is counted as four bytes of the system prompt and of the tools as JSON. SHOW_TOKENS=1 prints the counts.
test.each([
  ['an agent', agent({}, { mayFlag: true })],
  ['the planner', planner()],
])('the fixed part of a request of %s is under 3,000 tokens', async (who, task) => {
  for (const git of [true, false]) {
    const { system, request } = await open(task, folder({}, { git }));
    const tokens = Buffer.byteLength(system + JSON.stringify(request.tools)) / 4;
    if (process.env.SHOW_TOKENS) process.stderr.write(`${who}, git: ${git}: ${tokens}\n`);
    expect(tokens).toBeLessThan(3000);
    expect(request.tools.some(({ name }) => name === 'calc')).toBe(!git);
  }
});

test('a step may name its model, add to the system prompt and list calc', async () => {
  const step = { system: 'Be terse.', tools: ['bash', 'calc'] };
  const { system, request, turn } = await open(agent(step), folder(), { model: SMALL });
  expect(system).toMatch(/\nBe terse\.$/);
  expect(request.tools.map(({ name }) => name)).toContain('calc');
  expect(await turn('Done.')).toMatchObject({ to: 'finish', model: SMALL });
  await expect(open(agent(), root, { model: 'no/such' })).rejects.toThrow('no/such is not under "models"');
});

test('only a person may name a model, and only a configured one', () => {
  const errors = (model, origin?) =>
    validatePlan({ origin, steps: [agent({ model }).step] }, { ...localPlanRules(), models: ['a/big'] })
      .errors.map(({ message }) => message)
      .join();
  expect(errors('a/big') + errors('Capable', 'model')).toBe('');
  expect(errors('a/bug')).toMatch(/not under "models".*a\/big/);
  expect(errors('best')).toContain('efficient, capable, handoff or PROVIDER/MODEL');
  expect(errors('a/big', 'model')).toContain('may choose only');
});

describe("the planner's prose", () => {
  const prose = 'It is a parser. Its package.json has {"name": "x"}.';

  test('is the answer', async () => {
    expect(await (await open(planner())).turn(prose)).toMatchObject({
      to: 'finish',
      output: { output: prose },
    });
  });

  test.each(['Here: {"steps": [{"id": "a", ', 'steps:\n  - id: a', calling('submit_plan', { steps: [{}] })])(
    'is no answer if it is a broken plan, or follows one: %j',
    async (broken) => {
      const { turn } = await open(planner());
      expect([(await turn(broken)).to, (await turn(prose)).to]).toEqual(['go_on', 'go_on']);
    },
  );

  test('is no answer after a step has failed', async () => {
    const error = { type: 'command_failed', message: 'no', step: 'a' };
    const steps = [{ id: 'a', status: 'failed', def: {}, error }];
    const { turn } = await open(planner({ steps, triggers: [{ why: 'step_failed', error }] }));
    expect((await turn('I cannot mend it.')).to).toBe('go_on');
  });
});

test.each([agent(), planner()])(
  'the $for is warned once of its last turns, and may give up',
  async (task) => {
    const { turn, prepare, messages } = await open(task);
    await turn(calling('report_blocked', {}));
    for (const left of [6, 5, 5, 4, 1, 1]) await prepare(left);
    expect((await messages()).slice(2).map(({ text, content }) => text ?? content)).toEqual([
      'Its text is missing.',
      expect.stringContaining('5 turns left'),
      expect.stringContaining('your last turn'),
    ]);
    expect(await turn(calling('report_blocked', { reason: 'No key.' }))).toMatchObject({
      to: 'fail',
      error: { type: 'blocked', message: 'No key.' },
    });
  },
);
