import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { speakerOf } from '../../../src/models/gateway/conversation.js';
import { confirm, Latches } from '../../../src/models/gateway/latches.js';
import { isSideRequest, phaseOfHistory, progressOf } from '../../../src/models/gateway/phase.js';
import { fileStore } from '../../../src/platform/store/file-store.js';
import { recordText } from '../../../src/platform/store/records.js';

const folder = mkdtempSync(join(tmpdir(), 'belay-latches-'));
const store = fileStore(folder);
afterAll(() => rmSync(folder, { recursive: true }));

const system = (text) => ({ role: 'system', text });
const user = (...texts) => ({ role: 'user', content: texts.map((text) => ({ text })) });
const said = (text) => ({ role: 'assistant', parts: [{ type: 'text', text }] });
const used = (name) => [
  { role: 'assistant', parts: [{ type: 'call', id: 'c', name, args: {} }] },
  { role: 'tool', id: 'c', name, text: 'ok' },
];
const TOOLS = [{ name: 'edit' }];
const MAIN = system('You are a coding agent.');
const [READ, EDIT] = [used('read'), used('edit')];
const FIRST = [MAIN, user('Fix the bug.'), ...EDIT];
const SECOND = [...FIRST, said('Fixed.'), user('Add a test.')];
const SUMMARY = user('Another language model started to solve this problem and produced a summary.');

/** Gives the phases of a named conversation's requests, each through a process of its own. */
function conversation(session = expect.getState().currentTestName) {
  return async (...requests) => {
    const phases = [];
    for (const given of requests) {
      const { messages = given, tools = TOOLS, headers = { 'session-id': session } } = given;
      const speaker = speakerOf(headers, { request: { messages, tools } });
      const latches = new Latches(store, 3_600_000);
      const turn = await latches
        .begin({ token: 'ann', session }, speaker, progressOf(messages, []))
        .then(confirm);
      await turn.end(true);
      phases.push(turn.phase);
    }
    return phases.join(' ');
  };
}

test('each task plans, hands off and executes, with a name or without', async () => {
  const requests = [FIRST, SECOND, [...SECOND, ...READ], [...SECOND, ...EDIT], [...SECOND, ...EDIT, ...READ]];
  const expected = 'handoff plan plan handoff execute';
  expect(await conversation()(...requests)).toBe(expected);
  expect(requests.map((messages) => phaseOfHistory(messages, [])).join(' ')).toBe(expected);
});

test.each([
  ['the same words again', [said('Fixed.'), user('Fix the bug.')]],
  ['words that interrupt', [user('[Request interrupted by user]', 'Use tabs.')]],
  ['words after a reminder', [said('Fixed.'), user('<system-reminder>Hi</system-reminder>\nAdd a test.')]],
  ['words in a tag for them', [said('Fixed.'), user('<user_query>Add a test.</user_query>')]],
  ['words that begin like a tag', [said('Fixed.'), user('<div> is misplaced.')]],
])('%s are a new task', async (_what, more) =>
  expect(await conversation()(FIRST, [...FIRST, ...more], [...FIRST, ...more, ...EDIT])).toBe(
    'handoff plan handoff',
  ),
);

test.each([
  user('<system-reminder>Keep the list up to date.</system-reminder>'),
  user('<environment_context>\n<cwd>/a</cwd>\n</environment_context>\n<turn_aborted></turn_aborted>'),
  user('# AGENTS.md instructions for /a\n\nBe brief.'),
  user('Attached media from tool result:'),
  user('Stop hook feedback: the tests fail.'),
  user('Please continue.'),
  { role: 'user', content: [{ image: 'https://example.com/a.png' }] },
  system('The date has changed.'),
])('%j is no new task', async (note) =>
  expect(await conversation()(FIRST, [...FIRST, note])).toBe('handoff execute'),
);

test.each([
  ['Codex', [MAIN, user('Fix the bug.'), user('Add a test.'), SUMMARY]],
  ['Claude Code', [MAIN, user('This session is being continued from a previous conversation.'), ...READ]],
  [
    'opencode',
    [MAIN, user('What did we do so far?'), said('Much.'), user('Continue if you have next steps.')],
  ],
  ['an agent that keeps the task', [MAIN, SUMMARY, said('Fixed.'), user('Add a test.\n<time>9</time>')]],
  ['an agent that rewrites its prompt', [system('Carry on.'), SUMMARY]],
  ['an unknown agent', [MAIN, user('Earlier, a bug was fixed.'), ...READ]],
])(
  'a task stays in its phase after the compaction of %s, and the next one plans',
  async (name, compacted) => {
    const next = [...compacted, said('Done.'), user('Write the docs.')];
    expect(await conversation()([...SECOND, ...EDIT], compacted, next)).toBe('handoff execute plan');
    expect(await conversation(name)(FIRST, SECOND, compacted, [...compacted, ...EDIT])).toBe(
      'handoff plan plan handoff',
    );
  },
);

test('a task that follows a summary at once is new', async () =>
  expect(await conversation()(FIRST, [MAIN, SUMMARY, user('Add a test.')])).toBe('handoff plan'));

test.each([
  ['by its system prompt', { messages: [system('You review code.'), ...FIRST.slice(1)] }],
  ["by Claude Code's header", { messages: FIRST, headers: { 'x-claude-code-agent-id': 'a' } }],
  ["by Codex's header", { messages: FIRST, headers: { 'session-id': 's', 'thread-id': 't' } }],
])('a subagent, known %s, has a latch of its own', async (_how, subagent) => {
  const planning = FIRST.slice(0, 2);
  expect(await conversation()(planning, subagent, planning, FIRST, subagent)).toBe(
    'plan handoff plan handoff execute',
  );
});

test("a request with no tools, in a conversation that has them, is the agent's own", async () => {
  const chore = { messages: [...FIRST, user('Name this chat.')], tools: [] };
  expect(await conversation()(FIRST.slice(0, 2), chore, FIRST)).toBe('plan side handoff');
});

test('under a cache key alone, a fresh conversation plans and a compacted one does not', async () => {
  const keyed = (messages) => ({ messages, headers: {} });
  const requests = [FIRST, [MAIN, SUMMARY], [MAIN, user('Write the docs.')]];
  expect(await conversation()(...requests.map(keyed))).toBe('handoff execute plan');
});

test('a latch that 0.1.0 stored holds until the next task', async () => {
  const mark = recordText({ state: 'handed', id: 'a', atMs: Date.now() });
  await store.bucket('gateway-latches', '["ann","old"]').create('marks/1', mark);
  expect(await conversation('old')([MAIN, user('Go on now.')], [...SECOND, ...EDIT], SECOND)).toBe(
    'execute execute plan',
  );
});

test.each([
  [true, [system('You are a title generator.'), user('Fix the bug.')], []],
  [true, [...FIRST, user('You are performing a CONTEXT CHECKPOINT COMPACTION.')], []],
  [true, [...FIRST, user('CRITICAL: Respond with TEXT ONLY. Do NOT call any tools.')], TOOLS],
  [true, [system('You are the managed memory extraction subagent.'), ...FIRST.slice(1)], TOOLS],
  [true, [system("You maintain the user's memory file."), user('Go.')], TOOLS],
  [false, [system('Be brief.'), user('Why is the sky blue?')], []],
  [false, [system('You are an agent with a long memory.'), user('Fix the title and the summary.')], TOOLS],
])('a side request: %s, %j', (expected, messages, tools) =>
  expect(isSideRequest({ messages, tools })).toBe(expected),
);
