import { approvalAt } from './quorum.js';
import { checked } from './scenarios.js';

const MALFORMED = [
  null,
  'approve',
  [],
  { decision: 'approve' },
  { gate: 'a', decision: 'yes' },
  { gate: 'a', decision: 'approve', by: 7 },
  { gate: 'a', decision: 'approve', at: 'noon' },
  { gate: 'a', decision: 'approve', stray: true },
];

const EDITS = {
  approval: () => undefined,
  question: () => undefined,
  changes: () => undefined,
  plan: ({ dice }, { subject }) => (dice.oneIn(3) ? subject.plan : undefined),
  tool: ({ dice }) => (dice.oneIn(4) ? { other: 'arguments' } : undefined),
  budget: (world) => ({ maxSteps: world.dice.pick([100, 2, 5]), ...raised(world) }),
  stale: ({ dice }) => ({ outcome: dice.pick(['keep', 'rerun']) }),
  doubt: ({ dice }, { subject: { about } }) => {
    if (about === 'attempt') return undefined;
    if (about === 'output') return { output: 'given' };
    return { outcome: dice.pick(['happened', 'retry', ...(about ? ['keep'] : [])]) };
  },
};

/** Limits on spend only rise here, at times by too little: what was spent under an earlier one cannot be unspent. */
function raised(world) {
  const { usd, tokens, modelCalls } = world.state.spec.budget;
  const by = world.dice.pick([20, 2, 1]);
  const more = modelCalls === undefined ? undefined : modelCalls + by;
  return {
    usd: usd && Math.min(1000, usd * by),
    tokens: tokens && Math.min(1e9, tokens * by),
    modelCalls: more,
  };
}

/** A decision that the gate must accept, if it is the first. */
export function soundDecision(world, gate) {
  const decision = { gate: gate.id, by: 'ann', comment: 'because' };
  if (world.dice.oneIn(gate.kind === 'changes' || gate.subject.about === 'attempt' ? 2 : 6))
    return { ...decision, decision: 'reject', comment: world.dice.pick(['no', undefined]) };
  return {
    ...decision,
    decision: 'approve',
    edit: EDITS[gate.kind](world, gate),
    ...approvalAt(world, gate),
  };
}

/** A decision that is malformed, early, late, repeated, a stranger's, or badly edited. */
export function oddDecision(world) {
  const { dice, plan, nowMs } = world;
  const gates = world.view().gates;
  const gate = dice.pick(world.openGates()) ?? dice.pick(gates);
  const early = () => ({ gate: dice.pick([...plan.steps, { id: '__proto__' }]).id, decision: 'approve' });
  if (!gate) return dice.oneIn(2) ? dice.pick(MALFORMED) : early();
  const sound = soundDecision(world, gate);
  const at = (ms) => new Date(ms).toISOString();
  return dice.choose(
    [1, () => dice.pick(MALFORMED)],
    [1, early],
    [1, () => soundDecision(world, dice.pick(gates))],
    [1, () => ({ ...sound, by: 'bob' })],
    [1, () => ({ ...sound, edit: dice.pick(['nonsense', undefined]) })],
    [1, () => ({ ...sound, at: at(Date.parse(gate.openedAt) - 60_000) })],
    [1, () => ({ ...sound, at: at(gate.expiresAt ? Date.parse(gate.expiresAt) + 1 : nowMs) })],
  );
}

export function retryRequest(world) {
  const { dice } = world;
  const step = dice.oneIn(3) ? dice.pick(world.view().steps.filter((each) => !each.finally)) : undefined;
  const reloads = world.state.spec.goal === null && !step && dice.oneIn(5);
  return {
    plan: reloads ? reloaded(world) : undefined,
    rerun: step && [step.id],
    stale: dice.oneIn(4) ? dice.pick(['keep', 'rerun']) : undefined,
    budget: dice.oneIn(2) ? { maxSteps: 100, duration: '9d', ...raised(world) } : undefined,
  };
}

/** The flow again, in which some agents have gained or lost a copy of their own. */
function reloaded({ plan, dice }) {
  const toggled = ({ isolate, attempts, protect, ...step }) =>
    (isolate ?? attempts ?? protect) ? step : { ...step, isolate: true };
  const edited = (holder) => ({
    ...holder,
    steps: holder.steps.map((step) =>
      step.type === 'group' ? edited(step) : step.type === 'agent' && dice.oneIn(2) ? toggled(step) : step,
    ),
  });
  return checked(edited(plan));
}
