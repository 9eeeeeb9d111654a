import { ancestorsOf, definedAs, shownAs } from '../../../src/core/plan/step-id.js';
import { apply, reattach } from '../../../src/core/run/apply.js';
import { isOneBatch } from '../../../src/core/run/batch.js';
import { begin } from '../../../src/core/run/begin.js';
import { decide } from '../../../src/core/run/decide.js';
import { abandon, retry } from '../../../src/core/run/retry.js';
import { roundOf } from '../../../src/core/run/steps/nesting.js';
import { endedStateSchema } from '../../../src/core/run/stored.js';
import { RunFold } from '../../../src/core/view/fold.js';
import { answerAndMore } from './ahead.js';
import { playBatch } from './batches.js';
import { Dice } from './dice.js';
import { Disk, forkedState } from './files.js';
import { disturbHolder, keyMoves } from './key.js';
import { oddDecision, retryRequest, soundDecision } from './people.js';
import { STARTER } from './quorum.js';
import { byPath, checked } from './scenarios.js';
import { timeMoves } from './waits.js';

const MAX_TURNS = 5000;
const MAX_RETRIES = 4;
const SPEC = {
  id: 'run',
  source: 'plan',
  startedBy: STARTER,
  flow: null,
  workItem: null,
  workspace: '/w',
  queue: 'belay',
  context: null,
  grant: 'grants/none',
  usdIsSet: false,
  inputs: { output: {} },
  tools: null,
};

/**
 * Plays everything around the core: the workflow's loop, Temporal, the activities, people and the clock.
 * `play` leaves every move to the dice; an example makes the moves itself.
 *
 * A watcher is made from the world and may have any of these: `started(call)`, `ended(call, outcome)`,
 * `signalled(decision)`, `event(event)`, `rolled()`, `retried(request)`, `batched(rounds)`, `unanswered(call)`,
 * and `rested()` after each turn.
 */
export class World {
  nowMs = Date.UTC(2030, 0, 1);
  /** The activities that are running, by call id. */
  flying = new Map();
  events = [];
  inbox = [];
  signals = 0;
  wakeAtMs = null;
  fold = new RunFold();
  /** What each conversation was last opened with. */
  tasks = new Map();
  /** Each step as the newest plan that lists it defines it. */
  defs = new Map();

  private readonly withins = new Map();

  disk = new Disk();
  /** The events that a fork began with. */
  inherited = [];

  constructor({ plan, request = {}, dice = [], forks = [], forked }, watchers = []) {
    Object.assign(this, { plan, forks, forked, makers: watchers });
    this.dice = dice instanceof Dice ? dice : new Dice(dice);
    if (forked) this.nowMs = forked.parent.nowMs;
    this.state = this.overTheWire(forked ? forkedState(forked) : this.firstState(request));
    this.watchers = watchers.map((watcher) => watcher(this));
    this.inheriting = forked !== undefined;
    this.publish();
    if (forked) this.inherited = [...this.events];
    this.inheriting = false;
    this.turn();
  }

  play() {
    for (let turns = 0, retries = 0; turns < MAX_TURNS; turns++) {
      const ending = this.view().stopReason;
      if (this.forks.length > 0) this.forkIfDue(turns, ending);
      if (ending === null) this.move();
      else if (ending === 'completed' || retries++ === MAX_RETRIES) {
        if (this.state.result) endedStateSchema.parse(this.overTheWire(this.state));
        return this;
      } else {
        if (this.view().files && this.dice.oneIn(3))
          this.restore(this.written().filter(() => !this.dice.oneIn(3)));
        this.retry(retryRequest(this));
      }
    }
    throw new Error(`The run has not ended after ${MAX_TURNS} turns`);
  }

  /** A new run, from the moment at which a step completed. */
  fork(after, { message, dice, forks } = {}) {
    const forked = { parent: this, after, message };
    return new World({ plan: this.plan, dice, forks, forked }, this.makers);
  }

  /** The API adds this event to those of an ended run, and tells the next retry. */
  restore(steps) {
    const at = new Date(this.nowMs).toISOString();
    this.state.outbox.push({
      seq: ++this.state.seq,
      at,
      type: 'run.restored',
      paths: [],
      count: 0,
      steps,
      by: null,
    });
    this.publish();
  }

