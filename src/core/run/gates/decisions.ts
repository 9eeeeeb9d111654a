import { isObject, own } from '../../json.js';
import type { Problem } from '../../plan/schema.js';
import type { EventOf } from '../../view/events.js';
import type { OpenedGate } from '../../view/schema.js';
import type { Edit, JudgeCall, Outcome, Planned } from '../call.js';
import { enqueue } from '../queue.js';
import { type Decision, emit, type Gate, heldCall, type RunState } from '../state.js';
import { endGate, expiryMs } from './gate.js';
import { objectionTo, readDecision, takesNoEdit } from './signal.js';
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

/** The first valid decision on a gate wins. Any other changes nothing, and leaves an event that says why. */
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
  if (decision.edit === null && takesNoEdit(gate.shown.kind)) delete decision.edit;
  if (gate.judging.push(decision) === 1) judgeNext(state, gate);
}

/** Decisions on one gate are judged one at a time, so a later one cannot overtake an edit. */
function judgeNext(state: RunState, gate: Gate): void {
  for (let next = gate.judging[0]; next; next = gate.judging[0]) {
    const needed = editNeeded(gate.shown);
    if (next.decision === 'reject' || (next.edit === undefined && needed === undefined))
      return conclude(state, gate);
    if (next.edit !== undefined) {
      const call = gate.target.kind === 'tool' ? heldCall(state, gate.target.call).request : undefined;
      const request = {
        kind: 'judge' as const,
        gate: gate.target.kind,
        edit: next.edit,
        call,
        ...(gate.target.kind === 'doubt' &&
          (gate.target.about
            ? { about: gate.target.about === 'attempt' ? ('repeat' as const) : gate.target.about }
            : { entry: gate.target.entry })),
        bounds: gate.target.kind === 'plan' ? boundsOf(state, gate.target.proposal) : undefined,
      };
      return void enqueue(
        state,
        { of: 'gate', gate: gate.shown.id },
        `${gate.shown.id}: check the edit`,
        request,
      );
    }
    refuseEdit(state, gate, [{ code: 'missing_field', path: 'edit', message: needed ?? '' }]);
  }
  // An expiry that came while an edit was being judged has waited for it.
  if (state.nowMs >= expiryMs(gate)) expire(state, gate);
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
  if (verdict.kind === 'valid') return conclude(state, gate, verdict.edit);
  const errors =
    verdict.kind === 'invalid'
      ? verdict.errors
      : [{ code: verdict.error.type, path: 'edit', message: verdict.error.message }];
  refuseEdit(state, gate, errors);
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
  refused(state, gate, 'expired before anyone decided it.');
}

function conclude(state: RunState, gate: Gate, edit?: Edit): void {
  const decision = gate.judging.shift();
  if (!decision) return;
  const { by, comment, remember, requestId } = decision;
  const status = decision.decision === 'approve' ? 'approved' : 'rejected';
  emit(state, {
    type: `gate.${status}`,
    gate: gate.shown.id,
    by,
    comment,
    edit: decision.edit,
    remember,
    requestId,
  });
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
  const decision = gate.judging.shift();
  const message = errors.map((error) => error.message).join(' ');
  if (decision) ignore(state, decision, 'invalid_edit', message, errors);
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
