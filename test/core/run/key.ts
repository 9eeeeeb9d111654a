// The simulation's concurrency key: what it says to a run, and what must hold of a run that has one.
import { hasHadTurn, wantsTurn } from '../../../src/core/run/concurrency.js';
import { must } from './must.js';

export const KEY = { key: 'deploy', limit: 1, policy: 'queue' };

export function tellTurn(world, answer) {
  world.inbox.push({ kind: 'turn', answer });
}

/** What the key may say next to a run that waits for it. */
export function keyMoves(world) {
  if (!wantsTurn(world.state) || world.inbox.some(({ kind }) => kind === 'turn')) return [];
  const { dice } = world;
  const say = (answer) => () => tellTurn(world, answer);
  return [
    () =>
      dice.choose(
        [6, say({ is: 'granted' })],
        [8, say({ is: 'queued', holders: ['other'], place: 1 + dice.below(2) })],
        [1, say({ is: 'skipped', holders: ['other'] })],
        [1, say({ is: 'displaced', by: 'later', holds: false })],
      ),
  ];
}

/** Now and then a holder is cancelled for a later run, or is told again that it holds the key. */
export function disturbHolder(world) {
  if (world.state.concurrency !== 'held' || world.view().endedAt || !world.dice.oneIn(60)) return;
  tellTurn(world, world.dice.pick([{ is: 'granted' }, { is: 'displaced', by: 'later', holds: true }]));
}

/** Nothing acts and no time is used before the turn, and the key is held from then until the run has its result. */
export function takesTurns(world) {
  let holds = false;
  const isKeyed = () => world.state.spec.concurrency !== undefined;
  return {
    event({ type }) {
      if (type === 'run.retried') holds = false;
      if (type === 'run.dequeued') {
        must(!holds, 'A run takes its key once');
        holds = true;
      }
      const acts = ['step.started', 'undo.started', 'check.started', 'files.opened', 'run.completed'];
      must(!isKeyed() || holds || !acts.includes(type), `${type} comes only after the turn`);
    },
    started({ input, label }) {
      must(!isKeyed() || holds || input.kind === 'judge', `"${label}" is called only after the turn`);
    },
    rested() {
      if (!isKeyed()) return;
      const { state } = world;
      const view = world.view();
      must(hasHadTurn(state) === holds, 'The state says whether the run has had its turn');
      must((view.holds !== undefined) === (holds && !state.result), 'The key is held exactly until the end');
      if (holds || state.result) return must(!view.queued, 'Only a run that waits is queued');
      must(state.clock.sinceMs === null, 'A queued run uses no working time');
      must(!view.parked || !wantsTurn(state), 'A queued run keeps the service up');
    },
  };
}