  move() {
    const { dice } = this;
    this.nowMs += dice.pick([1, 0, 40, 900]);
    dice.choose(
      [160, () => this.progress()],
      [8, () => this.signal(oddDecision(this))],
      [3, () => this.steer(dice.oneIn(8) ? ' ' : `word ${++this.signals}`)],
      [4, () => (this.nowMs = Math.max(this.nowMs, this.wakeAtMs ?? 0))],
      [6, () => this.roll()],
      [1, () => this.cancel()],
      [1, () => this.terminate()],
    );
    disturbHolder(this);
    // Several facts may reach the workflow in one activation.
    if (this.view().stopReason !== null || dice.oneIn(4)) return;
    for (let commands = this.turn(); isOneBatch(commands) && dice.oneIn(2); commands = this.turn())
      playBatch(this, commands.start);
  }

  /** Something that the run waits for happens. */
  progress() {
    const moves = [
      ...[...this.flying.values()].map((call) => () => this.end(call, answerAndMore(call, this))),
      ...this.openGates().map((gate) => () => this.signal(soundDecision(this, gate))),
      ...keyMoves(this),
      ...timeMoves(this),
    ];
    const offersChanges = this.openGates().some(({ kind }) => kind === 'changes');
    if (offersChanges && this.dice.oneIn(4)) return this.steer(`word ${++this.signals}`);
    if (moves.length > 0) return this.dice.pick(moves)();
    if (this.state.sleepers.length > 0) return void (this.nowMs = Math.max(this.nowMs, this.wakeAtMs));
    const backlog = this.wakeAtMs !== null && this.wakeAtMs <= this.nowMs;
    if (this.inbox.length === 0 && !backlog) throw new Error('The run is stuck: it waits for nothing');
  }

  end(call, outcome) {
    this.flying.delete(call.id);
    this.inbox.push({ kind: 'call_ended', call: call.id, outcome: this.overTheWire(outcome), made: call });
  }

  signal(decision) {
    const isObject = decision?.constructor === Object;
    const payload = isObject ? { ...decision, requestId: `request ${++this.signals}` } : decision;
    if (isObject) this.tell('signalled', payload);
    this.inbox.push({ kind: 'decision', payload: this.overTheWire(payload) });
  }

  steer(message) {
    this.inbox.push({ kind: 'steering', payload: { message } });
  }

  cancel() {
    this.inbox.push({ kind: 'cancel' });
  }

  /** One pass of the workflow's loop. */
  turn(room = this.dice.pick([128, 128, 2, 1, 0])) {
    this.applyInbox();
    const { start, cancel, wakeAtMs } = decide(this.state, this.nowMs, room);
    if (start.length > room) throw new Error(`${start.length} calls were started with room for ${room}`);
    this.wakeAtMs = wakeAtMs;
    this.publish();
    for (const id of cancel) if (this.flying.has(id)) this.flying.get(id).cancelled = true;
    for (const call of this.overTheWire(start)) {
      const { conversation, step, use } = this.state.calls[call.id].owner;
      Object.assign(call, { conversation, step, use });
      if (call.input.role === 'work') call.input.within = this.withinOf(call.input);
      if (call.input.head === null) this.tasks.set(conversation, call.input.pending[0].task);
      this.tell('started', call);
      this.flying.set(call.id, call);
    }
    this.tell('rested');
    return { start, cancel };
  }

  /** Continues as new: the state travels as JSON, and running activities are never heard of again. */
  roll() {
    this.state = this.overTheWire(this.state);
    this.applyInbox();
    reattach(this.state);
    this.tell('rolled');
    this.loseAnswers();
    this.turn();
  }

  /** The workflow is ended from outside. Its readers add the last event, which it could not publish. */
  terminate() {
    this.inbox = [];
    this.loseAnswers();
    this.state = this.overTheWire(this.state);
    abandon(this.state);
    const ending = { stopReason: 'cancelled', error: { type: 'cancelled', message: 'terminated' } };
    const at = new Date(this.nowMs).toISOString();
    this.state.outbox.push({ seq: ++this.state.seq, at, type: 'run.cancelled', ...ending });
    this.publish();
  }

