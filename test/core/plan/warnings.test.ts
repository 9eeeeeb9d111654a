import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { z } from 'zod';
import { evaluateCondition } from '../../../src/core/plan/condition.js';
import { validatePlan } from '../../../src/core/plan/validate.js';
import { loadFlow } from '../../../src/platform/documents/flow.js';

const tools = new Map([['write', { input: z.looseObject({}) }]]);
const inputs = {
  dir: { type: 'string' },
  env: { type: 'string' },
  n: { type: 'number' },
  flag: { type: 'boolean' },
  files: { type: 'array' },
};
const bash = (id, more = {}) => ({ id, type: 'bash', command: 'true', ...more });

function warningsOf(steps, more = {}, options = {}) {
  const { errors, warnings } = validatePlan({ inputs, steps, ...more }, { tools, ...options });
  expect(errors).toEqual([]);
  return warnings;
}
const found = (...args: Parameters<typeof warningsOf>) =>
  warningsOf(...args).map(({ code, path }) => `${code} ${path}`);

describe("another tool's template syntax", () => {
  const earlier = ['build', 'json', 'count', 'index', 'template'].map((id) => bash(id));
  const inCommand = (command) => warningsOf([bash('a', { command, forEach: [1] }), ...earlier]);

  test.each([
    ['{{ inputs.dir | upper }}', '{{inputs.dir}}'],
    ["{{ inputs['dir'] | default('x') }}", '{{inputs.dir}}'],
    ['{{ inputs.typo | upper }}', '{{inputs.typo}}'],
    ['${{ inputs.dir }}', '{{inputs.dir}}'],
    ["'${{inputs.dir}}'", '{{inputs.dir}}'],
    ['${{ github.event.inputs.dir }}', '{{inputs.dir}}'],
    ['${{ steps.build.outputs.sha }}', '{{build}}'],
    ['${{ needs.build.result }}', '{{build}}'],
    ['${{ build }}', '{{build}}'],
    ['${{ item }}', '{{item}}'],
    ['${{ secrets.NPM_TOKEN }}', '$NPM_TOKEN'],
    ['"${{ github.sha }}"', 'bad substitution'],
    ['{{ inputs.n + 1 }}', '{{inputs.n}}'],
    ['{{ inputs.files[-1] }}', '{{inputs.files}}'],
    ['{{ inputs.{{item}} }}', 'inner reference'],
    ['{{ build | trim }}', '{{build}}'],
    ['{{ build.files|length }}', '{{build}}'],
    ['{{ build or "none" }}', '{{build}}'],
    ['{{ build.trim() }}', '{{build}}'],
    ['{{ upper(build) }}', '{{build}}'],
    ['{{#if inputs.flag}}', '{{inputs.flag}}'],
    ['{{#each build}}', '{{build}}'],
    ['{{ dir | upper }}', '{{inputs.dir}}'],
    ['{{ item | basename }}', '{{item}}'],
    ['{{ .inputs.dir }}', '{{inputs.dir}}'],
    ['{{- inputs.dir -}}', '{{inputs.dir}}'],
    ['{{\n inputs.dir }}', '{{inputs.dir}}'],
    ['{{{inputs.dir}}}', 'leaves a brace'],
    ['{{inputs.dir}', 'ends with }}'],
    ['{inputs.dir}}', '{{inputs.dir}}'],
    ['{inputs.dir}', '{{inputs.dir}}'],
    ['${inputs.dir}', '{{inputs.dir}}'],
    ['$inputs.dir', '{{inputs.dir}}'],
    ['${steps.build.output}', '{{build}}'],
    ['$(params.dir)', '{{inputs.dir}}'],
    ['$[[ inputs.dir ]]', '{{inputs.dir}}'],
    ['"<< parameters.dir >>"', '{{inputs.dir}}'],
    ['"<%= inputs.dir %>"', '{{inputs.dir}}'],
    ['{% if inputs.flag %}', '{{inputs.flag}}'],
    ['{% for f in inputs.files %}', '{{inputs.files}}'],
  ])('is noticed in %j', (text, advice) => {
    expect(inCommand(`echo ${text}`)).toEqual([
      { code: 'foreign_template', path: 'steps[0].command', message: expect.stringContaining(advice) },
    ]);
  });

  test.each([
    'echo {{inputs.dir}} {{ build.files[0] }} {{item}}',
    'echo \'{"a":{{inputs.n}}}\' "${{{inputs.dir}}}" \\textbf{{{build}}}',
    'docker inspect --format \'{{.Id}} {{json .Config}} {{ index .RepoDigests 0 }} {{.State.Status | printf "%q"}}\'',
    "docker ps --format 'table {{.ID}}\\t{{.Names}}' --filter name={{inputs.dir}}",
    'kubectl get pods -o go-template=\'{{range $i, $p := .items}}{{$p.dir}}{{ template "x" }}\\{{end}}\'',
    "gh pr list --template '{{range .}}{{.dir}} {{.build}}\\{{end}}'",
    "jq -n '[inputs.dir] | {a: {b: .c}} | {dir: inputs.dir}'",
    "jq --argjson inputs {{inputs}} '$inputs.dir'",
    "awk '{{print $1}} {{ count++ }} {{print count}} {{count += 1}} END {print count}'",
    'python3 -c "print(f\'{{count: 1}} {{\\"a\\": {x}}}\')"',
    "node -e 'const inputs = {dir: 1}; console.log(`${inputs.dir}`)'",
    "echo \\{{ inputs.dir | upper }} '$\\{{ inputs.dir }}' \\{{build}}",
    "echo '${{ github.sha }}' \\${{ matrix.os }} \"it's\" '${{ secrets.X }}' # ${{ env.X }}",
    "cat > ci.yml <<'EOF'\nrun: echo ${{ inputs.other }} ${{ steps.other.outputs.x }} ${{ secrets.X }}\nEOF",
    "echo '{{ user.name | upper }}' {a,b} ${HOME} ${files[0]:-x} {{inputs.files}}",
  ])('is not seen in %j', (command) => expect(inCommand(command)).toEqual([]));

  test('is noticed in every field that takes references, at the path as written', () => {
    const wrong = '${{ inputs.dir }}';
    const steps = [
      bash('a', { stdin: wrong, env: { X: wrong }, undo: wrong, for_each: [wrong] }),
      { id: 'b', type: 'tool', tool: 'write', args: { deep: [{ text: wrong }] } },
      { id: 'c', type: 'agent', prompt: wrong, description: wrong },
      { id: 'd', type: 'approval', message: wrong },
    ];
    expect(
      warningsOf(steps, { output: { x: wrong } })
        .map(({ path }) => path)
        .sort(),
    ).toEqual([
      'output.x',
      'steps[0].env.X',
      'steps[0].for_each[0]',
      'steps[0].stdin',
      'steps[0].undo',
      'steps[1].args.deep[0].text',
      'steps[2].prompt',
      'steps[3].message',
    ]);
  });
});

