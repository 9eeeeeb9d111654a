// One turn of a conversation, in order: `nextTurn` asks for a quote, `handleQuote` asks the model,
// `handleReply` notes the tools that it wants, `nextTurn` calls them, and `handleToolResult` leads to the next turn.
import { afterFailure, nextPhase } from '../../routing.js';
import { settle } from '../budget/ledger.js';
import { noteAnswer, noteRefusal, soonestQuota, unavailableText, waitsForQuota } from '../budget/quota.js';
import type { Call, Done, Failed, Outcome, Owners } from '../call.js';
import { attemptModel, newCopy } from '../files/step-copy.js';
import { wasAborted } from '../halt.js';
import { enqueue, sleep } from '../queue.js';
import { conversationOf, emit, type RunState, stepOf } from '../state.js';
import { kindOf } from '../steps/kinds.js';
import { wake, yieldSlot } from '../steps/slots.js';
import {
  type Conversation,
  type ModelCall,
  type Next,
  NO_TURNS_LEFT,
  type Quote,
  type Replied,
  type Task,
  type Unanswered,
} from './conversation.js';
import { positionOf, quoteCallFor, resultsOf, withResults } from './requests.js';
import { askUser, isShown, listenCallFor, noteDoubt, START, toolCallFor } from './tool-use.js';

export const MAX_TURNS = { agent: 50, planner: 30, watcher: 3, answer: 3 };
const ATTEMPTS = 4;

/** What a conversation ends with. The handlers here give undefined while it goes on. */
export type LastWord = Exclude<Next, { to: 'use_tools' | 'go_on' }>;

export function openConversation(state: RunState, id: string, task: Task): Conversation {
  const def = task.for === 'agent' ? task.step : undefined;
  const model =
    (def && (attemptModel(def, stepOf(state, id)) ?? def.model)) ??
    (task.for === 'planner' ? 'capable' : 'efficient');
  return (state.conversations[id] = {
    id,
    for: task.for,
    position: `${id}/${def ? stepOf(state, id).try : ++state.counts.tries}`,
    calls: 0,
    open: 0,
    head: null,
    pending: [{ of: 'task', task }],
    tier: model === 'efficient' ? model : 'capable',
    ...(model === 'handoff' && { phase: 'plan' }),
    ...(model.includes('/') && { model }),
    ...(def?.agent !== undefined && { agent: def.agent }),
    turnsLeft: def?.maxTurns ?? MAX_TURNS[task.for],
    failedChecks: 0,
    uses: [],
    ...(def && kindOf(def).isolated && { copy: newCopy(stepOf(state, id), def) }),
  });
}

/** Queues the tool calls that a conversation still owes or, with none, the quote of its next request. */
export function nextTurn(state: RunState, conversation: Conversation): void {
  if (conversation.open > 0) return;
  const owed = conversation.uses.filter((use) => !use.result);
  // Reads run side by side. Anything else runs alone, in its place.
  const firstWrite = owed.findIndex((use) => !use.reads);
  const batch = firstWrite < 0 ? owed : owed.slice(0, Math.max(1, firstWrite));
  for (const use of batch) {
    if (use.question !== undefined) return askUser(state, conversation, use.id, use.question);
    const { tool, about = '' } = use;
    if (isShown(conversation, use))
      emit(state, { type: 'tool.started', agent: conversation.id, tool, about });
    const [owner, label] = addCall(conversation, about ? `${tool} · ${about}` : tool);
    const position = nextPosition(state, conversation, `use:${conversation.head}`);
    enqueue(state, { ...owner, use: use.id }, label, toolCallFor(state, conversation, use, position));
  }
  if (batch.length === 0) askForQuote(state, conversation);
}

function askForQuote(state: RunState, conversation: Conversation): Call {
  const quote = withResults(quoteCallFor(state, conversation), resultsOf(conversation.uses.splice(0)));
  conversation.pending = [...quote.pending];
  const { agent } = conversation;
  if (agent === undefined) return enqueue(state, ...addCall(conversation, 'prepare the request'), quote);
  return enqueue(
    state,
    ...addCall(conversation, `listen to ${agent}`),
    listenCallFor(state, conversation, agent, quote),
  );
}

