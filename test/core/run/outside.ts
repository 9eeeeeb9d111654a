// An outside agent as the core hears it.
import { quote, use } from './models.js';

const error = (type) => ({ type, message: type });
const uses = (id, tool) => ({ to: 'use_tools', uses: [{ ...use(id, tool), fingerprint: id }] });

/** The same scenario, with another program doing each agent step. */
export function withOutsideAgents(scenario) {
  const steps = scenario.plan.steps.map((step) =>
    step.type === 'agent' ? { ...step, agent: 'other' } : step,
  );
  return { ...scenario, plan: { ...scenario.plan, steps } };
}

export function listen(input, world, call) {
  const { dice } = world;
  const quoted = quote(input, world, call);
  if (quoted.kind === 'failed') return quoted;
  const relay = { conversation: input.conversation, ask: call.id };
  const task = dice.oneIn(6) ? 'side' : 'turn';
  const next =
    input.head === null
      ? uses('start', 'start')
      : dice.choose(
          [5, () => ({ to: 'finish', output: { output: 'done' } })],
          [input.turnsLeft > 0 ? 10 : 0, () => ({ to: 'ask_model', quote: { ...quoted, task, relay } })],
          [4, () => uses(call.id, 'permit')],
          [1, () => uses('start', 'start')],
          [1, () => ({ to: 'go_on' })],
          [1, () => ({ to: 'fail', error: error('timeout') })],
        );
  return {
    kind: 'heard',
    head: quoted.head,
    said: true,
    calls: [],
    changed: [],
    unbooked: [],
    warnings: [],
    next,
  };
}
