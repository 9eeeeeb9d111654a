import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { loadFlow, loadPlan } from '../../../src/platform/documents/flow.js';

const root = realpathSync(mkdtempSync(join(tmpdir(), 'belay-called-')));
afterAll(() => rmSync(root, { recursive: true }));

function project(files: Record<string, string>) {
  const dir = mkdtempSync(join(root, 'p'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  const options = { tools: new Map(), flows: join(dir, 'flows') };
  return {
    dir,
    options,
    load: (name = 'top.yaml') => loadFlow(join(dir, name), options),
    places: (problems) =>
      problems.map(
        ({ code, file, line, path }) => `${code} ${file ? relative(dir, file) : ''}:${line} ${path}`,
      ),
  };
}

const calling = (...calls) =>
  `steps:\n${calls.map((call, at) => `  - { id: c${at}, type: flow, ${call} }\n`).join('')}`;
const LEAF = 'steps:\n  - { id: a, type: bash, command: x }\n';

/** The command is on line 7 of each. */
const NESTED = {
  yaml: (command) => `steps:
  - id: g
    type: group
    steps:
      - id: a
        type: bash
        command: "${command}"
`,
  json: (command) => `{
  "steps": [{
    "id": "g", "type": "group",
    "steps": [{
      "id": "a",
      "type": "bash",
      "command": "${command}"
    }]
  }]
}`,
  toml: (command) => `[[steps]]
id = "g"
type = "group"
[[steps.steps]]
id = "a"
type = "bash"
command = "${command}"
`,
};

test.each(Object.entries(NESTED))(
  'a problem two calls down in %s has its own file and line, once',
  async (ending, flow) => {
    const leaf = `lib/deep/leaf.${ending}`;
    const having = (command) =>
      project({
        'top.yaml': calling('file: lib/mid.yaml', `file: ${leaf}`),
        'lib/mid.yaml': calling(`file: deep/leaf.${ending}`),
        [leaf]: flow(command),
      });
    const at = ':7 steps[0].steps[0].command';
    const wrong = having('echo {{nothing}}');
    const { checked, errors } = await wrong.load();
    expect(checked).toBeUndefined();
    expect(wrong.places(errors)).toEqual([`unknown_reference ${leaf}${at}`]);
    expect(wrong.places((await wrong.load(leaf)).errors)).toEqual([`unknown_reference ${at}`]);

    const odd = having('echo ${{ inputs.x }}');
    expect(odd.places((await odd.load()).warnings)).toEqual([`foreign_template ${leaf}${at}`]);
  },
);

test("a called flow's faults are reported beside its caller's", async () => {
  const { load, places } = project({
    'top.yaml': calling('file: torn.json', 'file: none.yaml', 'flow: smok', 'flow: smoke, inputs: { n: 1 }'),
    'torn.json': '{\n"steps": [,',
    'flows/smoke.yaml': LEAF,
  });
  const { errors } = await load();
  expect(places(errors).sort()).toEqual([
    'syntax_error torn.json:2 ',
    'unknown_flow :3 steps[1].file',
    'unknown_flow :4 steps[2].flow',
    'unknown_input :5 steps[3].inputs.n',
  ]);
  expect(errors.map(({ message }) => message)).toContain('there is no flow "smok"; did you mean "smoke"?');
});

test('a plan with its called flows in it is valid without their files', async () => {
  const { load, options } = project({
    'top.yaml': calling('flow: mid'),
    'flows/mid.yaml': calling('file: ../leaf.yaml'),
    'leaf.yaml': LEAF,
  });
  const { checked } = await load();
  expect(checked.plan.steps[0].definition.steps[0].definition.steps[0].id).toBe('a');
  expect((await loadPlan(checked.plan, { ...options, flows: root })).checked).toEqual(checked);
});

test.each([
  ['directly', { 'top.yaml': calling('file: top.yaml') }, 'top.yaml -> top.yaml'],
  ['through a link', { 'top.yaml': calling('file: link.yaml') }, 'top.yaml -> top.yaml'],
  [
    'through another',
    {
      'top.yaml': calling('flow: a'),
      'flows/a.yaml': calling('flow: b'),
      'flows/b.yaml': calling('file: a.yaml'),
    },
    'a.yaml -> b.yaml -> a.yaml',
  ],
])('a flow cannot call itself %s', async (_how, files, circle) => {
  const { dir, load } = project(files);
  symlinkSync('top.yaml', join(dir, 'link.yaml'));
  expect((await load()).errors).toMatchObject([
    { line: 2, message: expect.stringContaining(`cannot call itself: ${circle};`) },
  ]);
});

test('calls nest 8 deep, and flows that multiply are refused', async () => {
  const chain = (depth, width) =>
    project({
      ...Object.fromEntries(
        Array.from({ length: depth }, (_, at) => [
          `${at}.yaml`,
          calling(...Array(width).fill(`file: ${at + 1}.yaml`)),
        ]),
      ),
      [`${depth}.yaml`]: LEAF.replace('x }', `x, forEach: [${Array(100).fill(1).join()}] }`),
    }).load('0.yaml');
  expect((await chain(8, 1)).errors).toEqual([]);
  expect((await chain(9, 1)).errors).toMatchObject([{ message: expect.stringContaining('at most 8 deep') }]);
  expect((await chain(3, 4)).errors).toMatchObject([{ code: 'limit_exceeded' }]);
});

test('a plan in a request calls only files in the flows folder', async () => {
  const { dir, options } = project({
    'flows/lib/in.yaml': LEAF,
    'out.yaml': LEAF,
    'flows-old/out.yaml': LEAF,
  });
  const errorsOf = async (file) =>
    (await loadPlan({ steps: [{ id: 'c', type: 'flow', file }] }, options)).errors;
  expect(await errorsOf('lib/in.yaml')).toEqual([]);
  for (const file of ['../out.yaml', '../flows-old/out.yaml', join(dir, 'out.yaml')])
    expect(await errorsOf(file)).toMatchObject([
      { message: expect.stringContaining('can call only files in') },
    ]);
});
