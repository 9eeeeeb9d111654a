import { type Call, type CallKind, type CallRequest, isCall, type Owners, ownerStep } from './call.js';
import { callOf, conversationOf, type RunState, stepOf } from './state.js';
import { wake } from './steps/slots.js';

export function enqueue<K extends CallKind>(
  state: RunState,
  owner: Owners[NoInfer<K>],
  label: string,
  request: CallRequest<K>,
): Call {
  const id = String(++state.counts.calls);
  state.queue.push(id);
  return (state.calls[id] = { id, owner, label, request, status: 'queued' });
}

/** Holds back the call that was queued last. */
export function sleep(state: RunState, call: Call, atMs: number, quotaOf?: string): void {
  state.queue.pop();
  call.status = 'sleeping';
  const place = state.sleepers.findLastIndex((sleeper) => sleeper.atMs <= atMs) + 1;
  state.sleepers.splice(place, 0, { call: call.id, atMs, quotaOf });
}

export function wakeSleepers(state: RunState): void {
  while ((state.sleepers[0]?.atMs ?? Infinity) <= state.nowMs)
    wakeCall(state, state.sleepers.shift()?.call ?? '');
}

/** Ends the waits for quotas early. */
export function wakeQuotaSleepers(state: RunState): void {
  for (const { call, quotaOf } of state.sleepers) if (quotaOf !== undefined) wakeCall(state, call);
  state.sleepers = state.sleepers.filter(({ quotaOf }) => quotaOf === undefined);
}

function wakeCall(state: RunState, id: string): void {
  const call = callOf(state, id);
  // A request that is prepared after a wait takes along the steering that came meanwhile.
  if (isCall(call, 'quote') || isCall(call, 'listen'))
    call.request.pending = [...conversationOf(state, call.owner.conversation).pending];
  requeue(state, call);
}

export function requeue(state: RunState, call: Call): void {
  call.status = 'queued';
  state.queue.push(call.id);
}

/** Lets a call go on after its gate, as soon as its step has a slot again. */
export function resume(state: RunState, call: Call): void {
  const id = ownerStep(call);
  if (id === null || call.owner.of === 'undo' || call.owner.of === 'interrupted') return requeue(state, call);
  const step = stepOf(state, id);
  (step.held ??= []).push(call.id);
  wake(state, step);
}
