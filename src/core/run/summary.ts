import type { ModelUsage, OpenedGate, RunStatus, RunSummary, StopReason } from '../view/schema.js';
import { foremost, type Sleep, type Sleeping } from '../view/waits.js';
import { queuedOf } from './concurrency.js';
import { type Ledger, type RunState, stepOf } from './state.js';

/** How much of its goal a listed run shows. */
export const GOAL_CHARS = 300;

export function statusOf({ result, openGates }: RunState): RunStatus {
  if (!result) return openGates > 0 ? 'waiting' : 'running';
  return statusAfter(result.stopReason);
}

export function statusAfter(stopReason: StopReason): 'completed' | 'cancelled' | 'failed' {
  if (stopReason === 'skipped') return 'cancelled';
  return stopReason === 'completed' || stopReason === 'cancelled' ? stopReason : 'failed';
}

/** A run's row as its memo holds it. That of a run which 0.1.0 began may lack these two fields. */
export type StoredSummary = Omit<RunSummary, 'startedBy' | 'usage'> &
  Partial<Pick<RunSummary, 'startedBy' | 'usage'>>;

/** The run's row in a list. */
export function summaryOf(state: RunState): StoredSummary {
  const { spec, result } = state;
  const { counts } = state.cleanUp ?? state;
  const status = statusOf(state);
  return {
    id: spec.id,
    goal: spec.goal?.slice(0, GOAL_CHARS) ?? null,
    flow: spec.flow,
    workItem: spec.workItem,
    status,
    stopReason: result?.stopReason ?? null,
    undoFailed: result && state.undos.some(({ error }) => error) ? true : undefined,
    progress:
      status === 'completed' ? 100 : Math.min(99, Math.floor((100 * counts.ended) / (counts.steps || 1))),
    queued: queuedOf(state),
    sleeping: sleepingOf(state),
    usage: usageOf(state.ledger),
    startedBy: spec.startedBy ?? null,
    startedAt: state.startedAt,
    endedAt: result ? new Date(state.nowMs).toISOString() : null,
  };
}

export function sleepingOf(state: RunState): Sleeping | undefined {
  const { timers = [], flying, result } = state;
  const timer = flying === 0 && !result && foremost(timers);
  return timer ? { ...sleepOf(state, timer), step: timer.step, others: timers.length - 1 } : undefined;
}

export function sleepOf(
  state: RunState,
  { step, atMs, event }: NonNullable<RunState['timers']>[number],
): Sleep {
  const { stage } = stepOf(state, step);
  const before = stage === 'repeat' || stage === 'retry' ? stage : 'wait';
  return { before, until: new Date(atMs).toISOString(), event };
}

/** Undefined where only the run's events can tell whether every price was known. */
function usageOf(ledger: Ledger): ModelUsage | undefined {
  return ledger.priced === undefined && ledger.spent.modelCalls > 0 ? undefined : spentOf(ledger);
}

export function spentOf({ spent: { microUsd, tokens, modelCalls }, priced }: Ledger): ModelUsage {
  return { usd: priced === false ? null : microUsd / 1e6, tokens, modelCalls };
}

export function openGatesOf(state: RunState): OpenedGate[] {
  return Object.values(state.gates)
    .sort((a, b) => a.seq - b.seq)
    .map((gate) => gate.shown);
}
