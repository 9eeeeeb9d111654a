import { conversationEnded } from './agent/ending.js';
import { handleHeard } from './agent/outside.js';
import { handleQuote, handleReply } from './agent/turn.js';
import { type Broken, type Call, type CallKind, type CallRequest, type Outcome } from './call.js';
import { filesCallEnded } from './files/outcome.js';
import { openFiles } from './files/snapshots.js';
import { editJudged } from './gates/decisions.js';
import { halt } from './halt.js';
import { propose } from './planning/proposal.js';
import { askPlanner } from './planning/replanning.js';
import { planFailed } from './planning/triggers.js';
import { requeue } from './queue.js';
import { type RunState, stepOf } from './state.js';
import { stepPrepared, stepWorked } from './steps/outcome.js';
import { toolCallEnded } from './tool-outcome.js';
import { succeed } from './verification.js';

/** What the end of each kind of call does to the run. */
const HANDLERS: { [K in CallKind]: (state: RunState, call: Call<K>, outcome: Outcome<K>) => void } = {
  prepare: (state, { owner }, outcome) => stepPrepared(state, stepOf(state, owner.step), outcome),

  compose(state, { owner }, outcome) {
    if (owner.of === 'step') return stepWorked(state, stepOf(state, owner.step), outcome);
    if (outcome.kind === 'done') return succeed(state, outcome.output);
    const message = `The plan's output: ${outcome.error.message}`;
    planFailed(state, 'step_failed', { ...outcome.error, message });
  },

  tool: toolCallEnded,

  files: filesCallEnded,

  plan(state, _call, outcome) {
    if (outcome.kind === 'failed') return halt(state, 'invalid_plan', outcome.error);
    if (outcome.kind === 'planned') return state.halt ? undefined : propose(state, outcome);
    // Steering so far is in the planner's first task, so it is no reason to ask again.
    state.replanning.triggers = [];
    if (state.halt) return;
    openFiles(state, { planning: true });
    if (state.files?.status !== 'awaited') askPlanner(state, []);
  },

  quote: (state, call, outcome) => conversationEnded(state, call.owner, handleQuote(state, call, outcome)),

  listen: (state, call, outcome) => conversationEnded(state, call.owner, handleHeard(state, call, outcome)),

  model: (state, call, outcome) => conversationEnded(state, call.owner, handleReply(state, call, outcome)),

  judge: (state, { owner }, outcome) => editJudged(state, owner.gate, outcome),
};

/** Hands the end of a call to whoever made it. */
export function callEnded<K extends CallKind>(
  state: RunState,
  call: Call<K>,
  outcome: Outcome<K> | Broken,
): void {
  if (outcome.kind === 'broken') return activityBroke(state, call, outcome);
  const kind: K = call.request.kind;
  delete state.calls[call.id];
  // A call that was stopped reports that as a cancel; why it was stopped is known here.
  const stop = outcome.kind === 'failed' && outcome.error.type === 'cancelled' ? call.stop : undefined;
  HANDLERS[kind](state, call, stop ? { ...outcome, error: stop.error } : outcome);
}

/** Such a call may have acted, so when it is stopped the journal is asked how far it got. */
export function isJournalled(request: CallRequest): boolean {
  if (request.kind === 'files') return request.do === 'merge' || request.do === 'apply';
  return request.kind === 'tool' || request.kind === 'model';
}

/** An activity is gone, but its command may not be: the call is sent once more, to end it and learn how far it got. */
function activityBroke(state: RunState, call: Call, { error }: Broken): void {
  call.stop ??= { error, sent: false };
  if (isJournalled(call.request) && !call.stop.sent) return requeue(state, call);
  const { request } = call;
  const acts = request.kind === 'tool';
  // Nobody has said that it kept to the files.
  const traces = acts && !request.reads && request.role !== 'check' ? { outside: true as const } : undefined;
  callEnded(state, call, { kind: 'failed', error: call.stop.error, unsettled: acts || undefined, traces });
}
