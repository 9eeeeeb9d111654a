// Approvals that a person has asked the run to remember. Workers apply them; the core only keeps them.
import { coversHost } from '../../hosts.js';
import type { Remembered } from '../call.js';
import { resume } from '../queue.js';
import type { Decision } from '../gate-state.js';
import { emit, heldCall, type RunState } from '../state.js';
import { endGate } from './gate.js';

/** Keeps an approval, and lets the calls go on that wait at other gates for the same. */
export function remember(state: RunState, { calls, hosts }: Remembered, { gate: first, by }: Decision): void {
  const { calls: oldCalls = [], hosts: oldHosts = [] } = state.remembered ?? {};
  state.remembered = {
    calls: [...new Set([...oldCalls, ...calls])],
    hosts: [...new Set([...oldHosts, ...hosts])],
  };
  for (const gate of Object.values(state.gates)) {
    const { target, judging, shown } = gate;
    if (target.kind !== 'tool' || judging.length > 0 || !isRemembered(state, target.memory)) continue;
    emit(state, { type: 'gate.approved', gate: shown.id, by, comment: `remembered from gate ${first}` });
    endGate(state, gate, 'approved');
    // It gets no token, so a worker judges it afresh.
    resume(state, heldCall(state, target.call));
  }
}

/** Whether the run already remembers the answer to a question. */
export function isRemembered({ remembered }: RunState, asked: Remembered | undefined): boolean {
  if (!remembered || !asked) return false;
  const [call] = asked.calls;
  if (call !== undefined) return remembered.calls.includes(call);
  return asked.hosts.every((host) => coversHost(remembered.hosts, host));
}
