import { clip } from '../../text.js';
import type { RunError } from '../../view/schema.js';
import type { Owners } from '../call.js';
import { halt } from '../halt.js';
import { askPerson, propose } from '../planning/proposal.js';
import { endRound, failRound } from '../planning/replanning.js';
import { adopt, nothingMore } from '../planning/revision.js';
import { trigger } from '../planning/triggers.js';
import { conversationOf, emit, type RunState, stepOf } from '../state.js';
import { fail, finishWork } from '../steps/end.js';
import { lastOutput, succeed } from '../verification.js';
import type { Conversation } from './conversation.js';
import { type LastWord, proceed } from './turn.js';

const ANSWER_CHARS = 20_000;
const NO_ANSWER =
  'Do not ask again. Go on with your best judgement and say what you assumed, or call report_blocked if you cannot.';

/** Acts on a conversation's last word, if a call's end has brought one. */
export function conversationEnded(state: RunState, owner: Owners['model'], last: LastWord | undefined): void {
  if (!last) return;
  const conversation = conversationOf(state, owner.conversation);
  switch (conversation.for) {
    case 'agent':
      return agentEnded(state, conversation, last);
    case 'planner':
      return plannerEnded(state, conversation, last);
    case 'watcher':
      delete state.conversations[conversation.id];
      if (last.to === 'finish' && last.flag) trigger(state, { why: 'changed', message: last.flag });
      return;
    case 'answer':
      delete state.conversations[conversation.id];
      // The work is done and checked, so a writer that fails does not fail the run.
      return succeed(state, last.to === 'finish' ? last.output : lastOutput(state));
  }
}

/** Gives an agent the user's answer as its call's result, or else `why` there is none. */
export function questionEnded(
  state: RunState,
  { step, use }: { step: string; use: string },
  outcome: { answer: string } | { why: string },
): void {
  const conversation = conversationOf(state, step);
  const asked = conversation.uses.find(({ id }) => id === use);
  if (!asked) throw new Error(`Conversation ${step} has no question ${use}`);
  conversation.open--;
  if ('answer' in outcome) {
    asked.result = { output: { output: clip(outcome.answer, ANSWER_CHARS) } };
    // Nobody answers in vain.
    conversation.turnsLeft ||= 1;
  } else asked.result = { error: { type: 'rejected', message: `${outcome.why}\n${NO_ANSWER}` } };
  const last = proceed(state, conversation);
  if (last) agentEnded(state, conversation, last);
}

function agentEnded(state: RunState, conversation: Conversation, last: LastWord): void {
  const step = stepOf(state, conversation.id);
  if (last.to !== 'finish') return fail(state, step, errorOf(last));
  conversation.answer = last.output;
  if (last.flag) trigger(state, { why: 'changed', message: `${step.id}: ${last.flag}` });
  finishWork(state, step, last.output);
}

function plannerEnded(state: RunState, conversation: Conversation, last: LastWord): void {
  // In a run that is stopping, a plan, a question or an outage is kept for a retry to go on from.
  const isOutage = last.to === 'fail' && last.error.type === 'model_unavailable';
  if (state.halt && last.to !== 'propose' && last.to !== 'ask' && !isOutage) {
    return void delete state.conversations[conversation.id];
  }
  switch (last.to) {
    case 'propose':
      return propose(state, { kind: 'planned', plan: last.plan, author: 'model' });
    case 'finish': {
      const block = standingBlock(state);
      return block ? plannerFailed(state, conversation, block) : adopt(state, nothingMore(), last.output);
    }
    case 'ask':
      conversation.question = last.question;
      return askPerson(state, last.question);
    case 'keep_plan':
      if (state.replanning.round?.triggers.every((reason) => !('error' in reason))) {
        emit(state, { type: 'plan.kept' });
        return endRound(state, { revised: false });
      }
      return plannerFailed(state, conversation, {
        type: 'invalid_plan',
        message: 'The planner gave no plan to go on with.',
      });
    case 'fail':
      return plannerFailed(state, conversation, last.error);
  }
}

/** Words do not lift an agent's block: only more work does, or the run's own checks. */
function standingBlock({ replanning, spec }: RunState): RunError | undefined {
  const errors = (replanning.round?.triggers ?? []).flatMap((reason) =>
    'error' in reason ? reason.error : [],
  );
  return spec.accept.length > 0 ? undefined : errors.find(({ type }) => type === 'blocked');
}

function plannerFailed(state: RunState, conversation: Conversation, error: RunError): void {
  if (error.type === 'model_unavailable') return halt(state, error.type, error);
  delete state.conversations[conversation.id];
  if (error.type === 'blocked') halt(state, error.type, error);
  else if (state.plan) failRound(state, error);
  else halt(state, 'invalid_plan', error);
}

function errorOf(last: LastWord): RunError {
  return last.to === 'fail' ? last.error : { type: 'internal', message: `An agent cannot ${last.to}.` };
}