test.each([
  [bash('a', { when: '"{{inputs.env}}" == "prod"' }), 'unfilled_reference steps[0].when'],
  [{ id: 'a', type: 'approval', approvers: ['{{inputs.dir}}'] }, 'unfilled_reference steps[0].approvers[0]'],
  [
    { id: 'a', type: 'tool', tool: 'write', args: { '{{inputs.dir}}': 1 } },
    'unfilled_reference steps[0].args["{{inputs.dir}}"]',
  ],
  [bash('a', { command: 'echo {{inputs.n.value}}' }), 'missing_part steps[0].command'],
  [bash('a', { command: 'echo {{ok.approver}}' }), 'missing_part steps[0].command'],
  [bash('a', { command: 'echo {{all.other}}' }), 'missing_part steps[0].command'],
  [bash('a', { command: 'echo {{ok.by}} {{all.ok.status}} {{inputs.dir.key}}' })],
  [bash('a', { forEach: '{{inputs.n}}' }), 'not_a_list steps[0].forEach'],
  [bash('a', { forEach: ['{{inputs.files}}'] }), 'not_a_list steps[0].forEach'],
  [bash('a', { forEach: ['{{inputs.dir}}'] })],
  [bash('a', { env: { PATH: 'bin:$PATH' } }), 'unexpanded_variable steps[0].env.PATH'],
  [bash('a', { env: { TOKEN: '${NPM_TOKEN}' } }), 'unexpanded_variable steps[0].env.TOKEN'],
  [bash('a', { env: { PRICE: '$5', PATTERN: '^a$', PASSWORD: 'pa$word' } })],
  [bash('a', { cwd: '~/site' }), 'unexpanded_variable steps[0].cwd'],
  [bash('a', { command: 'rm -r "build/$dir"' }), 'unexpanded_variable steps[0].command'],
  [bash('a', { command: 'echo ${item}', forEach: [1] }), 'unexpanded_variable steps[0].command'],
  [bash('a', { command: 'for dir in a b; do echo $dir $env; done', env: { env: 'x' } })],
])('values: %j', (step, ...expected) => {
  const others = [
    { id: 'ok', type: 'approval' },
    { id: 'all', type: 'merge', deps: ['ok'] },
  ];
  expect(found([step, ...others])).toEqual(expected.filter((one) => typeof one === 'string'));
});

