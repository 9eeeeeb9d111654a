import { canonical, type JsonObject, own } from '../../json.js';
import { shortHash } from '../../text.js';
import { isIsolated } from '../files/snapshots.js';
import type { Gate, GateTarget } from '../gate-state.js';
import { emit, type RunState, stepOf } from '../state.js';
import { itemsAround } from '../steps/results.js';
import { yieldSlot } from '../steps/slots.js';
import type { ApprovalTerms } from './approval.js';

const DEFAULT_EXPIRY_MS = 7 * 86_400_000;

interface GateOpening extends ApprovalTerms {
  target: GateTarget;
  step: string | null;
  message: string;
  subject: JsonObject;
  remembers?: string;
  rule?: string;
  timeoutMs?: number;
}

export function openGate(state: RunState, { target, timeoutMs, ...rest }: GateOpening): string {
  const id = gateId(state, target, rest.subject);
  const expiryMs =
    target.kind === 'doubt' || target.kind === 'stale'
      ? null
      : state.nowMs + (timeoutMs ?? DEFAULT_EXPIRY_MS);
  const copy = copyAround(state, rest.step);
  const item = rest.step && itemsAround(state, rest.step);
  const shown = {
    ...rest,
    ...(item && { item }),
    ...(copy && { copy }),
    kind: target.kind,
    expiresAt: expiryMs === null ? null : new Date(expiryMs).toISOString(),
  };
  emit(state, { type: 'gate.opened', gate: id, ...shown });
  const openedAt = new Date(state.nowMs).toISOString();
  state.gates[id] = { shown: { id, openedAt, ...shown }, target, seq: state.seq, judging: [] };
  state.openGates++;
  if (expiryMs !== null) {
    const place = state.expiries.findLastIndex(({ atMs }) => atMs <= expiryMs) + 1;
    state.expiries.splice(place, 0, { gate: id, atMs: expiryMs });
  }
  yieldSlot(state, rest.step);
  return id;
}

/** Whose copy holds the changes that a person may want to see before deciding. */
function copyAround(state: RunState, step: string | null): Gate['shown']['copy'] {
  if (step !== null && own(state.conversations, step)?.copy) return 'step';
  return isIsolated(state) ? 'run' : undefined;
}

/** Takes a gate off the open list. Decisions that were still in line for it have lost. */
export function endGate(state: RunState, gate: Gate, status: RunState['endedGates'][string]): void {
  const { id } = gate.shown;
  delete state.gates[id];
  state.openGates--;
  state.endedGates[id] = status;
  if (state.budgetGate === id) state.budgetGate = null;
  if (status === 'expired' || status === 'closed') emit(state, { type: `gate.${status}`, gate: id });
  for (const { requestId } of gate.judging.splice(0)) {
    const message = `Gate ${id} is already ${status}.`;
    emit(state, { type: 'decision.ignored', gate: id, why: 'already_decided', message, requestId });
  }
}

export function expiryMs(gate: Gate): number {
  return gate.shown.expiresAt === null ? Infinity : Date.parse(gate.shown.expiresAt);
}

/** The counter makes an id unique; the hash keeps it from naming another subject after a reset. */
function gateId(state: RunState, target: GateTarget, subject: JsonObject): string {
  if (target.kind !== 'approval')
    return `${target.kind}.${++state.counts.gates}.${shortHash(canonical(subject))}`;
  const opened = ++stepOf(state, target.step).gatesOpened;
  return opened === 1 ? target.step : `${target.step}.${opened}`;
}
