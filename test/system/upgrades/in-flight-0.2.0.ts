import { readFileSync } from 'node:fs';
import { bash } from '../../support/runs.js';
import { act, acted, agent, HOLD, sh } from './in-flight-0.1.0.js';

export const FLOWS = {
  'flows/act.yaml': JSON.stringify({
    inputs: { effect: { type: 'string' } },
    steps: [bash('act', act('{{inputs.effect}}'))],
  }),
};

const GATEWAY = { BASE_URL: '${BELAY_GATEWAY_URL}', KEY: '${BELAY_GATEWAY_KEY}' };
export const AGENTS = { agents: { small: { command: 'node', args: ['agent.mjs'], env: GATEWAY } } };
const SMALL_AGENT = readFileSync(new URL('../../worker/outside/small-agent.mjs', import.meta.url), 'utf8');

const concurrency = { key: 'saved' };

/** Runs at work with what 0.1.0 did not have. Their fields are those of `SINCE_0_1_0`. */
export const SINCE_0_2_0 = {
  // It holds a key, is in the second round of a loop, waits for one event and has kept another.
  'control-flow': {
    steps: [
      bash('order', `echo '{"id": 1311768467463790321, "price": 1.10}'`),
      // Beside a command, quick calls share a regular activity. Those that follow share local ones.
      ...['one', 'two'].map((id) => ({ id, type: 'value', expr: `'${id}'` })),
      { id: 'count', type: 'value', deps: ['order'], expr: 'iteration', until: 'steps.count.output == 6' },
      {
        id: 'sums',
        type: 'tool',
        tool: 'calc',
        forEach: [1, 2],
        args: { expression: '{{item}} * {{count}}' },
      },
      {
        id: 'loop',
        type: 'group',
        deps: ['sums'],
        until: 'iteration == 3',
        steps: [
          { id: 'call', type: 'flow', flow: 'act', inputs: { effect: 'call-{{iteration}}' } },
          bash('round', `${act('round-{{iteration}}')}; [ {{iteration}} != 2 ] || ${HOLD}`, {
            deps: ['call'],
            probe: acted('round-{{iteration}}'),
          }),
        ],
        output: '{{previous}}+{{iteration}}',
      },
      { id: 'kept', type: 'wait', deps: ['loop'], event: 'early' },
      { id: 'awaited', type: 'wait', event: 'late', timeout: '3650d' },
      bash('last', act('{{order.id}}/{{order.price}}/{{kept}}/{{awaited}}')),
    ],
    plan: { concurrency, output: ['{{sums}}', '{{loop}}'], finally: [bash('end', act('{{run.status}}'))] },
    before: ['call-1', 'round-1', 'call-2', 'round-2'],
    async reach({ id, service }) {
      const sent = await service.client.send(id, { name: 'early', data: 'first', id: '1' });
      expect(sent).toMatchObject({ applied: true, takenBy: null });
    },
    events: [
      { name: 'early', data: 'repeated', id: '1' },
      { name: 'late', data: 'second' },
    ],
    after: ['call-3', 'round-3', '1311768467463790321/1.10/first/second', 'completed'],
    view: { output: [[6, 12], expect.stringMatching(/\+1\+2\+3$/)] },
  },
  queued: {
    steps: [bash('a', act('"after-$(tail -1 "$HOME/control-flow.ledger")"'))],
    plan: { concurrency },
    late: true,
    before: [],
    reach: ({ view }) => view((run) => run.queued?.place === 1),
    after: ['after-completed'],
  },
  // A list has failed and is undone. The clean-up is at work in the user's folder, under snapshots.
  finally: {
    repository: { notes: 'begun\n' },
    steps: [
      {
        id: 'roll',
        type: 'group',
        forEach: ['x', 'y', 'z'],
        maxParallel: 1,
        failFast: true,
        steps: [
          bash('push', act('{{item}}'), { undo: act('undo-{{item}}') }),
          bash('smoke', '[ {{item}} != y ]', { deps: ['push'] }),
        ],
      },
    ],
    plan: {
      snapshots: true,
      finally: [
        bash('clean', `echo cleaned >> notes; ${act('clean')}; ${HOLD}`, { probe: acted('clean') }),
        bash('tell', act('{{run.status}}'), { deps: ['clean'] }),
      ],
    },
    before: ['x', 'y', 'undo-y', 'undo-x', 'clean'],
    after: ['failed'],
    files: { notes: 'begun\ncleaned\n' },
    view: { status: 'failed', stopReason: 'step_failed' },
  },
  timers: {
    steps: [
      { id: 'pause', type: 'wait', duration: '45s' },
      bash('a', `${acted('tried')} || { ${act('tried')}; exit 1; }`, { retries: 1, backoff: '45s' }),
      bash('b', act('b'), { deps: ['pause', 'a'] }),
    ],
    late: true,
    before: ['tried'],
    reach: ({ view }) => view((run) => run.sleeping?.others === 1),
    after: ['b'],
  },
  // An agent's command is at work in the step's copy of the run's copy.
  isolated: {
    repository: { notes: 'begun\n' },
    steps: [
      bash('first', `echo first >> notes; echo kept > {{run.dir}}/note; ${act('first')}`),
      { ...agent, deps: ['first'], isolate: true, accept: ['grep -q agent notes'] },
      bash('last', `cat {{run.dir}}/note >> notes; ${act('last')}`, { deps: ['a'] }),
    ],
    request: { isolate: true, apply: 'auto' },
    model: ({ turn }) => (turn === 0 ? sh(`echo agent >> notes; ${act('tool')}; ${HOLD}`) : 'Done.'),
    before: ['first', 'tool'],
    after: ['last'],
    files: { notes: 'begun\nfirst\nagent\nkept\n' },
  },
  // It waits for its second reply. Without its session it would ask for the first again, and repeat the command.
  'outside-agent': {
    repository: { 'agent.mjs': SMALL_AGENT, notes: 'begun\n' },
    steps: [{ ...agent, agent: 'small' }],
    model: ({ turn }, { released }) =>
      turn === 0 ? sh('echo agent >> notes') : released.then(() => 'Done.'),
    before: [],
    reach: ({ asked }) => asked(2),
    after: [],
    files: { notes: 'begun\nagent\n' },
    view: { output: 'Done.' },
  },
};
