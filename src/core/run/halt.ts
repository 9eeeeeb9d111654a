import type { RunError, StopReason } from '../view/schema.js';
import type { CallRequest } from './call.js';
import { wakeQuotaSleepers } from './queue.js';
import { emit, type RunState } from './state.js';

/** No new work starts. Running steps finish, and then the run winds down. The first reason stands. */
export function halt(state: RunState, stopReason: StopReason, error: RunError): void {
  if (state.halt) return;
  state.halt = { stopReason, error, abort: false };
  emit(state, { type: 'run.stopping', stopReason, error });
  wakeQuotaSleepers(state);
}

/** Like `halt`, but running calls are ended too. A run that is already winding down finishes that. */
export function abort(
  state: RunState,
  stopReason: 'cancelled' | 'skipped' | 'deadline',
  message: string,
  by?: string | null,
): void {
  if (state.result || state.closing || state.cleanUp || state.halt?.abort) return;
  const error: RunError = { type: stopReason === 'deadline' ? stopReason : 'cancelled', message };
  // A deadline that passes while the run is stopping ends its calls, but the reason, and what that undoes, stand.
  if (state.halt && stopReason === 'deadline') state.halt.abort = true;
  else {
    state.halt = { stopReason, error, abort: true, by };
    emit(state, { type: 'run.stopping', stopReason, error, by });
  }
  state.sleepers = [];
  for (const call of Object.values(state.calls)) {
    if (call.stop || call.status === 'gated' || call.status === 'sleeping' || endsProcesses(call.request))
      continue;
    call.stop = { error, sent: false };
    if (call.status === 'flying') state.cancels.push(call.id);
  }
}

/** It ends a step's background processes, so it is seen through even in a run that is being cancelled. */
function endsProcesses(request: CallRequest): boolean {
  return request.kind === 'files' && 'session' in request && request.session !== undefined;
}

/** The run itself ended the call that failed with this. */
export function wasAborted(state: RunState, error: RunError | undefined): boolean {
  return state.halt?.abort === true && (error?.type === 'cancelled' || error?.type === 'deadline');
}
