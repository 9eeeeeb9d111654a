// The part of a run's state that is kept for each gate.
import type { Json } from '../json.js';
import type { OpenedGate, Output } from '../view/schema.js';
import type { Planned, Remembered } from './call.js';

export interface Decision {
  gate: string;
  decision: 'approve' | 'reject';
  comment: string | null;
  by: string | null;
  atMs: number;
  edit?: Json;
  remember?: true;
  requestId?: string;
}

/** What waits behind a gate. */
export type GateTarget =
  | { kind: 'approval'; step: string }
  | { kind: 'plan'; proposal: Planned }
  | { kind: 'tool'; call: string; token: string; checks?: string[]; memory?: Remembered }
  | { kind: 'budget' }
  /** Without `agent`, it is the planner's. */
  | { kind: 'question'; agent?: { step: string; use: string } }
  | { kind: 'stale'; steps: string[] }
  | { kind: 'changes'; hash: string; output: Output | null }
  | DoubtTarget;

/** What nobody knows: whether a call took effect, what a failed undo left, an output, or if work repeats other work. */
export type DoubtTarget =
  | { kind: 'doubt'; about?: undefined; call: string; entry: string }
  | { kind: 'doubt'; about: 'undo'; undo: number }
  | { kind: 'doubt'; about: 'output'; step: string }
  | { kind: 'doubt'; about: 'attempt'; step: string }
  | { kind: 'doubt'; about: 'repeat'; parts: string[] };

export interface Gate {
  shown: OpenedGate;
  target: GateTarget;
  /** The number of the event that opened it. */
  seq: number;
  /** Decisions in order of arrival. The first one's edit is being judged. */
  judging: Decision[];
}
