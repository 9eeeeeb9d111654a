import { stopBackground } from './agent/background.js';
import { settle } from './budget/ledger.js';
import { isCall } from './call.js';
import { hasHadTurn } from './concurrency.js';
import { endGate } from './gates/gate.js';
import { interrupt, noteUnsettledUse } from './redo/interrupted.js';
import { markStale } from './redo/stale.js';
import { nextUndo, startUndo, undoReport } from './redo/undo.js';
import { type Halt, keepsEffects, nodeOf, type RunState, setPhase, stepOf } from './state.js';
import { openerOf } from '../plan/step-id.js';
import { endCleanUp, endRun } from './ending.js';
import { isGroup } from './steps/nesting.js';
import { failureInside } from './steps/results.js';
import { cancel, failForGood } from './steps/end.js';
import { listedSteps, markSkipped, propagate } from './steps/graph.js';
import { runsWhileClosing } from './steps/kinds.js';

/** Nothing is running any more in a halted run: takes it one stage nearer to its end. */
export function windDown(state: RunState, reason: Halt): void {
  if (!state.closing) {
    close(state, reason);
    for (const id of Object.keys(state.conversations)) stopBackground(state, id);
    return;
  }
  if (state.openGates > 0) return;
  if (state.counts.ended < state.counts.steps && skipRest(state, reason, true)) return;
  if (state.cleanUp) return endCleanUp(state);
  const next = keepsEffects(reason) || !hasHadTurn(state) ? undefined : nextUndo(state);
  if (next) {
    setPhase(state, 'undoing');
    return startUndo(state, next);
  }

  markStale(state);
  const note = undoReport(state);
  const error = { ...reason.error, message: reason.error.message + note };
  endRun(state, { stopReason: reason.stopReason, error, output: null });
}

/** Closes the gates, and ends every step but the merges, which may still report. */
export function close(state: RunState, reason: Halt): void {
  state.closing = true;
  state.epoch++;
  for (const gate of Object.values(state.gates)) endGate(state, gate, 'closed');
  for (const { owner, request, sent } of Object.values(state.calls)) {
    if (owner.of !== 'step' || request.kind !== 'tool' || request.role !== 'work' || !sent) continue;
    interrupt(state, stepOf(state, owner.step), request);
  }
  state.ledger.waiting = [];
  for (const call of Object.values(state.calls)) {
    if (isCall(call, 'model')) settle(state, call, { model: call.request.quote.model, charge: 'unknown' });
  }
  // The calls are dropped. A retry lets each conversation go on from where it stood.
  for (const call of Object.values(state.calls))
    if (call.sent && isCall(call, 'tool')) noteUnsettledUse(state, call);
  for (const conversation of Object.values(state.conversations)) conversation.open = 0;
  Object.assign(state, { calls: {}, queue: [], flying: 0, sleepers: [], cancels: [], overBudget: [] });
  for (const step of Object.values(state.steps)) {
    delete step.held;
    delete step.settling;
    if (step.slot === 'queued') delete step.slot;
    if (step.status === 'running') cancel(state, step);
  }
  const order = state.plan?.order ?? [];
  if (!isCancel(reason)) propagate(state, [...order]);
  skipRest(state, reason, false);
  // Each merge that is ready is woken exactly once, whether it was due before or has just become so.
  const isReady = (id: string): boolean =>
    stepOf(state, id).status === 'pending' && nodeOf(state, id).blockers === 0;
  state.due = { now: order.filter(isReady), slot: [], writeLock: [] };
}

function isCancel({ stopReason }: Halt): boolean {
  return stopReason === 'cancelled' || stopReason === 'skipped';
}

function ended(state: RunState): string[] {
  return (state.plan?.order ?? []).filter((id) => stepOf(state, id).status !== 'pending');
}

function skipRest(state: RunState, reason: Halt, mergesToo: boolean): boolean {
  const before = state.counts.ended;
  for (const step of listedSteps(state)) {
    const { def } = nodeOf(state, step.node);
    if (step.status !== 'pending') continue;
    if (runsWhileClosing(def) && !mergesToo) continue;
    const hasBegun = isGroup(state, step) && stepOf(state, openerOf(step.id)).status === 'completed';
    const error = hasBegun && !isCancel(reason) ? failureInside(state, step) : undefined;
    if (error) failForGood(state, step, error);
    else if (isCancel(reason) || hasBegun) cancel(state, step);
    else markSkipped(state, step, 'the run stopped before it could start');
  }
  propagate(state, ended(state));
  return state.counts.ended > before;
}
