import { answer } from './activities.js';
import { INVARIANTS } from './invariants.js';
import { replied, unanswered } from './models.js';
import { World } from './world.js';

export const bash = (id, more = {}) => ({ id, type: 'bash', command: `work ${id}`, ...more });
export const start = (steps, request = {}) =>
  pastSnapshot(new World({ plan: { steps }, request }, INVARIANTS));
export const running = (world) => [...world.flying.values()].map((call) => call.label);
export const statuses = (world) =>
  Object.fromEntries(world.view().steps.map((step) => [step.id, step.status]));
/** An example may leave out the item's value and the round, which a label has in brackets. */
export const callOf = (world, label) =>
  [...world.flying.values()].find((call) =>
    [call.label, call.label.replace(/ \(.*?\):/, ':')].includes(label),
  );

/** Ends the call with this label: well, unless an outcome is given. */
export function end(world, label, outcome?) {
  const call = callOf(world, label);
  world.end(call, outcome ?? answer(call, world));
  world.turn();
  pastSnapshot(world);
}

/** An example need not mention a first snapshot that no step waits for. */
function pastSnapshot(world) {
  const label = 'files: take the first snapshot';
  if (callOf(world, label) && world.state.files.status === 'opening') end(world, label);
  return world;
}

export function decide(world, decision) {
  world.signal(decision);
  world.turn();
  pastSnapshot(world);
}

/** Lets a conversation's request be prepared, and returns its model call. */
export function ask(world, conversation) {
  if (callOf(world, `${conversation}: prepare the request`))
    end(world, `${conversation}: prepare the request`);
  return [...world.flying.values()].find((call) => call.label.startsWith(`${conversation}: `));
}

/** The model's next reply in a conversation. */
export function say(world, conversation, next) {
  const call = ask(world, conversation);
  end(world, call.label, replied(call, next));
}

/** The provider's refusal of a conversation's next request. */
export function refuse(world, conversation, ...how) {
  const call = ask(world, conversation);
  end(world, call.label, unanswered(call, ...how));
}

export const eventsOf = (world, type) => world.events.filter((event) => event.type === type);
