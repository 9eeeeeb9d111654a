import { retry } from '../../../../src/core/run/retry.js';
import { broken } from '../activities.js';
import { World } from '../world.js';
import { flowOf } from './flows.js';
import { Outside } from './outside.js';
import { decisionOn, retryRequest } from './people.js';
import { SeededDice, weighted } from './seeded-dice.js';
import { Witness } from './witness.js';
import { Worker } from './worker.js';

const MAX_MOVES = 20_000;
const MOVES = weighted({ progress: 190, roll: 3, cancel: 2, terminate: 2, list: 2, stray: 6 });
const UPSETS = ['roll', 'cancel', 'terminate'];

/** A deep copy of plain data, in a fraction of the time that JSON takes. */
export function copy(value) {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(copy);
  const result = { ...value };
  for (const key in result) if (typeof result[key] === 'object') result[key] = copy(result[key]);
  return result;
}

/**
 * One run and its retries, from one seed. Besides what every world tells them, watchers may have
 * `began(attempt)`, `finished(attempt)`, `probed(attempt, answer)`, `readUnknown(call)`, `moved(what, detail)`,
 * and `reopened()`, when a retry has been applied and nothing has moved yet.
 */
export class History extends World {
  constructor(seed, watchers) {
    const dice = new SeededDice(seed);
    const flow = flowOf(seed);
    const limit = dice.oneIn(10) && { maxSteps: 1 + dice.below(4), onExhausted: dice.pick(['stop', 'ask']) };
    const request = flow.isGoal
      ? {
          goal: 'a goal',
          files: { snapshots: false },
          replan: dice.pick(['on_failure', 'on_failure', 'every_step']),
        }
      : { budget: limit || {} };
    request.review = dice.oneIn(12);
    // The first turn is taken inside `super`, so the parts are put in place by the first watcher.
    const setUp = (world) => {
      Object.assign(world, { flow, version: 0, outside: new Outside(world), worker: new Worker(world) });
      return (world.witness = new Witness(world));
    };
    super({ plan: flow.plan(0), request, dice }, [setUp, ...watchers]);
  }

  play() {
    const { dice } = this;
    for (let moves = 0, retries = dice.pick([1, 2, 3, 4]); moves < MAX_MOVES; moves++) {
      if (!this.hasEnded()) this.move();
      else if (retries-- === 0) return this;
      else {
        if (dice.oneIn(2)) this.outside.changeList();
        this.retry(retryRequest(this));
      }
    }
    throw new Error(`Broken: the run ends within ${MAX_MOVES} moves`);
  }

  /** The flow as it is by now: the same again, or a later version. */
  nextPlan(frozen?) {
    this.version += this.dice.pick([0, 1, 1, 1, 2]);
    return copy(this.flow.plan(this.version, frozen));
  }

  hasEnded() {
    return this.fold.run.stopReason !== null;
  }

  move() {
    const { dice, outside } = this;
    // Commands are seldom running between two moves, and that is when most can go wrong.
    const move = dice.pick(outside.running.size > 0 && dice.oneIn(12) ? UPSETS : MOVES);
    this.nowMs += 10;
    if (move === 'progress') this.progress();
    else if (move === 'list') outside.changeList();
    // A command ends by itself, whether or not a call still waits for it.
    else if (move === 'stray')
      for (const attempt of [...outside.running].slice(0, 1)) outside.finish(attempt);
    else {
      this.tell('moved', move);
      this[move]();
    }
    if (!this.hasEnded() && !dice.oneIn(5)) this.turn();
  }

  progress() {
    const waits = [...this.flying.values(), ...this.witness.undecided.values()];
    const backlog = this.wakeAtMs !== null && this.wakeAtMs <= this.nowMs;
    if (this.state.timers?.length && (waits.length === 0 || this.dice.oneIn(4)))
      return void (this.nowMs = Math.max(this.nowMs, this.wakeAtMs ?? 0));
    if (waits.length === 0) {
      if (this.inbox.length === 0 && !backlog)
        throw new Error('Broken: a run that has not ended waits for something');
      return;
    }
    const next = this.dice.pick(waits);
    if (next.gate) {
      this.witness.undecided.delete(next.gate);
      return this.signal(decisionOn(this, next));
    }
    const outcome = next.cancelled && !this.dice.oneIn(4) ? broken('cancelled') : this.worker.answer(next);
    if (outcome) this.end(next, outcome);
  }

  retry(request) {
    this.tell('retried', request);
    retry(this.state, request, this.nowMs);
    this.publish();
    this.tell('reopened');
    this.roll();
  }

  firstPlan() {
    return copy(this.plan);
  }

  protected overTheWire(value) {
    return value;
  }
}
