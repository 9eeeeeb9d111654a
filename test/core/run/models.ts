import { checked } from './scenarios.js';

const TIERS = { capable: ['big', 'spare'], efficient: ['small'] };
const PRICES = { big: { input: 3e6, output: 15e6 }, spare: null, small: { input: 150_001, output: 600_001 } };
const error = (type) => ({ type, message: type });

/** The most that a provider can charge for a request. */
export function mostFor({ inputTokens, outputTokens, microUsdPerMtok: price }) {
  const microUsd = price && Math.ceil((inputTokens * price.input + outputTokens * price.output) / 1e6);
  return { tokens: inputTokens + outputTokens, microUsd };
}

export function quote({ tier, passed, overflowed }, { dice }, { id }) {
  if (dice.oneIn(40))
    return { kind: 'failed', error: error(dice.pick(['no_progress', 'model_unavailable'])) };
  const [model = TIERS[tier].at(-1), fallback = null] = TIERS[tier].filter((name) => !passed.includes(name));
  return {
    kind: 'quote',
    head: `head ${id}`,
    model,
    fallback,
    choices: TIERS[tier],
    task: overflowed === 'refused' || dice.oneIn(20) ? 'summary' : 'turn',
    inputTokens: dice.pick([1000, 30, 9000]),
    outputTokens: 32_000,
    floors: { shared: 4096, alone: 512 },
    microUsdPerMtok: PRICES[model],
    downgrades: dice.oneIn(20) ? ['no caching'] : [],
  };
}

export function unanswered(call, treatment, charge, waitMs = 0, more = {}) {
  return {
    kind: 'unanswered',
    model: call.input.quote.model,
    charge,
    treatment,
    message: treatment,
    waitMs,
    ...more,
  };
}

export function replied({ id, input: { quote } }, next, outputTokens = 100) {
  const charge = mostFor({ ...quote, outputTokens });
  return { kind: 'replied', model: quote.model, charge, head: `head ${id}`, next };
}

export function model({ stop, quote }, world, call) {
  const { dice } = world;
  const charge = () => dice.pick(['none', 'unknown']);
  if (stop && !dice.oneIn(3)) return unanswered(call, 'retry', charge());
  if (dice.oneIn(world.state.spec.budget.onUnavailable ? 4 : 30)) {
    const limit = { resetsInMs: dice.pick([null, 3000, 7_200_000]) };
    return unanswered(call, dice.pick(['failover', 'retry']), 'none', 2000, { limit });
  }
  if (dice.oneIn(40))
    return unanswered(call, 'failover', mostFor({ ...quote, outputTokens: 9 }), 0, { refused: true });
  if (dice.oneIn(7)) {
    const treatment = dice.pick(['retry', 'retry', 'retry', 'failover', 'compact', 'fatal']);
    return unanswered(call, treatment, charge(), dice.pick([0, 2000]));
  }
  if (quote.relay && dice.oneIn(8)) return unanswered(call, 'retry', 'none', 0, { withdrawn: true });
  if (quote.relay) return replied(call, { to: 'go_on', edits: dice.oneIn(3) || undefined });
  const task = world.tasks.get(call.conversation);
  const next = quote.task === 'summary' ? { to: 'go_on' } : REPLIES[task.for](world, call, task);
  const reply = replied(call, next, dice.pick([100, quote.outputTokens]));
  return dice.oneIn(15) ? { ...reply, charge: 'unknown' } : reply;
}

/** `look` only reads, and `edit` is a known edit. */
export function use(id, tool) {
  return {
    id,
    tool,
    args: { output: {} },
    fingerprint: tool,
    reads: tool === 'look',
    edits: tool === 'edit',
    ...(tool === 'ask' && { question: 'Which?' }),
  };
}

function uses({ dice }, call, tools) {
  const list = Array.from({ length: 1 + dice.below(3) }, (_, n) => use(`${call.id}.${n}`, dice.pick(tools)));
  return { to: 'use_tools', uses: list };
}

const finish = (flag?) => ({ to: 'finish', output: { output: 'done' }, flag });

const REPLIES = {
  agent: (world, call, { mayFlag }) =>
    world.dice.choose(
      [7, () => finish(mayFlag && world.dice.oneIn(3) ? 'a surprise' : undefined)],
      [10, () => uses(world, call, ['look', 'look', 'edit', 'send'])],
      [1, () => ({ to: 'go_on' })],
      [1, () => uses(world, call, ['look', 'ask'])],
      [1, () => ({ to: 'fail', error: error(world.dice.pick(['invalid_output', 'blocked'])) })],
    ),
  planner: (world, call, { steps }) =>
    world.dice.choose(
      [12, () => ({ to: 'propose', plan: steps.length > 0 ? revise(world, steps) : checked(world.plan) })],
      [2, () => uses(world, call, ['look'])],
      [steps.length > 0 ? 4 : 0, () => ({ to: 'keep_plan' })],
      [1, () => ({ to: 'ask', question: 'Which?' })],
      [1, () => finish()],
      [
        steps.length > 0 ? 3 : 1,
        () => ({ to: 'fail', error: error(world.dice.oneIn(4) ? 'blocked' : 'invalid_plan') }),
      ],
    ),
  watcher: ({ dice }) => finish(dice.oneIn(2) ? 'a surprise' : undefined),
  answer: ({ dice }) => (dice.oneIn(8) ? { to: 'fail', error: error('invalid_output') } : finish()),
};

/** Each step of the first plan is listed as it was, renamed, altered or left out. `description` is its first id. */
function revise({ plan, dice }, observed) {
  const frozen = observed.filter(({ status }) => ['completed', 'running'].includes(status));
  const ids = new Map(frozen.map(({ id, def }) => [def.description, id]));
  const listed = plan.steps.flatMap((step) => {
    if (ids.has(step.id)) return dice.oneIn(2) ? [] : [{ ...step, id: ids.get(step.id), undo: undefined }];
    const versions = dice.choose(
      [3, () => [step]],
      [2, () => [{ ...step, id: `${step.id}_2`, undo: step.undo?.replace('}}', '_2}}') }]],
      [
        step.command ? 2 : 0,
        () => [{ ...step, command: `mend ${step.id}`, undo: `undo mend ${step.id} {{${step.id}}}` }],
      ],
      [step.type === 'agent' ? 2 : 0, () => [{ ...step, isolate: true }]],
      [1, () => [{ ...step, undo: undefined }]],
      [1, () => []],
    );
    for (const { id } of versions) ids.set(step.id, id);
    return versions;
  });
  const steps = listed.map(({ deps = [], when, ...step }) => {
    const watched = when?.match(/(?<=\[").*(?="\])/)?.[0];
    return {
      ...step,
      deps: deps.flatMap((dep) => ids.get(dep) ?? []),
      when: ids.has(watched) ? `steps["${ids.get(watched)}"].status == "completed"` : undefined,
    };
  });
  if (steps.length === 0) steps.push({ id: 'extra', type: 'bash', command: 'work extra' });
  const known = frozen.map(({ id }) => id);
  return checked({ steps, accept: plan.accept }, known);
}
