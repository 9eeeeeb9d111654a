import { z } from 'zod';
import { bash, call, checked, errorsOf, group, validate } from './plans.js';

const wait = (more) => ({ id: 'w', type: 'wait', ...more });
const sub = (more = {}) => ({ steps: [bash('x')], ...more });
const one = (text) => [expect.stringContaining(text)];

/** Each place where a step can stand, and its path there. */
const PLACES: [string, (step) => object][] = [
  ['steps[0]', (step) => ({ steps: [step] })],
  ['steps[0].steps[0].steps[0]', (step) => ({ steps: [group('g', [group('h', [step])])] })],
  ['finally[0].steps[0]', (step) => ({ ...sub(), finally: [group('g', [step])] })],
  ['steps[0].definition.finally[0]', (step) => ({ steps: [call('c', sub({ finally: [step] }))] })],
];

test.each([
  [bash('a', { maxIterations: 2 }), '.maxIterations: "maxIterations" has no meaning without "until"'],
  [bash('a', { every: '1s' }), '.every: "every" has no meaning without "until"'],
  [bash('a', { backoff: '1s' }), '.backoff: "backoff" has no meaning without "retries"'],
  [bash('a', { maxParallel: 1 }), '.maxParallel: "maxParallel" has no meaning without "forEach"'],
  [bash('a', { failFast: true }), '.failFast: "failFast" has no meaning without "forEach"'],
  [bash('a', { until: 'true', maxIterations: 100_001 }), '.maxIterations: '],
  [bash('a', { until: '1 +' }), '.until: '],
  [wait({}), ': a wait step needs one of "duration", "time", "event"'],
  [wait({ duration: '1s', event: 'e' }), '.event: give only one of'],
  [wait({ duration: '1s', timeout: '2s' }), '.timeout: only a wait for an "event" has a timeout'],
  [wait({ duration: 'soon' }), '.duration: expected a duration'],
  [wait({ duration: '{{ 1 + 1 }}s' }), '.duration: expected a duration'],
  [wait({ time: '2031-01-31T09:00:00' }), '.time: expected a date and a time with a zone'],
  [wait({ time: '2031-02-30T09:00:00Z' }), '.time: expected a date and a time with a zone'],
  [wait({ event: 'two words' }), '.event: expected a name of up to 200'],
  [{ id: 'a', type: 'flow' }, ': a flow step needs one of "flow", "file"'],
  [call('a', sub(), { file: 'sub.yaml' }), '.file: give only one of "flow", "file"'],
  [
    { id: 'a', type: 'loop' },
    '.type: unknown step type "loop"; to repeat a step or a group, give it "until"',
  ],
  [group('a', []), '.steps: must not be empty'],
  [
    group('a', [bash('b')], { timeout: '1s' }),
    '.timeout: "timeout" has no meaning on a step of type group; put it',
  ],
  [{ id: 'a', type: 'tool', tool: 'none' }, '.tool: unknown tool "none"'],
  [bash('a', { command: 'refused' }), '.command: no'],
  [{ id: 'a', type: 'agent', prompt: 'x', protect: ['../x'] }, '.protect[0]: "../x" has ".."'],
  [{ id: 'a', type: 'agent', prompt: 'x', model: 'no/such' }, '.model: "no/such" is not under "models"'],
])('a mistake is found wherever its step stands: %j', (step, expected) => {
  const rules = { checkCommand: (command) => (command === 'refused' ? 'no' : undefined), models: [] };
  for (const [path, planWith] of PLACES)
    expect(errorsOf(planWith(step), rules)).toEqual(one(path + expected));
});

test.each(PLACES.slice(2))('nothing at %s has an undo', (path, planWith) => {
  expect(errorsOf(planWith(bash('a', { undo: 'true' })))).toEqual(
    one(`${path}.undo: nothing in "finally" is undone`),
  );
});

test.each(PLACES)('loose spellings are read at %s', (_path, planWith) => {
  const loose = [
    {
      ID: 1,
      Type: 'Bash',
      command: true,
      Until: true,
      max_iterations: '3',
      timeout_ms: 5,
      accept: 'verify: x',
    },
    { id: 'b', type: 'bash', command: 'x', 'for-each': { Lines: 1 }, fail_fast: 'yes', deps: 1, Join: 'Any' },
    { id: 'c', type: 'GROUP', Steps: { id: 'd', type: 'Wait', Event: 7 } },
  ];
  const plain = [
    bash('1', { until: 'true', maxIterations: 3, timeout: '5ms', accept: ['x'] }),
    bash('b', { command: 'x', forEach: { lines: '1' }, failFast: true, deps: ['1'], join: 'any' }),
    group('c', [{ id: 'd', type: 'wait', event: '7' }]),
  ];
  const written = planWith({ id: 'z', type: 'group', nodes: loose });
  expect(checked(written).plan).toEqual(planWith(group('z', plain)));
});

test('one step stands for a list of one, and steps by name are refused', () => {
  expect(checked({ steps: bash('a'), Finally: bash('f') }).plan).toEqual({
    steps: [bash('a')],
    finally: [bash('f')],
  });
  expect(errorsOf({ steps: [group('g', { a: { type: 'bash' } })] })).toEqual(
    one('steps[0].steps: expected a list'),
  );
});

