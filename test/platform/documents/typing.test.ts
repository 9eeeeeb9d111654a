// What people type, and YAML or a file tool would take for something else.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadSuite } from '../../../src/cli/eval/suite.js';
import { loadFlow } from '../../../src/platform/documents/flow.js';
import { localPlanRules } from '../../../src/service/wiring/plan-rules.js';

const dir = mkdtempSync(join(tmpdir(), 'belay-typing-'));
afterAll(() => rmSync(dir, { recursive: true }));

function file(text, name = 'a.yaml') {
  writeFileSync(join(dir, name), text);
  return join(dir, name);
}
const load = (text, name?: string) => loadFlow(file(text, name), localPlanRules());
const bash = (fields) => load(`steps:\n  - id: a\n    type: bash\n    ${fields}\n`);

test.each([
  ['command: “echo hi”', 'misread_text', 'steps[0].command keeps its curly quotes'],
  ['env: { V: ‘prod’ }\n    command: ls', 'misread_text', 'steps[0].env.V keeps its curly quotes'],
  ['command: echo fix #12 done', 'misread_text', 'steps[0].command ends before the #'],
  ['stdin: #general\n    command: cat', 'misread_text', 'steps[0].stdin ends before the #'],
  ['env: { K: ~/.kube/config }\n    command: ls', 'unexpanded_variable', 'the ~ in K'],
])('%j draws a warning', async (fields, code, words) => {
  expect((await bash(fields)).warnings).toMatchObject([
    { code, line: 4, message: expect.stringContaining(words) },
  ]);
});

test.each([
  'command: "“echo hi”"',
  'command: echo “hi”',
  'command: ls\n    description: “This” or “that”',
  'command: echo fix # 12',
  'command: echo fix#12',
  'command: "echo fix" #12',
  'command: ls\n    #retries: 1',
  'command: ls\n    deps:\n    #retries: 1',
  'command: ls\n    retries: 1 #once',
  'command: |\n      echo fix #12',
])('%j draws none', async (fields) => {
  expect(await bash(fields)).toMatchObject({ errors: [], warnings: [] });
});

test.each(['write_file', 'read_file', 'list_files'])(
  '%s takes no path from ~, but one from ./~',
  async (tool) => {
    const content = tool === 'write_file' ? ', content: hi' : '';
    const use = (path) =>
      load(`steps: [{ id: a, type: tool, tool: ${tool}, args: { path: ${path}${content} } }]`);
    expect((await use('~/x')).errors).toMatchObject([{ message: expect.stringContaining('expands the ~') }]);
    expect([(await use('./~/x')).errors, (await use('~x')).errors]).toEqual([[], []]);
  },
);

test.each([
  ['steps: [{ name: a, command: ls }]', 'did you mean "id"?'],
  ['steps: [{ id: a, name: Build, type: bash, command: ls }]', 'did you mean "description"?'],
  ['steps: [{ id: a, type: flow, name: b }]', 'did you mean "flow"?'],
  ['inputs: { v: string }\nsteps: []', 'expected keys with values (type, '],
  ['[[steps]]\nid = “a”', 'TOML needs straight quotes', 'a.toml'],
])('%j is refused with a hint', async (text, hint, name = undefined) => {
  const { errors } = await load(text, name);
  expect(errors.map(({ message }) => message)).toContainEqual(expect.stringContaining(hint));
});

test('a suite is warned of curly quotes, and told how to write a list', async () => {
  const cases = 'cases: [{ id: a, goal: hi, expect: { contains: “Paris” } }]';
  const warnings = [];
  await loadSuite(file(cases), (found) => warnings.push(...found));
  expect(warnings).toMatchObject([{ code: 'misread_text', path: 'cases[0].expect.contains' }]);
  await expect(loadSuite(file(`strategies: plan, direct\n${cases}`))).rejects.toThrow('[plan, direct]');
});
