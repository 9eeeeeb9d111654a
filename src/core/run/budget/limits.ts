import { durationMs } from '../../duration.js';
import type { Budget } from '../../plan/schema.js';
import { openGate } from '../gates/gate.js';
import { halt } from '../halt.js';
import { emit, type RunState, stepOf } from '../state.js';
import { wake } from '../steps/slots.js';

/** The next piece of work does not fit: asks for more, or ends the run. */
export function exhaust(state: RunState, message: string): void {
  if (state.budgetGate !== null || state.halt) return;
  if (state.spec.budget.onExhausted === 'stop') {
    return halt(state, 'budget_exhausted', { type: 'budget_exhausted', message });
  }
  const { microUsd, tokens, modelCalls } = state.ledger.spent;
  const subject = { budget: { ...state.spec.budget }, spent: { usd: microUsd / 1e6, tokens, modelCalls } };
  state.budgetGate = openGate(state, { target: { kind: 'budget' }, step: null, message, subject });
}

export function changeBudget(state: RunState, change: Budget): void {
  state.spec.budget = { ...state.spec.budget, ...change };
  state.spec.usdIsSet ||= change.usd !== undefined;
  emit(state, { type: 'budget.changed', budget: state.spec.budget });
  for (const id of state.overBudget.splice(0)) wake(state, stepOf(state, id));
}

/** For a goal `maxSteps` bounds each plan instead, and is checked before the plan runs. */
export function stepFits(state: RunState): boolean {
  const { maxSteps } = state.spec.budget;
  if (state.spec.goal !== null || state.cleanUp || maxSteps === undefined || state.counts.started < maxSteps)
    return true;
  exhaust(state, `The run has started ${maxSteps} steps, which is its maxSteps, and there are more.`);
  return false;
}

/** When the run's working time is used up, if it goes on working. */
export function deadlineMs(state: RunState): number | null {
  const { duration } = state.spec.budget;
  const { usedMs, sinceMs } = state.clock;
  if (duration === undefined || sinceMs === null || state.closing || state.cleanUp || state.halt?.abort)
    return null;
  return sinceMs + durationMs(duration) - usedMs;
}

/**
 * Only `working` uses working time. `parked`: only gates remain, so a background service may exit.
 * `waiting`: for what comes by itself, such as a quota or a key, so the service has to stay up.
 */
export type Standing = 'working' | 'parked' | 'waiting';

export function setClock(state: RunState, run: Standing): void {
  const { usedMs, sinceMs, waiting } = state.clock;
  const wasParked = sinceMs === null && !waiting;
  state.clock =
    run === 'working'
      ? { usedMs, sinceMs: sinceMs ?? state.nowMs }
      : { usedMs: usedMs + state.nowMs - (sinceMs ?? state.nowMs), sinceMs: null };
  if (run === 'waiting') state.clock.waiting = true;
  if (wasParked !== (run === 'parked')) emit(state, { type: wasParked ? 'run.resumed' : 'run.parked' });
}
