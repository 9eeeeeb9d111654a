// What someone outside the core can know of a run, from its calls, its events and its view. The checks judge by this.
import {
  ancestorsOf,
  definedAs,
  indexOf,
  isInside,
  parentOf,
  shownAs,
} from '../../../../src/core/plan/step-id.js';
import { holdsSteps } from '../../../../src/core/plan/tree.js';
import { byPath } from '../scenarios.js';

const ENDS = ['step.completed', 'step.failed', 'step.skipped', 'step.cancelled'];

/** Whether a piece of work is that one, or an item, a round or an inner step of it. */
export const isPartOf = (work, whole) => work.startsWith(whole) && ' /'.includes(work.charAt(whole.length));

/**
 * *Work* is a step, or one value (and which repeat of it) of a step's list, in one round, whatever its id or place
 * is now. Inside a group it begins with the group's: `c for x #0 round 2/ca`.
 *
 * The witness adds to each attempt: its `work`; `ground`, the attempts behind the finished steps before it;
 * `reported`, once the run has been told that it happened; `completed`, once its step has completed with it;
 * and `isBygone`, once its round is over.
 */
export class Witness {
  /** The open gates, by id. */
  gates = new Map();
  /** Those of them that nobody has answered yet. */
  undecided = new Map();
  /** The steps of the plan in force, and the groups that are items: each with its `def` and what it `waitsFor`. */
  steps = new Map();
  /** For each piece of work, its attempts, oldest first. */
  attempts = new Map();
  /** For each round that has ended, by its work, the attempts that it ended with. */
  rounds = new Map();
  /** Lists that are open again only to take in an output that a person gave. */
  private readonly regathering = new Set();
  /** These two go by work, so they follow a group that moves in its list. */
  private readonly lists = new Map();
  private readonly liveRounds = new Map();
  private readonly prepared = new Map();
  private readonly contexts = new Map();
  private readonly befores = new Map();
  private defs = new Map();
  private endings = 0;

  constructor(private readonly world) {}

  /** A step as the view has it. Building the whole view at each call would double the time of a history. */
  shown(id) {
    return this.world.fold.steps.get(id);
  }

  /** For a plain item, its step. */
  stepOf(id) {
    return this.steps.get(shownAs(id)) ?? this.steps.get(parentOf(id));
  }

  /** The work of a step or an item in all its rounds. */
  wholeOf(id) {
    const parent = parentOf(id);
    if (indexOf(id) !== undefined) return `${this.wholeOf(parent)} for ${this.itemOf(id)?.name}`;
    const { description } = this.defs.get(definedAs(id));
    if (parent !== undefined) return `${this.workOf(parent)}/${description}`;
    return this.shown(id)?.finally ? `${description} ending ${this.endings}` : description;
  }

  workOf(id) {
    const round = this.roundOf(id);
    return round === undefined || round === 1 ? this.wholeOf(id) : `${this.wholeOf(id)} round ${round}`;
  }

  roundOf(id) {
    const { until, forEach } = this.defs.get(definedAs(id));
    if (forEach !== undefined && indexOf(id) === undefined) return undefined;
    // A reload may take `until` away, and leave the work of the last round.
    return this.liveRounds.get(this.wholeOf(id)) ?? (until === undefined ? undefined : 1);
  }

  itemOf(id) {
    return indexOf(id) === undefined ? undefined : this.lists.get(this.wholeOf(parentOf(id)))?.[indexOf(id)];
  }

  /** A step's items if it has a list, and otherwise the step itself: each with its `id` and its `work`. */
  partsOf(id) {
    const step = this.stepOf(id);
    if (!step) return [];
    const isList = step.id === id && step.def.forEach !== undefined;
    const ids = isList ? (this.lists.get(this.wholeOf(id)) ?? []).map((_, index) => `${id}[${index}]`) : [id];
    return ids
      .filter((each) => indexOf(each) === undefined || this.itemOf(each))
      .map((each) => ({ id: each, work: this.workOf(each) }));
  }

  inside(id) {
    return [...this.steps.keys()].filter((other) => isInside(other, id));
  }

  /** All that ends before a step begins, however far back. */
  before(id) {
    if (!this.befores.has(id)) {
      const parent = parentOf(id);
      const earlier = this.steps
        .get(id)
        .waitsFor.flatMap((dep) => [dep, ...this.inside(dep), ...this.before(dep)]);
      this.befores.set(id, [...new Set([...earlier, ...(parent === undefined ? [] : this.before(parent))])]);
    }
    return this.befores.get(id);
  }

  /** The step that a name means, where it is written in another. */
  meant(id, name) {
    return [...ancestorsOf(id).map((group) => `${group}/${name}`), name].find((each) => this.steps.has(each));
  }

