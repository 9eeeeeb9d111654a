// A step that sleeps holds no slot and makes no call: the run's one Temporal timer wakes it, or an event does.
import { writeJson } from '../../json-text.js';
import { isObject, type Json } from '../../json.js';
import { LIMITS } from '../../limits.js';
import { AN_EVENT_NAME, EVENT_NAME } from '../../plan/settings.js';
import type { EventOf } from '../../view/events.js';
import { emit, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { freeSlot, wake } from './slots.js';

const REMEMBERED_IDS = 1000;

/** When it wakes, it goes on at `stage`. */
export function sleepUntil(
  state: RunState,
  step: StepState,
  stage: EventOf<'step.sleeping'>['before'],
  atMs: number,
  event?: string,
): void {
  freeSlot(state, step);
  step.stage = stage;
  if (atMs <= state.nowMs) return wake(state, step);
  step.asleep = true;
  const timers = (state.timers ??= []);
  timers.splice(timers.findLastIndex((timer) => timer.atMs <= atMs) + 1, 0, { step: step.id, atMs, event });
  emit(state, {
    type: 'step.sleeping',
    step: step.id,
    before: stage,
    until: new Date(atMs).toISOString(),
    event,
  });
}

export function dropTimer(state: RunState, step: StepState): void {
  if (!step.asleep) return;
  delete step.asleep;
  state.timers?.splice(
    state.timers.findIndex((timer) => timer.step === step.id),
    1,
  );
}

export function wakeTimers(state: RunState): void {
  for (let next = state.timers?.[0]; next && next.atMs <= state.nowMs; next = state.timers?.[0])
    rouse(state, stepOf(state, next.step));
}

function rouse(state: RunState, step: StepState): void {
  dropTimer(state, step);
  wake(state, step);
}

/** The `event` signal. Of the steps that wait for that name, the first to time out takes it, and if none waits it is kept. */
export function receiveEvent(state: RunState, payload: unknown): void {
  const { name, data = null, id, by, requestId } = readEvent(payload);
  const ignore = (why: EventOf<'event.ignored'>['why'], message: string): void =>
    emit(state, { type: 'event.ignored', why, message, requestId });
  if (typeof name !== 'string' || !EVENT_NAME.test(name))
    return ignore('malformed', `An event is {"name", "data", "id"}. Its name: ${AN_EVENT_NAME}.`);
  if (id !== undefined && (typeof id !== 'string' || id === '' || id.length > LIMITS.eventIdChars))
    return ignore('malformed', `An event's id is text of 1 to ${LIMITS.eventIdChars} characters.`);
  const chars = writeJson(data).length;
  if (chars > LIMITS.eventChars)
    return ignore('malformed', `An event's data is at most ${LIMITS.eventChars} characters of JSON.`);
  const mailbox = (state.mailbox ??= { kept: [], ids: [] });
  const key = id === undefined ? undefined : `${name} ${id}`;
  if (key !== undefined && mailbox.ids.includes(key))
    return ignore('repeated', `The event ${name} with the id "${id}" has come before.`);
  const timer = state.halt?.abort ? undefined : state.timers?.find(({ event }) => event === name);
  const keptChars = mailbox.kept.reduce((sum, kept) => sum + kept.chars, chars);
  if (!timer && (mailbox.kept.length >= LIMITS.keptEvents || keptChars > LIMITS.keptEventChars))
    return ignore('too_many', `The run already keeps ${mailbox.kept.length} events that no step has taken.`);
  if (key !== undefined) mailbox.ids = [...mailbox.ids.slice(1 - REMEMBERED_IDS), key];
  emit(state, { type: 'event.received', name, id, by, takenBy: timer?.step ?? null, requestId });
  if (!timer) return void mailbox.kept.push({ name, data, chars });
  const step = stepOf(state, timer.step);
  step.event = { name, data };
  rouse(state, step);
}

function readEvent(payload: unknown): {
  name?: unknown;
  data?: Json;
  id?: unknown;
  by: string | null;
  requestId?: string;
} {
  if (!isJsonObject(payload)) return { by: null };
  const { name, data, id, by, requestId } = payload;
  return {
    name,
    data,
    id: typeof id === 'number' ? String(id) : (id ?? undefined),
    by: typeof by === 'string' ? by : null,
    requestId: typeof requestId === 'string' ? requestId : undefined,
  };
}

/** A signal's payload has come as JSON. */
function isJsonObject(payload: unknown): payload is Partial<Record<string, Json>> {
  return isObject(payload);
}

/** Gives a step the oldest event of that name that came early, unless it has one from an earlier try. */
export function takeEvent(state: RunState, step: StepState, name: string): void {
  if (step.event?.name === name) return;
  const kept = state.mailbox?.kept ?? [];
  const index = kept.findIndex((event) => event.name === name);
  const [taken] = index < 0 ? [] : kept.splice(index, 1);
  step.event = taken && { name, data: taken.data };
}