/** The request is ready, and its worst case is known. The scheduler reserves that before it sends the model call. */
export function handleQuote(
  state: RunState,
  call: Call<'quote'>,
  quote: Outcome<'quote'>,
): LastWord | undefined {
  const conversation = removeCall(state, call.owner);
  if (quote.kind === 'failed') return failure(state, quote);
  conversation.head = quote.head;
  conversation.pending.splice(0, call.request.pending.length);
  for (const message of quote.downgrades ?? []) {
    emit(state, { type: 'model.downgraded', agent: conversation.id, model: quote.model, message });
  }
  if (conversation.for === 'agent' ? !state.halt?.abort : !state.halt)
    askModel(state, conversation, quote, 0);
  return undefined;
}

export function askModel(state: RunState, conversation: Conversation, quote: Quote, attempt: number): Call {
  const what = quote.task === 'turn' ? quote.model : `${quote.model} (${quote.task})`;
  return enqueue(state, ...addCall(conversation, what), {
    kind: 'model',
    position: nextPosition(state, conversation, `${quote.task}:${quote.head}`),
    quote: { ...quote },
    phase: conversation.phase,
    attempt,
  });
}

export function handleReply(
  state: RunState,
  call: Call<'model'>,
  reply: Outcome<'model'>,
): LastWord | undefined {
  const conversation = removeCall(state, call.owner);
  const { request, stop } = call;
  settle(state, call, reply.kind === 'failed' ? { model: request.quote.model, charge: 'unknown' } : reply);
  switch (reply.kind) {
    case 'failed':
      return failure(state, reply);
    case 'unanswered':
      if (stop) return failure(state, stop);
      return reply.withdrawn
        ? proceed(state, conversation)
        : retryOrFailOver(state, conversation, request, reply);
    case 'replied':
      return followReply(state, conversation, request, reply);
  }
}

function followReply(
  state: RunState,
  conversation: Conversation,
  { quote }: ModelCall,
  { head, next }: Replied,
): LastWord | undefined {
  conversation.head = head;
  noteAnswer(state, quote.model);
  if (quote.task === 'turn') {
    conversation.turnsLeft--;
    delete conversation.overflowed;
    const edit =
      next.to === 'use_tools' ? next.uses.some((use) => use.edits) : 'edits' in next && next.edits === true;
    conversation.phase &&= nextPhase(conversation.phase, { edit });
    if (conversation.phase === 'handoff') emit(state, { type: 'model.handed_off', agent: conversation.id });
  } else if (conversation.overflowed) conversation.overflowed = 'summarised';
  return followNext(state, conversation, next);
}

export function followNext(state: RunState, conversation: Conversation, next: Next): LastWord | undefined {
  // Steering that came while an agent was writing its answer gets a turn of its own.
  const owesReply = conversation.turnsLeft > 0 && conversation.pending.some(({ of }) => of === 'steering');
  if (next.to === 'use_tools') conversation.uses = next.uses;
  else if (next.to !== 'go_on' && !(next.to === 'finish' && owesReply)) return next;
  return proceed(state, conversation);
}

function retryOrFailOver(
  state: RunState,
  conversation: Conversation,
  { quote, attempt }: ModelCall,
  reply: Unanswered,
): LastWord | undefined {
  const { model, fallback, choices = [model] } = quote;
  const { treatment, message, waitMs } = reply;
  const agent = conversation.id;
  // A new quote finds the tier as it is now. Only one is asked for, since workers may disagree about that.
  if (reply.unlisted && !state.passedModels.includes(model)) {
    state.passedModels.push(model);
    return proceed(state, conversation);
  }
  const limited = reply.limit !== undefined && waitsForQuota(state);
  const next = afterFailure(
    { treatment, waitMs, attempt, hasFallback: fallback !== null },
    {
      // With no model to go on to, the run's wait takes the place of further attempts.
      attempts: limited && fallback === null ? 1 : ATTEMPTS,
      longestWaitMs: Infinity,
      compacts: conversation.overflowed ? 'has_tried' : 'can',
    },
  );
  if (next === 'retry') {
    const call = askModel(state, conversation, quote, attempt + 1);
    return void backOff(state, call, { agent, model, message, limited, untilMs: state.nowMs + waitMs });
  }
  if (next === 'compact') {
    conversation.overflowed = 'refused';
    return proceed(state, conversation);
  }

  noteRefusal(state, reply);
  // A refusal is about what was said, so only this conversation leaves the model.
  const passed = reply.refused ? (conversation.refusedBy ??= []) : state.passedModels;
  const willing = choices.filter(
    (name) => !(reply.refused && name === model) && !conversation.refusedBy?.includes(name),
  );
  const awaited = next === 'give_up' && treatment !== 'fatal' ? soonestQuota(state, willing) : undefined;
  const to = awaited?.model ?? (next === 'fail_over' ? fallback : null);
  if (to === null)
    return { to: 'fail', error: { type: 'model_unavailable', message: unavailableText(state, reply) } };
  if (to !== model) {
    delete conversation.overflowed;
    if (!awaited && !passed.includes(model))
      emit(state, { type: 'model.failed_over', agent, from: model, to, message });
    if (!passed.includes(model)) passed.push(model);
  }
  if (!awaited) return proceed(state, conversation);
  state.passedModels = state.passedModels.filter((name) => name !== to);
  return void backOff(state, askForQuote(state, conversation), { agent, ...awaited, limited: true });
}

