import { own } from '../../json.js';
import { ownerStep } from '../call.js';
import { nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { kindOf } from './kinds.js';

/** A step that only fans out does no work, so `maxParallel` counts only its items. */
function needsSlot(state: RunState, step: StepState): boolean {
  const { def } = nodeOf(state, step.node);
  const fansOut = def.forEach !== undefined && step.id === step.node;
  const works = step.stage === 'prepare' || step.stage === 'work' || step.status === 'pending';
  return step.stage === 'check' || (works && !fansOut && kindOf(def).takesSlot);
}

function needsWriteLock(state: RunState, step: StepState): boolean {
  return kindOf(nodeOf(state, step.node).def).takesWriteLock;
}

/** Notes that a step has something to do. One that has already started goes ahead of new ones. */
export function wake(state: RunState, step: StepState): void {
  delete step.beyondWindow;
  if (step.slot === 'queued') return;
  if (step.slot === 'holding' || !needsSlot(state, step)) {
    state.due.now.push(step.id);
    return;
  }
  step.slot = 'queued';
  const queue = needsWriteLock(state, step) ? state.due.writeLock : state.due.slot;
  if (step.status === 'running') queue.unshift(step.id);
  else queue.push(step.id);
}

export function takeSlot(state: RunState, step: StepState): void {
  if (step.slot !== 'queued') return;
  step.slot = 'holding';
  state.slotsTaken++;
  if (needsWriteLock(state, step)) state.writeLock = step.id;
}

export function freeSlot(state: RunState, step: StepState): void {
  if (step.slot === 'holding') state.slotsTaken--;
  if (state.writeLock === step.id) state.writeLock = null;
  delete step.slot;
}

/** A step that only waits for a person lets others have its slot and the write lock. */
export function yieldSlot(state: RunState, id: string | null): void {
  const step = id === null ? undefined : stepOf(state, id);
  if (step?.slot !== 'holding' || step.held) return;
  // An outside agent stays running, and what others wrote meanwhile would count as its work.
  if (state.writeLock === id && own(state.conversations, step.id)?.agent) return;
  // Only an agent has several calls at once.
  const calls = own(state.conversations, step.id) ? Object.values(state.calls) : [];
  if (calls.every((call) => ownerStep(call) !== id || call.status === 'gated')) freeSlot(state, step);
}

/** The queue whose first step may go now, if any. */
export function nextDue(state: RunState): string[] | undefined {
  if (state.due.now.length > 0) return state.due.now;
  if (state.slotsTaken >= (state.plan?.maxParallel ?? 0)) return undefined;
  if (state.writeLock === null && state.due.writeLock.length > 0) return state.due.writeLock;
  return state.due.slot.length > 0 ? state.due.slot : undefined;
}
