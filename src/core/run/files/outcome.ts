import type { Call, Outcome } from '../call.js';
import { halt, wasAborted } from '../halt.js';
import { startPlanning } from '../planning/proposal.js';
import { emit, type RunState, stepOf } from '../state.js';
import { complete } from '../steps/end.js';
import { stepChecked } from '../steps/outcome.js';
import { verified } from '../verification.js';
import { deliveryEnded } from './delivery.js';
import { isIsolated, noteTraces, warn } from './snapshots.js';

/** What the end of a call about files does to the run. */
export function filesCallEnded(
  state: RunState,
  { owner, request }: Call<'files'>,
  outcome: Outcome<'files'>,
): void {
  if (request.do === 'open') filesOpened(state, outcome);
  noteTraces(state, request.step, outcome.traces);
  const check = outcome.kind === 'failed' ? outcome : { kind: 'done' as const, output: { output: null } };
  switch (owner.of) {
    case 'step':
      // Its work is in the run's files now, so not even a cancel leaves it to be merged again.
      if (request.do === 'merge' && outcome.kind !== 'failed')
        return complete(state, stepOf(state, owner.step));
      return stepChecked(state, stepOf(state, owner.step), check);
    case 'verification':
      return verified(state, check);
    case 'delivery':
      return deliveryEnded(state, owner, outcome);
    case 'files':
    // A copy that could not be discarded goes when its run is pruned.
  }
}

function filesOpened(state: RunState, outcome: Outcome<'files'>): void {
  const { files, spec } = state;
  const error = outcome.kind === 'failed' ? outcome.error : undefined;
  if (!files || wasAborted(state, error)) return;
  files.status = error ? 'failed' : 'open';
  const isolated = isIsolated(state);
  emit(state, { type: 'files.opened', isolated: isolated && !error });
  if (error && (isolated || spec.files?.snapshots)) {
    const asked = isolated ? 'is to work in a private copy' : 'has "snapshots: true"';
    const message = `The run ${asked}, and snapshots cannot be taken, so it did not start. ${error.message}`;
    return halt(state, 'step_failed', { type: 'files_failed', message });
  }
  if (error)
    warn(
      state,
      `Snapshots cannot be taken, so this run's changes cannot be seen or taken back. ${error.message}`,
    );
  if (!state.plan && !state.halt) startPlanning(state, spec.goal ?? '');
}
