import { isObject, type Json, own } from '../../json.js';
import type { Problem } from '../../plan/schema.js';
import type { EventOf } from '../../view/events.js';
import {
  describeQuorum,
  needsSeveralMore,
  type Objection,
  whyNotCounted,
  withApproval,
} from '../../view/quorum.js';
import type { OpenedGate } from '../../view/schema.js';
import type { Edit, JudgeCall, Outcome, Planned } from '../call.js';
import { enqueue } from '../queue.js';
import type { Decision, Gate } from '../gate-state.js';
import { emit, heldCall, type RunState } from '../state.js';
import { objectionToAnswers } from './approval.js';
import { endGate, expiryMs } from './gate.js';
import { objectionTo, objectionToEdit, readDecision, takesNoEdit } from './signal.js';
import { approved, refused } from './verdicts.js';

/** What to tell whoever approves without an edit, where the gate needs one. */
export function editNeeded({ kind, subject: { about } }: OpenedGate): string | undefined {
  const takes = `Approving a ${kind} gate takes`;
  if (kind === 'budget') return `${takes} the new limits as its edit, such as {"usd": 10}.`;
  if (kind === 'stale') return `${takes} the edit {"outcome": "rerun"} or {"outcome": "keep"}.`;
  if (kind !== 'doubt' || about === 'attempt') return undefined;
  if (about === 'output') return 'Approving this gate takes the edit {"output": …}.';
  if (about === 'repeat') return 'Approving this gate takes the edit {"outcome": "retry"}.';
  return `${takes} the edit {"outcome": "happened"} or {"outcome": "retry"}${about === 'undo' ? ', or {"outcome": "keep"}' : ''}.`;
}

/** Valid decisions count in order until one ends the gate. Any other changes nothing, and leaves an event that says why. */
export function receiveDecision(state: RunState, payload: unknown): void {
  const decision = readDecision(payload, state.nowMs);
  if (typeof decision === 'string') {
    const gate = isObject(payload) && typeof payload.gate === 'string' ? payload.gate : null;
    return emit(state, { type: 'decision.ignored', gate, why: 'malformed', message: decision });
  }
  const id = decision.gate;
  const ended = own(state.endedGates, id);
  if (ended) {
    return ignore(
      state,
      decision,
      ended === 'expired' ? ended : 'already_decided',
      `Gate ${id} is already ${ended}.`,
    );
  }
  const gate = own(state.gates, id);
  // Whoever decided before the gate was published has not seen what it asks.
  if (!gate || gate.seq > state.published) {
    return ignore(state, decision, 'not_open', `Gate ${id} was not open when this was decided.`);
  }
  if (state.halt?.abort && !state.closing) {
    return ignore(state, decision, 'not_open', `Gate ${id} is closing, because the run is stopping.`);
  }
  const objection = objectionTo(decision, gate.shown);
  if (objection) return ignore(state, decision, objection.why, objection.message, objection.errors);
  if (decision.edit === null && takesNoEdit(gate.shown)) delete decision.edit;
  if (gate.judging.push(decision) === 1) judgeNext(state, gate);
}

/** Decisions on one gate are judged one at a time, so a later one cannot overtake an edit. */
function judgeNext(state: RunState, gate: Gate): void {
  for (let next = gate.judging[0]; next; next = gate.judging[0]) {
    const { shown } = gate;
    const needed = editNeeded(shown);
    // An approval by the same person may have been counted while this one stood in line.
    const uncounted = whyNotCounted(shown, next.by);
    const edit = next.edit ?? (shown.fields && {});
    if (next.decision === 'reject') conclude(state, gate);
    else if (uncounted) refuse(state, gate, uncounted);
    else if (edit !== undefined) return judgeEdit(state, gate, edit);
    else if (needed === undefined) conclude(state, gate);
    else refuseEdit(state, gate, [{ code: 'missing_field', path: 'edit', message: needed }]);
  }
  // An expiry that came while an edit was being judged has waited for it.
  if (own(state.gates, gate.shown.id) && state.nowMs >= expiryMs(gate)) expire(state, gate);
}