describe('approvers', () => {
  const steps = [{ id: 'ok', type: 'approval', approvers: ['alice', 'alcie', 'ci'] }];

  test('must be tokens that may approve', () => {
    const tokens = new Map([
      ['alice', { mayApprove: true }],
      ['ci', { mayApprove: false }],
    ]);
    expect(warningsOf(steps, {}, { tokens })).toMatchObject([
      {
        code: 'unknown_approver',
        path: 'steps[0].approvers[1]',
        message: expect.stringContaining('did you mean "alice"?'),
      },
      {
        code: 'unknown_approver',
        path: 'steps[0].approvers[2]',
        message: expect.stringContaining('lacks the role approver'),
      },
    ]);
  });

  test('are not judged where the tokens are unknown', () => expect(found(steps)).toEqual([]));
});

test('an approval that needs more people than there are tokens', () => {
  const tokens = (...names) => ({ tokens: new Map(names.map((name) => [name, { mayApprove: true }])) });
  const ok = (rules) => [{ id: 'ok', type: 'approval', ...rules }];
  expect(found(ok({ quorum: 2 }), {}, tokens('admin'))).toEqual(['unknown_approver steps[0].quorum']);
  expect(found(ok({ selfApproval: false }), {}, tokens('admin'))).toEqual([
    'unknown_approver steps[0].selfApproval',
  ]);
  expect(found(ok({ quorum: 2, selfApproval: false }), {}, tokens('admin', 'ana'))).toEqual([]);
});

test('an answer that an approval does not ask for', () => {
  const ok = { id: 'ok', type: 'approval', quorum: 2, fields: { reason: { type: 'string' } } };
  const reading = (command) => found([ok, bash('say', { command })]);
  expect(reading('echo {{ok.fields.reason}} {{ok.approvals[0].by}}')).toEqual([]);
  expect(reading('echo {{ok.fields.raeson}}')).toEqual(['missing_part steps[1].command']);
});

test('a header that names a variable which is not among its secrets, or lacks the braces', () => {
  const headers = { listed: '${A}', unlisted: '${B}', bare: '$A', price: '$USD' };
  const step = { id: 'get', type: 'tool', tool: 'http', secrets: ['A'], args: { headers } };
  expect(found([step], {}, { openTools: () => true })).toEqual(
    ['unlisted', 'bare'].map((name) => `unexpanded_variable steps[0].args.headers.${name}`),
  );
});

test('an approval that nothing waits for holds back no later step', () => {
  const ok = { id: 'ok', type: 'approval' };
  expect(found([ok, bash('deploy')])).toEqual(['unguarded_step steps[0]']);
  expect(found([ok, bash('deploy', { deps: ['ok'] })])).toEqual([]);
  expect(found([bash('deploy'), ok])).toEqual([]);
  expect(found([{ ...ok, deps: ['test'] }, bash('build'), bash('test', { deps: ['build'] })])).toEqual([]);
});