  retry(asked = {}) {
    const last = this.events.at(-1);
    const request = last.type === 'run.restored' ? { ...asked, restored: last.steps } : asked;
    this.state = this.overTheWire(this.state);
    if (this.state.result) endedStateSchema.parse(this.state);
    this.tell('retried', request);
    retry(this.state, this.overTheWire({ concurrency: this.state.spec.concurrency, ...request }), this.nowMs);
    this.publish();
    this.roll();
  }

  view() {
    return (this.shown ??= this.fold.view());
  }

  openGates() {
    return this.view().gates.filter((gate) => gate.status === 'open');
  }

  /** The definition of a step, or of the step that an item belongs to. */
  defOf(id) {
    return this.defs.get(definedAs(shownAs(id)).replace(/@\d+'*/g, ''));
  }

  /** The items and rounds that a call is made in. One that is settled later keeps those that it had. */
  withinOf({ step, position, resumes }) {
    const key = resumes ?? position;
    const parts = [step, ...ancestorsOf(step)].flatMap((id) => this.state.steps[id] ?? []);
    const place = (part) =>
      [part.id === step ? [] : (part.item?.output ?? []), roundOf(this.state, part) ?? []].flat();
    if (key === undefined || !this.withins.has(key)) this.withins.set(key, parts.flatMap(place).join());
    return this.withins.get(key);
  }

  private firstState({ goal = null, oneAgent, files, concurrency, ...request }) {
    const { review = false, replan = 'on_failure', accept = [], planOnly = false } = request;
    const budget = { maxReplans: 3, ...request.budget };
    const spec = { ...SPEC, goal, review, replan, accept, planOnly, budget, files, concurrency };
    if (goal && oneAgent)
      this.plan = { steps: [{ id: 'a', description: 'a', type: 'agent', prompt: 'work' }] };
    return begin(spec, goal && !oneAgent ? null : this.firstPlan(), this.nowMs);
  }

  private forkIfDue(moves, ending) {
    const [{ moves: due, pick, message }, ...forks] = this.forks;
    if (this.state.files?.status !== 'open' || (moves < due && ending === null)) return;
    const done = this.view().steps.filter(({ status }) => status === 'completed');
    if (done.length === 0) return;
    this.forks = [];
    this.fork(done[pick % done.length].id, { message, dice: this.dice.from(pick), forks }).play();
  }

  /** The steps whose changes are in the user's folder. */
  private written() {
    return [...new Set(this.disk.folder.map(({ step }) => step))];
  }

  /** A call about files may be carried out though the run never hears of it. */
  private loseAnswers() {
    for (const { input } of this.flying.values())
      if (input.kind === 'files' && this.dice.oneIn(2)) this.disk.answer(input, this.dice);
    this.flying.clear();
  }

  protected firstPlan() {
    return checked(this.plan);
  }

  protected overTheWire(value) {
    return JSON.parse(JSON.stringify(value));
  }

  applyInbox() {
    for (const { made, ...fact } of this.inbox.splice(0)) {
      if (made) this.tell('ended', made, fact.outcome);
      apply(this.state, fact, this.nowMs);
      this.observe();
    }
  }

  /** Watchers see each event in its true order among the ends of calls, even before it is published. */
  private observe() {
    for (const event of this.overTheWire(this.state.outbox.splice(0))) {
      this.tell('event', event);
      if (event.type === 'plan.adopted') this.define(event);
      this.events.push(event);
      this.fold.add(event);
      this.shown = undefined;
    }
  }

  /** A frozen step no longer waits for steps that the revision replaced. */
  private define({ definition, steps }) {
    for (const [path, def] of byPath(definition)) {
      const waitsFor = steps.find(({ id }) => id === path)?.deps ?? [];
      this.defs.set(path, { ...def, deps: def.deps?.filter((id) => waitsFor.includes(id)), waitsFor });
    }
  }

  protected publish() {
    this.observe();
    this.state.published = this.state.seq;
  }

  tell(what, ...details) {
    for (const watcher of this.watchers) watcher[what]?.(...details);
  }
}
