import fc from 'fast-check';
import { runEventSchema } from '../../../src/core/view/events.js';
import { INVARIANTS } from './invariants.js';
import { scenarios } from './scenarios.js';
import { World } from './world.js';

const seed = Number(process.env.SIMULATION_SEED ?? 1);
const numRuns = Number(process.env.SIMULATION_RUNS ?? 600);

const EXPECTED = [
  ...runEventSchema.options.map((option) => option.shape.type.value),
  ...['open', 'guard', 'merge', 'review'].map((task) => `${task} failed`),
  'discard passed',
  'stop passed',
  'apply reviewed',
  'changes gate.approved',
  'changes gate.rejected',
  'changes gate.closed',
  'attempt gate.approved',
  'attempt gate.rejected',
  'changes were requested',
  'already_counted',
  'other_answers',
  'agents side by side',
  'a fork of a live run',
  'a fork of an ended run',
  'a fork of a fork',
];

const tally = (met) => (world) => {
  const { parent } = world.forked ?? {};
  if (parent) met.add(parent.view().endedAt ? 'a fork of an ended run' : 'a fork of a live run');
  if (parent?.forked) met.add('a fork of a fork');
  return {
    event({ type, gate: id, why }) {
      const gate = id && world.openGates().find((open) => open.id === id);
      met.add(type).add(why);
      if (gate) met.add(`${gate.subject.about ?? gate.kind} ${type}`);
    },
    started({ input: { copy } }) {
      if (
        copy &&
        [...world.flying.values()].some(
          ({ input }) => input.copy && input.role === 'agent' && input.copy.name !== copy.name,
        )
      )
        met.add('agents side by side');
    },
    ended: ({ input }, { kind }) => met.add(`${input.do} ${kind}`),
  };
};

// Shrinking a failure can take minutes, so it is asked for with SIMULATION_SHRINK=1.
test('random runs keep every invariant, and between them meet every event', () => {
  const met = new Set();
  const property = fc.property(
    scenarios,
    (scenario) => void new World(scenario, [...INVARIANTS, tally(met)]).play(),
  );
  fc.assert(property, { seed, numRuns, endOnFailure: !process.env.SIMULATION_SHRINK });
  expect(EXPECTED.filter((what) => !met.has(what))).toEqual([]);
});
