// A run's turn at its concurrency key. The key's own workflow decides whose turn it is, and the run is told.
import type { Queued, TurnAnswer } from '../view/concurrency.js';
import type { Call } from './call.js';
import { abort } from './halt.js';
import { emit, type RunState } from './state.js';

/** Whether the run holds its key or needs none, also once it has ended. Until then it may not act, even to clean up. */
export function hasHadTurn({ spec, concurrency }: RunState): boolean {
  return spec.concurrency === undefined || concurrency === 'held';
}

/** A plan that still awaits review holds nobody up. */
export function wantsTurn(state: RunState): boolean {
  return !hasHadTurn(state) && !state.proposal && !state.halt && !state.result;
}

export function queuedOf({ concurrency, result }: RunState): Queued | undefined {
  return typeof concurrency === 'object' && !result ? concurrency : undefined;
}

/** An answer may come twice. After a reset in Temporal, one may take away a turn that the run has had. */
export function receiveTurn(state: RunState, answer: TurnAnswer): void {
  const key = state.spec.concurrency?.key;
  if (key === undefined) return;
  switch (answer.is) {
    case 'granted':
      // A run that was stopped while it waited has begun nothing, and so has nothing to wind down.
      if (state.concurrency === 'held' || state.halt) return;
      state.concurrency = 'held';
      return emit(state, { type: 'run.dequeued', key });
    case 'queued': {
      const queued = { key, holders: answer.holders, place: answer.place };
      if (JSON.stringify(queued) === JSON.stringify(state.concurrency)) return;
      state.concurrency = queued;
      return emit(state, { type: 'run.queued', ...queued });
    }
    case 'skipped': {
      delete state.concurrency;
      const holders = answer.holders.length > 0 ? answer.holders.join(', ') : 'another run';
      if (!state.halt)
        abort(state, 'skipped', `The run was skipped, since ${holders} held the key "${key}".`);
      return;
    }
    case 'displaced': {
      if (!answer.holds) delete state.concurrency;
      const message = `The run was cancelled by run ${answer.by}, which came later for the key "${key}".`;
      return abort(state, 'cancelled', message, `run:${answer.by}`);
    }
  }
}

/** Without its turn a run only checks a person's edit, and ends calls. */
export function goesWithoutTurn({ request, stop }: Call): boolean {
  return request.kind === 'judge' || stop !== undefined;
}
