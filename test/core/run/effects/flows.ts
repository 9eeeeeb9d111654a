// Random flows, and what a person or a model may make of them later.
// A command is `VERB TAG|VALUE|VALUE…`. The tag stays with a step through edits and renames, and is its description.
import { checked } from '../scenarios.js';
import { SeededDice, weighted } from './seeded-dice.js';

/** Validation costs more than a history does, so this many seeds in a row share a flow and its edits. */
export const SEEDS_PER_FLOW = 50;
const VERSIONS = 5;

const VERBS = weighted({
  name: 2,
  list: 2,
  read: 1,
  create: 4,
  order: 3,
  charge: 4,
  put: 2,
  approval: 3,
  merge: 1,
});
const INNER_VERBS = [...VERBS, ...weighted({ wait: 1, value: 1 })];
const EFFECTS = { name: 'read', list: 'read', read: 'read', put: 'idempotent' };
const EDITS = weighted({ command: 3, rename: 3, remove: 2, add: 2, restore: 2, undo: 1, deps: 1, check: 1 });

/** Steps lean only on earlier ones, so no flow has a cycle. */
function sketch(dice, tag, earlier, verb = dice.pick(VERBS)) {
  const near = () => (dice.oneIn(2) ? earlier.at(-1) : dice.pick(earlier)).tag;
  const some = (...counts) => (earlier.length > 0 ? Array.from({ length: dice.pick(counts) }, near) : []);
  const lists = earlier.filter((step) => step.verb === 'list');
  const isSource = verb === 'name' || verb === 'list';
  const fansOut = !isSource && verb !== 'merge' && dice.oneIn(lists.length > 0 ? 2 : 12);
  return {
    tag,
    id: tag,
    verb,
    reads: isSource || verb === 'merge' ? [] : some(0, 1, 1, 1, 2),
    deps: verb === 'merge' ? some(1, 2) : some(0, 0, 1),
    list: fansOut ? (dice.pick(lists)?.tag ?? 'written out') : undefined,
    watches: dice.oneIn(8) ? some(1)[0] : undefined,
    condition: dice.pick(['status', 'output']),
    picksItems: dice.oneIn(8),
    fresh: !dice.oneIn(3),
    undo: verb === 'create' || verb === 'order' ? !dice.oneIn(6) : dice.oneIn(4),
    probe: dice.pick([undefined, undefined, 'knows', 'prints', 'may not know']),
    check: dice.oneIn(6),
    retries: dice.pick([undefined, undefined, undefined, 1, 2]),
    optional: dice.oneIn(7),
    edited: false,
  };
}

/** The same, but it may be a group or a called flow, loop, or go through its list in another way. */
function nestedSketch(dice, tag, earlier) {
  const holds = tag.length < 3 && dice.oneIn(1 + tag.length);
  const step = sketch(
    dice,
    tag,
    earlier,
    holds ? dice.pick(['group', 'group', 'flow']) : dice.pick(INNER_VERBS),
  );
  if (holds) {
    step.list ??= dice.oneIn(4) ? 'written out' : undefined;
    step.inner = [];
    for (const letter of 'abc'.slice(0, dice.pick([1, 2, 2, 3])))
      step.inner.push(
        nestedSketch(dice, tag + letter, step.verb === 'flow' ? step.inner : [...earlier, ...step.inner]),
      );
  }
  const loops = step.verb !== 'merge' && dice.oneIn(holds ? 2 : 5);
  return {
    ...step,
    rounds: loops ? dice.pick([2, 2, 3]) : undefined,
    readsPrevious: dice.oneIn(4),
    pace: dice.pick([{}, { maxParallel: 1 }, { failFast: true }, { maxParallel: 1, failFast: true }]),
    backoff: dice.oneIn(2),
    joinsAny: dice.oneIn(8),
  };
}

function edited(dice, original, version) {
  const steps = original.map((step) => ({ ...step }));
  const group = steps.find(({ inner }, index) => inner && dice.oneIn(steps.length - index));
  if (group && !dice.oneIn(3)) return ((group.inner = edited(dice, group.inner, version)), steps);
  for (let left = dice.pick([1, 1, 2, 3]); left > 0; left--) {
    const index = dice.below(steps.length);
    const step = steps[index];
    const edit = dice.pick(EDITS);
    if (edit === 'command') step.edited = !step.edited;
    if (edit === 'rename') step.id = `${step.tag}_${version}`;
    if (edit === 'remove' && steps.some((other) => other !== step && !other.removed)) step.removed = true;
    if (edit === 'restore') for (const other of steps) other.removed = false;
    if (edit === 'command' && step.inner) step.rounds = step.rounds ? undefined : 2;
    if (edit === 'undo') step.undo = !step.undo;
    if (edit === 'check') step.check = !step.check;
    if (edit === 'deps')
      step.deps = step.deps.length > 0 || index === 0 ? [] : [steps[dice.below(index)].tag];
    if (edit === 'add') {
      const added = sketch(dice, `n${version}${left}`, steps.slice(0, index));
      steps.splice(index, 0, added);
      if (dice.oneIn(2)) step.deps = [...step.deps, added.tag];
    }
  }
  return steps;
}

const idsOfSteps = (sketches) => sketches.filter(({ removed }) => !removed).map(({ tag, id }) => [tag, id]);

/**
 * The step as a flow file has it. `ids` gives each tag's id; what leans on a step that is gone does without it.
 * `given` are the references that the groups around it offer.
 */
