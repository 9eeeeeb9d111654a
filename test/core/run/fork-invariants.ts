import { isOnce, keyOf } from './activities.js';
import { effects, workOf } from './effect-invariants.js';
import { actsOutside } from './files.js';
import { must, mustEqual } from './must.js';
import { byPath, isFinally } from './scenarios.js';

const nodeOf = (id) => id.split('[')[0];

/** A fork begins with the work that was finished at its moment, and with nothing else of its parent's. */
export function inheritance(world) {
  if (!world.forked) return {};
  const { parent, after } = world.forked;
  const before = parent.view().steps.filter((step) => !step.parent && !step.superseded);
  const completion = (events, id) =>
    events.findLast(({ type, step }) => step === id && /^step.(completed|kept)/.test(type));
  const moment = Math.max(completion(parent.events, after).seq, parent.inherited.length);
  const wasDone = ({ id, status }) => status === 'completed' && completion(parent.events, id).seq <= moment;
  const isUndone = (id) => parent.view().steps.some((step) => step.undone && nodeOf(step.id) === id);
  // Otherwise some of the parent's work may be stale, and run again for that reason.
  const plain =
    !parent.forked &&
    !parent.events.some(({ type, revision }) => /^(run.retried|undo)/.test(type) || revision > 1);
  let checked = false;
  return {
    event({ type, step }) {
      if (type === 'step.reopened' && world.inheriting && plain)
        must(['approval', 'merge'].includes(world.defOf(step).type), 'a fork repeats no finished step', step);
    },
    rested() {
      if (checked) return;
      checked = true;
      for (const step of before) {
        const { id } = step;
        if (!wasDone(step))
          must(!completion(world.inherited, id), 'a fork has no work from after its moment', id);
        else if (!isUndone(id))
          must(completion(world.inherited, id), 'a fork has the work of its moment', id);
      }
      const { undos, ledger } = world.state;
      mustEqual([undos, ledger.spent.modelCalls], [[], 0], 'a fork inherits no undo and no spend');
    },
  };
}

/** Nothing works in a fork on an approval that was given to its parent. */
export function borrowedApprovals(world) {
  const borrowed = new Set();
  function check(id) {
    for (const other of world.defOf(id).waitsFor) {
      must(![...borrowed].some((part) => nodeOf(part) === other), 'a fork asks again', other);
      check(other);
    }
  }
  return {
    event({ type, step, steps, kept }) {
      if (type === 'run.retried') for (const id of steps) borrowed.delete(id);
      if (type === 'plan.adopted')
        for (const id of borrowed) if (!kept.includes(nodeOf(id))) borrowed.delete(id);
      if (type === 'step.reopened') borrowed.delete(step);
      if (type === 'step.expanded' || type === 'step.failed')
        for (const id of borrowed) if (nodeOf(id) === step) borrowed.delete(id);
      if (type !== 'step.completed' || !world.inheriting) return;
      const { type: kind, forEach } = world.defOf(step);
      if (kind === 'approval' && (!forEach || step.includes('['))) borrowed.add(step);
    },
    started({ step, input }) {
      if (step && (input.head === null || (input.role === 'work' && !input.resolveOnly))) check(step);
    },
  };
}

/** A `once` effect outside the files, which a run's parent or theirs had begun, is repeated only on a person's word. */
export function forkedEffects(world) {
  const inherited = new Set(world.forked?.parent.effectsSoFar());
  const [done, open] = [new Map(), new Set()];
  const counts = (input) =>
    input.role === 'work' && isOnce(input) && actsOutside(input) && !isFinally(input.step);
  const agentAt = (id) =>
    `agent ${world.defOf(id).description} ${world.state.steps[id].item?.output} ${world.withinOf({ step: id })}`;
  world.effectsSoFar = () => [...inherited, ...done.values(), ...open];
  const allow = (ids) => {
    for (const id of ids) {
      const { description = id } = world.defOf(world.state.steps[id].node);
      for (const work of inherited)
        if (`${work.split(' ')[1]}/`.startsWith(`${description}/`)) inherited.delete(work);
    }
  };
  const watcher = effects(world, {
    mayRepeat: allow,
    started({ step, conversation, input }) {
      if (step && input.head === null)
        must(!inherited.has(agentAt(conversation)), 'a fork repeats no agent that acted outside', step);
      // The one step that `finally` names in these plans counts as undone.
      const isCleaned = (work) => isFinally(step) && /^\w+ a[ /]/.test(work);
      for (const [key, work] of done) if (isCleaned(work)) done.delete(key);
      for (const work of inherited) if (isCleaned(work)) inherited.delete(work);
      if (!counts(input) || input.resolveOnly) return;
      must(!inherited.has(workOf(input)), 'a fork repeats no effect unasked', input.position);
      open.add(workOf(input));
    },
    happened(call) {
      open.delete(workOf(call));
      if (counts(call)) done.set(keyOf(call), workOf(call));
    },
    didNotHappen: (call) => open.delete(workOf(call)),
    undone: (entry) => done.delete(entry),
    event({ type, gate, definition, revision }) {
      const { subject } = (type === 'gate.approved' && world.openGates().find(({ id }) => id === gate)) || {};
      if (subject?.about === 'repeat') allow(subject.steps);
      if (type !== 'plan.adopted' || world.inheriting || revision === 1) return;
      // An agent is known by its step alone, and a planner that changes a step means it to run.
      const commands = [...byPath(definition)].map(([, { command }]) => command?.split(' '));
      const isReplaced = (work) => {
        const [verb, name] = work.split(' ');
        return verb === 'agent' || commands.some((words) => words?.[1] === name && words[0] !== verb);
      };
      for (const work of inherited) if (isReplaced(work)) inherited.delete(work);
      for (const [key, work] of done) if (isReplaced(work)) done.delete(key);
    },
    retried({ rerun = [], stale }) {
      if (stale === 'rerun') inherited.clear();
      allow(rerun);
    },
  });
  return {
    ...watcher,
    ended(call, outcome) {
      if (call.input.role === 'agent' && outcome.traces?.outside && !isFinally(call.step))
        done.set(call.id, agentAt(call.step));
      watcher.ended(call, outcome);
    },
  };
}
