import fc from 'fast-check';
import { z } from 'zod';
import { validatePlan } from '../../../src/core/plan/validate.js';
import { KEY } from './key.js';
import { QUORUMS } from './quorum.js';

const tools = new Map(['calc', 'post'].map((name) => [name, { input: z.object({ name: z.string() }) }]));
const IDS = ['a', 'constructor', '1', 'plan', 'toString', '0', 'budget', 'z-z'];

export function checked(plan, frozen = []) {
  const { checked, errors } = validatePlan(plan, { tools, known: new Set(frozen) });
  if (!checked) throw new Error(`Not a valid plan: ${JSON.stringify(errors)}`);
  return checked;
}

/** A plan's steps at every depth, each under its id in a run, less the places of items. */
export function* byPath({ steps, finally: last = [] }, prefix = '') {
  for (const def of [...steps, ...last]) {
    yield [prefix + def.id, def];
    if (def.type === 'group' || def.type === 'flow')
      yield* byPath(def.definition ?? def, `${prefix}${def.id}/`);
  }
}

/** By the ids that nested.ts gives those steps. */
export const isFinally = (id) => id?.startsWith('last') === true;

export const sometimes = (arbitrary, oneIn = 4) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: oneIn - 1 }, { arbitrary, weight: 1 });

export const sketch = fc.record({
  type: fc.constantFrom('bash', 'bash', 'bash', 'tool', 'agent', 'agent', 'approval', 'merge'),
  deps: fc.array(fc.nat(7), { maxLength: 2 }),
  watches: sometimes(fc.nat(7), 5),
  forEach: sometimes(fc.constant([1, 2])),
  required: sometimes(fc.constant(false), 3),
  retries: sometimes(fc.integer({ min: 1, max: 2 }), 3),
  accept: sometimes(fc.constantFrom(['check'], ['check', 'check again'])),
  undoable: fc.boolean(),
  effect: sometimes(fc.constantFrom('read', 'idempotent', 'once')),
  approvers: sometimes(fc.constant(['ann'])),
  quorum: sometimes(fc.constantFrom(...QUORUMS), 2),
  agent: fc.record({
    model: sometimes(fc.constantFrom('handoff', 'handoff', 'capable'), 2),
    readonly: sometimes(fc.constant(true), 2),
    maxTurns: sometimes(fc.integer({ min: 1, max: 4 })),
  }),
  copy: sometimes(
    fc.constantFrom(
      { isolate: true },
      { protect: ['test/**'] },
      { attempts: ['efficient', 'capable'], model: undefined },
      {
        attempts: ['efficient', 'efficient', 'capable'],
        protect: ['test/**'],
        model: undefined,
        accept: ['check'],
      },
    ),
    2,
  ),
  timeout: sometimes(fc.constantFrom('5s', '1h')),
});

/** Edges lead only to earlier steps, so every graph is free of cycles. */
export function stepFrom(
  { type, deps, watches, forEach, undoable, effect, approvers, quorum, agent, copy, ...common },
  index,
  prefix = '',
) {
  const earlier = (pick) => IDS[pick % index];
  const id = IDS[index];
  const description = prefix + id;
  const undo = undoable ? `undo work ${description} {{${id}}}` : undefined;
  const own = {
    bash: { command: `work ${description}`, forEach, undo, effect },
    tool: {
      tool: effect === 'read' ? 'calc' : 'post',
      args: { name: `work ${description}` },
      forEach,
      undo,
      effect,
    },
    agent: { prompt: 'work', forEach, accept: agent.model ? ['check'] : common.accept, ...agent, ...copy },
    approval: { forEach, approvers, ...quorum },
    merge: {},
  }[type];
  const watching = index > 0 ? `steps["${earlier(watches)}"].status == "completed"` : 'true';
  const when = watches === undefined ? undefined : watching;
  return { id, description, type, deps: index > 0 ? deps.map(earlier) : [], when, ...common, ...own };
}

export const flatPlans = fc
  .record({
    steps: fc.array(sketch, { minLength: 1, maxLength: IDS.length, size: 'max' }),
    reversed: fc.boolean(),
    maxParallel: sometimes(fc.integer({ min: 1, max: 3 }), 2),
    accept: sometimes(fc.constant(['check the run'])),
    output: sometimes(fc.constant('{{a}}'), 2),
  })
  .map(({ steps, reversed, ...rest }) => {
    const listed = steps.map((step, index) => stepFrom(step, index));
    return { ...rest, steps: reversed ? listed.reverse() : listed };
  });

const requests = fc.record({
  goal: sometimes(fc.constant('a goal'), 2),
  review: sometimes(fc.constant(true), 5),
  replan: fc.constantFrom('on_failure', 'on_failure', 'on_change', 'every_step', 'never'),
  accept: sometimes(fc.constant(['check the goal']), 2),
  planOnly: sometimes(fc.constant(true), 30),
  oneAgent: sometimes(fc.constant(true), 5),
  files: fc.record({
    snapshots: sometimes(fc.boolean(), 2),
    isolate: sometimes(
      fc.record({
        apply: fc.constantFrom('ask', 'ask', 'auto', 'never'),
        protect: sometimes(fc.constant(['spec/**']), 3),
      }),
      3,
    ),
  }),
  budget: fc.record({
    usd: sometimes(fc.constantFrom(0.004, 0.07, 0.29, 0.9), 2),
    tokens: sometimes(fc.constantFrom(6000, 20_000, 70_000)),
    modelCalls: sometimes(fc.nat(6)),
    maxReplans: fc.nat(3),
    maxSteps: sometimes(fc.integer({ min: 1, max: 4 })),
    duration: sometimes(fc.constantFrom('10s', '2h'), 6),
    onExhausted: sometimes(fc.constant('stop'), 2),
    onUnavailable: sometimes(fc.constant('wait'), 3),
  }),
});

/** A goal's one agent differs from a flow's only where it can be asked for changes. */
function isolatingOneAgent(request) {
  const { goal, oneAgent, files } = request;
  return goal && oneAgent
    ? { ...request, files: { ...files, isolate: files.isolate ?? { apply: 'ask' } } }
    : request;
}

/** Only a flow has a concurrency key. */
function sometimesKeyed(scenario) {
  const { request, dice } = scenario;
  const isKeyed = !request.goal && !request.planOnly && dice.length % 3 === 1;
  return isKeyed ? { ...scenario, request: { ...request, concurrency: KEY } } : scenario;
}

/** The run is forked after that many moves, or else at its first ending. The next fork is of that fork. */
const forks = fc.array(
  fc.record({ moves: fc.nat(80), pick: fc.nat(99), message: sometimes(fc.constant('another way')) }),
  { minLength: 1, maxLength: 2 },
);

/** A plan, a request, its forks, and the dice that settle everything that the world leaves to chance. */
export const scenariosOf = (plan) =>
  fc.noBias(
    fc
      .record({
        plan,
        request: requests.map(isolatingOneAgent),
        forks: sometimes(forks, 3),
        dice: fc.array(fc.nat(9999), { maxLength: 1500, size: 'max' }),
      })
      .map(sometimesKeyed),
  );
