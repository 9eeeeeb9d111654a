// Time passing and events coming, for runs whose steps sleep, and what must hold of those.
import { must } from './must.js';

const sleepers = (world) => world.view().steps.filter(({ sleep }) => sleep);

/** What may wake a sleeping step. An event may also be for nobody, a repeat, or malformed. */
export function timeMoves(world) {
  if (!world.state.timers?.length) return [];
  const send = (name) => () => {
    const payload = { name, data: ++world.signals, id: world.dice.pick([undefined, 'one', 'two']) };
    world.inbox.push({ kind: 'event', payload });
  };
  const pass = () => (world.nowMs = Math.max(world.nowMs, world.wakeAtMs ?? 0));
  return [pass, pass, send('go'), send(world.dice.pick(['go', 'other', 'no name']))];
}

/** A sleep ends neither early nor late, and takes no slot. Each event goes to one step, and an id counts once. */
export function sleeps(world) {
  const until = new Map();
  const ids = new Set();
  const takers = new Map();
  return {
    event({ type, step, name, id, event, until: time }) {
      if (type === 'step.sleeping' && event === undefined) until.set(step, Date.parse(time));
      else if (['step.started', 'step.completed', 'step.round_started'].includes(type))
        must(world.nowMs >= (until.get(step) ?? 0), 'no sleep ends early', step);
      else if (type === 'step.cancelled') until.delete(step);
      else if (type === 'run.retried') until.clear();
      if (type !== 'event.received' || id === undefined) return;
      must(!ids.has(`${name} ${id}`), 'a repeated id counts once', name, id);
      ids.add(`${name} ${id}`);
    },
    started({ step, input: { shape } }) {
      if (shape?.as !== 'value') return;
      const taker = `${world.defOf(step).description} ${world.state.steps[step].item?.output}`;
      must((takers.get(shape.value) ?? taker) === taker, 'one step takes an event', step);
      takers.set(shape.value, taker);
    },
    rested() {
      for (const { id, sleep } of sleepers(world)) {
        const { asleep, slot } = world.state.steps[id];
        must(!asleep || !slot, 'a sleeping step holds no slot', id);
        must(!asleep || world.wakeAtMs <= Date.parse(sleep.until), 'the run wakes when a sleep ends', id);
      }
      const { flying, queue, timers, clock, sleepers: backingOff } = world.state;
      if (timers?.length && flying + queue.length + backingOff.length === 0)
        must(clock.sinceMs === null && !world.view().parked, 'a sleeping run is running, and uses no time');
    },
  };
}