/** Holds back the call that was queued last, and says why. `limited`: the run waits out the model's limit. */
function backOff(
  state: RunState,
  call: Call,
  {
    agent,
    model,
    message,
    limited,
    untilMs,
  }: { agent: string; model: string; message: string; limited: boolean; untilMs: number },
): void {
  const until = new Date(Math.max(untilMs, state.nowMs)).toISOString();
  emit(state, { type: 'model.backing_off', agent, model, message, until, limited: limited || undefined });
  sleep(state, call, untilMs, limited ? model : undefined);
}

export function handleToolResult(
  state: RunState,
  call: Call<'tool'> & { owner: { of: 'conversation' } },
  outcome: Done | Failed,
): LastWord | undefined {
  const { owner, request, edited } = call;
  const conversation = removeCall(state, owner);
  const use = conversation.uses.find(({ id }) => id === owner.use);
  if (!use) throw new Error(`Conversation ${conversation.id} has no tool call ${owner.use}`);
  const unsettled = noteDoubt(state, call, use, outcome);
  const error = outcome.kind === 'failed' ? outcome.error : undefined;
  // A call that the run itself cut short is still owed.
  if (wasAborted(state, error)) return undefined;
  if (isShown(conversation, use))
    emit(state, {
      type: 'tool.called',
      agent: conversation.id,
      tool: use.tool,
      errorType: error?.type ?? null,
    });
  if (conversation.agent && use.tool === START) conversation.startApproved = request.approved;
  // A person has declined to say whether the effect happened.
  if (error?.type === 'in_doubt' && unsettled && conversation.open === 0) return { to: 'fail', error };
  if (error?.type === 'files_failed' && conversation.open === 0) return { to: 'fail', error };
  use.result =
    outcome.kind === 'done' ? { output: outcome.output, edited } : { error: outcome.error, edited };
  return conversation.open === 0 ? proceed(state, conversation) : void yieldSlot(state, request.step);
}

/** An agent gets to `nextTurn` when its step has a slot. The planner does not go on in a run that is stopping. */
export function proceed(state: RunState, conversation: Conversation): LastWord | undefined {
  // What an outside agent makes of its last reply is still to be heard.
  if (conversation.turnsLeft === 0 && !conversation.agent && conversation.uses.every((use) => use.result))
    return { to: 'fail', error: { type: 'max_turns', message: NO_TURNS_LEFT } };
  if (conversation.for === 'agent') wake(state, stepOf(state, conversation.id));
  else if (!state.halt) nextTurn(state, conversation);
  return undefined;
}

/** When the run itself is being stopped, the conversation stays as it is, for a retry to go on with. */
export function failure(state: RunState, { error }: Pick<Failed, 'error'>): LastWord | undefined {
  return state.halt?.abort ? undefined : { to: 'fail', error };
}

/** Counts a new call as open, and gives its owner and its label. */
function addCall(conversation: Conversation, what: string): [Owners['model'], string] {
  const { id } = conversation;
  conversation.open++;
  const step = conversation.for === 'agent' ? id : null;
  return [{ of: 'conversation', conversation: id, step }, `${id.replace('@', '')}: ${what}`];
}

export function removeCall(state: RunState, owner: Owners['model']): Conversation {
  const conversation = conversationOf(state, owner.conversation);
  conversation.open--;
  return conversation;
}

function nextPosition(state: RunState, conversation: Conversation, said: string): string {
  return positionOf(conversation.position, ++conversation.calls, state.countedPositions ? undefined : said);
}
