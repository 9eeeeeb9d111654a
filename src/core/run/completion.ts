import type { Output } from '../view/schema.js';
import { dropConversations, dropSteering } from './planning/steering.js';
import { isUnsettled } from './redo/record.js';
import { markStale } from './redo/stale.js';
import { emit, type RunState } from './state.js';

/** All the run's work is done, checked and where it belongs. */
export function completeRun(state: RunState, output: Output | null): void {
  dropSteering(state, state.replanning.triggers.splice(0), 'The plan was finished first.');
  dropConversations(state);
  if (state.epoch > 0) markStale(state);
  // Completion is a commit point: no later failure undoes what stands now.
  // An undo that began and did not end well is still to be settled.
  state.undos = state.undos.filter(isUnsettled);
  state.phase = 'ended';
  state.result = { stopReason: 'completed', error: null, output };
  emit(state, { type: 'run.completed', output: null, ...output });
}
