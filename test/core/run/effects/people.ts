// People who look before they answer: they tell the truth, or they reject.
import { definedAs } from '../../../../src/core/plan/step-id.js';
import { byPath } from '../scenarios.js';

export function decisionOn(world, gate) {
  const decision = { gate: gate.gate, by: 'ann' };
  if (world.dice.oneIn(10)) return { ...decision, decision: 'reject' };
  return { ...decision, decision: 'approve', edit: editFor(world, gate) };
}

function editFor({ dice, outside, state, witness }, { gate, kind, step, subject }) {
  if (kind === 'budget') return { maxSteps: 100 };
  if (kind === 'stale') return { outcome: dice.pick(['rerun', 'keep']) };
  if (kind !== 'doubt') return undefined;
  if (subject.about === 'repeat') return { outcome: 'retry' };
  if (subject.about === 'output') return { output: outputOf(witness, step) };
  if (subject.about === 'undo') {
    // The gate names the step, which may have several effects. The state says which one is meant.
    const { undoes } = state.undos.find(({ id }) => id === state.gates[gate]?.target.undo)?.call ?? {};
    const undo = [...outside.attempts.values()].findLast((attempt) => attempt.undoes === undoes);
    return { outcome: undo?.acted ? 'happened' : dice.pick(['retry', 'keep']) };
  }
  const { acted, output } = outside.attempts.get(subject.entry);
  if (!acted) return { outcome: 'retry' };
  return dice.oneIn(2) ? { outcome: 'happened' } : { outcome: 'happened', output };
}

function outputOf(witness, id) {
  const outputs = witness.partsOf(id).map(({ work }) => witness.resultOf(work)?.output ?? null);
  return witness.steps.get(id)?.def.forEach ? outputs : outputs[0];
}

/** A completed run can only be retried with a step to run again, or with an edited flow. */
export function retryRequest(world) {
  const { dice, flow } = world;
  const { steps, stopReason } = world.view();
  const request = {};
  if (!flow.isGoal && dice.oneIn(4)) request.plan = world.nextPlan();
  const paths = request.plan && new Map(byPath(request.plan.plan));
  const named = steps.filter(
    (step) => !step.superseded && !step.finally && (paths?.has(definedAs(step.id)) ?? true),
  );
  if (named.length > 0 && (dice.oneIn(3) || (stopReason === 'completed' && !request.plan)))
    request.rerun = Array.from({ length: dice.pick([1, 1, 1, 2]) }, () => dice.pick(named).id);
  if (dice.oneIn(4)) request.stale = dice.pick(['rerun', 'keep']);
  if (stopReason === 'budget_exhausted' && !dice.oneIn(4)) request.budget = { maxSteps: 100 };
  return request;
}