test.each([
  [{ steps: [group('g', [bash('a', { while: 'true' })])] }, 'until'],
  [{ steps: [bash('a')], always: [] }, 'finally'],
  [{ steps: [bash('a')], finally: [bash('f', { retry_delay: '1s' })] }, 'backoff'],
])("another tool's word gets a hint: %j", (plan, meant) => {
  expect(errorsOf(plan)).toEqual(one(`did you mean "${meant}"`));
});

describe('a call of a flow', () => {
  const inputs = { host: { type: 'string' }, n: { type: 'integer', maximum: 5, default: 1 } };
  const giving = (given) => ({ steps: [bash('a'), call('c', sub({ inputs }), { inputs: given })] });

  test.each([
    [{}, 'missing_input steps[1].inputs: the called flow needs the input "host" (string)'],
    [{ host: 'h', n: 6 }, 'invalid_value steps[1].inputs.n: the input "n"'],
    [
      { host: 'h', hots: 1 },
      'unknown_input steps[1].inputs.hots: the called flow has no input "hots"; did you mean "host"?',
    ],
  ])('with the inputs %j is refused', (given, expected) => {
    expect(errorsOf(giving(given))).toEqual(one(expected));
  });

  test('takes literals as the declared type, and leaves references for the run', () => {
    expect(checked(giving({ host: 1, n: '2' })).plan.steps[1].inputs).toEqual({ host: '1', n: 2 });
    expect(checked(giving({ host: 'h', n: '{{a}}' })).links[1].needs).toEqual(['a']);
  });

  test.each(['isolate', 'snapshots'])("needs the called flow's %s in each caller", (field) => {
    const safe = (more) => sub({ [field]: true, ...more });
    const middle = { steps: [call('d', safe({}))] };
    expect(errorsOf({ steps: [call('c', safe({}))] })).toEqual(one(`has "${field}: true"`));
    expect(errorsOf(safe({ steps: [call('c', middle)] }))).toEqual(
      one(`definition.steps[0].flow: the called flow has "${field}`),
    );
    checked(safe({ steps: [call('c', safe(middle))] }));
  });

  test("needs the called flow's key, in the caller's terms", () => {
    const keyed = sub({ inputs, concurrency: { key: 'd-{{inputs.host}}-{{inputs.n}}' } });
    const caller = (key) => ({
      inputs: { env: { type: 'string' } },
      concurrency: key && { key },
      steps: [call('c', keyed, { inputs: { host: '{{ inputs.env }}' } })],
    });
    for (const key of [undefined, 'd-{{inputs.env}}'])
      expect(errorsOf(caller(key))).toEqual(one('give this flow the key "d-{{inputs.env}}-1"'));
    checked(caller('d-{{ inputs.env }}-1'));
  });

  test.each([
    [{ steps: [call('c', sub({ origin: 'model' }))] }, "would gain this flow's trust"],
    [{ steps: [group('g', [call('c', sub({ finally: [bash('f')] }))], { until: 'true' })] }, 'in a loop'],
    [{ ...sub(), finally: [call('c', sub({ finally: [bash('f')] }))] }, 'cannot be called in "finally"'],
    [{ steps: [call('c', sub({ accept: ['a\0'] }))] }, 'definition.accept[0]: a command cannot contain'],
    [{ steps: [call('c', undefined)] }, 'unknown_flow steps[0].flow: a flow cannot be read here'],
  ])('is refused: %#', (plan, expected) => {
    expect(errorsOf(plan)).toEqual(one(expected));
  });
});

describe("a model's plan", () => {
  test('cannot call a flow, and makes nobody read one', () => {
    const called = () => expect('a file was read').toBeUndefined();
    for (const definition of [undefined, sub()]) {
      const plan = { origin: 'model', steps: [group('g', [call('c', definition)])] };
      expect(errorsOf(plan, { called })).toEqual(
        one("steps[0].steps[0].type: a model's plan cannot call a flow"),
      );
    }
  });

  test.each([
    [{ finally: [bash('f')] }, 'cannot have "finally"'],
    [{ env: { A: 'b' } }, 'cannot have "env"'],
    [{ steps: [group('g', [{ id: 'a', type: 'agent', prompt: 'x', model: 'a/b' }])] }, 'may choose only'],
    [
      { steps: [group('g', [{ id: 'a', type: 'tool', tool: 'http', secrets: ['S'] }])] },
      'cannot give secrets',
    ],
  ])('cannot have %j', (fields, expected) => {
    const tools = new Map([['http', { input: z.looseObject({}) }]]);
    expect(errorsOf({ origin: 'model', ...sub(fields) }, { tools })).toEqual(one(expected));
  });
});

describe('the limits', () => {
  const nested = (depth, step = bash('a')) =>
    depth === 0 ? step : nested(depth - 1, depth % 2 ? group('g', [step]) : call('c', { steps: [step] }));

  test('allow groups and called flows 8 deep', () => {
    checked({ steps: [nested(8)] });
    expect(errorsOf({ steps: [nested(9)] })).toEqual(one('groups and called flows nest at most 8 deep'));
  });

  test('count inner steps for each item, and towards maxSteps', () => {
    const forEach = Array.from({ length: 71 }, (_, index) => index);
    expect(errorsOf({ steps: [group('g', [bash('a', { forEach })], { forEach })] })).toEqual(
      one('5112 steps after fan-out'),
    );
    const plan = { steps: [group('g', [bash('a'), bash('b')], { until: 'true' })] };
    expect(errorsOf(plan, { maxSteps: 2 })).toEqual(one('the plan has 3 steps'));
    expect(validate(plan, { maxSteps: 3 }).errors).toEqual([]);
  });
});