function written(step, ids, given = []) {
  const { tag, verb } = step;
  const id = ids.get(tag);
  const idsOf = (tags) => [...new Set(tags.flatMap((other) => ids.get(other) ?? []))];
  const reads = idsOf(step.reads);
  const names = [...given, ...(step.list ? ['item'] : []), ...(step.rounds ? ['iteration'] : [])];
  if (step.readsPrevious && names.includes('iteration')) names.push('previous');
  const values = [tag, ...[...reads, ...new Set(names)].map((name) => `{{${name}}}`)];
  const def = { id, description: tag, deps: idsOf([...step.deps, ...step.reads, step.list]) };
  if (step.list) {
    def.forEach = ids.has(step.list) ? `{{${ids.get(step.list)}}}` : ['x', 'y', 'x'];
    Object.assign(def, step.pace);
  }
  // Three rounds are one too many, until a retry grants more.
  if (step.rounds) Object.assign(def, { until: `iteration >= ${step.rounds}`, maxIterations: 2 });
  if (step.joinsAny && def.deps.length > 0 && verb !== 'merge') def.join = 'any';
  if (step.edited) values.push('edited');
  if (ids.has(step.watches)) {
    const watched = `steps.${ids.get(step.watches)}`;
    def.when =
      step.condition === 'status'
        ? `${watched}.status == "completed"`
        : `${watched}.output != "${step.watches}.2"`;
  } else if (step.list && step.picksItems) def.when = 'item != "y"';
  if (step.optional) def.required = false;
  if (verb === 'merge' && def.deps.length > 0) return { ...def, type: 'merge' };
  if (verb === 'wait') return { ...def, type: 'wait', duration: '1s' };
  if (verb === 'value')
    return { ...def, type: 'value', expr: reads[0] ? `steps.${reads[0]}.output` : '"none"' };
  if (step.retries && verb !== 'approval')
    Object.assign(def, { retries: step.retries }, step.backoff && { backoff: '1s' });
  if (step.inner) return { ...def, ...writtenInside(step, ids, names, values) };
  if (verb === 'approval') return { ...def, type: 'approval', message: values.join('|') };

  const effect = verb === 'merge' ? 'read' : (EFFECTS[verb] ?? 'once');
  const word = effect === 'read' && verb !== 'list' ? (step.fresh ? 'fresh' : 'same') : verb;
  Object.assign(def, { type: 'bash', command: `${word} ${values.join('|')}`, effect });
  if (step.check) def.accept = [`check ${tag}`];
  if (step.undo && effect !== 'read')
    def.undo = `destroy ${verb === 'order' ? `${tag}|{{${id}}}` : values.join('|')}`;
  if (step.probe && effect === 'once')
    def.probe = `${step.probe === 'may not know' ? 'guess' : 'probe'} ${tag}`;
  if (def.probe && step.probe === 'prints') def.probeOutput = true;
  return def;
}

function writtenInside({ verb, inner }, outerIds, names, values) {
  const isCalled = verb === 'flow';
  const ids = new Map([...(isCalled ? [] : outerIds), ...idsOfSteps(inner)]);
  const given = isCalled ? ['inputs.given'] : names.filter((name) => name !== 'previous');
  const steps = inner.filter(({ removed }) => !removed).map((step) => written(step, ids, given));
  if (!isCalled) return { type: 'group', steps };
  const definition = { inputs: { given: { type: 'string' } }, steps };
  return { type: 'flow', flow: 'other', inputs: { given: values.join('+') }, definition };
}

/** A flow and its later versions, each validated when it is first asked for. */
class Flow {
  private readonly plans = new Map();

  constructor(readonly number) {
    const dice = new SeededDice(~number);
    const steps = [];
    const isNested = number % 2 === 1;
    for (const tag of 'abcdefg'.slice(0, dice.pick(isNested ? [1, 2, 3, 3, 4] : [2, 3, 3, 4, 4, 5, 5, 6, 7])))
      steps.push((isNested ? nestedSketch : sketch)(dice, tag, steps));
    this.versions = [steps];
    for (let n = 1; n < VERSIONS; n++) this.versions.push(edited(dice, this.versions[n - 1], n));
    this.maxParallel = dice.pick([8, 8, 1, 2]);
    this.isGoal = dice.oneIn(5) && !JSON.stringify(steps).includes('"flow"');
    this.cleansUp = isNested && !this.isGoal && dice.oneIn(3) ? dice.pick(steps).tag : undefined;
  }

  /** `frozen` are the steps that a planner is told it cannot change. Odd versions list them again, and even ones don't. */
  plan(wanted, frozen = []) {
    const version = Math.min(wanted, VERSIONS - 1);
    const known = frozen.map(({ id }) => id);
    const key = `${version} ${known}`;
    if (!this.plans.has(key)) {
      const sketches = this.versions[version].filter(({ removed }) => !removed);
      const ids = new Map(idsOfSteps(sketches));
      for (const { id, def } of frozen) ids.set(def.description, id);
      const all = sketches.map((step) => written(step, ids));
      const open = all.filter(({ id }) => !known.includes(id));
      const steps = version % 2 === 1 || open.length === 0 ? all : open;
      const command = `clean ${this.cleansUp}`;
      const last = ids.has(this.cleansUp)
        ? [{ id: 'last', description: 'last', type: 'bash', command, deps: [ids.get(this.cleansUp)] }]
        : undefined;
      this.plans.set(key, checked({ steps, finally: last, maxParallel: this.maxParallel }, known));
    }
    return this.plans.get(key);
  }
}

let latest;

export function flowOf(seed) {
  const number = Math.floor(seed / SEEDS_PER_FLOW);
  return latest?.number === number ? latest : (latest = new Flow(number));
}
