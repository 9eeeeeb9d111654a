import { endedStateSchema } from '../../../../src/core/run/stored.js';
import { runEventSchema } from '../../../../src/core/view/events.js';
import { CHECKS } from './checks.js';
import { History } from './history.js';
import { storyOf } from './story.js';

/** Far enough apart for few of them to share a flow. */
const SEEDS = Array.from({ length: 200 }, (_, n) => 1 + 25 * n);

/** Each of these has shown a fault that few others reach. */
const RARE = [10_071, 30_650, 33_065, 37_271, 41_374, 42_196, 54_161, 54_895];

const EXPECTED = [
  ...[
    'succeeds',
    'fails',
    'acts, then fails',
    'times out',
    'acts, then times out',
    'is lost',
    'acts, then is lost',
  ].flatMap((ending) => [`work ${ending}`, `undo ${ending}`]),
  ...['work is killed', 'work acts, then is killed', 'a command outlives its execution'],
  ...['probe: yes', 'probe: no', 'probe: cannot tell', 'an undo meets an unknown output'],
  ...['roll', 'cancel', 'terminate', 'the list changes', 'budget_exhausted', 'replan'],
  ...[
    'rerun of a step',
    'rerun of an item',
    'rerun of a completed run',
    'reload',
    'stale: rerun',
    'stale: keep',
  ],
  ...['step added', 'step removed', 'step renamed', 'step edited'],
  ...['approval', 'approval again', 'plan', 'budget', 'stale rerun', 'stale keep', 'gate.rejected'],
  ...['doubt happened', 'doubt happened with output', 'doubt retry', 'output with output'],
  ...['undo happened', 'undo retry', 'undo keep', 'repeat retry'],
  ...['step.retried', 'step.reopened', 'step.stale', 'step.kept', 'step.skipped', 'check.ended'],
  ...[
    'steps.placed',
    'step.round_started',
    'step.sleeping',
    'max_iterations',
    'rerun inside a group',
    'work cleans up',
  ],
];

/** Notes what a history meets. */
const tally = (met) => (world) => {
  let before;
  function noteChanges({ steps }) {
    const now = new Map(steps.map((def) => [def.description, def]));
    for (const [tag, def] of before ?? []) {
      if (!now.has(tag)) met.add('step removed');
      else if (now.get(tag).id !== def.id) met.add('step renamed');
      else if (now.get(tag).command !== def.command) met.add('step edited');
    }
    if (before && steps.some(({ description }) => !before.has(description))) met.add('step added');
    before = now;
  }
  return {
    finished: ({ role, ending, line }) =>
      met.add(`${role} ${ending}`).add(line.startsWith('clean') && 'work cleans up'),
    probed: (_attempt, answer) => met.add(`probe: ${answer}`),
    readUnknown: () => met.add('an undo meets an unknown output'),
    moved: (what) => met.add(what),
    rolled: () => world.outside.running.size > 0 && met.add('a command outlives its execution'),
    retried({ rerun = [], plan, stale }) {
      for (const id of rerun)
        met.add(
          id.includes('/')
            ? 'rerun inside a group'
            : id.includes('[')
              ? 'rerun of an item'
              : 'rerun of a step',
        );
      if (rerun.length > 0 && world.view().status === 'completed') met.add('rerun of a completed run');
      met.add(plan && 'reload').add(`stale: ${stale}`);
    },
    event({ type, gate, opened, edit, stopReason, definition, author, revision, error }) {
      met.add(type).add(stopReason).add(error?.type);
      if (type === 'plan.adopted') noteChanges(definition);
      if (author === 'model' && revision > 1) met.add('replan');
      if (type !== 'gate.approved') return;
      const again = opened.kind === 'approval' && gate !== opened.step && 'again';
      const words = [
        opened.subject.about ?? opened.kind,
        again,
        edit?.outcome,
        edit?.output !== undefined && 'with output',
      ];
      met.add(words.filter(Boolean).join(' '));
    },
  };
};

/** Too slow for a long run: whatever is stored or sent fits its schema. */
const schemas = (world) => ({
  event: (event) => runEventSchema.parse(event),
  retried: () => world.state.result && endedStateSchema.parse(JSON.parse(JSON.stringify(world.state))),
});

test('random histories keep every promise about effects, and between them meet every move and gate', () => {
  const met = new Set();
  const checks = [...Object.values(CHECKS), schemas];
  for (const seed of [...SEEDS, ...RARE]) {
    try {
      new History(seed, [tally(met), ...checks]).play();
    } catch (cause) {
      throw new Error(storyOf(seed, checks), { cause });
    }
  }
  expect(EXPECTED.filter((what) => !met.has(what))).toEqual([]);
});

test('a seed always gives the same history', () => {
  const story = storyOf(7, []);
  expect(story).toContain('begins');
  expect(storyOf(5000, [])).not.toBe(story);
  expect(storyOf(7, [])).toBe(story);
});
