// What commands do to the world outside the run.
import { definedAs } from '../../../../src/core/plan/step-id.js';
import { weighted } from './seeded-dice.js';
import { isPartOf } from './witness.js';

const VALUES = ['w', 'x', 'y', 'z'];
const ENDINGS = weighted({
  fails: 4,
  'acts, then fails': 1,
  'times out': 1,
  'acts, then times out': 3,
  'is lost': 1,
  'acts, then is lost': 2,
});
const UNDO_ENDINGS = [...ENDINGS, ...weighted({ 'acts, then fails': 3 })];
const STOPPED_ENDINGS = ['is killed', 'acts, then is killed', 'acts, then is killed', 'succeeds'];

export const stepIdOf = ({ call }) => definedAs(call.step);
const failure = (type, interrupted?) => ({ ok: false, error: { type, message: type }, interrupted });

/**
 * An *attempt* is one start of a command, and one entry of the journal. It has:
 * `line`, the command with its values; `acted`, whether it had its effect; `made`, the name of what it made;
 * `destroyed`, once an undo has taken that away; and `result`, once it is over.
 */
export class Outside {
  /** By journal entry, oldest first. */
  attempts = new Map();
  running = new Set();
  list = ['x', 'y'];
  private readonly printed = new Map();

  constructor(private readonly world) {
    this.troubleOneIn = world.dice.pick([3, 5, 5, 9]);
  }

  begin(entry, call, line) {
    const { role, position, effect = 'once', undoes } = call.input;
    const attempt = { entry, by: position, role, effect, undoes, line, call, acted: false, destroyed: false };
    this.attempts.set(entry, attempt);
    this.running.add(attempt);
    this.world.tell('began', attempt);
    return attempt;
  }

  finish(attempt, stopped = false) {
    const { dice } = this.world;
    const troubles = attempt.role === 'undo' ? UNDO_ENDINGS : ENDINGS;
    const ending = stopped
      ? dice.pick(STOPPED_ENDINGS)
      : dice.oneIn(this.troubleOneIn)
        ? dice.pick(troubles)
        : 'succeeds';
    this.running.delete(attempt);
    attempt.ending = ending;
    if (ending === 'succeeds' || ending.startsWith('acts')) this.act(attempt);
    if (ending === 'succeeds') attempt.result = { ok: true, output: { output: attempt.output } };
    else if (ending.endsWith('fails')) attempt.result = failure('command_failed');
    else if (ending.endsWith('lost')) attempt.result = 'lost';
    else attempt.result = failure(stopped ? 'cancelled' : 'timeout', true);
    this.world.tell('finished', attempt);
  }

  /** One value comes or goes, or the order turns round. A value may be in the list more than once. */
  changeList() {
    const { dice } = this.world;
    const place = dice.below(this.list.length + 1);
    if (dice.oneIn(5)) this.list = this.list.toReversed();
    else if (this.list.length > 3 || dice.oneIn(3)) this.list = this.list.toSpliced(place, 1);
    else this.list = this.list.toSpliced(place, 0, dice.pick(VALUES));
    this.world.tell('moved', 'the list changes', this.list);
  }

  private act(attempt) {
    const { line } = attempt;
    const verb = line.slice(0, line.indexOf(' '));
    const name = line.slice(verb.length + 1);
    const [tag] = name.split('|', 1);
    attempt.acted = true;
    if (verb === 'list') attempt.output = JSON.stringify(this.list);
    else if (verb === 'fresh' || verb === 'order' || verb === 'charge') attempt.output = this.freshName(tag);
    else attempt.output = tag;
    if (verb === 'destroy') this.destroy(name, this.attempts.get(attempt.undoes));
    else if (verb === 'clean') this.clean(tag);
    else if (verb === 'order') attempt.made = `${tag}|${attempt.output}`;
    else if (verb === 'create' || verb === 'charge' || verb === 'put') attempt.made = name;
  }

  private freshName(tag) {
    this.printed.set(tag, (this.printed.get(tag) ?? 0) + 1);
    return `${tag}.${this.printed.get(tag)}`;
  }

  /** A `finally` step takes away all that a step has made, of what the run knows. */
  private clean(tag) {
    for (const attempt of this.attempts.values())
      if (attempt.made && (attempt.reported || attempt.isBygone) && isPartOf(attempt.work, tag))
        attempt.destroyed = true;
  }

  /** Everything of that name goes, whichever execution made it. Two steps, or two repeats of an item, make two things. */
  private destroy(name, meant) {
    for (const attempt of this.attempts.values()) {
      const isOwn = !meant || attempt.work === meant.work;
      if (attempt.made === name && isOwn) attempt.destroyed = true;
    }
  }
}