  /** The attempt whose result the work now shows. */
  resultOf(work) {
    return this.attempts.get(work)?.findLast(({ reported }) => reported);
  }

  groundOf(id) {
    return this.resultsOf(this.before(this.stepOf(id).id));
  }

  private resultsOf(ids) {
    const results = [];
    for (const id of ids) {
      if (!this.steps.get(id).def.command) continue;
      if (this.shown(id).status !== 'completed' && !this.regathering.has(id)) continue;
      for (const { id: part, work } of this.partsOf(id)) {
        const attempt = this.resultOf(work);
        // A person may choose to go on from work that is marked stale, even if nothing is left of it.
        if (attempt && !(attempt.destroyed && this.shown(part).stale)) results.push(attempt);
      }
    }
    return results;
  }

  /** A call that is sent again keeps the work and the ground that it first had. */
  started(call) {
    const { role, position, step, resolveOnly } = call.input;
    if (role !== 'work' || resolveOnly) return;
    call.context = this.contexts.get(position);
    if (call.context) return;
    call.context = {
      work: this.workOf(step),
      tag: this.stepOf(step).def.description,
      ground: this.groundOf(step),
    };
    this.contexts.set(position, call.context);
  }

  began(attempt) {
    if (attempt.role !== 'work') return;
    const { work, tag, ground } = attempt.call.context;
    Object.assign(attempt, { work, tag, ground });
    if (!this.attempts.get(work)?.push(attempt)) this.attempts.set(work, [attempt]);
  }

  ended({ step }, outcome) {
    if (outcome.kind === 'items') this.prepared.set(shownAs(step), outcome.items);
    if (outcome.journal) this.world.outside.attempts.get(outcome.journal.entry).reported = true;
  }

  event(event) {
    if (event.why === 'the outputs of its items are known now') this.regathering.add(event.step);
    else if (ENDS.includes(event.type)) this.regathering.delete(event.step);
    switch (event.type) {
      case 'plan.adopted':
        this.defs = new Map(byPath(event.definition));
        this.steps.clear();
        return this.place(event.steps);
      case 'steps.placed':
        if (event.within === null) this.endings++;
        else this.expand(event.within);
        return this.place(event.steps);
      case 'step.expanded':
        return this.expand(event.step);
      case 'step.round_started':
        for (const id of this.inside(event.step))
          if (id.includes('[', event.step.length)) this.steps.delete(id);
        this.befores.clear();
        return void this.liveRounds.set(this.wholeOf(event.step), event.round);
      case 'step.started':
        if (event.round !== undefined) this.liveRounds.set(this.wholeOf(event.step), event.round);
        return;
      case 'step.round_ended': {
        const work = this.workOf(event.step);
        const own = this.resultOf(work);
        if (own) own.completed = true;
        for (const attempt of this.world.outside.attempts.values())
          if (attempt.work && isPartOf(attempt.work, work)) attempt.isBygone = true;
        return void this.rounds.set(
          `${this.wholeOf(event.step)} round ${event.round}`,
          own ? [own] : this.resultsOf(this.inside(event.step)),
        );
      }
      case 'step.completed': {
        const attempt = this.stepOf(event.step) && this.resultOf(this.workOf(event.step));
        if (attempt) attempt.completed = true;
        return;
      }
      case 'gate.opened':
        this.undecided.set(event.gate, event);
        return void this.gates.set(event.gate, event);
      case 'gate.approved': {
        const { entry } = (event.opened = this.gates.get(event.gate)).subject;
        const attempt = this.world.outside.attempts.get(entry);
        if (attempt && event.edit.outcome === 'happened') attempt.reported = true;
        return void this.gates.delete(event.gate);
      }
      case 'gate.rejected':
      case 'gate.expired':
      case 'gate.closed':
        this.undecided.delete(event.gate);
        return void this.gates.delete(event.gate);
      case 'run.cancelled':
        this.undecided.clear();
        return this.gates.clear();
    }
  }

  private place(outlines) {
    this.befores.clear();
    for (const { id, deps } of outlines) {
      const def = this.defs.get(definedAs(id));
      this.steps.set(id, {
        id,
        def: indexOf(id) === undefined ? def : { ...def, forEach: undefined },
        waitsFor: deps,
      });
    }
  }

  private expand(id) {
    if (holdsSteps(this.steps.get(id).def)) for (const inner of this.inside(id)) this.steps.delete(inner);
    const values = this.prepared.get(id).map((item) => item?.output);
    const repeat = (value, index) => values.slice(0, index).filter((other) => other === value).length;
    const item = (value, index) =>
      value === undefined ? undefined : { value, name: `${value} #${repeat(value, index)}` };
    this.lists.set(this.wholeOf(id), values.map(item));
  }
}