function judgeEdit(state: RunState, { shown, target }: Gate, edit: Json): void {
  enqueue(
    state,
    { of: 'gate', gate: shown.id },
    `${shown.id}: check the ${shown.fields ? 'answers' : 'edit'}`,
    {
      kind: 'judge',
      gate: target.kind,
      edit,
      call: target.kind === 'tool' ? heldCall(state, target.call).request : undefined,
      fields: shown.fields,
      ...(target.kind === 'doubt' &&
        (target.about
          ? { about: target.about === 'attempt' ? 'repeat' : target.about }
          : { entry: target.entry })),
      bounds: target.kind === 'plan' ? boundsOf(state, target.proposal) : undefined,
    },
  );
}

function boundsOf({ spec, replanning }: RunState, proposal: Planned): JudgeCall['bounds'] {
  const { budget, inputs, snapshots, isolate, apply, concurrency } = proposal.plan.plan;
  const maxSteps = spec.goal === null ? undefined : spec.budget.maxSteps;
  return {
    frozen: replanning.round?.frozen ?? [],
    maxSteps,
    budget,
    inputs,
    snapshots,
    isolate,
    apply,
    concurrency,
  };
}

export function editJudged(state: RunState, id: string, verdict: Outcome<'judge'>): void {
  const gate = own(state.gates, id);
  if (!gate || (state.halt?.abort && !state.closing)) return;
  if (verdict.kind === 'valid') {
    const objection = verdict.edit.of === 'approval' && objectionToAnswers(gate.shown, verdict.edit.answers);
    if (objection) refuse(state, gate, objection);
    else conclude(state, gate, verdict.edit);
  } else if (verdict.kind === 'invalid') {
    const objection = objectionToAnswers(gate.shown, undefined);
    if (objection) refuse(state, gate, objection);
    else refuseEdit(state, gate, verdict.errors);
  } else
    refuseEdit(state, gate, [{ code: verdict.error.type, path: 'edit', message: verdict.error.message }]);
  judgeNext(state, gate);
}

export function expireGates(state: RunState): void {
  for (let next = state.expiries[0]; next; next = state.expiries[0]) {
    const gate = own(state.gates, next.gate);
    if (gate && next.atMs > state.nowMs) return;
    state.expiries.shift();
    if (gate?.judging.length === 0) expire(state, gate);
  }
}

function expire(state: RunState, gate: Gate): void {
  endGate(state, gate, 'expired');
  const { shown } = gate;
  const how = shown.approvals?.length
    ? `with too few approvals (${describeQuorum(shown)}).`
    : 'before anyone decided it.';
  refused(state, gate, `expired ${how}`);
}

/** Applies the decision at the head of the line. Only an approval short of the quorum leaves the gate open. */
function conclude(state: RunState, gate: Gate, edit?: Edit): void {
  const decision = gate.judging.shift();
  if (!decision) return;
  const { by, comment, remember, requestId } = decision;
  const status = decision.decision === 'approve' ? 'approved' : 'rejected';
  const { id, quorum = 1, approvals = [] } = gate.shown;
  const answers = edit?.of === 'approval' ? edit.answers : undefined;
  const verdict = { gate: id, by, comment, edit: decision.edit, answers, remember, requestId };
  if (status === 'approved') {
    const staysOpen = needsSeveralMore(gate.shown);
    gate.shown = withApproval(gate.shown, { ...verdict, at: new Date(state.nowMs).toISOString() });
    if (staysOpen)
      return emit(state, { type: 'gate.partly_approved', ...verdict, count: approvals.length + 1, quorum });
  }
  emit(state, { type: `gate.${status}`, ...verdict });
  endGate(state, gate, status);
  if (status === 'approved') approved(state, gate, decision, edit);
  else
    refused(
      state,
      gate,
      `was rejected${by === null ? '' : ` by ${by}`}${comment ? `: ${comment}` : '.'}`,
      comment,
    );
}

function refuseEdit(state: RunState, gate: Gate, errors: Problem[]): void {
  refuse(state, gate, objectionToEdit(errors));
}

function refuse(state: RunState, gate: Gate, { why, message, errors }: Objection): void {
  const decision = gate.judging.shift();
  if (decision) ignore(state, decision, why, message, errors);
}

function ignore(
  state: RunState,
  { gate, requestId }: Decision,
  why: EventOf<'decision.ignored'>['why'],
  message: string,
  errors?: Problem[],
): void {
  emit(state, { type: 'decision.ignored', gate, why, message, errors, requestId });
}