describe('a condition', () => {
  const optional = { required: false };
  const maybe = { when: 'inputs.flag' };

  test.each([
    ['steps.t.status == "failed"', {}, {}, 'give "t" required: false'],
    ["'failed' == steps['t'].status && inputs.flag", maybe, {}, 'give "t" required: false'],
    ['steps.t.status != "completed"', {}, {}, 'give "t" required: false'],
    ['!(steps.t.status == "completed")', {}, {}, 'give "t" required: false'],
    ['steps.t.status in ["failed", "cancelled"]', {}, {}, 'give "t" required: false'],
    ['steps.t.status == "failed"', optional, { deps: ['t'] }, 'take "t" out of'],
    ['steps.t.status == "failed"', optional, { command: 'echo {{t}}' }, 'take "t" out of'],
    ['steps.t.status == "success"', {}, {}, 'a status is never "success"'],
    ['steps.t.status == "skipped"', {}, {}, 'can never be true'],
    ['steps.t.status == "skipped"', maybe, { deps: ['t'] }, '"t", which it needs'],
    ['!inputs.flag', maybe, { deps: ['t'] }, '"t", which it needs'],
    ['inputs.flag == "true"', {}, {}, 'leave out the quotes'],
    ['inputs.env == "a" && inputs.env == "b"', {}, {}, 'can never be true'],
    ['inputs.n > 5 && inputs.n < 3', {}, {}, 'can never be true'],
  ])('%s cannot hold after %j in %j', (when, first, second, advice) => {
    expect(
      warningsOf([bash('t', first), bash('b', { when, ...second }), bash('c', { deps: ['b'] })]),
    ).toMatchObject([{ path: 'steps[1].when', message: expect.stringContaining(advice) }]);
  });

  test.each([
    ['steps.t.status == "failed"', optional],
    ['steps.t.status != "failed"', {}],
    ['steps.t.status != "completed"', maybe],
    ['steps.t.status == "skipped"', maybe],
    ['steps.t.output == "1" && steps.t.output == 1', {}],
    ['inputs.n > 1 && inputs.n < 2', {}],
    ['inputs.env == 1 || inputs.env', {}],
    ['false', {}],
  ])('%s may hold after %j', (when, first) =>
    expect(found([bash('t', first), bash('b', { when })])).toEqual([]),
  );

  test("of a merge may test a required step's failure", () => {
    expect(
      found([bash('t'), { id: 'm', type: 'merge', deps: ['t'], when: 'steps.t.status == "failed"' }]),
    ).toEqual([]);
  });

  test('never sees a rejection in the output of an approval', () => {
    const after = (value) => [
      { id: 'ok', type: 'approval' },
      bash('b', { when: `steps.ok.output.decision == "${value}"` }),
    ];
    expect(found(after('reject'))).toEqual(['dead_condition steps[1].when']);
    expect(found(after('approve'))).toEqual([]);
  });
});

