import { isObject, own } from '../../json.js';
import { notActedOn } from '../../view/interventions.js';
import type { Conversation, Trigger } from '../agent/conversation.js';
import { emit, type RunState, stepOf } from '../state.js';

const STEER_CHARS = 20_000;

/** The `steer` signal: a word for the planner or, where there is none, for the agents at work. */
export function receiveSteering(state: RunState, payload: unknown): void {
  const text = isObject(payload) ? payload.message : payload;
  const requestId =
    isObject(payload) && typeof payload.requestId === 'string' ? payload.requestId : undefined;
  const ignore = (message: string): void => emit(state, { type: 'steering.ignored', message, requestId });
  if (typeof text !== 'string' || text.trim() === '' || text.length > STEER_CHARS) {
    return ignore(`Steering is {"message": "…"}, with 1 to ${STEER_CHARS} characters.`);
  }
  if (state.halt) return ignore('The run is stopping.');
  // A revision can drop the step that a gate holds up, which would come to the same as deciding the gate.
  if (isObject(payload) && payload.origin === 'model') {
    if (state.spec.origin !== 'model') return ignore('A model can steer only a run that a model started.');
    if (state.openGates > 0) return ignore('A model cannot steer a run while a gate waits for a person.');
  }
  const isAtWork = (conversation: Conversation): boolean =>
    conversation.for === 'agent' &&
    !conversation.answer &&
    stepOf(state, conversation.id).status === 'running';
  const agents = Object.values(state.conversations).filter(isAtWork);
  if (state.plan ? state.plan.author === 'model' : state.spec.goal !== null) {
    state.replanning.guidance.push(text);
    state.replanning.triggers.push({ why: 'steered', message: text });
  } else if (agents.length > 0) {
    for (const conversation of agents) conversation.pending.push({ of: 'steering', text });
  } else return ignore('The run has no planner, and no agent is at work.');
  const by = isObject(payload) && typeof payload.by === 'string' ? payload.by : null;
  emit(state, { type: 'run.steered', message: text, by, requestId });
}

/** Says of the steering among these triggers that it will not be acted on after all. */
export function dropSteering(state: RunState, triggers: Trigger[], why: string): void {
  for (const trigger of triggers) if (trigger.why === 'steered') unheeded(state, trigger.message, why);
}

/** The plan in force has no planner behind it, so nothing that was said for one will be heard. */
export function dropGuidance(state: RunState): void {
  state.replanning.triggers = [];
  for (const text of state.replanning.guidance.splice(0)) unheeded(state, text, 'The run has no planner.');
}

/** Forgets a conversation, and says so of any steering that it has not heard. */
export function dropConversation(state: RunState, id: string): void {
  for (const pending of own(state.conversations, id)?.pending ?? []) {
    if (pending.of === 'steering') unheeded(state, pending.text, `The agent of step ${id} stopped first.`);
  }
  delete state.conversations[id];
}

export function dropConversations(state: RunState): void {
  for (const id of Object.keys(state.conversations)) dropConversation(state, id);
}

function unheeded(state: RunState, text: string, why: string): void {
  emit(state, { type: 'steering.ignored', message: notActedOn(text) + why });
}
