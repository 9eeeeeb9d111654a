import fc from 'fast-check';
import { runEventSchema } from '../../../src/core/view/events.js';
import { INVARIANTS, NESTED_INVARIANTS } from './invariants.js';
import { nestedScenarios } from './nested.js';
import { withOutsideAgents } from './outside.js';
import { flatPlans, scenariosOf } from './scenarios.js';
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
  'tool made ahead',
  'quote made ahead',
  'a quote made ahead in vain',
  'a fork of a live run',
  'a fork of an ended run',
  'a fork of a fork',
  'a batch of several rounds',
  'a call that its batch left unanswered',
];

const EXPECTED_NESTED = [
  ...['steps.placed', 'step.round_ended', 'step.round_started', 'step.sleeping'],
  ...['event.received', 'event.ignored', 'repeated', 'malformed'],
];

const tally = (met) => (world) => {
  const { parent } = world.forked ?? {};
  if (parent) met.add(parent.view().endedAt ? 'a fork of an ended run' : 'a fork of a live run');
  if (parent?.forked) met.add('a fork of a fork');
  const quoted = new Set();
  return {
    event({ type, gate: id, why }) {
      const gate = id && world.openGates().find((open) => open.id === id);
      met.add(type).add(why);
      if (gate) met.add(`${gate.subject.about ?? gate.kind} ${type}`);
    },
    started({ conversation, input: { kind, copy }, outcome }) {
      if (outcome) met.add(`${kind} made ahead`);
      if (kind === 'quote' && quoted.delete(conversation) && !outcome) met.add('a quote made ahead in vain');
      if (
        copy &&
        [...world.flying.values()].some(
          ({ input }) => input.copy && input.role === 'agent' && input.copy.name !== copy.name,
        )
      )
        met.add('agents side by side');
    },
    batched: (rounds) => rounds.length > 1 && met.add('a batch of several rounds'),
    unanswered: () => met.add('a call that its batch left unanswered'),
    ended({ conversation, input }, { kind, ahead }) {
      met.add(`${input.do} ${kind}`);
      if (ahead?.quote) quoted.add(conversation);
    },
  };
};

// Shrinking a failure can take minutes, so it is asked for with SIMULATION_SHRINK=1.
function simulate(scenarios, invariants, runs) {
  const met = new Set();
  const property = fc.property(
    scenarios,
    (scenario) => void new World(scenario, [...invariants, tally(met)]).play(),
  );
  fc.assert(property, { seed, numRuns: runs, endOnFailure: !process.env.SIMULATION_SHRINK });
  return met;
}

test('random runs keep every invariant, and between them meet every event', () => {
  const met = simulate(scenariosOf(flatPlans), INVARIANTS, numRuns);
  const elsewhere = [...EXPECTED_NESTED, 'agent.heard'];
  expect(EXPECTED.filter((what) => !met.has(what) && !elsewhere.includes(what))).toEqual([]);
});

test('so do runs with groups, called flows, loops, waits and finally', () => {
  const met = simulate(nestedScenarios, NESTED_INVARIANTS, numRuns / 4);
  const alsoMet = [
    'a batch of several rounds',
    'a fork of a live run',
    'undo.completed',
    'step.reopened',
    'approval gate.approved',
  ];
  expect([...EXPECTED_NESTED, ...alsoMet].filter((what) => !met.has(what))).toEqual([]);
});

test('so do runs with outside agents, apart from the rules for turns of a conversation that Belay leads', () => {
  const ofOwnAgent = ['continuity', 'toolUses', 'turns', 'backgroundProcesses'];
  const invariants = INVARIANTS.filter(({ name }) => !ofOwnAgent.includes(name));
  const met = simulate(scenariosOf(flatPlans).map(withOutsideAgents), invariants, numRuns / 8);
  const expected = [
    'agent.heard',
    'model.handed_off',
    'step.repairing',
    'budget gate.approved',
    'stop passed',
  ];
  expect(expected.filter((what) => !met.has(what))).toEqual([]);
});
