import { bash } from '../../support/runs.js';
import { eventually } from '../../support/service.js';
import { withTemporal } from '../durability/trial.js';

/** Each run's effects are the lines of its ledger, a file in the HOME of the service. */
const LEDGER = '"$HOME/$BELAY_RUN.ledger"';
export const act = (effect) => `echo ${effect} >> ${LEDGER}`;
export const acted = (effect) => `grep -sqx ${effect} ${LEDGER}`;
export const HOLD = 'until [ -e "$HOME/upgraded" ]; do sleep 0.2; done';
export const agent = { id: 'a', type: 'agent', prompt: 'Work.' };
const calling = (name, args) => ({ calls: [{ name, args }] });
export const sh = (command) => calling('bash', { command });
const submit = (id, command) => calling('submit_plan', { steps: [bash(id, command)], output: `{{${id}}}` });

/**
 * Runs that an upgrade catches at work, and that a service of 0.1.0 can start.
 *
 * - `steps`, `request`: the plan's steps, if it is no goal, and the other fields of the request
 * - `repository`, `files`: what a workspace of its own holds at first, and what it must hold in the end
 * - `model`: the model's reply. It may wait for `setting.released`
 * - `before`: the run's effects when the old build is killed
 * - `reach`: what else must have happened by then
 * - `late`: it does not stay in that state for long, so it starts last
 * - `retry`: the run has ended by then, and the new build retries it with this request
 * - `events`: the new build is sent these
 * - `after`, `view`: the effects that the new build adds, and how the run then ends
 */
export const SINCE_0_1_0 = {
  command: {
    steps: [
      bash('order', `${act('order')}; echo '{"id": 1311768467463790321, "price": 1.10}'`),
      bash('charge', `${act('charge')}; : {{order.id}} {{order.price}}; ${HOLD}`, { probe: acted('charge') }),
      bash('ship', act('ship'), { deps: ['charge'] }),
    ],
    before: ['order', 'charge'],
    after: ['ship'],
  },
  'command-without-probe': {
    steps: [bash('a', `${act('a')}; ${HOLD}; echo made`), bash('b', act('{{a}}'))],
    before: ['a'],
    after: ['made'],
  },
  'fan-out': {
    steps: [
      bash('each', `${act('{{item}}')}; [ {{item}} != y ] || ${HOLD}`, {
        forEach: ['x', 'y', 'z'],
        probe: acted('{{item}}'),
      }),
    ],
    plan: { maxParallel: 1 },
    before: ['x', 'y'],
    after: ['z'],
  },
  check: {
    steps: [bash('a', act('a'), { accept: [`${acted('check')} || ${act('check')}; ${HOLD}`] })],
    before: ['a', 'check'],
    after: [],
  },
  undo: {
    steps: [
      bash('a', `${act('a')}; echo first`, { undo: act('undo-{{a}}') }),
      bash('b', `${act('b')}; echo second`, { deps: ['a'], undo: `${act('undo-{{b}}')}; ${HOLD}` }),
      bash('c', 'exit 3', { deps: ['b'] }),
    ],
    before: ['a', 'b', 'undo-second'],
    after: ['undo-first'],
    view: { status: 'failed', stopReason: 'step_failed' },
  },
  gate: {
    steps: [
      bash('a', `${act('a')}; echo built`, { undo: act('undo-{{a}}') }),
      { id: 'ask', type: 'approval', message: 'Ship {{a}}?', timeout: '3650d' },
      bash('b', act('{{a}}'), { deps: ['ask'] }),
    ],
    before: ['a'],
    reach: ({ view }) => view((run) => run.parked),
    after: ['built'],
  },
  'model-call': {
    steps: [agent],
    model: ({ turn }, { released }) => (turn === 0 ? sh(act('tool')) : released.then(() => 'Done.')),
    before: ['tool'],
    reach: ({ asked }) => asked(2),
    after: [],
    // The reply that was lost may have been billed, so it counts.
    view: { output: 'Done.', usage: { modelCalls: 3 } },
  },
  'tool-use': {
    steps: [agent],
    model: ({ turn }) => (turn === 0 ? sh(`${act('tool')}; ${HOLD}`) : 'Done.'),
    before: ['tool'],
    after: [],
    view: { output: 'Done.', usage: { modelCalls: 2 } },
  },
  replan: {
    request: { goal: 'Plan twice.' },
    model(info, { released }) {
      if (!info.last.includes('exit 3')) return submit('a', `${act('a')}; exit 3`);
      return released.then(() => submit('b', `${act('b')}; echo replanned`));
    },
    before: ['a'],
    reach: ({ asked }) => asked(2),
    after: ['b'],
    view: { output: 'replanned', plan: { revision: 2 } },
  },
  backoff: {
    steps: [agent],
    model: (_info, { upgraded }) => (upgraded ? 'Done.' : { status: 429, headers: { 'retry-after': '15' } }),
    late: true,
    before: [],
    reach: ({ view }) => view((run) => run.notices.some(({ type }) => type === 'backing_off')),
    after: [],
    view: { output: 'Done.', usage: { modelCalls: 1 } },
  },
  failed: {
    steps: [
      bash('a', act('a')),
      bash('b', act('b'), { deps: ['a'], undo: act('undo-b') }),
      bash('c', `test -e "$HOME/upgraded" && ${act('c')}`, { deps: ['b'] }),
    ],
    before: ['a', 'b', 'undo-b'],
    reach: ({ view }) => view((run) => run.status === 'failed'),
    retry: {},
    after: ['b', 'c'],
  },
  'out-of-budget': {
    steps: [agent],
    request: { budget: { modelCalls: 1, onExhausted: 'stop' } },
    model: ({ turn }) => (turn === 0 ? sh(act('tool')) : 'Done.'),
    before: ['tool'],
    reach: ({ view }) => view((run) => run.stopReason === 'budget_exhausted'),
    retry: { budget: { modelCalls: 2 } },
    after: [],
    view: { output: 'Done.', usage: { modelCalls: 2 } },
  },
  terminated: {
    steps: [
      bash('name', 'echo 1311768467463790321'),
      bash('a', `${act('a')}; : {{name}}; ${HOLD}`, { probe: acted('a') }),
      bash('b', act('b'), { deps: ['a'] }),
    ],
    before: ['a'],
    async reach({ id, service, view }) {
      await withTemporal(service, ({ workflow }) => workflow.getHandle(id).terminate());
      await view((run) => run.status === 'cancelled');
    },
    retry: {},
    after: ['b'],
  },
  // The receiver refuses the news of this run's end until the upgrade.
  webhook: {
    steps: [bash('a', `${act('a')}; ${HOLD}`)],
    late: true,
    before: ['a'],
    async reach({ id, service, setting }) {
      await service.client.cancel(id);
      await eventually('a refused delivery', () => setting.refused.includes(id));
    },
    after: [],
    view: { status: 'cancelled' },
  },
};

export const SCHEDULED = { steps: [bash('a', `${act('a')}; ${HOLD}`, { probe: acted('a') })], before: ['a'] };