describe('a step that reads two branches', () => {
  const branches = (left, right, join = bash('join', { command: 'echo {{a}} {{b2}}' })) => [
    join,
    bash('t', { required: false }),
    bash('a', { when: left }),
    bash('b', { when: right }),
    bash('b2', { deps: ['b'] }),
  ];

  test.each([
    ['inputs.env == "prod"', 'inputs.env != "prod"'],
    ['inputs.env == "prod"', "inputs['env'] == 'staging'"],
    ['inputs.env in ["a", "b"]', '!(inputs.env in ["b", "a"])'],
    ['inputs.env == "a" || inputs.env == "b"', 'inputs.env == "c" && inputs.flag'],
    ['inputs.flag', '!inputs.flag'],
    ['inputs.flag == true', 'inputs.flag == false'],
    ['inputs.n > 3', '3 >= inputs.n'],
    ['size(inputs.files) > 0', 'size( inputs.files ) == 0'],
    ['inputs.dir.matches("x")', "!inputs.dir.matches('x')"],
    ['inputs.dir == inputs.env', 'inputs.dir != inputs.env'],
    ['steps.t.status == "completed"', 'steps.t.status == "failed"'],
    ['inputs.flag', 'steps.a.status == "skipped"'],
  ])('is always skipped after %s and %s', (left, right) => {
    expect(warningsOf(branches(left, right))).toMatchObject([
      {
        code: 'never_runs',
        path: 'steps[0]',
        message: expect.stringContaining('"a" and "b2", which never both run'),
      },
    ]);
    expect(found(branches(left, right, { id: 'join', type: 'merge', deps: ['a', 'b2'] }))).toEqual([]);
  });

  test.each([
    ['inputs.env == "prod"', 'inputs.dir != "prod"'],
    ['inputs.env != "prod"', 'inputs.env != "staging"'],
    ['inputs.n >= 3', 'inputs.n <= 3'],
    ['inputs.flag', '!inputs.flag || inputs.n > 1'],
  ])('may run after %s and %s', (left, right) => expect(found(branches(left, right))).toEqual([]));

  test('may run when the branches choose among items', () => {
    const each = (id, when) => bash(id, { forEach: [1, 2], when });
    expect(found([each('a', 'item == 1'), each('b', 'item != 1'), bash('c', { deps: ['a', 'b'] })])).toEqual(
      [],
    );
  });

  test('is never said to be skipped if some inputs make it run', () => {
    const { condition } = fc.letrec((tie) => ({
      condition: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(
          ...[
            'inputs.flag',
            'inputs.env == "1"',
            'inputs.env != "2"',
            'inputs.env == 1',
            'inputs.env in ["1", "2"]',
          ],
          ...['inputs.n > 1', 'inputs.n <= 1', '2 > inputs.n', 'inputs.n == 2', 'inputs.n < inputs.env'],
        ),
        tie('condition').map((inner) => `!(${inner})`),
        fc
          .tuple(tie('condition'), fc.constantFrom('&&', '||'), tie('condition'))
          .map((parts) => `(${parts.join(' ')})`),
      ),
    }));
    const worlds = [true, false].flatMap((flag) =>
      ['1', '2', '3'].flatMap((env) =>
        [0, 1, 1.5, 2, 4].map((n) => ({ inputs: { flag, env, n }, steps: {} })),
      ),
    );
    fc.assert(
      fc.property(condition, condition, (left, right) => {
        if (found(branches(left, right)).length === 0) return true;
        return !worlds.some((world) => evaluateCondition(`(${left}) && (${right})`, world));
      }),
      { numRuns: 150 },
    );
  });
});

test('a huge plan is checked to its end, beside text that is made to be slow', () => {
  const chain = Array.from({ length: 4000 }, (_, n) =>
    bash(`s${n}`, {
      deps: n > 1 ? [`s${n - 1}`, `s${n - 2}`] : [],
      when: `inputs.n != ${n} || inputs.env == "${n}"`,
    }),
  );
  const texts = ['{{ ', '${{ a }} ', '{% if ', '$inputs.', '{{a-', '"\\', ' '].map((piece, n) =>
    bash(`t${n}`, { command: `echo ${piece.repeat(30_000)}` }),
  );
  expect(warningsOf([...chain, ...texts]).filter(({ path }) => /^steps\[[0-3]?\d{1,3}\]/.test(path))).toEqual(
    [],
  );
});

test('no example has a warning', async () => {
  const files = readdirSync('examples', { recursive: true }).filter((name) =>
    /\.(yaml|json|toml)$/.test(name),
  );
  const rules = { tools: new Map(), openTools: () => true, tokens: new Map() };
  const flows = await Promise.all(files.map((name) => loadFlow(join('examples', name), rules)));
  expect(flows.filter(({ checked }) => checked).length).toBeGreaterThanOrEqual(5);
  expect(flows.flatMap(({ warnings }) => warnings)).toEqual([]);
});
